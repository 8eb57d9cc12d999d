//! One cluster's life with `install.sh`, against a real API server and a real gateway.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use harness::{Process, Reply, Server, eventually, free_port, http_client, tools};
use model::time::now_ms;
use serde_json::{Value, json};
use simulator::{LogLine, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::{assert_has, in_repository};
use harness::Kubernetes;

const SHIPPERS: &str = "fleetwatch-shippers";
const VMAGENTS: &str = "/apis/operator.victoriametrics.com/v1beta1/namespaces";
const EXPORTER_IMAGE: &str = "nvcr.io/nvidia/k8s/dcgm-exporter:4.2.3";

struct Customer {
    kubernetes: Kubernetes,
    server: Server,
    bundle: PathBuf,
}

#[tokio::test]
async fn the_script_installs_verifies_changes_and_removes_only_its_own() {
    let Some(kubernetes) = Kubernetes::start().await else { return };
    let server = Server::start().await;
    // All digits, which YAML would take for a number.
    server.register("4096", "acme", "127.0.0.9").await;
    let bundle = server.data_dir().with_file_name("bundle");
    let output = bundle.to_str().unwrap();
    server.cli(&[
        "cluster",
        "bundle",
        "4096",
        "--ingest-url",
        &server.ingest_url,
        "--output",
        output,
    ]);
    let customer = Customer { kubernetes, server, bundle };
    customer.set("OPERATOR_REPOSITORY", "");
    customer.set("OPERATOR_CHART", in_repository("tests/deploy/fake-operator").to_str().unwrap());
    customer.set("NAMESPACES", "gpu-operator");
    customer.set("GPU_SCRAPE_INTERVAL", "1s");

    customer.has_a_gpu_cluster().await;
    customer.is_stopped_before_any_shipper_is_installed().await;
    customer.installs_twice().await;
    customer.ships_only_listed_namespaces().await;
    customer.scrapes_with_a_real_vmagent().await;
    customer.verifies().await;
    customer.hands_over_to_its_own_shippers().await;
    customer.uninstalls().await;
}

impl Customer {
    async fn has_a_gpu_cluster(&self) {
        let node =
            json!({"metadata": {"name": "gpu-1", "labels": {"nvidia.com/gpu.present": "true"}}});
        self.kubernetes.create("/api/v1/nodes", node).await;
        let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
        let class = json!({"metadata": {"name": "fast", "annotations": default}, "provisioner": "example.com/disk"});
        self.kubernetes.create("/apis/storage.k8s.io/v1/storageclasses", class).await;
        for name in ["gpu-operator", "research"] {
            self.kubernetes.create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
        }
        self.runs("daemonsets", "gpu-operator", "dcgm", &[EXPORTER_IMAGE]).await;
        self.runs("daemonsets", "research", "hosts", &["quay.io/prometheus/node-exporter:v1.9.1"])
            .await;
    }

    async fn is_stopped_before_any_shipper_is_installed(&self) {
        self.set("GPU_VENDOR", "amd");
        assert_has(&self.script("").await.unwrap_err(), "labelled as having NVIDIA GPUs");
        self.set("GPU_VENDOR", "nvidia");

        let plan = self.script("--dry-run").await.unwrap();
        assert_has(&plan, "Found dcgm-exporter: gpu-operator/dcgm");
        assert_has(&plan, "research is not in NAMESPACES");
        assert_has(&plan, "found no kube-state-metrics");
        assert_has(&plan, "kind: VMAgent");
        assert!(!plan.contains(&self.token()));
        assert_eq!(self.made(), [""; 0]);

        assert_has(
            &self.script("").await.unwrap_err(),
            "127.0.0.1 is not on this cluster's allowlist",
        );
        assert_eq!(self.made(), ["namespace/fleetwatch-shippers", "secret/fleetwatch-probe"]);
        self.server.cli(&["cluster", "allow", "4096", "127.0.0.1"]);
        self.server.api.patch("/api/clusters/4096", json!({"require_token": true})).await;
    }

    async fn installs_twice(&self) {
        assert_has(&self.script("").await.unwrap(), "127.0.0.1 is allowlisted");
        let versions = "get vmagents,daemonsets,deployments,configmaps,secrets,pvc -A -l fleetwatch/revision \
                        -o custom-columns=:.kind,:.metadata.name,:.metadata.uid,:.metadata.generation";
        let first = self.kubernetes.kubectl(versions);
        assert_eq!(first.trim().lines().count(), 9, "{first}");
        self.script("").await.unwrap();
        assert_eq!(self.kubernetes.kubectl(versions), first);
        assert_eq!(self.kubernetes.secret(SHIPPERS, "fleetwatch-token", "token"), self.token());

        let account = format!("--as=system:serviceaccount:{SHIPPERS}:fleetwatch-events");
        self.kubernetes
            .kubectl(&format!("get events -A --field-selector=involvedObject.kind=Node {account}"));
        let secrets = self
            .kubernetes
            .command("kubectl")
            .args(["get", "secrets", "-A", &account])
            .output()
            .unwrap();
        assert_has(&String::from_utf8_lossy(&secrets.stderr), "forbidden");

        self.set("CLUSTER", "another");
        assert_has(&self.script("--uninstall").await.unwrap_err(), "ships as 4096");
        self.set("CLUSTER", "4096");
    }

    async fn ships_only_listed_namespaces(&self) {
        let listed = ["gpu-operator", SHIPPERS, "dmesg-logging"];
        let [logs, events] = [self.collector("logs").await, self.collector("events").await];
        let globs = listed.map(|name| format!("/var/log/pods/{name}_*/*/*.log"));
        assert_eq!(logs["receivers"]["filelog"]["include"], json!(globs));
        let differs =
            listed.map(|name| format!(r#"resource.attributes["k8s.namespace.name"] != "{name}""#));
        assert_eq!(
            logs["processors"]["filter"]["logs"]["log_record"],
            json!([differs.join(" and ")])
        );
        assert_eq!(events["receivers"]["k8sobjects"]["objects"][0]["namespaces"], json!(listed));
        for config in [logs, events] {
            assert_eq!(config["service"]["pipelines"]["logs"]["processors"][1], "filter");
            assert_eq!(config["processors"]["resource"]["attributes"][0]["value"], "4096");
            assert_eq!(config["exporters"]["otlphttp"]["endpoint"], self.server.ingest_url);
        }
    }

    /// Runs vmagent as the operator would run the VMAgent, with exporters that it must find through the API server.
    async fn scrapes_with_a_real_vmagent(&self) {
        let exporter = serve_gpu_metrics().await;
        for (namespace, node, image) in [
            ("gpu-operator", "gpu-1", EXPORTER_IMAGE),
            ("gpu-operator", "not-an-exporter", "example.com/device-plugin:1"),
            ("research", "not-listed", EXPORTER_IMAGE),
        ] {
            let containers =
                json!([{"name": "main", "image": image, "ports": [{"containerPort": exporter}]}]);
            let pod = json!({"metadata": {"name": node}, "spec": {"nodeName": node, "containers": containers}});
            let pods = format!("/api/v1/namespaces/{namespace}/pods");
            self.kubernetes.create(&pods, pod).await;
            let running = json!({"phase": "Running", "podIP": "127.0.0.1"});
            self.kubernetes.set_status(&format!("{pods}/{node}"), running).await;
        }
        let spec = &self
            .kubernetes
            .get(&format!("{VMAGENTS}/{SHIPPERS}/vmagents/fleetwatch"))
            .await["spec"];
        let mut jobs: Vec<Value> =
            serde_saphyr::from_str(spec["inlineScrapeConfig"].as_str().unwrap()).unwrap();
        jobs[0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = json!(self.kubernetes.kubeconfig);
        let targets = json!([{"targets": [format!("127.0.0.1:{exporter}")]}]);
        jobs.push(json!({"job_name": "service-monitor", "scrape_interval": "1s", "static_configs": targets}));
        let scrape =
            json!({"global": {"external_labels": spec["externalLabels"]}, "scrape_configs": jobs});
        let remote = &spec["remoteWrite"][0];
        let file = |name, content: &Value| self.server.write_file(name, content.to_string());
        let extra = spec["extraArgs"].as_object().unwrap();
        let _vmagent = Process::spawn(
            Command::new(tools::program("vmagent"))
                .args([
                    format!("-httpListenAddr=127.0.0.1:{}", free_port()),
                    format!("-promscrape.config={}", file("scrape.yaml", &scrape)),
                    format!("-remoteWrite.url={}", remote["url"].as_str().unwrap()),
                    format!("-remoteWrite.bearerToken={}", self.token()),
                    format!(
                        "-remoteWrite.urlRelabelConfig={}",
                        file("relabel.yaml", &remote["inlineUrlRelabelConfig"])
                    ),
                    format!(
                        "-remoteWrite.tmpDataPath={}",
                        self.bundle.with_file_name("queue").display()
                    ),
                ])
                .args(
                    extra
                        .iter()
                        .map(|(name, value)| format!("-{name}={}", value.as_str().unwrap())),
                ),
        );
        let series = async |query| {
            let reply =
                self.server.api.get_with("/prometheus/api/v1/query", &[("query", query)]).await;
            reply.json()["data"]["result"].as_array().unwrap().clone()
        };
        let scraped = "count_over_time(up[5m]) >= 3";
        eventually("both jobs' scrapes", async || (series(scraped).await.len() >= 2).then_some(()))
            .await;
        let gpus = series("DCGM_FI_DEV_GPU_TEMP").await;
        let labels = ["customer", "cluster", "job", "kubernetes_node", "pod"];
        let found: Vec<_> =
            gpus.iter().map(|gpu| labels.map(|name| gpu["metric"][name].as_str())).collect();
        assert_eq!(found, [["acme", "4096", "gpu-metrics", "gpu-1", "trainer-0"].map(Some)]);
    }

    async fn verifies(&self) {
        let report = self.script("--verify --wait 5").await.unwrap_err();
        assert_has(&report, "logs: never arrived");
        assert_has(&report, "events: never arrived");

        let line = Request::logs(
            "4096",
            &[LogLine::pod("gpu-1", "gpu-operator", "dcgm", now_ms(), "ready")],
        );
        let push =
            http_client().build().unwrap().post(format!("{}{}", self.server.ingest_url, line.path));
        let push = push.header("content-encoding", line.content_encoding.unwrap_or("identity"));
        assert_eq!(Reply::of(push.bearer_auth(self.token()).body(line.body)).await.status, 200);
        // Under load, the last scrape may by now be too long ago.
        let sample =
            Request::metrics("4096", &[simulator::series("up", &[], &[(now_ms(), 1.0)])]).unwrap();
        let push = http_client()
            .build()
            .unwrap()
            .post(format!("{}{}", self.server.ingest_url, sample.path));
        assert_eq!(Reply::of(push.bearer_auth(self.token()).body(sample.body)).await.status, 204);
        self.set("EVENTS", "off");
        let report = self.script("--verify").await.unwrap();
        assert_has(&report, "metrics: arriving");
        assert_has(&report, "logs: arriving");
    }

    async fn hands_over_to_its_own_shippers(&self) {
        let images = [
            "quay.io/prometheus/prometheus:v3.5.0",
            "quay.io/prometheus-operator/prometheus-config-reloader:v0.85.0",
        ];
        self.runs("statefulsets", "research", "prometheus", &images).await;
        self.runs(
            "daemonsets",
            "research",
            "collector",
            &["otel/opentelemetry-collector-k8s:0.136.0"],
        )
        .await;
        let theirs = json!({"apiVersion": "operator.victoriametrics.com/v1beta1", "kind": "VMAgent", "metadata": {"name": "theirs"}});
        self.kubernetes.create(&format!("{VMAGENTS}/research/vmagents"), theirs).await;
        self.set("METRICS", "existing");
        self.set("KERNEL_LOGS", "off");
        let printed = self.script("").await.unwrap();
        assert_has(&printed, "# kube-prometheus-stack: add to");
        assert_has(&printed, "Keeping the VictoriaMetrics operator, since VMAgent/theirs");
        // LOGS is still `auto`, and a shipper that runs is not taken away.
        assert!(!printed.contains("# OpenTelemetry Collector"));
        let workloads = self
            .kubernetes
            .kubectl("get vmagents,daemonsets,deployments -A -l fleetwatch/revision -o name");
        assert_eq!(workloads, "daemonset.apps/fleetwatch-logs\n");
        let logs = self.collector("logs").await;
        assert!(!logs.to_string().contains("dmesg-logging"));
        self.kubernetes.kubectl("delete vmagent -n research theirs");
    }

    async fn uninstalls(&self) {
        let notes = json!({"metadata": {"name": "notes"}});
        self.kubernetes.create("/api/v1/namespaces/dmesg-logging/configmaps", notes).await;
        let before = self.made();
        assert_has(&self.script("--uninstall --dry-run").await.unwrap(), "fleetwatch-logs");
        assert_eq!(self.made(), before);

        assert_has(
            &self.script("--uninstall").await.unwrap(),
            "Keeping the namespace dmesg-logging",
        );
        assert_eq!(self.made(), ["namespace/dmesg-logging", "namespace/fleetwatch-shippers"]);
        let deleted = self
            .kubernetes
            .kubectl("get namespaces --field-selector=status.phase=Terminating -o name");
        assert_eq!(deleted, "namespace/fleetwatch-shippers\n");
        let left = self.kubernetes.kubectl("get crds,daemonsets -A -o name");
        assert_eq!(left, "daemonset.apps/dcgm\ndaemonset.apps/collector\ndaemonset.apps/hosts\n");

        // With nothing of ours left, `auto` finds the cluster's shippers.
        self.set("METRICS", "auto");
        let plan = self.script("--dry-run").await.unwrap();
        assert_has(&plan, "# kube-prometheus-stack: add to");
        assert_has(&plan, "# OpenTelemetry Collector, pod logs");
        assert!(!plan.contains("kind:"), "{plan}");
    }

    /// All that it prints, as an error if it fails.
    async fn script(&self, args: &str) -> Result<String, String> {
        let mut script = Process::spawn(
            self.kubernetes.command(self.bundle.join("install.sh")).args(args.split_whitespace()),
        );
        let status = tokio::select! {
            status = script.wait() => status,
            () = self.kubernetes.run_pods(SHIPPERS) => unreachable!(),
        };
        if status.success() { Ok(script.output()) } else { Err(script.output()) }
    }

    fn setting(&self, name: &str) -> (String, String) {
        let settings = fs::read_to_string(self.bundle.join("fleetwatch.conf")).unwrap();
        let value =
            settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap();
        (value.to_owned(), settings)
    }

    fn token(&self) -> String {
        self.setting("TOKEN").0
    }

    fn set(&self, name: &str, value: &str) {
        let (old, settings) = self.setting(name);
        let settings =
            settings.replace(&format!("\n{name}={old}\n"), &format!("\n{name}={value}\n"));
        fs::write(self.bundle.join("fleetwatch.conf"), settings).unwrap();
    }

    fn made(&self) -> Vec<String> {
        let kinds = "namespaces,secrets,configmaps,pods,pvc,serviceaccounts,daemonsets,deployments,networkpolicies,\
                     clusterroles,clusterrolebindings";
        let ours = "app.kubernetes.io/managed-by=fleetwatch-install";
        self.kubernetes
            .kubectl(&format!("get {kinds} -A -l {ours} -o name"))
            .lines()
            .map(str::to_owned)
            .collect()
    }

    async fn collector(&self, name: &str) -> Value {
        let map = self
            .kubernetes
            .get(&format!("/api/v1/namespaces/{SHIPPERS}/configmaps/fleetwatch-{name}"))
            .await;
        serde_saphyr::from_str(map["data"]["config.yaml"].as_str().unwrap()).unwrap()
    }

    async fn runs(&self, kind: &str, namespace: &str, name: &str, images: &[&str]) {
        let containers = images
            .iter()
            .enumerate()
            .map(|(index, image)| json!({"name": format!("c{index}"), "image": image}));
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers.collect::<Vec<_>>()}});
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
        let workload = json!({"metadata": {"name": name}, "spec": spec});
        self.kubernetes
            .create(&format!("/apis/apps/v1/namespaces/{namespace}/{kind}"), workload)
            .await;
    }
}

async fn serve_gpu_metrics() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read(&mut [0; 4096]).await;
            let page =
                "HTTP/1.0 200 OK\r\n\r\nDCGM_FI_DEV_GPU_TEMP{gpu=\"0\",pod=\"trainer-0\"} 61\n";
            let _ = stream.write_all(page.as_bytes()).await;
        }
    });
    port
}
