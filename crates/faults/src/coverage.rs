//! Which faults a cluster's signals cannot show, and how to change that.

use std::collections::BTreeMap;

use model::time::{SECOND_MS, Time};
use model::{Labels, Signal, TriageSettings};
use serde::Serialize;
use utoipa::ToSchema;

use crate::ComponentVersion;
pub use crate::check::Check;
use crate::dcgm_counters;
use crate::inventory::NodeFacts;
use crate::verdict::words;
use crate::versions::KUBELET;
use crate::watch::EVENTS_SILENT_MS;

words!(CoverageState {
    Covered,
    Partial,
    /// Its signals used to arrive, and nothing shows that they still can.
    Stale,
    Missing,
});

const HAS_STOPPED: &str =
    "Its signals have stopped arriving from some or all nodes. Check their exporter or shipper.";

words!(
    /// What an install must deliver, each by its own way.
    Source { GpuMetrics, KubernetesState, NodeMetrics, KernelLines, Events }
);

const NODES_NAMED: usize = 20;

/// Where a check is expected.
#[derive(PartialEq)]
enum Applicability {
    GpuNodes,
    NvidiaNodes,
    KubernetesNodes,
    KubernetesCluster,
}

const ADD_FIELDS: &str = "Run fleetwatch-agent, or give dcgm-exporter the list of `fleetwatch cluster coverage ID \
    --dcgm-counters`. With the GPU Operator, put it in a ConfigMap under the key dcgm-metrics.csv, and name that in \
    dcgmExporter.config.name. Otherwise use the exporter's -f flag.";
const FOR_HOSTS: &str = "Install fleetwatch-agent on those hosts, and see `systemctl status fleetwatch-agent` and \
    `fleetwatch-agent check` where it runs already.";
const NFS_HINT: &str = "The NFS panels, the rule NfsSlow and slow NFS in stall verdicts need node-exporter with \
    --collector.mountstats, which is off by default.";
const LABELS_HINT: &str = "Jobs of Volcano, JobSet, LeaderWorkerSet, Ray and KServe need kube-state-metrics with \
    --metric-labels-allowlist, and the pod panels need it scraped with honor_labels. `fleetwatch cluster snippets ID` has both.";

#[rustfmt::skip]
const CHECKS: &[(Check, Applicability, &str, &str)] = &[
    (Check::KernelLog, Applicability::GpuNodes, "Xids, SXids, and PCIe, network, drive, lockup, OOM and machine-check faults",
     "Run fleetwatch-agent on every GPU node, or name your kernel logs in the cluster's triage.kernel_streams."),
    (Check::GpuMetrics, Applicability::GpuNodes, "missing and hot GPUs, and that a GPU works again after a reboot",
     "Run fleetwatch-agent on every GPU node, or scrape dcgm-exporter or AMD's device-metrics-exporter."),
    (Check::Ecc, Applicability::GpuNodes, "uncorrectable memory errors, ECC creep and GPU resets", ADD_FIELDS),
    (Check::RowRemapping, Applicability::NvidiaNodes, "remapped rows and remap failures", ADD_FIELDS),
    (Check::PendingRemaps, Applicability::NvidiaNodes, "GPUs that are owed a reset", ADD_FIELDS),
    (Check::XidCounts, Applicability::NvidiaNodes, "repeats of one Xid where kernel logs are missing", ADD_FIELDS),
    (Check::Throttling, Applicability::NvidiaNodes, "GPUs slowed by heat or a power brake", ADD_FIELDS),
    (Check::PcieReplays, Applicability::NvidiaNodes, "noisy PCIe links", ADD_FIELDS),
    (Check::Nvlink, Applicability::NvidiaNodes, "noisy NVLinks, on GPUs that have them", ADD_FIELDS),
    (Check::GpuAddresses, Applicability::NvidiaNodes, "which GPU a kernel line is about",
     "Run fleetwatch-agent, or upgrade dcgm-exporter to 3.3.7-3.5.0 or later, which adds the pci_bus_id label."),
    (Check::Boots, Applicability::GpuNodes, "reboots, which resolve incidents and tell a new fault from a replayed line",
     "Run fleetwatch-agent on every GPU node, or scrape node-exporter and keep node_boot_time_seconds."),
    (Check::Fabric, Applicability::GpuNodes, "InfiniBand and RoCE ports that are down, flapping or noisy, on nodes that have them",
     "Run fleetwatch-agent, or node-exporter with --collector.infiniband and the host's /sys."),
    (Check::Conditions, Applicability::KubernetesNodes, "nodes that are not ready, and failed health checks other than the agent's",
     "Scrape kube-state-metrics, and keep kube_node_status_condition. With the bundle, its namespace must be in NAMESPACES."),
    (Check::Cordons, Applicability::KubernetesNodes, "repairs, during which a node does not page again",
     "Scrape kube-state-metrics, and keep kube_node_spec_unschedulable and kube_node_spec_taint."),
    (Check::Pods, Applicability::KubernetesCluster, "the pods that a fault hits (an idle cluster shows none)",
     "With the bundle, list the jobs' namespaces in WORKLOAD_NAMESPACES. Otherwise keep kube_pod_container_resource_limits."),
    (Check::NodeEvents, Applicability::KubernetesCluster, "node problems and reboots that only Kubernetes records",
     "Ship events about nodes with the Collector's k8sobjects receiver. `./install.sh --verify` causes one."),
];

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Coverage {
    pub checks: Vec<CheckCoverage>,
    /// The field list to give dcgm-exporter, when a check needs it.
    pub dcgm_counters: Option<&'static str>,
    /// The nodes whose agent reports now.
    pub agents: usize,
    /// Exporters' settings that no fault needs, and that other features do.
    pub hints: Vec<&'static str>,
    /// The names and labels of the nodes where a fault should page.
    #[serde(skip)]
    pub gpu_nodes: Vec<(String, Labels)>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CheckCoverage {
    pub id: Check,
    /// The source whose arrival this check proves.
    pub source: Option<Source>,
    pub detects: &'static str,
    pub state: CoverageState,
    /// The nodes that it works on now, or 1 for a check of the whole cluster.
    pub covered: usize,
    pub expected: usize,
    /// The first 20 that it does not work on.
    pub missing_nodes: Vec<String>,
    /// When it last worked on any node.
    pub last_seen_at: Option<Time>,
    pub fix: Option<&'static str>,
}

impl Check {
    fn source(self) -> Option<Source> {
        Some(match self {
            Self::GpuMetrics => Source::GpuMetrics,
            Self::Conditions => Source::KubernetesState,
            Self::Boots => Source::NodeMetrics,
            Self::KernelLog => Source::KernelLines,
            Self::NodeEvents => Source::Events,
            _ => return None,
        })
    }

    fn seen_at(
        self,
        node: &NodeFacts,
        accepted_at: impl Fn(Signal) -> Option<Time>,
    ) -> Option<Time> {
        let own = node
            .checks
            .get(&self)
            .map(|_| node.checked_at.get(&self).copied().or(node.last_seen_at));
        match self {
            // An agent looks for this hardware, so the node has none if it reports none.
            Self::Nvlink | Self::Fabric => own.flatten().max(node.agent_seen_at),
            // A kernel may be quiet for weeks. Without an agent's heartbeat, other logs show that its lines could arrive.
            Self::KernelLog if !node.is_kernel_log_silent && node.agent_seen_at.is_none() => {
                own?.max(accepted_at(Signal::Logs))
            }
            Self::NodeEvents => own.and(accepted_at(Signal::Events)),
            _ => own?,
        }
    }
}

fn is_in_kubernetes(node: &NodeFacts) -> bool {
    node.versions.iter().any(|version| version.component == KUBELET)
        || [Check::Conditions, Check::NodeEvents].iter().any(|check| node.checks.contains(check))
}

/// Adds the nodes that Kubernetes lists as having GPUs, whether or not they have been heard of.
pub fn with_listed(
    nodes: Vec<(String, NodeFacts)>,
    listed: Vec<String>,
) -> Vec<(String, NodeFacts)> {
    let mut nodes = BTreeMap::from_iter(nodes);
    for name in listed {
        let node = nodes.entry(name).or_default();
        (node.gpu_count, node.has_left) = (node.gpu_count.max(1), false);
        node.versions
            .insert(ComponentVersion { component: KUBELET.into(), ..ComponentVersion::default() });
    }
    nodes.into_iter().collect()
}

impl Coverage {
    /// `accepted_at` tells when any record of a signal last came from the cluster.
    pub fn of(
        nodes: &[(String, NodeFacts)],
        settings: &TriageSettings,
        accepted_at: impl Fn(Signal) -> Option<Time>,
        now_ms: i64,
    ) -> Self {
        use Applicability::*;
        let nodes: Vec<_> = nodes.iter().filter(|(_, node)| !node.has_left).collect();
        // Until something says which nodes have GPUs, any of them may.
        let any_gpus = nodes.iter().any(|(_, node)| node.gpu_count > 0);
        let gpu_nodes = || nodes.iter().filter(|(_, node)| node.gpu_count > 0 || !any_gpus);
        let only_amd = any_gpus && gpu_nodes().all(|(_, node)| node.is_amd);
        let is_host = |node: &NodeFacts| node.agent_seen_at.is_some() && !is_in_kubernetes(node);
        let on_hosts = nodes.iter().any(|(_, node)| is_host(node))
            && !nodes.iter().any(|(_, node)| is_in_kubernetes(node));
        let silent_ms = i64::from(settings.silent_after_seconds) * SECOND_MS;
        let applies = |on: &Applicability| match on {
            GpuNodes => true,
            NvidiaNodes => !only_amd,
            KubernetesNodes | KubernetesCluster => !on_hosts,
        };
        let mut checks = Vec::new();
        for (id, on, detects, fix) in CHECKS.iter().filter(|(_, on, ..)| applies(on)) {
            let expected = gpu_nodes().filter(|(_, node)| match on {
                NvidiaNodes => !node.is_amd,
                KubernetesNodes => !is_host(node),
                GpuNodes | KubernetesCluster => true,
            });
            let mut seen: Vec<_> =
                expected.map(|(name, node)| (Some(name), id.seen_at(node, &accepted_at))).collect();
            if *on == KubernetesCluster {
                seen = vec![(
                    None,
                    nodes.iter().filter_map(|(_, node)| id.seen_at(node, &accepted_at)).max(),
                )];
            }
            let limit_ms = if *id == Check::NodeEvents { EVENTS_SILENT_MS } else { silent_ms };
            let missing =
                || seen.iter().filter(|(_, at)| at.is_none_or(|at| now_ms - at.0 > limit_ms));
            let (expected, ever) = (seen.len(), seen.iter().filter(|(_, at)| at.is_some()).count());
            let covered = expected - missing().count();
            let state = match covered {
                0 if ever > 0 => CoverageState::Stale,
                0 => CoverageState::Missing,
                _ if covered < expected => CoverageState::Partial,
                _ => CoverageState::Covered,
            };
            let fix = match id {
                _ if on_hosts => FOR_HOSTS,
                _ if ever > 0 && ever == expected => HAS_STOPPED,
                Check::Ecc if only_amd => {
                    "Run fleetwatch-agent, or add the GPU_ECC_* fields to the exporter's GPUConfig.Fields."
                }
                _ => fix,
            };
            checks.push(CheckCoverage {
                id: *id,
                source: id.source(),
                detects,
                state,
                covered,
                expected,
                missing_nodes: missing()
                    .filter_map(|(name, _)| name.cloned())
                    .take(NODES_NAMED)
                    .collect(),
                last_seen_at: seen.iter().filter_map(|(_, at)| *at).max(),
                fix: (state != CoverageState::Covered).then_some(fix),
            });
        }
        let needs_fields = checks.iter().any(|check| check.fix == Some(ADD_FIELDS));
        let reports =
            |node: &NodeFacts| node.agent_seen_at.is_some_and(|at| now_ms - at.0 <= silent_ms);
        Self {
            checks,
            dcgm_counters: needs_fields.then_some(dcgm_counters::COMMON),
            agents: nodes.iter().filter(|(_, node)| reports(node)).count(),
            hints: if on_hosts { vec![NFS_HINT] } else { vec![NFS_HINT, LABELS_HINT] },
            gpu_nodes: gpu_nodes()
                .map(|(name, node)| (name.clone(), node.labels.clone()))
                .collect(),
        }
    }
}
