//! Times a fleet panel over weeks, and shows that its memory does not grow with its range.

use anyhow::{Result, ensure};
use model::time::{DAY_MS, HOUR_MS, SECOND_MS, now_ms};
use simulator::{GPUS_PER_NODE, Rng};

use crate::backend::{Backend, Panel};
use crate::figure::{Figure, percentile};
use crate::workload::{FleetArgs, Round, samples_in};

/// It needs every sample of its range.
const QUERY: &str = "sum by (customer) (avg_over_time(DCGM_FI_DEV_POWER_USAGE[1h]))";
const DAYS: i64 = 27;
const ROUNDS: i64 = 11;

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
    let mut ours = Backend::fleetwatch_for(fleet).await?;
    let theirs = Backend::victoria_metrics(fleet.clusters).await?;
    ours.fill(&rounds).await?;
    theirs.fill(&rounds).await?;
    drop(rounds);

    let (mut peak_mib, mut figures) = (Vec::new(), Vec::new());
    for days in [DAYS / 2, DAYS] {
        ours.restart_fleetwatch(&[]).await;
        ours.settle().await?;
        let mut times = [Vec::new(), Vec::new()];
        // Each round has another end. The first only warms both.
        for round in 0..=ROUNDS {
            let end_ms = end_ms - round * HOUR_MS;
            let panel =
                Panel { query: QUERY, start_ms: end_ms - days * DAY_MS, end_ms, step_ms: HOUR_MS };
            let (own, other) = (ours.query(&panel).await?, theirs.query(&panel).await?);
            ensure!(own.1.series() == fleet.clusters, "the panel has {} series", own.1.series());
            own.1.check_equal(&other.1)?;
            for (times, took) in times.iter_mut().zip([own.0, other.0]).filter(|_| round > 0) {
                times.push(took.as_secs_f64() * 1e3);
            }
        }
        peak_mib.push(ours.peak_mib());
        let [own, other] = times.map(|times| percentile(&times, 50));
        let figure = Figure::new(
            format!("A {days}-day fleet panel, median ms"),
            own,
            "VictoriaMetrics",
            other,
        );
        figures.push(if days == DAYS { figure.at_most(0.5) } else { figure });
    }
    let measure = "Peak MiB for the longer panel, with ClickHouse";
    figures.push(Figure::new(measure, peak_mib[1], "for the shorter", peak_mib[0]).at_most(1.3));
    Ok(figures)
}

/// Only the panel's metric, since a month of the whole fleet would take hours to send.
fn power_of_each_gpu(args: &Args, fleet: &FleetArgs, end_ms: i64) -> Result<Vec<Round>> {
    let (mut rounds, mut noise) = (Vec::new(), Rng::new(fleet.seed, 0));
    for day_ms in (end_ms - (DAYS + 1) * DAY_MS..end_ms).step_by(DAY_MS as usize) {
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
