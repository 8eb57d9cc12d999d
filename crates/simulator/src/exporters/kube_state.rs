//! kube-state-metrics: nodes with their health checks' conditions, and jobs' pods with their owners.

use std::collections::BTreeMap;

use model::Labels;

use super::{Target, extended, target_labels};
use crate::hardware::{Resource, Share};
use crate::job::{Job, Outcome};
use crate::node::Node;
use crate::plan::JobKind;

/// Reported from the start. Any other condition appears when it first turns true.
const CONDITIONS: [&str; 6] = [
    "Ready",
    "MemoryPressure",
    "DiskPressure",
    "trainy.ai/GpuXid",
    "trainy.ai/GpuCount",
    "trainy.ai/RdmaLink",
];
const PHASES: [&str; 5] = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];

fn scraper() -> Labels {
    target_labels("kube-state-metrics", "10.42.251.2:8080", &[])
}

#[derive(Debug)]
pub struct NodeState {
    pub target: Target,
    node: Labels,
    info: Labels,
    labels: Labels,
    /// What one card adds to each resource.
    resources: Vec<(Labels, f64)>,
    cordon: Labels,
    /// The labels for true, false and unknown.
    conditions: BTreeMap<String, [Labels; 3]>,
}

impl NodeState {
    pub fn new(node: &Node) -> Self {
        let labels = scraper().with("node", &node.name);
        let mut state = Self {
            target: Target::default(),
            info: extended(
                &labels,
                &[
                    ("internal_ip", &node.address),
                    ("kernel_version", "6.8.0-52-generic"),
                    ("kubelet_version", "v1.35.0"),
                ],
            ),
            labels: extended(&labels, &node.kind.labels()),
            resources: counted(&labels, node.kind.resources(1)).collect(),
            cordon: extended(
                &labels,
                &[("key", "node.kubernetes.io/unschedulable"), ("effect", "NoSchedule")],
            ),
            node: labels,
            conditions: BTreeMap::new(),
        };
        CONDITIONS.iter().for_each(|name| state.report(name));
        state
    }

    fn report(&mut self, condition: &str) {
        let labels = |status| extended(&self.node, &[("condition", condition), ("status", status)]);
        if !self.conditions.contains_key(condition) {
            self.conditions.insert(condition.to_owned(), ["true", "false", "unknown"].map(labels));
        }
    }

    pub fn scrape(&mut self, time_ms: i64, node: &Node) {
        node.conditions.iter().for_each(|name| self.report(name));
        self.target.scrape(time_ms, |target| {
            let working = node.gpus.iter().filter(|gpu| !gpu.gone).count();
            target.put("kube_node_info", &self.info, 1.0);
            target.put("kube_node_labels", &self.labels, 1.0);
            for (labels, each) in &self.resources {
                target.put("kube_node_status_capacity", labels, each * node.gpus.len() as f64);
                target.put("kube_node_status_allocatable", labels, each * working as f64);
            }
            target.flag("kube_node_spec_unschedulable", &self.node, node.cordoned);
            for (name, statuses) in &self.conditions {
                let current = match name.as_str() {
                    "Ready" | "MemoryPressure" | "DiskPressure" if !node.is_up() => 2,
                    "Ready" => 0,
                    _ => usize::from(!node.conditions.contains(name)),
                };
                for (status, labels) in statuses.iter().enumerate() {
                    target.flag("kube_node_status_condition", labels, status == current);
                }
            }
            if node.cordoned {
                target.put("kube_node_spec_taint", &self.cordon, 1.0);
            }
        });
    }
}

#[derive(Debug)]
pub struct JobState {
    pub target: Target,
    /// The series that never change.
    fixed: Vec<(&'static str, Labels, f64)>,
    pods: Vec<PodLabels>,
}

#[derive(Debug)]
struct PodLabels {
    ready: Labels,
    phases: [Labels; 5],
}

impl JobState {
    pub fn new(job: &Job, nodes: &[Node]) -> Self {
        let namespace = scraper().with("namespace", &job.plan.namespace);
        let (mut fixed, mut pods) = (Vec::from_iter(owner_of_owner(job, &namespace)), Vec::new());
        let (kind, owner) = (job.owner.0, job.owner.1.as_str());
        for pod in &job.pods {
            let node = &nodes[pod.node];
            let labels = extended(&namespace, &[("pod", &pod.name), ("uid", &pod.uid)]);
            let container = labels.with("container", "main");
            let info = [
                ("node", node.name.as_str()),
                ("host_ip", &node.address),
                ("created_by_kind", kind),
                ("created_by_name", owner),
            ];
            let held = job
                .plan
                .share
                .map_or_else(|| node.kind.resources(node.gpus.len()), Share::resources);
            for (labels, amount) in counted(&container.with("node", &node.name), held) {
                fixed.push(("kube_pod_container_resource_limits", labels.clone(), amount));
                fixed.push(("kube_pod_container_resource_requests", labels, amount));
            }
            fixed.extend([
                ("kube_pod_info", extended(&labels, &info), 1.0),
                ("kube_pod_owner", owned(&labels, kind, owner), 1.0),
                ("kube_pod_labels", labels.with(job_label(job.plan.kind), &job.plan.name), 1.0),
                ("kube_pod_start_time", labels.clone(), (job.start_ms / 1000) as f64),
                ("kube_pod_container_status_restarts_total", container, 0.0),
            ]);
            pods.push(PodLabels {
                ready: labels.with("condition", "true"),
                phases: PHASES.map(|phase| labels.with("phase", phase)),
            });
        }
        Self { target: Target::default(), fixed, pods }
    }

    pub fn scrape(&mut self, time_ms: i64, job: &Job) {
        let current = match job.end {
            None => "Running",
            Some((_, Outcome::Succeeded)) => "Succeeded",
            Some((_, Outcome::Failed)) => "Failed",
        };
        self.target.scrape(time_ms, |target| {
            for (name, labels, value) in &self.fixed {
                target.put(name, labels, *value);
            }
            for pod in &self.pods {
                target.flag("kube_pod_status_ready", &pod.ready, job.end.is_none());
                for (labels, phase) in pod.phases.iter().zip(PHASES) {
                    target.flag("kube_pod_status_phase", labels, phase == current);
                }
            }
        });
    }

    /// The pods were deleted.
    pub fn end(&mut self, time_ms: i64) {
        self.target.scrape(time_ms, |_| {});
    }
}

fn counted(labels: &Labels, resources: Vec<Resource>) -> impl Iterator<Item = (Labels, f64)> {
    resources.into_iter().map(|(name, amount)| {
        (extended(labels, &[("resource", &name), ("unit", "integer")]), amount)
    })
}

fn owned(labels: &Labels, kind: &str, name: &str) -> Labels {
    extended(labels, &[("owner_kind", kind), ("owner_name", name), ("owner_is_controller", "true")])
}

fn owner_of_owner(job: &Job, namespace: &Labels) -> Option<(&'static str, Labels, f64)> {
    let (name, owner) = (&job.plan.name, &job.owner.1);
    let (replica_set, batch_job) =
        (namespace.with("replicaset", owner), namespace.with("job_name", owner));
    let (metric, labels) = match job.plan.kind {
        JobKind::Deployment => ("kube_replicaset_owner", owned(&replica_set, "Deployment", name)),
        JobKind::KServe => (
            "kube_replicaset_owner",
            owned(&replica_set, "Deployment", &format!("{name}-predictor")),
        ),
        JobKind::JobSet => ("kube_job_owner", owned(&batch_job, "JobSet", name)),
        JobKind::Job => ("kube_job_owner", batch_job),
        _ => return None,
    };
    Some((metric, labels, 1.0))
}

/// The label in which the job's controller names it.
fn job_label(kind: JobKind) -> &'static str {
    match kind {
        JobKind::Job | JobKind::Slurm => "label_batch_kubernetes_io_job_name",
        JobKind::Deployment | JobKind::StatefulSet => "label_app",
        JobKind::MpiJob | JobKind::PyTorchJob => "label_training_kubeflow_org_job_name",
        JobKind::Ray => "label_ray_io_cluster",
        JobKind::Volcano => "label_volcano_sh_job_name",
        JobKind::JobSet => "label_jobset_sigs_k8s_io_jobset_name",
        JobKind::KServe => "label_serving_kserve_io_inferenceservice",
    }
}
