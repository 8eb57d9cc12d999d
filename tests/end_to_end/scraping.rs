//! A customer's side: exporters, and the agents that scrape them.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use axum::http::{Uri, header};
use harness::{Process, free_port, tools};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

/// Serves what `page` gives for each path, and returns its address.
pub async fn exporter(page: impl Fn(&str) -> String + Clone + Send + Sync + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let serve = async move |uri: Uri| {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], page(uri.path()))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    address
}

pub fn job(name: &str, target: SocketAddr, path: &str, interval: &str, labels: Value) -> Value {
    json!({
        "job_name": name,
        "metrics_path": path,
        "scrape_interval": interval,
        // One capture's own timestamps are months old.
        "honor_timestamps": false,
        "static_configs": [{"targets": [target], "labels": labels}],
    })
}

/// A scraper that names its cluster only in the external label `customer`.
pub struct Agent {
    _process: Process,
    _dir: TempDir,
}

impl Agent {
    pub fn vmagent(cluster: &str, jobs: &[Value], url: &str, ca_file: Option<&Path>) -> Self {
        let mut command = Command::new(tools::program("vmagent"));
        command.args(["-promscrape.config=scrape.yml", "-remoteWrite.retryMaxInterval=1s"]);
        command.arg(format!("-httpListenAddr=127.0.0.1:{}", free_port()));
        command
            .arg(format!("-remoteWrite.url={url}/api/v1/write"))
            .arg("-remoteWrite.tmpDataPath=queue");
        command.args(ca_file.map(|file| format!("-remoteWrite.tlsCAFile={}", file.display())));
        Self::start(command, Self::config(cluster, jobs))
    }

    pub fn prometheus(cluster: &str, jobs: &[Value], url: &str, ca_file: &Path) -> Self {
        let mut command = Command::new(tools::program("prometheus"));
        command.args(["--config.file=scrape.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{}", free_port()));
        let mut config = Self::config(cluster, jobs);
        config["remote_write"] =
            json!([{"url": format!("{url}/api/v1/write"), "tls_config": {"ca_file": ca_file}}]);
        Self::start(command, config)
    }

    fn config(cluster: &str, jobs: &[Value]) -> Value {
        json!({"global": {"external_labels": {"customer": cluster}}, "scrape_configs": jobs})
    }

    fn start(mut command: Command, config: Value) -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("scrape.yml"), config.to_string()).unwrap();
        Self { _process: Process::spawn(command.current_dir(dir.path())), _dir: dir }
    }
}
