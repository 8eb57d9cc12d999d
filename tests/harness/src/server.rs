use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::json;

use crate::{ApiClient, Process, Proxy, Replica, ServerBuilder, Stores, Webhook};

/// `fleetwatch serve` on loopback, with stores of its own.
pub struct Server {
    /// All of its processes, in the order of `replicas`.
    pub process: Process,
    /// Has an admin's token.
    pub api: ApiClient,
    /// `http://127.0.0.1:PORT`
    pub ingest_url: String,
    pub ingest_port: u16,
    pub grpc_port: u16,
    pub replicas: Vec<Replica>,
    /// In front of the gateways, in distributed mode.
    pub balancers: Vec<Proxy>,
    /// Set in distributed mode.
    pub stores: Option<Stores>,
    pub(crate) builder: ServerBuilder,
}

impl Server {
    /// Starts again on the same ports and data, after SIGKILL if it is still running.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.builder
            .start_replicas(&mut self.process, &self.replicas, 0..self.replicas.len())
            .await;
    }

    /// The same with more flags, which stay.
    pub async fn restart_with(&mut self, args: &[&str]) {
        self.builder.args.extend(args.iter().map(Into::into));
        self.restart().await;
    }

    /// The same for one of `replicas`.
    pub async fn restart_replica(&mut self, index: usize) {
        self.builder.start_replicas(&mut self.process, &self.replicas, index..index + 1).await;
    }

    /// The places in `replicas` of those that run a role.
    pub fn running(&self, role: &str) -> Vec<usize> {
        (0..self.replicas.len())
            .filter(|index| self.replicas[*index].role.is_none_or(|own| own == role))
            .collect()
    }

    /// Starts one of `replicas` again, and does not wait for it to be ready.
    pub fn spawn_replica(&mut self, index: usize) {
        self.process.put(index, &mut self.builder.serve(&self.replicas[index]));
    }

    /// What `/metrics` shows to staff, from each process in turn.
    pub async fn own_metrics(&self) -> String {
        let mut text = String::new();
        for replica in &self.replicas {
            let api = ApiClient::new(replica.api_url(), self.api.token.clone());
            // A process that is down has none.
            if let Ok(reply) = api.request(reqwest::Method::GET, "/metrics").send().await {
                text += &reply.text().await.unwrap_or_default();
            }
        }
        text
    }

    /// Waits until all that has been acknowledged can be read.
    pub async fn catch_up(&self) {
        self.wait_for_watermark("fleetwatch_writer_watermark_seconds").await;
    }

    /// The sum of the series of one of our own metrics whose name and labels begin so.
    pub async fn own_metric(&self, prefix: &str) -> f64 {
        let text = self.own_metrics().await;
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Waits until the gauge of each partition has passed the present.
    pub async fn wait_for_watermark(&self, gauge: &str) {
        let asked = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        crate::until(gauge, async || {
            let text = self.own_metrics().await;
            // A replica still shows the watermark of a partition that it has handed over.
            let mut partitions = std::collections::BTreeMap::<_, bool>::new();
            for line in text.lines().filter(|line| line.starts_with(gauge)) {
                let (partition, seconds) = line.rsplit_once(' ').unwrap();
                *partitions.entry(partition).or_default() |=
                    seconds.parse::<f64>().unwrap() >= asked;
            }
            partitions.into_values().min() == Some(true)
        })
        .await;
    }

    /// A request that runs a statement on its ClickHouse.
    pub async fn clickhouse(&self, statement: &str) -> reqwest::RequestBuilder {
        let url = match &self.stores {
            Some(stores) => stores.clickhouse_url(),
            None => embedded_clickhouse::running_url(&self.data_dir()).await.unwrap(),
        };
        let url = reqwest::Url::parse(url.split(',').next().unwrap()).unwrap();
        let database = Some(url.path().trim_matches('/'))
            .filter(|name| !name.is_empty())
            .unwrap_or("fleetwatch");
        (crate::http_client().build().unwrap().post(url.origin().ascii_serialization()))
            .query(&[("database", database), ("query", statement), ("async_insert", "0")])
            .header("X-ClickHouse-User", url.username())
            .header("X-ClickHouse-Key", url.password().unwrap_or_default())
    }

    pub fn data_dir(&self) -> PathBuf {
        self.builder.data_dir()
    }

    /// Writes a file that lives as long as the server.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.builder.dir.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// `fleetwatch`, aimed at this server's stores.
    pub fn command(&self) -> Command {
        self.builder.command()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> String {
        succeeded(self.command().args(args).output().unwrap())
    }

    /// The error of a command that must fail.
    #[track_caller]
    pub fn cli_error(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().unwrap();
        assert!(!output.status.success(), "{args:?} succeeded");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    /// Registers a cluster that may push from `address`. Two customers need two addresses, such as 127.0.0.1 and
    /// 127.0.0.2.
    pub async fn register(&self, cluster: &str, customer: &str, address: &str) {
        self.api
            .post("/api/clusters", json!({"id": cluster, "customer": customer, "allow": [address]}))
            .await;
    }

    /// A client with a customer's own token.
    pub async fn api_of(&self, customer: &str) -> ApiClient {
        let issued = self
            .api
            .post("/api/tokens", json!({"kind": "api", "role": "viewer", "customer": customer}))
            .await;
        self.api.with_token(issued["token"].as_str().unwrap())
    }

    /// The same with the role operator.
    pub async fn operator_of(&self, customer: &str) -> ApiClient {
        let issued = self
            .api
            .post("/api/tokens", json!({"kind": "api", "role": "operator", "customer": customer}))
            .await;
        self.api.with_token(issued["token"].as_str().unwrap())
    }

    /// Starts a webhook and makes it the default receiver.
    pub async fn on_call(&self) -> Webhook {
        let webhook = Webhook::start().await;
        let receiver =
            json!({"name": "on-call", "kind": "webhook", "url": webhook.url, "default": true});
        self.api.post("/api/receivers", receiver).await;
        webhook
    }
}

#[track_caller]
pub(crate) fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}
