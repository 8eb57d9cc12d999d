//! Which faults a cluster's signals cannot show, and how to change that.

use model::time::{SECOND_MS, Time};
use model::{Signal, TriageSettings};
use serde::Serialize;
use utoipa::ToSchema;

pub use crate::check::Check;
use crate::inventory::NodeFacts;
use crate::verdict::words;
use crate::watch::EVENTS_SILENT_MS;

/// dcgm-exporter's default fields and those that triage needs. A custom list replaces the default one.
pub const DCGM_COUNTERS: &str = include_str!("../catalog/dcgm-counters.csv");

words!(CoverageState {
    Covered,
    Partial,
    /// Its signals used to arrive, and nothing shows that they still can.
    Stale,
    Missing,
});

const HAS_STOPPED: &str =
    "Its signals have stopped arriving from some or all nodes. Check their exporter or shipper.";

/// Where a check is expected.
#[derive(PartialEq)]
enum Applicability {
    GpuNodes,
    /// And [`DCGM_COUNTERS`] is the fix.
    NvidiaNodes,
    Cluster,
}

const ADD_FIELDS: &str = "Give dcgm-exporter the list in `dcgm_counters` (`fleetwatch cluster coverage ID \
    --dcgm-counters`) with its -f flag. It holds the default fields too, since a custom list replaces them.";

#[rustfmt::skip]
const CHECKS: &[(Check, Applicability, &str, &str)] = &[
    (Check::KernelLog, Applicability::GpuNodes, "Xids, SXids, and PCIe, network, drive, lockup, OOM and machine-check faults",
     "Run the dmesg DaemonSet and ship its logs, or name your kernel logs in the cluster's triage.kernel_streams."),
    (Check::GpuMetrics, Applicability::GpuNodes, "missing and hot GPUs, and that a GPU works again after a reboot",
     "Run dcgm-exporter or AMD's device-metrics-exporter on every GPU node, and scrape it."),
    (Check::Ecc, Applicability::GpuNodes, "uncorrectable memory errors, ECC creep and GPU resets", ADD_FIELDS),
    (Check::RowRemapping, Applicability::NvidiaNodes, "remapped rows and remap failures", ADD_FIELDS),
    (Check::PendingRemaps, Applicability::NvidiaNodes, "GPUs that are owed a reset", ADD_FIELDS),
    (Check::XidCounts, Applicability::NvidiaNodes, "repeats of one Xid where kernel logs are missing", ADD_FIELDS),
    (Check::Throttling, Applicability::NvidiaNodes, "GPUs slowed by heat or a power brake", ADD_FIELDS),
    (Check::PcieReplays, Applicability::NvidiaNodes, "noisy PCIe links", ADD_FIELDS),
    (Check::Nvlink, Applicability::NvidiaNodes, "noisy NVLinks, on GPUs that have them", ADD_FIELDS),
    (Check::GpuAddresses, Applicability::NvidiaNodes, "which GPU a kernel line is about",
     "Upgrade dcgm-exporter to 3.3.7-3.5.0 or later, which adds the pci_bus_id label."),
    (Check::Boots, Applicability::GpuNodes, "reboots, which resolve incidents and tell a new fault from a replayed line",
     "Run node-exporter on every GPU node, and keep node_boot_time_seconds."),
    (Check::Fabric, Applicability::GpuNodes, "InfiniBand and RoCE ports that are down, flapping or noisy, on nodes that have them",
     "Run node-exporter with --collector.infiniband and the host's /sys."),
    (Check::Conditions, Applicability::GpuNodes, "nodes that are not ready, and failed health checks other than the agent's",
     "Scrape kube-state-metrics, and keep kube_node_status_condition."),
    (Check::Cordons, Applicability::GpuNodes, "repairs, during which a node does not page again",
     "Scrape kube-state-metrics, and keep kube_node_spec_unschedulable and kube_node_spec_taint."),
    (Check::Pods, Applicability::Cluster, "the pods that a fault hits (an idle cluster shows none)",
     "Set DCGM_EXPORTER_KUBERNETES=true, or keep kube_pod_container_resource_limits."),
    (Check::NodeEvents, Applicability::Cluster, "node problems and reboots that only Kubernetes records",
     "Ship core/v1 events with the Collector's k8sobjects receiver."),
];

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Coverage {
    pub checks: Vec<CheckCoverage>,
    /// The field list to give dcgm-exporter, when a check needs it.
    pub dcgm_counters: Option<&'static str>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CheckCoverage {
    pub id: Check,
    pub detects: &'static str,
    pub state: CoverageState,
    /// The nodes that it works on now, or 1 for a check of the whole cluster.
    pub covered: usize,
    pub expected: usize,
    /// When it last worked on any node.
    pub last_seen_at: Option<Time>,
    pub fix: Option<&'static str>,
}

impl Coverage {
    /// `accepted_at` tells when any record of a signal last came from the cluster.
    pub fn of(
        nodes: &[NodeFacts],
        settings: &TriageSettings,
        accepted_at: impl Fn(Signal) -> Option<Time>,
        now_ms: i64,
    ) -> Self {
        let nodes: Vec<_> = nodes.iter().filter(|node| !node.has_left).collect();
        let seen_at = |node: &NodeFacts, check: Check| {
            let own = node
                .checks
                .get(&check)
                .map(|_| node.checked_at.get(&check).copied().or(node.last_seen_at))?;
            match check {
                // A kernel may be quiet for weeks. Other logs show that its lines could arrive.
                Check::KernelLog if !node.is_kernel_log_silent => {
                    own.max(accepted_at(Signal::Logs))
                }
                Check::NodeEvents => accepted_at(Signal::Events),
                _ => own,
            }
        };
        // Until something says which nodes have GPUs, any of them may.
        let any_gpus = nodes.iter().any(|node| node.gpu_count > 0);
        let gpu_nodes = || nodes.iter().filter(|node| node.gpu_count > 0 || !any_gpus);
        let only_amd = any_gpus && gpu_nodes().all(|node| node.is_amd);
        let mut checks = Vec::new();
        for (id, on, detects, fix) in
            CHECKS.iter().filter(|(_, on, ..)| *on != Applicability::NvidiaNodes || !only_amd)
        {
            let expected: Vec<_> = gpu_nodes()
                .filter(|node| *on != Applicability::NvidiaNodes || !node.is_amd)
                .collect();
            let mut seen: Vec<_> = expected.iter().map(|node| seen_at(node, *id)).collect();
            if *on == Applicability::Cluster {
                seen = vec![nodes.iter().filter_map(|node| seen_at(node, *id)).max()];
            }
            let limit_ms = match id {
                Check::NodeEvents => EVENTS_SILENT_MS,
                _ => i64::from(settings.silent_after_seconds) * SECOND_MS,
            };
            let (expected, ever) = (seen.len(), seen.iter().flatten().count());
            let covered = seen.iter().flatten().filter(|at| now_ms - at.0 <= limit_ms).count();
            let state = match covered {
                0 if ever > 0 => CoverageState::Stale,
                0 => CoverageState::Missing,
                _ if covered < expected => CoverageState::Partial,
                _ => CoverageState::Covered,
            };
            let for_amd = "Add the GPU_ECC_* fields to the exporter's GPUConfig.Fields.";
            let fix = if only_amd && *id == Check::Ecc { for_amd } else { fix };
            let fix = if ever > 0 && ever == expected { HAS_STOPPED } else { fix };
            let fix = (state != CoverageState::Covered).then_some(fix);
            let last_seen_at = seen.into_iter().flatten().max();
            checks.push(CheckCoverage {
                id: *id,
                detects,
                state,
                covered,
                expected,
                last_seen_at,
                fix,
            });
        }
        let needs_fields = checks.iter().any(|check| check.fix == Some(ADD_FIELDS));
        Self { checks, dcgm_counters: needs_fields.then_some(DCGM_COUNTERS) }
    }
}
