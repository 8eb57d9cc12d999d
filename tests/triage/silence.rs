//! A node, and a kind of signal, that stop while their cluster goes on.

use reqwest::Method;

use super::*;

#[tokio::test]
async fn a_dead_node_pages_without_kube_state_metrics_and_can_be_marked_as_removed() {
    let fixture = Fixture::start().await;
    let shipper = fixture.cluster("acme", "acme", 1).await;
    let (end_ms, api) = (now_ms(), &fixture.server.api);
    let target = |node| [("job", "dcgm-exporter"), ("instance", node)];
    let ups = [[1.0; 8], [0.0; 8]].concat();
    let series = [
        dcgm("GPU_UTIL", "dead", 0, end_ms - 8 * STEP_MS, &[90.0; 8]),
        scrapes("up", &target("dead:9400"), end_ms, &ups),
        dcgm("GPU_UTIL", "alive", 0, end_ms, &[90.0; 16]),
        scrapes("up", &target("alive:9400"), end_ms, &[1.0; 16]),
    ];
    metrics(&shipper, &series).await;
    let page = fixture.on_call.wait_for_pages(1).await.remove(0);
    assert_eq!(fields(&page["labels"], "node kind severity"), "dead silent critical");

    let alive = api.call(Method::DELETE, "/api/clusters/acme/nodes/alive", None).await;
    assert!(alive.status == 409 && alive.text.contains("still there"), "{}", alive.text);
    fixture.server.cli(&["inventory", "remove", "acme", "dead"]);
    let incident = fixture.incident("node=dead&state=resolved").await;
    assert!(fields(&incident, "resolution").contains("removed"));
    assert_eq!(
        api.items("/api/nodes").await.iter().map(|node| fields(node, "name")).collect::<Vec<_>>(),
        ["alive"]
    );
}

#[tokio::test]
async fn logs_that_stop_while_metrics_go_on_are_a_warning_and_no_longer_count_as_coverage() {
    let fixture = Fixture::start().await;
    let shipper = fixture.cluster("acme", "acme", 1).await;
    let api = &fixture.server.api;
    api.patch("/api/clusters/acme", json!({"triage": {"silent_after_seconds": 6}})).await;
    let kernel_log = async || {
        metrics(&shipper, &[dcgm("GPU_UTIL", "n1", 0, now_ms(), &[90.0])]).await;
        fields(&api.get("/api/clusters/acme/status").await["coverage"]["checks"][0], "id state")
    };
    kernel(&shipper, "n1", now_ms(), &["eth0: renamed from veth1"]).await;
    harness::until("coverage", async || kernel_log().await == "kernel_log covered").await;
    let warning = eventually("the warning", async || {
        kernel_log().await;
        let incidents = fixture.incidents("kind=silent&severity=warning").await;
        incidents.into_iter().find(|incident| incident["rule"] == "source.logs_silent")
    })
    .await;
    assert_eq!(kernel_log().await, "kernel_log stale");

    kernel(&shipper, "n1", now_ms(), &["eth0: renamed from veth2"]).await;
    let path = format!("/api/incidents/{}", warning["id"]);
    harness::until("it to resolve", async || api.get(&path).await["state"] == "resolved").await;
}

#[tokio::test]
async fn the_time_for_which_a_cluster_was_paused_is_not_its_silence() {
    let fixture = Fixture::start().await;
    fixture.cluster("acme", "acme", 1).await;
    let api = &fixture.server.api;
    api.patch(
        "/api/clusters/acme",
        json!({"state": "paused", "triage": {"silent_after_seconds": 5}}),
    )
    .await;
    tokio::time::sleep(std::time::Duration::from_secs(7)).await;
    let live_ms = now_ms();
    api.patch("/api/clusters/acme", json!({"state": "live"})).await;
    let opened =
        fixture.incident("kind=silent").await["opened_at"].as_str().map(model::time::parse);
    assert!(opened.unwrap().unwrap() > live_ms + 2 * SECOND_MS);
}
