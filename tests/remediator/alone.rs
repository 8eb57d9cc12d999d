//! With no backend.

use std::cell::RefCell;

use harness::{Webhook, output_of, until};
use serde_json::json;

use crate::kubelet::beside;
use crate::{IN_CLUSTER, REMEDIATIONS, Rig};

#[tokio::test]
async fn it_climbs_the_ladder_within_its_budget_across_kills_and_lifts_only_its_own_cordon() {
    let Some(rig) = Rig::start(&["a", "b", "c", "d"]).await else { return };
    rig.allow_privileged_pods();
    rig.add_pod("a", "job", "ReplicaSet").await;
    rig.add_pod("a", "daemon", "DaemonSet").await;
    rig.cluster.kubectl("cordon b");
    let settings = [IN_CLUSTER, ("NCCL_MIN_BUS_GBS", "150"), ("DRAIN_POLICY", "askApproval")];
    let done = RefCell::new(Vec::new());
    let kubelet = rig.run_kubelet(async |node, purpose| {
        done.borrow_mut().push(format!("{purpose} {node}"));
        let dcgm = rig.node(node).await["metadata"]["labels"]["nvidia.com/gpu.deploy.dcgm"].take();
        assert_eq!(dcgm, (purpose != "reset").to_string());
        rig.set_condition(node, "GpuEcc", "False").await;
        if purpose == "reboot" {
            rig.set_boot_id(node, "second").await;
        }
        // Node a is slow until it has rebooted.
        if node == "b" || done.borrow().contains(&"reboot a".to_owned()) { 200 } else { 90 }
    });
    let story = async {
        // The first leads, and runs on the faulty node.
        let own = rig.controller(&[&settings[..], &[("NODE_NAME", "a")]].concat());
        rig.set_condition("a", "GpuEcc", "True").await;
        rig.wait_for("a", "AwaitingApproval").await;
        let mut other = rig.controller(&settings);
        rig.set_condition("b", "GpuEcc", "True").await;
        rig.wait_for("b", "Pending: The pool may have only 1").await;
        rig.cluster.kubectl("uncordon a");
        rig.wait_for_marks("a", true, Some("quarantined")).await;
        assert!(rig.cluster.kubectl("get pods").contains("job"));

        rig.patch_spec("a", json!({"approvedAttempt": 1}));
        rig.wait_for("a", "attempt 2, a reboot, needs approval").await;
        assert!(
            own.output().contains("stepping down") && !own.output().contains("is empty"),
            "{}",
            own.output()
        );
        drop(own);
        other.kill();
        rig.patch_spec("a", json!({"approvedAttempt": 2}));
        let _third = rig.controller(&settings);
        rig.wait_for_marks("a", false, None).await;
        assert!(
            rig.status("a").await["steps"].to_string().contains("NCCL reached 90 GB/s, under 150")
        );

        rig.wait_for("b", "AwaitingApproval").await;
        rig.patch_spec("b", json!({"approvedAttempt": 1}));
        rig.wait_for("b", "Restored").await;
        rig.wait_for_marks("b", true, None).await;
    };
    beside(kubelet, story).await;
    assert_eq!(
        done.into_inner(),
        ["reset a", "validate a", "reboot a", "validate a", "reset b", "validate b"]
    );
    assert_eq!(rig.cluster.kubectl("get pods -o name"), "pod/daemon\n");
}

#[tokio::test]
async fn a_provider_is_told_and_bad_resources_deletion_and_uninstall_leave_no_marks() {
    let Some(rig) = Rig::start(&["a", "b", "c", "d", "e"]).await else { return };
    rig.cluster.kubectl("label node e node-role.kubernetes.io/control-plane=");
    rig.add_pod("a", "job", "ReplicaSet").await;
    let resource = |kind: &str, name: &str, spec| {
        rig.cluster.apply(&json!({"apiVersion": "fleetwatch.trainy.ai/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}).to_string())
    };
    resource("NodePool", "all", json!({"desiredHealthy": 3}));
    resource(
        "NodePool",
        "gpus",
        json!({"nodeSelector": {"nvidia.com/gpu.present": "true"}, "desiredHealthy": 3}),
    );
    resource("NodeRemediation", "d", json!({"action": "explode"}));
    resource("NodeRemediation", "nowhere", json!({"action": "reboot"}));
    rig.cluster.define("nvidia.com", "ClusterPolicy", "clusterpolicies", "Cluster").await;
    let policy = json!({"daemonsets": {"tolerations": [{"key": "theirs", "operator": "Exists"}]}, "driver": {}});
    rig.cluster.apply(&json!({"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": policy}).to_string());
    let provider = Webhook::start().await;
    provider.answer_with(500, &[]);
    let settings = [
        ("PROVIDER_WEBHOOK_URL", &*provider.url),
        ("PROVIDER_WEBHOOK_SECRET", "secret"),
        ("MAX_UNAVAILABLE", "3"),
    ];
    let mut controller = rig.controller(&settings);

    let story = async {
        rig.set_condition("e", "GpuBus", "True").await;
        rig.set_condition("c", "GpuBus", "Unknown").await;
        rig.set_condition("c", "GpuThermal", "True").await;
        rig.set_condition("a", "GpuBus", "True").await;
        rig.wait_for("a", "has not been told yet: it answered 500").await;
        provider.answer_with(200, &[]);
        until("the provider", async || rig.status("a").await["isSent"] == true).await;
        let requests = provider.received();
        let (body, id) = (requests[0].json(), &requests[0].headers["webhook-id"]);
        assert_eq!(
            (&body["provider_id"], &body["workloads_remain"]),
            (&json!("metal://a"), &json!(true))
        );
        assert!(requests.iter().all(
            |it| it.headers["webhook-id"] == id && it.headers.contains_key("webhook-signature")
        ));
        rig.wait_for_marks("a", true, Some("provider")).await;

        let validity = |name: &str| {
            rig.cluster
                .kubectl(&format!("get {name} -o jsonpath={{.status.conditions[0].message}}"))
        };
        assert!(
            validity("nodepool/all").contains("nodeSelector is empty")
                && validity("noderemediation/d").contains("explode")
        );
        rig.wait_for("nowhere", "Released: The cluster has no such node").await;
        rig.cluster.kubectl("delete noderemediation d");
        let tolerated = rig
            .cluster
            .kubectl("get clusterpolicy p -o jsonpath={.spec.daemonsets.tolerations[*].key}");
        assert_eq!(tolerated, "theirs trainy.ai/node-state nvidia.com/gpu");

        rig.set_condition("a", "GpuBus", "False").await;
        rig.cluster.kubectl("annotate node a trainy.ai/repaired=true");
        rig.wait_for("a", "Standby: The pool has the 3 healthy").await;
        rig.set_condition("b", "RdmaLink", "True").await;
        rig.wait_for_marks("a", false, None).await;

        rig.wait_for_marks("b", true, Some("provider")).await;
        rig.cluster.kubectl("delete noderemediation b --timeout=2m");
        assert_eq!(rig.marks("b").await, (true, None));
        rig.set_condition("d", "GpuBus", "True").await;
        rig.wait_for_marks("d", true, Some("provider")).await;
    };
    beside(rig.run_kubelet(async |_, _| 200), story).await;
    assert!(controller.stop().await.success());
    assert_eq!(output_of(&mut rig.command("release", &[])), "d stays cordoned\n");
    assert_eq!(
        [rig.marks("c").await, rig.marks("d").await, rig.marks("e").await],
        [(false, None), (true, None), (false, None)]
    );
    assert_eq!(rig.cluster.kubectl("get noderemediations -o jsonpath={.items[*].metadata.name}{.items[*].metadata.finalizers}"), "a d nowhere");

    let refusal =
        async |path: &str, patch| rig.cluster.patch_as(&rig.credentials, path, &patch).await;
    assert!(
        refusal("/api/v1/nodes/e", json!({"spec": {"unschedulable": true}}))
            .await
            .contains("control plane")
    );
    assert!(
        refusal("/api/v1/nodes/a", json!({"metadata": {"labels": {"a": "b"}}}))
            .await
            .contains("no labels")
    );
    assert!(
        refusal(&format!("{REMEDIATIONS}/d"), json!({"spec": {"approvedAttempt": 1}}))
            .await
            .contains("only the customer")
    );
}

#[test]
fn a_bad_setting_is_named_at_the_start() {
    for (name, value) in [
        ("REMEDIATION_MODE", "auto"),
        ("DRAIN_POLICY", "always"),
        ("MAX_UNAVAILABLE", "110%"),
        ("ALLOWED_ACTIONS", "reboot,explode"),
        ("GPU_NODE_SELECTOR", "gpu!=none"),
        ("REMEDIATION_CONDITIONS", r#"{"GpuBus": {"holdFor": "soon"}}"#),
        ("REMEDIATION_CONDITIONS", r#"{"GpuPcei": null}"#),
        ("PROVIDER_WEBHOOK_URL", "https://example.com"),
    ] {
        let output = std::process::Command::new(crate::PROGRAM)
            .arg("run")
            .env_clear()
            .env(name, value)
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(name) && !output.status.success(),
            "{output:?}"
        );
    }
}
