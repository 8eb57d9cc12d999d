//! Runs the `fleetwatch` that is beside this program, and its peers, on the same seeded workloads.

mod agent;
mod answer;
mod backend;
mod chart;
mod dashboards;
mod fairness;
mod figure;
mod fleet_page;
mod live;
mod log_lines;
mod logs;
mod long_panel;
mod memory;
mod paging;
mod remediator;
mod rule_load;
mod samples;
mod scaling;
mod storm;
mod verdicts;
mod workload;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::figure::Figure;

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Benchmark {
    /// CPU and disk for each sample, beside VictoriaMetrics and Prometheus
    Samples,
    /// CPU for each sample of a live node-exporter that vmagent ships in real time
    Live,
    /// The time of dashboard queries, beside VictoriaMetrics and Prometheus
    Dashboards,
    /// The time and memory of a 27-day panel over the fleet
    LongPanel,
    /// CPU for each log line, beside inserting the same rows straight into ClickHouse
    Logs,
    /// The time to find a rare word, beside a full scan
    Search,
    /// The time from a hard fault to its webhook, at half of peak load
    Paging,
    /// The cost of a storm of faults, and how long another cluster's page waits during it
    Storm,
    /// How long other customers and staff wait during a flood of logs, and beside slow queries
    Fairness,
    /// The node agent's memory and CPU beside node-exporter's, and the time from a kernel line to a condition and a page
    Agent,
    /// The remediation controller's memory, writes and time to a cordon, with 5,000 nodes
    Remediator,
    /// Memory with millions of active series under churn
    Memory,
    /// CPU for each sample with ten times the series, clusters or history
    Scaling,
}

/// Those that print tables of their own.
#[derive(clap::Subcommand)]
enum Other {
    /// How soon the console's fleet page is usable, with 20,000 GPUs
    FleetPage(fleet_page::Args),
    /// How often stall verdicts are right on simulated jobs, and how long they take
    Verdicts(verdicts::Args),
    /// Whether a folder of rule files keeps its interval for a whole fleet, beside Prometheus
    Rules(rule_load::Args),
}

/// Measures fleetwatch beside its peers, and prints the ratios
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Args {
    #[command(subcommand)]
    other: Option<Other>,
    /// [default: all]
    benchmarks: Vec<Benchmark>,
    /// Draws the figures that have a target in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    fleet: workload::FleetArgs,
    #[command(flatten)]
    live: live::Args,
    #[command(flatten)]
    dashboards: dashboards::Args,
    #[command(flatten)]
    long_panel: long_panel::Args,
    #[command(flatten)]
    logs: logs::Args,
    #[command(flatten)]
    memory: memory::Args,
    #[command(flatten)]
    scaling: scaling::Args,
    #[command(flatten)]
    storm: storm::Args,
    #[command(flatten)]
    fairness: fairness::Args,
    #[command(flatten)]
    agent: agent::Args,
    #[command(flatten)]
    remediator: remediator::Args,
}

impl Args {
    async fn run(&self, benchmark: Benchmark) -> Result<Vec<Figure>> {
        let fleet = &self.fleet;
        match benchmark {
            Benchmark::Samples => samples::run(fleet).await,
            Benchmark::Live => live::run(&self.live).await,
            Benchmark::Dashboards => dashboards::run(&self.dashboards, fleet).await,
            Benchmark::LongPanel => long_panel::run(&self.long_panel, fleet).await,
            Benchmark::Logs => logs::ingest(&self.logs, fleet.seed).await,
            Benchmark::Search => logs::search(&self.logs, fleet.seed).await,
            Benchmark::Paging => paging::run(fleet).await,
            Benchmark::Storm => storm::run(&self.storm).await,
            Benchmark::Fairness => fairness::run(&self.fairness, fleet).await,
            Benchmark::Agent => agent::run(&self.agent).await,
            Benchmark::Remediator => remediator::run(&self.remediator).await,
            Benchmark::Memory => memory::run(&self.memory, fleet).await,
            Benchmark::Scaling => scaling::run(&self.scaling, fleet).await,
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut args = Args::parse();
    match args.other.take() {
        Some(Other::FleetPage(args)) => fleet_page::run(args).await,
        Some(Other::Verdicts(args)) => verdicts::run(args).await,
        Some(Other::Rules(args)) => rule_load::run(args).await,
        None => compare(&args).await,
    }
}

async fn compare(args: &Args) -> Result<()> {
    let chosen =
        if args.benchmarks.is_empty() { Benchmark::value_variants() } else { &args.benchmarks };
    let mut figures = Vec::new();
    for &benchmark in chosen {
        let started = Instant::now();
        eprintln!("{benchmark:?}");
        let found = args.run(benchmark).await.with_context(|| format!("{benchmark:?} failed"))?;
        found.iter().for_each(|figure| eprintln!("  {figure}"));
        eprintln!("  took {:.0} s", started.elapsed().as_secs_f64());
        figures.extend(found);
    }
    print!("{}", figure::table(&figures));
    if let Some(path) = &args.chart {
        std::fs::write(path, chart::svg(&figures))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
