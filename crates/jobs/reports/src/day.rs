//! One cluster's day in a few numbers, which are kept after its telemetry has expired.
//!
//! Time is cut into slots. In each, every GPU that the cluster should have is unavailable if an incident blocks it,
//! else available if it reported, else unknown.

use std::collections::{BTreeMap, BTreeSet};

use metric_catalog::Measurement;
use model::Series;
use model::time::{DAY_MS, MINUTE_MS};
use serde::{Deserialize, Serialize};
use workloads::{NodeNames, Workload, counts_gpus, gpu_of, is_reading, pod_of};

pub const SLOT_MS: i64 = 5 * MINUTE_MS;

/// What [`DaySummary::add`] reads. MIG instances report no utilisation, and vGPUs no temperature.
pub fn day_metrics() -> Vec<&'static str> {
    use Measurement::{EngineActivity, GpuTemperature, GpuUtilization, NodeCapacity};
    metric_catalog::names([GpuUtilization, EngineActivity, GpuTemperature, NodeCapacity])
}

const IDLE_BELOW_PERCENT: f64 = 5.0;
/// Without kube-state-metrics to say so, a node is taken to have left once it has been silent this long.
const FORGET_AFTER_MS: i64 = 7 * DAY_MS;

/// A stretch for which an incident kept GPUs from work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Outage {
    pub node: String,
    /// None is all of the node's.
    pub gpu: Option<String>,
    pub blame: String,
    pub from_ms: i64,
    pub to_ms: i64,
}

impl Outage {
    /// The part that lies in the range.
    pub fn within(&self, start_ms: i64, end_ms: i64) -> Option<Self> {
        let (from_ms, to_ms) = (self.from_ms.max(start_ms), self.to_ms.min(end_ms));
        (from_ms < to_ms).then(|| Self { from_ms, to_ms, ..self.clone() })
    }
}

/// A lasting format. Times are in GPU-milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DaySummary {
    pub available: i64,
    pub unavailable_by_blame: BTreeMap<String, i64>,
    pub unknown: i64,
    pub allocated: i64,
    pub allocated_idle: i64,
    /// The nodes that the cluster should have at the end, so that the next day knows who is missing.
    pub roster: BTreeMap<String, RosterNode>,
    /// The end of the last slot that is counted.
    pub until_ms: i64,
    /// The samples of [`day_metrics`] that the store held for the day.
    pub samples: u64,
    /// A hash of what it was made from, which shows when late data has made it stale.
    pub inputs: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RosterNode {
    pub gpus: usize,
    pub last_seen_ms: i64,
}

#[derive(Default)]
struct NodeSlot<'a> {
    reporting: BTreeSet<&'a str>,
    busy: BTreeSet<&'a str>,
    measured: BTreeSet<&'a str>,
    labelled: BTreeSet<&'a str>,
    capacity: Option<usize>,
}

/// Whether the GPU exporter says which GPUs are allocated. If not, the workloads have to.
pub fn names_pods(series: &[Series]) -> bool {
    series
        .iter()
        .any(|one| !one.labels.name().starts_with("kube_") && pod_of(&one.labels).is_some())
}

impl DaySummary {
    /// An empty summary of the day that starts at `start_ms`.
    pub fn after(previous: Option<&Self>, start_ms: i64) -> Self {
        let roster = previous.map(|day| day.roster.clone()).unwrap_or_default();
        Self { roster, until_ms: start_ms, ..Self::default() }
    }

    /// Counts the whole slots from `until_ms` to `end_ms`, by each series' last sample in each.
    pub fn add(
        &mut self,
        series: &[Series],
        names: &NodeNames,
        workloads: &[Workload],
        outages: &[Outage],
        end_ms: i64,
    ) {
        let start_ms = self.until_ms;
        let mut slots: Vec<BTreeMap<&str, NodeSlot>> = Vec::new();
        slots.resize_with(((end_ms - start_ms).max(0) / SLOT_MS) as usize, BTreeMap::new);
        for one in series {
            let labels = &one.labels;
            let to_percent =
                metric_catalog::identify(labels.name()).and_then(|name| match name.measurement {
                    Measurement::GpuUtilization => Some(name.scale),
                    Measurement::EngineActivity => Some(name.scale * 100.0),
                    _ => None,
                });
            let Some(node) = names.node_of(labels) else { continue };
            let is_gpus = counts_gpus(labels);
            let (gpu, has_pod) = (gpu_of(labels), pod_of(labels).is_some());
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
                slot.labelled.extend(has_pod.then_some(gpu));
                if let Some(percent) = to_percent.map(|scale| last.value * scale) {
                    slot.measured.insert(gpu);
                    slot.busy.extend((percent >= IDLE_BELOW_PERCENT).then_some(gpu));
                }
            }
        }
        for slot in &slots {
            self.until_ms += SLOT_MS;
            self.call_the_roll(slot);
            self.count(slot, workloads, outages);
        }
    }

    fn call_the_roll(&mut self, slot: &BTreeMap<&str, NodeSlot>) {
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
        // A silent cluster keeps all its nodes, as unknown.
        let nodes_are_listed = slot.values().any(|seen| seen.capacity.is_some());
        let forget_before_ms = self.until_ms - if nodes_are_listed { 0 } else { FORGET_AFTER_MS };
        self.roster.retain(|_, member| slot.is_empty() || member.last_seen_ms >= forget_before_ms);
    }

    fn count(
        &mut self,
        slot: &BTreeMap<&str, NodeSlot>,
        workloads: &[Workload],
        outages: &[Outage],
    ) {
        let (from_ms, to_ms, silent) =
            (self.until_ms - SLOT_MS, self.until_ms, NodeSlot::default());
        let mut requested: BTreeMap<&str, usize> = BTreeMap::new();
        for pod in workloads.iter().flat_map(|workload| &workload.pods) {
            if pod.from.0 <= to_ms && pod.to.0 > to_ms - SLOT_MS / 2 {
                *requested.entry(&pod.node).or_default() += pod.gpus;
            }
        }
        let outages: Vec<_> = outages
            .iter()
            .filter(|outage| outage.from_ms < to_ms && outage.to_ms > from_ms)
            .collect();
        for (node, member) in &self.roster {
            let seen = slot.get(node.as_str()).unwrap_or(&silent);
            let outages: Vec<_> = outages.iter().filter(|outage| outage.node == *node).collect();
            let edges = outages.iter().flat_map(|outage| [outage.from_ms, outage.to_ms]);
            let edges: BTreeSet<i64> =
                edges.chain([from_ms, to_ms]).map(|edge| edge.clamp(from_ms, to_ms)).collect();
            for (&start_ms, &end_ms) in edges.iter().zip(edges.iter().skip(1)) {
                let gpu_ms = |gpus: usize| gpus as i64 * (end_ms - start_ms);
                // A GPU that two incidents block is charged to the first in the list.
                let (mut blocked, mut down) = (BTreeSet::new(), 0);
                for outage in outages
                    .iter()
                    .filter(|outage| (outage.from_ms..outage.to_ms).contains(&start_ms))
                {
                    let more =
                        outage.gpu.as_deref().map_or(member.gpus, |gpu| blocked.insert(gpu).into());
                    let more = more.min(member.gpus - down);
                    *self.unavailable_by_blame.entry(outage.blame.clone()).or_default() +=
                        gpu_ms(more);
                    down += more;
                }
                let usable = member.gpus - down;
                let among = |gpus: &BTreeSet<&str>| gpus.difference(&blocked).count().min(usable);
                let available = among(&seen.reporting);
                let (allocated, idle) = match requested.get(node.as_str()) {
                    Some(&gpus) => (
                        gpus.min(available),
                        gpus.min(among(&seen.measured)).saturating_sub(among(&seen.busy)),
                    ),
                    None => (
                        among(&seen.labelled),
                        among(&(&(&seen.labelled & &seen.measured) - &seen.busy)),
                    ),
                };
                self.available += gpu_ms(available);
                self.unknown += gpu_ms(usable - available);
                self.allocated += gpu_ms(allocated);
                self.allocated_idle += gpu_ms(idle);
            }
        }
    }
}
