//! Sends one workload to each backend in turn, as fast as it takes it.

use anyhow::Result;
use model::time::{DAY_MS, now_ms};

use crate::backend::Backend;
use crate::figure::Figure;
use crate::workload::{FleetArgs, Round, samples_in};

const RATE: &str = "Samples per CPU-second";

/// They have about half a million series.
const LARGE_FLEET_NODES: usize = 1000;

struct Cost {
    rate: f64,
    bytes_as_ingested: f64,
    bytes_merged: f64,
    peak_mib: f64,
}

pub async fn run(fleet: &FleetArgs) -> Result<Vec<Figure>> {
    let rounds = fleet.rounds(now_ms() - fleet.days_ago * DAY_MS)?;
    let samples = samples_in(&rounds) as f64;
    let requests: usize = rounds.iter().flat_map(|round| &round.requests).map(Vec::len).sum();
    eprintln!("  {samples} samples in {requests} requests");

    let ours = cost(Backend::fleetwatch_for(fleet).await?, &rounds).await?;
    let theirs = cost(Backend::victoria_metrics(fleet.clusters).await?, &rounds).await?;
    let beside = |measure, of: fn(&Cost) -> f64| {
        Figure::new(measure, of(&ours), "VictoriaMetrics", of(&theirs))
    };
    let is_large = fleet.clusters * fleet.nodes >= LARGE_FLEET_NODES;
    let mut figures = vec![
        beside(RATE, |cost| cost.rate).at_least(if is_large { 3.0 } else { 2.0 }),
        beside("Bytes a sample with the index, merged", |cost| cost.bytes_merged).at_most(0.47),
        beside("Bytes a sample with the index, as ingested", |cost| cost.bytes_as_ingested),
        beside("Peak MiB while ingesting, with ClickHouse", |cost| cost.peak_mib),
    ];
    if !fleet.without_prometheus {
        let prometheus = samples / Backend::prometheus(fleet.clusters).await?.fill(&rounds).await?;
        figures.push(Figure::new(RATE, ours.rate, "Prometheus", prometheus));
    }
    Ok(figures)
}

async fn cost(backend: Backend, rounds: &[Round]) -> Result<Cost> {
    let samples = samples_in(rounds) as f64;
    let rate = samples / backend.fill(rounds).await?;
    let bytes_as_ingested = backend.disk().await?.iter().sum::<f64>() / samples;
    let peak_mib = backend.peak_mib();
    eprintln!("  {}: {} series", backend.name, backend.series().await?);
    Ok(Cost {
        rate,
        peak_mib,
        bytes_as_ingested,
        bytes_merged: merged_bytes(&backend, rounds).await?,
    })
}

/// For each sample, with the index.
pub async fn merged_bytes(backend: &Backend, rounds: &[Round]) -> Result<f64> {
    backend.merge_fully().await?;
    let [own, index] = backend.disk().await?.map(|bytes| bytes / samples_in(rounds) as f64);
    eprintln!("  {}: {own:.3} bytes a sample, and {index:.3} of index", backend.name);
    Ok(own + index)
}
