//! How far the writers have come. Rules evaluate behind it, so that lag is not taken for absence.

use db::{Db, Result};
use model::{ClusterKey, Watermark};

/// 0 until every partition has had a writer.
pub async fn get(db: &Db) -> Result<Watermark> {
    // One statement, so that both tables are read at one moment.
    let sql = "SELECT CAST(-1 AS BIGINT), CASE WHEN count(*) >= max(partitions) THEN min(time_ms) ELSE 0 END FROM watermarks \
               UNION ALL SELECT cluster_key, min(time_ms) FROM cluster_watermarks GROUP BY cluster_key";
    let mut watermark = Watermark::default();
    for (key, time_ms) in sqlx::query_as::<_, (i64, i64)>(sql).fetch_all(db.pool()).await? {
        match u32::try_from(key) {
            Ok(key) => _ = watermark.behind.insert(ClusterKey(key), time_ms),
            Err(_) => watermark.time_ms = time_ms,
        }
    }
    Ok(watermark)
}

/// For one of `partitions`. It never goes back.
pub async fn advance(
    db: &Db,
    partition: u32,
    partitions: u32,
    watermark: &Watermark,
) -> Result<()> {
    let sql = "INSERT INTO watermarks VALUES ($1, $2, $3) ON CONFLICT (bus_partition) DO UPDATE \
               SET partitions = $2, time_ms = $3 WHERE watermarks.time_ms <= $3";
    let (partition, partitions) = (i64::from(partition), i64::from(partitions));
    let mut tx = db.begin().await?;
    let moved = sqlx::query(sql).bind(partition).bind(partitions).bind(watermark.time_ms);
    if moved.execute(&mut *tx).await?.rows_affected() > 0 {
        // Those past the last partition were left by an earlier bus that had more.
        sqlx::query("DELETE FROM watermarks WHERE bus_partition >= $1")
            .bind(partitions)
            .execute(&mut *tx)
            .await?;
        let clear = sqlx::query(
            "DELETE FROM cluster_watermarks WHERE bus_partition = $1 OR bus_partition >= $2",
        );
        clear.bind(partition).bind(partitions).execute(&mut *tx).await?;
        for (cluster, time_ms) in &watermark.behind {
            let insert = sqlx::query("INSERT INTO cluster_watermarks VALUES ($1, $2, $3)");
            insert
                .bind(partition)
                .bind(i64::from(*cluster))
                .bind(time_ms)
                .execute(&mut *tx)
                .await?;
        }
    }
    tx.commit().await
}

#[cfg(test)]
mod tests {
    use db::testing::on_both_databases;

    use super::*;

    #[tokio::test]
    async fn the_watermark_waits_for_the_slowest_partition_and_never_goes_back() {
        on_both_databases(async |db| {
            for (partition, time_ms, expected) in
                [(0, 1 << 41, 0), (1, 5, 5), (1, 4, 5), (1, 1 << 42, 1 << 41)]
            {
                advance(&db, partition, 2, &Watermark::at(time_ms)).await.unwrap();
                assert_eq!(get(&db).await.unwrap(), Watermark::at(expected));
            }
            let flooded = Watermark { time_ms: 1 << 41, behind: [(ClusterKey(3), 7)].into() };
            for (sent, expected) in [
                (&flooded, &flooded),
                (&Watermark::at(9), &flooded),
                (&Watermark::at(1 << 42), &Watermark::at(1 << 42)),
            ] {
                advance(&db, 0, 2, sent).await.unwrap();
                assert_eq!(get(&db).await.unwrap(), *expected);
            }
        })
        .await;
    }
}
