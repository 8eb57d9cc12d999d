//! Rules, and the way of their alerts to real receivers.

mod audiences;
mod channels;
mod config;
mod crashes;
mod receivers;
mod rule_files;
mod self_service;

use std::net::IpAddr;

use harness::{ApiClient, Reply, Server};
use model::time::now_ms;
use reqwest::Method;
use simulator::Shipper;

/// `name` may end in a query string.
pub async fn put_rules(api: &ApiClient, name: &str, text: &str) -> Reply {
    Reply::of(api.request(Method::PUT, &format!("/api/rules/{name}")).body(text.to_owned())).await
}

/// A file whose rules run every second.
fn quick(rules: &str) -> String {
    format!("groups: [{{name: quick, interval: 1s, rules: [{rules}]}}]")
}

/// Registers a cluster with a customer of the same name.
async fn cluster(server: &Server, name: &str, address: &str) -> Shipper {
    server.register(name, name, address).await;
    Shipper::new(&server.ingest_url, name)
        .unwrap()
        .with_source(address.parse::<IpAddr>().unwrap())
        .unwrap()
}

async fn send(shipper: &Shipper, metric: &str, instance: &str, value: f64) {
    let series = simulator::series(metric, &[("instance", instance)], &[(now_ms(), value)]);
    shipper.metrics(&[series]).await.unwrap().accepted().unwrap();
}

async fn page_at_once(api: &ApiClient) {
    let routes = serde_json::json!({"route": {"group_wait": "0s", "group_interval": "1s"}});
    api.call(Method::PUT, "/api/routes", Some(routes)).await.json();
}

async fn post_alert(api: &ApiClient, alert: serde_json::Value) {
    let reply = api
        .call(Method::POST, "/alertmanager/api/v2/alerts", Some(serde_json::json!([alert])))
        .await;
    assert_eq!(reply.status, 200, "{reply:?}");
}

/// Has a GPU fall off the bus in a cluster at 127.0.0.1, and gives the incident's id.
pub async fn fault(server: &Server, cluster: &str) -> i64 {
    let line = "NVRM: Xid (PCI:0000:10:00): 79, pid=1, name=x, GPU has fallen off the bus.";
    let shipper = Shipper::new(&server.ingest_url, cluster).unwrap();
    shipper.kernel("n", now_ms(), &[line]).await.unwrap().accepted().unwrap();
    harness::eventually("an incident", async || {
        server.api.items("/api/incidents").await.pop()?["id"].as_i64()
    })
    .await
}
