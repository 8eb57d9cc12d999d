//! A retired cluster's incidents are closed without counting as repaired, and reopen if it is used again.

use db::{Db, Lease, Result};
use model::time::now_ms;
use model::{ClusterKey, ClusterState, Fleet};

use crate::sql::EDITS_PER_TX;
use crate::write::IncidentTx;

pub async fn follow_retirements(db: &Db, lease: &Lease, fleet: &Fleet) -> Result<()> {
    let sql = "SELECT DISTINCT cluster_key FROM incidents WHERE suspended = 1";
    let suspended: Vec<i64> = sqlx::query_scalar(sql).fetch_all(db.pool()).await?;
    let suspended = suspended.into_iter().filter_map(|key| fleet.by_key(ClusterKey(key as u32)));
    let retired = fleet.clusters().filter(|cluster| cluster.spec.state == ClusterState::Retired);
    for cluster in
        suspended.filter(|cluster| cluster.spec.state != ClusterState::Retired).chain(retired)
    {
        let is_retired = cluster.spec.state == ClusterState::Retired;
        // A parent closes after its members, and reopens before them.
        let sql = match is_retired {
            true => {
                "SELECT id FROM incidents WHERE cluster_key = $1 AND state IN ('open', 'acknowledged') \
                     ORDER BY parent DESC, id"
            }
            false => {
                "SELECT id FROM incidents WHERE cluster_key = $1 AND suspended = 1 ORDER BY parent, id"
            }
        };
        let ids: Vec<i64> =
            sqlx::query_scalar(sql).bind(i64::from(cluster.key)).fetch_all(db.pool()).await?;
        for chunk in ids.chunks(EDITS_PER_TX) {
            let now_ms = now_ms();
            let mut tx = db.begin_under(lease, now_ms).await?;
            let mut incident_tx = IncidentTx::new(&mut tx, Some(cluster), now_ms).await?;
            for &id in chunk {
                let change = |record: &mut faults::IncidentRecord| match is_retired {
                    true => record.suspend(now_ms),
                    false => record.resume(now_ms),
                };
                incident_tx.edit(id, change).await?;
            }
            incident_tx.release_members().await?;
            tx.commit().await?;
        }
    }
    Ok(())
}
