//! The real agent, on captured and made-up nodes with a stub of NVML.

#![allow(clippy::unwrap_used)]

mod captures;
mod driver;
mod kubernetes;
mod processes;
mod shipping;
mod slurm;

use std::process::Command;

use harness::{GpuNode, Process, Server, eventually, free_port, http_client, until};
use serde_json::Value;

/// It looks each second.
fn daemon(node: &GpuNode) -> Command {
    let mut command = node.agent("run");
    command.env("CHECK_INTERVAL_SECONDS", "1");
    command
}

/// An agent that reports on its metrics port.
struct Agent {
    process: Process,
    url: String,
}

impl Agent {
    async fn start(command: &mut Command) -> Self {
        let port = free_port();
        let mut process = Process::spawn(command.env("METRICS_ADDR", format!("127.0.0.1:{port}")));
        process.listening_on(port).await;
        Self { process, url: format!("http://127.0.0.1:{port}/metrics") }
    }

    async fn metrics(&self) -> String {
        http_client().build().unwrap().get(&self.url).send().await.unwrap().text().await.unwrap()
    }

    /// The first line with all of these parts.
    async fn line(&self, parts: &[&str]) -> Option<String> {
        let text = self.metrics().await;
        text.lines().find(|line| parts.iter().all(|part| line.contains(part))).map(str::to_owned)
    }

    async fn wait_for(&self, parts: &[&str]) -> String {
        eventually(&parts.join(" "), async || self.line(parts).await).await
    }

    async fn wait_for_status(&self, condition: &str, status: &str) -> String {
        self.wait_for(&[&format!("/{condition}\""), &format!("status=\"{status}\"")]).await
    }

    /// Until it has made that many whole looks.
    async fn wait_for_looks(&self, count: usize) {
        for _ in 0..=count {
            let before = self.wait_for(&["fleetwatch_node_uptime_seconds{"]).await;
            until("a look", async || !self.metrics().await.contains(&before)).await;
        }
    }
}

/// Each series' labels, with its `value`.
async fn query(server: &Server, query: &str) -> Vec<Value> {
    let reply = server.api.get_with("/prometheus/api/v1/query", &[("query", query)]).await.json();
    let flat = |series: &Value| {
        let mut labels = series["metric"].clone();
        labels["value"] = series["value"][1].clone();
        labels
    };
    reply["data"]["result"].as_array().unwrap().iter().map(flat).collect()
}
