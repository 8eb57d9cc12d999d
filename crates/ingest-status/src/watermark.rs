//! How far the writers have come. Rules evaluate behind it, so that lag is not taken for absence.

use db::{Db, Result};

/// Everything acknowledged before this time is in the store. 0 until every partition has had a writer.
pub async fn get(db: &Db) -> Result<i64> {
    let sql =
        "SELECT CASE WHEN count(*) >= max(partitions) THEN min(time_ms) ELSE 0 END FROM watermarks";
    Ok(sqlx::query_scalar(sql).fetch_one(db.pool()).await?)
}

/// For one of `partitions`. It never goes back.
pub async fn advance(db: &Db, partition: u32, partitions: u32, time_ms: i64) -> Result<()> {
    let sql = "INSERT INTO watermarks VALUES ($1, $2, $3) ON CONFLICT (bus_partition) DO UPDATE \
               SET partitions = $2, time_ms = $3 WHERE watermarks.time_ms < $3";
    let (partition, partitions) = (i64::from(partition), i64::from(partitions));
    let mut tx = db.begin().await?;
    sqlx::query(sql).bind(partition).bind(partitions).bind(time_ms).execute(&mut *tx).await?;
    // Left by an earlier bus that had more.
    sqlx::query("DELETE FROM watermarks WHERE bus_partition >= $1")
        .bind(partitions)
        .execute(&mut *tx)
        .await?;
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
                advance(&db, partition, 2, time_ms).await.unwrap();
                assert_eq!(get(&db).await.unwrap(), expected);
            }
        })
        .await;
    }
}
