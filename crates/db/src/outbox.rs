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

/// The oldest entries, with their ids. One that cannot be read, as a newer release may write, has no alert.
pub async fn waiting(db: &Db, limit: i64) -> Result<Vec<(i64, Option<Alert>)>> {
    let query = sqlx::query_as("SELECT id, document FROM outbox ORDER BY id LIMIT $1").bind(limit);
    let rows: Vec<(i64, String)> = query.fetch_all(db.pool()).await?;
    let read = |(id, document): (i64, String)| {
        let alert = serde_json::from_str(&document).inspect_err(|error| {
            metrics::counter!("fleetwatch_outbox_unreadable_total").increment(1);
            tracing::error!(%error, document, "an alert cannot be read, and will not be routed");
        });
        (id, alert.ok())
    };
    Ok(rows.into_iter().map(read).collect())
}

pub async fn is_empty(db: &Db) -> Result<bool> {
    Ok(sqlx::query("SELECT id FROM outbox LIMIT 1").fetch_optional(db.pool()).await?.is_none())
}

pub async fn remove_through(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query("DELETE FROM outbox WHERE id <= $1").bind(id).execute(&mut **tx).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_both_databases;

    #[tokio::test]
    async fn an_entry_that_cannot_be_read_does_not_hide_the_next() {
        on_both_databases(async |db| {
            let mut tx = db.begin().await.unwrap();
            sqlx::query("INSERT INTO outbox VALUES (0, '[1]')").execute(&mut *tx).await.unwrap();
            let alert = r#"{"key": "a", "state": "firing", "labels": {}, "annotations": {}, "starts_at": "2026-01-01T00:00:00Z", "urgent": false, "page": 0, "path": ""}"#;
let alert: Alert = serde_json::from_str(alert).unwrap();
push(&mut tx, &alert).await.unwrap();
            tx.commit().await.unwrap();
            assert_eq!(waiting(&db, 9).await.unwrap(), [(0, None), (1, Some(alert))]);
        })
        .await;
    }
}
