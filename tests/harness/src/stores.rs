//! Distributed mode's stores, each in a process of its own: a Kafka broker, PostgreSQL and two ClickHouse shards.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Broker, Postgres, Process, Proxy, free_port};

const PASSWORD: &str = "shard-password";

pub struct Stores {
    pub kafka: Broker,
    pub postgres: Postgres,
    pub shards: [Shard; 2],
    /// Unlike a ClickHouse server, the engine aborts when a peer resets a connection to its native port.
    _between_shards: [Proxy; 2],
}

impl Stores {
    pub async fn start(binary: &Path, dir: &Path, broker_in_memory: bool) -> Self {
        let tcp_ports = [free_port(), free_port()];
        let proxies = tcp_ports.map(|port| Proxy::start(free_port(), vec![port]));
        let mut shards = tcp_ports.map(|own| {
            let cluster = [0, 1].map(|i| if tcp_ports[i] == own { own } else { proxies[i].port });
            Shard::spawn(binary, dir, own, cluster)
        });
        let (kafka, postgres) = (Broker::start(broker_in_memory).await, Postgres::start());
        for shard in &mut shards {
            shard.ready().await;
        }
        Self { kafka, postgres, shards, _between_shards: proxies }
    }

    /// What points a `fleetwatch` at them.
    pub fn env(&self) -> Vec<(String, String)> {
        let [first, second] = self.shards.each_ref().map(|shard| shard.http_port);
        let clickhouse = format!(
            "http://fleetwatch:{PASSWORD}@127.0.0.1:{first}/?cluster=shards,http://127.0.0.1:{second}"
        );
        [
            ("FLEETWATCH_CLICKHOUSE_URL", clickhouse),
            ("FLEETWATCH_DATABASE_URL", self.postgres.url()),
            ("FLEETWATCH_KAFKA_BROKERS", format!("127.0.0.1:{}", self.kafka.proxy.port)),
            ("FLEETWATCH_KAFKA_PARTITIONS", crate::broker::PARTITIONS.to_string()),
            // This broker skips records when a reader resumes inside a batch.
            ("FLEETWATCH_KAFKA_PROPERTY", "batch.num.messages=1".to_owned()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
        .into()
    }
}

/// The embedded engine, set up as one server of a cluster.
pub struct Shard {
    pub process: Process,
    pub http_port: u16,
    tcp_port: u16,
    command: Command,
    _dir: TempDir,
}

impl Shard {
    fn spawn(binary: &Path, parent: &Path, tcp_port: u16, cluster: [u16; 2]) -> Self {
        let (dir, http_port) = (tempfile::tempdir_in(parent).unwrap(), free_port());
        let shards = cluster.map(|port| {
            format!(
                "<shard><replica><host>127.0.0.1</host><port>{port}</port>\
                 <user>fleetwatch</user><password>{PASSWORD}</password></replica></shard>"
            )
        });
        let config = include_str!("shard.xml")
            .replace("HTTP_PORT", &http_port.to_string())
            .replace("TCP_PORT", &tcp_port.to_string())
            .replace("SHARDS", &shards.concat())
            .replace("PASSWORD", PASSWORD);
        std::fs::write(dir.path().join("config.xml"), config).unwrap();
        std::fs::write(
            dir.path().join("start.sql"),
            "SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP",
        )
        .unwrap();
        let mut command = Command::new(binary);
        command.arg("engine").arg(dir.path());
        Self {
            process: Process::spawn_with(&mut command, Stdio::piped()),
            http_port,
            tcp_port,
            command,
            _dir: dir,
        }
    }

    /// A server of no cluster.
    pub async fn alone(parent: &Path) -> Self {
        let port = free_port();
        let mut shard = Self::spawn(&crate::builder::binary(), parent, port, [port; 2]);
        shard.ready().await;
        shard
    }

    async fn ready(&mut self) {
        self.process.listening_on(self.tcp_port).await;
    }

    /// For this server alone, reached through `port`.
    pub fn url(scheme: &str, port: u16) -> String {
        format!("{scheme}://fleetwatch:{PASSWORD}@127.0.0.1:{port}/alone")
    }

    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn_with(&mut self.command, Stdio::piped());
        self.ready().await;
    }

    fn request(&self, sql: &str) -> reqwest::RequestBuilder {
        let url = format!("http://127.0.0.1:{}", self.http_port);
        let request = crate::http_client().build().unwrap().post(url);
        request.basic_auth("fleetwatch", Some(PASSWORD)).body(sql.to_owned())
    }

    /// Whether it lives to answer, with a result or an error.
    pub async fn answers(&self, sql: &str) -> bool {
        self.request(sql).send().await.is_ok()
    }

    /// Runs SQL on this server alone.
    pub async fn sql(&self, sql: &str) -> String {
        let reply = crate::Reply::of(self.request(sql)).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.text.trim_end().to_owned()
    }
}
