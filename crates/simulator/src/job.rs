//! A running job: its pods, and the load that it puts on a node at a given time.

use model::time::{HOUR_MS, SECOND_MS};

use crate::hardware::Share;
use crate::plan::{JobKind, JobPlan};
use crate::rng::Rng;

/// What the job's worst node allows. The numbers are shares of full speed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JobSpeed {
    Full,
    /// The GPUs spin in a collective while they wait for a peer.
    Waiting(f64),
    /// The GPUs sit idle while they wait for data.
    Starved(f64),
    Hung,
}

impl JobSpeed {
    pub fn speed(self) -> f64 {
        match self {
            Self::Full => 1.0,
            Self::Waiting(speed) | Self::Starved(speed) => speed,
            Self::Hung => 0.0,
        }
    }
}

/// All but the byte rates are shares of the most that a GPU can do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    pub utilisation: f64,
    pub work: f64,
    /// What `work` would be if no peer held the job back.
    pub unhindered_work: f64,
    pub memory: f64,
    pub fabric_bytes_per_port: f64,
    pub read_bytes: f64,
    pub written_bytes: f64,
}

#[derive(Debug, Clone)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub node: usize,
}

/// A pod on a node, as it is at one scrape.
pub struct Tenant<'a> {
    pub job: &'a Job,
    pub pod: &'a Pod,
    pub load: Load,
}

impl Tenant<'_> {
    pub fn share(&self) -> Option<Share> {
        self.job.plan.share
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
}

#[derive(Debug)]
pub struct Job {
    pub plan: JobPlan,
    pub pods: Vec<Pod>,
    /// The kind and name of the pods' owner.
    pub owner: (&'static str, String),
    pub start_ms: i64,
    /// When it finishes by itself.
    pub due_ms: Option<i64>,
    pub end: Option<(i64, Outcome)>,
    pub hung: bool,
    pub pace: JobSpeed,
    seed: u64,
    intensity: f64,
    /// Some frameworks wait for a checkpoint in a barrier, which reads as full utilisation.
    spins_in_checkpoints: bool,
}

impl Job {
    pub fn new(plan: JobPlan, start_ms: i64, rng: &mut Rng) -> Self {
        let name = &plan.name;
        let owner = match plan.kind {
            JobKind::Job | JobKind::Volcano => ("Job", name.clone()),
            JobKind::Deployment => ("ReplicaSet", format!("{name}-{}", rng.suffix(10))),
            JobKind::KServe => ("ReplicaSet", format!("{name}-predictor-{}", rng.suffix(10))),
            JobKind::StatefulSet => ("StatefulSet", name.clone()),
            JobKind::MpiJob => ("MPIJob", name.clone()),
            JobKind::PyTorchJob => ("PyTorchJob", name.clone()),
            JobKind::Ray => ("RayCluster", name.clone()),
            JobKind::JobSet => ("Job", format!("{name}-workers-0")),
            JobKind::Slurm => ("", name.clone()),
        };
        let pods = plan.nodes.clone().enumerate().map(|(rank, node)| {
            let (owner, random) = (&owner.1, rng.suffix(5));
            let name = match plan.kind {
                JobKind::Job | JobKind::JobSet => format!("{owner}-{rank}-{random}"),
                JobKind::Deployment | JobKind::KServe => format!("{owner}-{random}"),
                JobKind::StatefulSet => format!("{owner}-{rank}"),
                JobKind::PyTorchJob if rank == 0 => format!("{owner}-master-0"),
                JobKind::PyTorchJob => format!("{owner}-worker-{}", rank - 1),
                JobKind::MpiJob | JobKind::Volcano => format!("{owner}-worker-{rank}"),
                JobKind::Ray => format!("{owner}-gpu-worker-{random}"),
                JobKind::Slurm => owner.clone(),
            };
            Pod { name, uid: rng.uuid(), node }
        });
        Self {
            pods: pods.collect(),
            plan,
            owner,
            start_ms,
            due_ms: None,
            end: None,
            hung: false,
            pace: JobSpeed::Full,
            seed: rng.bits(),
            intensity: rng.between(0.65, 1.0),
            spins_in_checkpoints: rng.chance(0.5),
        }
    }

    /// Its pod on the node, while it runs.
    pub fn pod_on(&self, node: usize) -> Option<&Pod> {
        let rank = node.checked_sub(self.plan.nodes.start)?;
        self.pods.get(rank).filter(|_| self.end.is_none())
    }

    pub fn load(&self, node: usize, now_ms: i64) -> Load {
        let (plan, age_ms) = (&self.plan, now_ms - self.start_ms);
        if age_ms < plan.startup_ms {
            let memory = 0.9 * age_ms as f64 / plan.startup_ms as f64;
            return Load { utilisation: 0.02, memory, read_bytes: 9e8, ..Load::default() };
        }
        let resident = Load { memory: 0.9, ..Load::default() };
        if plan.kind.serves() {
            let hours = (now_ms % (24 * HOUR_MS)) as f64 / HOUR_MS as f64;
            let demand = 0.45 + 0.3 * (hours * std::f64::consts::TAU / 24.0).sin();
            let utilisation = demand * Rng::new(self.seed ^ node as u64, now_ms as u64).wobble(0.3);
            let work = 0.5 * utilisation;
            return Load { utilisation, work, unhindered_work: work, ..resident };
        }
        if self.hung || self.pace == JobSpeed::Hung {
            return Load { utilisation: 1.0, ..resident };
        }
        let in_cycle_ms =
            (age_ms - plan.startup_ms) % (plan.checkpoint_every_ms + plan.checkpoint_ms);
        if in_cycle_ms >= plan.checkpoint_every_ms {
            let utilisation = if self.spins_in_checkpoints { 1.0 } else { 0.0 };
            return Load { utilisation, written_bytes: 1.1e9, ..resident };
        }
        // All ranks share a step, so they speed up and slow down together.
        let mut step = Rng::new(self.seed, (now_ms / (20 * SECOND_MS)) as u64);
        let effort = step.wobble(0.1) * if step.chance(0.03) { 0.6 } else { 1.0 };
        let speed = effort * self.pace.speed();
        Load {
            utilisation: if let JobSpeed::Starved(share) = self.pace {
                share * effort
            } else {
                1.0
            },
            work: self.intensity * speed,
            unhindered_work: self.intensity * effort,
            fabric_bytes_per_port: if self.pods.len() > 1 { 9e9 * speed } else { 0.0 },
            read_bytes: 6e7 * speed,
            ..resident
        }
    }
}
