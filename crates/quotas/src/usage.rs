//! Each customer's use, by day.

use std::ops::RangeInclusive;

use db::{Db, Error, Result, Tx};
use model::time::{self, DAY_MS};
use model::{CustomerId, Scope};
use serde::{Deserialize, Serialize};
use sqlx::Row;
use utoipa::ToSchema;

const DEFAULT_DAYS: u32 = 30;

/// One customer's day, in UTC.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Usage {
    pub customer: CustomerId,
    /// In days since 1970. JSON shows the date.
    #[serde(serialize_with = "as_date")]
    #[schema(value_type = String, format = Date)]
    pub day: u32,
    #[serde(flatten)]
    pub counts: Counts,
}

/// By time of arrival. What a sender repeats after it was accepted counts again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = UsageCounts)]
pub struct Counts {
    /// A native histogram counts as one.
    pub samples: u64,
    pub log_records: u64,
    /// Of log records and events with their attributes, uncompressed.
    pub log_bytes: u64,
    pub events: u64,
    pub spans: u64,
    /// The log records that triage read.
    pub kernel_lines: u64,
    /// Made with the customer's own tokens.
    pub queries: u64,
    /// Pushes and queries that a rate limit turned away.
    pub throttled_requests: u64,
    /// An estimate, usually within 2%.
    pub peak_active_series: u64,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.samples += other.samples;
        self.log_records += other.log_records;
        self.log_bytes += other.log_bytes;
        self.events += other.events;
        self.spans += other.spans;
        self.kernel_lines += other.kernel_lines;
        self.queries += other.queries;
        self.throttled_requests += other.throttled_requests;
        self.peak_active_series = self.peak_active_series.max(other.peak_active_series);
    }

    /// In the order of the table's columns.
    pub fn values(&self) -> [u64; 9] {
        [
            self.samples,
            self.log_records,
            self.log_bytes,
            self.events,
            self.spans,
            self.kernel_lines,
            self.queries,
            self.throttled_requests,
            self.peak_active_series,
        ]
    }
}

/// Such as `2026-01-31`.
pub fn date(day: u32) -> String {
    time::format(i64::from(day) * DAY_MS).split('T').next().unwrap_or_default().to_owned()
}

fn as_date<S: serde::Serializer>(day: &u32, out: S) -> std::result::Result<S::Ok, S::Error> {
    out.serialize_str(&date(*day))
}

/// The days from `start` to `end`, each a date or a time. By default they are the last 30.
pub fn days(start: Option<&str>, end: Option<&str>, now_ms: i64) -> Result<RangeInclusive<u32>> {
    let day = |text: &str| {
        let time_ms = time::parse(&format!("{text}T00:00:00Z")).or_else(|_| time::parse(text));
        time_ms.map(time::day_of).map_err(|_| {
            Error::Invalid(format!("\"{text:.64}\" is not a date such as 2026-01-31, or a time"))
        })
    };
    let last = end.map_or(Ok(time::day_of(now_ms)), day)?;
    let first = start.map_or(Ok(last.saturating_sub(DEFAULT_DAYS - 1)), day)?;
    if first > last {
        let (start, end) = (date(first), date(last));
        return Err(Error::Invalid(format!("the start, {start}, is after the end, {end}")));
    }
    Ok(first..=last)
}

/// By customer, then day. A day without use is left out.
pub async fn list(db: &Db, scope: &Scope, days: RangeInclusive<u32>) -> Result<Vec<Usage>> {
    let sql = "SELECT * FROM usage WHERE ($1 = '' OR customer = $1) AND day BETWEEN $2 AND $3 \
               ORDER BY customer, day";
    let query = sqlx::query(sql)
        .bind(scope.customer().map_or("", CustomerId::as_str))
        .bind(i64::from(*days.start()))
        .bind(i64::from(*days.end()));
    let mut usage = Vec::new();
    for row in query.fetch_all(db.pool()).await? {
        let count = |name: &str| row.try_get::<i64, _>(name).map(|count| count as u64);
        let Ok(customer) = row.try_get::<String, _>("customer")?.parse() else { continue };
        let counts = Counts {
            samples: count("samples")?,
            log_records: count("log_records")?,
            log_bytes: count("log_bytes")?,
            events: count("events")?,
            spans: count("spans")?,
            kernel_lines: count("kernel_lines")?,
            queries: count("queries")?,
            throttled_requests: count("throttled_requests")?,
            peak_active_series: count("peak_active_series")?,
        };
        usage.push(Usage { customer, day: count("day")? as u32, counts });
    }
    Ok(usage)
}

pub(crate) async fn add(
    tx: &mut Tx,
    customer: &CustomerId,
    day: u32,
    counts: &Counts,
) -> Result<()> {
    let sql = "INSERT INTO usage AS old VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) \
        ON CONFLICT (customer, day) DO UPDATE SET samples = old.samples + excluded.samples, \
        log_records = old.log_records + excluded.log_records, \
        log_bytes = old.log_bytes + excluded.log_bytes, events = old.events + excluded.events, \
        spans = old.spans + excluded.spans, kernel_lines = old.kernel_lines + excluded.kernel_lines, \
        queries = old.queries + excluded.queries, \
        throttled_requests = old.throttled_requests + excluded.throttled_requests, \
        peak_active_series = CASE WHEN excluded.peak_active_series > old.peak_active_series \
        THEN excluded.peak_active_series ELSE old.peak_active_series END";
    let mut query = sqlx::query(sql).bind(customer.as_str()).bind(i64::from(day));
    for count in counts.values() {
        query = query.bind(count as i64);
    }
    query.execute(&mut **tx).await?;
    Ok(())
}
