//! Times the same range queries on fleetwatch, VictoriaMetrics and Prometheus, which hold the same samples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use model::time::{MINUTE_MS, SECOND_MS, now_ms};
use serde_json::Value;
use simulator::ClusterPlan;

use crate::backend::{Backend, Panel};
use crate::figure::{Figure, percentile};
use crate::samples::merged_bytes;
use crate::workload::{Fleet, FleetArgs, samples_in};

const SCRAPE_MS: i64 = 15 * SECOND_MS;
const PERCENTILES: [(&str, usize); 2] = [("median", 50), ("p95", 95)];
const RESTARTS: [(&str, &[&str]); 2] =
    [("after a restart", &[]), ("from ClickHouse alone", &["--recent-max-bytes=0"])];
const PUBLIC_DASHBOARDS: [&str; 2] = ["12239-dcgm-exporter.json", "1860-node-exporter-full.json"];

/// The public dashboards pick one node by `instance`. These pick one by other labels, or look across all clusters.
const OWN_PANELS: [&str; 13] = [
    r#"DCGM_FI_DEV_GPU_TEMP{Hostname="$Hostname"}"#,
    r#"sum by (pod) (DCGM_FI_DEV_POWER_USAGE{Hostname=~"$Hostname.*", pod!=""})"#,
    r#"kube_node_status_condition{node="$Hostname", status="true"}"#,
    "sum by (customer) (DCGM_FI_DEV_POWER_USAGE)",
    "avg by (namespace) (DCGM_FI_DEV_GPU_UTIL)",
    "max by (Hostname) (DCGM_FI_DEV_GPU_TEMP)",
    "count(DCGM_FI_DEV_GPU_UTIL > 50) / count(DCGM_FI_DEV_GPU_UTIL)",
    "sum(DCGM_FI_DEV_FB_USED) / sum(DCGM_FI_DEV_FB_USED + DCGM_FI_DEV_FB_FREE)",
    "sum(rate(DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION[5m]))",
    "quantile(0.05, avg_over_time(DCGM_FI_DEV_SM_CLOCK[5m]))",
    "sum by (node) (rate(node_infiniband_port_data_transmitted_bytes_total[1m]))",
    "avg(1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)",
    "sum by (job) (up)",
];

#[derive(clap::Args)]
#[group(id = "dashboards")]
#[command(next_help_heading = "dashboards")]
pub struct Args {
    /// Of simulated time. Each panel shows the last hour
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(i64).range(1..))]
    dashboard_minutes: i64,
    /// Each asks about another node and another end time
    #[arg(long, default_value_t = 8)]
    dashboard_rounds: usize,
    /// A Grafana dashboard with the variables of 12239 or 1860 [default: those two, from ../shared]
    #[arg(long, value_name = "FILE")]
    dashboard: Vec<PathBuf>,
}

pub async fn run(args: &Args, fleet: &FleetArgs) -> Result<Vec<Figure>> {
    // VictoriaMetrics treats the last 30 s apart.
    let end_ms = (now_ms() / MINUTE_MS - 1) * MINUTE_MS;
    let plan = fleet.plan(end_ms - args.dashboard_minutes * MINUTE_MS).scraped_every(SCRAPE_MS);
    let rounds: Vec<_> =
        Fleet::new(fleet.clusters, &plan).rounds(5 * MINUTE_MS, end_ms).collect::<Result<_>>()?;
    let mut backends = vec![
        Backend::fleetwatch_for(fleet).await?,
        Backend::victoria_metrics(fleet.clusters).await?,
    ];
    if !fleet.without_prometheus {
        backends.push(Backend::prometheus(fleet.clusters).await?);
    }
    for backend in &backends {
        backend.fill(&rounds).await?;
    }
    // An empty answer is quick everywhere, and would only dilute the figures. This also warms them all.
    let (mut nodes, mut queries) = (nodes(&plan).into_iter().cycle(), Vec::new());
    let node = nodes.next().context("the fleet has no node")?;
    for query in OWN_PANELS.map(str::to_owned).into_iter().chain(panels_in(&args.dashboard)?) {
        let mut series = 0;
        for backend in &backends {
            series +=
                backend.query(&last_hour(&with_variables(&query, &node), end_ms)).await?.1.series();
        }
        queries.extend((series > 0).then_some(query));
    }
    let (samples, series) = (samples_in(&rounds), backends[0].series().await?);
    eprintln!("  {samples} samples, {series} series, {} panels", queries.len());

    let mut figures = Vec::new();
    let times =
        time(&backends, &queries, nodes.by_ref().take(args.dashboard_rounds), end_ms).await?;
    for (name, percent) in PERCENTILES {
        let measure = format!("Dashboard query of the last hour, {name} ms");
        for (peer, theirs) in backends.iter().zip(&times).skip(1) {
            let [ours, theirs] = [&times[0], theirs].map(|times| percentile(times, percent));
            figures.push(Figure::new(&measure, ours, peer.name, theirs).at_most(1.0));
        }
    }
    let (ours, theirs) = (backends[0].peak_mib(), backends[1].peak_mib());
    figures.push(
        Figure::new("Peak MiB, with ClickHouse", ours, "VictoriaMetrics", theirs).at_most(1.25),
    );
    for (how, flags) in RESTARTS {
        let began = Instant::now();
        backends[0].restart_fleetwatch(flags).await;
        backends[0].settle().await?;
        eprintln!("  {how}: at rest after {:.0?}", began.elapsed());
        let times = time(
            &backends,
            &queries,
            nodes.by_ref().take(args.dashboard_rounds.div_ceil(3)),
            end_ms,
        )
        .await?;
        for (name, percent) in PERCENTILES {
            let [ours, theirs] = [0, 1].map(|backend| percentile(&times[backend], percent));
            let figure =
                Figure::new(format!("The same {how}, {name} ms"), ours, "VictoriaMetrics", theirs);
            figures.push(if flags.is_empty() { figure.at_most(1.0) } else { figure });
        }
    }

    let ours = merged_bytes(&backends[0], &rounds).await?;
    let theirs = merged_bytes(&backends[1], &rounds).await?;
    let measure = "Bytes a sample with the index, merged, 15 s scrapes";
    figures.push(Figure::new(measure, ours, "VictoriaMetrics", theirs).at_most(0.47));
    Ok(figures)
}

/// In milliseconds, for each backend. They take turns, so that a busy moment slows them alike.
///
/// An answer must equal Prometheus's. Those that differ from VictoriaMetrics' are named.
async fn time(
    backends: &[Backend],
    queries: &[String],
    nodes: impl Iterator<Item = Node>,
    end_ms: i64,
) -> Result<Vec<Vec<f64>>> {
    let (mut times, mut different) = (vec![Vec::new(); backends.len()], BTreeMap::new());
    for (round, node) in (1..).zip(nodes) {
        for template in queries {
            let query = with_variables(template, &node);
            let (panel, mut answers) =
                (last_hour(&query, end_ms - round as i64 * SCRAPE_MS), BTreeMap::new());
            for turn in (round..round + backends.len()).map(|turn| turn % backends.len()) {
                let (took, answer) = backends[turn].query(&panel).await?;
                times[turn].push(took.as_secs_f64() * 1e3);
                answers.insert(turn, answer);
            }
            if let Some(prometheus) = answers.get(&2) {
                answers[&0]
                    .check_equal(prometheus)
                    .with_context(|| format!("{query} differs from Prometheus"))?;
            }
            different.extend(
                answers[&0].check_similar(&answers[&1]).err().map(|error| (template, error)),
            );
        }
    }
    for (query, error) in different {
        eprintln!("  differs from VictoriaMetrics: {query}: {error:#}");
    }
    for (index, query) in queries.iter().enumerate().take(OWN_PANELS.len()) {
        let own = |times: &Vec<f64>| {
            Vec::from_iter(times.iter().copied().skip(index).step_by(queries.len()))
        };
        eprintln!(
            "  {:6.1?} ms  {query}",
            Vec::from_iter(times.iter().map(|times| percentile(&own(times), 50)))
        );
    }
    Ok(times)
}

fn last_hour(query: &str, end_ms: i64) -> Panel<'_> {
    Panel { query, start_ms: end_ms - 60 * MINUTE_MS, end_ms, step_ms: SCRAPE_MS }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    address: String,
    name: String,
}

/// Those of the first cluster.
fn nodes(plan: &ClusterPlan) -> Vec<Node> {
    let series = simulator::fleet(1, plan)[0].advance(plan.start_ms + MINUTE_MS).series;
    let nodes = series.iter().filter_map(|series| {
        let address = series.labels.get("instance")?.strip_suffix(":9400")?.to_owned();
        Some(Node { address, name: series.labels.get("Hostname")?.to_owned() })
    });
    BTreeSet::from_iter(nodes).into_iter().collect()
}

/// As Grafana fills them in.
fn with_variables(query: &str, Node { address: host, name }: &Node) -> String {
    query
        .replace("$Hostname", name)
        .replace("$__rate_interval", "1m")
        .replace("$job", "node-exporter")
        .replace("$node", &format!("{host}:9100"))
        .replace("$instance", &format!("{}:9400", host.replace('.', r"\\.")))
        .replace("$gpu", "(0|1|2|3|4|5|6|7)")
}

fn panels_in(files: &[PathBuf]) -> Result<BTreeSet<String>> {
    fn collect(json: &Value, queries: &mut BTreeSet<String>) {
        queries.extend(json["expr"].as_str().filter(|query| !query.is_empty()).map(str::to_owned));
        let fields = json.as_object().into_iter().flat_map(|object| object.values());
        fields
            .chain(json.as_array().into_iter().flatten())
            .for_each(|inner| collect(inner, queries));
    }
    let public = PUBLIC_DASHBOARDS.iter().filter(|_| files.is_empty());
    let public = public.filter_map(|name| harness::shared(&format!("data/dashboards/{name}")));
    let mut queries = BTreeSet::new();
    for file in files.iter().cloned().chain(public) {
        let text =
            std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        collect(&serde_json::from_slice(&text)?, &mut queries);
    }
    Ok(queries)
}
