//! The kinds of fault that a node's signals can show.

use std::collections::BTreeMap;

use model::time::Time;

use crate::metric::Metric;
use crate::state::gpu::Gpu;
use crate::state::node::Node;
use crate::verdict::words;

words!(Check {
    KernelLog,
    GpuMetrics,
    Ecc,
    RowRemapping,
    PendingRemaps,
    XidCounts,
    Throttling,
    PcieReplays,
    Nvlink,
    GpuAddresses,
    Pods,
    Boots,
    Fabric,
    Conditions,
    Cordons,
    NodeEvents,
});

impl Check {
    /// Those that the node's signals have ever shown, and when they last did.
    pub(crate) fn of_node(node: &Node) -> BTreeMap<Self, Time> {
        let gpus = || node.gpus.values();
        let tracks = gpus().flat_map(|gpu| gpu.tracks.iter()).chain(node.tracks.iter());
        let by_series = tracks.filter_map(|track| {
            let check = match track.metric {
                Metric::Uncorrectable => Self::Ecc,
                Metric::RemapFailed | Metric::UncorrectablePages => Self::RowRemapping,
                Metric::RemapPending => Self::PendingRemaps,
                Metric::ClockReasons | Metric::ThermalViolation => Self::Throttling,
                Metric::PcieReplays => Self::PcieReplays,
                Metric::NvlinkErrors | Metric::NvlinkRecoveries => Self::Nvlink,
                Metric::PortState => Self::Fabric,
                // The agent and events write to these tracks too.
                Metric::Condition => return Some((Self::Conditions, node.listed_ms?)),
                Metric::Unschedulable => return Some((Self::Cordons, node.listed_ms?)),
                _ => return None,
            };
            Some((check, track.last().0))
        });
        let gpus_ms = gpus().map(Gpu::last_ms).max();
        let others = [
            (Self::KernelLog, node.kernel.arrived_ms.or(node.kernel.heard_ms)),
            (Self::GpuMetrics, node.gpu_scrapes.last_ms()),
            (Self::XidCounts, gpus_ms.filter(|_| gpus().any(|gpu| gpu.counts_xids))),
            (Self::XidCounts, node.agent.scrapes.last_ms().and(node.kernel.heartbeat_ms)),
            (Self::GpuAddresses, gpus_ms.filter(|_| gpus().all(|gpu| gpu.pci.is_some()))),
            (Self::Pods, gpus_ms.filter(|_| gpus().any(|gpu| !gpu.pods.is_empty()))),
            (Self::Pods, node.listed_ms.or(gpus_ms).filter(|_| !node.allocations.is_empty())),
            (Self::Boots, node.boots.latest_ms().and(node.host_scrapes.last_ms())),
            (Self::NodeEvents, node.has_events.then_some(0)),
        ];
        let mut checks = BTreeMap::new();
        for (check, time_ms) in
            by_series.chain(others.into_iter().filter_map(|(check, ms)| Some((check, ms?))))
        {
            let last = checks.entry(check).or_insert(Time(0));
            *last = Time(time_ms).max(*last);
        }
        checks
    }
}
