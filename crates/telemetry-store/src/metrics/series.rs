//! The `series` table: which series and labels exist on which day.

use std::collections::{BTreeMap, BTreeSet};

use clickhouse::Row;
use model::memory::Reservation;
use model::time::DAY_MS;
use model::{ClusterSet, Labels, Matcher, SeriesId};
use serde::Deserialize;
use tsdb::{Head, HeadAnswer, HeadQuery, Selector, Wanted};

use super::filter::Filter;
use super::{Key, SeriesSearch, date_of};
use crate::native::{self, Dictionary, Maps};
use crate::{Error, ReadLimits, Store};

/// ClickHouse holds several times an insert's size.
const INSERT_BYTES: usize = 16 << 20;
/// What a found series takes besides its labels.
const SERIES_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct SeriesRef {
    pub cluster: u32,
    pub id: SeriesId,
    pub labels: Labels,
    pub delta: bool,
}

#[derive(Row, Deserialize)]
pub(super) struct SeriesRefRow<'a> {
    cluster: u32,
    series: u128,
    #[serde(borrow)]
    labels: Vec<(&'a str, &'a str)>,
    delta: bool,
}

impl SeriesRefRow<'_> {
    pub fn into_ref(self) -> SeriesRef {
        let Self { cluster, series, labels, delta } = self;
        SeriesRef { cluster, id: SeriesId(series), labels: Labels::new(labels), delta }
    }
}

/// A row without its labels.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SeriesDay {
    pub retention_days: u16,
    pub day: u16,
    pub cluster: u32,
    pub id: SeriesId,
    pub is_delta: bool,
}

#[derive(Row, Deserialize)]
struct ListedRow<'a> {
    #[serde(borrow)]
    listed: Vec<&'a str>,
    #[serde(borrow)]
    tested: Vec<&'a str>,
}

impl SeriesRef {
    pub(super) fn key(&self) -> Key {
        (self.cluster, self.id)
    }
}

fn block(rows: &[(SeriesDay, Labels)]) -> Vec<Vec<u8>> {
    let (mut metrics, mut maps) = (Dictionary::default(), Maps::default());
    for (_, labels) in rows {
        metrics.push(labels.name());
        maps.push(labels.iter());
    }
    let each = || rows.iter().map(|(row, _)| row);
    let columns = [
        native::numbers("cluster", "UInt32", each().map(|row| row.cluster.to_le_bytes())),
        native::numbers(
            "retention_days",
            "UInt16",
            each().map(|row| row.retention_days.to_le_bytes()),
        ),
        native::numbers("day", "Date", each().map(|row| row.day.to_le_bytes())),
        metrics.column("metric"),
        native::numbers("series", "UInt128", each().map(|row| row.id.to_bytes())),
        maps.column("labels"),
        native::numbers("delta", "Bool", each().map(|row| [row.is_delta.into()])),
    ];
    native::block(rows.len(), columns)
}

impl Store {
    /// Leaves out a series whose labels the head does not have.
    pub(super) async fn insert_series(
        &self,
        head: &Head,
        rows: Vec<SeriesDay>,
    ) -> Result<(), Error> {
        let (mut rows, mut labelled, mut bytes) = (rows.into_iter().peekable(), Vec::new(), 0);
        while let Some(row) = rows.next() {
            if let Some(labels) = head.labels(row.cluster, row.id) {
                bytes += labels.encoded().len();
                labelled.push((row, labels));
            }
            if bytes >= INSERT_BYTES || bytes > 0 && rows.peek().is_none() {
                self.insert_block("series", block(&std::mem::take(&mut labelled))).await?;
                bytes = 0;
            }
        }
        Ok(())
    }

    /// Of what they have not flushed, on the days that the search touches.
    pub(super) async fn search_heads(
        &self,
        clusters: &[u32],
        search: &SeriesSearch<'_>,
        wanted: Wanted,
        max_series: usize,
        limits: &ReadLimits,
    ) -> Result<(HeadAnswer, Reservation), Error> {
        let all = search.selectors.is_empty().then(Vec::new);
        let selectors =
            search.selectors.iter().cloned().chain(all).map(Selector::Matchers).collect();
        let [start_ms, last_day_ms] =
            [search.start_ms, search.end_ms].map(|ms| i64::from(date_of(ms)) * DAY_MS);
        let (clusters, end_ms) = (clusters.to_vec(), last_day_ms + DAY_MS - 1);
        let query = HeadQuery { clusters, selectors, start_ms, end_ms, wanted, max_series };
        self.query_heads(&query, limits).await
    }

    /// In the heads and in ClickHouse, in order of cluster and id. They count against the query's memory to its end.
    pub(super) async fn find_series(
        &self,
        clusters: &[u32],
        search: &SeriesSearch<'_>,
        most: usize,
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesRef>, Error> {
        let (found, memory) = self.hold_series(clusters, search, most, limits).await?;
        let bytes = memory.bytes();
        drop(memory);
        limits.memory.charge(bytes)?;
        Ok(found)
    }

    /// As [`Store::find_series`], with the memory that they take.
    pub(super) async fn hold_series(
        &self,
        clusters: &[u32],
        search: &SeriesSearch<'_>,
        most: usize,
        limits: &ReadLimits,
    ) -> Result<(Vec<SeriesRef>, Reservation), Error> {
        let (answer, mut memory) =
            self.search_heads(clusters, search, Wanted::Series, most, limits).await?;
        let mut found = BTreeMap::new();
        for tsdb::HeadSeries { cluster, id, labels, is_delta: delta, .. } in answer.series {
            found.insert((cluster, id), SeriesRef { cluster, id, labels, delta });
        }
        self.find_stored_series(clusters, search, most, limits, &mut found, &mut memory).await?;
        Ok((found.into_values().collect(), memory))
    }

    /// Adds to `found`.
    pub(super) async fn find_stored_series(
        &self,
        clusters: &[u32],
        search: &SeriesSearch<'_>,
        most: usize,
        limits: &ReadLimits,
        found: &mut BTreeMap<Key, SeriesRef>,
        memory: &mut Reservation,
    ) -> Result<(), Error> {
        if clusters.is_empty() {
            return Ok(());
        }
        let mut filter = Filter::default();
        let sql = format!(
            "SELECT cluster, series, labels, delta FROM series WHERE {} LIMIT 1 BY cluster, series, delta",
            filter.condition(search)
        );
        // All labels are read anyway. By default, each one that is tested is read again.
        let query = self.read(&sql, limits).with_setting("optimize_functions_to_subcolumns", "0");
        let mut rows = filter.bind(query, clusters).fetch::<SeriesRefRow>()?;
        while let Some(row) = rows.next().await? {
            if let Some(known) = found.get_mut(&(row.cluster, SeriesId(row.series))) {
                known.delta |= row.delta;
                continue;
            }
            let series = row.into_ref();
            if search.passes(|matcher| matcher.matches(&series.labels)) {
                memory.grow(SERIES_BYTES + series.labels.encoded().len())?;
                found.insert(series.key(), series);
            }
            if found.len() > most {
                return Err(Error::TooManySeries(limits.series));
            }
        }
        Ok(())
    }

    /// In order.
    pub async fn series(
        &self,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Labels>, Error> {
        let search = &SeriesSearch { selectors: &search.selectors_within(clusters), ..*search };
        let clusters = search.clusters(clusters);
        let found =
            limits.in_time(self.find_series(&clusters, search, limits.series, limits)).await?;
        let mut labels: Vec<_> = found.into_iter().map(|found| found.labels).collect();
        labels.sort_unstable();
        labels.dedup();
        Ok(labels)
    }

    /// In order.
    pub async fn label_names(
        &self,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<String>, Error> {
        let names = "CAST(mapKeys(labels), 'Array(String)')";
        limits
            .in_time(self.list(
                Wanted::LabelNames,
                names,
                Filter::default(),
                clusters,
                search,
                limits,
            ))
            .await
    }

    /// In order.
    pub async fn label_values(
        &self,
        clusters: &ClusterSet,
        name: &str,
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<String>, Error> {
        let mut filter = Filter::default();
        let value = format!("CAST([{}], 'Array(String)')", filter.label(name));
        limits
            .in_time(self.list(
                Wanted::LabelValues(name.to_owned()),
                &value,
                filter,
                clusters,
                search,
                limits,
            ))
            .await
    }

    /// The texts in the array `listed`, over the series that match. Only the distinct combinations with the labels
    /// that the matchers test leave ClickHouse.
    async fn list(
        &self,
        wanted: Wanted,
        listed: &str,
        mut filter: Filter,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<String>, Error> {
        let search = &SeriesSearch { selectors: &search.selectors_within(clusters), ..*search };
        let names: BTreeSet<_> = search.selectors.iter().flatten().map(Matcher::name).collect();
        let names: Vec<_> = names.into_iter().collect();
        let tested: Vec<_> = names.iter().map(|name| filter.label(name)).collect();
        let sql = format!(
            "SELECT DISTINCT {listed} AS listed, CAST([{}], 'Array(String)') AS tested FROM series WHERE {}",
            tested.join(", "),
            filter.condition(search)
        );
        let clusters = search.clusters(clusters);
        let (mut answer, mut memory) =
            self.search_heads(&clusters, search, wanted, usize::MAX, limits).await?;
        let mut rows = filter.bind(self.read(&sql, limits), &clusters).fetch::<ListedRow>()?;
        while let Some(ListedRow { listed, tested }) = rows.next().await? {
            let matches = |matcher: &Matcher| {
                let value = names.binary_search(&matcher.name()).ok().and_then(|i| tested.get(i));
                matcher.matches_value(value.unwrap_or(&""))
            };
            if search.passes(matches) {
                for text in listed.into_iter().filter(|text| !text.is_empty()) {
                    answer.add_text(text, &mut memory)?;
                }
            }
            if answer.texts.len() > limits.series {
                break;
            }
        }
        if answer.texts.len() > limits.series {
            return Err(Error::TooManySeries(limits.series));
        }
        Ok(answer.texts.into_iter().collect())
    }
}
