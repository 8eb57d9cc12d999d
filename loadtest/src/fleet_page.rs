//! How soon the console's fleet page is usable, in Chromium with an empty cache.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use harness::Server;
use model::time::{MINUTE_MS, now_ms};
use simulator::{Change, ClusterPlan, Fault, GPUS_PER_NODE};

use crate::backend::Backend;
use crate::workload::Round;

const WEB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../services/console/web");
const VERDICTS: &str = "fleetwatch_stall_verdicts_total";
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 40)]
    clusters: usize,
    /// In each cluster. A node has 8 GPUs
    #[arg(long, default_value_t = 63)]
    nodes: usize,
    /// How many times to open the page
    #[arg(long, default_value_t = 10)]
    runs: usize,
}

pub async fn run(args: Args) -> Result<()> {
    let backend = Backend::fleetwatch(args.clusters).await?;
    let (server, start_ms) = (backend.server()?, now_ms() - MINUTE_MS);
    let mut fleet = Vec::new();
    for mut cluster in
        simulator::fleet(args.clusters, &ClusterPlan::new("sim", args.nodes, 1, start_ms))
    {
        // One fault in every cluster fills the queue.
        cluster.schedule(start_ms, Change::Fault(0, Fault::DoubleBitEcc { gpu: 0 }));
        let id = cluster.plan().id.clone();
        fleet.push(cluster.advance(start_ms + MINUTE_MS).requests(&id)?);
    }
    backend.send(&Round { requests: fleet, samples: 0 }).await?;

    let (gpus, began) = (args.clusters * args.nodes * GPUS_PER_NODE, Instant::now());
    while known_gpus(server).await < gpus {
        ensure!(began.elapsed() < TIMEOUT, "the inventory never reached {gpus} GPUs");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    println!("{} clusters, {gpus} GPUs", args.clusters);
    println!("while the server takes in their series and judges their jobs:");
    time_page(server, &args)?;
    server.catch_up().await;
    let mut verdicts = 0.0;
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let before = std::mem::replace(&mut verdicts, backend.own_metric(VERDICTS).await);
        if verdicts > 0.0 && verdicts == before {
            break;
        }
        ensure!(began.elapsed() < TIMEOUT, "the first round of stall verdicts never ended");
    }
    println!("once it has caught up:");
    time_page(server, &args)?;
    let unknown = server.api.items("/api/nodes?health=unknown").await.len();
    ensure!(unknown == 0, "this took so long that {unknown} nodes have fallen silent");
    Ok(())
}

fn time_page(server: &Server, args: &Args) -> Result<()> {
    let status = Command::new("npm")
        .args(["run", "--silent", "time-fleet-page", "--"])
        .args([args.clusters.to_string(), args.runs.to_string()])
        .env("FLEETWATCH_URL", &server.api.url)
        .env("FLEETWATCH_TOKEN", server.cli(&["token", "create", "--role", "viewer"]))
        .current_dir(WEB)
        .status()
        .context("cannot run npm")?;
    ensure!(status.success(), "the browser failed: has `npm ci` been run in {WEB}?");
    Ok(())
}

async fn known_gpus(server: &Server) -> usize {
    let nodes = server.api.items("/api/nodes").await;
    nodes.iter().filter_map(|node| node["gpus"].as_array()).map(Vec::len).sum()
}
