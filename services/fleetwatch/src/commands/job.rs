use anyhow::Result;
use job_analysis::{Job, JobAnalyzer, JobFilter};
use model::time::Time;
use model::{ClusterId, PageRequest, Scope};
use tenants::Tenants;
use workloads::{Phase, SlurmDetails, Source, Stall};

use crate::output::{self, or_dash};
use crate::stores::TelemetryArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print what the API would answer
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    telemetry: TelemetryArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List jobs, the running ones first
    List {
        /// Part of the job's name or a pod's, or of a Slurm job's user, account or partition
        contains: Option<String>,
        #[arg(long)]
        cluster: Option<ClusterId>,
        #[arg(long)]
        namespace: Option<String>,
        /// Such as PyTorchJob
        #[arg(long)]
        kind: Option<String>,
        #[arg(long)]
        node: Option<String>,
        /// pending, running, succeeded, failed, ended or unknown
        #[arg(long)]
        phase: Option<Phase>,
        #[command(flatten)]
        between: TimeRange,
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
        /// [default: now]
        #[arg(long, value_name = "TIME")]
        time: Option<Time>,
    },
    /// List the stalls that were noticed in running jobs
    Stalls {
        #[arg(long)]
        cluster: Option<ClusterId>,
        /// Leave out those that have ended
        #[arg(long)]
        ongoing: bool,
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// List the jobs that an incident hit
    HitBy { incident: i64 },
}

#[derive(clap::Args)]
struct JobRef {
    cluster: ClusterId,
    /// A pod's name will do for the job's. A Slurm job needs only its id
    #[arg(value_name = "NAMESPACE/NAME", value_parser = namespace_and_name)]
    job: (String, String),
}

#[derive(clap::Args)]
struct TimeRange {
    /// [default: a day before the end]
    #[arg(long, value_name = "TIME")]
    start: Option<Time>,
    /// [default: now]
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

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = self.telemetry.stores.existing_tenants().await?;
        let work = async |store| {
            let analyzer =
                JobAnalyzer::new(tenants.clone(), query::Querier::new(store, Default::default()));
            self.command.run(&tenants, &analyzer, self.json).await
        };
        self.telemetry.with_store(work).await
    }
}

impl Command {
    async fn run(self, tenants: &Tenants, analyzer: &JobAnalyzer, json: bool) -> Result<()> {
        let first = |limit| PageRequest { limit: Some(limit), cursor: None };
        match self {
            Self::List {
                contains,
                cluster,
                namespace,
                kind,
                node,
                phase,
                between: TimeRange { start, end },
                limit,
            } => {
                let clusters = analyzer.clusters(&Scope::Fleet, cluster.as_ref()).await?;
                let filter =
                    JobFilter { cluster, namespace, contains, kind, node, phase, start, end };
                let page = analyzer.jobs(&clusters, &filter, &first(limit)).await?;
                if json { output::json(&page) } else { list(&page.items) }
            }
            Self::Show { job: JobRef { cluster, job: (namespace, name) }, between } => {
                let clusters = analyzer.clusters(&Scope::Fleet, Some(&cluster)).await?;
                let job =
                    analyzer.job(&clusters, &namespace, &name, between.start, between.end).await?;
                if json { output::json(&job) } else { show(&job) }
            }
            Self::Stall { job: JobRef { cluster, job: (namespace, name) }, time } => {
                let clusters = analyzer.clusters(&Scope::Fleet, Some(&cluster)).await?;
                let stall = analyzer.stall(&clusters, &namespace, &name, time).await?;
                if json { output::json(&stall) } else { explain(&stall) }
            }
            Self::Stalls { cluster, ongoing, limit } => {
                let clusters = analyzer.clusters(&Scope::Fleet, cluster.as_ref()).await?;
                let page = job_analysis::stalls::list(
                    tenants.db(),
                    &clusters,
                    ongoing.then_some(true),
                    &first(limit),
                )
                .await?;
                if json {
                    return output::json(&page);
                }
                let rows = page.items.iter().map(|record| {
                    let stall = &record.stall;
                    [
                        record.cluster.to_string(),
                        stall.job.to_string(),
                        or_dash(stall.began_at.map(whole_seconds)),
                        or_dash(record.ended_at.map(whole_seconds)),
                        stall.state.to_string(),
                        stall.verdict.to_string(),
                        or_dash(stall.node.as_ref()),
                        format!("{:.1}", stall.lost_gpu_hours),
                        stall.time.to_string(),
                    ]
                });
                output::table(
                    [
                        "CLUSTER",
                        "JOB",
                        "BEGAN",
                        "ENDED",
                        "STATE",
                        "VERDICT",
                        "NODE",
                        "LOST GPU-HOURS",
                        "COUNTED UP TO",
                    ],
                    rows,
                )
            }
            Self::HitBy { incident } => {
                let jobs = analyzer
                    .jobs_hit_by(&analyzer.clusters(&Scope::Fleet, None).await?, incident)
                    .await?;
                if json { output::json(&model::Page::from_iter(jobs)) } else { list(&jobs) }
            }
        }
    }
}

fn whole_seconds(time: Time) -> Time {
    Time(time.0 - time.0.rem_euclid(model::time::SECOND_MS))
}

fn list(jobs: &[Job]) -> Result<()> {
    let rows = jobs.iter().map(|Job { cluster, workload, .. }| {
        [
            cluster.to_string(),
            workload.job.to_string(),
            workload.job.kind.clone(),
            workload.phase.to_string(),
            whole_seconds(workload.started_at).to_string(),
            workload.nodes.len().to_string(),
            workload.gpus.to_string(),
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
