//! The embedded bus: a SQLite file with a table for each topic.
//!
//! One task makes all writes, and puts everything that is waiting into one transaction, so that concurrent requests
//! share an fsync.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use model::ClusterKey;
use model::time::now_ms;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection, SqlitePool};
use tokio::sync::{mpsc, oneshot, watch};

use crate::share::Shares;
use crate::{Batch, BusError, Entry, Message, Topic};

const MAX_WRITES_PER_COMMIT: usize = 256;
/// Senders wait while rows are deleted.
const MAX_ROWS_PER_TRIM: i64 = 256;
/// Begins a payload that is an LZ4 block. No protobuf message begins with it.
const COMPRESSED: u8 = 0;

enum Write {
    Append(Vec<Message>),
    Trim(Topic, i64),
}

type Pending = (Write, oneshot::Sender<Result<(), BusError>>);
/// Bytes that a cluster has added to a topic, or removed.
type Change = (Topic, ClusterKey, i64);

/// Bytes waiting.
#[derive(Clone, Default)]
struct Backlogs {
    by_topic: Arc<[watch::Sender<u64>; 3]>,
    shares: Arc<Shares>,
}

pub(crate) struct Journal {
    writes: mpsc::Sender<Pending>,
    readers: SqlitePool,
    backlogs: Backlogs,
    pub shares: Arc<Shares>,
    pub max_bytes: u64,
    /// Random, and kept in the file.
    pub id: String,
}

impl Journal {
    pub async fn open(path: &Path, max_bytes: u64) -> Result<Self, BusError> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .page_size(16 << 10)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", (64 << 20).to_string())
            .busy_timeout(Duration::from_secs(30))
            .disable_statement_logging();
        let mut connection = options.connect().await?;
        let backlogs = Backlogs::default();
        for topic in Topic::ALL {
            create_topic(&mut connection, topic).await?;
            adjust_backlog(&backlogs, (topic, ClusterKey(0), 0));
            for held in measure(&mut connection, topic, i64::MAX).await? {
                adjust_backlog(&backlogs, held);
            }
        }
        let create =
            "CREATE TABLE IF NOT EXISTS identity AS SELECT lower(hex(randomblob(8))) AS id";
        sqlx::query(create).execute(&mut connection).await?;
        let id = sqlx::query_scalar("SELECT id FROM identity").fetch_one(&mut connection).await?;
        let readers = SqlitePoolOptions::new()
            .max_connections(2)
            .test_before_acquire(false)
            .connect_lazy_with(options);
        let (writes, queue) = mpsc::channel(MAX_WRITES_PER_COMMIT);
        tokio::spawn(write_in_groups(connection, queue, backlogs.clone()));
        Ok(Self { writes, readers, shares: backlogs.shares.clone(), backlogs, max_bytes, id })
    }

    pub async fn publish(&self, mut messages: Vec<Message>) -> Result<(), BusError> {
        let is_full = |topic| self.backlog_bytes(topic) >= self.max_bytes;
        let full = messages.iter().map(|message| message.topic).find(|topic| is_full(*topic));
        if full.is_some() {
            messages.retain(|message| message.topic == Topic::Signals && !is_full(Topic::Signals));
        }
        messages.iter_mut().for_each(|message| compress(&mut message.payload));
        if !messages.is_empty() {
            self.submit(Write::Append(messages)).await?;
        }
        full.map_or(Ok(()), |topic| {
            Err(BusError::Full { topic: topic.name(), limit: self.max_bytes })
        })
    }

    pub async fn next_batch(
        &self,
        topic: Topic,
        after: i64,
        max_bytes: usize,
        timeout: Duration,
    ) -> Result<Batch, BusError> {
        let mut backlog = self.backlogs.by_topic[topic as usize].subscribe();
        let batch = self.read(topic, after, max_bytes).await?;
        if !batch.entries.is_empty() || timeout.is_zero() {
            return Ok(batch);
        }
        let _ = tokio::time::timeout(timeout, backlog.changed()).await;
        self.read(topic, after, max_bytes).await
    }

    pub async fn trim(&self, topic: Topic, offset: i64) -> Result<(), BusError> {
        let next = "SELECT id FROM {topic} WHERE id < $1 ORDER BY id LIMIT 1 OFFSET $2";
        loop {
            let query = sqlx::query_scalar(sql(topic, next)).bind(offset).bind(MAX_ROWS_PER_TRIM);
            let step: Option<i64> = query.fetch_optional(&self.readers).await?;
            self.submit(Write::Trim(topic, step.unwrap_or(offset))).await?;
            if step.is_none() {
                return Ok(());
            }
        }
    }

    pub fn backlog_bytes(&self, topic: Topic) -> u64 {
        *self.backlogs.by_topic[topic as usize].borrow()
    }

    /// SQLite leaves deleted rows in free pages and in its log.
    pub async fn erase_trimmed(&self) -> Result<(), BusError> {
        sqlx::Executor::execute(&self.readers, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").await?;
        Ok(())
    }

    async fn submit(&self, write: Write) -> Result<(), BusError> {
        let (reply, outcome) = oneshot::channel();
        self.writes.send((write, reply)).await.map_err(|_| BusError::Closed)?;
        outcome.await.map_err(|_| BusError::Closed)?
    }

    async fn read(&self, topic: Topic, after: i64, max_bytes: usize) -> Result<Batch, BusError> {
        let mut batch = Batch { entries: Vec::new(), complete_until_ms: now_ms(), caught_up: true };
        let query = sql(
            topic,
            "SELECT id, cluster, published_ms, payload FROM {topic} WHERE id > $1 ORDER BY id",
        );
        let mut rows = sqlx::query_as(query).bind(after).fetch(&self.readers);
        let mut bytes = 0;
        while let Some((offset, cluster, published_ms, payload)) = rows.try_next().await? {
            if bytes >= max_bytes.max(1) {
                return Ok(Batch { complete_until_ms: published_ms, caught_up: false, ..batch });
            }
            let (cluster, payload) = (ClusterKey(cluster), decompress(payload));
            let entry = Entry { offset, cluster, published_ms, payload };
            bytes += entry.payload.len();
            batch.entries.push(entry);
        }
        Ok(batch)
    }
}

/// SQLite writes each byte twice, which costs more than compressing it.
fn compress(payload: &mut Vec<u8>) {
    let block = lz4_flex::compress_prepend_size(payload);
    if block.len() < payload.len() {
        payload.clear();
        payload.push(COMPRESSED);
        payload.extend(block);
    }
}

/// A damaged block is left as it is, so that it becomes a dead letter.
fn decompress(payload: Vec<u8>) -> Vec<u8> {
    let block = payload.strip_prefix(&[COMPRESSED]);
    block.and_then(|block| lz4_flex::decompress_size_prepended(block).ok()).unwrap_or(payload)
}

fn sql(topic: Topic, template: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(template.replace("{topic}", &format!("[{}]", topic.name())))
}

async fn create_topic(connection: &mut SqliteConnection, topic: Topic) -> Result<(), sqlx::Error> {
    let create = "CREATE TABLE IF NOT EXISTS {topic} (id INTEGER PRIMARY KEY AUTOINCREMENT, \
                  cluster INTEGER NOT NULL, published_ms INTEGER NOT NULL, payload BLOB NOT NULL)";
    sqlx::query(sql(topic, create)).execute(&mut *connection).await?;
    // Offsets start from the clock, so that a new file never falls behind those that triage has saved.
    let seed = "INSERT INTO sqlite_sequence SELECT $1, $2 WHERE $1 NOT IN (SELECT name FROM sqlite_sequence)";
    sqlx::query(seed).bind(topic.name()).bind(now_ms() * 1000).execute(&mut *connection).await?;
    Ok(())
}

/// What each cluster has in a topic, up to and including `offset`.
async fn measure(
    connection: &mut SqliteConnection,
    topic: Topic,
    offset: i64,
) -> Result<Vec<Change>, sqlx::Error> {
    // Summed here, since SQLite's GROUP BY would sort the payloads.
    let query =
        sqlx::query_as(sql(topic, "SELECT cluster, length(payload) FROM {topic} WHERE id <= $1"));
    let (mut rows, mut sums) = (query.bind(offset).fetch(connection), BTreeMap::new());
    while let Some((cluster, bytes)) = rows.try_next().await?.map(|row: (u32, i64)| row) {
        *sums.entry(cluster).or_default() += bytes;
    }
    Ok(sums.into_iter().map(|(cluster, bytes)| (topic, ClusterKey(cluster), bytes)).collect())
}

fn adjust_backlog(backlogs: &Backlogs, (topic, cluster, change): Change) {
    if topic == Topic::Telemetry {
        backlogs.shares.adjust(cluster, change);
    }
    backlogs.by_topic[topic as usize].send_modify(|bytes| {
        *bytes = bytes.saturating_add_signed(change);
        metrics::gauge!("fleetwatch_bus_backlog_bytes", "topic" => topic.name()).set(*bytes as f64);
    });
}

async fn write_in_groups(
    mut connection: SqliteConnection,
    mut queue: mpsc::Receiver<Pending>,
    backlogs: Backlogs,
) {
    let mut group = Vec::new();
    while queue.recv_many(&mut group, MAX_WRITES_PER_COMMIT).await > 0 {
        let (writes, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let outcome = commit(&mut connection, writes).await.map_err(BusError::from);
        match &outcome {
            Ok(changes) => changes.iter().for_each(|change| adjust_backlog(&backlogs, *change)),
            Err(error) => {
                tracing::error!(%error, "bus write failed");
                // Fails harmlessly when SQLite has rolled back by itself, as it does on a full disk.
                let _ = sqlx::query("ROLLBACK").execute(&mut connection).await;
            }
        }
        for reply in replies {
            let _ = reply.send(outcome.as_ref().map(drop).map_err(Clone::clone));
        }
    }
    let _ = connection.close().await;
}

async fn commit(
    connection: &mut SqliteConnection,
    writes: Vec<Write>,
) -> Result<Vec<Change>, sqlx::Error> {
    let mut changes = Vec::new();
    let published_ms = now_ms();
    sqlx::query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
    for write in writes {
        match write {
            Write::Append(messages) => {
                for Message { topic, cluster, payload } in messages {
                    changes.push((topic, cluster, payload.len() as i64));
                    let insert = sql(
                        topic,
                        "INSERT INTO {topic} (cluster, published_ms, payload) VALUES ($1, $2, $3)",
                    );
                    sqlx::query(insert)
                        .bind(cluster.0)
                        .bind(published_ms)
                        .bind(payload)
                        .execute(&mut *connection)
                        .await?;
                }
            }
            Write::Trim(topic, offset) => {
                let held = measure(connection, topic, offset).await?;
                changes.extend(
                    held.into_iter().map(|(topic, cluster, bytes)| (topic, cluster, -bytes)),
                );
                let delete = sql(topic, "DELETE FROM {topic} WHERE id <= $1");
                sqlx::query(delete).bind(offset).execute(&mut *connection).await?;
            }
        }
    }
    sqlx::query("COMMIT").execute(connection).await?;
    Ok(changes)
}
