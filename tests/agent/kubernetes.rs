//! The agent as its own ServiceAccount on a real kube-apiserver, with the manifests that we ship.

use std::path::{Path, PathBuf};

use harness::{GpuNode, Kubernetes, Process, Server, eventually, until};
use serde_json::{Value, json};

use crate::captures::unpack;
use crate::daemon;

/// Returns the cluster, and the credentials of each node's agent.
pub async fn cluster_of<const N: usize>(nodes: [&str; N]) -> Option<(Kubernetes, [PathBuf; N])> {
    let cluster = Kubernetes::start().await?;
    cluster.install_agent_and_controller().await;
    for name in nodes {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "allocatable": {"cpu": "8"}});
        let metadata = json!({"name": name, "labels": {"topology.kubernetes.io/zone": "east-1"}});
        cluster.create("/api/v1/nodes", json!({"metadata": metadata, "status": status})).await;
    }
    let credentials =
        nodes.map(|node| cluster.kubeconfig_of_pod("fleetwatch-agent", "fleetwatch-agent", node));
    Some((cluster, credentials))
}

async fn condition(cluster: &Kubernetes, name: &str, status: &str) -> Value {
    eventually(&format!("{name} to be {status}"), async || {
        let node = cluster.get("/api/v1/nodes/a").await;
        let all = node["status"]["conditions"].as_array()?;
        all.iter()
            .find(|it| it["type"] == format!("trainy.ai/{name}") && it["status"] == status)
            .cloned()
    })
    .await
}

#[tokio::test]
async fn faults_become_conditions_and_pages_and_outlast_restarts() {
    let node = GpuNode::running("a", 8, 0);
    let Some(()) = unpack("ib-h100-ndr", &node) else { return };
    let Some((cluster, [credentials])) = cluster_of(["a"]).await else { return };
    let server = Server::builder().args(["--roles=gateway,triage,alerting,api"]).start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let on_call = server.on_call().await;
    let start = |disabled: &str| {
        let mut command = daemon(&node);
        command.env("DISABLED_CHECKS", format!("RdmaDeviceNodes,{disabled}"));
        Process::spawn(
            command
                .arg("--kubeconfig")
                .arg(&credentials)
                .args(["--ingest-url", &server.ingest_url]),
        )
    };
    let mut agent = start("");
    assert_eq!(condition(&cluster, "RdmaLink", "False").await["reason"], "Healthy");
    assert_eq!(condition(&cluster, "EfaCounters", "False").await["reason"], "Skipped");

    node.log_xid(3, 79);
    let first = condition(&cluster, "GpuBus", "True").await;
    assert_eq!(first["message"], "0000:48:00 has fallen off the bus");
    let page = on_call.wait_for_pages(1).await.remove(0);
    assert_eq!(
        (&page["labels"]["node"], &page["labels"]["severity"]),
        (&json!("a"), &json!("critical"))
    );

    node.write("sys/class/infiniband/mlx5_4/ports/1/state", "1: DOWN");
    until("the port to be seen", async || {
        condition(&cluster, "RdmaLink", "False").await["reason"] == "Pending"
    })
    .await;
    node.pass_seconds(300);
    condition(&cluster, "RdmaLink", "True").await;
    on_call.wait_for_pages(2).await;

    // With its state gone, and the line gone from the kernel's buffer, only the Node remembers.
    agent.kill();
    std::fs::remove_dir_all(node.path("state")).unwrap();
    node.write("dev/kmsg", "");
    agent = start("GpuThermal");
    let conditions =
        async || cluster.get("/api/v1/nodes/a").await["status"]["conditions"].to_string();
    until("an unused condition to go", async || !conditions().await.contains("GpuThermal")).await;
    node.set_gpu(0, "field145", "1");
    condition(&cluster, "GpuRowRemap", "True").await;
    let kept = condition(&cluster, "GpuBus", "True").await;
    assert_eq!(kept["lastTransitionTime"], first["lastTransitionTime"]);
    assert!(conditions().await.contains("\"Ready\""));

    cluster.kubectl("label node a nvidia.com/gpu.deploy.device-plugin=paused-for-driver-upgrade");
    condition(&cluster, "GpuEcc", "Unknown").await;
    cluster.kubectl("label node a nvidia.com/gpu.deploy.device-plugin-");

    agent.kill();
    node.boot();
    let _agent = start("");
    condition(&cluster, "GpuBus", "False").await;
    condition(&cluster, "GpuEcc", "False").await;
    condition(&cluster, "GpuRowRemap", "True").await;
    assert_eq!(server.api.get("/api/clusters/east/nodes/a").await["labels"]["zone"], "east-1");
}

#[tokio::test]
async fn an_agents_token_changes_nothing_but_its_own_conditions() {
    let Some((cluster, [own, other])) = cluster_of(["a", "b"]).await else { return };
    let attempt = |credentials: &Path, args: &[&str]| {
        let output =
            cluster.command("kubectl").env("KUBECONFIG", credentials).args(args).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let patch = async |credentials: &Path, patch: Value| {
        cluster.patch_as(credentials, "/api/v1/nodes/a/status", &patch).await
    };
    let set = |name: &str| json!({"status": {"conditions": [{"type": name, "status": "False"}]}});
    until("the policy", async || {
        patch(&other, set("trainy.ai/GpuXid")).await.contains("only the node that its pod")
    })
    .await;
    assert_eq!(patch(&own, set("trainy.ai/GpuBus")).await, "");
    for (change, error) in [
        (set("Ready"), "only conditions that start with trainy.ai/"),
        (
            json!({"status": {"conditions": [{"type": "Ready", "$patch": "delete"}]}}),
            "only conditions",
        ),
        (json!({"status": {"allocatable": {"cpu": "9"}}}), "no status but"),
        (
            json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}}),
            "no status but",
        ),
        (json!({"metadata": {"labels": {"pool": "other"}}}), "metadata"),
        (json!({"metadata": {"annotations": {"a": "b"}}}), "metadata"),
    ] {
        let refusal = patch(&own, change.clone()).await;
        assert!(refusal.contains(error), "{change}: {refusal}");
    }
    assert!(attempt(&own, &["cordon", "a"]).contains("forbidden"));
    assert!(attempt(&own, &["get", "secrets"]).contains("forbidden"));
}
