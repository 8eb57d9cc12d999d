//! A real kube-apiserver and etcd on loopback. There are no kubelets, and no controllers unless asked for, so no container ever starts and
//! a deleted namespace stays `Terminating`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Certificate, Process, Reply, free_port, http_client, output_of, tools, until};

const TOKEN: &str = "test-admin";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub struct Kubernetes {
    pub kubeconfig: PathBuf,
    url: String,
    http: reqwest::Client,
    tools: PathBuf,
    processes: [Process; 2],
    _certificate: Certificate,
    dir: TempDir,
}

impl Kubernetes {
    pub async fn start() -> Option<Self> {
        let tools = tools::kubernetes()?;
        let (dir, certificate) = (tempfile::tempdir().unwrap(), Certificate::generate());
        let (cert, key) = (certificate.cert.display(), certificate.key.display());
        let [store, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = Process::spawn(Command::new(tools.join("etcd")).current_dir(&dir).args([
            format!("--listen-client-urls={store}"),
            format!("--advertise-client-urls={store}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ]));
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        fs::write(dir.path().join("tokens.csv"), format!("{TOKEN},admin,1,system:masters"))
            .unwrap();
        let server = Process::spawn(
            Command::new(tools.join("kube-apiserver"))
                .current_dir(&dir)
                .args([
                    format!("--etcd-servers={store}"),
                    format!("--secure-port={port}"),
                    format!("--tls-cert-file={cert}"),
                    format!("--tls-private-key-file={key}"),
                    format!("--service-account-issuer={url}"),
                    format!("--service-account-key-file={cert}"),
                    format!("--service-account-signing-key-file={key}"),
                ])
                .args([
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    "--endpoint-reconciler-type=none",
                    "--service-cluster-ip-range=10.96.0.0/24",
                    "--token-auth-file=tokens.csv",
                    "--authorization-mode=RBAC",
                    "--allow-privileged",
                    // These wait for controllers.
                    "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
                ]),
        );
        let kubeconfig = dir.path().join("kubeconfig");
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": certificate.cert}}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
        });
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let root = reqwest::Certificate::from_pem(&fs::read(&certificate.cert).unwrap()).unwrap();
        let http = http_client().tls_certs_only([root]).build().unwrap();
        let processes = [etcd, server];
        let mut this =
            Self { kubeconfig, url, http, tools, processes, _certificate: certificate, dir };
        until("kube-apiserver", async || {
            assert!(this.processes.iter_mut().all(|process| process.exit_status().is_none()));
            this.request(Method::GET, "/readyz")
                .send()
                .await
                .is_ok_and(|reply| reply.status() == 200)
        })
        .await;
        Some(this)
    }

    /// A program for which this is the only cluster, with kubectl and helm on its path.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", self.tools.display()))
            .env("HOME", self.dir.path())
            .env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// The arguments are split at spaces.
    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        output_of(self.command("kubectl").args(args.split(' ')))
    }

    /// Applies the customer's chart with only the agent and the controller, each in a namespace of its own name.
    pub async fn install_agent_and_controller(&self) {
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/bundle/chart");
        let values = "--set=cluster=east,ingestUrl=http://127.0.0.1,nodeHealthMode=remediate,\
                      metrics.enabled=false,logs.enabled=false,events.enabled=false";
        self.kubectl("create namespace fleetwatch-agent");
        self.apply(&output_of(self.command("helm").args([
            "template",
            "--namespace=fleetwatch-agent",
            chart,
            values,
        ])));
        self.wait_for_crds().await;
    }

    /// `kubectl wait` fails on a CRD that has no conditions yet.
    pub async fn wait_for_crds(&self) {
        let is_established = |crd: &Value| {
            let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
        };
        until("the CRDs to be established", async || {
            self.get(CRDS).await["items"].as_array().unwrap().iter().all(is_established)
        })
        .await;
    }

    /// Puts a pod of the ServiceAccount on the node. Returns a kubeconfig with the token
    /// that the kubelet would give it.
    pub fn kubeconfig_of_pod(&self, namespace: &str, account: &str, node: &str) -> PathBuf {
        let spec = json!({"spec": {"nodeName": node, "serviceAccountName": account}});
        self.kubectl(&format!("run -n {namespace} {node} --image=none --overrides={spec}"));
        let bound = format!("--bound-object-kind=Pod --bound-object-name={node}");
        let token = self.kubectl(&format!("create token -n {namespace} {account} {bound}"));
        let path = self.dir.path().join(format!("{account}-{node}"));
        let mut config: Value =
            serde_json::from_slice(&fs::read(&self.kubeconfig).unwrap()).unwrap();
        config["users"][0]["user"]["token"] = json!(token.trim());
        config["contexts"][0]["context"]["namespace"] = json!(namespace);
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    pub async fn get(&self, path: &str) -> Value {
        Reply::of(self.request(Method::GET, path)).await.json()
    }

    pub async fn create(&self, path: &str, object: Value) {
        Reply::of(self.request(Method::POST, path).json(&object)).await.json();
    }

    /// It may be gone already.
    pub async fn delete(&self, path: &str) {
        self.request(Method::DELETE, path).send().await.unwrap();
    }

    /// YAML or JSON.
    pub fn apply(&self, manifests: &str) {
        let path = self.dir.path().join("manifests");
        fs::write(&path, manifests).unwrap();
        output_of(self.command("kubectl").args(["apply", "--validate=strict", "-f"]).arg(path));
    }

    /// Those of kube-controller-manager that are listed.
    pub fn run_controllers(&self, names: &str) -> Process {
        let mut command = self.command("kube-controller-manager");
        command.args([
            "--leader-elect=false",
            "--secure-port=0",
            &format!("--controllers={names}"),
        ]);
        Process::spawn(command.arg("--kubeconfig").arg(&self.kubeconfig))
    }

    pub async fn set_status(&self, path: &str, status: Value) {
        let request = self.request(Method::PATCH, &format!("{path}/status"));
        let request = request.header("content-type", "application/merge-patch+json");
        Reply::of(request.body(json!({"status": status}).to_string())).await.json();
    }

    /// A strategic merge patch with the token of a kubeconfig. Returns why it was refused, or nothing.
    pub async fn patch_as(&self, kubeconfig: &Path, path: &str, patch: &Value) -> String {
        let config: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
        let request = self.http.patch(format!("{}{path}", self.url)).body(patch.to_string());
        let request = request.bearer_auth(config["users"][0]["user"]["token"].as_str().unwrap());
        // Custom resources take only the plain kind.
        let kind = if path.starts_with("/api/") { "strategic-merge" } else { "merge" };
        let reply = request.header("content-type", format!("application/{kind}-patch+json")).send();
        let reply: Value = reply.await.unwrap().json().await.unwrap();
        reply["message"].as_str().unwrap_or_default().to_owned()
    }

    /// Defines a custom resource with no schema.
    pub async fn define(&self, group: &str, kind: &str, plural: &str, scope: &str) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        self.create(CRDS, definition).await;
        self.wait_for_crds().await;
    }

    pub fn secret(&self, namespace: &str, name: &str, key: &str) -> String {
        self.kubectl(&format!(
            "get secret -n {namespace} {name} -o go-template={{{{.data.{key}|base64decode}}}}"
        ))
    }

    /// Does a kubelet's work for the pods in one namespace, by running their commands on this machine. Never returns.
    pub async fn run_pods(&self, namespace: &str) {
        let pods = format!("/api/v1/namespaces/{namespace}/pods");
        loop {
            let pending = self.get(&format!("{pods}?fieldSelector=status.phase=Pending")).await;
            let has_command = |pod: &&Value| pod["spec"]["containers"][0]["command"].is_array();
            for pod in pending["items"].as_array().unwrap().iter().filter(has_command) {
                let status = self.run(namespace, &pod["spec"]["containers"][0]);
                self.set_status(
                    &format!("{pods}/{}", pod["metadata"]["name"].as_str().unwrap()),
                    status,
                )
                .await;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    fn run(&self, namespace: &str, container: &Value) -> Value {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (variable, log) = (&container["env"][0], self.dir.path().join("termination-log"));
        let source = &variable["valueFrom"]["secretKeyRef"];
        let value = self.secret(namespace, &text(&source["name"]), &text(&source["key"]));
        let mut words = container["command"].as_array().unwrap().iter().map(|word| {
            text(word)
                .replace(&format!("$({})", text(&variable["name"])), &value)
                .replace(&text(&container["terminationMessagePath"]), log.to_str().unwrap())
        });
        let output = self.command(words.next().unwrap()).args(words).output().unwrap();
        let (phase, message) = match output.status.success() {
            true => ("Succeeded", fs::read_to_string(log).unwrap()),
            false => ("Failed", String::from_utf8(output.stderr).unwrap()),
        };
        let state = json!({"terminated": {"exitCode": output.status.code(), "message": message}});
        json!({"phase": phase, "containerStatuses": [{"name": container["name"], "state": state}]})
    }
}
