//! Which replica of each Prometheus HA group has its samples kept. All gateways ask here, so they agree.

use db::{Db, Result, plain_text};
use model::ClusterKey;
use model::time::SECOND_MS;

/// A standby takes over once the elected replica has not stood for this long.
pub const FAILOVER_MS: i64 = 30 * SECOND_MS;

/// Notes that a replica is sending, and says whether it is the elected one of its group.
pub async fn elect(
    db: &Db,
    cluster: ClusterKey,
    group: &str,
    replica: &str,
    now_ms: i64,
) -> Result<bool> {
    let sql = "INSERT INTO elected_replicas AS old VALUES ($1, $2, $3, $4) \
               ON CONFLICT (cluster_key, replica_group) DO UPDATE \
               SET replica = excluded.replica, last_ms = excluded.last_ms \
               WHERE old.replica = excluded.replica OR old.last_ms <= $5";
    let mut tx = db.begin().await?;
    let query = sqlx::query(sql)
        .bind(i64::from(cluster))
        .bind(plain_text(group))
        .bind(plain_text(replica))
        .bind(now_ms)
        .bind(now_ms - FAILOVER_MS);
    let elected = query.execute(&mut *tx).await?.rows_affected() > 0;
    tx.commit().await?;
    Ok(elected)
}

#[cfg(test)]
mod tests {
    use db::testing::on_both_databases;

    use super::*;

    #[tokio::test]
    async fn a_standby_takes_over_only_after_the_elected_replica_goes_quiet() {
        on_both_databases(async |db| {
            for (cluster, group, replica, now_ms, elected) in [
                (1, "g", "a", 0, true),
                (1, "g", "b", 1, false),
                (1, "other", "b", 1, true),
                (2, "g", "b", 1, true),
                (1, "g", "a", 10, true),
                (1, "g", "b", FAILOVER_MS + 9, false),
                (1, "g", "b", FAILOVER_MS + 10, true),
                (1, "g", "a", FAILOVER_MS + 11, false),
            ] {
                let verdict = elect(&db, ClusterKey(cluster), group, replica, now_ms).await;
                assert_eq!(verdict.unwrap(), elected, "{replica} at {now_ms}");
            }
        })
        .await;
    }
}
