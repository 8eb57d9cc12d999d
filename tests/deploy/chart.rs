//! The Helm chart, installed on a real API server.

use serde_json::{Value, json};

use super::{assert_has, assert_server_takes, in_repository, output_of};
use harness::Kubernetes;

const REQUIRED: &str = "image.repository=registry.example.com/fleetwatch,kafka.brokers=kafka:9092,\
                        externalUrl=https://fleet.example.com,ingestUrl=https://ingest.example.com";

#[tokio::test]
async fn the_chart_installs_under_restricted_pod_security_and_upgrades_with_every_option() {
    let Some(kubernetes) = Kubernetes::start().await else { return };
    let restricted = json!({"pod-security.kubernetes.io/warn": "restricted"});
    kubernetes
        .create("/api/v1/namespaces", json!({"metadata": {"name": "ops", "labels": restricted}}))
        .await;
    let helm = |args: &[&str]| {
        let mut helm = kubernetes.command("helm");
        helm.args(["upgrade", "--install", "--namespace=ops", "fleetwatch"]);
        let output = helm.arg(in_repository("deploy/helm/fleetwatch")).args(args).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    assert_has(&helm(&[]).1, "set ");
    assert_has(
        &helm(&["--set", REQUIRED, "--set=ingest.service.type=ClusterIP"]).1,
        "ingest.trustedProxies",
    );

    let (installed, errors) = helm(&["--set", REQUIRED]);
    assert!(installed, "{errors}");
    let ingest = kubernetes.get("/api/v1/namespaces/ops/services/fleetwatch-ingest").await;
    assert_eq!(ingest["spec"]["externalTrafficPolicy"], "Local");

    for kind in ["PodMonitor", "PrometheusRule"] {
        kubernetes
            .define(
                "monitoring.coreos.com",
                kind,
                &format!("{}s", kind.to_lowercase()),
                "Namespaced",
            )
            .await;
    }
    let everything = in_repository("tests/deploy/chart-values.yaml");
    let (upgraded, errors) = helm(&["--set", REQUIRED, "--values", everything.to_str().unwrap()]);
    assert!(upgraded, "{errors}");
    // Helm passes over misspelt fields and pod security warnings, and this does not.
    let manifest = kubernetes.kubeconfig.with_file_name("manifest.yaml");
    let rendered = output_of(kubernetes.command("helm").args([
        "get",
        "manifest",
        "--namespace=ops",
        "fleetwatch",
    ]));
    std::fs::write(&manifest, rendered.replace("\n  name: fleetwatch", "\n  name: copy")).unwrap();
    let strictly = "create --namespace=ops --dry-run=server --validate=strict --warnings-as-errors";
    kubernetes.kubectl(&format!("{strictly} -f {}", manifest.display()));

    let deployments = kubernetes.get("/apis/apps/v1/namespaces/ops/deployments").await;
    let deployments = deployments["items"].as_array().unwrap();
    assert_eq!(deployments.len(), 5);
    for deployment in deployments {
        let name = deployment["metadata"]["name"].as_str().unwrap();
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let variables =
            container["env"].as_array().unwrap().iter().map(|env| env["name"].as_str().unwrap());
        assert_server_takes(container["args"].as_array().unwrap(), variables);
        let budget = kubernetes
            .get(&format!("/apis/policy/v1/namespaces/ops/poddisruptionbudgets/{name}"))
            .await;
        assert_eq!(budget["spec"]["selector"], deployment["spec"]["selector"]);
        let needs_database = container["readinessProbe"]["httpGet"]["path"] == "/readyz";
        assert_eq!(needs_database, name != "fleetwatch-gateway");
    }
    let rules = kubernetes
        .get("/apis/monitoring.coreos.com/v1/namespaces/ops/prometheusrules/fleetwatch")
        .await;
    let alerts = std::fs::read_to_string(in_repository("deploy/monitoring/alerts.yaml")).unwrap();
    assert_eq!(rules["spec"], serde_saphyr::from_str::<Value>(&alerts).unwrap());
}
