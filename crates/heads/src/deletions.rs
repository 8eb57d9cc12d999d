//! Deletions of series. Each is recorded first, so that it is finished after a crash and holds against a replay.

use db::{Db, Result, Tx};
use model::SeriesId;
use model::time::{DAY_MS, now_ms};
use telemetry_store::{Deletion, Store};

use crate::directory;

/// The leases of the writer that works on whole tables, and so carries out deletions.
pub const MAINTENANCE_LEASES: &str = "purge";
const COUNTER: &str = "series-deletions";
/// Longer than Kafka keeps a message by default.
const KEPT_MS: i64 = 30 * DAY_MS;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Db(#[from] db::Error),
    #[error(transparent)]
    Store(#[from] telemetry_store::Error),
}

/// Call it once the heads have flushed all that arrived before `requested_ms`. Returns its id.
pub async fn record(tx: &mut Tx, parts: &[Deletion]) -> Result<i64> {
    let id = tx.next_id(COUNTER).await?;
    let prune = sqlx::query("DELETE FROM series_deletions WHERE done_ms < $1");
    prune.bind(now_ms() - KEPT_MS).execute(&mut **tx).await?;
    for part in parts {
        sqlx::query("INSERT INTO series_deletions VALUES ($1, $2, $3, $4, $5, $6, NULL)")
            .bind(id)
            .bind(i64::from(part.cluster))
            .bind(part.requested_ms)
            .bind(part.start_ms)
            .bind(part.end_ms)
            .bind(Vec::from_iter(part.series.iter().flat_map(|id| id.to_bytes())))
            .execute(&mut **tx)
            .await?;
    }
    Ok(id)
}

/// Those that a writer must hold against the messages that it reads.
#[derive(Default)]
pub struct Known {
    last_id: i64,
    pub deletions: Vec<Deletion>,
}

impl Known {
    /// `None` if there has been no deletion since.
    pub async fn newer(&self, db: &Db) -> Result<Option<Self>> {
        let last_id = db.counter(COUNTER).await?;
        if last_id == self.last_id {
            return Ok(None);
        }
        Ok(Some(Self { last_id, deletions: load(db, 0, last_id).await? }))
    }
}

async fn load(db: &Db, first_id: i64, last_id: i64) -> Result<Vec<Deletion>> {
    let sql = "SELECT cluster_key, requested_ms, start_ms, end_ms, series FROM series_deletions \
               WHERE id BETWEEN $1 AND $2";
    let rows: Vec<(i64, i64, i64, i64, Vec<u8>)> =
        sqlx::query_as(sql).bind(first_id).bind(last_id).fetch_all(db.pool()).await?;
    let deletions = rows.into_iter().map(|(cluster, requested_ms, start_ms, end_ms, ids)| {
        let series = ids.chunks(size_of::<SeriesId>()).filter_map(SeriesId::from_bytes).collect();
        Deletion { cluster: cluster as u32, series, start_ms, end_ms, requested_ms }
    });
    Ok(deletions.collect())
}

/// The ids of those that are not finished, in order.
pub async fn pending(db: &Db) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT id FROM series_deletions WHERE done_ms IS NULL ORDER BY id";
    Ok(sqlx::query_scalar(sql).fetch_all(db.pool()).await?)
}

/// While writers run, only the holder of [`MAINTENANCE_LEASES`] may call it.
pub async fn carry_out(
    db: &Db,
    store: &Store,
    id: i64,
    has_writers: bool,
) -> std::result::Result<(), Error> {
    for deletion in load(db, id, id).await? {
        store.delete_series(&deletion).await?;
    }
    directory::request_reload(db).await?;
    if has_writers {
        // A head that has met this has also dropped its copies.
        directory::flush(db).await?;
    }
    let mut tx = db.begin().await?;
    let finish = sqlx::query("UPDATE series_deletions SET done_ms = $1 WHERE id = $2");
    finish.bind(now_ms()).bind(id).execute(&mut *tx).await.map_err(db::Error::from)?;
    Ok(tx.commit().await?)
}
