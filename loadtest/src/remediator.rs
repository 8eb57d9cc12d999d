//! The remediation controller in a large cluster: its memory, its writes at rest, and how soon it cordons.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use harness::{Kubernetes, Process, ProcessId, built_program, until};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::figure::{Figure, percentile};

const FAULTS: usize = 20;
const AT_REST: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(id = "remediator")]
pub struct Args {
    /// Nodes in the controller's cluster
    #[arg(long, default_value_t = 5000)]
    managed_nodes: usize,
}

fn condition(name: &str, status: &str) -> Value {
    let now = model::time::format(model::time::now_ms());
    json!({"type": format!("trainy.ai/{name}"), "status": status, "reason": "Healthy", "message": "no fault found", "lastHeartbeatTime": now})
}

/// With each of the agent's conditions, and about as many labels as feature discovery gives.
fn node(number: usize) -> Value {
    let features = (0..60)
        .map(|feature| (format!("feature.node.kubernetes.io/cpu-cpuid.F{feature}"), json!("true")));
    let labels: serde_json::Map<_, _> =
        features.chain([("nvidia.com/gpu.present".to_owned(), json!("true"))]).collect();
    let names = node_checks::condition_names().filter(|name| !name.starts_with("amd-"));
    let conditions = names
        .map(|name| condition(name, "False"))
        .chain([json!({"type": "Ready", "status": "True"})]);
    json!({"metadata": {"name": format!("node-{number}"), "labels": labels}, "status": {"conditions": Vec::from_iter(conditions)}})
}

/// As the API server counts them, less the lease's renewals.
fn writes(cluster: &Kubernetes) -> f64 {
    let is_counted = |line: &&str| {
        let has = |label: &str, values: &[&str]| {
            values.iter().any(|value| line.contains(&format!("{label}=\"{value}\"")))
        };
        line.starts_with("apiserver_request_total{")
            && has(",resource", &["nodes", "pods", "noderemediations", "nodepools", "events"])
            && has("verb", &["POST", "PUT", "PATCH", "APPLY", "DELETE"])
    };
    let metrics = cluster.kubectl("get --raw /metrics");
    metrics
        .lines()
        .filter(is_counted)
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum()
}

pub async fn run(args: &Args) -> Result<Vec<Figure>> {
    let (cluster, program) = (
        Kubernetes::start().await.context("kube-apiserver is not installed")?,
        built_program("fleetwatch-remediator"),
    );
    cluster.install_agent_and_controller().await;
    let nodes = futures_util::stream::iter(0..args.managed_nodes);
    nodes.for_each_concurrent(8, |number| cluster.create("/api/v1/nodes", node(number))).await;
    let credentials =
        cluster.kubeconfig_of_pod("fleetwatch-remediator", "fleetwatch-remediator", "elsewhere");
    let controller = Process::spawn(
        Command::new(program).arg("run").arg("--kubeconfig").arg(credentials).env_clear(),
    );

    let mut seconds = Vec::new();
    for number in 0..=FAULTS {
        let (path, started) = (format!("/api/v1/nodes/node-{number}"), Instant::now());
        let fault = json!({"status": {"conditions": [condition("GpuBus", "True")]}});
        cluster.patch_as(&cluster.kubeconfig, &format!("{path}/status"), &fault).await;
        until("the cordon", async || cluster.get(&path).await["spec"]["unschedulable"] == true)
            .await;
        seconds.push(started.elapsed().as_secs_f64());
    }
    eprintln!("  the first cordon, with its start, took {:.1} s", seconds.remove(0));
    sleep(Duration::from_secs(5)).await;
    let before = writes(&cluster);
    anyhow::ensure!(
        before >= args.managed_nodes as f64,
        "the API server's counters were not found"
    );
    sleep(AT_REST).await;
    let mebibytes = ProcessId(controller.id()).peak_memory_bytes() as f64 / f64::from(1 << 20);
    Ok(vec![
        Figure::new(
            format!("Condition to cordon, slowest of {FAULTS}, s"),
            percentile(&seconds, 100),
            "limit",
            2.0,
        )
        .at_most(1.0),
        Figure::new(
            format!("Controller's peak memory with {} nodes, MiB", args.managed_nodes),
            mebibytes,
            "limit",
            100.0,
        )
        .at_most(1.0),
        Figure::new("Controller's writes in 30 s at rest", writes(&cluster) - before, "write", 1.0)
            .at_most(0.0),
    ])
}
