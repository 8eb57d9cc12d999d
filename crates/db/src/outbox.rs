//! Alerts on their way to the alerting service. An entry commits with the change that it reports, and is removed in
//! the transaction that routes it, so a page is never lost between the two.

use model::Alert;

use crate::{Db, Result, Tx};

pub async fn push(tx: &mut Tx, alert: &Alert) -> Result<()> {
    let id = tx.next_id("outbox").await?;
    let document = serde_json::to_string(alert)?;
    sqlx::query("INSERT INTO outbox VALUES ($1, $2)")
        .bind(id)
        .bind(document)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// The oldest entries, with their ids.
pub async fn waiting(db: &Db, limit: i64) -> Result<Vec<(i64, Alert)>> {
    let query = sqlx::query_as("SELECT id, document FROM outbox ORDER BY id LIMIT $1").bind(limit);
    let rows: Vec<(i64, String)> = query.fetch_all(db.pool()).await?;
    rows.into_iter().map(|(id, document)| Ok((id, serde_json::from_str(&document)?))).collect()
}

pub async fn remove_through(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query("DELETE FROM outbox WHERE id <= $1").bind(id).execute(&mut **tx).await?;
    Ok(())
}
