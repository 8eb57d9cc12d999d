//! What one customer's flood of logs, and two customers' slow queries, cost everyone else. All settings are the defaults.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::future::{select_all, try_join_all};
use harness::{ApiClient, Reply};
use model::time::{HOUR_MS, now_ms};
use reqwest::Method;
use simulator::{LogLine, Request, Shipper, series};
use tokio::time::sleep;

use crate::backend::Backend;
use crate::figure::{Figure, percentile};
use crate::log_lines::Lines;
use crate::workload::{FleetArgs, cluster_id};

const TIMEOUT: Duration = Duration::from_secs(900);
const SENDERS: usize = 4;
const PROBE_RULE: &str =
    "groups: [{name: probe, interval: 1s, rules: [{alert: Probe, expr: 'probe'}]}]";
/// A long computation that reads nothing.
const SLOW_QUERY: &str =
    "sum_over_time(quantile_over_time(0.5, vector(time() % 977)[1d:1s])[1d:1s])";

#[derive(clap::Args)]
#[group(id = "fairness")]
pub struct Args {
    /// Lines in the flood; nine million are 1.2 GB on the bus
    #[arg(long, default_value_t = 9_000_000)]
    flood_lines: usize,
}

pub async fn run(args: &Args, fleet: &FleetArgs) -> Result<Vec<Figure>> {
    let backend = Backend::fleetwatch_for(&FleetArgs { clusters: 2, ..*fleet }).await?;
    let mut figures = flood(args, &backend, fleet.seed).await?;
    figures.push(slow_queries(&backend).await?);
    Ok(figures)
}

async fn flood(args: &Args, backend: &Backend, seed: u64) -> Result<Vec<Figure>> {
    let server = backend.server()?;
    Reply::of(server.api.request(Method::PUT, "/api/rules/probe").body(PROBE_RULE)).await.json();
    let lines = Lines { count: args.flood_lines, period_ms: now_ms() - HOUR_MS..now_ms(), seed };
    let requests = Vec::from_iter(lines.requests());
    let (flooder, quiet) = (&backend.shippers[0], &backend.shippers[1]);
    probe(&server.api, quiet, 0).await?;

    let (started, is_over) = (Instant::now(), Cell::new(false));
    let flood = async {
        try_join_all((0..SENDERS).map(async |sender| {
            for request in requests.iter().skip(sender).step_by(SENDERS) {
                flooder.deliver(request, TIMEOUT).await?;
            }
            anyhow::Ok(())
        }))
        .await?;
        eprintln!("  the flood was acknowledged in {:.0} s", started.elapsed().as_secs_f64());
        while server.own_metric(r#"fleetwatch_writer_records_total{signal="logs"}"#).await
            < args.flood_lines as f64
        {
            ensure!(started.elapsed() < TIMEOUT, "the flood is not stored");
            sleep(Duration::from_millis(500)).await;
        }
        eprintln!("  and stored in {:.0} s", started.elapsed().as_secs_f64());
        is_over.set(true);
        anyhow::Ok(())
    };
    let probes = async {
        let mut waits = Vec::new();
        while !is_over.get() {
            waits.push(probe(&server.api, quiet, waits.len() + 1).await?);
        }
        Ok(waits)
    };
    let ((), waits) = tokio::try_join!(flood, probes)?;
    eprintln!("  {} probes", waits.len());
    let figures = ["sample", "log line", "rule"].into_iter().enumerate().map(|(index, what)| {
        let longest = percentile(&Vec::from_iter(waits.iter().map(|wait| wait[index])), 100);
        Figure::new(
            format!("Another customer's {what} during a log flood, worst s"),
            longest,
            "limit",
            5.0,
        )
        .at_most(1.0)
    });
    Ok(figures.collect())
}

/// The seconds until a sample can be read, until a log line can, and until a rule has fired on the sample.
async fn probe(api: &ApiClient, shipper: &Shipper, number: usize) -> Result<[f64; 3]> {
    let (started, cluster, name) = (Instant::now(), cluster_id(1), format!("probe-{number}-"));
    let sample = series("probe", &[("name", &name)], &[(now_ms(), 1.0)]);
    shipper.send(&Request::metrics(&cluster, &[sample])?).await?.accepted()?;
    shipper
        .send(&Request::logs(&cluster, &[LogLine::pod("node", "space", "pod", now_ms(), &name)]))
        .await?
        .accepted()?;
    let seconds_until = async |path, query: &[(&str, &str)]| {
        while !api.get_with(path, query).await.text.contains(&name) {
            ensure!(started.elapsed() < TIMEOUT, "{path} never had {name}");
            sleep(Duration::from_millis(100)).await;
        }
        Ok(started.elapsed().as_secs_f64())
    };
    let (sample, line) = ([("query", "probe")], [("cluster", &*cluster), ("limit", "1")]);
    let waits = tokio::try_join!(
        seconds_until("/prometheus/api/v1/query", &sample),
        seconds_until("/api/logs", &line),
        seconds_until("/prometheus/api/v1/alerts", &[])
    )?;
    Ok(waits.into())
}

async fn slow_queries(backend: &Backend) -> Result<Figure> {
    let server = backend.server()?;
    let customers = [server.api_of(&cluster_id(0)).await, server.api_of(&cluster_id(1)).await];
    let ask = async |api: &ApiClient, query| {
        api.get_with("/prometheus/api/v1/query", &[("query", query)]).await
    };
    let slow = customers.iter().flat_map(|api| (0..8).map(|_| Box::pin(ask(api, SLOW_QUERY))));
    let staff = async {
        sleep(Duration::from_secs(2)).await;
        let mut seconds = Vec::new();
        for _ in 0..20 {
            let started = Instant::now();
            ask(&server.api, "vector(1)").await.json();
            seconds.push(started.elapsed().as_secs_f64());
        }
        seconds
    };
    let seconds = tokio::select! {
        seconds = staff => seconds,
        (reply, ..) = select_all(slow) => bail!("a slow query ended too soon: {reply:?}"),
    };
    Ok(Figure::new(
        "Staff's vector(1) beside 16 slow queries, worst s",
        percentile(&seconds, 100),
        "limit",
        1.0,
    )
    .at_most(1.0))
}
