//! Samples that were acknowledged are found, wherever they are at the moment.

use harness::http_client;
use model::time::{MINUTE_MS, SECOND_MS, now_ms};
use serde_json::json;
use simulator::series;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn known_series_are_found_in_a_clickhouse_that_was_replaced_embedded_only() {
    let url = embedded_clickhouse::testing::database_url();
    let mut server =
        Server::builder().embedded().env("FLEETWATCH_CLICKHOUSE_URL", &url).start().await;
    server.register(CLUSTER, CLUSTER, "127.0.0.1").await;
    let (ours, clickhouse) = (Endpoint::ours(&server.api), ClickHouse(url.parse().unwrap()));
    remote_write(&server.ingest_url, &[series("x", &[], &[(now_ms() - MINUTE_MS, 1.0)])]).await;
    server.catch_up().await;
    server.cli(&["flush"]);

    clickhouse.run(&format!("DROP DATABASE {} SYNC", clickhouse.0.path().trim_matches('/'))).await;
    remote_write(&server.ingest_url, &[series("x", &[], &[(now_ms(), 2.0)])]).await;
    server.catch_up().await;
    assert_eq!(ours.number("x").await, Some(2.0));
    server.cli(&["flush"]);
    server.restart_with(&["--recent-max-bytes=0"]).await;
    assert_eq!(ours.number("x").await, Some(2.0));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_answer_after_a_kill_holds_the_whole_backlog_or_is_an_error() {
    let (mut server, ours) = start_with_cluster().await;
    let points = Vec::from_iter((0..200).map(|n| (now_ms() - n * SECOND_MS, 1.0)));
    let all =
        Vec::from_iter((0..1000).map(|n| series("x", &[("instance", &n.to_string())], &points)));
    remote_write(&server.ingest_url, &all).await;
    server.restart().await;
    let first = harness::eventually("an answer", async || {
        Some(ours.post("query", &[("query", "sum(count_over_time(x[1h]))")]).await)
            .filter(|reply| reply.status != 503)
    });
    assert_eq!(first.await.json()["data"]["result"][0]["value"][1], "200000");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_counter_that_changes_between_cumulative_and_delta_keeps_its_rate() {
    let (server, ours) = start_with_cluster().await;
    let start_ms = now_ms() - 9 * MINUTE_MS;
    for (name, deltas) in [("to_delta", 18..36), ("to_cumulative", 0..18), ("and_back", 12..24)] {
        for step in 0..36 {
            let (temporality, value) =
                if deltas.contains(&step) { (1, 15) } else { (2, 100_000 + 15 * step) };
            let point = json!({"timeUnixNano": ((start_ms + step * 15_000) * 1_000_000).to_string(), "asInt": value.to_string()});
            let sum = json!({"aggregationTemporality": temporality, "isMonotonic": true, "dataPoints": [point]});
            let body = json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": name, "sum": sum}]}]}]});
            let post =
                http_client().build().unwrap().post(format!("{}/v1/metrics", server.ingest_url));
            Reply::of(post.json(&body)).await.json();
        }
    }
    server.catch_up().await;
    for name in ["to_delta", "to_cumulative", "and_back"] {
        for extreme in ["min", "max"] {
            let rate = ours
                .number(&format!("{extreme}_over_time(rate({name}_total[1m])[7m:15s] offset 30s)"))
                .await;
            assert!(rate.is_some_and(|rate| (rate - 1.0).abs() < 1e-9), "{name}: {rate:?}");
        }
    }
}
