//! Whose a GPU's process is, and whether its owner asked for the GPU.

use std::collections::{BTreeMap, BTreeSet};

use model::Labels;
use serde::{Deserialize, Serialize};

use crate::readings::Gpu;
use crate::slurm::SlurmNode;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuProcess {
    pub pid: u32,
    pub memory_bytes: Option<u64>,
    pub utilization_percent: Option<f64>,
    /// The kernel's name for it, of up to 15 bytes. It holds no arguments.
    pub name: String,
    /// `None` if it could not be read.
    pub cgroup: Option<Cgroup>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cgroup {
    pub pod_uid: Option<String>,
    pub container_id: Option<String>,
    pub slurm_job: Option<String>,
}

impl Cgroup {
    /// From `/proc/PID/cgroup`. Runtimes put their own prefixes before each part, so every segment is searched.
    pub fn parse(text: &str) -> Self {
        let mut cgroup = Self::default();
        let segments: Vec<_> = text.split(['/', '\n']).collect();
        for (at, segment) in segments.iter().enumerate() {
            let name = segment.trim_end_matches(".slice").trim_end_matches(".scope");
            // The outermost counts: a tenant can make cgroups of any name below its own.
            cgroup.pod_uid = cgroup.pod_uid.or_else(|| pod_uid(name));
            let id = name.rsplit(['-', ':']).next().filter(|id| id.len() == 64 && is_hex(id));
            cgroup.container_id = cgroup.container_id.or(id.map(str::to_owned));
            let is_under_slurm = segments[..at].iter().any(|above| above.contains("slurm"));
            let is_step_next = segments.get(at + 1).is_some_and(|next| next.starts_with("step_"));
            if is_under_slurm
                && (name.starts_with("job_") || is_step_next)
                && cgroup.slurm_job.is_none()
            {
                cgroup.slurm_job = Some(name.trim_start_matches("job_").to_owned());
            }
        }
        cgroup
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn pod_uid(segment: &str) -> Option<String> {
    let uid = |(at, _)| Some(segment.get(at + 3..at + 3 + 36)?.replace('_', "-"));
    segment.match_indices("pod").filter_map(uid).find(|uid| is_hex(uid))
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    /// By container id.
    pub containers: BTreeMap<String, String>,
    pub request: GpuRequest,
    /// Its names may leave the node.
    pub is_shared: bool,
    /// It belongs to a DaemonSet, and uses the pod network and the cluster's DNS.
    pub can_test_dns: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum GpuRequest {
    #[default]
    None,
    /// Whole cards, time slices or MIG instances.
    Count(usize),
    /// Memory, compute or a claim, which do not say how many cards they reach.
    Share,
}

/// By UID.
pub type Pods = BTreeMap<String, Pod>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Allocation {
    Allocated,
    /// Its pod uses more GPUs than it asked for.
    Exceeded,
    Unallocated,
    Unknown,
}

/// The owners of a node's GPU processes at one look.
#[derive(Debug, Default)]
pub struct Owners {
    pods: Pods,
    /// How many GPUs each pod uses.
    used: BTreeMap<String, usize>,
    /// The UID of the pod that holds each GPU, by UUID.
    holders: BTreeMap<String, String>,
    /// The same, with the ids of Slurm jobs.
    slurm_holders: BTreeMap<String, String>,
}

impl Owners {
    /// A pod goes on holding a GPU while none of its processes uses it, until it ends or another pod comes.
    pub fn update(&mut self, gpus: &[Gpu], pods: Pods) {
        self.used.clear();
        self.holders.retain(|_, uid| pods.contains_key(uid));
        for gpu in gpus {
            let uids = gpu
                .processes
                .iter()
                .filter_map(|process| process.cgroup.as_ref()?.pod_uid.as_ref());
            let uids: BTreeSet<_> = uids.collect();
            uids.iter().for_each(|uid| *self.used.entry((*uid).clone()).or_default() += 1);
            let has_asked =
                |uid: &&String| pods.get(*uid).is_some_and(|pod| pod.request != GpuRequest::None);
            match Vec::from_iter(uids.into_iter().filter(has_asked))[..] {
                [] => {}
                [uid] => drop(self.holders.insert(gpu.uuid.clone(), uid.clone())),
                _ => drop(self.holders.remove(&gpu.uuid)),
            }
        }
        // A pod that shares a card does not account for all of its use.
        self.holders.retain(|_, uid| matches!(pods[uid].request, GpuRequest::Count(_)));
        self.pods = pods;
    }

    /// A Slurm job holds a GPU in the same way. It also holds those that it has never used, if it has the whole node.
    pub fn update_slurm(&mut self, gpus: &[Gpu], node: Option<&SlurmNode>) {
        self.slurm_holders.retain(|_, id| node.is_some_and(|node| node.jobs.contains_key(id)));
        for gpu in gpus {
            let ids = BTreeSet::from_iter(
                gpu.processes
                    .iter()
                    .filter_map(|process| process.cgroup.as_ref()?.slurm_job.as_ref()),
            );
            match (&Vec::from_iter(ids)[..], node.and_then(|node| node.sole_job(gpus.len()))) {
                ([], None) => {}
                (&[id], _) | ([], Some(id)) => {
                    drop(self.slurm_holders.insert(gpu.uuid.clone(), id.clone()))
                }
                _ => drop(self.slurm_holders.remove(&gpu.uuid)),
            }
        }
    }

    pub(crate) fn slurm_job_of(&self, gpu: &Gpu) -> Option<&String> {
        // One that runs in a pod is as private as that pod.
        let is_private =
            |process: &GpuProcess| process.cgroup.is_some() && self.job_labels(process).is_none();
        self.slurm_holders.get(&gpu.uuid).filter(|_| !gpu.processes.iter().any(is_private))
    }

    pub(crate) fn holder_of(&self, gpu: &Gpu) -> Option<&Pod> {
        self.pods.get(self.holders.get(&gpu.uuid)?).filter(|pod| pod.is_shared)
    }

    pub fn pod_of(&self, process: &GpuProcess) -> Option<&Pod> {
        self.pods.get(process.cgroup.as_ref()?.pod_uid.as_ref()?)
    }

    /// The pod and Slurm job. `None` if they must stay on the node, or may have to.
    pub(crate) fn job_labels(&self, process: &GpuProcess) -> Option<Labels> {
        let cgroup = process.cgroup.as_ref()?;
        let slurm = Labels::new(cgroup.slurm_job.iter().map(|job| ("slurm_job_id", job)));
        if cgroup.pod_uid.is_none() {
            return Some(slurm);
        }
        let pod = self.pod_of(process).filter(|pod| pod.is_shared)?;
        Some(slurm.with("namespace", &pod.namespace).with("pod", &pod.name))
    }

    pub(crate) fn process_labels(&self, process: &GpuProcess) -> Labels {
        let named = self.job_labels(process).map(|labels| {
            let id = process.cgroup.as_ref().and_then(|cgroup| cgroup.container_id.as_deref());
            let container = match self.pod_of(process) {
                Some(pod) => id.and_then(|id| pod.containers.get(id)).map(String::as_str),
                None => id.and_then(|id| id.get(..12)),
            };
            labels.with("container", container.unwrap_or_default()).with("process", &process.name)
        });
        named.unwrap_or_default().with("allocation", self.allocation(process).into())
    }

    fn allocation(&self, process: &GpuProcess) -> Allocation {
        let Some(cgroup) = &process.cgroup else { return Allocation::Unknown };
        let Some(uid) = &cgroup.pod_uid else {
            return if cgroup.slurm_job.is_some() {
                Allocation::Allocated
            } else {
                Allocation::Unallocated
            };
        };
        match self.pods.get(uid).map(|pod| pod.request) {
            None => Allocation::Unknown,
            Some(GpuRequest::None) => Allocation::Unallocated,
            Some(GpuRequest::Count(count)) if self.used.get(uid) > Some(&count) => {
                Allocation::Exceeded
            }
            Some(_) => Allocation::Allocated,
        }
    }
}
