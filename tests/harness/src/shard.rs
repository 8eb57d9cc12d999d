use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Process, free_port};

const PASSWORD: &str = "shard-password";

/// The embedded engine, set up as one server of a cluster.
pub struct Shard {
    pub process: Process,
    pub http_port: u16,
    tcp_port: u16,
    command: Command,
    dir: TempDir,
}

impl Shard {
    /// `cluster` has each shard's replicas, by their ports. `more` is added to the configuration.
    pub(crate) fn spawn(
        binary: &Path,
        parent: &Path,
        tcp_port: u16,
        cluster: &[&[u16]],
        more: &str,
    ) -> Self {
        let (dir, http_port) = (tempfile::tempdir_in(parent).unwrap(), free_port());
        let replica = |port| {
            format!(
                "<replica><host>127.0.0.1</host><port>{port}</port><user>fleetwatch</user><password>{PASSWORD}</password></replica>"
            )
        };
        let shards = cluster.iter().map(|ports| {
            format!(
                "<shard><internal_replication>true</internal_replication>{}</shard>",
                String::from_iter(ports.iter().map(replica))
            )
        });
        let config = include_str!("shard.xml")
            .replace("HTTP_PORT", &http_port.to_string())
            .replace("TCP_PORT", &tcp_port.to_string())
            .replace("SHARDS", &String::from_iter(shards))
            .replace("MORE", more)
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
            dir,
        }
    }

    /// A server of no cluster.
    pub async fn alone(parent: &Path) -> Self {
        let port = free_port();
        let mut shard =
            Self::spawn(&crate::builder::built_program("fleetwatch"), parent, port, &[&[port]], "");
        shard.ready().await;
        shard
    }

    pub(crate) async fn ready(&mut self) {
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

    /// Starts again as on a new disk.
    pub async fn empty(&mut self) {
        self.process.kill();
        let entries = self.dir.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        entries
            .filter(|path| path.is_dir())
            .for_each(|path| std::fs::remove_dir_all(path).unwrap());
        self.restart().await;
    }

    /// For `--clickhouse-url`: the servers at these ports, as the cluster that the first of them belongs to.
    pub fn cluster_url(ports: &[u16]) -> String {
        let others =
            String::from_iter(ports[1..].iter().map(|port| format!(",http://127.0.0.1:{port}")));
        format!("http://fleetwatch:{PASSWORD}@127.0.0.1:{}/?cluster=shards{others}", ports[0])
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
