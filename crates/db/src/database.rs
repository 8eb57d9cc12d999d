//! The handle on the database, its transactions, and ids.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::pool::PooledConnection;
use crate::{Connection, Pool, Result};

const TIMEOUT: Duration = Duration::from_secs(30);

/// A process that freezes in a transaction must not keep its locks from the one that replaces it.
const POSTGRES_BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'";

#[derive(Clone)]
pub struct Db {
    pool: Pool,
    /// Set for SQLite, whose own lock is won by polling and so can starve a writer.
    writer: Option<Arc<Mutex<()>>>,
    /// Who this process is, to leases.
    pub(crate) instance: Arc<str>,
}

impl Db {
    /// A process that keeps its name across restarts takes its leases back at once. No two may share a name.
    pub fn named(self, instance: &str) -> Self {
        Self { instance: instance.into(), ..self }
    }

    /// True for the first caller ever.
    pub async fn is_first_start(&self) -> Result<bool> {
        let mut tx = self.begin().await?;
        let starts = tx.next_id("starts").await?;
        tx.commit().await?;
        Ok(starts == 1)
    }

    /// For reads.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The last value that [`Tx::next_id`] gave, or 0.
    pub async fn counter(&self, name: &str) -> Result<i64> {
        let value = sqlx::query_scalar("SELECT value FROM counters WHERE name = $1").bind(name);
        Ok(value.fetch_optional(self.pool()).await?.unwrap_or(0))
    }

    pub(crate) async fn connect(url: &str) -> Result<Self> {
        let pool = Pool::new(url.parse()?);
        Ok(Self {
            writer: pool.is_sqlite().then(Arc::default),
            pool,
            instance: hex::encode(rand::random::<[u8; 8]>()).into(),
        })
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.writer.is_some()
    }

    /// Reads that all see one moment, and hold up no writer.
    pub(crate) async fn snapshot(&self) -> Result<PooledConnection> {
        let begin = if self.is_sqlite() {
            "BEGIN"
        } else {
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        };
        let mut connection = self.pool.begin(begin).await?;
        connection.allow_slow_statements();
        Ok(connection)
    }

    /// SQLite leaves deleted rows in free pages and in its log. PostgreSQL's autovacuum sees to its own.
    pub async fn erase_deleted(&self) -> Result<()> {
        if let Some(writer) = &self.writer {
            let _guard = writer.lock().await;
            sqlx::Executor::execute(&self.pool, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(())
    }

    /// Every write goes through a transaction. Never begin one while holding another: SQLite has one writer.
    pub async fn begin(&self) -> Result<Tx> {
        let Some(writer) = &self.writer else {
            return Ok(Tx { inner: self.pool.begin(POSTGRES_BEGIN).await?, _guard: None });
        };
        let guard = tokio::time::timeout(TIMEOUT, writer.clone().lock_owned()).await;
        let guard = guard.map_err(|_| sqlx::Error::PoolTimedOut)?;
        Ok(Tx { inner: self.pool.begin("BEGIN IMMEDIATE").await?, _guard: Some(guard) })
    }
}

/// Rolls back when dropped.
pub struct Tx {
    inner: PooledConnection,
    _guard: Option<OwnedMutexGuard<()>>,
}

impl Tx {
    pub async fn commit(mut self) -> Result<()> {
        Ok(self.inner.commit().await?)
    }

    /// The next of 1, 2, 3, … under this name. The counter stays locked until the commit, so ids become visible in
    /// order, and transactions that take the same counter run one at a time.
    pub async fn next_id(&mut self, name: &str) -> Result<i64> {
        let sql = "INSERT INTO counters VALUES ($1, 1) \
                   ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value";
        Ok(sqlx::query_scalar(sql).bind(name).fetch_one(&mut **self).await?)
    }
}

impl Deref for Tx {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.inner
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.inner
    }
}

/// A sender's text, fit for a TEXT column: PostgreSQL refuses NUL. JSON documents need no such care.
pub fn plain_text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Reads the values of a `document` column.
pub fn parse_all<T: DeserializeOwned>(documents: Vec<String>) -> Result<Vec<T>> {
    documents.iter().map(|document| Ok(serde_json::from_str(document)?)).collect()
}
