//! The ingest ports. Other loopback addresses stand in for other networks.

mod import;
mod limits;
mod oversized;
mod tenancy;

use harness::{Reply, Server, eventually, http_client};
use model::time::now_ms;
use reqwest::RequestBuilder;
use serde_json::Value;
use simulator::{LogLine, Request};

/// Enough for whatever shows in the reply or the status, and it starts no store.
async fn gateway(args: &[&str]) -> Server {
    Server::builder().args(["--roles=gateway,api"]).args(args).start().await
}

fn post(url: &str, from: &str, path: &str) -> RequestBuilder {
    let client =
        http_client().local_address(from.parse::<std::net::IpAddr>().unwrap()).build().unwrap();
    client.post(format!("{url}{path}")).header("content-type", "application/x-protobuf")
}

fn prepared(server: &Server, from: &str, request: Request) -> RequestBuilder {
    let encoding = request.content_encoding.unwrap_or("identity");
    post(&server.ingest_url, from, request.path)
        .header("content-encoding", encoding)
        .body(request.body)
}

fn one_sample(claim: &str) -> Request {
    Request::metrics(claim, &[simulator::series("up", &[], &[(now_ms(), 1.0)])]).unwrap()
}

fn one_line(claim: &str) -> Request {
    Request::logs(claim, &[LogLine::pod("node-1", "team", "trainer-0", now_ms(), "step 1")])
}

async fn status_of(request: RequestBuilder) -> u16 {
    Reply::of(request).await.status
}

/// Waits for the reason to show in the cluster's status.
async fn refusal(server: &Server, cluster: &str, reason: &str) -> Value {
    eventually(reason, async || {
        let status = server.api.get(&format!("/api/clusters/{cluster}/status")).await;
        status["refusals"]
            .as_array()
            .unwrap()
            .iter()
            .find(|refusal| refusal["reason"] == reason)
            .cloned()
    })
    .await
}

/// Waits for the signal to show as accepted in the cluster's status.
async fn acceptance(server: &Server, cluster: &str, signal: &str) -> Value {
    eventually(signal, async || {
        let status = server.api.get(&format!("/api/clusters/{cluster}/status")).await;
        Some(status["accepted"][signal].clone()).filter(Value::is_object)
    })
    .await
}
