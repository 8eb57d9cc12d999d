//! The `histograms` table.

use clickhouse::Row;
use model::SeriesId;
use model::wire::{Histogram, Telemetry};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Selection, SeriesRef, metrics_in, series_id, split_time};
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

    /// Hands over each row as it arrives.
    pub(super) async fn scan_histograms(
        &self,
        series: &[&SeriesRef],
        selection: &Selection<'_>,
        hinted_map: bool,
        limits: &ReadLimits,
        mut take: impl FnMut(SeriesId, i64, Histogram) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let select = "SELECT series, time_ms, histogram FROM histograms";
        let query = self.read_points(select, series, selection, hinted_map, limits);
        let mut rows = query.fetch::<StoredRow>()?;
        while let Some(row) = rows.next().await? {
            let histogram = Histogram::decode(row.histogram).map_err(|cause| {
                Error::Refused(format!("a stored histogram is damaged: {cause}"))
            })?;
            take(SeriesId(row.series), row.time_ms, histogram)?;
        }
        Ok(())
    }
}
