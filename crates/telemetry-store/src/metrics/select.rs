//! Whole series in memory, for callers that need them all at once.

use model::{ClusterSet, Sample, Series};

use super::filter::{clusters_for, within_scope};
use super::scan::CANDIDATES_PER_SERIES;
use super::{Scan, Selection, SeriesRef, SeriesSearch, histograms};
use crate::{Error, ReadLimits, Store};

impl Store {
    /// In order of labels, with only the points that the selection's windows need.
    pub async fn select(
        &self,
        clusters: &ClusterSet,
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Series>, Error> {
        limits
            .in_time(async {
                collect(self.scan(clusters, selection, None, limits).await?, limits).await
            })
            .await
    }

    /// The series that a selection may hold, without their samples.
    pub async fn find(
        &self,
        clusters: &ClusterSet,
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesRef>, Error> {
        let (selectors, Selection { start_ms, end_ms, .. }) =
            ([within_scope(clusters, selection.matchers).into_owned()], *selection);
        let (clusters, search) = (
            clusters_for(clusters, &selectors[0]),
            SeriesSearch { selectors: &selectors, start_ms, end_ms },
        );
        let most = limits.series.saturating_mul(CANDIDATES_PER_SERIES);
        limits.in_time(self.find_series(&clusters, &search, most, limits)).await
    }

    /// As [`Store::select`], for some of what [`Store::find`] gave.
    pub async fn select_refs(
        &self,
        found: &[SeriesRef],
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Series>, Error> {
        limits
            .in_time(async {
                collect(self.scan_refs(found, selection, limits).await?, limits).await
            })
            .await
    }
}

async fn collect(mut scan: Scan, limits: &ReadLimits) -> Result<Vec<Series>, Error> {
    let (mut all, mut points, mut memory) = (Vec::new(), 0, limits.memory.reservation());
    while let Some(mut batch) = scan.next_batch().await? {
        let range = batch.range();
        while let Some((series, _)) = batch.next_series()? {
            let mut samples = Vec::<Sample>::new();
            for sample in series.samples.iter().filter(|sample| range.wants(sample.time_ms)) {
                samples.pop_if(|last| range.keeps_one_of(last.time_ms, sample.time_ms));
                samples.push(*sample);
            }
            if samples.is_empty() && series.histograms.is_empty() {
                continue;
            }
            samples.shrink_to_fit();
            // A histogram counts as the floats that would take as much memory.
            let bytes = size_of_val(&*samples)
                + series.histograms.iter().map(|(_, it)| histograms::bytes(it)).sum::<usize>();
            points += bytes / size_of::<Sample>();
            all.push(Series {
                labels: series.labels.clone(),
                samples,
                histograms: series.histograms.clone(),
            });
            if all.len() > limits.series {
                return Err(Error::TooManySeries(limits.series));
            }
            if points > limits.samples {
                return Err(Error::TooManySamples(limits.samples));
            }
            memory.grow(bytes)?;
            // Decoding is long work for a thread that also serves requests.
            tokio::task::coop::consume_budget().await;
        }
    }
    all.sort_by(|a, b| a.labels.cmp(&b.labels));
    Ok(all)
}
