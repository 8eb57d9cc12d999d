//! The default install beside a stock kube-prometheus-stack, with a real vmagent and real agents.

use std::process::Command;

use harness::{GpuNode, Process, Reply, eventually, free_port, http_client, tools, until};
use model::time::{self, now_ms};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::assert_has;
use super::customer::{Customer, EXPORTER_IMAGE, SHIPPERS, container};

const GPU_METRICS: &str = r#"DCGM_FI_DEV_MEM_CLOCK{gpu="0",namespace="research",pod="secret-0",container="secret",dra_claim_name="secret-0-gpu"} 1
DCGM_FI_DEV_MEM_CLOCK{gpu="1",namespace="shown",pod="trainer-0"} 1
"#;
const KUBE_STATE: &str = r#"kube_node_status_condition{node="gpu-1",condition="Ready",status="true"} 1
kube_node_status_condition{node="gpu-1",condition="Ready",status="false"} 0
kube_node_status_condition{node="gpu-2",condition="Ready",status="true"} 1
kube_node_status_condition{node="gpu-2",condition="Ready",status="false"} 0
kube_node_status_capacity{node="gpu-1",resource="nvidia_com_gpu"} 1
kube_node_status_capacity{node="gpu-2",resource="nvidia_com_gpu"} 1
kube_pod_info{namespace="research",pod="secret-0",node="gpu-1"} 1
kube_deployment_created{namespace="research",deployment="secret"} 1
kube_persistentvolume_claim_ref{name="data-secret-0",claim_namespace="research"} 1
kube_pod_info{namespace="shown",pod="trainer-0",node="gpu-1"} 1
"#;

#[tokio::test]
async fn verify_passes_only_once_a_fault_on_every_node_would_page() {
    let Some(customer) = Customer::start("127.0.0.1").await else { return };
    let (kubernetes, server) = (&customer.kubernetes, &customer.server);
    customer.add_gpu_node("gpu-2").await;
    let prometheus = [
        "quay.io/prometheus/prometheus:v3.5.0",
        "quay.io/prometheus-operator/prometheus-config-reloader:v0.85.0",
    ];
    customer.runs("statefulsets", "monitoring", "prometheus", &prometheus).await;
    let selector = json!({"matchLabels": {"app.kubernetes.io/name": "kube-state-metrics"}});
    let policy = json!({"metadata": {"name": "state"}, "spec": {"podSelector": selector, "policyTypes": ["Egress", "Ingress"]}});
    kubernetes
        .create("/apis/networking.k8s.io/v1/namespaces/monitoring/networkpolicies", policy)
        .await;
    let job =
        json!({"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": "1"}}});
    customer.add_ready_pod("research", "secret-0", "gpu-1", job).await;
    customer.set("WORKLOAD_NAMESPACES", "shown");
    customer.set("GPU_SCRAPE_INTERVAL", "1s");
    assert_has(&customer.script("").await.unwrap(), "GPU pods run in research.");
    let ours = kubernetes
        .get("/apis/networking.k8s.io/v1/namespaces/monitoring/networkpolicies/fleetwatch-state")
        .await;
    assert_eq!(ours["spec"]["podSelector"], selector);

    let _vmagent = customer.run_vmagent().await;
    let series = async |query: &str| {
        let reply = server.api.get_with("/prometheus/api/v1/query", &[("query", query)]).await;
        reply.json()["data"]["result"].as_array().unwrap().clone()
    };
    until("both jobs' scrapes", async || series("count_over_time(up[5m]) >= 3").await.len() >= 2)
        .await;
    let labels = ["cluster", "gpu", "kubernetes_node", "namespace", "pod"];
    let mut found = Vec::from_iter(
        (series("DCGM_FI_DEV_MEM_CLOCK or kube_pod_info").await.iter())
            .map(|one| labels.map(|name| one["metric"][name].as_str().unwrap_or("-")).join(" ")),
    );
    found.sort();
    assert_eq!(
        found,
        ["4096 - - shown trainer-0", "4096 0 gpu-1 - -", "4096 1 gpu-1 shown trainer-0"]
    );
    let all = json!(series(r#"{__name__=~".+"}"#).await).to_string();
    assert!(!all.contains("secret") && !all.contains("research"), "{all}");

    let nodes = ["gpu-1", "gpu-2"].map(|name| GpuNode::running(name, 1, 0));
    let _first = customer.run_agent(&nodes[0]).await;
    let coverage = async |id: &str| {
        let status = server.api.get("/api/clusters/4096/status").await;
        status["coverage"]["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["id"] == id)
            .unwrap()
            .clone()
    };
    until("the first agent", async || {
        coverage("kernel_log").await["covered"] == 1 && coverage("boots").await["covered"] == 1
    })
    .await;
    customer.add_gpu_node("gpu-3").await;
    let report = customer.script("--verify --wait 1").await.unwrap_err();
    kubernetes.kubectl("delete node gpu-3");
    for source in ["GPU metrics", "node metrics", "kernel lines"] {
        assert_has(&report, &format!("{source}: from 1 of 3 nodes, and not from gpu-2, gpu-3"));
    }
    assert_has(
        &report,
        "Kubernetes state: from 2 of 3 nodes, and not from gpu-3\nevents: not arriving",
    );
    assert_has(&report, "pod logs: fleetwatch-logs is not ready on gpu-1 gpu-2 gpu-3");
    for node in ["gpu-1", "gpu-2"] {
        customer
            .add_ready_pod(SHIPPERS, &format!("fleetwatch-logs-{node}"), node, container())
            .await;
    }

    let _second = customer.run_agent(&nodes[1]).await;
    customer.ship_node_events().await;
    assert_has(&customer.script("--verify").await.unwrap_err(), "would not page: no receiver");
    let on_call = server.on_call().await;
    let silence = json!({"matchers": ["cluster=4096", "node=gpu-2"], "ends_at": time::format(now_ms() + time::HOUR_MS), "comment": "setting up"});
    let silence = server.api.post("/api/silences", silence).await;
    assert_has(
        server.api.get("/api/clusters/4096/status").await["why_not_paged"].as_str().unwrap(),
        "on gpu-2, a silence",
    );
    server
        .api
        .call(reqwest::Method::DELETE, &format!("/api/silences/{}", silence["id"]), None)
        .await;
    assert_has(&customer.script("--verify").await.unwrap(), "A fault on any GPU node would page.");
    nodes[1].log_xid(0, 79);
    let is_paged = || {
        on_call
            .received()
            .iter()
            .flat_map(|it| it.firing_alerts())
            .any(|it| it["labels"]["node"] == "gpu-2")
    };
    until("the page", async || is_paged()).await;

    // The operator must see a CRD that came after it, and the exporter's own ServiceMonitor replaces our job.
    let operator = format!(
        "get deployment -n {SHIPPERS} fleetwatch-operator -o jsonpath={{.spec.template.metadata}}"
    );
    let before = kubernetes.kubectl(&operator);
    kubernetes
        .define("monitoring.coreos.com", "ServiceMonitor", "servicemonitors", "Namespaced")
        .await;
    let monitor = json!({"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor", "metadata": {"name": "nvidia-dcgm-exporter"}});
    kubernetes
        .create("/apis/monitoring.coreos.com/v1/namespaces/gpu-operator/servicemonitors", monitor)
        .await;
    customer.script("").await.unwrap();
    assert_ne!(kubernetes.kubectl(&operator), before);
    assert_eq!(customer.vmagent().await["inlineScrapeConfig"], Value::Null);
}

impl Customer {
    /// As the operator would run the VMAgent. kube-state-metrics is scraped without `honor_labels`, as by its own chart.
    async fn run_vmagent(&self) -> Process {
        let (exporter, state) = (serve(GPU_METRICS).await, serve(KUBE_STATE).await);
        for (namespace, name, image) in [
            ("gpu-operator", "gpu-1", EXPORTER_IMAGE),
            ("gpu-operator", "not-an-exporter", "example.com/device-plugin:1"),
            ("research", "not-listed", EXPORTER_IMAGE),
        ] {
            let container =
                json!({"name": "main", "image": image, "ports": [{"containerPort": exporter}]});
            self.add_ready_pod(namespace, name, name, container).await;
        }
        let spec = self.vmagent().await;
        let mut jobs: Vec<Value> =
            serde_saphyr::from_str(spec["inlineScrapeConfig"].as_str().unwrap()).unwrap();
        jobs[0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = json!(self.kubernetes.kubeconfig);
        let labels = json!({"namespace": "monitoring", "pod": "kube-state-metrics-0", "__meta_kubernetes_pod_name": "kube-state-metrics-0",
                            "__meta_kubernetes_pod_node_name": "cpu-1"});
        let targets = json!([{"targets": [format!("127.0.0.1:{state}")], "labels": labels}]);
        let template = &spec["serviceScrapeRelabelTemplate"];
        jobs.push(json!({"job_name": "state", "scrape_interval": "1s", "static_configs": targets, "relabel_configs": template}));
        let scrape =
            json!({"global": {"external_labels": spec["externalLabels"]}, "scrape_configs": jobs});
        let remote = &spec["remoteWrite"][0];
        let file = |name, content: &Value| self.server.write_file(name, content.to_string());
        let extra = spec["extraArgs"].as_object().unwrap().iter();
        Process::spawn(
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
                .args(extra.map(|(name, value)| format!("-{name}={}", value.as_str().unwrap()))),
        )
    }

    /// As the Collector's k8sobjects receiver would.
    async fn ship_node_events(&self) {
        let event = eventually("the script's event", async || {
            self.kubernetes.get("/api/v1/events?fieldSelector=involvedObject.kind=Node").await["items"].get(0).cloned()
        });
        let mut event = event.await;
        (event["kind"], event["apiVersion"]) = (json!("Event"), json!("v1"));
        let record = json!({"body": any_value(&json!({"type": "ADDED", "object": event}))});
        let body = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]});
        let push =
            http_client().build().unwrap().post(format!("{}/v1/logs", self.server.ingest_url));
        assert_eq!(Reply::of(push.bearer_auth(self.token()).json(&body)).await.status, 200);
    }
}

fn any_value(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let values =
                map.iter().map(|(key, value)| json!({"key": key, "value": any_value(value)}));
            json!({"kvlistValue": {"values": Vec::from_iter(values)}})
        }
        Value::String(text) => json!({"stringValue": text}),
        Value::Number(number) => json!({"intValue": number}),
        _ => json!({}),
    }
}

async fn serve(metrics: &'static str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read(&mut [0; 4096]).await;
            let _ = stream.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{metrics}").as_bytes()).await;
        }
    });
    port
}
