//! The `exemplars` table.

use std::collections::{BTreeMap, BTreeSet};

use clickhouse::Row;
use model::wire::{Exemplar, Telemetry};
use model::{ClusterSet, Labels, SeriesId};
use serde::{Deserialize, Serialize};

use super::{
    SERIES_PER_READ, SeriesRef, SeriesSearch, join_time, metrics_in, series_id, split_time,
    time_between,
};
use crate::{Error, ReadLimits, Store};

#[derive(Row, Serialize, Deserialize)]
struct ExemplarRow {
    cluster: u32,
    retention_days: u16,
    series: u128,
    time: u32,
    millis: u16,
    value_bits: u64,
    labels: BTreeMap<String, String>,
}

/// An exemplar counts against the limit as the floats that would take as much memory.
const SAMPLES_PER_EXEMPLAR: usize = 50;

impl Store {
    pub(crate) async fn insert_exemplars(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let mut rows = Vec::new();
        for (cluster, retention_days, metrics) in metrics_in(messages) {
            for exemplar in &metrics.exemplars {
                let (time, millis) = split_time(exemplar.time_ms);
                rows.push(ExemplarRow {
                    cluster,
                    retention_days,
                    series: series_id(&exemplar.series)?.0,
                    time,
                    millis,
                    value_bits: exemplar.value.to_bits(),
                    labels: exemplar.labels.clone(),
                });
            }
        }
        self.insert_rows::<ExemplarRow>("exemplars", &rows).await
    }

    /// The series that have exemplars in the range, in order, each with its own in order of time.
    pub async fn exemplars(
        &self,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<(Labels, Vec<Exemplar>)>, Error> {
        limits.in_time(self.read_exemplars(&search.clusters(clusters), search, limits)).await
    }

    async fn read_exemplars(
        &self,
        clusters: &[u32],
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<(Labels, Vec<Exemplar>)>, Error> {
        let found = self.find_series(clusters, search, limits.series, limits).await?;
        let SeriesSearch { start_ms, end_ms, .. } = *search;
        let range = time_between(start_ms, end_ms);
        let select = "SELECT cluster, retention_days, series, time, millis, value_bits, labels FROM exemplars";

        let (mut by_series, mut count) = (BTreeMap::<_, BTreeSet<_>>::new(), 0);
        for series in Vec::from_iter(found.iter().map(SeriesRef::key)).chunks(SERIES_PER_READ) {
            let mut rows =
                self.read_series(select, series, &range, limits).fetch::<ExemplarRow>()?;
            while let Some(row) = rows.next().await? {
                let time_ms = join_time(row.time, row.millis);
                if !(start_ms..=end_ms).contains(&time_ms) {
                    continue;
                }
                count += SAMPLES_PER_EXEMPLAR;
                if count > limits.samples {
                    return Err(Error::TooManySamples(limits.samples));
                }
                limits.memory.charge(SAMPLES_PER_EXEMPLAR * size_of::<model::Sample>())?;
                let distinct = by_series.entry((row.cluster, SeriesId(row.series))).or_default();
                distinct.insert((time_ms, row.value_bits, row.labels));
            }
        }

        let mut exemplars = Vec::new();
        for found in found {
            let Some(distinct) = by_series.remove(&found.key()) else { continue };
            let own = distinct.into_iter().map(|(time_ms, bits, labels)| Exemplar {
                series: found.id.to_bytes().to_vec(),
                time_ms,
                value: f64::from_bits(bits),
                labels,
            });
            exemplars.push((found.labels, own.collect()));
        }
        exemplars.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(exemplars)
    }
}
