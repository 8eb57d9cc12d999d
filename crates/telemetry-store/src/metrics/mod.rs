//! Series and their samples, native histograms, exemplars and metadata.

mod batch;
mod cardinality;
mod chunks;
mod counts;
mod delete;
mod deltas;
mod exemplars;
mod export;
mod fetch;
mod filter;
mod flush;
mod heads;
mod histograms;
mod json_lines;
mod metadata;
mod roll_up;
mod rollups;
mod sample_rows;
mod scan;
mod select;
mod series;

pub use batch::Batch;
pub use cardinality::{CountRequest, LabelCounts, Largest, SeriesCounts};
use clickhouse::query::Query;
pub use delete::Deletion;
pub use export::{Encode, ExportOrder, SeriesExport};
pub use filter::clusters_for;
pub use heads::Heads;
pub use json_lines::json_lines;
use model::wire::{Metrics, Telemetry};
use model::{Matcher, SeriesId};
pub use roll_up::PendingDay;
pub use scan::Scan;
pub use series::SeriesRef;
use tsdb::MAX_TIME_MS;

use crate::{Error, ReadLimits, Store};

/// As text, that many ids stay under ClickHouse's limit on a parameter.
const SERIES_PER_READ: usize = 3000;

/// A series, with its cluster.
type Key = (u32, SeriesId);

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

fn series_id(bytes: &[u8]) -> Result<SeriesId, Error> {
    SeriesId::from_bytes(bytes)
        .ok_or_else(|| Error::BadValue(format!("a series id has {} bytes", bytes.len())))
}

/// The `day` column of a time.
fn date_of(time_ms: i64) -> u16 {
    crate::insert::date(model::time::day_of(time_ms.clamp(0, MAX_TIME_MS)))
}

impl Store {
    /// Reads the rows of these series, which are in order. A row of another cluster with the same id may come too.
    fn read_series(&self, select: &str, series: &[Key], rest: &str, limits: &ReadLimits) -> Query {
        let sql = format!(
            "{select} WHERE cluster IN {{clusters:Array(UInt32)}} AND series IN {{series:Array(UInt128)}} AND {rest}"
        );
        let mut clusters: Vec<_> = series.iter().map(|(cluster, _)| *cluster).collect();
        clusters.dedup();
        let ids: Vec<_> = series.iter().map(|(_, id)| id.0).collect();
        self.read(&sql, limits).param("clusters", clusters).param("series", ids)
    }
}

/// A condition on the `time` column. The range is widened to whole seconds.
fn time_between(start_ms: i64, end_ms: i64) -> String {
    format!("time BETWEEN {} AND {}", split_time(start_ms).0, split_time(end_ms).0)
}
