//! `install.sh --take-over`, and the way from `remediate` back to `detect`.

use std::fs;
use std::process::Command;

use harness::{GpuNode, Process, built_program, eventually, until};
use serde_json::{Value, json};

use super::customer::{Customer, SHIPPERS, container, variables, workload};
use super::{assert_has, output_of};

const CONTROLLER: &str = "fleetwatch-remediator";
const OLD_SETTINGS: &str = "# Ours\r\nCUSTOMER=acme\r\nINSTALL_EVENTS=No\r\nDRAIN_POLICY=\"askApproval\"\r\nEXPECTED_GPUS=1\r\n\
                            LOG_NAMESPACES=kube-system, teleport\r\nRDMA_INTERFACES=\r\nOTEL_LOGS_CHART_VERSION=0.131.0\r\n";

#[tokio::test]
async fn the_old_parts_go_only_once_ours_work_and_a_condition_never_has_two_writers() {
    let Some(customer) = Customer::start("127.0.0.1").await else { return };
    let kubernetes = &customer.kubernetes;
    customer.has_the_old_install().await;
    let file = customer.server.write_file("trainy-telemetry.conf", OLD_SETTINGS);
    let take_over = async |more| customer.script(&format!("--take-over {file} {more}")).await;
    let is_passive = async || {
        customer.config_map(SHIPPERS, "fleetwatch-agent").await["INSTALL_NODE_HEALTH"] == "false"
            && !customer.made("deployments").contains(&CONTROLLER.to_owned())
    };
    let releases =
        || output_of(kubernetes.command("helm").args(["list", "--all-namespaces", "--short"]));

    assert_has(&customer.script("").await.unwrap(), "trainy-npd writes the node conditions");
    assert!(is_passive().await);
    kubernetes.kubectl("taint node gpu-1 trainy.ai/node-state=repair:NoSchedule");
    assert_has(&take_over("").await.unwrap_err(), "still repairing gpu-1");
    kubernetes.kubectl("taint node gpu-1 trainy.ai/node-state-");
    customer.set("LOGS", "off");
    assert_has(&take_over("").await.unwrap_err(), "nothing would replace otel-central");
    customer.set("LOGS", "auto");
    let stale =
        customer.server.write_file("stale.conf", "CUSTOMER=acme\nNODE_HEALTH_NAMESPACE=health\n");
    assert_has(
        &customer.script(&format!("--take-over {stale}")).await.unwrap_err(),
        "runs in trainy-system",
    );
    customer.runs("deployments", "monitoring", "state", &["kube-state-metrics:2"]).await;
    let settings = customer.settings();
    assert_has(&take_over("--dry-run").await.unwrap(), "NODE_HEALTH_MODE=remediate");
    assert_eq!(customer.settings(), settings);

    assert_has(&take_over("--wait 1").await.unwrap_err(), "trainy-system/trainy-npd keeps running");
    assert!(is_passive().await && releases().contains("trainy-remediation"));
    let node = GpuNode::running("gpu-1", 1, 0);
    let agent = customer.run_agent(&node).await;
    until("the agent", async || {
        customer.server.api.get("/api/clusters/4096/status").await["coverage"]["agents"] == 1
    })
    .await;
    assert_has(&take_over("--wait 3").await.unwrap_err(), "pods of trainy-remediation still run");
    assert!(is_passive().await && releases().contains("otel-central"));

    kubernetes.kubectl("delete pod -n trainy-system trainy-npd-1");
    take_over("").await.unwrap();
    assert_eq!(releases(), "fleetwatch-operator\n");
    let left = kubernetes
        .kubectl("get vmagents,daemonsets -A -o custom-columns=:.metadata.name --no-headers");
    assert_eq!(left, "fleetwatch\nfleetwatch-agent\nfleetwatch-logs\n");
    let settings = customer.config_map(SHIPPERS, "fleetwatch-agent").await;
    assert_eq!([&settings["INSTALL_NODE_HEALTH"], &settings["EXPECTED_GPUS"]], ["true", "1"]);
    assert_has(&customer.settings(), "\nNAMESPACES=kube-system, teleport\n");
    let logs = customer.config_map(SHIPPERS, "fleetwatch-logs").await.to_string();
    assert!(logs.contains("teleport") && !logs.contains("monitoring"), "{logs}");
    assert_has(
        &customer.vmagent().await["serviceScrapeNamespaceSelector"].to_string(),
        "monitoring",
    );
    drop(agent);

    customer.lets_go_of_its_nodes().await;
}

impl Customer {
    async fn has_the_old_install(&self) {
        let of_kind = |kind: &str, name| {
            let mut object = workload(name, &["none"]);
            (object["apiVersion"], object["kind"]) = (json!("apps/v1"), json!(kind));
            format!("---\n{object}\n")
        };
        let install = |namespace, release, chart: &std::path::Path| {
            output_of(
                self.kubernetes
                    .command("helm")
                    .args(["install", "--create-namespace", "-n", namespace, release])
                    .arg(chart),
            )
        };
        let checks = of_kind("DaemonSet", "trainy-npd")
            + &of_kind("Deployment", "trainy-remediation-trainy-remediation");
        for (namespace, release, manifests) in [
            ("trainy-system", "trainy-remediation", checks),
            ("otel-collector", "otel-central", of_kind("DaemonSet", "otel-central-agent")),
        ] {
            let chart = self.bundle.with_file_name(release);
            fs::create_dir_all(chart.join("templates")).unwrap();
            fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: old, version: 1.0.0}")
                .unwrap();
            fs::write(chart.join("templates/all.yaml"), manifests).unwrap();
            install(namespace, release, &chart);
        }
        install("vm-operator", "victoria-metrics-operator", &self.operator_chart);
        self.kubernetes.wait_for_crds().await;
        self.kubernetes.apply(
            "---\n{apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAgent, metadata: {name: vmagent-acme, namespace: vm-operator}}",
        );
        self.add_namespace("dmesg-logging").await;
        self.runs("daemonsets", "dmesg-logging", "dmesg", &["ubuntu:22.04"]).await;
        self.add_ready_pod("trainy-system", "trainy-npd-1", "gpu-1", container()).await;
    }

    /// The real controller, with the chart's settings and rights, cordons a node and is then turned off.
    async fn lets_go_of_its_nodes(&self) {
        let credentials = self.kubernetes.kubeconfig_of_pod(CONTROLLER, CONTROLLER, "elsewhere");
        let start = |settings: &Value| {
            let mut command = Command::new(built_program(CONTROLLER));
            command.env_clear().envs(variables(settings)).env("LEASE_SECONDS", "3");
            Process::spawn(command.args(["run", "--kubeconfig"]).arg(&credentials))
        };
        let mut controller = start(&self.config_map(CONTROLLER, CONTROLLER).await);
        let fault = json!([{"type": "Ready", "status": "True"}, {"type": "trainy.ai/GpuBus", "status": "True"}]);
        self.kubernetes.set_status("/api/v1/nodes/gpu-1", json!({"conditions": fault})).await;
        let is_tainted = async || {
            self.kubernetes.get("/api/v1/nodes/gpu-1").await["spec"]
                .to_string()
                .contains("trainy.ai/node-state")
        };
        until("the taint", is_tainted).await;

        self.set("NODE_HEALTH_MODE", "detect");
        let restart = async {
            let settings = eventually("the new mode", async || {
                Some(self.config_map(CONTROLLER, CONTROLLER).await)
                    .filter(|it| it["NODE_HEALTH_MODE"] == "detect")
            });
            let settings = settings.await;
            controller.stop().await;
            start(&settings)
        };
        let (printed, _controller) = tokio::join!(self.script(""), restart);
        assert_has(&printed.unwrap(), "gpu-1 stays cordoned");
        assert!(!is_tainted().await);
        assert_eq!(self.made("deployments,roles"), [""; 0]);
    }
}
