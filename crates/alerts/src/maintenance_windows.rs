//! Maintenance windows. They span customers, so they are for staff.

use alert_routing::MaintenanceWindow;
use db::{Db, Error, Result, parse_all, plain_text};

pub async fn list(db: &Db) -> Result<Vec<MaintenanceWindow>> {
    let query = sqlx::query_scalar("SELECT document FROM maintenance_windows ORDER BY name");
    parse_all(query.fetch_all(db.pool()).await?)
}

/// Replaces a window of the same name.
pub async fn put(db: &Db, actor: &str, mut window: MaintenanceWindow) -> Result<MaintenanceWindow> {
    window.check().map_err(Error::Invalid)?;
    window.owner.get_or_insert_with(|| actor.to_owned());
    let mut tx = crate::revision::begin_change(db).await?;
    let sql = "INSERT INTO maintenance_windows VALUES ($1, $2) \
               ON CONFLICT (name) DO UPDATE SET document = excluded.document";
    sqlx::query(sql)
        .bind(&window.name)
        .bind(serde_json::to_string(&window)?)
        .execute(&mut *tx)
        .await?;
    tx.audit(actor, "maintenance_window.put", &window.name, &window).await?;
    tx.commit().await?;
    Ok(window)
}

pub async fn delete(db: &Db, actor: &str, name: &str) -> Result<()> {
    let mut tx = crate::revision::begin_change(db).await?;
    let delete =
        sqlx::query("DELETE FROM maintenance_windows WHERE name = $1").bind(plain_text(name));
    if delete.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Error::NotFound(format!("maintenance window {name}")));
    }
    tx.audit(actor, "maintenance_window.delete", name, &()).await?;
    tx.commit().await
}
