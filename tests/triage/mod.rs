//! Faults, from the ingest port to the webhook. No server here has a writer: paging must not need the store.

mod explain;
mod fleet;
mod lifecycle;
mod parents;
mod reported;
mod silence;
mod sources;

use harness::{Server, Webhook, eventually};
use model::Series;
use model::time::{SECOND_MS, now_ms};
use serde_json::{Value, json};
use simulator::Shipper;

const XID_79: &str = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.";
/// Between the samples of [`scrapes`].
const STEP_MS: i64 = 30 * SECOND_MS;

struct Fixture {
    server: Server,
    on_call: Webhook,
}

impl Fixture {
    async fn start() -> Self {
        let server = Server::builder().args(["--roles=gateway,triage,alerting,api"]).start().await;
        Self { on_call: server.on_call().await, server }
    }

    /// Registers a cluster that sends from 127.0.0.`host`.
    async fn cluster(&self, id: &str, customer: &str, host: u8) -> Shipper {
        let address = std::net::Ipv4Addr::new(127, 0, 0, host);
        self.server.register(id, customer, &address.to_string()).await;
        let shipper =
            Shipper::new(&self.server.ingest_url, id).unwrap().with_source(address.into()).unwrap();
        let up = [simulator::series("up", &[], &[(now_ms(), 1.0)])];
        harness::until("admission", async || {
            shipper.metrics(&up).await.unwrap().accepted().is_ok()
        })
        .await;
        shipper
    }

    async fn incidents(&self, query: &str) -> Vec<Value> {
        self.server.api.items(&format!("/api/incidents?{query}")).await
    }

    async fn incident(&self, query: &str) -> Value {
        eventually(query, async || self.incidents(query).await.into_iter().next()).await
    }

    async fn step(&self, incident: &Value, step: &str, body: Value) -> Value {
        self.server.api.post(&format!("/api/incidents/{}/{step}", incident["id"]), body).await
    }

    /// Waits until triage has judged, and the pager has sent, all that came before. Returns the labels of real pages.
    async fn pages(&self, shipper: &Shipper) -> Vec<Value> {
        let node = format!("marker-{}", now_ms());
        kernel(shipper, &node, now_ms(), &["Out of memory: Killed process 1 (marker)"]).await;
        self.incident(&format!("node={node}")).await;
        let path = format!("/api/clusters/{}/test-fault", shipper.cluster());
        self.server.api.post(&path, json!({ "node": node })).await;
        eventually("the test fault's page", async || {
            let labels: Vec<_> =
                self.on_call.pages().iter().map(|page| page["labels"].clone()).collect();
            labels.iter().find(|labels| labels["node"] == node && labels["test"] == "true")?;
            Some(labels.into_iter().filter(|labels| labels["test"].is_null()).collect())
        })
        .await
    }
}

async fn kernel(shipper: &Shipper, node: &str, time_ms: i64, lines: &[&str]) {
    shipper.kernel(node, time_ms, lines).await.unwrap().accepted().unwrap();
}

async fn metrics(shipper: &Shipper, series: &[Series]) {
    shipper.metrics(series).await.unwrap().accepted().unwrap();
}

/// One sample each step, the last of them at `end_ms`.
fn scrapes(name: &str, labels: &[(&str, &str)], end_ms: i64, values: &[f64]) -> Series {
    let first_ms = end_ms - STEP_MS * (values.len() as i64 - 1);
    let points: Vec<_> =
        (0..).map(|step| first_ms + step * STEP_MS).zip(values.iter().copied()).collect();
    simulator::series(name, labels, &points)
}

/// Of GPU 0, at the address of [`XID_79`], or of GPU 1. Its UUID is `GPU-{node}-{gpu}`.
fn dcgm(field: &str, node: &str, gpu: usize, end_ms: i64, values: &[f64]) -> Series {
    let (uuid, index) = (format!("GPU-{node}-{gpu}"), gpu.to_string());
    let labels = [
        ("Hostname", node),
        ("UUID", &uuid),
        ("gpu", &index),
        ("pci_bus_id", ["00000000:3B:00.0", "00000000:5D:00.0"][gpu]),
        ("modelName", "NVIDIA H100 80GB HBM3"),
        ("exported_namespace", "research"),
        ("exported_pod", "trainer-0"),
    ];
    scrapes(&format!("DCGM_FI_DEV_{field}"), &labels, end_ms, values)
}

fn condition(node: &str, name: &str, end_ms: i64, values: &[f64]) -> Series {
    let labels = [("node", node), ("condition", name), ("status", "true")];
    scrapes("kube_node_status_condition", &labels, end_ms, values)
}

/// The fields, as text with spaces between.
fn fields(value: &Value, names: &str) -> String {
    let text = |name| value[name].as_str().map_or_else(|| value[name].to_string(), str::to_owned);
    names.split(' ').map(text).collect::<Vec<_>>().join(" ")
}
