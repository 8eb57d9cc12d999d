//! One cluster's series. Node and pod names mean something only within a cluster, so no read here spans two.

use std::ops::RangeInclusive;
use std::sync::Arc;

use jobs::{NAMING_METRICS, NodeNames, OWNER_METRICS, PLACEMENT_METRICS, Workload};
use model::time::SECOND_MS;
use model::{Cluster, ClusterSet, METRIC_NAME, MatchOp, Matcher, Series};
use store::{Found, Selection, Windows};

use crate::{Answers, Result};

/// A long range is thinned to about this many samples of each series, and further if those are still too many.
const POINTS: i64 = 720;
const FEWEST_POINTS: i64 = 45;

/// Each leaves out series of kube-state-metrics that say nothing about jobs, and lets all other metrics through.
const NARROWING: [(&str, &str); 3] =
    [("phase", "|Pending|Succeeded|Failed"), ("resource", "|.*_com_.*"), ("status", "|true")];

pub(crate) struct ClusterReader<'a> {
    pub answers: &'a Answers,
    pub cluster: Arc<Cluster>,
    /// Holds only `cluster`.
    pub only: ClusterSet,
    pub limits: store::Limits,
}

/// A cluster's jobs over a range, and the series that they were made from.
pub(crate) struct Placed {
    pub workloads: Vec<Workload>,
    pub names: NodeNames,
    pub series: Vec<Series>,
}

#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Metrics(&'a [&'a str]),
    Found(&'a [Found]),
}

impl Answers {
    pub(crate) fn readers(&self, clusters: &ClusterSet) -> Vec<ClusterReader<'_>> {
        let reader = |cluster: &Arc<Cluster>| ClusterReader {
            answers: self,
            cluster: cluster.clone(),
            limits: self.querier.of(clusters).limits.for_store(),
            only: clusters.filter(|other| other.key == cluster.key),
        };
        clusters.iter().map(reader).collect()
    }
}

impl ClusterReader<'_> {
    pub async fn place_jobs(&self, range_ms: RangeInclusive<i64>, also: &[&str]) -> Result<Placed> {
        let metrics = [&NAMING_METRICS[..], &OWNER_METRICS, &PLACEMENT_METRICS, also].concat();
        let series = self.thinned(Wanted::Metrics(&metrics), &range_ms).await?;
        let end_ms = *range_ms.end();
        let place = move |_: &_| {
            let names = NodeNames::learn(&series);
            Ok(Placed { workloads: jobs::workloads(&series, &names, end_ms), names, series })
        };
        Ok(query::compute(place).await?)
    }

    pub async fn thinned(
        &self,
        wanted: Wanted<'_>,
        range_ms: &RangeInclusive<i64>,
    ) -> Result<Vec<Series>> {
        let mut points = POINTS;
        loop {
            let step_ms = ((range_ms.end() - range_ms.start()) / points).max(SECOND_MS);
            match self.last_of_each_step(wanted, range_ms, step_ms).await {
                Err(store::Error::TooManySamples(_)) if points > FEWEST_POINTS => points /= 4,
                read => return Ok(read?),
            }
        }
    }

    /// Steps are counted back from the end.
    pub async fn last_of_each_step(
        &self,
        wanted: Wanted<'_>,
        range_ms: &RangeInclusive<i64>,
        step_ms: i64,
    ) -> std::result::Result<Vec<Series>, store::Error> {
        let store = &self.answers.querier.store;
        let windows = Some(Windows { step_ms, width_ms: step_ms, last_only: true });
        let selection = Selection { windows, ..selection(&[], range_ms) };
        match wanted {
            Wanted::Metrics(metrics) => {
                let selection = Selection { matchers: &matchers(metrics), ..selection };
                store.select(&self.only, &selection, &self.limits).await
            }
            Wanted::Found(found) => store.select_found(found, &selection, &self.limits).await,
        }
    }

    /// The series of `metrics` on the days of the range, without their samples.
    pub async fn find(
        &self,
        metrics: &[&str],
        range_ms: &RangeInclusive<i64>,
    ) -> Result<Vec<Found>> {
        let (store, matchers) = (&self.answers.querier.store, matchers(metrics));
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
