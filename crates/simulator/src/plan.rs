//! What a simulated cluster is made of, and what can happen to it.

use std::ops::Range;

use model::time::{MINUTE_MS, SECOND_MS};

use crate::{NodeKind, Share};

/// On the nodes that train.
pub const GPUS_PER_NODE: usize = 8;

#[derive(Debug, Clone)]
pub struct ClusterPlan {
    pub id: String,
    pub customer: String,
    pub nodes: usize,
    /// By node. Those past its end are H100 nodes.
    pub kinds: Vec<NodeKind>,
    pub seed: u64,
    pub start_ms: i64,
    /// For node-exporter and kube-state-metrics. It is rounded up to a multiple of `dcgm_scrape_ms`.
    pub scrape_ms: i64,
    pub dcgm_scrape_ms: i64,
    /// The most by which a scrape is late.
    pub jitter_ms: usize,
    pub exporters: Exporters,
    /// Free nodes get random jobs, and harmless things happen: applications' Xids, OOM kills, `dmesg` restarts.
    pub busy: bool,
    /// Jobs ship logs and traces of their own.
    pub applications: bool,
    /// Slurm runs it, and not Kubernetes.
    pub slurm: bool,
}

impl ClusterPlan {
    /// An idle cluster with every exporter, scraped every 30 s.
    pub fn new(id: &str, nodes: usize, seed: u64, start_ms: i64) -> Self {
        Self {
            id: id.to_owned(),
            customer: id.to_owned(),
            nodes,
            seed,
            start_ms,
            scrape_ms: 30 * SECOND_MS,
            dcgm_scrape_ms: 30 * SECOND_MS,
            jitter_ms: 8,
            exporters: Exporters::ALL,
            busy: false,
            kinds: Vec::new(),
            applications: false,
            slurm: false,
        }
    }

    pub fn scraped_every(self, interval_ms: i64) -> Self {
        Self { scrape_ms: interval_ms, dcgm_scrape_ms: interval_ms, ..self }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Exporters {
    pub dcgm: bool,
    /// The fields that dcgm-exporter's default list lacks: ECC, clock reasons, NVLink errors, BAR1 and more.
    pub dcgm_health: bool,
    pub node: bool,
    pub kube_state: bool,
    pub kernel: bool,
    /// Our node agent, on nodes of whole H100s.
    pub agent: bool,
}

impl Exporters {
    /// All that a cluster may have before it has our agent.
    pub const ALL: Self = Self {
        dcgm: true,
        dcgm_health: true,
        node: true,
        kube_state: true,
        kernel: true,
        agent: false,
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    Job,
    Deployment,
    StatefulSet,
    MpiJob,
    PyTorchJob,
    Ray,
    Volcano,
    JobSet,
    KServe,
    /// Its name is its id.
    Slurm,
}

impl JobKind {
    /// Those of Kubernetes.
    pub const ALL: [Self; 9] = [
        Self::Job,
        Self::Deployment,
        Self::StatefulSet,
        Self::MpiJob,
        Self::PyTorchJob,
        Self::Ray,
        Self::Volcano,
        Self::JobSet,
        Self::KServe,
    ];

    /// Its pods answer requests, each on its own, where the others train in step.
    pub fn serves(self) -> bool {
        matches!(self, Self::Deployment | Self::KServe)
    }
}

/// A job with one pod on each of its nodes, which takes all their GPUs unless it has a share.
#[derive(Debug, Clone)]
pub struct JobPlan {
    pub kind: JobKind,
    pub namespace: String,
    pub name: String,
    pub nodes: Range<usize>,
    pub share: Option<Share>,
    pub startup_ms: i64,
    /// The time that it trains between checkpoints.
    pub checkpoint_every_ms: i64,
    pub checkpoint_ms: i64,
}

impl JobPlan {
    pub fn new(kind: JobKind, namespace: &str, name: &str, nodes: Range<usize>) -> Self {
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            nodes,
            share: None,
            startup_ms: 4 * MINUTE_MS,
            checkpoint_every_ms: 40 * MINUTE_MS,
            checkpoint_ms: 2 * MINUTE_MS,
        }
    }
}

/// It lasts until the node is repaired. GPUs and InfiniBand ports count from 0 to 7.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// 79 takes the GPU off the bus. Any code but an application's 13, 31 and 43 hangs the node's job.
    Xid {
        gpu: usize,
        code: u32,
    },
    /// Xid 48 and 63, the counters, and a pending remap.
    DoubleBitEcc {
        gpu: usize,
    },
    RowRemapFailure {
        gpu: usize,
    },
    /// Correctable errors keep growing.
    EccCreep {
        gpu: usize,
    },
    /// The GPU runs hot and slow, and its job waits for it.
    ThermalThrottle {
        gpu: usize,
    },
    /// Its series stop, and the kernel says nothing.
    GpuVanishes {
        gpu: usize,
    },
    /// Its PCIe link has half its lanes.
    NarrowPcie {
        gpu: usize,
    },
    /// The port runs at half its rate.
    SlowLink {
        port: usize,
    },
    LinkDown {
        port: usize,
    },
    LinkFlapping {
        port: usize,
    },
    SlowNfs,
    /// A node condition, such as `trainy.ai/GpuPcie`, turns true.
    Condition(String),
    /// The kernel prints this line.
    KernelLine(String),
    /// The node stops answering, and its job hangs.
    NodeDown,
}

/// Nodes are named by their index.
#[derive(Debug, Clone)]
pub enum Change {
    Fault(usize, Fault),
    Cordon(usize),
    Uncordon(usize),
    /// The node is down for three minutes and its job fails. Its faults stay.
    Reboot(usize),
    /// A reboot that ends the node's faults. A GPU whose memory has failed for good is replaced.
    Repair(usize),
    /// `dmesg -w` sends the node's whole buffer again.
    RestartDmesg(usize),
    /// Jobs that hold any of its nodes finish first.
    StartJob(JobPlan),
    /// The named job's GPUs spin at full utilisation and do no work.
    HangJob(String),
    FinishJob(String),
}
