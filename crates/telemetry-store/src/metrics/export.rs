//! Any number of series, encoded a few megabytes at a time.

use std::collections::BTreeSet;

use foldhash::HashMap;
use model::memory::{OutOfMemory, Reservation};
use model::re2::SPECIAL;
use model::time::{DAY_MS, SECOND_MS};
use model::{ClusterSet, METRIC_NAME, MatchOp, Matcher, Series};
use tsdb::{MAX_TIME_MS, Wanted};

use super::filter::Filter;
use super::scan::CANDIDATES_PER_SERIES;
use super::{Selection, SeriesRef, SeriesSearch};
use crate::{Error, ReadLimits, Store};

const PIECE_BYTES: usize = 4 << 20;
/// With their twins they fit in one statement.
const SERIES_PER_PIECE: usize = 1400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExportOrder {
    /// A series comes once for each UTC day, the oldest day first. The limit on series holds for each day.
    ByDay,
    /// A series comes once, and those of a metric together.
    ByMetric,
    /// A series comes once, in order of labels.
    ByLabels,
}

/// Appends a series.
pub type Encode = Box<dyn Fn(&Series, &mut Vec<u8>) + Send + Sync>;

/// A period, or only some of its metrics.
#[derive(Clone, Default)]
struct Part {
    start_ms: i64,
    end_ms: i64,
    metrics: Option<Vec<String>>,
}

pub struct SeriesExport {
    store: Store,
    clusters: ClusterSet,
    selectors: Vec<Vec<Matcher>>,
    order: ExportOrder,
    encode: Encode,
    limits: ReadLimits,
    /// The next comes last, here and in `found`. `None` until the first read.
    parts: Option<Vec<Part>>,
    part: Part,
    found: Vec<SeriesRef>,
    found_memory: Reservation,
    /// How many series the next piece has.
    piece_size: usize,
    series_read: usize,
    samples_read: usize,
}

impl Store {
    /// `limits.samples` is for the whole export. The caller limits the time of each call.
    pub fn export_series(
        &self,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        order: ExportOrder,
        encode: Encode,
        limits: ReadLimits,
    ) -> SeriesExport {
        let (start_ms, end_ms) = (search.start_ms.max(0), search.end_ms.min(MAX_TIME_MS));
        let longest_ms = if order == ExportOrder::ByDay { DAY_MS } else { MAX_TIME_MS };
        // The first piece allows for a byte a second. Later ones go by what was seen.
        let seconds = end_ms.saturating_sub(start_ms).clamp(SECOND_MS, longest_ms) / SECOND_MS;
        SeriesExport {
            store: self.clone(),
            clusters: clusters.clone(),
            selectors: search.selectors_within(clusters),
            order,
            encode,
            parts: None,
            part: Part { start_ms, end_ms, metrics: None },
            found: Vec::new(),
            found_memory: limits.memory.reservation(),
            limits,
            piece_size: PIECE_BYTES / seconds as usize,
            series_read: 0,
            samples_read: 0,
        }
    }
}

impl SeriesExport {
    /// A piece may be empty, so that no call takes long.
    pub async fn next_piece(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if self.parts.is_none() {
            self.parts = Some(self.plan().await?);
        }
        if self.found.is_empty() {
            let Some(part) = self.parts.as_mut().and_then(Vec::pop) else { return Ok(None) };
            if part.start_ms != self.part.start_ms {
                self.series_read = 0;
            }
            self.part = part;
            self.find().await?;
        }
        while !self.found.is_empty() {
            let size = self.piece_size.clamp(1, SERIES_PER_PIECE).min(self.found.len());
            let mut first = self.found.len() - size;
            // A series' deltas have an id of their own.
            while first > 0 && self.found[first - 1].labels == self.found[first].labels {
                first -= 1;
            }
            match self.read(first, size > 1).await {
                Err(Error::OutOfMemory(OutOfMemory::Query(_))) if size > 1 => {
                    self.piece_size = size / 4;
                }
                Err(error) => return Err(error),
                Ok(piece) => {
                    self.found.truncate(first);
                    self.piece_size = (self.piece_bytes() / (piece.len() / size + 1)).min(4 * size);
                    return Ok(Some(piece));
                }
            }
        }
        Ok(Some(Vec::new()))
    }

    fn piece_bytes(&self) -> usize {
        PIECE_BYTES.min(self.limits.memory.limit() / 32)
    }

    fn search<'a>(&self, selectors: &'a [Vec<Matcher>]) -> SeriesSearch<'a> {
        SeriesSearch { selectors, start_ms: self.part.start_ms, end_ms: self.part.end_ms }
    }

    async fn plan(&self) -> Result<Vec<Part>, Error> {
        let (Self { store, limits, .. }, Part { start_ms, end_ms, .. }) = (self, &self.part);
        if start_ms > end_ms {
            return Ok(Vec::new());
        }
        if self.order != ExportOrder::ByDay {
            return Ok(vec![self.part.clone()]);
        }
        let (search, mut filter) = (self.search(&self.selectors), Filter::default());
        let clusters = search.clusters(&self.clusters);
        let (unflushed, _) =
            store.search_heads(&clusters, &search, Wanted::Days, usize::MAX, limits).await?;
        let sql = format!("SELECT DISTINCT day FROM series WHERE {}", filter.condition(&search));
        let stored = filter.bind(store.read(&sql, limits), &clusters).fetch_all::<u16>().await?;
        let unflushed = unflushed.texts.iter().filter_map(|day| day.parse().ok());
        let days = BTreeSet::from_iter(unflushed.chain(stored)).into_iter().rev();
        let parts = days.map(|day| i64::from(day) * DAY_MS).map(|day_ms| Part {
            start_ms: day_ms.max(*start_ms),
            end_ms: (day_ms + DAY_MS - 1).min(*end_ms),
            metrics: None,
        });
        Ok(parts.filter(|part| part.start_ms <= part.end_ms).collect())
    }

    /// Finds the series of the part, or halves it if their labels would leave too little memory for their samples.
    async fn find(&mut self) -> Result<(), Error> {
        self.found = Vec::new();
        self.found_memory = self.limits.memory.reservation();
        let (Self { store, limits, .. }, mut selectors) = (&*self, self.selectors.clone());
        if let Some(metrics) = &self.part.metrics {
            let one_of = one_of(metrics)?;
            selectors.iter_mut().for_each(|matchers| matchers.push(one_of.clone()));
        }
        let search = self.search(&selectors);
        let most = match self.order {
            ExportOrder::ByDay => limits.series,
            _ => limits.series.saturating_mul(CANDIDATES_PER_SERIES),
        };
        let found =
            store.hold_series(&search.clusters(&self.clusters), &search, most, limits).await;
        let is_too_large = match &found {
            Ok((_, memory)) => memory.bytes() > limits.memory.limit() / 2,
            Err(error) => matches!(error, Error::OutOfMemory(OutOfMemory::Query(_))),
        };
        let is_one_metric = self.part.metrics.as_ref().is_some_and(|metrics| metrics.len() < 2);
        if is_too_large && !is_one_metric && self.order != ExportOrder::ByLabels {
            drop(found);
            let metrics = match &self.part.metrics {
                Some(metrics) => metrics.clone(),
                None => store.label_values(&self.clusters, METRIC_NAME, &search, limits).await?,
            };
            let halves = metrics.chunks(metrics.len().div_ceil(2).max(1)).rev();
            let part = |half: &[String]| Part { metrics: Some(half.to_vec()), ..self.part };
            let parts = Vec::from_iter(halves.map(part));
            self.parts.get_or_insert_default().extend(parts);
            return Ok(());
        }
        (self.found, self.found_memory) = found?;
        tasks::block_in_place(|| match self.order {
            ExportOrder::ByLabels => self.found.sort_unstable_by(|a, b| b.labels.cmp(&a.labels)),
            _ => self.found.sort_unstable_by_key(|it| std::cmp::Reverse((it.id, it.cluster))),
        });
        Ok(())
    }

    /// Encodes the series from `first` on. If it `may_give_up`, it fails once they take far more than a piece.
    async fn read(&mut self, first: usize, may_give_up: bool) -> Result<Vec<u8>, Error> {
        let (Self { limits, encode, .. }, Part { start_ms, end_ms, .. }) = (&*self, &self.part);
        let found = &self.found[first..];
        let places = HashMap::from_iter(found.iter().rev().map(|it| &it.labels).zip(0usize..));
        let selection =
            Selection { matchers: &[], start_ms: *start_ms, end_ms: *end_ms, windows: None };
        let mut scan = self.store.scan_refs(found, &selection, limits).await?;
        let (mut encoded, mut memory) = (Vec::new(), limits.memory.reservation());
        let (mut samples, most_bytes) = (self.samples_read, 8 * self.piece_bytes());
        while let Some(mut batch) = scan.next_batch().await? {
            tasks::block_in_place(|| {
                while let Some((series, _)) = batch.next_series()? {
                    samples += series.samples.len() + series.histograms.len();
                    if samples > limits.samples {
                        return Err(Error::TooManySamples(limits.samples));
                    }
                    let mut bytes = Vec::new();
                    encode(series, &mut bytes);
                    // It is held once more while the piece is joined.
                    memory.grow(2 * bytes.len())?;
                    if may_give_up && memory.bytes() > most_bytes {
                        return Err(OutOfMemory::Query(limits.memory.limit()).into());
                    }
                    encoded.push((places.get(&series.labels).copied(), bytes));
                }
                Ok(())
            })?;
        }
        if self.series_read + encoded.len() > limits.series {
            return Err(Error::TooManySeries(limits.series));
        }
        (self.series_read, self.samples_read) = (self.series_read + encoded.len(), samples);
        encoded.sort_unstable_by_key(|(place, _)| *place);
        Ok(Vec::from_iter(encoded.into_iter().map(|(_, bytes)| bytes)).concat())
    }
}

fn one_of(metrics: &[String]) -> Result<Matcher, Error> {
    let escape = |c: char| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c]);
    let names = metrics.iter().map(|name| String::from_iter(name.chars().flat_map(escape)));
    Matcher::new(METRIC_NAME, MatchOp::Regex, &Vec::from_iter(names).join("|"))
        .map_err(|cause| Error::BadQuery(cause.to_string()))
}
