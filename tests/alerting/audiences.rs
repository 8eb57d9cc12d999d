//! What customers see and get of staff's rules, and which alerts a node's silence mutes.

use harness::{Server, Webhook, eventually, until};
use reqwest::Method;
use serde_json::json;

use super::{cluster, page_at_once, put_rules, quick, send};

#[tokio::test]
async fn a_fleet_rule_is_for_staff_unless_it_is_marked_and_never_says_who_acknowledged() {
    let server = Server::start().await;
    let (on_call, theirs) = (server.on_call().await, Webhook::start().await);
    let copies = json!({"name": "acme", "kind": "webhook", "url": theirs.url, "matchers": ["customer=acme"]});
    server.api.post("/api/receivers", copies).await;
    page_at_once(&server.api).await;
    let shipper = cluster(&server, "acme", "127.0.0.1").await;
    let rules = "{alert: Ours, expr: heat > 0, annotations: {summary: hush}}, \
                 {alert: Theirs, expr: heat > 0, labels: {audience: customer}}";
    put_rules(&server.api, "fleet", &quick(rules)).await.json();
    server.api.post("/api/clusters/acme/test-fault", json!({})).await;
    until("every page", async || {
        send(&shipper, "heat", "n1", 1.0).await;
        on_call.pages().len() == 3 && !theirs.pages().is_empty()
    })
    .await;

    for alert in server.api.items("/api/alerts").await {
        let path = format!("/api/alerts/{}/acknowledge", alert["id"].as_str().unwrap());
        server.api.post(&path, json!({})).await;
    }
    let acme = server.api_of("acme").await;
    let own = eventually("the acknowledgement", async || {
        acme.items("/api/alerts?state=acknowledged").await.pop()
    })
    .await;
    assert_eq!(own["annotations"], json!({}));
    let history = acme.items("/api/alert-history").await;
    assert!(history.len() == 2 && history.iter().all(|entry| entry["detail"] == ""), "{history:?}");
    for path in [
        "/api/alerts",
        "/api/rules",
        "/api/rules/fleet",
        "/prometheus/api/v1/rules",
        "/prometheus/api/v1/alerts",
    ] {
        let text = acme.call(Method::GET, path, None).await.text;
        assert!(
            text.contains("Theirs") && !text.contains("Ours") && !text.contains("hush"),
            "{path}: {text}"
        );
    }
    let alerts = "/prometheus/api/v1/query?query=ALERTS";
    until("the stored alerts", async || {
        server.api.get(alerts).await["data"]["result"][1].is_object()
    })
    .await;
    for path in [
        alerts,
        "/prometheus/api/v1/label/alertname/values",
        "/prometheus/api/v1/series?match[]={cluster='acme'}",
    ] {
        let text = acme.call(Method::GET, path, None).await.text;
        assert!(text.contains("Theirs") && !text.contains("Ours"), "{path}: {text}");
    }
    assert!(theirs.pages().iter().all(|page| page["labels"]["alertname"] == "Theirs"));
}

#[tokio::test]
async fn a_nodes_silence_mutes_a_rules_alert_that_names_it_otherwise() {
    let server = Server::start().await;
    let on_call = server.on_call().await;
    page_at_once(&server.api).await;
    let shipper = cluster(&server, "acme", "127.0.0.1").await;
    server.cli(&["silence", "add", "cluster=acme node=n1", "--duration", "1h"]);
    put_rules(&server.api, "fleet", &quick("{alert: Hot, expr: heat > 0}")).await.json();
    let labels = [("Hostname", "n1"), ("instance", "n1:9400"), ("Hostname", "n2")];
    until("three alerts and a page", async || {
        let now = [(model::time::now_ms(), 1.0)];
        shipper
            .metrics(&labels.map(|label| simulator::series("heat", &[label], &now)))
            .await
            .unwrap();
        server.api.items("/api/alerts").await.len() == 3 && !on_call.pages().is_empty()
    })
    .await;
    assert!(on_call.pages().iter().all(|page| page["labels"]["Hostname"] == "n2"));
    let preview = server.cli(&["silence", "add", "node=n1", "--dry-run"]);
    assert!(preview.contains("matches 2 of"), "{preview}");
    assert_eq!(server.api.items("/api/silences").await.len(), 1);
}

#[tokio::test]
async fn a_waiting_page_of_two_customers_is_split_when_its_receiver_becomes_ones_own() {
    let server = Server::start().await;
    let on_call = server.on_call().await;
    on_call.answer_with(503, &[]);
    let routes = json!({"route": {"group_by": ["alertname"], "group_wait": "3s"}});
    server.api.call(Method::PUT, "/api/routes", Some(routes)).await.json();
    let acme = cluster(&server, "acme", "127.0.0.1").await;
    let zeta = cluster(&server, "zeta", "127.0.0.2").await;
    send(&acme, "heat", "n1", 1.0).await;
    send(&zeta, "heat", "n1", 1.0).await;
    let stored = async || server.api.get("/prometheus/api/v1/query?query=heat").await;
    until("both series", async || stored().await["data"]["result"][1].is_object()).await;
    let rule = "{alert: Hot, expr: heat > 0, labels: {audience: customer}}";
    put_rules(&server.api, "fleet", &quick(rule)).await.json();
    until("one page for both", async || {
        on_call.received().iter().any(|request| request.firing_alerts().len() == 2)
    })
    .await;

    let limited =
        json!({"name": "on-call", "kind": "webhook", "default": true, "customer": "acme"});
    server.api.call(Method::PUT, "/api/receivers/on-call", Some(limited)).await.json();
    on_call.answer_with(200, &[]);
    let pages = on_call.wait_for_pages(1).await;
    assert!(pages.iter().all(|page| page["labels"]["customer"] == "acme"), "{pages:?}");
}
