//! Ships a large fleet in real time, while its pods come and go, and watches the server's memory.

use std::time::Duration;

use anyhow::{Result, ensure};
use model::time::{MINUTE_MS, SECOND_MS, now_ms};

use crate::backend::Backend;
use crate::figure::Figure;
use crate::workload::{Fleet, FleetArgs, positive};

const SCRAPE_MS: i64 = 30 * SECOND_MS;
/// Scrapes are spread over their interval, and shipped this often.
const ROUND_MS: i64 = 5 * SECOND_MS;
const CLUSTERS: usize = 20;
const SERIES_PER_NODE: usize = 425;
/// Without triage, its signals stay on the bus.
const GATEWAY_AND_WRITER: [&str; 2] =
    ["--roles=gateway,writer,api", "--bus-max-bytes=1000000000000"];

#[derive(clap::Args)]
#[group(id = "memory")]
#[command(next_help_heading = "memory")]
pub struct Args {
    #[arg(long, default_value_t = 2_000_000, value_parser = positive())]
    active_series: usize,
    /// Of real time. From 40 on, it also shows whether memory stays flat
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(i64).range(1..))]
    churn_minutes: i64,
    /// Of a second run, with every role. 0 leaves it out
    #[arg(long, default_value_t = 2)]
    every_role_minutes: u16,
}

pub async fn run(args: &Args, fleet: &FleetArgs) -> Result<Vec<Figure>> {
    let ingest = watch(&GATEWAY_AND_WRITER, args.churn_minutes, args, fleet).await?;
    let millions = args.active_series as f64 / 1e6;
    let measure = format!("Peak MiB of gateway and writer at {millions:.1}M active series");
    let mut figures = vec![
        Figure::new(measure, ingest.peak_mib, "1 GiB and --recent-max-bytes", 2048.0).at_most(1.0),
    ];
    // The gateway remembers a series for up to 20 minutes, so the first half only fills its cache.
    if args.churn_minutes >= 40 {
        let quarters = ingest.resident_mib.chunks(ingest.resident_mib.len().div_ceil(4));
        let peaks: Vec<_> = quarters.map(|mib| mib.iter().copied().fold(0.0, f64::max)).collect();
        let measure = format!("MiB in the last quarter of {} minutes of churn", args.churn_minutes);
        figures.push(Figure::new(measure, peaks[3], "second quarter", peaks[1]).at_most(1.1));
    }
    if args.every_role_minutes > 0 {
        let whole = watch(&[], args.every_role_minutes.into(), args, fleet).await?;
        let measure = "Peak MiB with every role";
        figures.push(Figure::new(measure, whole.peak_mib, "gateway and writer", ingest.peak_mib));
    }
    Ok(figures)
}

struct Watched {
    peak_mib: f64,
    /// After each round.
    resident_mib: Vec<f64>,
}

async fn watch(flags: &[&str], minutes: i64, args: &Args, fleet: &FleetArgs) -> Result<Watched> {
    let backend = Backend::fleetwatch_with(flags, CLUSTERS).await?;
    let nodes = args.active_series.div_ceil(CLUSTERS * SERIES_PER_NODE);
    let plan = FleetArgs { nodes, ..*fleet }.plan(now_ms() - ROUND_MS).scraped_every(SCRAPE_MS);
    let (mut fleet, server) = (Fleet::new(CLUSTERS, &plan), backend.processes()[0]);

    let (mut resident_mib, mut samples) = (Vec::new(), Vec::new());
    let mut ticks = tokio::time::interval(Duration::from_millis(ROUND_MS as u64));
    for round in fleet.rounds(ROUND_MS, plan.start_ms + minutes * MINUTE_MS) {
        let round = round?;
        ticks.tick().await;
        backend.send(&round).await?;
        samples.push(round.samples);
        resident_mib.push((server.memory_bytes() >> 20) as f64);
    }
    backend.server()?.catch_up().await;
    // Each series has one sample in each interval.
    let active: usize = samples.iter().rev().take((SCRAPE_MS / ROUND_MS) as usize).sum();
    ensure!(active >= args.active_series, "only {active} series were active");
    let peaks: Vec<_> =
        backend.processes().iter().map(|one| one.peak_memory_bytes() >> 20).collect();
    eprintln!("  {active} active series; peak MiB by process {peaks:?}");

    Ok(Watched { peak_mib: peaks[0] as f64, resident_mib })
}
