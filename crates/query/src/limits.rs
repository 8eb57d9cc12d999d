use std::num::NonZero;
use std::time::Duration;

use model::CustomerQueryLimits;

/// What one query may take, and how many may run. A customer's share is `concurrency_per_customer` such queries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueryLimits {
    /// From arrival to answer, waiting included.
    pub timeout: Duration,
    /// Read in all. Far fewer are held at once.
    pub samples: usize,
    /// Matched by one selector.
    pub series: usize,
    /// In this process. ClickHouse may use as much again for each statement.
    pub memory_bytes: usize,
    pub concurrency: usize,
    /// Staff together count as one customer.
    pub concurrency_per_customer: usize,
}

impl Default for QueryLimits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            samples: 1_000_000_000,
            series: 500_000,
            memory_bytes: 512 << 20,
            concurrency: 16,
            concurrency_per_customer: 8,
        }
    }
}

impl QueryLimits {
    /// How many samples a read that returns them all may hold: a quarter of the query's memory.
    pub(crate) fn samples_held(&self) -> usize {
        self.samples.min(self.memory_bytes / 4 / size_of::<model::Sample>())
    }

    pub(crate) fn replaced_by(self, own: &CustomerQueryLimits) -> Self {
        let seconds = |seconds: NonZero<u16>| Duration::from_secs(seconds.get().into());
        Self {
            timeout: own.timeout_seconds.map_or(self.timeout, seconds),
            samples: own.max_samples.map_or(self.samples, NonZero::get),
            series: own.max_series.map_or(self.series, NonZero::get),
            memory_bytes: own.max_bytes.map_or(self.memory_bytes, NonZero::get),
            concurrency: self.concurrency,
            concurrency_per_customer: own
                .concurrency
                .map_or(self.concurrency_per_customer, |count| count.get().into()),
        }
    }
}
