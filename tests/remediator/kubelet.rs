//! A kubelet's part: it ends evicted pods, and runs the controller's.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{OURS, PROGRAM, Rig};

/// Runs the pod's real judge on what its tests would have printed. Returns its exit status and message.
fn validate(pod: &Value, gbs: u32) -> (i32, String) {
    let dir = tempfile::tempdir().unwrap();
    let results = json!([{"entity_id": 0, "status": "Pass"}, {"entity_id": 1, "status": "Pass"}]);
    let dcgm = json!({"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": [{"results": results}]}]}});
    for test in pod["spec"]["initContainers"].as_array().unwrap() {
        assert_eq!(test["resources"]["limits"]["nvidia.com/gpu"], "2");
        // The real script, with a stand-in for its tool.
        let script =
            test["command"][2].as_str().unwrap().replace("/results", dir.path().to_str().unwrap());
        let tools = format!(
            "dcgmi() {{ echo '{dcgm}'; }}; all_reduce_perf() {{ echo '# Out of bounds values : 0 OK'; echo '# Avg bus bandwidth : {gbs}'; }}"
        );
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("{tools}; {script}"))
                .status()
                .unwrap()
                .success()
        );
    }
    let (log, words) =
        (dir.path().join("log"), pod["spec"]["containers"][0]["command"].as_array().unwrap());
    let args = words[1..].iter().map(|word| {
        word.as_str()
            .unwrap()
            .replace("/results", dir.path().to_str().unwrap())
            .replace("/dev/termination-log", log.to_str().unwrap())
    });
    (
        Command::new(PROGRAM).args(args).output().unwrap().status.code().unwrap(),
        std::fs::read_to_string(log).unwrap(),
    )
}

impl Rig {
    /// Never returns. `repair` gets the node and the pod's purpose, and returns the bandwidth that NCCL reaches there.
    pub async fn run_kubelet(&self, mut repair: impl AsyncFnMut(&str, &str) -> u32) {
        loop {
            for pod in self.cluster.get("/api/v1/pods").await["items"].as_array().unwrap() {
                let [name, namespace] =
                    ["name", "namespace"].map(|field| pod["metadata"][field].as_str().unwrap());
                let (path, node) = (
                    format!("/api/v1/namespaces/{namespace}/pods/{name}"),
                    pod["spec"]["nodeName"].as_str().unwrap(),
                );
                if !pod["metadata"]["deletionTimestamp"].is_null() {
                    self.cluster.delete(&format!("{path}?gracePeriodSeconds=0")).await;
                }
                let Some((purpose, _)) = name
                    .split_once('-')
                    .filter(|_| namespace == OURS && pod["status"]["phase"] == "Pending")
                else {
                    continue;
                };
                let (exit_code, message) = if purpose == "validate" {
                    validate(pod, repair(node, purpose).await)
                } else {
                    assert_eq!(
                        pod["spec"]["containers"][0]["env"][0]["value"],
                        self.node(node).await["status"]["nodeInfo"]["bootID"]
                    );
                    (0, String::new())
                };
                let state = json!({"terminated": {"exitCode": exit_code, "message": message}});
                let phase = if exit_code == 0 { "Succeeded" } else { "Failed" };
                let status = json!({"phase": phase, "containerStatuses": [{"name": pod["spec"]["containers"][0]["name"], "state": state}]});
                if purpose == "reset" {
                    repair(node, purpose).await;
                }
                self.cluster.set_status(&path, status).await;
                if purpose == "reboot" {
                    repair(node, purpose).await;
                }
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    pub async fn set_boot_id(&self, node: &str, boot_id: &str) {
        self.patch_status(node, json!({"nodeInfo": {"bootID": boot_id}})).await;
    }
}

pub async fn beside(kubelet: impl Future<Output = ()>, story: impl Future<Output = ()>) {
    tokio::select! {
        () = kubelet => {}
        () = story => {}
    }
}
