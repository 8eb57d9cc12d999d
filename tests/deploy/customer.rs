//! A customer's cluster with a bundle: a real API server and a real backend, and no kubelet.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{GpuNode, Kubernetes, Process, Server, shared};
use serde_json::{Value, json};

use super::{in_repository, output_of};

pub const SHIPPERS: &str = "fleetwatch-shippers";
/// All digits, which YAML would take for a number.
pub const CLUSTER: &str = "4096";
pub const EXPORTER_IMAGE: &str = "nvcr.io/nvidia/k8s/dcgm-exporter:4.2.3";

pub struct Customer {
    pub kubernetes: Kubernetes,
    pub server: Server,
    pub bundle: PathBuf,
    pub operator_chart: PathBuf,
}

/// The API server refuses unknown fields by itself, and does not take this way of saying so.
fn make_structural(schema: &mut Value) {
    if let Some(object) = schema.as_object_mut() {
        object.retain(|name, value| name != "additionalProperties" || *value != false);
        object.values_mut().for_each(make_structural);
    }
}

impl Customer {
    /// It has the GPU node `gpu-1`, a default storage class, and the namespaces `gpu-operator`, `monitoring` and `research`.
    pub async fn start(address: &str) -> Option<Self> {
        let schema = fs::read(shared("data/install/vmagent.strict.schema.json")?).unwrap();
        let (kubernetes, server) = tokio::join!(Kubernetes::start(), Server::start());
        let kubernetes = kubernetes?;
        server.register(CLUSTER, "acme", address).await;
        let [bundle, operator_chart] =
            ["bundle", "operator"].map(|name| server.data_dir().with_file_name(name));
        let repository = "--image-repository=registry.example.com/gpu";
        server.cli(&[
            "cluster",
            "bundle",
            CLUSTER,
            repository,
            "--ingest-url",
            &server.ingest_url,
            "--output",
            bundle.to_str().unwrap(),
        ]);

        output_of(
            Command::new("cp")
                .arg("-r")
                .arg(in_repository("tests/deploy/fake-operator"))
                .arg(&operator_chart),
        );
        let mut schema = serde_json::from_slice(&schema).unwrap();
        make_structural(&mut schema);
        fs::write(operator_chart.join("schema.json"), schema.to_string()).unwrap();

        let this = Self { kubernetes, server, bundle, operator_chart };
        this.use_fake_operator();
        this.add_gpu_node("gpu-1").await;
        let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
        let class = json!({"metadata": {"name": "fast", "annotations": default}, "provisioner": "example.com/disk"});
        this.kubernetes.create("/apis/storage.k8s.io/v1/storageclasses", class).await;
        for name in ["gpu-operator", "monitoring", "research"] {
            this.add_namespace(name).await;
        }
        Some(this)
    }

    pub fn use_fake_operator(&self) {
        self.set("OPERATOR_REPOSITORY", "");
        self.set("OPERATOR_CHART", self.operator_chart.to_str().unwrap());
    }

    pub async fn add_namespace(&self, name: &str) {
        self.kubernetes.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
    }

    pub async fn add_gpu_node(&self, name: &str) {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": "v1.34.0"}});
        let metadata = json!({"name": name, "labels": {"nvidia.com/gpu.present": "true"}});
        self.kubernetes
            .create("/api/v1/nodes", json!({"metadata": metadata, "status": status}))
            .await;
    }

    /// All that it prints, as an error if it fails.
    pub async fn script(&self, args: &str) -> Result<String, String> {
        self.script_in(&self.bundle, args).await
    }

    /// Another bundle's script, with this one's settings.
    pub async fn script_in(&self, bundle: &Path, args: &str) -> Result<String, String> {
        let mut command = self.kubernetes.command(bundle.join("install.sh"));
        command.arg("--config").arg(self.bundle.join("fleetwatch.conf"));
        let mut script = Process::spawn(command.args(args.split_whitespace()));
        let status = tokio::select! {
            status = script.wait() => status,
            () = self.kubernetes.run_pods(SHIPPERS) => unreachable!(),
        };
        if status.success() { Ok(script.output()) } else { Err(script.output()) }
    }

    pub fn settings(&self) -> String {
        fs::read_to_string(self.bundle.join("fleetwatch.conf")).unwrap()
    }

    pub fn token(&self) -> String {
        self.settings().lines().find_map(|line| line.strip_prefix("TOKEN=")).unwrap().to_owned()
    }

    pub fn set(&self, name: &str, value: &str) {
        let (settings, start) = (self.settings(), format!("{name}="));
        let others = Vec::from_iter(settings.lines().filter(|line| !line.starts_with(&start)));
        fs::write(
            self.bundle.join("fleetwatch.conf"),
            format!("{}\n{start}{value}\n", others.join("\n")),
        )
        .unwrap();
    }

    /// The names of the objects of these kinds that the script made.
    pub fn made(&self, kinds: &str) -> Vec<String> {
        let ours = "app.kubernetes.io/managed-by=fleetwatch-install";
        let names = self.kubernetes.kubectl(&format!("get {kinds} -A -l {ours} -o name"));
        names.lines().map(|name| name.rsplit('/').next().unwrap().to_owned()).collect()
    }

    pub async fn config_map(&self, namespace: &str, name: &str) -> Value {
        self.kubernetes.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).await["data"].take()
    }

    pub async fn vmagent(&self) -> Value {
        let path = format!(
            "/apis/operator.victoriametrics.com/v1beta1/namespaces/{SHIPPERS}/vmagents/fleetwatch"
        );
        self.kubernetes.get(&path).await["spec"].take()
    }

    pub async fn runs(&self, kind: &str, namespace: &str, name: &str, images: &[&str]) {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/{kind}");
        self.kubernetes.create(&path, workload(name, images)).await;
    }

    pub async fn add_ready_pod(&self, namespace: &str, name: &str, node: &str, container: Value) {
        let pods = format!("/api/v1/namespaces/{namespace}/pods");
        let spec = json!({"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0});
        self.kubernetes.create(&pods, json!({"metadata": {"name": name}, "spec": spec})).await;
        let ready = json!({"phase": "Running", "podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]});
        self.kubernetes.set_status(&format!("{pods}/{name}"), ready).await;
    }

    /// The real agent, with the chart's settings, rights and token, and a ready pod to show for it.
    pub async fn run_agent(&self, node: &GpuNode) -> Process {
        let settings = self.config_map(SHIPPERS, "fleetwatch-agent").await;
        let token = self.kubernetes.secret(SHIPPERS, "fleetwatch-token", "token");
        let mut command = node.agent("run");
        command.envs(variables(&settings).filter(|(name, _)| *name != "HOST_ROOT"));
        command
            .env("TOKEN_FILE", self.server.write_file("token", token))
            .env("CHECK_INTERVAL_SECONDS", "1");
        let credentials =
            self.kubernetes.kubeconfig_of_pod(SHIPPERS, "fleetwatch-agent", &node.name);
        self.add_ready_pod(
            SHIPPERS,
            &format!("fleetwatch-agent-{}", node.name),
            &node.name,
            container(),
        )
        .await;
        Process::spawn(command.arg("--kubeconfig").arg(credentials))
    }
}

pub fn variables(data: &Value) -> impl Iterator<Item = (&str, &str)> {
    data.as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value.as_str().unwrap()))
}

pub fn container() -> Value {
    json!({"name": "main", "image": "none"})
}

pub fn workload(name: &str, images: &[&str]) -> Value {
    let containers = images
        .iter()
        .enumerate()
        .map(|(index, image)| json!({"name": format!("c{index}"), "image": image}));
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": Vec::from_iter(containers)}});
    json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}})
}
