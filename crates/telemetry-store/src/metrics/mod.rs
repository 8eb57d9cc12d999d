//! Series and their samples, native histograms, exemplars and metadata.

mod block;
mod counts;
mod deltas;
mod exemplars;
mod filter;
mod histograms;
mod metadata;
mod points;
mod samples;
mod select;
mod series;
mod value;

pub use filter::clusters_for;
use model::Matcher;
use model::wire::{Metrics, Telemetry};
pub use points::{Collector, Points};
pub use samples::{ClusterSamples, SERIES_PER_READ, SampleRow};
pub use series::SeriesRef;
pub use value::{Packed, Scales};

/// The points of the series that match every matcher, from `start_ms` to `end_ms` inclusive.
#[derive(Debug, Clone, Copy)]
pub struct Selection<'a> {
    pub matchers: &'a [Matcher],
    pub start_ms: i64,
    pub end_ms: i64,
    pub windows: Option<Windows>,
}

/// Says that only the points in `(t - width_ms, t]` are needed, for `t` = `end_ms`, `end_ms - step_ms` and so on.
/// Others may still come back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Windows {
    pub step_ms: i64,
    pub width_ms: i64,
    /// Only the newest point of each window is needed.
    pub last_only: bool,
}

/// The series that match any of the selectors, or all if there is none, on the UTC days that the range touches.
#[derive(Debug, Clone, Copy)]
pub struct SeriesSearch<'a> {
    pub selectors: &'a [Vec<Matcher>],
    pub start_ms: i64,
    pub end_ms: i64,
}

/// The end of ClickHouse's `DateTime`, in 2106. Nothing later is stored, and nothing before 1970.
const MAX_TIME_MS: i64 = u32::MAX as i64 * model::time::SECOND_MS;

/// Each message's metrics, with its cluster key and retention class.
fn metrics_in(messages: &[Telemetry]) -> impl Iterator<Item = (u32, u16, &Metrics)> {
    messages.iter().filter_map(|message| {
        Some((message.cluster_key, message.retention_days as u16, message.metrics.as_ref()?))
    })
}

/// The columns `time` and `millis`.
fn split_time(time_ms: i64) -> (u32, u16) {
    let time_ms = time_ms.clamp(0, MAX_TIME_MS) as u64;
    ((time_ms / 1000) as u32, (time_ms % 1000) as u16)
}

#[inline]
fn join_time(time: u32, millis: u16) -> i64 {
    i64::from(time) * model::time::SECOND_MS + i64::from(millis)
}

fn series_id(bytes: &[u8]) -> Result<model::SeriesId, crate::Error> {
    model::SeriesId::from_bytes(bytes)
        .ok_or_else(|| crate::Error::BadValue(format!("a series id has {} bytes", bytes.len())))
}
