//! One cluster's series. Node and pod names mean something only within a cluster, so no read here spans two.

use std::ops::RangeInclusive;
use std::sync::Arc;

use model::time::{DAY_MS, SECOND_MS};
use model::{Cluster, ClusterSet, METRIC_NAME, MatchOp, Matcher, Series};
use telemetry_store::{Selection, SeriesRef, Windows};
use workloads::{
    CAPACITY_METRICS, GpuShares, NAMING_METRICS, NodeNames, OWNER_METRICS, Workload, card_metrics,
    placement_metrics,
};

use crate::{JobAnalyzer, Result};

/// A long range is thinned to about this many samples of each series, and further if those are still too many.
const POINTS: i64 = 720;
const FEWEST_POINTS: i64 = 45;

/// Each leaves out series of kube-state-metrics that say nothing about jobs, and lets all other metrics through.
const NARROWING: [(&str, &str); 3] =
    [("phase", "|Pending|Succeeded|Failed"), ("resource", "|.*_com_.*"), ("status", "|true")];

pub struct ClusterReader<'a> {
    pub(crate) analyzer: &'a JobAnalyzer,
    pub cluster: Arc<Cluster>,
    /// Holds only `cluster`.
    pub only: ClusterSet,
    pub(crate) limits: telemetry_store::ReadLimits,
}

/// A cluster's jobs over a range, and the series that they were made from.
pub struct ClusterJobs {
    pub workloads: Vec<Workload>,
    pub names: NodeNames,
    pub series: Vec<Series>,
}

#[derive(Clone, Copy)]
pub(crate) enum SeriesSource<'a> {
    Metrics(&'a [&'a str]),
    Found(&'a [SeriesRef]),
}

impl JobAnalyzer {
    pub fn readers(&self, clusters: &ClusterSet) -> Vec<ClusterReader<'_>> {
        let reader = |cluster: &Arc<Cluster>| ClusterReader {
            analyzer: self,
            cluster: cluster.clone(),
            limits: self.querier.of(clusters).read_limits(),
            only: clusters.filter(|other| other.key == cluster.key),
        };
        clusters.iter().map(reader).collect()
    }
}

impl ClusterReader<'_> {
    pub async fn read_jobs(
        &self,
        range_ms: RangeInclusive<i64>,
        also: &[&str],
    ) -> Result<ClusterJobs> {
        let metrics = [&NAMING_METRICS[..], &OWNER_METRICS, &placement_metrics(), also].concat();
        let series = self.thinned(SeriesSource::Metrics(&metrics), &range_ms).await?;
        let end_ms = *range_ms.end();
        let place = move |_: &_| {
            let names = NodeNames::learn(&series);
            Ok(ClusterJobs {
                workloads: workloads::workloads(&series, &names, end_ms),
                names,
                series,
            })
        };
        Ok(query::compute(place).await?)
    }

    /// The cards of the day before count too, so that those that have gone silent do not pass for time slices.
    pub(crate) async fn read_shares(
        &self,
        range_ms: &RangeInclusive<i64>,
        names: &NodeNames,
    ) -> Result<GpuShares> {
        let capacities = self.thinned(SeriesSource::Metrics(&CAPACITY_METRICS), range_ms).await?;
        let days = (range_ms.start() - DAY_MS).max(0)..=*range_ms.end();
        let cards = self.find(&card_metrics(), &days).await?;
        Ok(GpuShares::learn(&capacities, cards.iter().map(|card| &card.labels), names))
    }

    pub(crate) async fn thinned(
        &self,
        wanted: SeriesSource<'_>,
        range_ms: &RangeInclusive<i64>,
    ) -> Result<Vec<Series>> {
        let mut points = POINTS;
        loop {
            let step_ms = ((range_ms.end() - range_ms.start()) / points).max(SECOND_MS);
            match self.last_of_each_step(wanted, range_ms, step_ms).await {
                Err(telemetry_store::Error::TooManySamples(_)) if points > FEWEST_POINTS => {
                    points /= 4
                }
                read => return Ok(read?),
            }
        }
    }

    /// Steps are counted back from the end.
    pub(crate) async fn last_of_each_step(
        &self,
        wanted: SeriesSource<'_>,
        range_ms: &RangeInclusive<i64>,
        step_ms: i64,
    ) -> std::result::Result<Vec<Series>, telemetry_store::Error> {
        let store = &self.analyzer.querier.store;
        let windows = Some(Windows { step_ms, width_ms: step_ms, last_only: true });
        let selection = Selection { windows, ..selection(&[], range_ms) };
        match wanted {
            SeriesSource::Metrics(metrics) => {
                let selection = Selection { matchers: &matchers(metrics), ..selection };
                store.select(&self.only, &selection, &self.limits).await
            }
            SeriesSource::Found(found) => store.select_refs(found, &selection, &self.limits).await,
        }
    }

    /// The series of `metrics` on the days of the range, without their samples.
    pub(crate) async fn find(
        &self,
        metrics: &[&str],
        range_ms: &RangeInclusive<i64>,
    ) -> Result<Vec<SeriesRef>> {
        let (store, matchers) = (&self.analyzer.querier.store, matchers(metrics));
        Ok(store.find(&self.only, &selection(&matchers, range_ms), &self.limits).await?)
    }
}

fn selection<'a>(matchers: &'a [Matcher], range_ms: &RangeInclusive<i64>) -> Selection<'a> {
    Selection { matchers, start_ms: *range_ms.start(), end_ms: *range_ms.end(), windows: None }
}

fn matchers(metrics: &[&str]) -> Vec<Matcher> {
    let names = metrics.join("|");
    let matcher = |(label, pattern)| {
        Matcher::new(label, MatchOp::Regex, pattern).expect("the patterns are our own")
    };
    [(METRIC_NAME, &*names)].into_iter().chain(NARROWING).map(matcher).collect()
}
