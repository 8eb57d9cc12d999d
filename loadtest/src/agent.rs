//! What the node agent costs its node, beside node-exporter, and how soon it passes a kernel line on.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use harness::{
    GpuNode, Kubernetes, Process, ProcessId, Server, eventually, free_port, http_client, tools,
    until,
};
use serde_json::json;
use tokio::time::sleep;

use crate::figure::{Figure, percentile};

const INTERVAL: Duration = Duration::from_secs(30);
const PROCESSES: u32 = 2000;
const FAULTS: usize = 20;
const MIB: f64 = (1 << 20) as f64;

#[derive(clap::Args)]
#[group(id = "agent")]
pub struct Args {
    /// For how long the agent's CPU is measured
    #[arg(long, default_value_t = 4)]
    agent_minutes: u32,
}

struct Rig {
    server: Server,
    cluster: Kubernetes,
}

pub async fn run(args: &Args) -> Result<Vec<Figure>> {
    let cluster = Kubernetes::start().await.context("kube-apiserver is not installed")?;
    cluster.install_agent_and_controller().await;
    let rig = Rig { server: Server::start().await, cluster };
    let mut figures = rig.cost(args).await?;
    figures.extend(rig.latency().await);
    Ok(figures)
}

impl Rig {
    /// With default settings, in a cluster of its own, since faults that strike one cluster together share a page.
    async fn start_agent(&self, node: &GpuNode) -> Process {
        self.server.register(&node.name, "acme", "127.0.0.1").await;
        self.cluster.create("/api/v1/nodes", json!({"metadata": {"name": node.name}})).await;
        let mut command = node.agent("run");
        command.env("INGEST_URL", &self.server.ingest_url).env("CLUSTER", &node.name);
        command.arg("--kubeconfig").arg(self.cluster.kubeconfig_of_pod(
            "fleetwatch-agent",
            "fleetwatch-agent",
            &node.name,
        ));
        let agent = Process::spawn(&mut command);
        until("its conditions", async || self.has_condition(node, "False").await).await;
        let path = format!("/api/clusters/{0}/nodes/{0}", node.name);
        until("its first push", async || self.server.api.get_with(&path, &[]).await.status == 200)
            .await;
        agent
    }

    async fn has_condition(&self, node: &GpuNode, status: &str) -> bool {
        let object = self.cluster.get(&format!("/api/v1/nodes/{}", node.name)).await;
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| it["type"] == "trainy.ai/GpuBus" && it["status"] == status)
    }

    async fn cost(&self, args: &Args) -> Result<Vec<Figure>> {
        let (node, port) = (GpuNode::running("busy", 8, 16), free_port());
        (1..=PROCESSES).for_each(|pid| node.add_process(pid, "python", "/system.slice"));
        (0..8).for_each(|gpu| node.set_gpu(gpu, "processes", &format!("{} 1000000 90", gpu + 1)));
        // node-exporter crashes without it.
        node.link("sys/devices/system/cpu", "/sys/devices/system/cpu");
        let _log = node.pipe_kernel_log();
        let agent = self.start_agent(&node).await;
        let mut exporter =
            Process::spawn(Command::new(tools::program("prometheus-node-exporter")).args([
                format!("--web.listen-address=127.0.0.1:{port}"),
                format!("--path.sysfs={}", node.path("sys").display()),
            ]));
        exporter.listening_on(port).await;

        let (ids, client) = ([agent.id(), exporter.id()].map(ProcessId), http_client().build()?);
        let cpu_seconds = || ids.map(|id| id.cpu_seconds() + id.children_cpu_seconds());
        let (before, started) = (cpu_seconds(), Instant::now());
        for _ in 0..2 * args.agent_minutes {
            let text =
                client.get(format!("http://127.0.0.1:{port}/metrics")).send().await?.text().await?;
            ensure!(
                text.contains("node_infiniband_state_id"),
                "node-exporter did not read the ports"
            );
            sleep(INTERVAL).await;
        }
        let after = cpu_seconds();
        let [cpu, their_cpu] =
            [0, 1].map(|at| 100.0 * (after[at] - before[at]) / started.elapsed().as_secs_f64());
        let [memory, their_memory] = ids.map(|id| id.peak_memory_bytes() as f64 / MIB);

        // A child lives for milliseconds unless it is held.
        node.write("nvml/mode", "hang-at-shutdown");
        let child = eventually("a child", async || ids[0].children().pop()).await;
        sleep(Duration::from_secs(1)).await;
        let with_child = memory + child.private_memory_bytes() as f64 / MIB;
        Ok(vec![
            Figure::new("Agent's peak memory with its child, MiB", with_child, "limit", 30.0)
                .at_most(1.0),
            Figure::new(
                "Agent's peak memory with its child, MiB",
                with_child,
                "node-exporter",
                their_memory,
            ),
            Figure::new("Agent's CPU, % of a core", cpu, "limit", 0.5).at_most(1.0),
            Figure::new("Agent's CPU, % of a core", cpu, "node-exporter", their_cpu),
        ])
    }

    async fn latency(&self) -> [Figure; 2] {
        let (webhook, mut to_condition, mut to_webhook) =
            (self.server.on_call().await, Vec::new(), Vec::new());
        for fault in 0..FAULTS {
            let node = GpuNode::running(&format!("node-{fault}"), 8, 16);
            let _log = node.pipe_kernel_log();
            let _agent = self.start_agent(&node).await;
            sleep(Duration::from_secs(1)).await;
            let started = Instant::now();
            node.log_xid(0, 79);
            until("the condition", async || self.has_condition(&node, "True").await).await;
            to_condition.push(started.elapsed().as_secs_f64());
            let is_its = |page: &harness::Received| {
                page.firing_alerts().iter().any(|alert| alert["labels"]["node"] == *node.name)
            };
            let page =
                eventually("the page", async || webhook.received().into_iter().find(is_its)).await;
            to_webhook.push((page.at - started).as_secs_f64());
        }
        [("NodeCondition", to_condition), ("webhook", to_webhook)].map(|(end, seconds)| {
            let measure = format!("Kernel line to {end}, slowest of {FAULTS}, s");
            Figure::new(measure, percentile(&seconds, 100), "limit", 1.0).at_most(1.0)
        })
    }
}
