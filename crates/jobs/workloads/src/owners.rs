//! From a pod to what people call its job: through its controller's labels, its owners, or its name.

use foldhash::HashMap;
use model::Labels;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::identity::{namespace_of, pod_of, slurm_job_of};

/// The metrics that [`Owners::learn`] reads.
pub const OWNER_METRICS: [&str; 5] = [
    "kube_pod_info",
    "kube_pod_owner",
    "kube_pod_labels",
    "kube_job_owner",
    "kube_replicaset_owner",
];

/// Labels in which a controller names a job that lies above the pod's owners, or whose kind they leave unclear.
const JOB_LABELS: [(&str, &str); 6] = [
    ("label_serving_kserve_io_inferenceservice", "InferenceService"),
    ("label_jobset_sigs_k8s_io_jobset_name", "JobSet"),
    ("label_volcano_sh_job_name", "VolcanoJob"),
    ("label_leaderworkerset_sigs_k8s_io_name", "LeaderWorkerSet"),
    ("label_ray_io_cluster", "RayCluster"),
    ("label_mpi_job_name", "MPIJob"),
];
/// Labels that name the job of a pod whose owner is unknown.
const FALLBACK_LABELS: [(&str, &str); 3] = [
    ("label_training_kubeflow_org_job_name", UNKNOWN_KIND),
    ("label_batch_kubernetes_io_job_name", "Job"),
    ("label_job_name", "Job"),
];
const ROLES: [&str; 7] = ["worker", "workers", "master", "launcher", "head", "chief", "replica"];
/// Kubernetes makes up names from these, so that they never spell a word.
const GENERATED_LETTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
const UNKNOWN_KIND: &str = "Unknown";
const SLURM_KIND: &str = "SlurmJob";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct JobName {
    pub namespace: String,
    pub name: String,
    /// Such as `PyTorchJob`. `Unknown` when only its pods' names are known.
    pub kind: String,
}

impl JobName {
    /// The best guess when nothing but a pod's name is known.
    pub fn from_pod_name(namespace: &str, pod: &str) -> Self {
        let generated = |part: &str, lengths: std::ops::RangeInclusive<usize>| {
            lengths.contains(&part.len()) && part.chars().all(|c| GENERATED_LETTERS.contains(c))
        };
        let mut parts: Vec<&str> = pod.split('-').collect();
        let mut strip = |matches: &dyn Fn(&str) -> bool| {
            parts.len() > 1 && parts.pop_if(|part| matches(part)).is_some()
        };
        let of_replica_set =
            strip(&|part| generated(part, 5..=5)) && strip(&|part| generated(part, 8..=10));
        if !of_replica_set {
            strip(&|part| part.parse::<u16>().is_ok());
            strip(&|part| ROLES.contains(&part));
        }
        Self::of_unknown_kind(namespace, &parts.join("-"))
    }

    pub fn of_unknown_kind(namespace: &str, name: &str) -> Self {
        Self::new(namespace, UNKNOWN_KIND, name)
    }

    fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned(), kind: kind.to_owned() }
    }

    pub fn is_of_slurm(&self) -> bool {
        self.kind == SLURM_KIND
    }

    /// Its pods wait for requests, so that idle GPUs are no stall.
    pub fn serves(&self) -> bool {
        ["Deployment", "ReplicaSet", "InferenceService", "LeaderWorkerSet"].contains(&&*self.kind)
    }

    /// It is the node's own software, not a tenant's work.
    pub fn is_system(&self) -> bool {
        ["DaemonSet", "Node"].contains(&&*self.kind)
    }
}

impl std::fmt::Display for JobName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Debug, Default)]
pub struct Owners {
    owners: HashMap<JobName, JobName>,
    labelled: HashMap<JobName, JobName>,
    fallbacks: HashMap<JobName, JobName>,
}

impl Owners {
    pub fn learn(&mut self, labels: &Labels) {
        if let Some(id) = slurm_job_of(labels) {
            let [part, job] = ["Pod", SLURM_KIND]
                .map(|kind| JobName::new(metric_catalog::SLURM_NAMESPACE, kind, id));
            self.labelled.insert(part, job);
            return;
        }
        let namespace = namespace_of(labels);
        let pod = pod_of(labels).map(|pod| pod.1);
        let (kind, name, prefix) = match labels.name() {
            "kube_pod_info" => ("Pod", pod, "created_by"),
            "kube_pod_owner" | "kube_pod_labels" => ("Pod", pod, "owner"),
            "kube_job_owner" => ("Job", labels.get("job_name"), "owner"),
            "kube_replicaset_owner" => ("ReplicaSet", labels.get("replicaset"), "owner"),
            _ => return,
        };
        let Some(object) = name.map(|name| JobName::new(namespace, kind, name)) else { return };
        let named_by = |table: &[(&str, &str)]| {
            table
                .iter()
                .find_map(|(label, kind)| Some(JobName::new(namespace, kind, labels.get(label)?)))
        };
        self.labelled.extend(named_by(&JOB_LABELS).map(|job| (object.clone(), job)));
        self.fallbacks.extend(named_by(&FALLBACK_LABELS).map(|job| (object.clone(), job)));
        let field =
            |field| labels.get(&format!("{prefix}_{field}")).filter(|text| *text != "<none>");
        if let (Some(kind), Some(name)) = (field("kind"), field("name"))
            && field("is_controller") != Some("false")
        {
            self.owners.insert(object, JobName::new(namespace, kind, name));
        }
    }

    /// The pod's job first, then the owners between them, by whose names people may also ask for it.
    pub fn lineage(&self, namespace: &str, pod: &str) -> Vec<JobName> {
        let object = JobName::new(namespace, "Pod", pod);
        let chain = std::iter::successors(self.owners.get(&object), |owner| self.owners.get(owner));
        // The bound stops a cycle. Each run of a CronJob is a job of its own.
        let mut lineage: Vec<JobName> =
            chain.take(4).filter(|owner| owner.kind != "CronJob").cloned().collect();
        let above = match (self.labelled.get(&object), lineage.last()) {
            (Some(job), _) => Some(job.clone()),
            (None, Some(top)) => implied_owner(top),
            (None, None) => Some(match self.fallbacks.get(&object) {
                Some(job) => job.clone(),
                None => JobName::from_pod_name(namespace, pod),
            }),
        };
        lineage.extend(above);
        lineage.reverse();
        lineage
    }
}

/// kube-state-metrics reports no owner for these, but their controllers name them in a fixed way.
fn implied_owner(top: &JobName) -> Option<JobName> {
    let owner = |kind, name| JobName::new(&top.namespace, kind, name);
    match top.kind.as_str() {
        "ReplicaSet" => {
            let deployment = owner("Deployment", top.name.rsplit_once('-')?.0);
            implied_owner(&deployment).or(Some(deployment))
        }
        "Deployment" => {
            let (service, rest) = top.name.rsplit_once("-predictor")?;
            (rest.is_empty() || rest.ends_with("-deployment"))
                .then(|| owner("InferenceService", service))
        }
        "RayCluster" => Some(owner("RayJob", top.name.rsplit_once("-raycluster-")?.0)),
        _ => None,
    }
}
