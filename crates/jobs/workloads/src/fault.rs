//! What triage's findings mean for a job.

use crate::StallVerdict;

#[derive(Debug, Clone)]
pub struct KnownFault {
    pub incident: i64,
    pub node: String,
    pub gpu: Option<String>,
    /// It stops the node's other GPUs too.
    pub whole_node: bool,
    pub verdict: StallVerdict,
    /// The node has stopped answering.
    pub is_down: bool,
    /// A job on it cannot go on.
    pub fatal: bool,
    pub first_ms: i64,
    pub summary: String,
}

pub(crate) fn is_fatal_xid(code: u32) -> bool {
    ![13, 31, 43, 45].contains(&code)
}

/// Health checks name their conditions after what they check.
pub fn verdict_of_condition(condition: &str) -> StallVerdict {
    let condition = condition.to_ascii_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| condition.contains(word));
    if mentions(&[
        "rdma",
        "mlx5",
        "roce",
        "hca",
        "netlink",
        "efa",
        "nicfw",
        "infiniband",
        "networkunavailable",
    ]) {
        StallVerdict::Fabric
    } else if mentions(&["nfs", "mount", "nvme", "disk", "filesystem"]) {
        StallVerdict::Storage
    } else if condition == "ready" || mentions(&["gpu", "dcgm", "nvlink", "pcie", "amd-", "kernel"])
    {
        StallVerdict::Hardware
    } else {
        StallVerdict::NoEvidence
    }
}
