//! The one way to run a read: limited in time and memory, and cancelled when its future or cursor is dropped.

use std::time::Duration;

use clickhouse::query::Query;
use model::memory::QueryMemory;

use crate::{Error, Store};

#[derive(Debug, Clone)]
pub struct ReadLimits {
    pub timeout: Duration,
    /// In ClickHouse, for each statement.
    pub memory_bytes: u64,
    pub series: usize,
    pub samples: usize,
    /// In this process, for reads of metrics.
    pub memory: QueryMemory,
}

impl Default for ReadLimits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            memory_bytes: 1 << 30,
            series: 100_000,
            samples: 20_000_000,
            memory: QueryMemory::new(1 << 30),
        }
    }
}

impl ReadLimits {
    /// For work on whole days, which nobody waits for.
    pub(crate) fn for_bulk_work() -> Self {
        Self {
            timeout: Duration::from_secs(24 * 3600),
            memory_bytes: 4 << 30,
            series: 10_000_000,
            samples: usize::MAX,
            memory: QueryMemory::new(16 << 30),
        }
    }

    /// For a writer's look-ups, which hold up its partition.
    pub(crate) fn for_labels() -> Self {
        Self { timeout: Duration::from_secs(120), ..Self::for_bulk_work() }
    }

    /// Holds a read of several statements to `timeout`, also when ClickHouse does not answer at all.
    pub(crate) async fn in_time<T>(
        &self,
        read: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::time::timeout(self.timeout, read).await.map_err(|_| Error::Timeout)?
    }
}

impl Store {
    /// Users' text goes in through `.param("name", value)` and `{name:Type}`, never into `sql`. ClickHouse takes
    /// parameters of up to 128 KiB each.
    pub(crate) fn read(&self, sql: &str, limits: &ReadLimits) -> Query {
        // Zero would mean no limit.
        let seconds = limits.timeout.as_secs_f64().max(0.001);
        self.servers
            .current()
            .query_raw(sql)
            .with_setting("max_execution_time", seconds.to_string())
            .with_setting("max_memory_usage", limits.memory_bytes.max(1).to_string())
            // Only together do these two end a query whose connection closes.
            .with_setting("cancel_http_readonly_queries_on_client_close", "1")
            .with_setting("readonly", "2")
            // Most reads are small, and the defaults of these two each add a hand-over between threads.
            .with_setting("local_filesystem_read_method", "pread")
            .with_setting("output_format_parallel_formatting", "0")
    }
}
