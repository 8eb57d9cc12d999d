//! What reports need of each cluster's days, kept after the telemetry has expired.

use std::collections::BTreeMap;
use std::ops::Range;

use db::{Db, Result};
use model::ClusterKey;
use reports::DaySummary;

/// Those of `days`, and the last one before them.
pub async fn list(
    db: &Db,
    cluster: ClusterKey,
    days: Range<u32>,
) -> Result<BTreeMap<u32, DaySummary>> {
    let sql = "SELECT day, document FROM day_summaries WHERE cluster_key = $1 AND day < $3 AND day >= \
               (SELECT coalesce(max(day), 0) FROM day_summaries WHERE cluster_key = $1 AND day < $2)";
    let [key, first, end] = [cluster.0, days.start, days.end].map(i64::from);
    let rows: Vec<(i64, String)> =
        sqlx::query_as(sql).bind(key).bind(first).bind(end).fetch_all(db.pool()).await?;
    rows.into_iter()
        .map(|(day, document)| Ok((day as u32, DaySummary::parse(&document)?)))
        .collect()
}

/// Does nothing if the cluster has been purged meanwhile.
pub async fn save(db: &Db, cluster: ClusterKey, day: u32, summary: &DaySummary) -> Result<()> {
    let sql = "INSERT INTO day_summaries SELECT cluster_key, $2, $3 FROM clusters WHERE cluster_key = $1 \
               ON CONFLICT (cluster_key, day) DO UPDATE SET document = excluded.document";
    let save = sqlx::query(sql)
        .bind(i64::from(cluster.0))
        .bind(i64::from(day))
        .bind(serde_json::to_string(summary)?);
    let mut tx = db.begin().await?;
    save.execute(&mut *tx).await?;
    tx.commit().await
}

#[cfg(test)]
mod tests {
    use db::testing::on_both_databases;
    use tenants::testing::add_cluster;

    use super::*;

    #[tokio::test]
    async fn a_range_comes_with_the_day_before_it_and_a_day_can_be_replaced() {
        on_both_databases(async |db| {
            let key = add_cluster(&db, "a", "acme").await.key;
            for (day, samples) in [(1, 1), (3, 3), (10, 0), (10, 10), (20, 20)] {
                let mut summary = DaySummary::default();
                summary.samples = samples;
                save(&db, key, day, &summary).await.unwrap();
            }
            let days = list(&db, key, 10..20).await.unwrap();
            assert_eq!(days.values().map(|day| day.samples).collect::<Vec<_>>(), [3, 10]);
        })
        .await;
    }
}
