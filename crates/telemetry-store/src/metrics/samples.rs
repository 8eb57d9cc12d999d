//! The `samples` table: sorted columnar inserts, and streamed reads.

use std::iter::zip;
use std::sync::Arc;

use clickhouse::query::Query;
use model::wire::{Metrics, Telemetry};
use model::{Labels, SeriesId};

use super::block::block;
use super::{
    MAX_TIME_MS, Packed, Selection, SeriesRef, join_time, metrics_in, series_id, split_time,
};
use crate::native::{Fixed, FixedBlocks};
use crate::{Error, ReadLimits, Store};

/// As text, that many ids stay under ClickHouse's limit on a parameter.
pub const SERIES_PER_READ: usize = 3000;

const READ_COLUMNS: [Fixed; 5] = [
    ("series", "UInt128", 16),
    ("second", "UInt32", 4),
    ("millis", "UInt16", 2),
    ("mantissa", "Int64", 8),
    ("scale", "UInt8", 1),
];

#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct SampleRow {
    pub series: SeriesId,
    pub time_ms: i64,
    pub value: Packed,
}

/// One message's samples, in order of arrival.
pub struct ClusterSamples {
    pub cluster: u32,
    pub retention_days: u16,
    pub rows: Vec<SampleRow>,
    pub oldest_ms: i64,
    pub newest_ms: i64,
}

impl ClusterSamples {
    fn of((cluster, retention_days, metrics): (u32, u16, &Metrics)) -> Result<Self, Error> {
        let mut rows = Vec::with_capacity(metrics.sample_times_ms.len() + metrics.histograms.len());
        rows.extend(metrics.samples().map(|(series, sample)| SampleRow {
            series,
            time_ms: sample.time_ms,
            value: Packed::raw(sample.value),
        }));
        for histogram in &metrics.histograms {
            let (series, time_ms) = (series_id(&histogram.series)?, histogram.time_ms);
            rows.push(SampleRow { series, time_ms, value: Packed::HISTOGRAM });
        }
        let (oldest_ms, newest_ms) = rows.iter().fold((MAX_TIME_MS, 0), |(oldest, newest), row| {
            (oldest.min(row.time_ms), newest.max(row.time_ms))
        });
        if oldest_ms < 0 || newest_ms > MAX_TIME_MS {
            return Err(Error::BadValue(format!("samples run from {oldest_ms} to {newest_ms} ms")));
        }
        Ok(Self { cluster, retention_days, rows, oldest_ms, newest_ms })
    }
}

/// Each with its day.
fn registered(messages: &[Telemetry]) -> Result<Vec<(SeriesRef, u32)>, Error> {
    let mut registered = Vec::new();
    for (cluster, _, metrics) in metrics_in(messages) {
        for series in &metrics.series {
            let (id, labels) = (series_id(&series.series)?, Labels::from_encoded(&series.labels));
            registered.push((SeriesRef { cluster, id, labels, delta: series.delta }, series.day));
        }
    }
    Ok(registered)
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::Unavailable(cause.to_string()))
}

impl Store {
    pub(crate) async fn insert_samples(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let groups = metrics_in(messages).map(ClusterSamples::of).collect::<Result<Vec<_>, _>>()?;
        let registered = if self.head_cache.is_some() { registered(messages)? } else { Vec::new() };
        let scales = self.scales.clone();
        let pack = move |mut group: ClusterSamples| {
            scales.pack(group.rows.iter_mut().map(|row| (row.series, &mut row.value)));
            Arc::new(group)
        };
        let groups: Vec<_> = off_thread(|| {
            groups.into_iter().filter(|group| !group.rows.is_empty()).map(pack).collect()
        })
        .await?;

        match &self.write_buffer {
            Some(write_buffer) => write_buffer.add(&groups)?,
            None => self.write_samples(groups.clone()).await?,
        }
        match self.head_cache.clone() {
            Some(head_cache) => off_thread(move || head_cache.add(registered, &groups)).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn write_samples(
        &self,
        groups: Vec<Arc<ClusterSamples>>,
    ) -> Result<(), Error> {
        if groups.is_empty() {
            return Ok(());
        }
        self.insert_block("samples", off_thread(move || block(groups)).await?).await
    }

    /// `select` is the statement up to its `WHERE`, over any table that has the key of `samples`. The range is
    /// widened to whole seconds.
    pub(super) fn read_points(
        &self,
        select: &str,
        series: &[&SeriesRef],
        selection: &Selection<'_>,
        hinted_map: bool,
        limits: &ReadLimits,
    ) -> Query {
        let Selection { start_ms, end_ms, .. } = *selection;
        let (first, last) = (split_time(start_ms).0, split_time(end_ms).0);
        let mut sql = format!(
            "{select} WHERE cluster IN {{clusters:Array(UInt32)}} AND series IN {{series:Array(UInt128)}}
             AND time BETWEEN {first} AND {last}"
        );
        if let Some(windows) =
            selection.windows.filter(|windows| windows.width_ms < windows.step_ms)
        {
            sql +=
                &format!(" AND ({end_ms} - time_ms) % {} < {}", windows.step_ms, windows.width_ms);
        }
        if hinted_map {
            sql += " ORDER BY cluster, series, time, millis";
        }
        let mut clusters: Vec<_> = series.iter().map(|found| found.cluster).collect();
        clusters.dedup();
        let ids: Vec<_> = series.iter().map(|found| found.id.0).collect();
        self.read(&sql, limits).param("clusters", clusters).param("series", ids)
    }

    /// Hands over each row as it arrives.
    pub(crate) async fn scan_samples(
        &self,
        series: &[&SeriesRef],
        selection: &Selection<'_>,
        hinted_map: bool,
        limits: &ReadLimits,
        mut take: impl FnMut(SampleRow) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let select =
            "SELECT series, toUInt32(time) AS second, millis, mantissa, scale FROM samples";
        let query = self.read_points(select, series, selection, hinted_map, limits);
        let mut blocks = FixedBlocks::fetch(query, READ_COLUMNS)?;
        while let Some([ids, seconds, millis, mantissas, scales]) = blocks.next().await? {
            let times = zip(seconds.as_chunks().0, millis.as_chunks().0);
            let values = zip(mantissas.as_chunks().0, scales);
            for (id, ((second, millis), (mantissa, scale))) in
                zip(ids.as_chunks().0, zip(times, values))
            {
                take(SampleRow {
                    series: SeriesId(u128::from_le_bytes(*id)),
                    time_ms: join_time(u32::from_le_bytes(*second), u16::from_le_bytes(*millis)),
                    value: Packed { mantissa: i64::from_le_bytes(*mantissa), scale: *scale },
                })?;
            }
        }
        Ok(())
    }
}
