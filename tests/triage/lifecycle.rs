use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use reqwest::Method;
use simulator::LogLine;

use super::*;

fn stamped(uptime_ms: i64, text: &str) -> String {
    format!("[{}.{:03}000] {text}", uptime_ms / 1000, uptime_ms % 1000)
}

fn booted(node: &str, boot_ms: i64, end_ms: i64) -> Series {
    scrapes("node_boot_time_seconds", &[("node", node)], end_ms, &[(boot_ms / 1000) as f64])
}

#[tokio::test]
async fn a_lost_gpu_pages_once_through_retries_replays_and_a_crash_and_resolves_on_proof() {
    let mut fixture = Fixture::start().await;
    let acme = fixture.cluster("acme-1", "acme", 1).await;
    let (fault_ms, boot_ms) = (now_ms() - HOUR_MS, now_ms() - DAY_MS);
    let utilization = |end_ms| [0, 1].map(|gpu| dcgm("GPU_UTIL", "n1", gpu, end_ms, &[99.0, 99.0]));
    metrics(&acme, &utilization(fault_ms)).await;
    metrics(&acme, &[booted("n1", boot_ms, fault_ms)]).await;
    let line = stamped(fault_ms - boot_ms, XID_79);
    let forged = LogLine::pod("n2", "research", "trainer-0", fault_ms, XID_79);
    acme.logs(&[forged]).await.unwrap().accepted().unwrap();
    kernel(&acme, "n1", fault_ms, &[&line]).await;
    kernel(&acme, "n1", fault_ms, &[&line]).await;
    kernel(&acme, "n3", fault_ms, &["NVRM: Xid (PCI:0000:3b:00): 13, Graphics Exception"]).await;

    let pages = fixture.pages(&acme).await;
    let named: Vec<_> = pages
        .iter()
        .map(|page| fields(page, "customer cluster node gpu kind code action"))
        .collect();
    assert_eq!(named, ["acme acme-1 n1 GPU-n1-0 xid 79 reboot_node"]);
    assert_eq!(fields(&fixture.incident("node=n3").await, "blame severity"), "application info");
    assert_eq!(fixture.incidents("node=n2").await, [] as [Value; 0]);

    fixture.server.process.kill();
    fixture.server.restart().await;
    kernel(&acme, "n1", fault_ms + 20 * MINUTE_MS, &[&line]).await;
    let ready = condition("n1", "Ready", fault_ms + MINUTE_MS, &[1.0, 0.0]);
    metrics(&acme, &[ready, dcgm("XID_ERRORS", "n1", 0, fault_ms + STEP_MS, &[0.0, 79.0])]).await;
    assert_eq!(fixture.pages(&acme).await.len(), 1);
    let incidents = fixture.incidents("node=n1").await;
    assert_eq!(incidents.len(), 1);
    let pods = json!([{"namespace": "research", "name": "trainer-0"}]);
    assert_eq!(incidents[0]["blocks"], json!({"gpus": 2, "whole_node": true, "pods": pods}));
    let evidence = incidents[0]["evidence"].as_array().unwrap().iter();
    let sources: Vec<_> = evidence.map(|evidence| fields(evidence, "source")).collect();
    assert_eq!(sources, ["kernel", "metric", "condition"]);

    let (reboot_ms, back_ms) = (fault_ms + 30 * MINUTE_MS, fault_ms + 35 * MINUTE_MS);
    metrics(&acme, &[booted("n1", reboot_ms, back_ms), condition("n1", "Ready", back_ms, &[1.0])])
        .await;
    fixture.pages(&acme).await;
    assert_eq!(fixture.incident("node=n1").await["state"], "open", "the GPU has not reported");
    metrics(&acme, &utilization(back_ms)).await;
    fixture.incident("node=n1&state=resolved").await;

    kernel(&acme, "n1", now_ms(), &[&stamped(now_ms() - reboot_ms, XID_79)]).await;
    let pages = fixture.pages(&acme).await;
    assert_eq!(
        pages.iter().map(|page| fields(page, "action")).collect::<Vec<_>>(),
        ["reboot_node", "inspect"]
    );
    let history = fixture.server.api.get("/api/gpus/GPU-n1-0").await;
    assert_eq!(history["faults"].as_array().unwrap().len(), 2);
    assert_eq!(
        fields(&fixture.server.api.get("/api/worst").await["gpus"][0], "gpu critical"),
        "GPU-n1-0 2"
    );
    assert!(fixture.server.cli(&["inventory", "worst"]).contains("GPU-n1-0"));
    assert!(fixture.server.cli(&["inventory", "gpu", "GPU-n1-0"]).contains("reboot_node"));
}

#[tokio::test]
async fn people_work_on_an_incident_and_it_reopens_when_the_fault_returns() {
    let fixture = Fixture::start().await;
    let (acme, api) = (fixture.cluster("acme-1", "acme", 1).await, &fixture.server.api);
    let start_ms = now_ms() - 2 * MINUTE_MS;
    metrics(&acme, &[dcgm("ECC_DBE_AGG_TOTAL", "n1", 0, start_ms, &[4.0, 4.0, 5.0])]).await;
    assert_eq!(fields(&fixture.pages(&acme).await[0], "gpu kind action"), "GPU-n1-0 ecc reset_gpu");
    let incident = fixture.incident("node=n1").await;
    let (id, path) = (incident["id"].to_string(), format!("/api/incidents/{}", incident["id"]));

    let alert = api.get(&path).await["alert"].as_str().unwrap().to_owned();
    api.post(&format!("/api/alerts/{alert}/acknowledge"), json!({})).await;
    assert_eq!(
        fixture.step(&incident, "assign", json!({"assignee": "ada"})).await["state"],
        "acknowledged"
    );
    fixture.server.cli(&["incident", "note", &id, "also seen at another customer"]);
    assert!(fixture.server.cli(&["incident", "list"]).contains("ECC fault on n1 (GPU 0)"));
    assert!(fixture.server.cli(&["inventory", "node", "acme-1", "n1"]).contains("critical"));
    assert_eq!(
        fields(&api.items("/api/nodes?health=critical").await[0], "name incidents"),
        format!("n1 [{id}]")
    );
    let map = api.items("/api/health-map").await;
    let node = map.iter().find(|node| node["name"] == "n1").unwrap();
    assert_eq!(fields(node, "health incidents"), format!("critical [{id}]"));
    assert_eq!(node["gpus"][0], json!(["0", "critical"]));

    let customer = fixture.server.api_of("acme").await;
    let export = api.get(&format!("{path}/export")).await;
    assert_eq!(export["gpu"]["model"], "NVIDIA H100 80GB HBM3");
    for shown in [customer.get(&path).await.to_string(), export.to_string()] {
        assert!(!shown.contains("another customer") && !shown.contains("\"ada"), "{shown}");
    }
    let refused = async |api: &harness::ApiClient, step: &str, body| {
        api.call(Method::POST, &format!("{path}/{step}"), body).await.status
    };
    assert_eq!(refused(&customer, "resolve", None).await, 403);
    assert_eq!(refused(api, "reopen", None).await, 409);
    assert_eq!(refused(api, "notes", Some(json!({"text": " "}))).await, 400);

    assert_eq!(refused(api, "resolve", None).await, 200);
    metrics(&acme, &[dcgm("ECC_DBE_AGG_TOTAL", "n1", 0, start_ms + STEP_MS, &[5.0])]).await;
    fixture.pages(&acme).await;
    assert_eq!(api.get(&path).await["state"], "resolved");
    metrics(&acme, &[dcgm("ECC_DBE_AGG_TOTAL", "n1", 0, now_ms(), &[6.0])]).await;
    assert_eq!(fixture.pages(&acme).await.len(), 2);
    let detail = api.get(&path).await;
    let events: Vec<_> =
        detail["timeline"].as_array().unwrap().iter().map(|entry| fields(entry, "event")).collect();
    assert_eq!(events, ["opened", "acknowledged", "assigned", "note", "resolved", "reopened"]);
    assert!(
        fixture.server.cli(&["incident", "show", &id]).contains("uncorrectable ECC errors rose")
    );
}

#[tokio::test]
async fn a_customers_severities_and_the_providers_receiver_are_opt_in() {
    let fixture = Fixture::start().await;
    let (acme, api) = (fixture.cluster("acme-1", "acme", 1).await, &fixture.server.api);
    let provider = Webhook::start().await;
    api.post("/api/receivers", json!({"name": "provider", "kind": "webhook", "url": provider.url}))
        .await;
    let remap_failed = "NVRM: Xid (PCI:0000:3b:00): 64, Row remapping failed";
    kernel(&acme, "before", now_ms(), &[remap_failed]).await;
    fixture.pages(&acme).await;
    assert!(provider.received().is_empty());

    api.patch("/api/clusters/acme-1", json!({"triage": {"provider_receiver": "provider"}})).await;
    assert!(
        fixture
            .server
            .cli_error(&["customer", "set-severity", "acme", "xdi:31", "info"])
            .contains("names no fault")
    );
    fixture.server.cli(&["customer", "set-severity", "acme", "xid:31", "critical"]);
    kernel(&acme, "app", now_ms(), &["NVRM: Xid (PCI:0000:3b:00): 31, MMU Fault"]).await;
    kernel(&acme, "after", now_ms(), &[remap_failed]).await;
    assert_eq!(fixture.pages(&acme).await.len(), 3);
    let node_and_action = |page: &Value| fields(&page["labels"], "node action");
    harness::until("the provider's page", async || {
        provider.pages().iter().any(|page| node_and_action(page) == "after rma")
    })
    .await;
    assert!(provider.pages().iter().all(|page| page["labels"]["action"] == "rma"));
}
