//! The alerts on customers' active series that are firing. Each change goes to the outbox in its transaction.

use db::{Db, Result, Tx, outbox, plain_text};
use model::time::Time;
use model::{Alert, AlertState, CustomerId};

#[derive(Debug, Clone)]
pub struct SeriesAlert {
    pub customer: CustomerId,
    pub name: String,
    /// The largest and the fastest growing metrics, as sentences. Empty if they could not be counted.
    pub metrics: String,
    pub counted_ms: i64,
    pub alert: Alert,
}

/// The one that was counted last comes last.
pub async fn firing(db: &Db) -> Result<Vec<SeriesAlert>> {
    let sql = "SELECT customer, name, metrics, counted_ms, document FROM series_limit_alerts \
               ORDER BY counted_ms";
    let rows: Vec<(String, String, String, i64, String)> =
        sqlx::query_as(sql).fetch_all(db.pool()).await?;
    let mut alerts = Vec::new();
    for (customer, name, metrics, counted_ms, document) in rows {
        let Ok(customer) = customer.parse() else { continue };
        let alert = serde_json::from_str(&document)?;
        alerts.push(SeriesAlert { customer, name, metrics, counted_ms, alert });
    }
    Ok(alerts)
}

pub async fn fire(tx: &mut Tx, record: &SeriesAlert) -> Result<()> {
    let sql = "INSERT INTO series_limit_alerts SELECT id, $2, $3, $4, $5 FROM customers WHERE id = $1 \
               ON CONFLICT (customer, name) DO UPDATE SET metrics = $3, counted_ms = $4, document = $5";
    let save = sqlx::query(sql)
        .bind(record.customer.as_str())
        .bind(&record.name)
        .bind(plain_text(&record.metrics))
        .bind(record.counted_ms)
        .bind(serde_json::to_string(&record.alert)?);
    // Here and below, no row means that the customer has been purged.
    if save.execute(&mut **tx).await?.rows_affected() > 0 {
        outbox::push(tx, &record.alert).await?;
    }
    Ok(())
}

pub async fn resolve(tx: &mut Tx, record: &SeriesAlert, now_ms: i64) -> Result<()> {
    let delete = sqlx::query("DELETE FROM series_limit_alerts WHERE customer = $1 AND name = $2");
    let delete = delete.bind(record.customer.as_str()).bind(&record.name);
    if delete.execute(&mut **tx).await?.rows_affected() > 0 {
        let (state, ends_at) = (AlertState::Resolved, Some(Time(now_ms)));
        outbox::push(tx, &Alert { state, ends_at, ..record.alert.clone() }).await?;
    }
    Ok(())
}
