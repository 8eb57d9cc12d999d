//! What one cluster's telemetry showed on one day, which is kept after that has expired.
//!
//! It holds which GPUs reported and not what incidents cost, so that a later correction of an incident can still count.

use std::collections::{BTreeMap, BTreeSet};

use metric_catalog::Measurement;
use model::Series;
use model::time::{DAY_MS, MINUTE_MS};
use serde::{Deserialize, Serialize};
use workloads::{
    IDLE_BELOW_PERCENT, NodeNames, Owners, Stretches, Workload, counts_gpus, gpu_of, is_reading,
    pod_of, to_percent,
};

use crate::hours::by_node;
use crate::outage::Outage;

pub const SLOT_MS: i64 = 5 * MINUTE_MS;
/// Without kube-state-metrics to say so, a node is taken to have left once it has been silent this long.
const FORGET_AFTER_MS: i64 = 7 * DAY_MS;

/// What [`DaySummary::add`] reads. MIG instances report no utilisation, and vGPUs no temperature.
pub fn day_metrics() -> Vec<&'static str> {
    use Measurement::{EngineActivity, GpuTemperature, GpuUtilization, NodeCapacity};
    metric_catalog::names([GpuUtilization, EngineActivity, GpuTemperature, NodeCapacity])
}

/// A lasting format. Amounts are in GPU-milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DaySummary {
    pub(crate) nodes: BTreeMap<String, NodeDay>,
    /// The known and the unknown time of a day that was migrated, where `nodes` cannot say which was which.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) totals_only: Option<(i64, i64)>,
    pub(crate) allocated: i64,
    pub(crate) allocated_idle: i64,
    /// The same two by `namespace/name`.
    pub(crate) jobs: BTreeMap<String, (i64, i64)>,
    /// The nodes that the cluster should have at the end, so that the next day knows who is missing.
    pub roster: BTreeMap<String, RosterNode>,
    /// The end of the last slot that is counted.
    pub until_ms: i64,
    /// The samples of [`day_metrics`] that the store held for the day.
    pub samples: u64,
    /// A hash of what it was made from, which shows when late data has made it stale.
    pub inputs: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NodeDay {
    pub presence: Vec<Presence>,
    /// By GPU. It is looked for only during outages.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub working: BTreeMap<String, Stretches>,
}

/// Slots in which a node should have had so many GPUs, and the same ones reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub from_ms: i64,
    pub to_ms: i64,
    pub gpus: usize,
    pub reporting: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RosterNode {
    pub gpus: usize,
    pub last_seen_ms: i64,
}

/// Who held the GPUs.
pub enum Jobs {
    /// The GPUs' series name their pods, and these say whose those are.
    Labelled(Owners),
    Listed(Vec<Workload>),
}

#[derive(Default)]
struct NodeSlot<'a> {
    reporting: BTreeSet<&'a str>,
    busy: BTreeSet<&'a str>,
    measured: BTreeSet<&'a str>,
    /// By GPU. Each comes with whether it is busy, where its own series say, as a MIG instance's do.
    jobs: BTreeMap<&'a str, BTreeMap<&'a str, Option<bool>>>,
    capacity: Option<usize>,
}

/// Whether the GPU exporter says which GPUs are allocated. If not, the workloads have to.
pub fn names_pods(series: &[Series]) -> bool {
    series.iter().any(|one| gpu_of(&one.labels).is_some() && pod_of(&one.labels).is_some())
}

impl DaySummary {
    /// An empty summary of the day that starts at `start_ms`.
    pub fn after(previous: Option<&Self>, start_ms: i64) -> Self {
        let roster = previous.map(|day| day.roster.clone()).unwrap_or_default();
        Self { roster, until_ms: start_ms, ..Self::default() }
    }

    /// Also reads the first format, which had incidents' costs counted in, and no more than totals.
    pub fn parse(document: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Totals {
            available: i64,
            unavailable_by_blame: BTreeMap<String, i64>,
            unknown: i64,
        }
        let mut day: Self = serde_json::from_str(document)?;
        let Some(old) =
            day.nodes.is_empty().then(|| serde_json::from_str::<Totals>(document).ok()).flatten()
        else {
            return Ok(day);
        };
        day.totals_only =
            Some((old.available + old.unavailable_by_blame.values().sum::<i64>(), old.unknown));
        for (node, member) in &day.roster {
            let reporting = (0..member.gpus).map(|gpu| gpu.to_string()).collect();
            let all_day = Presence {
                from_ms: day.until_ms - DAY_MS,
                to_ms: day.until_ms,
                gpus: member.gpus,
                reporting,
            };
            day.nodes.entry(node.clone()).or_default().presence.push(all_day);
        }
        day.inputs = 0;
        Ok(day)
    }

    /// By node and GPU. It comes before [`Self::add`].
    pub fn note_work(&mut self, working: BTreeMap<(String, String), Stretches>) {
        for ((node, gpu), stretches) in working {
            self.nodes.entry(node).or_default().working.insert(gpu, stretches);
        }
    }

    /// Counts the whole slots from `until_ms` to `end_ms`, by each series' last sample in each.
    pub fn add(
        &mut self,
        series: &[Series],
        names: &NodeNames,
        jobs: &Jobs,
        outages: &[Outage],
        end_ms: i64,
    ) {
        let job_of = |one: &Series| {
            let (Jobs::Labelled(owners), (namespace, pod)) = (jobs, pod_of(&one.labels)?) else {
                return None;
            };
            owners.lineage(namespace, pod).first().map(ToString::to_string)
        };
        let (start_ms, holders) = (self.until_ms, Vec::from_iter(series.iter().map(job_of)));
        let mut slots: Vec<BTreeMap<&str, NodeSlot>> = Vec::new();
        slots.resize_with(((end_ms - start_ms).max(0) / SLOT_MS) as usize, BTreeMap::new);
        for (one, job) in series.iter().zip(&holders) {
            let Some(node) = names.node_of(&one.labels) else { continue };
            let (gpu, to_percent, is_gpus) =
                (gpu_of(&one.labels), to_percent(&one.labels), counts_gpus(&one.labels));
            if gpu.is_none() && !one.labels.name().starts_with("kube_") {
                continue;
            }
            let slot_of = |time_ms: i64| (time_ms - start_ms - 1).div_euclid(SLOT_MS);
            for samples in one.samples.chunk_by(|a, b| slot_of(a.time_ms) == slot_of(b.time_ms)) {
                let Some(last) = samples.last().filter(|last| is_reading(last.value)) else {
                    continue;
                };
                let slot = usize::try_from(slot_of(last.time_ms))
                    .ok()
                    .and_then(|index| slots.get_mut(index));
                let Some(slot) = slot.map(|slot| slot.entry(node).or_default()) else { continue };
                let Some(gpu) = gpu else {
                    slot.capacity = slot.capacity.max(Some(if is_gpus {
                        last.value.min(1e3) as usize
                    } else {
                        0
                    }));
                    continue;
                };
                slot.reporting.insert(gpu);
                if let Some(job) = job {
                    let is_busy = slot.jobs.entry(gpu).or_default().entry(job).or_default();
                    *is_busy = (*is_busy)
                        .max(to_percent.map(|scale| last.value * scale >= IDLE_BELOW_PERCENT));
                }
                if let Some(percent) = to_percent.map(|scale| last.value * scale) {
                    slot.measured.insert(gpu);
                    slot.busy.extend((percent >= IDLE_BELOW_PERCENT).then_some(gpu));
                }
            }
        }
        let outages = by_node(outages);
        for slot in &slots {
            self.until_ms += SLOT_MS;
            self.call_the_roll(slot, &outages);
            self.count(slot, jobs, &outages);
        }
    }

    fn call_the_roll(
        &mut self,
        slot: &BTreeMap<&str, NodeSlot>,
        outages: &BTreeMap<&str, Vec<&Outage>>,
    ) {
        for (node, seen) in slot {
            let known = self.roster.get(*node).map_or(0, |member| member.gpus);
            // Time-slicing multiplies a node's capacity, so it counts only while nothing better is known.
            let gpus =
                Some(known.max(seen.reporting.len())).filter(|gpus| *gpus > 0).or(seen.capacity);
            if let Some(gpus) = gpus.filter(|gpus| *gpus > 0) {
                self.roster
                    .insert((*node).to_owned(), RosterNode { gpus, last_seen_ms: self.until_ms });
            }
        }
        // A silent cluster keeps all its nodes, as unknown. Without a list, one that is out for a fault has not left either.
        let (nodes_are_listed, until_ms) =
            (slot.values().any(|seen| seen.capacity.is_some()), self.until_ms);
        let forget_before_ms = until_ms - if nodes_are_listed { 0 } else { FORGET_AFTER_MS };
        let is_out = |node: &str| {
            outages
                .get(node)
                .into_iter()
                .flatten()
                .any(|it| it.from_ms < until_ms && it.to_ms > until_ms - SLOT_MS)
        };
        self.roster.retain(|node, member| {
            slot.is_empty()
                || member.last_seen_ms >= forget_before_ms
                || !nodes_are_listed && is_out(node)
        });
    }

    fn count(
        &mut self,
        slot: &BTreeMap<&str, NodeSlot>,
        jobs: &Jobs,
        outages: &BTreeMap<&str, Vec<&Outage>>,
    ) {
        let (from_ms, to_ms, silent) =
            (self.until_ms - SLOT_MS, self.until_ms, NodeSlot::default());
        let mut requested = BTreeMap::<&str, Vec<(String, usize)>>::new();
        for workload in if let Jobs::Listed(workloads) = jobs { &workloads[..] } else { &[] } {
            for pod in workload
                .pods
                .iter()
                .filter(|pod| pod.gpus > 0 && pod.from.0 <= to_ms && pod.to.0 > to_ms - SLOT_MS / 2)
            {
                requested.entry(&pod.node).or_default().push((workload.job.to_string(), pod.gpus));
            }
        }
        let mut allocate = |job: &str, allocated: i64, idle: i64| {
            (self.allocated, self.allocated_idle) =
                (self.allocated + allocated, self.allocated_idle + idle);
            let sums = self.jobs.entry(job.to_owned()).or_default();
            *sums = (sums.0 + allocated, sums.1 + idle);
        };
        for (name, member) in &self.roster {
            let (seen, node) = (
                slot.get(name.as_str()).unwrap_or(&silent),
                self.nodes.entry(name.clone()).or_default(),
            );
            let reporting = seen.reporting.iter().map(|gpu| (*gpu).to_owned()).collect();
            let presence = Presence { from_ms, to_ms, gpus: member.gpus, reporting };
            for piece in
                node.pieces(&presence, outages.get(name.as_str()).map_or(&[], Vec::as_slice), &[])
            {
                let length_ms = piece.to_ms - piece.from_ms;
                for (gpu, holders) in
                    seen.jobs.iter().filter(|(gpu, _)| piece.available.contains(*gpu))
                {
                    let (share_ms, is_idle) = (
                        length_ms / holders.len() as i64,
                        seen.measured.contains(gpu) && !seen.busy.contains(gpu),
                    );
                    for (job, is_busy) in holders {
                        allocate(
                            job,
                            share_ms,
                            if is_busy.map_or(is_idle, |is_busy| !is_busy) { share_ms } else { 0 },
                        );
                    }
                }
                // Nothing says which of a node's jobs has which GPU, so they share its idle ones.
                let Some(requests) = requested.get(name.as_str()) else { continue };
                let asked: usize = requests.iter().map(|(_, gpus)| gpus).sum();
                let among = |gpus: &BTreeSet<&str>| gpus.intersection(&piece.available).count();
                let (held, idle) = (
                    asked.min(piece.available.len()),
                    asked.min(among(&seen.measured)).saturating_sub(among(&seen.busy)),
                );
                for (job, gpus) in requests {
                    let share = |of: usize| (of * gpus) as i64 * length_ms / asked as i64;
                    allocate(job, share(held), share(idle));
                }
            }
            let goes_on = |last: &&mut Presence| {
                (last.to_ms, last.gpus, &last.reporting)
                    == (from_ms, presence.gpus, &presence.reporting)
            };
            match node.presence.last_mut().filter(goes_on) {
                Some(last) => last.to_ms = to_ms,
                None => node.presence.push(presence),
            }
        }
    }
}
