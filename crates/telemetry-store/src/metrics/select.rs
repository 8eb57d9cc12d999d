//! Reads the series of one selector: from memory for the clusters whose recent samples cover it, else from ClickHouse.

use foldhash::HashMap;
use model::{ClusterSet, Series, SeriesId};

use super::filter::{clusters_for, within_scope};
use super::samples::SERIES_PER_READ;
use super::{Collector, MAX_TIME_MS, Points, Selection, SeriesRef, SeriesSearch};
use crate::{Error, ReadLimits, Store};

/// The index is precise to the day, so with churn it lists more series than have points in a shorter range.
const CANDIDATES_PER_SERIES: usize = 4;

impl Selection<'_> {
    /// Cut to the times that can be stored, if any is left.
    fn storable(&self) -> Option<Self> {
        let (start_ms, end_ms) = (self.start_ms.max(0), self.end_ms.min(MAX_TIME_MS));
        let windows = self.windows.filter(|w| w.step_ms > 0 && end_ms == self.end_ms);
        (start_ms <= end_ms).then_some(Self { start_ms, end_ms, windows, ..*self })
    }
}

impl Store {
    /// In order of labels, without repeats or empty series. Stale markers are kept, and deltas are accumulated.
    pub async fn select(
        &self,
        clusters: &ClusterSet,
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Series>, Error> {
        let Some(selection) = selection.storable() else { return Ok(Vec::new()) };
        let selection =
            Selection { matchers: &within_scope(clusters, selection.matchers), ..selection };
        limits.in_time(self.select_in_range(clusters, &selection, limits)).await
    }

    /// The series that a selection may hold, for reading one that is too large for [`Store::select`] in parts.
    pub async fn find(
        &self,
        clusters: &ClusterSet,
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesRef>, Error> {
        let selection =
            &Selection { matchers: &within_scope(clusters, selection.matchers), ..*selection };
        let clusters = clusters_for(clusters, selection.matchers);
        limits.in_time(self.candidates(&clusters, selection, limits)).await
    }

    /// As [`Store::select`], for a slice of what [`Store::find`] gave.
    pub async fn select_refs(
        &self,
        found: &[SeriesRef],
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Series>, Error> {
        let Some(selection) = selection.storable() else { return Ok(Vec::new()) };
        let mut collector = Collector::new(&selection, limits);
        let read = async {
            let read =
                self.read_on_disk(found.to_vec(), &selection, limits, &mut collector).await?;
            self.finish(read, &selection, limits, &mut collector).await
        };
        limits.in_time(read).await
    }

    async fn select_in_range(
        &self,
        clusters: &ClusterSet,
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Series>, Error> {
        let mut collector = Collector::new(selection, limits);
        let (mut read, mut on_disk) = (Vec::new(), Vec::new());
        for cluster in clusters_for(clusters, selection.matchers) {
            let head_cache = self.head_cache.as_ref();
            match head_cache.and_then(|head_cache| {
                head_cache.select(cluster, selection.matchers, &mut collector)
            }) {
                Some(series) => read.extend(series?),
                None => on_disk.push(cluster),
            }
        }
        if !on_disk.is_empty() {
            let found = self.candidates(&on_disk, selection, limits).await?;
            read.extend(self.read_on_disk(found, selection, limits, &mut collector).await?);
        }
        self.finish(read, selection, limits, &mut collector).await
    }

    async fn finish(
        &self,
        mut read: Vec<(SeriesRef, Points)>,
        selection: &Selection<'_>,
        limits: &ReadLimits,
        collector: &mut Collector,
    ) -> Result<Vec<Series>, Error> {
        self.add_histograms(&mut read, selection, limits, collector).await?;
        let mut series: Vec<_> = read
            .into_iter()
            .map(|(found, points)| points.into_series(found.labels))
            .filter(|series| !series.samples.is_empty() || !series.histograms.is_empty())
            .collect();
        series.sort_unstable_by(|a, b| a.labels.cmp(&b.labels));
        Ok(series)
    }

    async fn candidates(
        &self,
        clusters: &[u32],
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesRef>, Error> {
        let Selection { matchers, start_ms, end_ms, .. } = *selection;
        let search = SeriesSearch { selectors: &[matchers.to_vec()], start_ms, end_ms };
        let most = limits.series.saturating_mul(CANDIDATES_PER_SERIES);
        self.find_series(clusters, &search, most, limits).await
    }

    async fn read_on_disk(
        &self,
        found: Vec<SeriesRef>,
        selection: &Selection<'_>,
        limits: &ReadLimits,
        collector: &mut Collector,
    ) -> Result<Vec<(SeriesRef, Points)>, Error> {
        let mut points = PointsById::new(&found);
        let (deltas, plain): (Vec<_>, Vec<_>) = found.iter().partition(|found| found.delta);
        if !deltas.is_empty() {
            // Totals are added up in order of time, which only ClickHouse gives.
            self.flush_samples().await?;
        }
        if let Some(write_buffer) = &self.write_buffer {
            write_buffer.scan(&plain, selection, |row| match points.find(row.series) {
                Some(points) => collector.push(points, row.time_ms, row.value),
                None => Ok(()),
            })?;
        }
        for series in plain.chunks(SERIES_PER_READ) {
            self.scan_samples(series, selection, false, limits, |row| {
                collector.push(points.of(row.series)?, row.time_ms, row.value)
            })
            .await?;
        }
        for series in deltas.chunks(SERIES_PER_READ) {
            self.accumulate_deltas(series, selection, limits, collector, &mut points).await?;
        }
        Ok(found.into_iter().zip(points.points).collect())
    }

    async fn add_histograms(
        &self,
        read: &mut [(SeriesRef, Points)],
        selection: &Selection<'_>,
        limits: &ReadLimits,
        collector: &mut Collector,
    ) -> Result<(), Error> {
        let (mut series, mut by_id) = (Vec::new(), HashMap::default());
        for (found, points) in read {
            if points.has_histograms && !found.delta {
                by_id.insert(found.id, points);
                series.push(&*found);
            }
        }
        for series in series.chunks(SERIES_PER_READ) {
            self.scan_histograms(series, selection, false, limits, |id, time_ms, histogram| {
                let points = by_id.get_mut(&id).ok_or_else(not_asked_for)?;
                collector.push_histogram(points, time_ms, &histogram)
            })
            .await?;
        }
        Ok(())
    }
}

fn not_asked_for() -> Error {
    Error::Refused("it returned a series that was not asked for".into())
}

/// Rows arrive in runs of one series, so the last look-up is remembered.
pub struct PointsById {
    points: Vec<Points>,
    places: HashMap<SeriesId, usize>,
    last: Option<(SeriesId, usize)>,
}

impl PointsById {
    fn new(series: &[SeriesRef]) -> Self {
        Self {
            points: series.iter().map(|_| Points::default()).collect(),
            places: series.iter().map(|found| found.id).zip(0..).collect(),
            last: None,
        }
    }

    #[inline]
    pub fn of(&mut self, id: SeriesId) -> Result<&mut Points, Error> {
        self.find(id).ok_or_else(not_asked_for)
    }

    #[inline]
    fn find(&mut self, id: SeriesId) -> Option<&mut Points> {
        let place = match self.last {
            Some((last, place)) if last == id => place,
            _ => *self.places.get(&id)?,
        };
        self.last = Some((id, place));
        Some(&mut self.points[place])
    }
}
