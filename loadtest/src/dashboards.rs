//! Times the same range queries on fleetwatch, VictoriaMetrics and Prometheus, which hold the same samples.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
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

/// The public dashboards show one node. These look across all clusters.
const FLEET_PANELS: [&str; 10] = [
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
    let mut backends = [
        Backend::fleetwatch(fleet.clusters).await?,
        Backend::victoria_metrics(fleet.clusters).await?,
        Backend::prometheus(fleet.clusters).await?,
    ];
    for backend in &backends {
        backend.fill(&rounds).await?;
    }
    // An empty answer is quick everywhere, and would only dilute the figures.
    let (hosts, mut queries) = (hosts(&plan), FLEET_PANELS.map(str::to_owned).to_vec());
    for query in panels_in(&args.dashboard)? {
        if backends[2].query(&last_hour(&with_variables(&query, &hosts[0]), end_ms)).await?.1 > 0 {
            queries.push(query);
        }
    }
    eprintln!("  {} samples, {} panels", samples_in(&rounds), queries.len());

    let mut figures = Vec::new();
    let times = time(&backends, &queries, &hosts, end_ms, args.dashboard_rounds).await?;
    for (name, percent) in PERCENTILES {
        let [ours, victoria, prometheus] = times.each_ref().map(|times| percentile(times, percent));
        let measure = format!("Dashboard query of the last hour, {name} ms");
        figures.push(Figure::new(&measure, ours, "VictoriaMetrics", victoria).at_most(1.5));
        figures.push(Figure::new(measure, ours, "Prometheus", prometheus).at_most(1.0));
    }
    for (how, flags) in RESTARTS {
        let began = Instant::now();
        backends[0].restart_fleetwatch(flags).await;
        backends[0].settle().await?;
        eprintln!("  {how}: at rest after {:.0?}", began.elapsed());
        let times =
            time(&backends, &queries, &hosts, end_ms, args.dashboard_rounds.div_ceil(3)).await?;
        for (name, percent) in PERCENTILES {
            let [ours, victoria, _] = times.each_ref().map(|times| percentile(times, percent));
            let measure = format!("The same {how}, {name} ms");
            figures.push(Figure::new(measure, ours, "VictoriaMetrics", victoria).at_most(1.5));
        }
    }

    let ours = merged_bytes(&backends[0], &rounds).await?;
    let theirs = merged_bytes(&backends[1], &rounds).await?;
    let measure = "Bytes a sample with the index, merged, 15 s scrapes";
    figures.push(Figure::new(measure, ours, "VictoriaMetrics", theirs).at_most(1.0));
    Ok(figures)
}

/// In milliseconds, for each backend. They take turns, so that a busy moment slows them alike.
async fn time(
    backends: &[Backend; 3],
    queries: &[String],
    hosts: &[String],
    end_ms: i64,
    rounds: usize,
) -> Result<[Vec<f64>; 3]> {
    let mut times: [Vec<f64>; 3] = Default::default();
    for (round, host) in hosts.iter().cycle().take(rounds.max(1)).enumerate() {
        for query in queries {
            let query = with_variables(query, host);
            let panel = last_hour(&query, end_ms - round as i64 * SCRAPE_MS);
            let mut series = [0; 3];
            for turn in (round..round + 3).map(|turn| turn % 3) {
                let (took, count) = backends[turn].query(&panel).await?;
                times[turn].push(took.as_secs_f64() * 1e3);
                series[turn] = count;
            }
            ensure!(
                series[0] == series[2],
                "{query} gave {} series, and {} on Prometheus",
                series[0],
                series[2]
            );
        }
    }
    Ok(times)
}

fn last_hour(query: &str, end_ms: i64) -> Panel<'_> {
    Panel { query, start_ms: end_ms - 60 * MINUTE_MS, end_ms, step_ms: SCRAPE_MS }
}

/// The addresses of the first cluster's nodes.
fn hosts(plan: &ClusterPlan) -> Vec<String> {
    let series = simulator::fleet(1, plan)[0].advance(plan.start_ms + MINUTE_MS).series;
    let hosts =
        series.iter().filter_map(|series| series.labels.get("instance")?.strip_suffix(":9100"));
    hosts.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
}

/// As Grafana fills them in.
fn with_variables(query: &str, host: &str) -> String {
    query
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
