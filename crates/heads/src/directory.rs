//! Where each head is, and what it has been asked to do.

use db::{Db, Result};

use crate::LocalHeads;

const FLUSH_REQUESTS: &str = "flush-requests";
const RELOAD_REQUESTS: &str = "reload-requests";

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub partition: u32,
    pub partitions: u32,
    pub url: String,
    pub secret: Vec<u8>,
    pub flush_request: i64,
    /// All that was acknowledged before this time is in ClickHouse.
    pub flushed_ms: i64,
}

/// The numbers of the latest requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Requests {
    pub flush: i64,
    pub reload: i64,
}

pub(crate) async fn list(db: &Db) -> Result<Vec<Entry>> {
    let sql = "SELECT bus_partition, partitions, url, secret, flush_request, flushed_ms FROM heads";
    let rows: Vec<(i64, i64, String, Vec<u8>, i64, i64)> =
        sqlx::query_as(sql).fetch_all(db.pool()).await?;
    let entry = |(partition, partitions, url, secret, flush_request, flushed_ms)| {
        let [partition, partitions] = [partition, partitions].map(|number: i64| number as u32);
        Entry { partition, partitions, url, secret, flush_request, flushed_ms }
    };
    Ok(rows.into_iter().map(entry).collect())
}

/// Says that this process has the head of one of `partitions`. Returns the last flush request that was met there.
pub async fn register(db: &Db, heads: &LocalHeads, partition: u32, partitions: u32) -> Result<i64> {
    let sql = "INSERT INTO heads VALUES ($1, $2, $3, $4, 0, 0) ON CONFLICT (bus_partition) \
               DO UPDATE SET partitions = $2, url = $3, secret = $4 RETURNING flush_request";
    let (mut tx, partitions) = (db.begin().await?, i64::from(partitions));
    let query = sqlx::query_scalar(sql).bind(i64::from(partition)).bind(partitions);
    let met = query.bind(&heads.url).bind(&heads.secret[..]).fetch_one(&mut *tx).await?;
    // Left by an earlier bus that had more.
    for sql in [
        "DELETE FROM heads WHERE bus_partition >= $1",
        "DELETE FROM head_checkpoints WHERE bus_partition >= $1",
    ] {
        sqlx::query(sql).bind(partitions).execute(&mut *tx).await?;
    }
    tx.commit().await?;
    Ok(met)
}

pub async fn record_flush(db: &Db, partition: u32, request: i64, flushed_ms: i64) -> Result<()> {
    let sql = "UPDATE heads SET flush_request = $1, flushed_ms = $2 WHERE bus_partition = $3 AND flush_request <= $1";
    let mut tx = db.begin().await?;
    sqlx::query(sql)
        .bind(request)
        .bind(flushed_ms)
        .bind(i64::from(partition))
        .execute(&mut *tx)
        .await?;
    tx.commit().await
}

/// Whoever sees a flush request also sees the reload requests before it.
pub async fn requests(db: &Db) -> Result<Requests> {
    Ok(Requests {
        flush: db.counter(FLUSH_REQUESTS).await?,
        reload: db.counter(RELOAD_REQUESTS).await?,
    })
}

/// Asks every head to flush all that has been acknowledged so far. Returns the request's number.
pub async fn request_flush(db: &Db) -> Result<i64> {
    next(db, FLUSH_REQUESTS).await
}

/// Asks for that, and waits for as long as it takes.
pub async fn flush(db: &Db) -> Result<()> {
    let request = request_flush(db).await?;
    while !is_flushed(db, request).await? {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    Ok(())
}

/// Whether every partition has met this request.
pub async fn is_flushed(db: &Db, request: i64) -> Result<bool> {
    let entries = list(db).await?;
    let met = entries.iter().filter(|entry| entry.flush_request >= request).count();
    Ok(entries.iter().map(|entry| entry.partitions as usize).max().is_some_and(|all| met >= all))
}

/// Tells the heads that samples were added to ClickHouse, or deleted there, without passing through them.
pub async fn request_reload(db: &Db) -> Result<()> {
    next(db, RELOAD_REQUESTS).await.map(drop)
}

async fn next(db: &Db, counter: &str) -> Result<i64> {
    let mut tx = db.begin().await?;
    let number = tx.next_id(counter).await?;
    tx.commit().await?;
    Ok(number)
}

pub async fn record_bus(db: &Db, name: &str) -> Result<()> {
    let sql = "INSERT INTO telemetry_bus VALUES (0, $1) ON CONFLICT (id) DO UPDATE SET name = $1";
    let mut tx = db.begin().await?;
    sqlx::query(sql).bind(name).execute(&mut *tx).await?;
    tx.commit().await
}

/// The name of the bus that a gateway or writer last started with.
pub async fn recorded_bus(db: &Db) -> Result<Option<String>> {
    Ok(sqlx::query_scalar("SELECT name FROM telemetry_bus").fetch_optional(db.pool()).await?)
}
