//! PromQL and Prometheus's HTTP API, checked against a real Prometheus wherever it can say what is right.

mod api;
mod cardinality;
mod data;
mod heads;
mod history;
mod limits;
mod parity;
pub mod peers;
mod queries;
mod senders;

use std::process::Command;

use harness::{ApiClient, Process, Reply, Server, free_port, tools, until};
use model::Series;
use reqwest::Method;
use serde_json::Value;
use simulator::Shipper;
use tempfile::TempDir;

/// The name of both the cluster and its customer.
const CLUSTER: &str = "demo";

/// Prometheus's API, ours or the real one's.
#[derive(Clone)]
pub struct Endpoint {
    pub client: ApiClient,
    prefix: &'static str,
}

impl Endpoint {
    pub fn ours(client: &ApiClient) -> Self {
        Self { client: client.clone(), prefix: "/prometheus/api/v1" }
    }

    pub async fn get(&self, route: &str, params: &[(&str, &str)]) -> Reply {
        self.client.get_with(&format!("{}/{route}", self.prefix), params).await
    }

    pub async fn post(&self, route: &str, params: &[(&str, &str)]) -> Reply {
        let request = self.client.request(Method::POST, &format!("{}/{route}", self.prefix));
        Reply::of(request.form(params)).await
    }

    /// The result of an instant query, now.
    pub async fn query(&self, text: &str) -> Value {
        self.post("query", &[("query", text)]).await.json()["data"]["result"].take()
    }

    pub async fn number(&self, text: &str) -> Option<f64> {
        self.query(text).await[0]["value"][1].as_str()?.parse().ok()
    }
}

pub struct Prometheus {
    pub api: Endpoint,
    _process: Process,
    _directory: TempDir,
}

impl Prometheus {
    /// In `config`, `SELF` stands for its own address.
    pub async fn start(config: &str, flags: &[&str]) -> Self {
        let (directory, address) =
            (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        std::fs::write(directory.path().join("config.yml"), config.replace("SELF", &address))
            .unwrap();
        let mut command = Command::new(tools::program("prometheus"));
        command
            .current_dir(&directory)
            .args(["--config.file=config.yml", "--storage.tsdb.path=data"]);
        let mut process =
            Process::spawn(command.arg(format!("--web.listen-address={address}")).args(flags));
        let url = format!("http://{address}");
        process.ready_at(&format!("{url}/-/ready")).await;
        let api = Endpoint { client: ApiClient::new(url, "none".into()), prefix: "/api/v1" };
        Self { api, _process: process, _directory: directory }
    }
}

async fn start_with_cluster() -> (Server, Endpoint) {
    let server = Server::start().await;
    server.register(CLUSTER, CLUSTER, "127.0.0.1").await;
    let ours = Endpoint::ours(&server.api_of(CLUSTER).await);
    (server, ours)
}

async fn remote_write(ingest_url: &str, series: &[Series]) {
    let shipper = Shipper::new(ingest_url, CLUSTER).unwrap();
    for batch in series.chunks(100) {
        shipper.metrics(batch).await.unwrap().accepted().unwrap();
    }
}

fn seconds(time_ms: i64) -> String {
    (time_ms as f64 / 1e3).to_string()
}

/// The first place where two answers differ, beyond the last digits of a number.
fn difference(ours: &Value, theirs: &Value) -> Option<String> {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let within = |place: String, a, b| difference(a, b).map(|found| format!("/{place}{found}"));
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).enumerate().find_map(|(index, (a, b))| within(index.to_string(), a, b))
        }
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().find_map(|(key, a)| within(key.clone(), a, &b[key]))
        }
        _ => match number(ours).zip(number(theirs)) {
            // Times are JSON numbers, and must be exact.
            Some((a, b)) if ours.is_number() && a == b => None,
            Some((a, b))
                if ours.is_string() && b.is_finite() && (a - b).abs() <= 1e-9 * b.abs() =>
            {
                None
            }
            _ => Some(format!(
                ": ours {:.300}, theirs {:.300}",
                ours.to_string(),
                theirs.to_string()
            )),
        },
    }
}

struct ClickHouse(reqwest::Url);

impl ClickHouse {
    async fn run(&self, sql: &str) -> String {
        let url = &self.0;
        let request = harness::http_client()
            .build()
            .unwrap()
            .post(url.origin().ascii_serialization())
            .header("X-ClickHouse-User", url.username())
            .header("X-ClickHouse-Key", url.password().unwrap())
            .header("X-ClickHouse-Database", url.path().trim_matches('/'));
        let reply = Reply::of(request.body(sql.to_owned())).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.text
    }
}
