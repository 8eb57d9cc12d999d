//! The time from sending a hard fault's kernel line to its page, while the fleet ships at half of the peak rate.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use harness::{Server, Webhook, eventually};
use model::time::now_ms;
use simulator::Shipper;

use crate::backend::Backend;
use crate::figure::{Figure, percentile};
use crate::workload::{FleetArgs, Round, samples_in};

const FAULTS: usize = 100;
const XID_79: &str = "[81234.5] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.";
const TIMEOUT: Duration = Duration::from_secs(60);

pub async fn run(fleet: &FleetArgs) -> Result<Vec<Figure>> {
    let rounds = fleet.rounds(now_ms())?;
    let peak = peak_rate(fleet, &rounds).await?;
    eprintln!("  the peak is {peak:.0} samples a second");

    let backend = Backend::fleetwatch(fleet.clusters).await?;
    let server = backend.server()?;
    // A cluster for each fault, since faults that strike one cluster together share a page.
    for fault in 0..FAULTS {
        server.register(&format!("faulty-{fault}"), "faulty", "127.0.0.1").await;
    }
    let webhook = server.on_call().await;
    tokio::time::sleep(Duration::from_secs(2)).await;

    let load = async {
        let mut due = tokio::time::Instant::now();
        for round in rounds.iter().cycle() {
            backend.send(round).await?;
            due += Duration::from_secs_f64(2.0 * round.samples as f64 / peak);
            tokio::time::sleep_until(due).await;
        }
        anyhow::Ok(())
    };
    let spacing = Duration::from_secs_f64(2.0 * samples_in(&rounds) as f64 / peak / FAULTS as f64);
    let seconds = tokio::select! {
        seconds = latencies(server, &webhook, spacing) => seconds?,
        outcome = load => bail!("the load stopped: {outcome:?}"),
    };
    let figure = |name, percent| {
        let measure = format!("Hard fault to webhook at half of peak load, {name} s");
        Figure::new(measure, percentile(&seconds, percent), "limit", 3.0)
    };
    Ok(vec![figure("median", 50), figure("p99", 99).at_most(1.0)])
}

/// Samples a second, until the writer has taken the last.
async fn peak_rate(fleet: &FleetArgs, rounds: &[Round]) -> Result<f64> {
    let (backend, samples) =
        (Backend::fleetwatch(fleet.clusters).await?, samples_in(rounds) as f64);
    let started = Instant::now();
    for round in rounds {
        backend.send(round).await?;
    }
    let taken = r#"fleetwatch_writer_records_total{signal="metrics"}"#;
    harness::until("every sample", async || backend.own_metric(taken).await >= samples).await;
    Ok(samples / started.elapsed().as_secs_f64())
}

/// In seconds.
async fn latencies(server: &Server, webhook: &Webhook, spacing: Duration) -> Result<Vec<f64>> {
    let (shipper, mut ticks) =
        (Shipper::new(&server.ingest_url, "")?, tokio::time::interval(spacing));
    let mut sent = Vec::new();
    for fault in 0..FAULTS {
        let cluster = format!("faulty-{fault}");
        ticks.tick().await;
        let line = simulator::LogLine::kernel("node-1", now_ms(), XID_79);
        let started = Instant::now();
        shipper.deliver(&simulator::Request::logs(&cluster, &[line]), TIMEOUT).await?;
        sent.push((cluster, started));
    }
    let all_paged = async || {
        let pages: Vec<_> = webhook.received().iter().map(|page| (page.at, page.json())).collect();
        let latency = |(cluster, started): &(String, Instant)| {
            let (at, _) = pages.iter().find(|(_, page)| {
                let mut alerts = page["alerts"].as_array().into_iter().flatten();
                alerts.any(|alert| alert["labels"]["cluster"] == **cluster)
            })?;
            Some((*at - *started).as_secs_f64())
        };
        sent.iter().map(latency).collect()
    };
    Ok(eventually("a page for every fault", all_paged).await)
}
