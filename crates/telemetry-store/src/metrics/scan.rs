//! The one way to read samples. It finds series in the heads and in ClickHouse, and fetches their chunks a batch at a
//! time, so that a long range takes no more memory than a short one.

use std::collections::BTreeMap;

use model::ClusterSet;
use model::memory::{OutOfMemory, Reservation};
use model::time::{DAY_MS, SECOND_MS};
use model::wire::Histogram;
use tsdb::rollup::PERIODS_MS;
use tsdb::{Chunk, Chunks, HeadQuery, HeadSeries, MAX_TIME_MS, Selector, Wanted};

use super::batch::{Batch, Part, Range};
use super::deltas::add_histogram;
use super::fetch::{BatchMemory, Candidate, Fetch, Fetched, Rollups};
use super::filter::{clusters_for, within_scope};
use super::{SERIES_PER_READ, Selection, SeriesRef, SeriesSearch, date_of, histograms};
use crate::{Error, ReadLimits, Store};

/// The index is precise to the day, so with churn it lists more series than have points in a shorter range.
pub(super) const CANDIDATES_PER_SERIES: usize = 4;

pub struct Scan {
    store: Store,
    limits: ReadLimits,
    range: Range,
    /// In order of cluster and id, if any needs ClickHouse.
    rest: Vec<Candidate>,
    /// ClickHouse is read up to here, or not at all.
    stored_until_ms: Option<i64>,
    rollups: Option<Rollups>,
    batch_size: usize,
    _memory: Reservation,
}

impl Store {
    /// With `alignment_ms`, a series may come as rollups, of a period that divides it. Say so only if every window
    /// begins and ends at a multiple of it.
    pub async fn scan(
        &self,
        clusters: &ClusterSet,
        selection: &Selection<'_>,
        alignment_ms: Option<i64>,
        limits: &ReadLimits,
    ) -> Result<Scan, Error> {
        let matchers = within_scope(clusters, selection.matchers).into_owned();
        let clusters = clusters_for(clusters, &matchers);
        self.start_scan(
            clusters,
            Selector::Matchers(matchers),
            &[],
            selection,
            alignment_ms,
            limits,
        )
        .await
    }

    /// For series that [`Store::find`] gave.
    pub(super) async fn scan_refs(
        &self,
        found: &[SeriesRef],
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<Scan, Error> {
        let mut clusters = Vec::from_iter(found.iter().map(|series| series.cluster));
        clusters.sort_unstable();
        clusters.dedup();
        let ids = Selector::Ids(found.iter().map(SeriesRef::key).collect());
        self.start_scan(clusters, ids, found, selection, None, limits).await
    }

    async fn start_scan(
        &self,
        mut clusters: Vec<u32>,
        selector: Selector,
        known: &[SeriesRef],
        selection: &Selection<'_>,
        alignment_ms: Option<i64>,
        limits: &ReadLimits,
    ) -> Result<Scan, Error> {
        let (start_ms, end_ms) = (selection.start_ms.max(0), selection.end_ms.min(MAX_TIME_MS));
        let windows = selection.windows.filter(|it| it.step_ms > 0 && end_ms == selection.end_ms);
        if start_ms > end_ms {
            clusters.clear();
        }
        let max_series = limits.series.saturating_mul(CANDIDATES_PER_SERIES);
        let query = HeadQuery {
            clusters,
            selectors: vec![selector],
            start_ms,
            end_ms,
            wanted: Wanted::Chunks,
            max_series,
        };
        let (answer, mut memory) = self.query_heads(&query, limits).await?;
        let candidate = |HeadSeries { cluster, id, labels, is_delta: delta, chunks }| Candidate {
            series: SeriesRef { cluster, id, labels, delta },
            chunks,
        };
        let mut rest = Vec::from_iter(answer.series.into_iter().map(candidate));
        let stored_until_ms =
            answer.incomplete.iter().map(|(_, from_ms)| end_ms.min(from_ms - 1)).max();

        let mut rollups = None;
        if let Some(until_ms) = stored_until_ms {
            let mut clusters =
                Vec::from_iter(answer.incomplete.iter().map(|(cluster, _)| *cluster));
            clusters.sort_unstable();
            clusters.dedup();
            let fits = |period_ms: &i64| match (alignment_ms, windows) {
                (Some(alignment_ms), _) => alignment_ms % period_ms == 0,
                (None, Some(it)) => {
                    it.last_only && it.step_ms % period_ms == 0 && end_ms % period_ms == 0
                }
                (None, None) => false,
            };
            let period_ms =
                PERIODS_MS.into_iter().find(fits).filter(|_| until_ms - start_ms >= DAY_MS);
            let versions = async {
                let Some(period_ms) = period_ms else { return Ok(None) };
                if self.has_sample_rows().await? {
                    return Ok(None);
                }
                let versions = self
                    .day_versions(&clusters, date_of(start_ms)..=date_of(until_ms), limits)
                    .await?;
                Ok(Some(Rollups { period_ms, versions, of_any_series: false }))
            };
            let mut found =
                BTreeMap::from_iter(known.iter().map(|series| (series.key(), series.clone())));
            let lookup = async {
                let Selector::Matchers(matchers) = &query.selectors[0] else { return Ok(()) };
                let search = SeriesSearch {
                    selectors: std::slice::from_ref(matchers),
                    start_ms,
                    end_ms: until_ms,
                };
                self.find_stored_series(
                    &clusters,
                    &search,
                    max_series,
                    limits,
                    &mut found,
                    &mut memory,
                )
                .await
            };
            (rollups, ()) = tokio::try_join!(versions, lookup)?;
            rest.extend(
                found.into_values().map(|series| Candidate { series, chunks: Chunks::default() }),
            );
        }
        if stored_until_ms.is_some() || rest.iter().any(needs_statements) {
            rest.sort_by_key(|candidate| candidate.series.key());
            rest.dedup_by(|later, earlier| {
                let is_same = later.series.key() == earlier.series.key();
                if is_same {
                    earlier.chunks.0.append(&mut later.chunks.0);
                    earlier.series.delta |= later.series.delta;
                }
                is_same
            });
        }
        // The first batch allows for a byte every ten seconds. Later ones go by what was seen.
        let raw_ms = if rollups.is_some() { DAY_MS } else { end_ms - start_ms };
        let batch_size = limits.memory.limit() / 4 / (raw_ms / (10 * SECOND_MS)).max(1) as usize;
        let period_ms = rollups.as_ref().map(|rollups| rollups.period_ms);
        let range =
            Range { start_ms, end_ms, windows, period_ms, takes_rollups: alignment_ms.is_some() };
        let (store, limits) = (self.clone(), limits.clone());
        Ok(Scan {
            store,
            limits,
            range,
            rest,
            stored_until_ms,
            rollups,
            batch_size,
            _memory: memory,
        })
    }
}

fn needs_statements(candidate: &Candidate) -> bool {
    candidate.chunks.iter().any(|chunk| chunk.has(Chunk::DELTA | Chunk::HISTOGRAMS))
}

/// What a series has besides floats.
#[derive(Default)]
struct Extras {
    total: f64,
    histograms: Vec<(i64, Histogram)>,
}

impl Scan {
    pub async fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        if self.stored_until_ms.is_none() && !self.rest.iter().any(needs_statements) {
            let parts = std::mem::take(&mut self.rest)
                .into_iter()
                .map(|it| Part::new(it, Fetched::default()));
            return Ok(Some(Batch::new(
                parts.collect(),
                self.range,
                self.limits.memory.reservation(),
            )));
        }
        loop {
            // Half of a statement's ids are left for the twins of deltas.
            let most = if self.rest.iter().any(|it| it.series.delta) {
                SERIES_PER_READ / 2
            } else {
                SERIES_PER_READ
            };
            let size = self.batch_size.clamp(1, most - 1).min(self.rest.len());
            let (cluster, id) = self.rest[size - 1].series.key();
            let count = size
                + usize::from(
                    self.rest.get(size).is_some_and(|it| it.series.key() == (cluster, id.twin())),
                );
            // One series alone may have all the room.
            let limit = if size == 1 { usize::MAX } else { self.limits.memory.limit() / 4 };
            let mut memory = BatchMemory { reservation: self.limits.memory.reservation(), limit };
            match self.fetch(&self.rest[..count], &mut memory).await {
                Err(Error::OutOfMemory(OutOfMemory::Query(_))) if size > 1 => {
                    self.batch_size = size / 4
                }
                Err(error) => return Err(error),
                Ok(fetched) => {
                    let each = memory.reservation.bytes() / count + 1;
                    self.batch_size = (self.limits.memory.limit() / 8 / each).min(4 * count);
                    let parts = self.rest.drain(..count).zip(fetched).map(
                        |(candidate, (fetched, extras))| Part {
                            total: extras.total,
                            histograms: extras.histograms,
                            ..Part::new(candidate, fetched)
                        },
                    );
                    return Ok(Some(Batch::new(parts.collect(), self.range, memory.reservation)));
                }
            }
        }
    }

    async fn fetch(
        &self,
        series: &[Candidate],
        memory: &mut BatchMemory,
    ) -> Result<Vec<(Fetched, Extras)>, Error> {
        let (Self { store, limits, .. }, Range { start_ms, end_ms, .. }) = (self, self.range);
        let fetched = match self.stored_until_ms {
            Some(end_ms) => {
                Fetch { store, series, start_ms, end_ms, rollups: self.rollups.as_ref(), limits }
                    .run(memory)
                    .await?
            }
            None => series.iter().map(|_| Fetched::default()).collect(),
        };
        let (mut deltas, mut with_histograms) = (Vec::new(), Vec::new());
        for (candidate, fetched) in series.iter().zip(&fetched) {
            let flags = candidate
                .chunks
                .iter()
                .chain(fetched.chunks.iter())
                .fold(0, |flags, it| flags | it.flags);
            deltas.extend(
                (flags & Chunk::DELTA != 0)
                    .then(|| SeriesRef { delta: true, ..candidate.series.clone() }),
            );
            with_histograms
                .extend((flags & Chunk::HISTOGRAMS != 0).then(|| candidate.series.key()));
        }
        let mut totals =
            store.totals_before(&Vec::from_iter(&deltas), start_ms, limits, memory).await?;
        let total_of =
            |it: &Candidate| totals.get(&it.series.key()).map_or(0.0, |totals| totals.float);
        let mut extras = Vec::from_iter(
            series.iter().map(|it| Extras { total: total_of(it), ..Extras::default() }),
        );
        let take = |key, time_ms, mut histogram: Histogram| {
            let Ok(place) = series.binary_search_by_key(&key, |it| it.series.key()) else {
                return Ok(());
            };
            if deltas.binary_search_by_key(&key, SeriesRef::key).is_ok() {
                let total = &mut totals.entry(key).or_default().histogram;
                if add_histogram(total, &histogram) {
                    histogram = total.clone();
                }
            }
            let own = &mut extras[place].histograms;
            if own.last().is_some_and(|(last_ms, _)| self.range.keeps_one_of(*last_ms, time_ms)) {
                own.pop();
            } else if self.range.wants(time_ms) {
                memory.grow(histograms::bytes(&histogram))?;
            } else {
                return Ok(());
            }
            own.push((time_ms, histogram));
            Ok(())
        };
        store.scan_histograms(&with_histograms, start_ms..=end_ms, limits, take).await?;
        Ok(fetched.into_iter().zip(extras).collect())
    }
}
