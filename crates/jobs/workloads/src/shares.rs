//! How much of a card a pod's limit is, where cards are time-sliced, cut by MIG or shared by memory.

use std::collections::{BTreeMap, BTreeSet};

use metric_catalog::Measurement;
use model::{Labels, Series};

use crate::identity::{NodeNames, gpu_of, is_reading};
use crate::{Placement, Workload, rounded};

const ALLOCATABLE: &str = "kube_node_status_allocatable";
const MIG_PREFIX: &str = "nvidia_com_mig_";

/// The series whose samples [`GpuShares::learn`] reads.
pub const CAPACITY_METRICS: [&str; 2] = ["kube_node_status_capacity", ALLOCATABLE];

/// Every card has a series of one of these.
pub fn card_metrics() -> Vec<&'static str> {
    metric_catalog::names([Measurement::GpuUtilization, Measurement::Power])
}

/// Whether a resource, as kube-state-metrics spells it, is a card or a part of one.
pub(crate) fn is_gpu_resource(resource: &str) -> bool {
    resource.trim_end_matches("_shared").ends_with("_com_gpu")
        || resource.starts_with(MIG_PREFIX)
        || resource == "aliyun_com_gpu_mem"
}

#[derive(Debug, Default)]
struct Node {
    cards: BTreeSet<String>,
    /// Where the model's name tells it.
    card_gb: Option<f64>,
    /// These two are by resource.
    capacity: BTreeMap<String, f64>,
    allocatable: BTreeMap<String, f64>,
}

impl Node {
    /// The part of a card that one unit is, if that is known.
    fn share(&self, resource: &str) -> Option<f64> {
        if let Some(profile) = resource.strip_prefix(MIG_PREFIX) {
            return mig_share(profile, self.card_gb);
        }
        let (cards, capacity) = (self.cards.len() as f64, self.capacity.get(resource));
        // A failed card leaves what is allocatable, and stays in the capacity.
        let fits = self.allocatable.get(resource).is_some_and(|units| *units <= cards);
        match capacity.filter(|_| cards > 0.0 && !fits) {
            Some(units) => Some(1.0 / (units / cards).round().max(1.0)),
            None => resource.ends_with("_com_gpu").then_some(1.0),
        }
    }
}

/// The share of a card's memory that a profile such as `3g_40gb` has.
fn mig_share(profile: &str, card_gb: Option<f64>) -> Option<f64> {
    let (slices, memory) = profile.split_once("g_")?;
    let gb: f64 = memory.split_once("gb")?.0.parse().ok()?;
    // Most cards have seven slices of compute and eight of memory.
    let eighths = match slices {
        "1" => 1.0,
        "2" => 2.0,
        "3" | "4" => 4.0,
        _ => 8.0,
    };
    Some(card_gb.map_or(eighths / 8.0, |whole| (gb / whole).min(1.0)))
}

/// Such as the 80 of `NVIDIA A100-SXM4-80GB`.
fn card_gb(model: &str) -> Option<f64> {
    let sizes = model.split([' ', '-']).filter_map(|word| word.strip_suffix("GB"));
    sizes.filter_map(|size| size.parse::<u16>().ok()).find(|gb| *gb > 0).map(f64::from)
}

/// What each of a cluster's nodes makes of its cards.
#[derive(Debug, Default)]
pub struct GpuShares(BTreeMap<String, Node>);

impl GpuShares {
    /// `cards` should reach back further than `capacities`, since a card that has gone silent is still there.
    pub fn learn<'a>(
        capacities: &[Series],
        cards: impl IntoIterator<Item = &'a Labels>,
        names: &NodeNames,
    ) -> Self {
        let mut nodes = BTreeMap::<String, Node>::new();
        for labels in cards {
            let (Some(node), Some(gpu)) = (names.node_of(labels), gpu_of(labels)) else { continue };
            let node = nodes.entry(node.to_owned()).or_default();
            node.cards.insert(gpu.to_owned());
            node.card_gb = node.card_gb.or_else(|| card_gb(labels.get("modelName")?));
        }
        for one in capacities {
            let values = one.samples.iter().rev().map(|sample| sample.value);
            let units = values.filter(|value| is_reading(*value)).find(|value| *value > 0.0);
            let (Some(node), Some(resource), Some(units)) =
                (names.node_of(&one.labels), one.labels.get("resource"), units)
            else {
                continue;
            };
            let node = nodes.entry(node.to_owned()).or_default();
            let offered = match one.labels.name() {
                ALLOCATABLE => &mut node.allocatable,
                _ => &mut node.capacity,
            };
            offered.insert(resource.to_owned(), units);
        }
        Self(nodes)
    }

    /// What the pods that [`Workload::gpus`] counts hold, in cards.
    pub fn allocated(&self, workload: &Workload) -> f64 {
        rounded(workload.holders().into_iter().map(|pod| self.held_by(pod)).sum(), 4)
    }

    /// Without limits whose size is known, it holds the cards that name it.
    fn held_by(&self, pod: &Placement) -> f64 {
        let unknown = Node::default();
        let node = self.0.get(&pod.node).unwrap_or(&unknown);
        let parts =
            pod.limits.iter().filter_map(|((_, name), units)| Some(node.share(name)? * units));
        parts.reduce(|sum, part| sum + part).unwrap_or(pod.gpus as f64)
    }
}
