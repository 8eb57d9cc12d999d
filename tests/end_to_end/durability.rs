//! What was acknowledged is kept, and what was refused for now is not dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use harness::{Proxy, Server, eventually, until};
use serde_json::json;

use super::scraping::{Agent, exporter, job};
use crate::sender::{Load, query, values};

#[tokio::test(flavor = "multi_thread")]
async fn a_vmagent_whose_address_changed_loses_nothing_once_the_new_one_is_approved() {
    let server = Server::start().await;
    server.register("east", "acme", "127.0.0.2").await;
    let scrapes = Arc::new(AtomicI64::new(0));
    let counter = scrapes.clone();
    let target = exporter(move |_| {
        format!("scrape_number {}\n", counter.fetch_add(1, Ordering::Relaxed) + 1)
    })
    .await;
    let nat = Proxy::nat("127.0.0.2", server.ingest_port);
    let mut scrape = job("counter", target, "/", "1s", json!({}));
    scrape["scrape_timeout"] = json!("1s");
    let _vmagent =
        Agent::vmagent("east", &[scrape], &format!("http://127.0.0.1:{}", nat.port), None);
    let stored = async || {
        query(&server.api, "scrape_number[1h]").await.first().map(values).unwrap_or_default()
    };
    until("the first samples", async || !stored().await.is_empty()).await;

    nat.change_egress("127.0.0.3");
    let changed_at = scrapes.load(Ordering::Relaxed);
    let remedy = eventually("the refusal", async || {
        let status = server.api.get("/api/clusters/east/status").await;
        status["refusals"][0]["remedy"].as_str().map(str::to_owned)
    });
    assert!(remedy.await.contains("fleetwatch cluster allow east 127.0.0.3"));
    until("a backlog", async || scrapes.load(Ordering::Relaxed) >= changed_at + 5).await;
    assert!(stored().await.iter().all(|number| *number <= changed_at));

    server.cli(&["cluster", "allow", "east", "127.0.0.3"]);
    let approved_at = scrapes.load(Ordering::Relaxed);
    until("every scrape", async || stored().await.starts_with(&Vec::from_iter(1..=approved_at)))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_sigkill_under_load_every_acknowledged_record_is_there_once() {
    let mut server = Server::start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let load = Load::start(&server, "east", Duration::ZERO);
    // Uneven, so that the kills fall at different points between the writer's inserts.
    for batches in [15, 90, 40] {
        load.wait_for_batches(batches).await;
        server.restart().await;
    }
    load.stop_and_check(&server.api).await;
}
