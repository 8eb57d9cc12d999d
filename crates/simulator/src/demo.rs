//! The fleet that `fleetwatch demo` shows. Its faults follow a fixed script, so that a later run can carry it on.

use model::time::{MINUTE_MS, SECOND_MS};

use crate::{
    Batch, Change, Cluster, ClusterPlan, Exporters, Fault, JobKind, JobPlan, NodeKind, Share,
};

const EPISODE_MS: i64 = 10 * MINUTE_MS;
/// The long stalls come round again after this many episodes.
const CYCLE: i64 = 12;
/// The first live fault comes this long after the first start.
const FIRST_FAULT_MS: i64 = 15 * SECOND_MS;

const TRAINING: usize = 0;
const SERVING: usize = 1;
const RESEARCH: usize = 2;
const PLAIN: usize = 3;
const SHARED: usize = 4;
const SLICED: usize = 5;
const AMD: usize = 6;
const SLURM: usize = 7;

/// Each cluster's id and customer, then its nodes and how many of them one scripted job keeps: in full, and small.
type Layout = (&'static str, &'static str, [(usize, usize); 2]);
const CLUSTERS: [Layout; 8] = [
    ("sim-aurora-train", "sim-aurora", [(11, 8), (4, 4)]),
    ("sim-aurora-serve", "sim-aurora", [(3, 1), (2, 1)]),
    ("sim-borealis", "sim-borealis", [(7, 4), (3, 2)]),
    ("sim-cinder", "sim-cinder", [(2, 0), (1, 0)]),
    ("sim-dune-shared", "sim-dune", [(3, 0), (3, 0)]),
    ("sim-dune-sliced", "sim-dune", [(2, 0), (2, 0)]),
    ("sim-ember-amd", "sim-ember", [(3, 2), (1, 1)]),
    ("sim-ember-slurm", "sim-ember", [(4, 2), (2, 2)]),
];

/// The servers that never end: cluster, node, name and share.
const RESIDENTS: [(usize, usize, &str, Option<Share>); 11] = [
    (SERVING, 0, "chat", None),
    (SHARED, 0, "ranker", None),
    (SHARED, 1, "ocr", Some(Share::Memory { gib: 10 })),
    (SHARED, 1, "speech", Some(Share::Memory { gib: 4 })),
    (SHARED, 2, "translate", Some(Share::MemoryAndCompute { gib: 14, percent: 30 })),
    (SLICED, 0, "summarise", Some(Share::Mig { gpu: 0, instance: 0 })),
    (SLICED, 0, "classify", Some(Share::Mig { gpu: 0, instance: 1 })),
    (SLICED, 0, "rerank", Some(Share::Mig { gpu: 1, instance: 2 })),
    (SLICED, 1, "thumbnails", Some(Share::Slice { gpu: 0 })),
    (SLICED, 1, "captions", Some(Share::Slice { gpu: 0 })),
    (SLICED, 1, "moderation", Some(Share::Slice { gpu: 1 })),
];

pub struct DemoFleet {
    clusters: Vec<Cluster>,
    small: bool,
    start_ms: i64,
    launch_ms: i64,
    /// Episode 0 is at the launch.
    next_episode: i64,
}

impl DemoFleet {
    /// The cluster, namespace and name of a job that is stalled at the launch.
    pub const STALLED_JOB: [&str; 3] = [CLUSTERS[TRAINING].0, "research", "llm-pretrain"];

    /// Its history runs from `start_ms` to `launch_ms`, when the demo was first started. A small fleet has fewer
    /// nodes, which are scraped half as often.
    pub fn new(start_ms: i64, launch_ms: i64, small: bool) -> Self {
        let cluster = |(index, (id, customer, sizes)): (usize, Layout)| {
            let nodes = sizes[usize::from(small)].0;
            let plan = ClusterPlan::new(id, nodes, 1, start_ms);
            Cluster::new(ClusterPlan {
                customer: customer.to_owned(),
                busy: true,
                applications: true,
                slurm: index == SLURM,
                exporters: match index {
                    TRAINING | SLURM => Exporters { agent: true, ..Exporters::ALL },
                    SERVING => {
                        Exporters { agent: true, dcgm: false, node: false, ..Exporters::ALL }
                    }
                    // It keeps dcgm-exporter's default list, so that its coverage has gaps to show.
                    PLAIN => Exporters { dcgm_health: false, ..Exporters::ALL },
                    _ => Exporters::ALL,
                },
                kinds: match index {
                    SHARED => {
                        vec![NodeKind::V100, NodeKind::MemoryShared, NodeKind::MemoryAndCompute]
                    }
                    SLICED => vec![NodeKind::Mig, NodeKind::TimeSliced],
                    AMD => vec![NodeKind::Mi300x; nodes],
                    _ => Vec::new(),
                },
                ..plan.scraped_every(if small { MINUTE_MS } else { 30 * SECOND_MS })
            })
        };
        let clusters = CLUSTERS.into_iter().enumerate().map(cluster).collect();
        let next_episode = -((launch_ms - start_ms) / EPISODE_MS);
        let mut fleet = Self { clusters, small, start_ms, launch_ms, next_episode };
        for (index, node, name, share) in RESIDENTS {
            let kind = if index == SERVING { JobKind::KServe } else { JobKind::Deployment };
            fleet.start_settled(
                index,
                JobPlan { share, ..JobPlan::new(kind, "serving", name, node..node + 1) },
            );
        }
        fleet.start_settled(
            AMD,
            JobPlan::new(JobKind::Ray, "research", "protein-fold", 0..fleet.size(AMD).1),
        );
        fleet.clusters[SERVING]
            .schedule(start_ms + MINUTE_MS, Change::Fault(0, Fault::EccCreep { gpu: 6 }));
        fleet
    }

    pub fn plans(&self) -> impl Iterator<Item = &ClusterPlan> {
        self.clusters.iter().map(Cluster::plan)
    }

    /// One batch for each of [`DemoFleet::plans`].
    pub fn advance(&mut self, until_ms: i64) -> Vec<Batch> {
        while self.launch_ms + (self.next_episode - CYCLE) * EPISODE_MS <= until_ms {
            self.write_episode(self.next_episode);
            self.next_episode += 1;
        }
        self.clusters.iter_mut().map(|cluster| cluster.advance(until_ms)).collect()
    }

    /// Moves on to `time_ms` and ships nothing of what lies before it.
    pub fn skip_to(&mut self, time_ms: i64) {
        self.clusters.iter_mut().for_each(|cluster| cluster.skip_to(time_ms));
        self.advance(time_ms);
    }

    /// A cluster's nodes, and how many of them its scripted job keeps.
    fn size(&self, index: usize) -> (usize, usize) {
        CLUSTERS[index].2[usize::from(self.small)]
    }

    fn start_settled(&mut self, index: usize, job: JobPlan) {
        self.clusters[index]
            .schedule(self.start_ms, Change::StartJob(JobPlan { startup_ms: 0, ..job }));
    }

    fn write_episode(&mut self, episode: i64) {
        let time_ms = self.launch_ms + episode * EPISODE_MS + FIRST_FAULT_MS;
        if episode % CYCLE == 0 {
            let [_, namespace, name] = Self::STALLED_JOB;
            let pretrain =
                JobPlan::new(JobKind::PyTorchJob, namespace, name, 0..self.size(TRAINING).1);
            self.stall(TRAINING, time_ms, pretrain, Fault::LinkFlapping { port: 2 });
            let finetune =
                JobPlan::new(JobKind::MpiJob, "vision", "vit-finetune", 0..self.size(RESEARCH).1);
            self.stall(RESEARCH, time_ms, finetune, Fault::ThermalThrottle { gpu: 5 });
            let id = (4711 + (episode / CYCLE).rem_euclid(1000)).to_string();
            let forecast = JobPlan::new(JobKind::Slurm, "slurm", &id, 0..self.size(SLURM).1);
            self.stall(SLURM, time_ms, forecast, Fault::LinkDown { port: 4 });
        }
        // The past is calmer than the show.
        if episode < -1 && episode % 3 != 0 {
            return;
        }
        let turn = episode.rem_euclid(28 << 16) as usize;
        let (index, gpu) = ([RESEARCH, PLAIN, TRAINING, SERVING][turn % 4], (3 + turn * 3) % 8);
        let (nodes, kept) = self.size(index);
        let Some(spare) = (turn / 4).checked_rem(nodes - kept) else { return };
        let fault = match turn % 7 {
            0 => Fault::Xid { gpu, code: 79 },
            1 => Fault::Xid { gpu, code: 95 },
            2 => Fault::Xid { gpu, code: 119 },
            3 => Fault::LinkDown { port: gpu },
            4 => Fault::RowRemapFailure { gpu },
            5 => Fault::Condition("trainy.ai/GpuPcie".to_owned()),
            _ => Fault::DoubleBitEcc { gpu },
        };
        self.clusters[index].schedule(time_ms, Change::Fault(kept + spare, fault));
        self.repair(index, kept + spare, time_ms + 8 * MINUTE_MS);
    }

    /// The job starts 70 minutes before `time_ms` and stalls 10 minutes before it, as far as history allows.
    fn stall(&mut self, index: usize, time_ms: i64, job: JobPlan, fault: Fault) {
        let node = job.nodes.end / 2;
        let start_ms = (time_ms - 70 * MINUTE_MS).max(self.start_ms);
        let fault_ms = (time_ms - 10 * MINUTE_MS).max(start_ms + job.startup_ms + 4 * MINUTE_MS);
        self.clusters[index].schedule(start_ms, Change::StartJob(job));
        self.clusters[index].schedule(fault_ms, Change::Fault(node, fault));
        self.repair(index, node, time_ms + 30 * MINUTE_MS);
    }

    fn repair(&mut self, index: usize, node: usize, cordon_ms: i64) {
        for (minutes, change) in
            [(0, Change::Cordon(node)), (12, Change::Repair(node)), (19, Change::Uncordon(node))]
        {
            self.clusters[index].schedule(cordon_ms + minutes * MINUTE_MS, change);
        }
    }
}
