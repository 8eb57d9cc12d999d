//! Data that a release stored opens, whole, in this one.
//!
//! Each archive in `tests/stored` holds a data directory with messages still on its bus, a backup, and the answers that
//! the release gave. An archive is never changed: a release with a new format adds one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{ApiClient, Reply, Server, eventually, http_client, until};
use model::time::{HOUR_MS, now_ms};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::shipper;
use crate::sender::{Sender, XID_79};

const GPU: &str = "GPU-0f3c1a52-7d41-4e0b-9a6e-52b1c8d9e7f4";
const TRACE: &str = "5b8efff798038103d269b633813fc60c";
const RULES: &str =
    "groups:\n- name: old\n  rules:\n  - {alert: Hot, expr: temperature > 90, for: 5m}\n";

#[derive(Serialize, Deserialize)]
struct Snapshot {
    written_ms: i64,
    token: String,
    /// By path.
    stored: BTreeMap<String, Value>,
    /// The path that gives the ten samples which are still on the bus.
    on_the_bus: String,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored")
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A later release may add fields, but neither drop nor change one.
fn is_superset(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| is_superset(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            then.iter().all(|then| now.iter().any(|now| is_superset(now, then)))
        }
        _ => now == then,
    }
}

async fn check(api: &ApiClient, answers: &Snapshot) {
    for (path, then) in &answers.stored {
        let now = api.with_token(&answers.token).get(path).await;
        assert!(is_superset(&now, then), "{path} gave {then}, and now gives {now}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn embedded_only_each_stored_data_directory_and_backup_gives_its_old_answers() {
    let archives: Vec<_> =
        folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let builder = Server::builder().embedded();
        let unpacked = builder.data_dir().parent().unwrap().to_owned();
        run(Command::new("tar").arg("-xf").arg(&archive).arg("-C").arg(&unpacked));
        let mut answers: Snapshot =
            serde_json::from_slice(&std::fs::read(unpacked.join("answers.json")).unwrap()).unwrap();
        let is_expired = now_ms() > answers.written_ms + 399 * 24 * HOUR_MS;
        // Converted samples are in a new table, which has its retention.
        answers.stored.retain(|path, _| !(is_expired && path.contains("/query?")));
        let server = builder.start().await;
        check(&server.api, &answers).await;
        until("the conversion", async || {
            server.own_metrics().await.contains("fleetwatch_store_converting 0")
        })
        .await;
        check(&server.api, &answers).await;
        until("the bus's messages", async || {
            is_expired
                || server.api.get(&answers.on_the_bus).await["data"]["result"][0]["value"][1]
                    == "10"
        })
        .await;

        // A new store has its retention, so it would drop the telemetry of an old archive.
        let restore = |fleetwatch: &dyn Fn() -> Command| {
            run(fleetwatch().arg("restore").arg(unpacked.join("backup")))
        };
        let restored = Server::builder().embedded().start_after(restore).await;
        answers.stored.retain(|path, _| !(is_expired && path.contains("start=")));
        check(&restored.api, &answers).await;
    }
}

async fn send_json(server: &Server, path: &str, body: Value) {
    let post = http_client().build().unwrap().post(format!("{}{path}", server.ingest_url));
    Reply::of(post.json(&body)).await.json();
}

async fn fill(server: &Server) {
    let api = &server.api;
    server.register("east", "acme", "127.0.0.1").await;
    let retention = json!({"metrics": 400, "logs": 400, "events": 400, "traces": 400});
    api.patch("/api/customers/acme", json!({"retention": retention})).await;
    Reply::of(api.request(Method::PUT, "/api/rules/old?customer=acme").body(RULES)).await.json();
    let on_call = server.on_call().await;
    // The gateway learns of the retention within this.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;

    let east = shipper(server, "east", "127.0.0.1");
    let odd = [0.1, -0.0, 1e300, f64::NAN, f64::INFINITY, std::f64::consts::PI];
    let points: Vec<_> = (now_ms() - 1000..).zip(odd).collect();
    east.metrics(&[simulator::series("odd", &[("näme", "välue")], &points)])
        .await
        .unwrap()
        .accepted()
        .unwrap();
    let fault = [&format!("[ 8000.1] NVRM: GPU at PCI:0000:3b:00: {GPU}"), XID_79];
    east.kernel("node-1", now_ms(), &fault).await.unwrap().accepted().unwrap();
    let time = (now_ms() * 1_000_000).to_string();
    let exemplar = json!({"timeUnixNano": time, "asDouble": 3.0, "traceId": TRACE});
    let point = json!({"timeUnixNano": time, "count": "3", "sum": 7.0, "scale": 0, "exemplars": [exemplar],
        "positive": {"offset": 0, "bucketCounts": ["1", "2"]}});
    let metrics = json!([
        {"name": "step", "description": "A step's time", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [point]}},
        {"name": "steps", "sum": {"aggregationTemporality": 1, "isMonotonic": true, "dataPoints": [{"timeUnixNano": time, "asInt": "4"}]}},
    ]);
    send_json(
        server,
        "/v1/metrics",
        json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]}),
    )
    .await;
    let span = json!({"traceId": TRACE, "spanId": "eee19b7ec3c1b174", "name": "step", "startTimeUnixNano": time, "endTimeUnixNano": time});
    send_json(
        server,
        "/v1/traces",
        json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}),
    )
    .await;
    let mut sender = Sender::new(east, "stored");
    sender.send(20).await.unwrap();
    sender.check(api).await;
    on_call.wait_for_pages(1).await;
    // The port may be another program's when the archive is opened.
    api.call(Method::DELETE, "/api/receivers/on-call", None).await.json();
}

/// So that the rows outlive their retention.
async fn remove_expiry(server: &Server) {
    let url = std::fs::read_to_string(server.data_dir().join("clickhouse/url")).unwrap();
    let url = url::Url::parse(&url).unwrap();
    let sql = async |sql: String| {
        let post = http_client().build().unwrap().post(url.origin().ascii_serialization());
        let post = post
            .header("X-ClickHouse-User", url.username())
            .header("X-ClickHouse-Key", url.password().unwrap());
        Reply::of(post.query(&[("database", "fleetwatch")]).body(sql)).await
    };
    let tables = sql("SELECT name FROM system.tables WHERE database = currentDatabase() AND engine_full LIKE '% TTL %'".into());
    for table in tables.await.text.lines() {
        sql(format!("ALTER TABLE {table} REMOVE TTL")).await.json();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "adds an archive to tests/stored"]
async fn write_an_archive() {
    let mut server = Server::builder().embedded().start().await;
    fill(&server).await;
    let (start, end) = ((now_ms() - HOUR_MS) / 1000, now_ms() / 1000 + 1);
    let range = format!("start={start}&end={end}");
    let instant =
        |query: &str| format!("/prometheus/api/v1/query?query={query}&time={end}&{range}");
    let incident = server.api.items("/api/incidents").await[0]["id"].clone();
    let mut stored = BTreeMap::new();
    for (path, proof) in [
        (instant("sequence[1h]"), "19"),
        (instant("odd[1h]"), "3.141592653589793"),
        (instant("step[1h]"), "buckets"),
        (instant("steps_total"), "\"4\""),
        (format!("/prometheus/api/v1/query_exemplars?query=step&{range}"), TRACE),
        (format!("/api/logs?{range}"), "stored 19"),
        (format!("/api/events?{range}"), "stored 19"),
        (format!("/tempo/api/traces/{TRACE}?{range}"), "step"),
        (format!("/api/incidents/{incident}"), "reboot_node"),
        (format!("/api/gpus/{GPU}"), "node-1"),
        ("/api/clusters".to_owned(), "127.0.0.1"),
        ("/api/customers".to_owned(), "400"),
        ("/api/audit".to_owned(), "receiver"),
    ] {
        let answer = async || {
            Some(server.api.get(&path).await).filter(|answer| answer.to_string().contains(proof))
        };
        stored.insert(path.clone(), eventually(&path, answer).await);
    }
    stored.insert("/api/rules/old".to_owned(), json!({"text": RULES, "customer": "acme"}));

    let root = server.data_dir().parent().unwrap().to_owned();
    server.cli(&["backup", root.join("backup").to_str().unwrap()]);
    remove_expiry(&server).await;
    server.process.stop().await;
    server.restart_with(&["--roles=gateway"]).await;
    Sender::new(shipper(&server, "east", "127.0.0.1"), "unread").send(10).await.unwrap();
    server.process.stop().await;

    let on_the_bus = instant(r#"count_over_time(sequence{sender="unread"}[1h])"#);
    let answers =
        Snapshot { written_ms: now_ms(), token: server.api.token.clone(), stored, on_the_bus };
    server.write_file("answers.json", serde_json::to_vec_pretty(&answers).unwrap());
    let archive =
        folder().join(format!("format-{}.tar.gz", folder().read_dir().unwrap().count() + 1));
    run(Command::new("tar").arg("-czf").arg(archive).arg("-C").arg(root).args([
        "data",
        "backup",
        "answers.json",
    ]));
}
