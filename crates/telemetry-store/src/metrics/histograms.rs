//! The `histograms` table.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use clickhouse::Row;
use model::wire::{Histogram, Telemetry};
use model::{SeriesId, is_stale};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Key, metrics_in, series_id, split_time, time_between};
use crate::insert::as_string;
use crate::{Error, ReadLimits, Store};

#[derive(Row, Serialize)]
struct HistogramRow {
    cluster: u32,
    retention_days: u16,
    series: u128,
    time: u32,
    millis: u16,
    #[serde(serialize_with = "as_string")]
    histogram: Vec<u8>,
}

#[derive(Row, Deserialize)]
struct StoredRow<'a> {
    cluster: u32,
    series: u128,
    time_ms: i64,
    histogram: &'a [u8],
}

impl Store {
    pub(crate) async fn insert_histograms(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let mut rows = Vec::new();
        for (cluster, retention_days, metrics) in metrics_in(messages) {
            for sample in &metrics.histograms {
                let (time, millis) = split_time(sample.time_ms);
                rows.push(HistogramRow {
                    cluster,
                    retention_days,
                    series: series_id(&sample.series)?.0,
                    time,
                    millis,
                    histogram: sample
                        .histogram
                        .as_ref()
                        .map(Message::encode_to_vec)
                        .unwrap_or_default(),
                });
            }
        }
        self.insert_rows::<HistogramRow>("histograms", &rows).await
    }

    /// Hands over the rows of each series in order of time, with one for each millisecond.
    pub(super) async fn scan_histograms(
        &self,
        series: &[Key],
        range_ms: RangeInclusive<i64>,
        limits: &ReadLimits,
        mut take: impl FnMut(Key, i64, Histogram) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if series.is_empty() {
            return Ok(());
        }
        let select = "SELECT cluster, series, time_ms, histogram FROM histograms";
        let rest = time_between(*range_ms.start(), *range_ms.end())
            + " ORDER BY cluster, series, time, millis";
        let mut rows = self.read_series(select, series, &rest, limits).fetch::<StoredRow>()?;
        // A row is held until the next shows that it has no repeat.
        let mut held: Option<(Key, i64, Histogram)> = None;
        while let Some(row) = rows.next().await? {
            let (key, histogram) = ((row.cluster, SeriesId(row.series)), decode(row.histogram)?);
            match &mut held {
                _ if !range_ms.contains(&row.time_ms) => {}
                Some(held) if (held.0, held.1) == (key, row.time_ms) => {
                    if precedence(&histogram, &held.2).is_gt() {
                        held.2 = histogram;
                    }
                }
                _ => {
                    if let Some((key, time_ms, histogram)) =
                        held.replace((key, row.time_ms, histogram))
                    {
                        take(key, time_ms, histogram)?;
                    }
                }
            }
        }
        held.map_or(Ok(()), |(key, time_ms, histogram)| take(key, time_ms, histogram))
    }
}

pub(super) fn decode(bytes: &[u8]) -> Result<Histogram, Error> {
    Histogram::decode(bytes)
        .map_err(|cause| Error::Refused(format!("a stored histogram is damaged: {cause}")))
}

/// Decides between two of one millisecond, as [`tsdb::precedence`] does for floats.
pub(super) fn precedence(a: &Histogram, b: &Histogram) -> Ordering {
    (is_stale(b.sum).cmp(&is_stale(a.sum)))
        .then(a.count.total_cmp(&b.count))
        .then_with(|| a.encode_to_vec().cmp(&b.encode_to_vec()))
}

/// What it takes in memory.
pub(super) fn bytes(histogram: &Histogram) -> usize {
    let buckets = histogram.positive_counts.len() + histogram.negative_counts.len();
    size_of::<(i64, Histogram)>() + 16 * buckets + size_of_val(&*histogram.custom_bounds)
}
