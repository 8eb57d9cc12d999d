//! The embedded engine's life, and what the store keeps through it.

use std::os::unix::fs::PermissionsExt;

use harness::{ProcessId, Server, Shard, eventually, until};
use model::time::{DAY_MS, SECOND_MS, day_of, now_ms};
use model::wire::{Metrics, Telemetry};
use model::{ClusterKey, Labels, Sample, SeriesId};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use simulator::{Shipper, series};

fn engine_of(server: &Server) -> Option<ProcessId> {
    ProcessId(server.process.id()).children().pop()
}

async fn push(server: &Server, cluster: &str, name: &str, points: &[(i64, f64)]) {
    let shipper = Shipper::new(&server.ingest_url, cluster).unwrap();
    shipper.metrics(&[series(name, &[], points)]).await.unwrap().accepted().unwrap();
}

/// The value of a query with one result, or `None` while it has none or the store is down.
async fn value_of(server: &Server, query: &str) -> Option<String> {
    let reply = server.api.get_with("/prometheus/api/v1/query", &[("query", query)]).await;
    let answer = (reply.status == 200).then(|| reply.json())?;
    Some(answer["data"]["result"][0]["value"][1].as_str()?.to_owned())
}

async fn until_value(server: &Server, query: &str, value: &str) {
    let what = format!("{query} to be {value}");
    until(&what, async || value_of(server, query).await.as_deref() == Some(value)).await;
}

#[tokio::test]
async fn a_killed_engine_is_started_again_and_what_arrived_meanwhile_is_stored_embedded_only() {
    // With no copy in memory, flushed samples come from the engine.
    let server = Server::builder().embedded().args(["--recent-max-bytes=0"]).start().await;
    server.register("a", "acme", "127.0.0.1").await;
    let start_ms = now_ms() - 60 * SECOND_MS;
    push(&server, "a", "x", &[(start_ms, 1.0)]).await;
    until_value(&server, "sum_over_time(x[1h])", "1").await;
    server.cli(&["flush"]);

    let first = engine_of(&server).unwrap();
    kill_process(Pid::from_raw(first.0 as i32).unwrap(), Signal::KILL).unwrap();
    push(&server, "a", "x", &[(start_ms + 1, 10.0)]).await;
    until_value(&server, "sum_over_time(x[1h])", "11").await;
    assert_ne!(engine_of(&server).unwrap(), first);
    let own = server.api.get_with("/metrics", &[]).await.text;
    assert!(own.contains("fleetwatch_engine_restarts_total 1\n"), "{own}");
}

#[tokio::test]
async fn the_engine_ends_with_its_server_however_that_ends_embedded_only() {
    let mut server = Server::builder().embedded().start().await;
    server.register("a", "acme", "127.0.0.1").await;
    for secret in ["url", "users.xml"] {
        let file = std::fs::metadata(server.data_dir().join("clickhouse").join(secret)).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600, "{secret}");
    }
    assert!(embedded_clickhouse::running_url(&server.data_dir()).await.is_some());

    let (engine, start_ms) = (engine_of(&server).unwrap(), now_ms() - 60 * SECOND_MS);
    push(&server, "a", "x", &[(start_ms, 1.0)]).await;
    server.process.kill();
    until("the orphan to end", async || !engine.is_alive()).await;
    assert_eq!(embedded_clickhouse::running_url(&server.data_dir()).await, None);

    server.restart().await;
    let engine = engine_of(&server).unwrap();
    push(&server, "a", "x", &[(start_ms + 1, 10.0)]).await;
    assert!(server.process.stop().await.success());
    assert!(!engine.is_alive());

    // Without a writer, only what the shutdown drained can be read.
    server.restart_with(&["--roles=api"]).await;
    assert_eq!(value_of(&server, "sum_over_time(x[1h])").await.as_deref(), Some("11"));
}

#[tokio::test]
async fn telemetry_is_dropped_once_its_customers_retention_has_passed_embedded_only() {
    let server = Server::builder().embedded().start().await;
    server.register("a", "acme", "127.0.0.1").await;
    let old_ms = now_ms() - 10 * DAY_MS;
    server.api.patch("/api/customers/acme", json!({"retention": {"metrics": 7}})).await;
    let shipper = Shipper::new(&server.ingest_url, "a").unwrap();
    let refused = [series("refused", &[], &[(old_ms, 1.0)])];
    until("the shorter retention to apply", async || {
        shipper.metrics(&refused).await.unwrap();
        server.api.get("/api/clusters/a/status").await.to_string().contains("too_old")
    })
    .await;

    // The gateway takes nothing that has expired, so this stands in for a sample accepted ten days ago.
    let labels =
        Labels::new([("__name__", "under_7_days"), ("cluster", "a"), ("customer", "acme")]);
    let (id, mut metrics) = (SeriesId::of(ClusterKey(1), &labels), Metrics::default());
    for time_ms in [old_ms, now_ms() - 6 * DAY_MS] {
        metrics.register_series(id, &labels, day_of(time_ms), false);
        metrics.push_sample(id, Sample { time_ms, value: 1.0 });
    }
    let aged = Telemetry {
        cluster_key: 1,
        retention_days: 7,
        metrics: Some(metrics),
        ..Default::default()
    };
    let url = eventually("the engine", async || {
        embedded_clickhouse::running_url(&server.data_dir()).await
    })
    .await;
    telemetry_store::Store::connect(&url).unwrap().insert_and_flush(&[aged]).await.unwrap();

    until_value(&server, "count_over_time(under_7_days[11d])", "1").await;
}

#[tokio::test]
async fn the_engine_ends_rather_than_acknowledge_what_the_disk_refused_embedded_only() {
    let dir = tempfile::tempdir().unwrap();
    let mut engine = Shard::alone(dir.path()).await;
    let insert = |path| {
        format!("INSERT INTO FUNCTION file('{path}', CSV) SETTINGS async_insert = 0 SELECT 1")
    };
    engine.sql(&insert("/dev/null")).await;
    assert!(!engine.answers(&insert("/dev/full")).await);
    engine.process.wait().await;
    until("the cause", async || engine.process.output().contains("No space left")).await;
}
