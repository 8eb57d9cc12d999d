use anyhow::Result;
use job_analysis::Job;
use job_analysis::stalls::StallRecord;
use model::ClusterId;
use model::time::Time;
use serde::Serialize;
use serde_json::{Value, json};
use workloads::{Phase, SlurmDetails, Source, Stall};

use crate::client::{Client, api_path};
use crate::output::{self, or_dash};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List jobs, the running ones first
    List {
        /// Part of the job's name or a pod's, or of a Slurm job's user, account or partition
        contains: Option<String>,
        /// Only this cluster
        #[arg(long)]
        cluster: Option<ClusterId>,
        /// Only this namespace
        #[arg(long)]
        namespace: Option<String>,
        /// Such as PyTorchJob
        #[arg(long)]
        kind: Option<String>,
        /// Only this node
        #[arg(long)]
        node: Option<String>,
        /// pending, running, succeeded, failed, ended or unknown
        #[arg(long)]
        phase: Option<Phase>,
        #[command(flatten)]
        between: TimeRange,
        /// The most to list
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// Show the nodes and GPUs that a job's pods held over time
    Show {
        #[command(flatten)]
        job: JobRef,
        #[command(flatten)]
        between: TimeRange,
    },
    /// Say whether a job has stalled, and why
    Stall {
        #[command(flatten)]
        job: JobRef,
        /// As of this time [default: now]
        #[arg(long, value_name = "TIME")]
        time: Option<Time>,
    },
    /// List the stalls that were noticed in running jobs
    Stalls {
        /// Only this cluster
        #[arg(long)]
        cluster: Option<ClusterId>,
        /// Leave out those that have ended
        #[arg(long)]
        ongoing: bool,
        /// The most to list
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// List the jobs that an incident hit
    HitBy {
        /// The incident's number
        incident: i64,
    },
}

#[derive(clap::Args)]
pub struct JobRef {
    /// The cluster's id
    cluster: ClusterId,
    /// A pod's name will do for the job's. A Slurm job needs only its id
    #[arg(value_name = "NAMESPACE/NAME", value_parser = namespace_and_name)]
    job: (String, String),
}

#[derive(clap::Args, Serialize)]
pub struct TimeRange {
    /// From this time [default: a day before the end]
    #[arg(long, value_name = "TIME")]
    start: Option<Time>,
    /// Up to this time [default: now]
    #[arg(long, value_name = "TIME")]
    end: Option<Time>,
}

fn namespace_and_name(text: &str) -> Result<(String, String), &'static str> {
    let text = text.trim();
    let of_slurm = text
        .starts_with(|first: char| first.is_ascii_digit())
        .then_some((metric_catalog::SLURM_NAMESPACE, text));
    let (namespace, name) = text
        .split_once('/')
        .or(of_slurm)
        .ok_or("write it as NAMESPACE/NAME, or as a Slurm job's id")?;
    Ok((namespace.to_owned(), name.to_owned()))
}

impl JobRef {
    fn query(self) -> Value {
        json!({"cluster": self.cluster, "namespace": self.job.0, "name": self.job.1})
    }
}

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::List { contains, cluster, namespace, kind, node, phase, between, limit } => {
                let filter = json!({
                    "contains": contains, "cluster": cluster, "namespace": namespace, "kind": kind, "node": node,
                    "phase": phase, "limit": limit,
                });
                api.get("/api/jobs").query(filter).query(between).show_all(|jobs| list(&jobs)).await
            }
            Self::Show { job, between } => {
                api.get("/api/jobs/detail")
                    .query(job.query())
                    .query(between)
                    .show(|job| show(&job))
                    .await
            }
            Self::Stall { job, time } => {
                api.get("/api/jobs/stall")
                    .query(job.query())
                    .query(json!({"time": time}))
                    .show(|stall| explain(&stall))
                    .await
            }
            Self::Stalls { cluster, ongoing, limit } => {
                let header = [
                    "CLUSTER",
                    "JOB",
                    "BEGAN",
                    "ENDED",
                    "STATE",
                    "VERDICT",
                    "NODE",
                    "LOST GPU-HOURS",
                    "COUNTED UP TO",
                ];
                let filter =
                    json!({"cluster": cluster, "ongoing": ongoing.then_some(true), "limit": limit});
                api.get("/api/jobs/stalls").query(filter).table(header, stall_row).await
            }
            Self::HitBy { incident } => {
                api.get(api_path!("/api/incidents/{}/jobs", incident))
                    .show_all(|jobs| list(&jobs))
                    .await
            }
        }
    }
}

fn stall_row(StallRecord { cluster, ended_at, stall, .. }: StallRecord) -> [String; 9] {
    [
        cluster.to_string(),
        stall.job.to_string(),
        or_dash(stall.began_at.map(whole_seconds)),
        or_dash(ended_at.map(whole_seconds)),
        stall.state.to_string(),
        stall.verdict.to_string(),
        or_dash(stall.node),
        format!("{:.1}", stall.lost_gpu_hours),
        stall.time.to_string(),
    ]
}

fn whole_seconds(time: Time) -> Time {
    Time(time.0 - time.0.rem_euclid(model::time::SECOND_MS))
}

fn list(jobs: &[Job]) -> Result<()> {
    let rows = jobs.iter().map(|Job { cluster, workload, allocated_gpus, .. }| {
        [
            cluster.to_string(),
            workload.job.to_string(),
            workload.job.kind.clone(),
            workload.phase.to_string(),
            whole_seconds(workload.started_at).to_string(),
            workload.nodes.len().to_string(),
            allocated_gpus.to_string(),
        ]
    });
    output::table(["CLUSTER", "JOB", "KIND", "PHASE", "STARTED", "NODES", "GPUS"], rows)?;
    if jobs.iter().any(|job| job.workload.source == Source::GpuLabels) {
        output::line(
            "\nWhere kube_pod_* is missing, pods come from the GPU exporter's labels and are grouped by name.",
        )?;
    }
    Ok(())
}

fn show(job: &Job) -> Result<()> {
    list(std::slice::from_ref(job))?;
    if let Some(SlurmDetails { user, account, partition }) = &job.workload.slurm {
        output::line("")?;
        output::table(
            ["USER", "ACCOUNT", "PARTITION"],
            [[user, account, partition].map(|known| or_dash(known.as_ref()))],
        )?;
    }
    output::line("")?;
    let rows = job.workload.pods.iter().map(|pod| {
        let [from, to] = [pod.from, pod.to].map(|time| whole_seconds(time).to_string());
        [pod.pod.clone(), pod.node.clone(), pod.phase.to_string(), from, to, pod.gpus.to_string()]
    });
    output::table(["POD", "NODE", "PHASE", "FROM", "TO", "GPUS"], rows)
}

fn explain(stall: &Stall) -> Result<()> {
    output::line(format!("{}\n", stall.summary))?;
    let gpu = stall.gpu.as_ref().map(|gpu| format!(", GPU {gpu}")).unwrap_or_default();
    let facts = [
        ("Job", Some(format!("{} on {} nodes, {} GPUs", stall.job, stall.nodes, stall.gpus))),
        ("Verdict", Some(stall.verdict.to_string())),
        ("Began", stall.began_at.map(|time| whole_seconds(time).to_string())),
        ("First node", stall.node.as_ref().map(|node| format!("{node}{gpu}"))),
        ("Pace", stall.progress.map(|share| format!("{:.0}% of its usual", share * 100.0))),
        (
            "Lost",
            stall.stalled.then(|| {
                format!(
                    "{:.1} GPU-hours, up to {}",
                    stall.lost_gpu_hours,
                    whole_seconds(stall.time)
                )
            }),
        ),
    ];
    for (name, fact) in facts {
        fact.map(|fact| output::line(format!("{name:<12}{fact}"))).transpose()?;
    }
    let evidence = stall.evidence.iter().map(|one| {
        let incident = one.incident.map(|id| format!(" (incident {id})")).unwrap_or_default();
        format!(
            "{}  {}  {}{incident}",
            whole_seconds(one.time),
            one.node.as_deref().unwrap_or("all nodes"),
            one.text
        )
    });
    let stragglers = stall.stragglers.iter().map(|one| {
        let speed =
            one.speed.map(|speed| format!(", at {:.0}% of its peers' clock", speed * 100.0));
        format!("{} GPU {}{}", one.node, or_dash(one.gpu.as_ref()), speed.unwrap_or_default())
    });
    let snippet =
        stall.exclude_snippet.iter().flat_map(|snippet| snippet.lines().map(str::to_owned));
    let sections: [(&str, Vec<String>); 4] = [
        ("Evidence", evidence.collect()),
        ("Stragglers", stragglers.collect()),
        ("Not checked", stall.missing.clone()),
        (
            if stall.job.is_of_slurm() {
                "To keep the job off that node, give sbatch"
            } else {
                "To keep the job off that node, add to its pod template"
            },
            snippet.collect(),
        ),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        output::line(format!("\n{title}:\n  {}", lines.join("\n  ")))?;
    }
    Ok(())
}
