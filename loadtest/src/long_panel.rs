//! Shows that a fleet panel's memory does not grow with its range.

use anyhow::{Result, ensure};
use model::time::{DAY_MS, HOUR_MS, SECOND_MS, now_ms};
use simulator::{GPUS_PER_NODE, Rng};

use crate::backend::{Backend, Panel};
use crate::figure::Figure;
use crate::workload::{FleetArgs, Round, samples_in};

/// It needs every sample of its range.
const QUERY: &str = "sum by (customer) (avg_over_time(DCGM_FI_DEV_POWER_USAGE[1h]))";

#[derive(clap::Args)]
#[group(id = "long-panel")]
#[command(next_help_heading = "long-panel")]
pub struct Args {
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(i64).range(1..))]
    panel_scrape_seconds: i64,
}

pub async fn run(args: &Args, fleet: &FleetArgs) -> Result<Vec<Figure>> {
    let end_ms = now_ms() / HOUR_MS * HOUR_MS;
    let rounds = power_of_each_gpu(args, fleet, end_ms)?;
    eprintln!("  {} samples", samples_in(&rounds));
    let mut ours = Backend::fleetwatch_with(&["--recent-max-bytes=0"], fleet.clusters).await?;
    let theirs = Backend::victoria_metrics(fleet.clusters).await?;
    ours.fill(&rounds).await?;
    theirs.fill(&rounds).await?;
    drop(rounds);

    let mut peak_mib = Vec::new();
    let mut figures = Vec::new();
    for days in [15, 30] {
        ours.restart_fleetwatch(&[]).await;
        let panel =
            Panel { query: QUERY, start_ms: end_ms - days * DAY_MS, end_ms, step_ms: HOUR_MS };
        let (own, other) = (ours.query(&panel).await?, theirs.query(&panel).await?);
        ensure!(own.1 == fleet.clusters, "the panel has {} series", own.1);
        let peaks = ours.processes().into_iter().map(|one| one.peak_memory_bytes() >> 20);
        peak_mib.push(peaks.sum::<u64>() as f64);
        let [own, other] = [own, other].map(|(took, _)| took.as_secs_f64());
        figures.push(Figure::new(
            format!("A {days}-day fleet panel, s"),
            own,
            "VictoriaMetrics",
            other,
        ));
    }
    let measure = "Peak MiB for the 30-day panel, with ClickHouse";
    figures.push(Figure::new(measure, peak_mib[1], "for 15 days", peak_mib[0]).at_most(1.3));
    Ok(figures)
}

/// Only the panel's metric, since a month of the whole fleet would take hours to send.
fn power_of_each_gpu(args: &Args, fleet: &FleetArgs, end_ms: i64) -> Result<Vec<Round>> {
    let (mut rounds, mut noise) = (Vec::new(), Rng::new(fleet.seed, 0));
    // The oldest hours are left out, to stay within the default retention.
    for day_ms in (end_ms - 30 * DAY_MS + 2 * HOUR_MS..end_ms).step_by(DAY_MS as usize) {
        let times = (day_ms..end_ms.min(day_ms + DAY_MS))
            .step_by((args.panel_scrape_seconds * SECOND_MS) as usize);
        let mut gpu = |index: usize| {
            let watts = |time_ms| (time_ms, noise.between(400e3, 700e3).round() / 1e3);
            let points: Vec<_> = times.clone().map(watts).collect();
            let node = format!("node-{}:9400", index / GPUS_PER_NODE);
            let labels = [("instance", &*node), ("gpu", &(index % GPUS_PER_NODE).to_string())];
            simulator::series("DCGM_FI_DEV_POWER_USAGE", &labels, &points)
        };
        let mut round = Round::default();
        for _ in 0..fleet.clusters {
            round.add(&(0..fleet.nodes * GPUS_PER_NODE).map(&mut gpu).collect::<Vec<_>>())?;
        }
        rounds.push(round);
    }
    Ok(rounds)
}
