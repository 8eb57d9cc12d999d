//! What operators have decided that triage must hear of: incidents resolved or reopened, and hardware removed.

use std::collections::BTreeMap;

use db::{Db, Error, Result, Tx, plain_text};
use faults::{IncidentRecord, ManualResolution};
use model::time::{DAY_MS, MINUTE_MS};
use model::{ClusterId, ClusterKey, ClusterSet};

const REVISION: &str = "incident_overrulings";
/// Triage hears of a decision even after an outage this long.
const RECENT_MS: i64 = 7 * DAY_MS;
/// What has reported this lately is still there.
const REPORTING_MS: i64 = 2 * MINUTE_MS;

#[derive(Debug)]
pub struct Removal {
    pub cluster: ClusterKey,
    pub node: String,
    pub gpu: Option<String>,
    pub at_ms: i64,
}

/// Changes with each decision.
pub async fn revision(db: &Db) -> Result<i64> {
    db.counter(REVISION).await
}

/// Makes triage read the decisions, and the repairs, again.
pub async fn announce(tx: &mut Tx) -> Result<()> {
    tx.next_id(REVISION).await.map(drop)
}

/// What people have lately resolved or reopened, among the incidents written after that [`crate::revision`].
pub async fn resolutions(
    db: &Db,
    after_revision: i64,
    now_ms: i64,
) -> Result<BTreeMap<ClusterKey, Vec<ManualResolution>>> {
    let sql = "SELECT cluster_key, document FROM incidents \
               WHERE revision > $1 AND overruled_ms IS NOT NULL AND overruled_ms + 0 > $2";
    let query = sqlx::query_as(sql).bind(after_revision).bind(now_ms - RECENT_MS);
    let rows: Vec<(i64, String)> = query.fetch_all(db.pool()).await?;
    let mut resolutions = BTreeMap::<_, Vec<_>>::new();
    for (key, document) in rows {
        let record: IncidentRecord = serde_json::from_str(&document)?;
        // Proof has since taken the place of their word, which is not to take it back.
        if !record.is_resolved() || record.closed_through_ms.is_some() {
            let (through_ms, at_ms) = (record.closed_through_ms, record.overruled_ms);
            let resolution = ManualResolution { case: record.case, through_ms, at_ms };
            resolutions.entry(ClusterKey(key as u32)).or_default().push(resolution);
        }
    }
    Ok(resolutions)
}

pub async fn removals(db: &Db, now_ms: i64) -> Result<Vec<Removal>> {
    let query =
        sqlx::query_as("SELECT cluster_key, node, gpu, at_ms FROM removals WHERE at_ms > $1");
    let rows: Vec<(i64, String, String, i64)> =
        query.bind(now_ms - RECENT_MS).fetch_all(db.pool()).await?;
    let removal = |(key, node, gpu, at_ms): (i64, String, String, i64)| Removal {
        cluster: ClusterKey(key as u32),
        node,
        gpu: Some(gpu).filter(|uuid| !uuid.is_empty()),
        at_ms,
    };
    Ok(rows.into_iter().map(removal).collect())
}

/// Marks a node, or one of its GPUs by UUID or index, as gone for good. Triage then resolves its incidents and takes it
/// out of the inventory, until it reports again.
pub async fn remove(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    (cluster, name): (&ClusterId, &str),
    gpu: Option<&str>,
    now_ms: i64,
) -> Result<()> {
    let node = crate::inventory::node(db, clusters, cluster, name, now_ms).await?;
    let (what, uuid, last_seen_at) = match gpu {
        None => (format!("node {name}"), "", node.node.last_seen_at),
        Some(id) => {
            let what = format!("GPU {id} of node {name}");
            let mut gpus = node.gpus.iter().map(|gpu| &gpu.facts);
            let found =
                gpus.find(|gpu| gpu.uuid == id || gpu.hardware.index.as_deref() == Some(id));
            let found = found.ok_or_else(|| Error::NotFound(what.clone()))?;
            (what, found.uuid.as_str(), found.last_seen_at)
        }
    };
    if let Some(at) = last_seen_at.filter(|at| now_ms - at.0 < REPORTING_MS) {
        return Err(Error::Conflict(format!(
            "{what} reported at {at}, so it is still there: try again when it has been silent for 2 minutes"
        )));
    }
    let key = clusters.get(cluster).map_or(0, |cluster| i64::from(cluster.key));
    let mut tx = db.begin().await?;
    let sql = "INSERT INTO removals VALUES ($1, $2, $3, $4) ON CONFLICT (cluster_key, node, gpu) DO UPDATE SET at_ms = $4";
    let insert = sqlx::query(sql).bind(key).bind(plain_text(name)).bind(plain_text(uuid));
    insert.bind(now_ms).execute(&mut *tx).await?;
    announce(&mut tx).await?;
    let action = if gpu.is_some() { "gpu.remove" } else { "node.remove" };
    let detail = serde_json::json!({"cluster": cluster, "node": name, "gpu": gpu.and(Some(uuid))});
    tx.audit(actor, action, cluster.as_str(), &detail).await?;
    tx.commit().await
}
