//! A cluster's jobs, with the nodes and GPUs that they held over time.

use std::collections::{BTreeMap, BTreeSet};

use model::time::Time;
use model::{Labels, Series};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::identity::{
    FRESH_MS, NodeNames, counts_gpus, first_of, gpu_of, is_reading, namespace_of, pod_of,
    slurm_job_of, span_of, uuid_of,
};
use crate::owners::{JobName, Owners};
use crate::shares::is_gpu_resource;

/// What [`workloads`] reads besides the naming and owner metrics. Any series of a GPU may carry its pod.
pub fn placement_metrics() -> Vec<&'static str> {
    use metric_catalog::Measurement::{
        GpuUtilization, PodPhase, PodResources, Power, SlurmJob, TensorActivity,
    };
    let mut names = metric_catalog::names([
        PodPhase,
        PodResources,
        GpuUtilization,
        Power,
        TensorActivity,
        SlurmJob,
    ]);
    names.extend([
        "kube_pod_start_time",
        "kube_pod_completion_time",
        "kube_job_complete",
        "kube_job_status_completion_time",
    ]);
    names
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = JobSource)]
pub enum Source {
    KubeStateMetrics,
    /// `kube_pod_*` is missing, so pods come from the GPU exporter's labels and are grouped by name.
    GpuLabels,
    /// It has one "pod" on each node, named by its id.
    Slurm,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    /// It is gone, and nothing says how it ended.
    Ended,
    /// Its telemetry stopped.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workload {
    #[serde(flatten)]
    pub job: JobName,
    pub source: Source,
    pub phase: Phase,
    pub started_at: Time,
    pub last_seen_at: Time,
    /// The nodes of its latest run.
    pub nodes: Vec<String>,
    /// The GPUs of its latest run.
    pub gpus: usize,
    /// Null unless it is a Slurm job.
    pub slurm: Option<SlurmDetails>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<Placement>,
}

/// Each is null unless the agent or AMD's exporter tells it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SlurmDetails {
    pub user: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
}

impl SlurmDetails {
    fn of(labels: &Labels) -> Self {
        let [user, account, partition] = ["user", "account", "partition"].map(|name| {
            let own = labels.get(name).filter(|_| labels.get("slurm_node").is_some());
            own.or_else(|| labels.get(&format!("job_{name}"))).map(str::to_owned)
        });
        Self { user, account, partition }
    }

    fn or(self, other: Self) -> Self {
        Self {
            user: self.user.or(other.user),
            account: self.account.or(other.account),
            partition: self.partition.or(other.partition),
        }
    }

    pub fn known(&self) -> impl Iterator<Item = &String> {
        [&self.user, &self.account, &self.partition].into_iter().flatten()
    }
}

/// One pod's stay on one node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    pub pod: String,
    /// Empty until it is scheduled.
    pub node: String,
    pub phase: Phase,
    pub from: Time,
    pub to: Time,
    pub gpus: usize,
    /// The UUID of each GPU by its index, where the GPU exporter names the pod.
    pub gpu_uuids: BTreeMap<String, String>,
    /// Its GPU resources, by container and resource.
    #[serde(skip)]
    pub(crate) limits: BTreeMap<(String, String), f64>,
    /// Its job, then the owners between them.
    #[serde(skip)]
    lineage: Vec<JobName>,
    #[serde(skip)]
    listed: bool,
    #[serde(skip)]
    slurm: SlurmDetails,
    /// Slurm's name for the node, where the agent tells it.
    #[serde(skip)]
    pub(crate) slurm_node: Option<String>,
}

impl Placement {
    /// Where the exporter names no pods, it may hold any. An agent names all that it knows a Slurm job to hold.
    pub fn may_hold(&self, gpu: &str) -> bool {
        self.gpu_uuids.contains_key(gpu) || self.gpu_uuids.is_empty() && self.slurm_node.is_none()
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed | Phase::Ended)
    }
}

impl Workload {
    fn new(job: JobName, mut pods: Vec<Placement>) -> Self {
        pods.sort_by(|a, b| (a.from, &a.pod).cmp(&(b.from, &b.pod)));
        let run = latest_run(&pods);
        let phases =
            [Phase::Running, Phase::Pending, Phase::Unknown, Phase::Failed, Phase::Succeeded];
        let phase = phases.into_iter().find(|phase| run.iter().any(|pod| pod.phase == *phase));
        let last_ms = run.iter().map(|pod| pod.to.0).max().unwrap_or_default();
        let phase = phase.unwrap_or(Phase::Ended);
        let at_end = holders(&pods, phase);
        let nodes: BTreeSet<&String> = at_end.iter().map(|pod| &pod.node).collect();
        let listed = pods.iter().any(|pod| pod.listed);
        let slurm = job.is_of_slurm().then(|| {
            pods.iter().map(|pod| pod.slurm.clone()).fold(SlurmDetails::default(), SlurmDetails::or)
        });
        Self {
            job,
            source: match listed {
                _ if slurm.is_some() => Source::Slurm,
                true => Source::KubeStateMetrics,
                false => Source::GpuLabels,
            },
            slurm,
            phase,
            started_at: run.iter().map(|pod| pod.from).min().unwrap_or_default(),
            last_seen_at: Time(last_ms),
            nodes: nodes.into_iter().cloned().collect(),
            gpus: at_end.iter().map(|pod| pod.gpus).sum(),
            pods,
        }
    }

    /// The pods since it last started afresh, without launchers.
    pub fn latest_run(&self) -> Vec<&Placement> {
        latest_run(&self.pods)
    }

    pub(crate) fn holders(&self) -> Vec<&Placement> {
        holders(&self.pods, self.phase)
    }

    /// Finds a job by its own name, an owner's or a pod's. A guessed name may be cut in the wrong place, so a
    /// prefix of pods' names will also do there.
    pub fn find(workloads: &[Self], namespace: &str, name: &str) -> Option<Self> {
        let near = || workloads.iter().filter(|workload| workload.job.namespace == namespace);
        let latest = |matches: &dyn Fn(&Self) -> bool| {
            near()
                .filter(|one| matches(one))
                .max_by_key(|one| (one.last_seen_at, one.gpus))
                .cloned()
        };
        let known_as =
            |pod: &Placement| pod.pod == name || pod.lineage.iter().any(|job| job.name == name);
        let by_prefix = || {
            let prefix = format!("{name}-");
            let guessed = near().filter(|workload| workload.job.kind == "Unknown");
            let pods = guessed
                .flat_map(|workload| &workload.pods)
                .filter(|pod| pod.pod.starts_with(&prefix));
            let pods: Vec<Placement> = pods.cloned().collect();
            let job = JobName { name: name.to_owned(), ..pods.first()?.lineage.first()?.clone() };
            Some(Self::new(job, pods))
        };
        latest(&|workload| workload.job.name == name)
            .or_else(|| latest(&|workload| workload.pods.iter().any(known_as)))
            .or_else(by_prefix)
    }
}

/// The scheduled pods at the end of the latest run.
fn holders(pods: &[Placement], phase: Phase) -> Vec<&Placement> {
    let run = latest_run(pods);
    let last_ms = run.iter().map(|pod| pod.to.0).max().unwrap_or_default();
    let is_current = |pod: &Placement| match phase {
        Phase::Running => !pod.has_ended(),
        _ => pod.to.0 >= last_ms - FRESH_MS,
    };
    run.into_iter().filter(|pod| is_current(pod) && !pod.node.is_empty()).collect()
}

fn latest_run(pods: &[Placement]) -> Vec<&Placement> {
    let has_gpus = pods.iter().any(|pod| pod.gpus > 0);
    let workers = || pods.iter().filter(|pod| pod.gpus > 0 || !has_gpus);
    let is_live = |pod: &Placement| matches!(pod.phase, Phase::Running | Phase::Pending);
    let any_live = workers().any(is_live);
    let last_ms = workers().map(|pod| pod.to.0).max().unwrap_or_default();
    let last = workers().filter(|pod| if any_live { is_live(pod) } else { pod.to.0 == last_ms });
    let start_ms = last.map(|pod| pod.from.0).min().unwrap_or_default();
    // A restart's old pods may be listed for a scrape or two beside the new ones.
    let outlived = |pod: &Placement| {
        pod.from.0 < start_ms && pod.to.0 <= start_ms + FRESH_MS / 2 && !is_live(pod)
    };
    workers().filter(|pod| !outlived(pod)).collect()
}

/// Groups the pods in one cluster's series, as they stood at `now_ms`. The largest job comes first.
pub fn workloads(series: &[Series], names: &NodeNames, now_ms: i64) -> Vec<Workload> {
    let (mut owners, mut pods) = (Owners::default(), BTreeMap::<_, Vec<&Series>>::new());
    let mut completed = BTreeMap::new();
    // When the listing of pods, and the GPU exporters, last reported anything.
    let (mut listing_ms, mut exporters_ms) = (0, 0);
    for one in series {
        let labels = &one.labels;
        owners.learn(labels);
        let newest =
            if labels.name().starts_with("kube_") { &mut listing_ms } else { &mut exporters_ms };
        *newest = span_of(one).map_or(*newest, |span| span.1.max(*newest));
        if let Some(job) = labels.get("job_name") {
            let is_done = match labels.name() {
                "kube_job_complete" => labels.get("condition") == Some("true"),
                name => name == "kube_job_status_completion_time",
            };
            completed.extend(
                set_since(one).filter(|_| is_done).map(|ms| ((namespace_of(labels), job), ms)),
            );
        }
        if let Some(pod) = pod_of(labels).filter(|_| !labels.name().starts_with("node_")) {
            pods.entry(pod).or_default().push(one);
        }
    }
    let mut jobs: BTreeMap<JobName, Vec<Placement>> = BTreeMap::new();
    for ((namespace, pod), series) in pods {
        let lineage = owners.lineage(namespace, pod);
        let Some(job) = lineage.first().filter(|job| !job.is_system()) else { continue };
        let completed_ms =
            lineage.iter().find_map(|owner| completed.get(&(namespace, &owner.name)));
        for mut stay in stays(pod, &series, names) {
            let newest_ms = if stay.listed { listing_ms } else { exporters_ms };
            if let Some(&end_ms) = completed_ms.filter(|&&end_ms| end_ms > stay.from.0) {
                (stay.phase, stay.to.0) = (Phase::Succeeded, stay.to.0.min(end_ms));
            } else if matches!(stay.phase, Phase::Running | Phase::Pending)
                && stay.to.0 < now_ms - FRESH_MS
            {
                stay.phase = if newest_ms > stay.to.0 + FRESH_MS / 2 {
                    Phase::Ended
                } else {
                    Phase::Unknown
                };
            }
            stay.lineage = lineage.clone();
            jobs.entry(job.clone()).or_default().push(stay);
        }
    }
    let mut workloads: Vec<_> =
        jobs.into_iter().map(|(job, pods)| Workload::new(job, pods)).collect();
    workloads.sort_by_key(|workload| std::cmp::Reverse(workload.gpus));
    workloads
}

/// A name that Kubernetes reuses, as a StatefulSet does, has one stay for each uid.
fn stays(pod: &str, series: &[&Series], names: &NodeNames) -> Vec<Placement> {
    let is_listing = |one: &&&Series| one.labels.name() == "kube_pod_info";
    let is_gpu = |one: &&&Series| !one.labels.name().starts_with("kube_");
    let listed = series.iter().any(|one| is_listing(&one));
    let mut stays: BTreeMap<&str, Placement> = BTreeMap::new();
    for one in series.iter().filter(|one| if listed { is_listing(one) } else { is_gpu(one) }) {
        let Some((first_ms, last_ms, ended)) = span_of(one) else { continue };
        let node = match listed {
            true => first_of(&one.labels, &["exported_node", "node"]).unwrap_or_default(),
            false => names.node_of(&one.labels).unwrap_or_default(),
        };
        let key = one.labels.get("uid").filter(|_| listed).unwrap_or(node);
        let stay = stays.entry(key).or_insert_with(|| Placement {
            pod: pod.to_owned(),
            node: String::new(),
            phase: Phase::Ended,
            from: Time(first_ms),
            to: Time(i64::MIN),
            gpus: 0,
            gpu_uuids: BTreeMap::new(),
            limits: BTreeMap::new(),
            lineage: Vec::new(),
            listed,
            slurm: SlurmDetails::default(),
            slurm_node: None,
        });
        // A change of labels ends one series as it starts another.
        if last_ms > stay.to.0 || (last_ms == stay.to.0 && !ended) {
            let live = if node.is_empty() { Phase::Pending } else { Phase::Running };
            (stay.to.0, stay.phase) = (last_ms, if ended { Phase::Ended } else { live });
        }
        stay.from.0 = stay.from.0.min(first_ms);
        if !node.is_empty() {
            node.clone_into(&mut stay.node);
        }
    }
    for (uid, stay) in &mut stays {
        let node = stay.node.clone();
        let is_its = |labels: &Labels| match labels.name().starts_with("kube_") {
            true => !listed || labels.get("uid").is_none_or(|own| own == *uid),
            false => names.node_of(labels).is_none_or(|own| own == node),
        };
        describe(stay, series.iter().copied().filter(|one| is_its(&one.labels)));
    }
    stays.into_values().collect()
}

/// Adds a stay's start, outcome and GPUs.
fn describe<'a>(stay: &mut Placement, series: impl Iterator<Item = &'a Series>) {
    let (from_ms, to_ms) = (stay.from.0, stay.to.0);
    let mut requested = BTreeMap::new();
    for one in series {
        let labels = &one.labels;
        let overlaps = |span: (i64, i64, bool)| span.0 <= to_ms + FRESH_MS / 5 && span.1 >= from_ms;
        let last =
            one.samples.iter().rev().map(|sample| sample.value).find(|value| is_reading(*value));
        // Thinning leaves a short job only its stale markers, whose labels are enough.
        let last = last.or((!labels.name().starts_with("kube_")).then_some(0.0));
        let Some(last) = last.filter(|_| span_of(one).is_some_and(overlaps)) else { continue };
        match (labels.name(), labels.get("phase"), set_since(one)) {
            ("kube_pod_start_time", ..) => {
                stay.from.0 = ((last * 1e3) as i64).clamp(0, to_ms.max(0))
            }
            ("kube_pod_status_phase", Some("Pending"), Some(_)) if stay.phase == Phase::Running => {
                stay.phase = Phase::Pending;
            }
            ("kube_pod_status_phase", Some(phase @ ("Succeeded" | "Failed")), Some(end_ms)) => {
                stay.phase = if phase == "Failed" { Phase::Failed } else { Phase::Succeeded };
                stay.to.0 = stay.to.0.min(end_ms);
            }
            ("kube_pod_completion_time", _, Some(end_ms)) => {
                stay.to.0 = stay.to.0.min(end_ms);
                if stay.phase == Phase::Running {
                    stay.phase = Phase::Ended;
                }
            }
            ("kube_pod_container_resource_limits" | "kube_pod_container_resource_requests", ..) => {
                let container = first_of(labels, &["exported_container", "container"]);
                if counts_gpus(labels) {
                    requested.insert(container, last.min(1e3) as usize);
                }
                if let Some(resource) = labels.get("resource").filter(|it| is_gpu_resource(it)) {
                    let key = (container.unwrap_or_default().to_owned(), resource.to_owned());
                    stay.limits.insert(key, last.clamp(0.0, 1e6));
                }
            }
            (name, ..) if !name.starts_with("kube_") => {
                let uuid = uuid_of(labels).unwrap_or_default();
                if slurm_job_of(labels).is_some() {
                    let start_ms = labels
                        .get("start_time")
                        .and_then(|seconds| seconds.parse::<u32>().ok())
                        .map(|seconds| i64::from(seconds) * 1000);
                    stay.from.0 = stay.from.0.min(start_ms.unwrap_or(i64::MAX));
                    stay.slurm = std::mem::take(&mut stay.slurm).or(SlurmDetails::of(labels));
                    stay.slurm_node =
                        labels.get("slurm_node").map(str::to_owned).or(stay.slurm_node.take());
                }
                stay.gpu_uuids.extend(gpu_of(labels).map(|gpu| (gpu.to_owned(), uuid.to_owned())));
            }
            _ => {}
        }
    }
    stay.gpus = stay.gpu_uuids.len().max(requested.values().sum());
}

/// Since when a series has been above zero, if its last reading is.
fn set_since(series: &Series) -> Option<i64> {
    let readings = series.samples.iter().rev().filter(|sample| is_reading(sample.value));
    Some(readings.take_while(|sample| sample.value > 0.0).last()?.time_ms)
}
