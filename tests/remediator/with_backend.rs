//! With the real agent and the real backend.

use std::cell::RefCell;

use harness::{GpuNode, Process, Server, eventually, http_client, until};
use model::time::{HOUR_MS, now_ms};
use serde_json::{Value, json};
use simulator::Shipper;

use crate::kubelet::beside;
use crate::{IN_CLUSTER, Rig};

async fn backend() -> (Server, String) {
    let server = Server::builder().args(["--roles=gateway,triage,alerting,api"]).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let token =
        server.cli(&["token", "create", "--cluster=east", "--remediation"]).trim().to_owned();
    (server, token)
}

async fn repair_of(server: &Server, node: &str, phase: &str) -> Value {
    let is_it = |repair: &Value| repair["node"] == node && repair["phase"] == phase;
    eventually(phase, async || {
        server.api.items("/api/repairs?all=true").await.into_iter().find(is_it)
    })
    .await
}

#[tokio::test]
async fn an_xid_79_goes_through_cordon_drain_reboot_and_validation_to_a_resolved_incident() {
    let Some(rig) = Rig::start(&["a", "b"]).await else { return };
    let (cluster, (server, token)) = (&rig.cluster, backend().await);
    let on_call = server.on_call().await;
    rig.allow_privileged_pods();
    let _disruption = cluster.run_controllers("disruption");
    rig.add_pod("a", "job", "ReplicaSet").await;
    cluster.kubectl("create poddisruptionbudget job --selector=app=job --min-available=1");

    let (node, credentials) = (
        GpuNode::running("a", 2, 0),
        cluster.kubeconfig_of_pod("fleetwatch-agent", "fleetwatch-agent", "a"),
    );
    let start_agent = || {
        let mut command = node.agent("run");
        command.env("CHECK_INTERVAL_SECONDS", "1").env("INGEST_URL", &server.ingest_url);
        Process::spawn(command.arg("--kubeconfig").arg(&credentials))
    };
    let agent = RefCell::new(start_agent());
    let _controller = rig.controller(&[
        IN_CLUSTER,
        ("INGEST_URL", &server.ingest_url),
        ("REMEDIATION_TOKEN", &token),
        ("DRAIN_POLICY", "askApproval"),
        ("BACKEND_APPROVALS", "true"),
        ("SKIP_NAMESPACES", "fleetwatch-agent"),
    ]);
    let done = RefCell::new(Vec::new());
    let kubelet = rig.run_kubelet(async |_, purpose| {
        done.borrow_mut().push(purpose.to_owned());
        if purpose == "reboot" {
            agent.borrow_mut().kill();
            node.boot();
            *agent.borrow_mut() = start_agent();
            rig.set_boot_id("a", "a-2").await;
        }
        200
    });
    let story = async {
        until("the agent", async || server.api.items("/api/nodes").await.len() == 1).await;
        node.log_xid(1, 79);
        let id = repair_of(&server, "a", "AwaitingApproval").await["id"].to_string();
        assert_eq!(rig.marks("a").await, (true, Some("quarantined".into())));
        assert!(
            server
                .cli_error(&["repair", "propose", "east", "b", "reboot"])
                .contains("BACKEND_PROPOSALS")
        );
        assert_eq!(server.cli(&["repair", "approve", &id]), "accepted");

        rig.wait_for("a", "Draining: Pods left: 1. An eviction was refused: its disruption budget")
            .await;
        assert!(done.borrow().is_empty());
        cluster.kubectl(r#"patch poddisruptionbudget job -p {"spec":{"minAvailable":0}}"#);
        repair_of(&server, "a", "Restored").await;
        rig.wait_for_marks("a", false, None).await;
    };
    beside(kubelet, story).await;
    assert_eq!(done.into_inner(), ["reboot", "validate"]);

    let incident = eventually("the incident to resolve", async || {
        let id = repair_of(&server, "a", "Restored").await["incident"].as_i64()?;
        let incident = server.api_of("acme").await.get(&format!("/api/incidents/{id}")).await;
        (incident["state"] == "resolved"
            && incident["timeline"].to_string().contains("back in service"))
        .then_some(incident)
    })
    .await;
    assert_eq!(
        (&incident["code"], &incident["resolution"]),
        (&json!(79), &json!("The node passed its validation."))
    );
    for step in
        ["GpuBus is True", "approved", "gets a reboot", "DCGM passed 2 GPUs", "NCCL reached 200"]
    {
        assert!(incident["timeline"].to_string().contains(step), "{step}: {incident:#}");
    }
    assert_eq!((server.api.items("/api/incidents").await.len(), on_call.pages().len()), (1, 1));
}

#[tokio::test]
async fn history_feeds_the_preview_and_the_proposal_and_a_repair_that_needs_a_person_pages() {
    let Some(rig) = Rig::start(&["a", "b"]).await else { return };
    let (server, token) = backend().await;
    let (on_call, shipper) =
        (server.on_call().await, Shipper::new(&server.ingest_url, "east").unwrap());
    let provider = harness::Webhook::start().await;
    let _controller = rig.controller(&[
        IN_CLUSTER,
        ("INGEST_URL", &server.ingest_url),
        ("REMEDIATION_TOKEN", &token),
        ("BACKEND_PROPOSALS", "true"),
        ("MAX_UNAVAILABLE", "2"),
        ("PROVIDER_WEBHOOK_URL", &provider.url),
        ("PROVIDER_WEBHOOK_SECRET", "secret"),
    ]);
    until("the controller", async || server.cli(&["repair", "controllers"]).contains("InCluster"))
        .await;

    // One GPU falls off the bus in each of three boots.
    let gpu =
        [("Hostname", "a"), ("UUID", "GPU-1"), ("gpu", "0"), ("pci_bus_id", "00000000:3B:00.0")];
    for hours_ago in [8, 4, 0] {
        let time_ms = now_ms() - hours_ago * HOUR_MS;
        let points = |value: f64| [(time_ms - HOUR_MS, value), (time_ms - 1000, value)];
        let boot = simulator::series(
            "node_boot_time_seconds",
            &[("node", "a")],
            &points(((time_ms - 2 * HOUR_MS) / 1000) as f64),
        );
        shipper
            .metrics(&[boot, simulator::series("DCGM_FI_DEV_GPU_UTIL", &gpu, &points(9.0))])
            .await
            .unwrap()
            .accepted()
            .unwrap();
        shipper
            .kernel("a", time_ms, &["NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus."])
            .await
            .unwrap()
            .accepted()
            .unwrap();
    }
    rig.set_condition("a", "GpuBus", "True").await;
    let repair = repair_of(&server, "a", "WithProvider").await;
    assert!(!repair["steps"].to_string().contains("reboot"), "{repair:#}");
    until("the provider", async || {
        provider.received().iter().any(|request| request.json()["gpu"]["uuid"] == "GPU-1")
    })
    .await;
    let preview = server.api.get("/api/clusters/east/repair-preview?mode=InCluster").await;
    assert_eq!(
        (&preview["repairs"][0]["phase"], &preview["most_out"]),
        (&json!("Restored"), &json!(1)),
        "{preview:#}"
    );
    assert!(server.cli(&["repair", "preview", "east"]).contains("Provider"));

    assert_eq!(server.cli(&["repair", "propose", "east", "b", "reboot"]), "accepted");
    let id = repair_of(&server, "b", "AwaitingApproval").await["id"].to_string();
    assert!(server.cli_error(&["repair", "approve", &id]).contains("BACKEND_APPROVALS"));
    assert_eq!(rig.marks("b").await, (false, None));
    rig.set_condition("b", "RdmaLink", "True").await;
    rig.wait_for("b", "Escalated").await;
    until("the page", async || {
        on_call.pages().iter().any(|page| page["labels"]["kind"] == "repair")
    })
    .await;
    assert!(server.cli(&["repair", "list"]).lines().nth(1).unwrap().contains("stuck"));
    rig.cluster.kubectl("annotate node b trainy.ai/hold=true");
    until("it to resolve", async || {
        server.api.items("/api/incidents?kind=repair&state=resolved").await.len() == 1
    })
    .await;

    let ingest = server.cli(&["token", "create", "--cluster=east"]);
    let call = |token: &str, path: &str| {
        http_client()
            .build()
            .unwrap()
            .post(format!("{}{path}", server.ingest_url))
            .bearer_auth(token.trim())
    };
    assert_eq!(call(&ingest, "/remediation/v1/sync").send().await.unwrap().status(), 401);
    assert_eq!(call(&token, "/remediation/v1/sync").body("{").send().await.unwrap().status(), 400);
    assert_eq!(call(&token, "/v1/logs").send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn without_a_controller_an_operator_opens_an_incident_and_marks_a_repair() {
    let (server, _) = backend().await;
    let (on_call, shipper) =
        (server.on_call().await, Shipper::new(&server.ingest_url, "east").unwrap());
    let sample = simulator::series(
        "DCGM_FI_DEV_GPU_UTIL",
        &[("Hostname", "a"), ("UUID", "GPU-1")],
        &[(now_ms(), 9.0)],
    );
    shipper.metrics(&[sample]).await.unwrap().accepted().unwrap();
    let wait_for = async |health: &str| {
        until(health, async || {
            server.api.items("/api/nodes").await.iter().any(|node| node["health"] == health)
        })
        .await
    };
    wait_for("healthy").await;
    assert!(
        server.cli_error(&["incident", "open", "east", "typo", "It hums"]).contains("node typo")
    );
    server.cli(&["incident", "open", "east", "a", "It hums", "--severity=critical"]);
    assert_eq!(on_call.wait_for_pages(1).await[0]["annotations"]["summary"], "It hums");

    for _ in 0..2 {
        let repair = server
            .api
            .post("/api/clusters/east/repairs", json!({"node": "a", "ticket": "OPS-17"}))
            .await;
        assert!(
            server.cli_error(&["repair", "start", "east", "a", "--ticket=x"]).contains("already")
        );
        wait_for("repair").await;
        assert!(server.cli(&["repair", "list"]).contains("OPS-17"));
        server.cli(&["repair", "end", &repair["id"].to_string()]);
        wait_for("critical").await;
    }
    let customer = server.api_of("acme").await;
    let timeline = async || customer.get("/api/incidents/1").await["timeline"].to_string();
    until("the steps", async || timeline().await.matches("ended the repair").count() == 2).await;
    assert!(!timeline().await.contains("OPS-17"));
}
