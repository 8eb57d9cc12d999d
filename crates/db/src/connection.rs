//! One connection. Every call to PostgreSQL has a deadline, since a failover can leave a socket open and silent.

use std::io;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::{Any, Either, Execute, Executor, SqlStr};
use sqlx_core::any::AnyConnectionBackend;

/// As long as a lease, and as long as PostgreSQL lets a silent client keep its locks.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);
const SLOW_TIMEOUT: Duration = Duration::from_secs(600);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Connection {
    backend: Box<dyn AnyConnectionBackend>,
    /// `None` for SQLite.
    pub(crate) timeout: Option<Duration>,
    /// False after a call that failed or was dropped halfway.
    pub(crate) is_reusable: bool,
    pub(crate) in_transaction: bool,
    /// A pooler may give the two halves of a prepared statement to two servers, unless they are in a transaction.
    pub(crate) is_behind_pooler: bool,
}

impl Connection {
    pub(crate) fn new(backend: impl AnyConnectionBackend, timeout: Option<Duration>) -> Self {
        Self {
            backend: Box::new(backend),
            timeout,
            is_reusable: true,
            in_transaction: false,
            is_behind_pooler: false,
        }
    }

    /// For the rest of a transaction whose statements go through whole tables.
    pub fn allow_slow_statements(&mut self) {
        self.timeout = self.timeout.and(Some(SLOW_TIMEOUT));
    }

    pub(crate) async fn begin(&mut self, statement: &'static str) -> sqlx::Result<()> {
        self.in_transaction = true;
        self.execute(statement).await.map(drop)
    }

    pub(crate) async fn commit(&mut self) -> sqlx::Result<()> {
        self.end("COMMIT").await
    }

    pub(crate) async fn end(&mut self, statement: &'static str) -> sqlx::Result<()> {
        self.execute(statement).await?;
        (self.in_transaction, self.timeout) = (false, self.timeout.and(Some(TIMEOUT)));
        Ok(())
    }

    pub(crate) async fn answers(&mut self) -> bool {
        self.timeout.is_none() || within(Some(PING_TIMEOUT), self.backend.ping()).await.is_ok()
    }
}

pub(crate) async fn within<T>(
    timeout: Option<Duration>,
    call: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let Some(timeout) = timeout else { return call.await };
    tokio::time::timeout(timeout, call).await.unwrap_or_else(|_| {
        metrics::counter!("fleetwatch_database_timeouts_total").increment(1);
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {timeout:?}")).into())
    })
}

impl<'c> Executor<'c> for &'c mut Connection {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        mut query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let (arguments, persistent) = (query.take_arguments(), query.persistent());
        let sql = query.sql();
        Box::pin(sqlx_core::try_stream! {
            let arguments = arguments.map_err(sqlx::Error::Encode)?;
            let was_reusable = std::mem::take(&mut self.is_reusable);
            let mut results = self.backend.fetch_many(sql, persistent, arguments);
            while let Some(result) = within(self.timeout, results.try_next()).await? {
                r#yield!(result);
            }
            self.is_reusable = was_reusable;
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
        Box::pin(within(self.timeout, self.backend.prepare_with(sql, parameters)))
    }
}

/// All rows are read, so that the connection is left with nothing pending.
pub(crate) fn first_row(
    rows: BoxFuture<'_, sqlx::Result<Vec<AnyRow>>>,
) -> BoxFuture<'_, sqlx::Result<Option<AnyRow>>> {
    Box::pin(async { Ok(rows.await?.into_iter().next()) })
}
