//! The `series` table: which series and labels exist on which day.

use std::collections::{BTreeMap, BTreeSet};

use clickhouse::Row;
use model::wire::Telemetry;
use model::{ClusterSet, Labels, Matcher, SeriesId};
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::{SeriesSearch, metrics_in, series_id};
use crate::insert::date;
use crate::{Error, ReadLimits, Store};

#[derive(Debug, Clone)]
pub struct SeriesRef {
    pub cluster: u32,
    pub id: SeriesId,
    pub labels: Labels,
    pub delta: bool,
}

#[derive(Row, Serialize)]
struct SeriesRow<'a> {
    cluster: u32,
    retention_days: u16,
    day: u16,
    metric: &'a str,
    series: u128,
    labels: Vec<(&'a str, &'a str)>,
    delta: bool,
}

#[derive(Row, Deserialize)]
struct SeriesRefRow<'a> {
    cluster: u32,
    series: u128,
    #[serde(borrow)]
    labels: Vec<(&'a str, &'a str)>,
    delta: bool,
}

#[derive(Row, Deserialize)]
struct ListedRow<'a> {
    #[serde(borrow)]
    listed: Vec<&'a str>,
    #[serde(borrow)]
    tested: Vec<&'a str>,
}

impl Store {
    pub(crate) async fn insert_series(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let mut registered = Vec::new();
        for (cluster, retention_days, metrics) in metrics_in(messages) {
            for series in &metrics.series {
                registered.push((
                    cluster,
                    retention_days,
                    series,
                    Labels::from_encoded(&series.labels),
                ));
            }
        }
        let mut rows = Vec::with_capacity(registered.len());
        for (cluster, retention_days, series, labels) in &registered {
            rows.push(SeriesRow {
                cluster: *cluster,
                retention_days: *retention_days,
                day: date(series.day),
                metric: labels.name(),
                series: series_id(&series.series)?.0,
                labels: labels.iter().collect(),
                delta: series.delta,
            });
        }
        self.insert_rows::<SeriesRow>("series", &rows).await
    }

    /// In order of cluster and id.
    pub(crate) async fn find_series(
        &self,
        clusters: &[u32],
        search: &SeriesSearch<'_>,
        most: usize,
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesRef>, Error> {
        if clusters.is_empty() {
            return Ok(Vec::new());
        }
        let mut filter = Filter::default();
        let sql = format!(
            "SELECT cluster, series, labels, delta FROM series WHERE {} LIMIT 1 BY series, delta",
            filter.condition(search)
        );
        // All labels are read anyway. By default, each one that is tested is read again.
        let query = self.read(&sql, limits).with_setting("optimize_functions_to_subcolumns", "0");
        let mut rows = filter.bind(query, clusters).fetch::<SeriesRefRow>()?;
        let mut found = BTreeMap::new();
        while let Some(SeriesRefRow { cluster, series, labels, delta }) = rows.next().await? {
            let (id, labels) = (SeriesId(series), Labels::new(labels));
            if !search.passes(|matcher| matcher.matches(&labels)) {
                continue;
            }
            found.entry((cluster, id)).or_insert(SeriesRef { cluster, id, labels, delta }).delta |=
                delta;
            if found.len() > most {
                return Err(Error::TooManySeries(limits.series));
            }
        }
        Ok(found.into_values().collect())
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
        limits.in_time(self.list(names, Filter::default(), clusters, search, limits)).await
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
        limits.in_time(self.list(&value, filter, clusters, search, limits)).await
    }

    /// The texts in the array `listed`, over the series that match. Only the distinct combinations with the labels
    /// that the matchers test leave ClickHouse.
    async fn list(
        &self,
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
        let query = filter.bind(self.read(&sql, limits), &search.clusters(clusters));
        let mut rows = query.fetch::<ListedRow>()?;
        let mut texts = BTreeSet::new();
        while let Some(ListedRow { listed, tested }) = rows.next().await? {
            let matches = |matcher: &Matcher| {
                let value = names.binary_search(&matcher.name()).ok().and_then(|i| tested.get(i));
                matcher.matches_value(value.unwrap_or(&""))
            };
            if search.passes(matches) {
                texts.extend(listed.into_iter().filter(|text| !text.is_empty()).map(str::to_owned));
            }
            if texts.len() > limits.series {
                return Err(Error::TooManySeries(limits.series));
            }
        }
        Ok(texts.into_iter().collect())
    }
}
