//! Gathers what a stall verdict needs. It reads two hours, and more only when the stall is older than that.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::RangeInclusive;

use model::ClusterSet;
use model::time::{DAY_MS, HOUR_MS, Time, day_of, now_ms};
use telemetry_store::SeriesRef;
use workloads::{FRESH_MS, JobName, SeriesFilter, Stall, StallInput, Workload};

use crate::read::{ClusterJobs, ClusterReader, SeriesSource};
use crate::{JobAnalyzer, Result};

const LOOKBACKS_MS: [i64; 3] = [2 * HOUR_MS, 12 * HOUR_MS, 3 * DAY_MS];

impl JobAnalyzer {
    /// The verdict at `time`, or now. `clusters` holds the job's cluster alone.
    pub async fn stall(
        &self,
        clusters: &ClusterSet,
        namespace: &str,
        name: &str,
        time: Option<Time>,
    ) -> Result<Stall> {
        let time_ms = time.map_or(i64::MAX, |time| time.0).min(now_ms());
        let judge = async {
            for reader in self.readers(clusters) {
                if let Some(stall) =
                    StallEvaluator::new(&reader, time_ms).verdict(namespace, name).await?
                {
                    return Ok(stall);
                }
            }
            let job = JobName::of_unknown_kind(namespace, name);
            let advice = match namespace {
                metric_catalog::SLURM_NAMESPACE => {
                    "Give its own id, as `squeue -o %A` prints it, and check that its nodes run the agent or label their GPUs with hpc_job"
                }
                _ => {
                    "Check its namespace and name, and that the cluster ships kube-state-metrics or the GPU exporter's pod labels"
                }
            };
            let summary = format!("Nothing of {job} was reported in the 3 days before. {advice}.");
            Ok(Stall::unknown(job, time_ms, &summary))
        };
        self.admit(clusters, judge).await
    }
}

/// Verdicts on one cluster at one time, which share the reading of its jobs.
pub struct StallEvaluator<'a> {
    reader: &'a ClusterReader<'a>,
    time_ms: i64,
    /// For each of the lookbacks that has been needed.
    cluster_jobs: Vec<ClusterJobs>,
    /// By lookback, first day and last day. Listing them for each job would cost jobs times nodes.
    signals: BTreeMap<(usize, u32, u32), SignalsByNode>,
}

type SignalsByNode = BTreeMap<String, Vec<SeriesRef>>;

impl<'a> StallEvaluator<'a> {
    pub fn new(reader: &'a ClusterReader<'a>, time_ms: i64) -> Self {
        Self { reader, time_ms, cluster_jobs: Vec::new(), signals: BTreeMap::new() }
    }

    /// None if there is no such job.
    pub async fn verdict(&mut self, namespace: &str, name: &str) -> Result<Option<Stall>> {
        let mut answer = None;
        for (index, lookback_ms) in LOOKBACKS_MS.into_iter().enumerate() {
            if index == self.cluster_jobs.len() {
                // Reading further back than the verdict does shows which jobs are older than its range.
                let start_ms = self.time_ms - lookback_ms - 2 * FRESH_MS;
                let cluster_jobs = self.reader.read_jobs(start_ms..=self.time_ms, &[]).await?;
                self.cluster_jobs.push(ClusterJobs { series: Vec::new(), ..cluster_jobs });
            }
            let workloads = &self.cluster_jobs[index].workloads;
            let Some(workload) = Workload::find(workloads, namespace, name) else { continue };
            // A job that is over has the same range behind its end as a running one has behind now.
            let end_ms = StallInput::end_of(&workload, self.time_ms);
            let lookback_ms = if answer.is_none() { LOOKBACKS_MS[0] } else { lookback_ms };
            let stall = self.judge(workload, index, end_ms - lookback_ms, end_ms).await?;
            if !answer.insert(stall).needs_older_data {
                break;
            }
        }
        Ok(answer)
    }

    async fn judge(
        &mut self,
        workload: Workload,
        lookback: usize,
        start_ms: i64,
        end_ms: i64,
    ) -> Result<Stall> {
        let range_ms = start_ms.max(workload.started_at.0 - FRESH_MS).min(end_ms)..=end_ms;
        let found = self.signals_of(&workload, lookback, &range_ms).await?;
        let series = self.reader.thinned(SeriesSource::Found(&found), &range_ms).await?;
        // A node that takes a job down with it is found dead a little later.
        let with_aftermath = *range_ms.start()..=self.time_ms.min(end_ms + FRESH_MS);
        let faults = self.reader.known_faults(&with_aftermath, &workload.latest_run()).await?;
        let (names, time_ms) = (self.cluster_jobs[lookback].names.clone(), self.time_ms);
        let answer = move |_: &_| {
            Ok(StallInput {
                workload: &workload,
                names: &names,
                series: &series,
                faults: &faults,
                start_ms,
                time_ms,
            }
            .diagnose())
        };
        Ok(query::compute(answer).await?)
    }

    async fn signals_of(
        &mut self,
        workload: &Workload,
        lookback: usize,
        range_ms: &RangeInclusive<i64>,
    ) -> Result<Vec<SeriesRef>> {
        let names = &self.cluster_jobs[lookback].names;
        let key = (lookback, day_of(*range_ms.start()), day_of(*range_ms.end()));
        let by_node = match self.signals.entry(key) {
            Entry::Occupied(listed) => listed.into_mut(),
            Entry::Vacant(unlisted) => {
                let metrics = workloads::signal_metrics();
                let mut by_node = SignalsByNode::new();
                for found in self.reader.find(&metrics, range_ms).await? {
                    if let Some(node) = names.node_of(&found.labels) {
                        by_node.entry(node.to_owned()).or_default().push(found);
                    }
                }
                unlisted.insert(by_node)
            }
        };
        let filter = SeriesFilter::new(&workload.job.namespace, &workload.latest_run(), names);
        let on_its_nodes = filter.nodes().filter_map(|node| by_node.get(node)).flatten();
        let mut found: Vec<_> =
            on_its_nodes.filter(|found| filter.includes(&found.labels)).cloned().collect();
        // The order on disk, so that each statement reads a stretch of its own.
        found.sort_unstable_by_key(|found| found.id);
        Ok(found)
    }
}
