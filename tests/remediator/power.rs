//! Redfish, against the emulator of sushy-tools.

use std::process::Command;

use harness::{Process, free_port, tools, until};
use serde_json::json;

use crate::kubelet::beside;
use crate::{IN_CLUSTER, OURS, Rig};

/// Of the emulator's one fake system.
pub const SYSTEM_UUID: &str = "27946b59-9e44-4fa7-8e91-f3527a1ef094";

#[tokio::test]
async fn a_power_cycle_is_sent_once_and_only_to_the_nodes_own_system() {
    let Some(rig) = Rig::start(&["a", "b"]).await else { return };
    let (port, state) = (free_port().to_string(), tempfile::tempdir().unwrap());
    let mut emulator = Command::new(tools::sushy_emulator());
    let mut bmc = Process::spawn(
        emulator.args(["--fake", "-i", "127.0.0.1", "-p", &port]).env("TMPDIR", state.path()),
    );
    bmc.listening_on(port.parse().unwrap()).await;
    for node in ["a", "b"] {
        let keys = format!(
            "--from-literal=address=http://127.0.0.1:{port} --from-literal=username=u --from-literal=password=p"
        );
        rig.cluster.kubectl(&format!("create secret generic -n {OURS} bmc-{node} {keys}"));
    }
    rig.patch_status("b", json!({"nodeInfo": {"systemUUID": "another"}})).await;
    let resets = || bmc.output().matches("/Actions/ComputerSystem.Reset HTTP").count();
    let power = async || {
        let system = harness::http_client()
            .build()
            .unwrap()
            .get(format!("http://127.0.0.1:{port}/redfish/v1/Systems/{SYSTEM_UUID}"));
        harness::Reply::of(system).await.json()["PowerState"].take()
    };
    let on = harness::http_client().build().unwrap().post(format!(
        "http://127.0.0.1:{port}/redfish/v1/Systems/{SYSTEM_UUID}/Actions/ComputerSystem.Reset"
    ));
    on.json(&json!({"ResetType": "On"})).send().await.unwrap().error_for_status().unwrap();
    until("the system to be on", async || power().await == "On").await;

    // The namespace takes no privileged pod, so the reboot is refused.
    let settings = [IN_CLUSTER, ("REDFISH", "true"), ("MAX_UNAVAILABLE", "100%")];
    let story = async {
        let mut controller = rig.controller(&settings);
        rig.set_condition("b", "GpuBus", "True").await;
        let steps = rig.wait_for("b", "Escalated").await["steps"].to_string();
        assert!(
            steps.contains("violates PodSecurity")
                && steps.contains("no system with the node's UUID"),
            "{steps}"
        );
        assert_eq!(resets(), 1);

        rig.set_condition("a", "GpuBus", "True").await;
        until("the power cycle", async || resets() == 2).await;
        until("the system to be back", async || power().await == "On").await;
        controller.kill();
        let controller = rig.controller(&settings);
        until("it to lead", async || controller.output().contains("leading")).await;
        let looks = bmc.output().matches("GET /redfish/v1/Systems ").count();
        until("another look", async || {
            bmc.output().matches("GET /redfish/v1/Systems ").count() > looks
        })
        .await;
        rig.set_condition("a", "GpuBus", "False").await;
        rig.set_boot_id("a", "second").await;
        rig.wait_for_marks("a", false, None).await;
    };
    beside(rig.run_kubelet(async |_, _| 200), story).await;
    assert_eq!(resets(), 2);
}
