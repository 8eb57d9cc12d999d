//! The kinds of fault that a node's signals can show.

use std::collections::BTreeSet;

use crate::metric::Metric;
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
    pub(crate) fn of_node(node: &Node) -> BTreeSet<Self> {
        let gpus = || node.gpus.values();
        let tracks = gpus().flat_map(|gpu| gpu.tracks.iter()).chain(node.tracks.iter());
        let by_series = tracks.filter_map(|track| match track.metric {
            Metric::Uncorrectable => Some(Self::Ecc),
            Metric::RemapFailed | Metric::UncorrectablePages => Some(Self::RowRemapping),
            Metric::RemapPending => Some(Self::PendingRemaps),
            Metric::ClockReasons | Metric::ThermalViolation => Some(Self::Throttling),
            Metric::PcieReplays => Some(Self::PcieReplays),
            Metric::NvlinkErrors | Metric::NvlinkRecoveries => Some(Self::Nvlink),
            Metric::PortState => Some(Self::Fabric),
            Metric::Condition => node.listed_ms.and(Some(Self::Conditions)),
            Metric::Unschedulable => node.listed_ms.and(Some(Self::Cordons)),
            _ => None,
        });
        let others = [
            (Self::KernelLog, node.kernel.heard_ms.is_some()),
            (Self::GpuMetrics, gpus().any(|gpu| gpu.has_heartbeat)),
            (Self::XidCounts, gpus().any(|gpu| gpu.counts_xids)),
            (Self::GpuAddresses, gpus().next().is_some() && gpus().all(|gpu| gpu.pci.is_some())),
            (Self::Pods, !node.allocations.is_empty() || gpus().any(|gpu| !gpu.pods.is_empty())),
            (Self::Boots, node.boots.latest_ms().is_some()),
            (Self::NodeEvents, node.has_events),
        ];
        by_series
            .chain(others.into_iter().filter(|(_, has)| *has).map(|(check, _)| check))
            .collect()
    }
}
