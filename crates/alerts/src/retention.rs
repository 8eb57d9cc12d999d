//! How long alerts and deliveries are kept.

use db::{Result, Tx};
use model::time::DAY_MS;

const KEEP_HISTORY_MS: i64 = 90 * DAY_MS;
const KEEP_DELIVERED_MS: i64 = 30 * DAY_MS;

/// What could not be delivered is kept as long as the history.
pub async fn prune(tx: &mut Tx, now_ms: i64) -> Result<()> {
    tx.allow_slow_statements();
    for (sql, keep_ms) in [
        ("DELETE FROM alerts WHERE closed_ms < $1", KEEP_HISTORY_MS),
        ("DELETE FROM alert_history WHERE at_ms < $1", KEEP_HISTORY_MS),
        ("DELETE FROM silences WHERE ends_ms < $1", KEEP_HISTORY_MS),
        ("DELETE FROM deliveries WHERE state = 'failed' AND due_ms < $1", KEEP_HISTORY_MS),
        ("DELETE FROM deliveries WHERE state = 'delivered' AND due_ms < $1", KEEP_DELIVERED_MS),
    ] {
        sqlx::query(sql).bind(now_ms - keep_ms).execute(&mut **tx).await?;
    }
    Ok(())
}
