//! Stories of one training job whose true explanation is known, against which stall verdicts are checked.

use model::time::{MINUTE_MS, SECOND_MS};

use crate::{
    Batch, Change, Cluster, ClusterPlan, Exporters, Fault, GPUS_PER_NODE, JobKind, JobPlan, Rng,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scenario {
    Xid,
    ThermalStraggler,
    FlappingLink,
    SlowNfs,
    /// At full utilisation, with no fault.
    Hang,
    /// A hang that only kube-state-metrics watches.
    MissingExporters,
    Checkpoint,
    StartUp,
    Finished,
    Healthy,
}

/// What the job's cluster shipped, and what really happened.
#[derive(Debug)]
pub struct ScenarioRun {
    pub batch: Batch,
    /// When the stall began, if there is one.
    pub began_ms: Option<i64>,
    pub culprit: Option<String>,
}

impl Scenario {
    pub const ALL: [Self; 10] = [
        Self::Xid,
        Self::ThermalStraggler,
        Self::FlappingLink,
        Self::SlowNfs,
        Self::Hang,
        Self::MissingExporters,
        Self::Checkpoint,
        Self::StartUp,
        Self::Finished,
        Self::Healthy,
    ];
    pub const NAMESPACE: &str = "research";
    pub const JOB: &str = "llm-pretrain";

    /// Plays the cluster from its plan's start to `end_ms`, which should be 20 minutes later or more. The plan's
    /// seed picks the job's kind, the culprit, the times, and an application's Xid on another node.
    pub fn play(self, plan: ClusterPlan, end_ms: i64) -> ScenarioRun {
        let (mut rng, nodes, start_ms) =
            (Rng::new(plan.seed, self as u64), plan.nodes, plan.start_ms);
        let mut ago =
            |least: f64, most: f64| end_ms - (rng.between(least, most) * MINUTE_MS as f64) as i64;
        let (began_ms, paused_ms, herring_ms) = (ago(7.0, 12.0), ago(1.0, 8.0), ago(0.0, 20.0));
        let (node, part) = (rng.below(nodes), rng.below(GPUS_PER_NODE));
        let kinds = [
            JobKind::Job,
            JobKind::MpiJob,
            JobKind::PyTorchJob,
            JobKind::Ray,
            JobKind::Volcano,
            JobKind::JobSet,
        ];
        let mut job =
            JobPlan::new(kinds[rng.below(kinds.len())], Self::NAMESPACE, Self::JOB, 0..nodes);
        job.checkpoint_every_ms = 15 * MINUTE_MS + rng.below(2700) as i64 * SECOND_MS;
        let mut job_start_ms = start_ms - job.startup_ms;
        let only_kube_state =
            Exporters { dcgm: false, node: false, kernel: false, ..plan.exporters };
        let exporters =
            if self == Self::MissingExporters { only_kube_state } else { plan.exporters };
        let mut cluster = Cluster::new(ClusterPlan { exporters, ..plan });

        let fault = match self {
            Self::Xid => Some(Fault::Xid { gpu: part, code: [79, 48, 95, 119][rng.below(4)] }),
            Self::ThermalStraggler => Some(Fault::ThermalThrottle { gpu: part }),
            Self::FlappingLink => Some(Fault::LinkFlapping { port: part }),
            Self::SlowNfs => Some(Fault::SlowNfs),
            _ => None,
        };
        let culprit = fault.as_ref().map(|_| cluster.node_name(node).to_owned());
        match (self, fault) {
            (_, Some(fault)) => {
                cluster.schedule(began_ms, Change::Fault(node, fault));
                let harmless = Fault::Xid { gpu: part, code: 13 };
                cluster.schedule(herring_ms, Change::Fault((node + 1) % nodes, harmless));
            }
            (Self::Hang | Self::MissingExporters, _) => {
                cluster.schedule(began_ms, Change::HangJob(Self::JOB.into()))
            }
            (Self::Finished, _) => cluster.schedule(paused_ms, Change::FinishJob(Self::JOB.into())),
            (Self::Checkpoint, _) => {
                (job.checkpoint_every_ms, job.checkpoint_ms) =
                    (paused_ms - start_ms, 10 * MINUTE_MS)
            }
            (Self::StartUp, _) => (job_start_ms, job.startup_ms) = (paused_ms, 10 * MINUTE_MS),
            _ => {}
        }
        cluster.schedule(job_start_ms, Change::StartJob(job));
        let stalls = culprit.is_some() || self == Self::Hang;
        ScenarioRun {
            batch: cluster.advance(end_ms),
            began_ms: stalls.then_some(began_ms),
            culprit,
        }
    }

    /// The right verdict, as the API spells it.
    pub fn verdict(self) -> &'static str {
        match self {
            Self::Xid | Self::ThermalStraggler => "hardware",
            Self::FlappingLink => "fabric",
            Self::SlowNfs => "storage",
            Self::MissingExporters => "too_little_data",
            _ => "no_evidence",
        }
    }
}
