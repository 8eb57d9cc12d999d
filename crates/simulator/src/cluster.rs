//! One cluster moving through time. The same plan and changes give the same telemetry, however the time is cut up.

use std::collections::BTreeMap;
use std::ops::Range;

use model::time::{HOUR_MS, MINUTE_MS, NS_PER_MS};
use model::wire::Event;

use crate::batch::Batch;
use crate::exporters::agent::Agent;
use crate::exporters::gpus::{self, GpuExporter};
use crate::exporters::kube_state::{JobState, NodeState};
use crate::exporters::node::NodeExporter;
use crate::hardware::NodeKind;
use crate::job::{Job, JobSpeed, Load, Outcome, Tenant};
use crate::node::Node;
use crate::plan::{Change, ClusterPlan, Fault, GPUS_PER_NODE, JobKind, JobPlan};
use crate::rng::Rng;
use crate::{LogLine, application, kernel};

/// How long a finished job's pods stay listed.
const POD_GRACE_MS: i64 = 5 * MINUTE_MS;
const JOB_NAMES: [&str; 6] = ["pretrain", "finetune", "distill", "reward", "embed", "ablation"];

#[derive(Debug)]
pub struct Cluster {
    plan: ClusterPlan,
    nodes: Vec<Node>,
    exporters: Vec<(GpuExporter, NodeExporter, NodeState)>,
    /// By node.
    agents: BTreeMap<usize, Agent>,
    jobs: Vec<(Job, JobState)>,
    /// By time, then in the order given.
    changes: BTreeMap<i64, Vec<Change>>,
    /// A round scrapes every node once, spread evenly over the DCGM interval.
    round: i64,
    next_node: usize,
    events: u64,
    rng: Rng,
    batch: Batch,
}

impl Cluster {
    pub fn new(mut plan: ClusterPlan) -> Self {
        plan.nodes = plan.nodes.max(1);
        plan.exporters.kube_state &= !plan.slurm;
        plan.applications &= !plan.slurm;
        plan.dcgm_scrape_ms = plan.dcgm_scrape_ms.max(1);
        let mut rng = Rng::named(plan.seed, &plan.id);
        let node = |index| {
            let kind = plan.kinds.get(index).copied().unwrap_or_default();
            Node::new(&plan.id, index, kind, plan.start_ms, Rng::new(rng.bits(), 0))
        };
        let nodes: Vec<Node> = (0..plan.nodes).map(node).collect();
        let exporters = |node| {
            (
                GpuExporter::new(node, plan.exporters.dcgm_health),
                NodeExporter::new(node),
                NodeState::new(node),
            )
        };
        let with_agents = (0..nodes.len())
            .filter(|index| plan.exporters.agent && nodes[*index].kind == NodeKind::H100);
        Self {
            agents: with_agents.map(|index| (index, Agent::new(index, plan.slurm))).collect(),
            exporters: nodes.iter().map(exporters).collect(),
            nodes,
            plan,
            jobs: Vec::new(),
            changes: BTreeMap::new(),
            round: 0,
            next_node: 0,
            events: 0,
            rng,
            batch: Batch::default(),
        }
    }

    pub fn plan(&self) -> &ClusterPlan {
        &self.plan
    }

    pub fn node_name(&self, node: usize) -> &str {
        &self.nodes[node].name
    }

    pub fn gpu_uuid(&self, node: usize, gpu: usize) -> &str {
        &self.nodes[node].gpus[gpu].uuid
    }

    /// Panics later if the change names a node that the cluster lacks.
    pub fn schedule(&mut self, time_ms: i64, change: Change) {
        self.changes.entry(time_ms).or_default().push(change);
    }

    /// Returns all that the cluster has shipped since the last call, up to `until_ms`.
    pub fn advance(&mut self, until_ms: i64) -> Batch {
        loop {
            let interval_ms = self.plan.dcgm_scrape_ms;
            let offset_ms = interval_ms * self.next_node as i64 / self.nodes.len() as i64;
            let now_ms = self.plan.start_ms + self.round * interval_ms + offset_ms;
            self.apply_changes(now_ms.min(until_ms));
            if now_ms > until_ms {
                return self.drain();
            }
            if self.next_node == 0 {
                self.run_jobs(now_ms);
            }
            self.scrape(self.next_node, now_ms);
            self.next_node = (self.next_node + 1) % self.nodes.len();
            self.round += i64::from(self.next_node == 0);
        }
    }

    /// Leaves out the scrapes before `time_ms`, so that a long quiet stretch costs nothing.
    pub fn skip_to(&mut self, time_ms: i64) {
        let round = (time_ms - self.plan.start_ms) / self.plan.dcgm_scrape_ms;
        if round > self.round {
            (self.round, self.next_node) = (round, 0);
        }
    }

    fn apply_changes(&mut self, until_ms: i64) {
        while let Some(due) = self.changes.first_entry().filter(|due| *due.key() <= until_ms) {
            let (time_ms, changes) = due.remove_entry();
            (0..self.nodes.len()).for_each(|index| self.boot_if_due(index, time_ms));
            for change in changes {
                self.apply(time_ms, change);
            }
        }
    }

    fn apply(&mut self, now_ms: i64, change: Change) {
        match change {
            Change::Fault(node, fault) => {
                if fault == Fault::NodeDown {
                    self.node_event(now_ms, node, "NodeNotReady");
                }
                self.nodes[node].suffer(now_ms, fault);
            }
            Change::Cordon(node) => {
                self.nodes[node].cordoned = true;
                self.node_event(now_ms, node, "NodeNotSchedulable");
            }
            Change::Uncordon(node) => {
                self.nodes[node].cordoned = false;
                self.node_event(now_ms, node, "NodeSchedulable");
            }
            Change::Reboot(node) => {
                self.end_jobs(now_ms, Outcome::Failed, |job| job.pod_on(node).is_some());
                self.nodes[node].shut_down(now_ms);
                self.node_event(now_ms, node, "NodeNotReady");
            }
            Change::Repair(node) => {
                self.apply(now_ms, Change::Reboot(node));
                self.nodes[node].repair();
            }
            Change::RestartDmesg(node) => self.nodes[node].dmesg.replay(now_ms),
            Change::StartJob(plan) => self.start_job(now_ms, plan, None),
            Change::HangJob(name) => {
                self.jobs.iter_mut().for_each(|(job, _)| job.hung |= job.plan.name == name);
            }
            Change::FinishJob(name) => {
                self.end_jobs(now_ms, Outcome::Succeeded, |job| job.plan.name == name);
            }
        }
        for (job, _) in &mut self.jobs {
            let paces = self.nodes[job.plan.nodes.clone()].iter().map(Node::pace);
            job.pace =
                paces.min_by(|a, b| a.speed().total_cmp(&b.speed())).unwrap_or(JobSpeed::Full);
        }
    }

    fn start_job(&mut self, now_ms: i64, plan: JobPlan, due_ms: Option<i64>) {
        let overlaps = |job: &Job| plan.nodes.clone().any(|node| job.pod_on(node).is_some());
        self.end_jobs(now_ms, Outcome::Succeeded, |job| {
            overlaps(job) && job.plan.share.and(plan.share).is_none()
        });
        self.delete_jobs(now_ms, |job| job.end.is_some() && job.plan.name == plan.name);
        let mut job = Job::new(plan, now_ms, &mut self.rng);
        job.due_ms = due_ms;
        for pod in &job.pods {
            let event = Event {
                namespace: job.plan.namespace.clone(),
                object_kind: "Pod".to_owned(),
                object_name: pod.name.clone(),
                object_uid: pod.uid.clone(),
                message: "Started container main".to_owned(),
                ..self.event(now_ms, pod.node, "Started")
            };
            self.batch.events.push(event);
        }
        let state = JobState::new(&job, &self.nodes);
        self.jobs.push((job, state));
    }

    fn end_jobs(&mut self, now_ms: i64, outcome: Outcome, chosen: impl Fn(&Job) -> bool) {
        for (job, _) in self.jobs.iter_mut().filter(|(job, _)| job.end.is_none() && chosen(job)) {
            job.end = Some((now_ms, outcome));
        }
    }

    fn delete_jobs(&mut self, now_ms: i64, chosen: impl Fn(&Job) -> bool) {
        for (_, mut state) in self.jobs.extract_if(.., |(job, _)| chosen(job)) {
            state.end(now_ms);
            state.target.drain(&mut self.batch.series);
        }
    }

    /// What the scheduler and the tenants do in one round.
    fn run_jobs(&mut self, now_ms: i64) {
        self.end_jobs(now_ms, Outcome::Succeeded, |job| {
            job.due_ms.is_some_and(|due| due <= now_ms)
        });
        self.delete_jobs(now_ms, |job| {
            job.end.is_some_and(|(end, _)| end + POD_GRACE_MS <= now_ms)
        });
        if !self.plan.busy {
            return;
        }
        let hours = self.plan.dcgm_scrape_ms as f64 / HOUR_MS as f64;
        while let Some(free) = self.free_nodes()
            && (self.round == 0 || self.rng.chance((12.0 * hours).min(0.8)))
        {
            let rng = &mut self.rng;
            let kind = JobKind::ALL[rng.below(JobKind::ALL.len())];
            let name =
                format!("{}-{}", JOB_NAMES[rng.below(JOB_NAMES.len())], rng.below(9000) + 1000);
            let nodes = free.start..free.end.min(free.start + (1 << rng.below(4)));
            let due_ms = now_ms + (rng.between(0.3, 4.0) * HOUR_MS as f64) as i64;
            let namespace = if kind.serves() { "serving" } else { "research" };
            let plan = match self.plan.slurm {
                true => JobPlan::new(
                    JobKind::Slurm,
                    "slurm",
                    &(10_000 + self.events).to_string(),
                    nodes,
                ),
                false => JobPlan::new(kind, namespace, &name, nodes),
            };
            self.start_job(now_ms, plan, Some(due_ms));
        }
        for node in &mut self.nodes {
            if self.rng.chance(2.0 * hours) {
                node.print(now_ms, &kernel::harmless(&mut self.rng));
            }
            if node.is_up() && self.rng.chance(hours / 48.0) {
                node.dmesg.replay(now_ms);
            }
            if self.rng.chance(hours / 72.0) && node.kind == NodeKind::H100 {
                let (gpu, code) = (self.rng.below(GPUS_PER_NODE), [13, 31, 43][self.rng.below(3)]);
                node.suffer(now_ms, Fault::Xid { gpu, code });
            }
        }
    }

    /// The first run of nodes that could take a job.
    fn free_nodes(&self) -> Option<Range<usize>> {
        let is_free = |&index: &usize| {
            let node = &self.nodes[index];
            node.kind.trains()
                && !node.cordoned
                && node.pace() == JobSpeed::Full
                && self.jobs.iter().all(|(job, _)| job.pod_on(index).is_none())
        };
        let first = (0..self.nodes.len()).find(is_free)?;
        Some(first..first + (first..self.nodes.len()).take_while(is_free).count())
    }

    fn boot_if_due(&mut self, index: usize, now_ms: i64) {
        if let Some(up_ms) = self.nodes[index].down_until_ms.filter(|&up_ms| up_ms <= now_ms) {
            self.nodes[index].boot(up_ms);
            self.node_event(up_ms, index, "Rebooted");
            self.node_event(up_ms, index, "NodeReady");
        }
    }

    fn scrape(&mut self, index: usize, now_ms: i64) {
        self.boot_if_due(index, now_ms);
        let plan = &self.plan;
        let rounds = (plan.scrape_ms as u64).div_ceil(plan.dcgm_scrape_ms as u64).max(1) as i64;
        let (all_due, seconds) = (self.round % rounds == 0, plan.dcgm_scrape_ms as f64 / 1e3);
        let mut late = || now_ms + self.rng.below(plan.jitter_ms + 1) as i64;

        if all_due && index == 0 && plan.exporters.kube_state {
            let time_ms = late();
            for ((_, _, state), node) in self.exporters.iter_mut().zip(&self.nodes) {
                state.scrape(time_ms, node);
            }
            self.jobs.iter_mut().for_each(|(job, state)| state.scrape(time_ms, job));
        }
        let tenants = self.jobs.iter().filter_map(|(job, _)| {
            Some(Tenant { job, pod: job.pod_on(index)?, load: job.load(index, now_ms) })
        });
        let tenants: Vec<Tenant> = tenants.collect();
        let load = tenants.first().map_or(Load::default(), |tenant| tenant.load);
        let (node, (dcgm, node_exporter, _)) = (&mut self.nodes[index], &mut self.exporters[index]);
        let readings = match plan.exporters.dcgm || plan.exporters.agent {
            true => gpus::read_all(seconds, node, &tenants),
            false => Vec::new(),
        };
        if plan.exporters.dcgm {
            dcgm.scrape(late(), &readings, node, &tenants);
        }
        if let Some(agent) = self.agents.get_mut(&index) {
            agent.look(now_ms, seconds, &readings, node, tenants.first());
        }
        for tenant in tenants.iter().filter(|_| all_due && plan.applications && node.is_up()) {
            application::emit(&mut self.batch, tenant, &node.name, now_ms);
        }
        if all_due && plan.exporters.node {
            node_exporter.scrape(late(), seconds * rounds as f64, node, &load);
        }
    }

    fn event(&mut self, now_ms: i64, node: usize, reason: &str) -> Event {
        self.events += 1;
        Event {
            uid: Rng::new(self.plan.seed ^ self.events, now_ms as u64).uuid(),
            resource_version: self.events.to_string(),
            time_ns: now_ms * NS_PER_MS,
            r#type: if reason == "Rebooted" { "Warning" } else { "Normal" }.to_owned(),
            reason: reason.to_owned(),
            count: 1,
            node: self.nodes[node].name.clone(),
            source: "kubelet".to_owned(),
            ..Event::default()
        }
    }

    fn node_event(&mut self, now_ms: i64, node: usize, reason: &str) {
        let name = self.nodes[node].name.clone();
        let message = match reason {
            "Rebooted" => format!("Node {name} has been rebooted"),
            _ => format!("Node {name} status is now: {reason}"),
        };
        let event = self.event(now_ms, node, reason);
        self.batch.events.push(Event {
            object_kind: "Node".to_owned(),
            object_name: name,
            message,
            ..event
        });
    }

    fn drain(&mut self) -> Batch {
        let mut batch = std::mem::take(&mut self.batch);
        batch.events.retain(|_| !self.plan.slurm);
        for (dcgm, node_exporter, state) in &mut self.exporters {
            for target in [&mut dcgm.target, &mut node_exporter.target, &mut state.target] {
                target.drain(&mut batch.series);
            }
        }
        self.agents.values_mut().for_each(|agent| agent.target.drain(&mut batch.series));
        self.jobs.iter_mut().for_each(|(_, state)| state.target.drain(&mut batch.series));
        for node in &mut self.nodes {
            let lines = node.dmesg.unsent.drain(..).filter(|_| self.plan.exporters.kernel);
            batch
                .logs
                .extend(lines.map(|(time_ms, text)| LogLine::kernel(&node.name, time_ms, &text)));
        }
        batch
    }
}

/// Busy clusters named `sim-1`, `sim-2` and so on, two to a customer. All but the names come from `template`.
pub fn fleet(clusters: usize, template: &ClusterPlan) -> Vec<Cluster> {
    let plan = |index: usize| ClusterPlan {
        id: format!("sim-{}", index + 1),
        customer: format!("sim-customer-{}", index / 2 + 1),
        busy: true,
        ..template.clone()
    };
    (0..clusters).map(plan).map(Cluster::new).collect()
}
