//! The databases that a team moves from, and the program that moves it.

use std::path::Path;
use std::process::{Command, Output};

use harness::{ApiClient, Process, Reply, Server, free_port, http_client, output_of, tools, until};
use reqwest::Method;
use serde_json::Value;
use tempfile::TempDir;

pub struct VictoriaMetrics {
    pub url: String,
    _process: Process,
    _directory: TempDir,
}

impl VictoriaMetrics {
    pub async fn start() -> Self {
        let (directory, address) =
            (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        let mut command = Command::new(tools::program("victoria-metrics"));
        command.current_dir(&directory).arg(format!("-httpListenAddr={address}"));
        let (mut process, url) = (Process::spawn(&mut command), format!("http://{address}"));
        process.ready_at(&format!("{url}/health")).await;
        Self { url, _process: process, _directory: directory }
    }

    /// Takes JSON lines, and waits until it has that many series.
    pub async fn import(&self, lines: &str, series: usize) {
        let client = ApiClient::new(self.url.clone(), "none".into());
        Reply::of(client.request(Method::POST, "/api/v1/import").body(lines.to_owned()))
            .await
            .json();
        until("VictoriaMetrics to have the series", async || {
            client.get_with("/internal/force_flush", &[]).await;
            let all = client.get_with("/api/v1/export", &[("match[]", r#"{__name__!=""}"#)]).await;
            all.text.lines().count() >= series
        })
        .await;
    }
}

/// Writes OpenMetrics samples as Prometheus's blocks, which is what a snapshot holds.
pub fn write_snapshot(directory: &Path, samples: &str) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, format!("{samples}# EOF\n").as_bytes()).unwrap();
    let mut promtool = Command::new(tools::program("promtool"));
    promtool.args(["tsdb", "create-blocks-from", "openmetrics"]).arg(file.path()).arg(directory);
    output_of(&mut promtool);
}

/// Runs vmctl without questions, and expects success.
pub async fn vmctl(mode: &str, args: &[&str]) {
    let mut command = Command::new(tools::program("vmctl"));
    command.args([mode, "-s", "--disable-progress-bar"]).args(args);
    let Output { status, stderr, .. } =
        tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
}

/// Posts to `/api/v1/import` and then `rest`, which may hold parameters.
pub async fn import(server: &Server, rest: &str, body: impl Into<reqwest::Body>) -> Reply {
    let url = format!("{}/api/v1/import{rest}", server.ingest_url);
    Reply::of(http_client().build().unwrap().post(url).body(body)).await
}

/// Our JSON lines for a selector, in order of their text.
pub async fn exported(api: &ApiClient, selector: &str) -> Vec<Value> {
    let reply = api.get_with("/prometheus/api/v1/export", &[("match[]", selector)]).await;
    assert_eq!(reply.status, 200, "{}", reply.text);
    let mut lines = Vec::from_iter(reply.text.lines());
    lines.sort_unstable();
    lines.into_iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}
