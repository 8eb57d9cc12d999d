//! Counts a day's series by metric, label and value. ClickHouse counts those that it has, and the series that are only
//! in heads are added here.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use clickhouse::query::Query;
use foldhash::HashMap;
use model::memory::{OutOfMemory, Reservation};
use model::time::DAY_MS;
use model::{ClusterSet, Labels, METRIC_NAME, Matcher, SeriesId};
use tsdb::Wanted;

use super::filter::Filter;
use super::{SERIES_PER_READ, SeriesSearch};
use crate::{Error, ReadLimits, Store};

/// What an entry of a map takes besides its text.
const ENTRY_BYTES: usize = 96;
const SERIES_PER_PAGE: usize = 100_000;
const MAX_PAGES: u32 = 1024;

#[derive(Debug, Clone, Copy, Default)]
pub struct CountRequest<'a> {
    /// With none, every series counts, however many there are.
    pub selectors: &'a [Vec<Matcher>],
    pub day: u32,
    /// How long the two lists of the largest may be.
    pub limit: usize,
    /// The label whose values are listed.
    pub focus_label: &'a str,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct LabelCounts {
    pub values: u64,
    pub series: u64,
    /// Of its name and value, in all series together.
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub struct SeriesCounts {
    pub metrics: BTreeMap<String, u64>,
    pub labels: BTreeMap<String, LabelCounts>,
    /// As `name=value`.
    pub pairs: Largest,
    pub focus_values: Largest,
}

/// The names with the greatest counts.
#[derive(Debug, Default)]
pub struct Largest(BTreeSet<(Reverse<u64>, String)>);

impl Largest {
    pub fn of<'a>(counts: impl Iterator<Item = (&'a String, u64)>, limit: usize) -> Self {
        let mut largest = Self::default();
        counts.for_each(|(name, count)| largest.offer(count, || name.clone(), limit));
        largest
    }

    fn offer(&mut self, count: u64, name: impl FnOnce() -> String, limit: usize) {
        if self.0.len() < limit || self.0.last().is_some_and(|(least, _)| count >= least.0) {
            self.0.insert((Reverse(count), name()));
        }
        if self.0.len() > limit {
            self.0.pop_last();
        }
    }

    /// The greatest first.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(count, name)| (name.as_str(), count.0))
    }
}

impl SeriesCounts {
    pub fn series(&self) -> u64 {
        self.labels.get(METRIC_NAME).map_or(0, |names| names.series)
    }

    pub fn of_metric(&self, name: &str) -> u64 {
        self.metrics.get(name).copied().unwrap_or_default()
    }

    pub fn largest_metrics(&self, limit: usize) -> Largest {
        Largest::of(self.metrics.iter().map(|(name, series)| (name, *series)), limit)
    }

    pub fn largest_labels(&self, by: impl Fn(&LabelCounts) -> u64, limit: usize) -> Largest {
        Largest::of(self.labels.iter().map(|(name, counts)| (name, by(counts))), limit)
    }

    /// Takes each label once, with all the series that have it.
    fn add(
        &mut self,
        (name, value, series): (&str, &str, u64),
        request: &CountRequest<'_>,
        memory: &mut Reservation,
    ) -> Result<(), OutOfMemory> {
        let label = entry(&mut self.labels, name, memory)?;
        label.values += 1;
        label.series += series;
        label.bytes += series * (name.len() + value.len()) as u64;
        if name == METRIC_NAME {
            *entry(&mut self.metrics, value, memory)? = series;
        }
        if name == request.focus_label {
            self.focus_values.offer(series, || value.to_owned(), request.limit);
        }
        self.pairs.offer(series, || format!("{name}={value}"), request.limit);
        Ok(())
    }
}

fn entry<'a, V: Default>(
    map: &'a mut BTreeMap<String, V>,
    key: &str,
    memory: &mut Reservation,
) -> Result<&'a mut V, OutOfMemory> {
    if !map.contains_key(key) {
        memory.grow(ENTRY_BYTES + key.len())?;
    }
    Ok(map.entry(key.to_owned()).or_default())
}

/// How many series have each value of each label.
struct Tally {
    by_name: BTreeMap<String, BTreeMap<String, u64>>,
    memory: Reservation,
}

impl Tally {
    fn add<'a>(&mut self, series: impl Iterator<Item = &'a Labels>) -> Result<(), OutOfMemory> {
        tasks::block_in_place(|| {
            series.flat_map(Labels::iter).try_for_each(|(name, value)| {
                let values = entry(&mut self.by_name, name, &mut self.memory)?;
                entry(values, value, &mut self.memory).map(|count| *count += 1)
            })
        })
    }
}

struct Counter<'a> {
    store: &'a Store,
    clusters: Vec<u32>,
    search: SeriesSearch<'a>,
    request: &'a CountRequest<'a>,
    limits: &'a ReadLimits,
}

impl Store {
    pub async fn count_series(
        &self,
        clusters: &ClusterSet,
        request: &CountRequest<'_>,
        limits: &ReadLimits,
    ) -> Result<SeriesCounts, Error> {
        let start_ms = i64::from(request.day) * DAY_MS;
        let search = SeriesSearch { selectors: request.selectors, start_ms, end_ms: start_ms };
        let search = SeriesSearch { selectors: &search.selectors_within(clusters), ..search };
        let clusters = search.clusters(clusters);
        let counter = Counter { store: self, clusters, search, request, limits };
        let count = async {
            // A series that is flushed meanwhile would count twice.
            for _ in 0..2 {
                let rows = counter.stored_rows().await?;
                let (counts, is_from_heads_too) = counter.count().await?;
                if !is_from_heads_too || counter.stored_rows().await? == rows {
                    return Ok(counts);
                }
            }
            Ok(counter.count().await?.0)
        };
        limits.in_time(count).await
    }
}

impl Counter<'_> {
    /// `ROWS` in the statement stands for the day's rows.
    fn read(&self, sql: &str) -> Query {
        let mut filter = Filter::default();
        let rows = format!("series WHERE {}", filter.condition(&self.search));
        filter.bind(self.store.read(&sql.replace("ROWS", &rows), self.limits), &self.clusters)
    }

    async fn stored_rows(&self) -> Result<u64, Error> {
        Ok(self.read("SELECT count() FROM ROWS").fetch_one().await?)
    }

    fn tally(&self) -> Tally {
        Tally { by_name: BTreeMap::new(), memory: self.limits.memory.reservation() }
    }

    async fn count(&self) -> Result<(SeriesCounts, bool), Error> {
        let Self { store, clusters, search, request, limits } = self;
        let (mut counts, mut memory) = (SeriesCounts::default(), limits.memory.reservation());
        let (mut tally, mut is_from_heads_too) = (self.tally(), false);
        if request.selectors.is_empty() {
            tally = self.only_in_heads().await?;
            is_from_heads_too = !tally.by_name.is_empty();
            let sql = "SELECT toString(name), value, count() FROM (SELECT labels FROM ROWS LIMIT 1 BY cluster, series)
                       ARRAY JOIN mapKeys(labels) AS name, mapValues(labels) AS value GROUP BY name, value";
            let spill_bytes = (limits.memory_bytes / 4).to_string();
            let query =
                self.read(sql).with_setting("max_bytes_before_external_group_by", spill_bytes);
            let mut rows = query.fetch::<(String, String, u64)>()?;
            while let Some((name, value, series)) = rows.next().await? {
                let unflushed = tally.by_name.get_mut(&name).and_then(|all| all.remove(&value));
                let series = series + unflushed.unwrap_or_default();
                counts.add((&name, &value, series), request, &mut memory)?;
            }
        } else {
            // ClickHouse cannot run the matchers.
            let (found, _held) = store.hold_series(clusters, search, limits.series, limits).await?;
            tally.add(found.iter().map(|series| &series.labels))?;
        }
        for (name, values) in &tally.by_name {
            for (value, series) in values {
                counts.add((name, value, *series), request, &mut memory)?;
            }
        }
        Ok((counts, is_from_heads_too))
    }

    async fn only_in_heads(&self) -> Result<Tally, Error> {
        let mut pages = 1;
        loop {
            match self.tally_pages(pages).await? {
                Ok(tally) => return Ok(tally),
                Err(_) if pages < MAX_PAGES => pages *= 4,
                Err(error) => return Err(error),
            }
        }
    }

    /// The inner error says that a page was too large.
    async fn tally_pages(&self, pages: u32) -> Result<Result<Tally, Error>, Error> {
        let (Self { store, clusters, search, limits, .. }, mut tally) = (self, self.tally());
        for page in 0..pages {
            let wanted = Wanted::NewSeries { page, pages };
            let answer = store.search_heads(clusters, search, wanted, SERIES_PER_PAGE, limits);
            let (answer, _held) = match answer.await {
                Err(
                    error @ (Error::TooManySeries(_) | Error::OutOfMemory(OutOfMemory::Query(_))),
                ) => {
                    return Ok(Err(error));
                }
                other => other?,
            };
            let series = answer.series.into_iter();
            let mut new = HashMap::from_iter(series.map(|it| ((it.cluster, it.id), it.labels)));
            let query = match new.len() {
                0 => continue,
                1..=SERIES_PER_READ => self
                    .read("SELECT cluster, series FROM ROWS AND series IN {series:Array(UInt128)}")
                    .param("series", Vec::from_iter(new.keys().map(|(_, id)| id.0))),
                _ => self.read(&format!(
                    "SELECT cluster, series FROM ROWS AND toUInt32(series) % {pages} = {page}"
                )),
            };
            let mut stored = query.fetch::<(u32, u128)>()?;
            while let Some((cluster, id)) = stored.next().await? {
                new.remove(&(cluster, SeriesId(id)));
            }
            tally.add(new.values())?;
        }
        Ok(Ok(tally))
    }
}
