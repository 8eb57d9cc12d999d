//! Which replica of each Prometheus HA group has its samples kept. All gateways ask here, so they agree.

use db::{Db, Result, plain_text};
use model::ClusterKey;
use model::time::SECOND_MS;

/// A standby takes over once the elected replica has not stood for this long.
pub const FAILOVER_MS: i64 = 30 * SECOND_MS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Election {
    Won,
    /// To a replica that last stood at this time.
    Lost {
        last_ms: i64,
    },
}

/// Notes that a replica is sending, and says whether it is the elected one of its group.
pub async fn elect(
    db: &Db,
    cluster: ClusterKey,
    group: &str,
    replica: &str,
    now_ms: i64,
) -> Result<Election> {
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
    let election = if query.execute(&mut *tx).await?.rows_affected() > 0 {
        Election::Won
    } else {
        let sql =
            "SELECT last_ms FROM elected_replicas WHERE cluster_key = $1 AND replica_group = $2";
        let query = sqlx::query_scalar(sql).bind(i64::from(cluster)).bind(plain_text(group));
        Election::Lost { last_ms: query.fetch_one(&mut *tx).await? }
    };
    tx.commit().await?;
    Ok(election)
}

#[cfg(test)]
mod tests {
    use db::testing::on_both_databases;

    use super::Election::{Lost, Won};
    use super::*;

    #[tokio::test]
    async fn a_standby_takes_over_only_after_the_elected_replica_goes_quiet() {
        on_both_databases(async |db| {
            for (cluster, group, replica, now_ms, expected) in [
                (1, "g", "a", 0, Won),
                (1, "g", "b", 1, Lost { last_ms: 0 }),
                (1, "other", "b", 1, Won),
                (2, "g", "b", 1, Won),
                (1, "g", "a", 10, Won),
                (1, "g", "b", FAILOVER_MS + 9, Lost { last_ms: 10 }),
                (1, "g", "b", FAILOVER_MS + 10, Won),
                (1, "g", "a", FAILOVER_MS + 11, Lost { last_ms: FAILOVER_MS + 10 }),
            ] {
                let verdict = elect(&db, ClusterKey(cluster), group, replica, now_ms).await;
                assert_eq!(verdict.unwrap(), expected, "{replica} at {now_ms}");
            }
        })
        .await;
    }
}
