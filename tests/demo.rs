//! `fleetwatch demo`.

use harness::{Server, until};
use serde_json::Value;

async fn value_of(server: &Server, query: &str) -> Option<f64> {
    let reply = server.api.get_with("/prometheus/api/v1/query", &[("query", query)]).await.json();
    reply["data"]["result"][0]["value"][1].as_str()?.parse().ok()
}

async fn states(server: &Server) -> Vec<Value> {
    let clusters = server.api.items("/api/clusters").await;
    assert!(clusters.iter().all(|cluster| cluster["simulated"] == true));
    clusters.iter().map(|cluster| cluster["state"].clone()).collect()
}

#[tokio::test]
async fn the_demo_ships_a_marked_fleet_with_a_past_and_carries_it_on_after_a_restart_embedded_only()
{
    let mut server =
        Server::builder().embedded().subcommand("demo").args(["--small"]).start().await;
    until("the history", async || server.process.output().contains("fleet is live")).await;
    let output = server.process.output();
    assert!(output.contains("SIMULATED") && output.contains("/signin?token="), "{output}");
    assert!(!output.contains("dropped"), "{output}");
    assert_eq!(states(&server).await, ["live"; 9]);

    let expected = [
        ("count(kube_node_info)", 20.0),
        (r#"count(kube_node_info{customer!="sim-fjord"} offset 25m)"#, 16.0),
        ("count(gpu_gfx_activity)", 8.0),
        (r#"count(DCGM_FI_DEV_FB_USED{GPU_I_ID!=""})"#, 6.0),
        (r#"count(count by (UUID) (DCGM_FI_DEV_FB_USED{vgpu!=""}))"#, 2.0),
        (r#"sum(kube_pod_container_resource_limits{resource="aliyun_com_gpu_mem"})"#, 28.0),
        (r#"absent({job=~".+", simulated!="true"})"#, 1.0),
    ];
    for (query, value) in expected {
        until(query, async || value_of(&server, query).await == Some(value)).await;
    }

    let [page, stall] =
        ["Xid 79 on sim-borealis", "/api/jobs/stalls?cluster=sim-aurora-train&ongoing=true"];
    until("the first live fault to page", async || server.process.output().contains(page)).await;
    until("the stalled job", async || {
        server.api.items(stall).await.iter().any(|one| one["verdict"] == "fabric")
    })
    .await;
    until("one repair that waits and one that is done", async || {
        let repairs = server.api.items("/api/repairs?all=true").await;
        repairs.iter().map(|repair| &repair["phase"]).eq(["AwaitingApproval", "Restored"])
            && repairs.iter().all(|repair| repair["incident"].is_i64())
    })
    .await;
    assert!(!server.process.output().contains("Missing GPU"));

    let uptime = r#"min(kube_pod_start_time{cluster="sim-dune-shared"})"#;
    let started = value_of(&server, uptime).await.unwrap();
    assert!(server.process.stop().await.success());
    assert_eq!(server.cli(&["cluster", "list"]).matches("paused").count(), 9);
    server.restart().await;
    until("the second run", async || server.process.output().matches("fleet is live").count() == 2)
        .await;
    assert_eq!(states(&server).await, ["live"; 9]);
    assert_eq!(value_of(&server, &uptime.replace("min", "max")).await, Some(started));
}
