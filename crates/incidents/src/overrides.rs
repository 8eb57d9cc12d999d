//! The incidents that people have resolved or reopened, which triage must hear of.

use db::{Db, Result};
use faults::IncidentRecord;
use model::ClusterKey;
use model::time::DAY_MS;

pub(crate) const REVISION: &str = "incident_overrulings";
/// Triage hears of a person's resolution even after an outage this long.
const RECENT_MS: i64 = 7 * DAY_MS;

#[derive(Debug)]
pub struct ManualResolution {
    pub cluster: ClusterKey,
    pub case: String,
    pub through_ms: Option<i64>,
    pub at_ms: Option<i64>,
}

/// Changes when a person resolves or reopens an incident.
pub async fn revision(db: &Db) -> Result<i64> {
    db.counter(REVISION).await
}

/// What people have lately resolved or reopened.
pub async fn recent(db: &Db, now_ms: i64) -> Result<Vec<ManualResolution>> {
    let query =
        sqlx::query_as("SELECT cluster_key, document FROM incidents WHERE overruled_ms > $1");
    let rows: Vec<(i64, String)> = query.bind(now_ms - RECENT_MS).fetch_all(db.pool()).await?;
    let closure = |(key, document): (i64, String)| {
        let record: IncidentRecord = serde_json::from_str(&document)?;
        // Proof has since taken the place of their word, which is not to take it back.
        let is_proven = record.is_resolved() && record.closed_through_ms.is_none();
        Ok((!is_proven).then_some(ManualResolution {
            cluster: ClusterKey(key as u32),
            case: record.case,
            through_ms: record.closed_through_ms,
            at_ms: record.overruled_ms,
        }))
    };
    rows.into_iter().map(closure).filter_map(Result::transpose).collect()
}
