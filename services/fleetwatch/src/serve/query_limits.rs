use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::value_parser;
use query::QueryLimits;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Query limits")]
pub struct QueryArgs {
    /// From a query's arrival to its answer
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_TIMEOUT_SECONDS",
        default_value_t = QueryLimits::default().timeout.as_secs(),
        value_parser = value_parser!(u64).range(1..=86_400),
        value_name = "SECONDS"
    )]
    query_timeout_seconds: u64,

    /// A query that takes this long is logged, with its customer and token
    #[arg(long, env = "FLEETWATCH_SLOW_QUERY_MS", default_value_t = 5_000, value_name = "MS")]
    pub slow_query_ms: u64,
    /// The samples that one query may read
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_MAX_SAMPLES",
        default_value_t = QueryLimits::default().samples,
        value_parser = up_to(u64::MAX),
        value_name = "COUNT"
    )]
    query_max_samples: usize,

    /// The series that one selector may match
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_MAX_SERIES",
        default_value_t = QueryLimits::default().series,
        value_parser = up_to(u64::MAX),
        value_name = "COUNT"
    )]
    query_max_series: usize,

    /// The memory that one query may hold
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_MAX_BYTES",
        default_value_t = QueryLimits::default().memory_bytes,
        value_parser = up_to(u64::MAX),
        value_name = "BYTES"
    )]
    query_max_bytes: usize,

    /// The memory that all queries of this process may hold together; one customer's may fill half, and a large query that runs alone is not held to it
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_POOL_BYTES",
        default_value_t = 2 << 30,
        value_parser = up_to(u64::MAX),
        value_name = "BYTES"
    )]
    pub query_pool_bytes: usize,

    /// The queries that run at once; others wait
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_CONCURRENCY",
        default_value_t = QueryLimits::default().concurrency,
        value_parser = up_to(10_000),
        value_name = "COUNT"
    )]
    query_concurrency: usize,

    /// Those of one customer, or of all staff
    #[arg(
        long,
        env = "FLEETWATCH_QUERY_CONCURRENCY_PER_CUSTOMER",
        default_value_t = QueryLimits::default().concurrency_per_customer,
        value_parser = up_to(10_000),
        value_name = "COUNT"
    )]
    query_concurrency_per_customer: usize,
}

impl QueryArgs {
    pub fn limits(&self) -> QueryLimits {
        QueryLimits {
            timeout: Duration::from_secs(self.query_timeout_seconds),
            samples: self.query_max_samples,
            series: self.query_max_series,
            memory_bytes: self.query_max_bytes,
            concurrency: self.query_concurrency,
            concurrency_per_customer: self.query_concurrency_per_customer,
        }
    }
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}
