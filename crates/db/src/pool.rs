//! Reuses connections. sqlx's own pool pings with no deadline, and knows only one host.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::{Any, Either, Execute, Executor, SqlStr};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::connection::{Connection, first_row};
use crate::connector::Connector;

const CONNECTIONS: usize = 8;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(30);
/// A ping doubles the time of a small query, and a connection that has just been used needs none.
const PING_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    connector: Connector,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// Goes back to its pool when dropped, after a rollback if it needs one.
pub struct PooledConnection {
    /// `None` only while it is dropped.
    held: Option<(Connection, OwnedSemaphorePermit)>,
    pool: Pool,
}

impl Pool {
    pub(crate) fn new(connector: Connector) -> Self {
        let permits = Arc::new(Semaphore::new(CONNECTIONS));
        Self(Arc::new(Shared { connector, permits, idle: Mutex::default() }))
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.0.connector, Connector::Sqlite(_))
    }

    /// For reads.
    pub async fn acquire(&self) -> sqlx::Result<PooledConnection> {
        let mut connection = self.take().await?;
        if connection.is_behind_pooler {
            connection.begin("BEGIN READ ONLY").await?;
        }
        Ok(connection)
    }

    pub(crate) async fn begin(&self, statement: &'static str) -> sqlx::Result<PooledConnection> {
        let mut connection = self.take().await?;
        connection.begin(statement).await?;
        Ok(connection)
    }

    async fn take(&self) -> sqlx::Result<PooledConnection> {
        let permit = tokio::time::timeout(ACQUIRE_TIMEOUT, self.0.permits.clone().acquire_owned());
        let permit = permit.await.ok().and_then(Result::ok).ok_or(sqlx::Error::PoolTimedOut)?;
        let connection = match self.take_idle().await {
            Some(connection) => connection,
            None => self.0.connector.connect().await?,
        };
        Ok(PooledConnection { held: Some((connection, permit)), pool: self.clone() })
    }

    async fn take_idle(&self) -> Option<Connection> {
        let (mut connection, since) = self.idle().pop()?;
        if since.elapsed() < PING_AFTER || connection.answers().await {
            return Some(connection);
        }
        // What cut this one off has most likely cut off the others.
        self.idle().clear();
        None
    }

    fn put_back(&self, connection: Connection) {
        self.idle().push((connection, Instant::now()));
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        self.0.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let Some((mut connection, permit)) = self.held.take().filter(|(it, _)| it.is_reusable)
        else {
            return;
        };
        if !connection.in_transaction {
            self.pool.put_back(connection);
        } else if let Ok(runtime) = Handle::try_current() {
            let pool = self.pool.clone();
            runtime.spawn(async move {
                if connection.end("ROLLBACK").await.is_ok() {
                    pool.put_back(connection);
                }
                drop(permit);
            });
        }
    }
}

impl Deref for PooledConnection {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.held.as_ref().expect("it is not dropped yet").0
    }
}

impl DerefMut for PooledConnection {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.held.as_mut().expect("it is not dropped yet").0
    }
}

impl std::fmt::Debug for Pool {
    /// The connector holds a password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Pool")
    }
}

impl<'c> Executor<'c> for &'c Pool {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        Box::pin(sqlx_core::try_stream! {
            let mut connection = self.acquire().await?;
            let mut results = connection.fetch_many(query);
            while let Some(result) = results.try_next().await? {
                r#yield!(result);
            }
            Ok(())
        })
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        first_row(self.fetch_all(query))
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<AnyStatement>>
    where
        'c: 'e,
    {
        Box::pin(async { self.acquire().await?.prepare_with(sql, parameters).await })
    }
}
