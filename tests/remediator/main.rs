//! The real controller as its own ServiceAccount on a real kube-apiserver. Only the kubelet is faked.

#![allow(clippy::unwrap_used)]

mod alone;
mod kubelet;
mod power;
mod with_backend;

use std::path::PathBuf;
use std::process::Command;

use harness::{Kubernetes, Process, eventually, output_of, until};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_fleetwatch-remediator");
const OURS: &str = "fleetwatch-remediator";
const REMEDIATIONS: &str = "/apis/fleetwatch.trainy.ai/v1alpha1/noderemediations";
const IN_CLUSTER: (&str, &str) = ("REMEDIATION_MODE", "InCluster");

struct Rig {
    cluster: Kubernetes,
    credentials: PathBuf,
}

impl Rig {
    /// Each node has 2 GPUs, and a taint that is not ours.
    async fn start(nodes: &[&str]) -> Option<Self> {
        let cluster = Kubernetes::start().await?;
        cluster.apply(&output_of(Command::new(PROGRAM).arg("crds")));
        cluster.install_agent_and_controller().await;
        for name in nodes {
            let gpus = json!({"nvidia.com/gpu": "2"});
            let info = json!({"bootID": format!("{name}-1"), "systemUUID": power::SYSTEM_UUID});
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "capacity": gpus, "allocatable": gpus, "nodeInfo": info});
            let labels =
                json!({"nvidia.com/gpu.present": "true", "nvidia.com/gpu.deploy.dcgm": "true"});
            let spec = json!({"providerID": format!("metal://{name}"), "taints": [{"key": "team", "effect": "NoSchedule"}]});
            cluster.create("/api/v1/nodes", json!({"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status})).await;
        }
        Some(Self { credentials: cluster.kubeconfig_of_pod(OURS, OURS, "elsewhere"), cluster })
    }

    fn allow_privileged_pods(&self) {
        self.cluster.kubectl(&format!(
            "label --overwrite namespace {OURS} pod-security.kubernetes.io/enforce=privileged"
        ));
    }

    fn command(&self, subcommand: &str, settings: &[(&str, &str)]) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg(subcommand).arg("--kubeconfig").arg(&self.credentials).env_clear();
        command.env("HOLD_SECONDS", "1").env("LEASE_SECONDS", "6").envs(settings.iter().copied());
        command
    }

    fn controller(&self, settings: &[(&str, &str)]) -> Process {
        Process::spawn(&mut self.command("run", settings))
    }

    async fn patch_status(&self, node: &str, status: Value) {
        let path = format!("/api/v1/nodes/{node}/status");
        assert_eq!(
            self.cluster
                .patch_as(&self.cluster.kubeconfig, &path, &json!({"status": status}))
                .await,
            ""
        );
    }

    async fn set_condition(&self, node: &str, name: &str, status: &str) {
        self.patch_status(
            node,
            json!({"conditions": [{"type": format!("trainy.ai/{name}"), "status": status}]}),
        )
        .await;
    }

    /// A running pod of a ReplicaSet, or of a DaemonSet.
    async fn add_pod(&self, node: &str, name: &str, owner: &str) {
        let owners = json!([{"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": name, "controller": true}]);
        let metadata = json!({"name": name, "labels": {"app": name}, "ownerReferences": owners});
        let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "x"}]});
        let pods = "/api/v1/namespaces/default/pods";
        self.cluster.create(pods, json!({"metadata": metadata, "spec": spec})).await;
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.cluster.set_status(&format!("{pods}/{name}"), status).await;
    }

    async fn node(&self, name: &str) -> Value {
        self.cluster.get(&format!("/api/v1/nodes/{name}")).await
    }

    /// Whether it is cordoned, and the value of our taint. The other taint must always be there.
    async fn marks(&self, name: &str) -> (bool, Option<String>) {
        let spec = self.node(name).await["spec"].take();
        let taint =
            |key: &str| spec["taints"].as_array().unwrap().iter().find(|taint| taint["key"] == key);
        assert!(taint("team").is_some());
        (
            spec["unschedulable"] == true,
            taint("trainy.ai/node-state").map(|taint| taint["value"].as_str().unwrap().to_owned()),
        )
    }

    async fn wait_for_marks(&self, name: &str, is_cordoned: bool, taint: Option<&str>) {
        until(&format!("the marks of {name}"), async || {
            self.marks(name).await == (is_cordoned, taint.map(str::to_owned))
        })
        .await;
    }

    async fn status(&self, node: &str) -> Value {
        let mut all =
            self.cluster.get(&format!("{REMEDIATIONS}?fieldSelector=metadata.name={node}")).await;
        all["items"].get_mut(0).map(|one| one["status"].take()).unwrap_or_default()
    }

    /// Until its phase and message, as `PHASE: MESSAGE`, hold that text.
    async fn wait_for(&self, node: &str, text: &str) -> Value {
        eventually(&format!("{node} to say {text}"), async || {
            let status = self.status(node).await;
            format!("{}: {}", status["phase"].as_str()?, status["message"].as_str()?)
                .contains(text)
                .then_some(status)
        })
        .await
    }

    fn patch_spec(&self, node: &str, spec: Value) {
        self.cluster.kubectl(&format!(
            "patch noderemediation {node} --type=merge -p {}",
            json!({"spec": spec})
        ));
    }
}
