//! Runs a folder of rule files for a live fleet, in fleetwatch and then in Prometheus.
//!
//! The simulator has no kubelet or API server. So each selector whose metric it lacks gets made-up series that match,
//! or most rules would cost nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use harness::{ApiClient, Process, ProcessId, Reply, Server, free_port, tools};
use model::time::{MINUTE_MS, SECOND_MS, now_ms};
use model::{CLUSTER_LABEL, Labels, METRIC_NAME, MatchOp, Matcher, Sample, Series};
use reqwest::Method;
use rules::{GroupOutline, RuleFile, RuleKind, RuleOutline};
use serde_json::{Value, json};
use simulator::{Batch, ClusterPlan, Shipper};

const SCRAPE_MS: i64 = 30 * SECOND_MS;
const HISTORY_MS: i64 = 10 * MINUTE_MS;
const TIMEOUT: Duration = Duration::from_secs(300);
const PODS_PER_NODE: usize = 10;
const API_SERVERS: usize = 3;
const BUCKETS: [&str; 8] = ["0.1", "0.5", "1", "2", "5", "10", "30", "+Inf"];

#[derive(clap::Args)]
pub struct Args {
    /// Holds the rule files, such as kube-prometheus's
    folder: PathBuf,
    #[arg(long, default_value_t = 40)]
    clusters: usize,
    /// In each cluster
    #[arg(long, default_value_t = 16)]
    nodes: usize,
    /// Of 30 s each, after one that is not measured
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Keep no flushed samples in memory, so that every read also goes to ClickHouse
    #[arg(long)]
    from_disk: bool,
}

/// A running backend, and the names of its own metrics.
struct Subject {
    api: ApiClient,
    ingest_url: String,
    process: ProcessId,
    /// Seconds of evaluation, missed rounds, and failed evaluations.
    metrics: [&'static str; 3],
}

pub async fn run(args: Args) -> Result<()> {
    let mut files = Vec::new();
    for entry in
        args.folder.read_dir().with_context(|| format!("cannot read {}", args.folder.display()))?
    {
        let path = entry?.path();
        let text = std::fs::read_to_string(&path)?;
        let outline = RuleFile::parse(&text).with_context(|| path.display().to_string())?.outline();
        files.push((text, outline.groups));
    }
    let groups: Vec<_> = files.iter().flat_map(|(_, groups)| groups).collect();
    let rules: Vec<_> = groups.iter().flat_map(|group| &group.rules).collect();
    println!(
        "{} rules in {} groups, for {} clusters of {} nodes",
        rules.len(),
        groups.len(),
        args.clusters,
        args.nodes
    );

    let server =
        Server::builder().args(args.from_disk.then_some("--recent-max-bytes=0")).start().await;
    let metrics = [
        "fleetwatch_rule_round_seconds_sum",
        "fleetwatch_rule_rounds_missed_total",
        "fleetwatch_rule_failures_total",
    ];
    let subject = Subject {
        api: server.api.clone(),
        ingest_url: server.ingest_url.clone(),
        process: ProcessId(server.process.id()),
        metrics,
    };
    let mut fleet = Fleet::new(&args, &rules)?;
    for cluster in &fleet.clusters {
        server.register(&cluster.plan().id, "loadtest", "127.0.0.1").await;
    }
    println!("{} series", fleet.send(&subject).await?);
    wait_until_rules_see_samples(&server.api).await;
    for (index, (text, _)) in files.iter().enumerate() {
        Reply::of(
            server.api.request(Method::PUT, &format!("/api/rules/{index}")).body(text.clone()),
        )
        .await
        .json();
    }
    let ours = subject.measure(fleet, args.rounds).await?;
    for file in server.api.items("/api/rules").await {
        let stood_still = file["groups"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|group| group["waiting_for"] != json!([]));
        ensure!(
            !stood_still,
            "rules stood still for lack of samples, so the figures would flatter"
        );
    }
    drop(server);

    let (directory, address) = (tempfile::tempdir()?, format!("127.0.0.1:{}", free_port()));
    let groups: Vec<_> =
        groups.iter().enumerate().map(|(index, group)| for_prometheus(index, group)).collect();
    std::fs::write(directory.path().join("rules.yml"), json!({"groups": groups}).to_string())?;
    std::fs::write(directory.path().join("prometheus.yml"), "rule_files: [rules.yml]")?;
    let mut command = Command::new(tools::program("prometheus"));
    command.current_dir(&directory).arg(format!("--web.listen-address={address}"));
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.enable-remote-write-receiver",
    ]);
    let (mut process, url) = (Process::spawn(&mut command), format!("http://{address}"));
    process.ready_at(&format!("{url}/-/ready")).await;
    let metrics = [
        "prometheus_rule_group_duration_seconds_sum",
        "prometheus_rule_group_iterations_missed_total",
        "prometheus_rule_evaluation_failures_total",
    ];
    let subject = Subject {
        api: ApiClient::new(url.clone(), "none".into()),
        ingest_url: url,
        process: ProcessId(process.id()),
        metrics,
    };
    let mut fleet = Fleet::new(&args, &rules)?;
    fleet.send(&subject).await?;
    let theirs = subject.measure(fleet, args.rounds).await?;

    println!("{:<40}{:>12}{:>12}", "in each 30 s", "fleetwatch", "Prometheus");
    let names = [
        "CPU-seconds, with ingest",
        "seconds of evaluation, over all groups",
        "missed rounds",
        "failed evaluations",
    ];
    for (name, (ours, theirs)) in names.into_iter().zip(ours.into_iter().zip(theirs)) {
        println!("{name:<40}{ours:>12.2}{theirs:>12.2}");
    }
    println!("fleetwatch evaluates a rule once for each cluster, and Prometheus once for all");
    Ok(())
}

/// A group with a long interval would otherwise stand still in its first round, and so for most of the run.
async fn wait_until_rules_see_samples(api: &ApiClient) {
    // In place of the default pack, which Prometheus does not run.
    let path = format!("/api/rules/{}", rules::DEFAULT_PACK_NAME);
    let probe = "groups: [{name: probe, interval: 1s, rules: []}]";
    Reply::of(api.request(Method::PUT, &path).body(probe)).await.json();
    harness::until("the samples", async || {
        let group = &api.get(&path).await["groups"][0];
        group["last_evaluation"].is_string() && group["waiting_for"] == json!([])
    })
    .await;
    api.call(Method::DELETE, &path, None).await.json();
}

fn for_prometheus(index: usize, group: &GroupOutline) -> Value {
    let rules = group.rules.iter().map(|rule| match rule.kind {
        RuleKind::Recording => json!({"record": rule.name, "expr": rule.expr, "labels": rule.labels}),
        RuleKind::Alerting => json!({
            "alert": rule.name, "expr": rule.expr, "labels": rule.labels, "annotations": rule.annotations,
            "for": format!("{}ms", rule.for_ms),
        }),
    });
    json!({"name": index.to_string(), "interval": format!("{}ms", group.interval_ms), "rules": rules.collect::<Vec<_>>()})
}

impl Subject {
    async fn measure(&self, mut fleet: Fleet, rounds: u32) -> Result<[f64; 4]> {
        let mut ticks = tokio::time::interval(Duration::from_millis(SCRAPE_MS as u64));
        let mut totals = Vec::new();
        for _ in 0..rounds + 2 {
            ticks.tick().await;
            totals.push(self.totals().await);
            fleet.send(self).await?;
        }
        Ok(std::array::from_fn(|figure| {
            (totals[totals.len() - 1][figure] - totals[1][figure]) / f64::from(rounds)
        }))
    }

    async fn totals(&self) -> [f64; 4] {
        let text = self.api.get_with("/metrics", &[]).await.text;
        let [seconds, missed, failed] = self.metrics.map(|name| {
            let lines = text.lines().filter(|line| line.starts_with(name));
            lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
        });
        let cpu = [self.process]
            .into_iter()
            .chain(self.process.children())
            .map(ProcessId::cpu_seconds)
            .sum();
        [cpu, seconds, missed, failed]
    }
}

struct Fleet {
    clusters: Vec<simulator::Cluster>,
    /// The same in each cluster.
    made_up: BTreeSet<Labels>,
    next_ms: i64,
}

impl Fleet {
    fn new(args: &Args, rules: &[&RuleOutline]) -> Result<Self> {
        let start_ms = now_ms() - HISTORY_MS;
        let plan = ClusterPlan::new("", args.nodes, 1, start_ms).scraped_every(SCRAPE_MS);
        let mut probe = simulator::fleet(1, &plan).remove(0);
        let simulated = probe.advance(start_ms + 2 * SCRAPE_MS).series;
        let mut known: BTreeSet<_> = simulated.iter().map(|series| series.labels.name()).collect();
        known.extend(rules.iter().map(|rule| rule.name.as_str()).chain(["ALERTS", ""]));
        let nodes: Vec<_> = (0..args.nodes).map(|node| probe.node_name(node)).collect();
        let mut made_up = BTreeSet::new();
        for rule in rules {
            for matchers in promql::Query::parse(&rule.expr)?.selectors() {
                made_up.extend(
                    matching(matchers, &nodes)
                        .into_iter()
                        .filter(|labels| !known.contains(labels.name())),
                );
            }
        }
        Ok(Self { clusters: simulator::fleet(args.clusters, &plan), made_up, next_ms: start_ms })
    }

    /// All that has been scraped since the last call. Gives the number of series.
    async fn send(&mut self, subject: &Subject) -> Result<usize> {
        let (shipper, until_ms, mut count) = (Shipper::new(&subject.ingest_url, "")?, now_ms(), 0);
        let times_ms: Vec<_> = (self.next_ms..until_ms).step_by(SCRAPE_MS as usize).collect();
        self.next_ms += times_ms.len() as i64 * SCRAPE_MS;
        for cluster in &mut self.clusters {
            let mut series = cluster.advance(until_ms).series;
            series.extend(self.made_up.iter().filter(|_| !times_ms.is_empty()).map(|labels| {
                let counts = ["_total", "_count", "_sum", "_bucket"]
                    .iter()
                    .any(|end| labels.name().ends_with(end));
                let value = |time_ms: i64| if counts { (time_ms / SCRAPE_MS) as f64 } else { 1.0 };
                let samples =
                    times_ms.iter().map(|&time_ms| Sample { time_ms, value: value(time_ms) });
                Series {
                    labels: labels.clone(),
                    samples: samples.collect(),
                    histograms: Vec::new(),
                }
            }));
            // By this label, one Prometheus tells the clusters apart.
            let id = &cluster.plan().id;
            series
                .iter_mut()
                .for_each(|series| series.labels = series.labels.with(CLUSTER_LABEL, id));
            count += series.len();
            for request in (Batch { series, ..Batch::default() }).requests(id)? {
                shipper.deliver(&request, TIMEOUT).await?;
            }
        }
        Ok(count)
    }
}

/// One cluster's series for a selector: of each pod, of each node or of each API server, as the metric's name suggests.
fn matching(matchers: &[Matcher], nodes: &[&str]) -> Vec<Labels> {
    let wanted = matchers.iter().filter_map(|matcher| {
        let value = match matcher.op() {
            MatchOp::Equal => matcher.value(),
            _ if matcher.matches_value("") => return None,
            _ => matcher
                .value()
                .split('|')
                .chain(["some", "500"])
                .find(|value| matcher.matches_value(value))?,
        };
        Some((matcher.name(), value)).filter(|_| matcher.name() != "le")
    });
    let wanted = Labels::new(wanted);
    let name = wanted.get(METRIC_NAME).unwrap_or_default();
    let of_pods = name.starts_with("container_") || name.starts_with("kube_pod_");
    let of_nodes =
        of_pods || ["node_", "kubelet_", "kube_node_"].iter().any(|start| name.starts_with(start));
    let mut all = Vec::new();
    for node in nodes.iter().take(if of_nodes { nodes.len() } else { API_SERVERS }) {
        let own = Labels::new(
            [("instance", *node), ("node", *node), ("namespace", "made-up")]
                .into_iter()
                .chain(wanted.iter()),
        );
        match of_pods {
            true => all
                .extend((0..PODS_PER_NODE).map(|pod| {
                    own.with("pod", &format!("{node}-{pod}")).with("container", "main")
                })),
            false if name.ends_with("_bucket") => {
                all.extend(BUCKETS.map(|bound| own.with("le", bound)))
            }
            false => all.push(own),
        }
    }
    all
}
