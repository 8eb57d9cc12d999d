//! Maintenance windows. They span customers, so they are for staff.

use alert_routing::MaintenanceWindow;
use db::apply::{Applied, Change};
use db::{Db, Error, Precondition, Result, Tx, parse_all};
use sqlx::{Any, Executor};

async fn load(database: impl Executor<'_, Database = Any>) -> Result<Vec<MaintenanceWindow>> {
    parse_all(
        sqlx::query_scalar("SELECT document FROM maintenance_windows ORDER BY name")
            .fetch_all(database)
            .await?,
    )
}

fn named(all: Vec<MaintenanceWindow>, name: &str) -> Result<MaintenanceWindow> {
    let found = all.into_iter().find(|window| window.name == name);
    found.ok_or_else(|| Error::NotFound(format!("maintenance window {name}")))
}

pub async fn list(db: &Db) -> Result<Vec<MaintenanceWindow>> {
    load(db.pool()).await
}

pub async fn get(db: &Db, name: &str) -> Result<MaintenanceWindow> {
    named(list(db).await?, name)
}

/// Replaces a window of the same name.
pub async fn put(
    db: &Db,
    actor: &str,
    mut window: MaintenanceWindow,
    precondition: &Precondition,
) -> Result<MaintenanceWindow> {
    window.check().map_err(Error::Invalid)?;
    window.owner.get_or_insert_with(|| actor.to_owned());
    let mut tx = crate::revision::begin_change(db).await?;
    let old = named(load(&mut *tx).await?, &window.name).ok();
    precondition.check(&format!("maintenance window {}", window.name), old.as_ref())?;
    save(&mut tx, actor, &window).await?;
    tx.commit().await?;
    Ok(window)
}

pub async fn delete(db: &Db, actor: &str, name: &str, precondition: &Precondition) -> Result<()> {
    let mut tx = crate::revision::begin_change(db).await?;
    let old = named(load(&mut *tx).await?, name)?;
    precondition.check(&format!("maintenance window {name}"), Some(&old))?;
    remove(&mut tx, actor, name).await?;
    tx.commit().await
}

pub(crate) async fn apply(
    tx: &mut Tx,
    actor: &str,
    listed: Vec<MaintenanceWindow>,
    prune: bool,
    applied: &mut Applied,
) -> Result<()> {
    const KIND: &str = "maintenance window";
    let mut stored = load(&mut **tx).await?;
    for mut new in listed {
        let old = stored.extract_if(.., |old| old.name == new.name).next();
        new.owner =
            new.owner.or(old.as_ref().map_or(Some(actor.to_owned()), |old| old.owner.clone()));
        if let Some(change) = Change::of_fields(KIND, &new.name, old.as_ref(), Some(&new))? {
            save(tx, actor, &new).await?;
            applied.changes.push(change);
        }
    }
    for old in stored {
        if prune {
            remove(tx, actor, &old.name).await?;
            applied.changes.extend(Change::of_fields(KIND, &old.name, Some(&old), None)?);
        } else {
            applied.unlisted.push(format!("{KIND} {}", old.name));
        }
    }
    Ok(())
}

async fn save(tx: &mut Tx, actor: &str, window: &MaintenanceWindow) -> Result<()> {
    let sql = "INSERT INTO maintenance_windows VALUES ($1, $2) \
               ON CONFLICT (name) DO UPDATE SET document = excluded.document";
    sqlx::query(sql)
        .bind(&window.name)
        .bind(serde_json::to_string(window)?)
        .execute(&mut **tx)
        .await?;
    tx.audit(actor, "maintenance_window.put", &window.name, window).await
}

async fn remove(tx: &mut Tx, actor: &str, name: &str) -> Result<()> {
    sqlx::query("DELETE FROM maintenance_windows WHERE name = $1")
        .bind(name)
        .execute(&mut **tx)
        .await?;
    tx.audit(actor, "maintenance_window.delete", name, &()).await
}
