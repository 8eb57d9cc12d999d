//! What triage knows of a node, for people to read.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use model::time::{HOUR_MS, Time};
use model::{Labels, TriageSettings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::Xxh3;

use crate::check::Check;
use crate::findings::{repairs, trend};
use crate::incidents::{Hardware, Pod, Repair, RepairState, Trend};
use crate::metric::Metric;
use crate::state::node::Node;
use crate::state::versions::ComponentVersion;
use crate::verdict::{Pci, words};

words!(
    /// From best to worst. Silence is `unknown`.
    Health { Healthy, Unknown, Warning, Critical, Repair }
);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeFacts {
    /// When the node itself last reported.
    pub last_seen_at: Option<Time>,
    pub booted_at: Option<Time>,
    pub repair: Option<Repair>,
    /// Those that are bad now.
    pub conditions: Vec<String>,
    pub gpus: Vec<GpuFacts>,
    /// By its exporter, or else by Kubernetes.
    pub gpu_count: u32,
    pub is_amd: bool,
    /// What its signals can show.
    pub checks: BTreeSet<Check>,
    /// When each last could.
    #[serde(default)]
    pub checked_at: BTreeMap<Check, Time>,
    /// Its kernel log should have sent something, and has not.
    #[serde(default)]
    pub is_kernel_log_silent: bool,
    /// It was scaled down.
    #[serde(default)]
    pub has_left: bool,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub agent_seen_at: Option<Time>,
    #[serde(default)]
    pub boot_id: Option<String>,
    #[serde(default)]
    pub versions: BTreeSet<ComponentVersion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GpuFacts {
    pub uuid: String,
    pub pci: Option<Pci>,
    #[serde(flatten)]
    pub hardware: Hardware,
    pub first_seen_at: Option<Time>,
    pub last_seen_at: Option<Time>,
    pub pods: Vec<Pod>,
    pub corrected_errors: Option<Trend>,
    pub remapped_rows: Option<Trend>,
}

impl NodeFacts {
    pub(crate) fn of(node: &Node, settings: &TriageSettings, now_ms: i64) -> Self {
        let rows = [Metric::CorrectableRows, Metric::UncorrectableRows];
        let mut gpus: Vec<_> = (node.present_gpus())
            .map(|(uuid, gpu)| GpuFacts {
                uuid: uuid.clone(),
                pci: gpu.pci,
                hardware: gpu.hardware.clone(),
                first_seen_at: Some(gpu.first_ms()).filter(|ms| *ms < i64::MAX).map(Time),
                last_seen_at: gpu.seen.last_ms().map(Time),
                pods: gpu.pods_now().cloned().collect(),
                corrected_errors: trend(&gpu.tracks, &[Metric::Correctable]),
                remapped_rows: rows.iter().filter_map(|rows| trend(&gpu.tracks, &[*rows])).reduce(
                    |a, b| Trend {
                        day: a.day.saturating_add(b.day),
                        week: a.week.saturating_add(b.week),
                        month: a.month.saturating_add(b.month),
                        total: a.total.saturating_add(b.total),
                    },
                ),
            })
            .collect();
        gpus.sort_by_key(|gpu| {
            (gpu.hardware.index.as_ref().and_then(|index| index.parse::<u32>().ok()), gpu.pci)
        });
        let checked_at = Check::of_node(node);
        Self {
            last_seen_at: node.heard_ms().map(Time),
            booted_at: node.boots.latest_ms().map(Time),
            repair: current_repair(node, settings, now_ms),
            conditions: bad_conditions(node).map(str::to_owned).collect(),
            gpus,
            gpu_count: node.gpu_count(),
            is_amd: node.gpus.values().any(|gpu| gpu.is_amd),
            checks: checked_at.keys().copied().collect(),
            checked_at,
            is_kernel_log_silent: (node.cases.iter())
                .any(|case| case.is_open() && case.summary.cause.is("node.kernel_log_silent")),
            has_left: node.has_left,
            labels: node.labels.clone(),
            agent_seen_at: node.agent.scrapes.last_ms().map(Time),
            boot_id: node.agent.boot_id.clone(),
            versions: versions(node),
        }
    }
}

fn current_repair(node: &Node, settings: &TriageSettings, now_ms: i64) -> Option<Repair> {
    let last = repairs::periods(node, settings).pop()?;
    (last.state != RepairState::Restored).then(|| last.view(settings, now_ms))
}

fn bad_conditions(node: &Node) -> impl Iterator<Item = &str> {
    let tracks = node.tracks.of(Metric::Condition).filter(|track| track.ever_set());
    let bad = tracks.filter(|track| {
        node.listed_spans(track).last().is_some_and(|span| span.ended_ms.is_none())
    });
    BTreeSet::from_iter(bad.map(|track| track.detail.as_str())).into_iter()
}

/// Without an agent, the GPU exporter gives the driver's.
fn versions(node: &Node) -> BTreeSet<ComponentVersion> {
    let mut versions: BTreeSet<_> = node.versions.current().cloned().collect();
    if !versions.iter().any(|known| known.component == "driver") {
        let drivers = node.present_gpus().filter_map(|(_, gpu)| gpu.hardware.driver.clone());
        versions.extend(drivers.map(|version| ComponentVersion {
            component: "driver".into(),
            model: String::new(),
            version,
        }));
    }
    versions
}

impl Node {
    /// Returns whether its facts have changed in a way that readers should see at once.
    pub(crate) fn note_inventory(&mut self, settings: &TriageSettings) -> bool {
        let mut hasher = Xxh3::new();
        for (uuid, gpu) in &self.gpus {
            let Hardware { index, model, driver, serial } = &gpu.hardware;
            (uuid, gpu.pci, index, model, driver, serial, gpu.seen.resumed_ms()).hash(&mut hasher);
            // So that a GPU's history says to the hour when it left.
            (gpu.last_ms() / HOUR_MS, gpu.removed_ms()).hash(&mut hasher);
            gpu.pods_now().for_each(|pod| pod.hash(&mut hasher));
        }
        bad_conditions(self).for_each(|name| name.hash(&mut hasher));
        (self.boots.latest_ms(), self.host_scrapes.resumed_ms(), self.gpu_capacity)
            .hash(&mut hasher);
        (current_repair(self, settings, 0), &self.labels, self.has_left, self.removed_ms())
            .hash(&mut hasher);
        (self.agent.scrapes.resumed_ms(), &self.agent.boot_id, versions(self)).hash(&mut hasher);
        Check::of_node(self).keys().for_each(|check| check.hash(&mut hasher));
        std::mem::replace(&mut self.inventory_digest, hasher.finish()) != hasher.finish()
    }
}
