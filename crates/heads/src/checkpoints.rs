//! The labels of each head, by cluster.

use db::{Db, Result};

pub async fn load(db: &Db, partition: u32) -> Result<Vec<(u32, Vec<u8>)>> {
    let query =
        sqlx::query_as("SELECT cluster_key, labels FROM head_checkpoints WHERE bus_partition = $1");
    let rows: Vec<(i64, Vec<u8>)> = query.bind(i64::from(partition)).fetch_all(db.pool()).await?;
    Ok(rows.into_iter().map(|(cluster, labels)| (cluster as u32, labels)).collect())
}

pub async fn save(db: &Db, partition: u32, cluster: u32, labels: Vec<u8>) -> Result<()> {
    let sql = "INSERT INTO head_checkpoints VALUES ($1, $2, $3) \
               ON CONFLICT (bus_partition, cluster_key) DO UPDATE SET labels = excluded.labels";
    let mut tx = db.begin().await?;
    sqlx::query(sql)
        .bind(i64::from(partition))
        .bind(i64::from(cluster))
        .bind(labels)
        .execute(&mut *tx)
        .await?;
    tx.commit().await
}
