//! One cluster's life with `install.sh`: the released bundle, an upgrade, changes, an uninstall and a second install.

use std::fs;
use std::process::Command;

use harness::{Certificate, GpuNode, until};
use serde_json::{Value, json};

use super::customer::{CLUSTER, Customer, EXPORTER_IMAGE, SHIPPERS, container};
use super::{assert_has, in_repository, output_of};

const WORKLOADS: &str = "vmagents,daemonsets,deployments";
const SHIPPING: [&str; 4] =
    ["fleetwatch", "fleetwatch-agent", "fleetwatch-logs", "fleetwatch-events"];
const ALL_BUT_NAMESPACES: &str = "secrets,configmaps,pods,pvc,serviceaccounts,daemonsets,deployments,networkpolicies,roles,\
                                  rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,crds";

#[tokio::test]
async fn a_released_install_is_upgraded_changed_removed_and_installed_again() {
    let Some(customer) = Customer::start("127.0.0.9").await else { return };
    customer.runs("daemonsets", "gpu-operator", "dcgm", &[EXPORTER_IMAGE]).await;
    customer
        .runs("daemonsets", "research", "hosts", &["quay.io/prometheus/node-exporter:v1.9.1"])
        .await;
    let new_settings = customer.settings();

    customer.is_stopped_before_any_shipper_is_installed().await;
    customer.upgrades_from_the_released_bundle().await;
    customer.ships_only_listed_namespaces().await;
    customer.hands_over_to_its_own_shippers().await;
    customer.uninstalls().await;

    fs::write(customer.bundle.join("fleetwatch.conf"), new_settings).unwrap();
    customer.installs_again_from_a_mirror().await;
}

impl Customer {
    async fn is_stopped_before_any_shipper_is_installed(&self) {
        self.set("GPU_VENDOR", "amd");
        assert_has(&self.script("").await.unwrap_err(), "labelled as having NVIDIA GPUs");
        self.set("GPU_VENDOR", "nvidia");

        let plan = self.script("--dry-run").await.unwrap();
        assert_has(&plan, "Found dcgm-exporter: gpu-operator/dcgm");
        assert_has(&plan, "research is not in NAMESPACES");
        assert_has(&plan, "found no kube-state-metrics");
        assert_has(&plan, "research/hosts lacks --collector.mountstats");
        assert_has(
            &plan,
            &format!("registry.example.com/gpu/fleetwatch-agent:{}", env!("CARGO_PKG_VERSION")),
        );
        assert!(!plan.contains(&self.token()) && !plan.contains("NodeRemediation"));
        assert_eq!(self.made(&format!("namespaces,{ALL_BUT_NAMESPACES}")), [""; 0]);

        assert_has(
            &self.script("").await.unwrap_err(),
            "127.0.0.1 is not on this cluster's allowlist",
        );
        assert_eq!(self.made(ALL_BUT_NAMESPACES), [""; 0]);
        self.server.cli(&["cluster", "allow", CLUSTER, "127.0.0.1"]);
    }

    async fn upgrades_from_the_released_bundle(&self) {
        let released = self.bundle.with_file_name("released");
        fs::create_dir(&released).unwrap();
        output_of(
            Command::new("tar")
                .arg("-xf")
                .arg(in_repository("tests/deploy/released-bundle.tar.gz"))
                .current_dir(&released),
        );
        let settings = (fs::read_to_string(released.join("fleetwatch.conf")).unwrap())
            .replace("@CLUSTER@", CLUSTER)
            .replace("@INGEST_URL@", &self.server.ingest_url)
            .replace("@TOKEN@", &self.token())
            .replace("@GPU_VENDOR@", "nvidia");
        fs::write(self.bundle.join("fleetwatch.conf"), settings).unwrap();
        self.use_fake_operator();
        self.set("NAMESPACES", "gpu-operator");
        // That script's `kubectl wait` fails if the operator's CRD has no conditions yet. A customer would run it again.
        if let Err(printed) = self.script_in(&released, "").await {
            assert_has(&printed, ".status.conditions accessor error");
            self.kubernetes.wait_for_crds().await;
            self.script_in(&released, "").await.unwrap();
        }
        self.add_ready_pod("dmesg-logging", "dmesg-1", "gpu-1", container()).await;
        let queue = "get pvc -A -o custom-columns=:.metadata.uid";
        let queue_before = self.kubernetes.kubectl(queue);

        assert_has(
            &self.script("--wait 1").await.unwrap_err(),
            "fleetwatch-agent is not ready on gpu-1",
        );
        assert!(self.made("daemonsets").contains(&"dmesg".to_owned()));
        let node = GpuNode::running("gpu-1", 1, 0);
        let _agent = self.run_agent(&node).await;
        self.script("").await.unwrap();
        self.kubernetes.kubectl("delete pod -n dmesg-logging dmesg-1");
        assert_eq!(self.made(WORKLOADS), SHIPPING, "an old bundle's settings start no controller");
        assert_eq!(self.kubernetes.kubectl(queue), queue_before);
        assert_has(&self.kubernetes.kubectl("get deployments -A -o yaml"), "collector-k8s:0.160.0");
        until("the agent's conditions", async || {
            self.conditions().await.contains("trainy.ai/GpuXid")
        })
        .await;

        let versions = "get vmagents,daemonsets,deployments,configmaps,pvc -A -l fleetwatch/revision \
                        -o custom-columns=:.kind,:.metadata.name,:.metadata.uid,:.metadata.generation";
        let first = self.kubernetes.kubectl(versions);
        self.script("").await.unwrap();
        assert_eq!(self.kubernetes.kubectl(versions), first);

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
        self.set("CLUSTER", CLUSTER);
    }

    async fn ships_only_listed_namespaces(&self) {
        let listed = ["gpu-operator", "dmesg-logging", SHIPPERS];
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
            assert_eq!(config["processors"]["resource"]["attributes"][0]["value"], CLUSTER);
            assert_eq!(config["exporters"]["otlphttp"]["endpoint"], self.server.ingest_url);
            assert_eq!(config["extensions"]["file_storage"]["fsync"], true);
        }
        assert_eq!(
            self.config_map(SHIPPERS, "fleetwatch-agent").await["NAMESPACES"],
            listed.join(",")
        );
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
        let theirs = "{apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAgent, metadata: {name: theirs, namespace: research}}";
        self.kubernetes.apply(&format!("---\n{theirs}"));
        self.set("METRICS", "existing");
        self.set("EVENTS", "off");
        self.set("KERNEL_LOGS", "off");
        let printed = self.script("").await.unwrap();
        assert_has(&printed, "job_name: gpu-metrics");
        assert_has(&printed, "Keeping the VictoriaMetrics operator, since VMAgent/theirs");
        // LOGS is still `auto`, and a shipper that runs is not taken away.
        assert!(!printed.contains("# OpenTelemetry Collector"));
        assert_eq!(
            self.made(WORKLOADS),
            ["fleetwatch-logs"],
            "no privileged pod without KERNEL_LOGS"
        );
        assert!(!self.collector("logs").await.to_string().contains("dmesg-logging"));
        let conditions = self.conditions().await;
        assert!(conditions.contains("Ready") && !conditions.contains("trainy.ai/"), "{conditions}");
        self.kubernetes.kubectl("delete vmagent -n research theirs");
    }

    async fn uninstalls(&self) {
        self.kubernetes.kubectl(&format!("delete pods --all --force -n {SHIPPERS}"));
        self.kubernetes.kubectl("create configmap -n dmesg-logging notes");
        let before = self.made(ALL_BUT_NAMESPACES);
        assert_has(&self.script("--uninstall --dry-run").await.unwrap(), "fleetwatch-logs");
        assert_eq!(self.made(ALL_BUT_NAMESPACES), before);

        self.set("SHIPPER_NAMESPACE", "mistaken");
        assert_has(
            &self.script("--uninstall").await.unwrap(),
            "Keeping the namespace dmesg-logging",
        );
        self.set("SHIPPER_NAMESPACE", SHIPPERS);
        assert_eq!(self.made(ALL_BUT_NAMESPACES), [""; 0]);
        let deleted = self
            .kubernetes
            .kubectl("get namespaces --field-selector=status.phase=Terminating -o name");
        assert_eq!(deleted, "namespace/fleetwatch-shippers\n");
        let left = self.kubernetes.kubectl("get crds,daemonsets -A -o name");
        assert_eq!(left, "daemonset.apps/dcgm\ndaemonset.apps/collector\ndaemonset.apps/hosts\n");
    }

    async fn installs_again_from_a_mirror(&self) {
        // What the released script's uninstall leaves, here of another namespace.
        let chart = self.operator_chart.to_str().unwrap();
        for args in
            [&["install", "fleetwatch-operator", chart][..], &["uninstall", "fleetwatch-operator"]]
        {
            output_of(self.kubernetes.command("helm").args(args));
        }
        assert_has(&self.kubernetes.kubectl("get crds"), "vmagents");
        let _namespaces = self.kubernetes.run_controllers("namespace");
        self.kubernetes
            .kubectl("create secret docker-registry pull --docker-username=a --docker-password=b");
        self.set("PULL_SECRET", "default/pull");
        self.set("IMAGE_MIRROR", "mirror.example.com/all");
        self.set("NODE_HEALTH_MODE", "remediate");
        self.script("").await.unwrap();
        assert_eq!(
            self.made(WORKLOADS),
            [&SHIPPING[..3], &["fleetwatch-remediator", "fleetwatch-events"]].concat()
        );
        let pods = "get daemonsets,deployments -A --no-headers -o \
                    custom-columns=:.metadata.name,:.spec.template.spec.imagePullSecrets[0].name,:.spec.template.spec.containers[0].image";
        for line in
            self.kubernetes.kubectl(pods).lines().filter(|line| line.starts_with("fleetwatch"))
        {
            let [_, secret, image] = Vec::from_iter(line.split_whitespace())[..] else {
                panic!("{line}")
            };
            assert!(secret == "fleetwatch-pull" && image.contains(".example.com/"), "{line}");
        }
        assert_eq!(
            self.made("secrets").iter().filter(|name| *name == "fleetwatch-pull").count(),
            2
        );

        // Every option at once, against the API server's and the operator's schemas.
        let certificate = Certificate::generate();
        self.set("CA_FILE", certificate.cert.to_str().unwrap());
        self.set("PROXY", "http://proxy.example.com:3128");
        self.set("REMEDIATION_CONDITIONS", r#"{"GpuPcie": null}"#);
        let values = self.bundle.join("values.yaml");
        fs::write(
            &values,
            output_of(self.kubernetes.command(self.bundle.join("install.sh")).arg("--values")),
        )
        .unwrap();
        let mut helm = self.kubernetes.command("helm");
        helm.args([
            "template",
            "--namespace",
            SHIPPERS,
            "--set=logs.docker=true,installer.question=verify",
            "--values",
        ]);
        let manifests = output_of(helm.arg(values).arg(self.bundle.join("chart")));
        // The agent, the controller, vmagent, both Collectors and the probe.
        assert_eq!(manifests.matches("proxy.example.com").count(), 2 + 2 + 1 + 2 + 1);
        assert_eq!(manifests.matches("BEGIN CERTIFICATE").count(), 3);
        let is_accepted = |manifests: &str| {
            let file = self.server.write_file("manifests.yaml", manifests);
            let apply = [
                "apply",
                "--server-side",
                "--force-conflicts",
                "--dry-run=server",
                "--validate=strict",
                "-f",
                &file,
            ];
            let output = self.kubernetes.command("kubectl").args(apply).output().unwrap();
            output.status.success().then_some(()).ok_or(String::from_utf8(output.stderr).unwrap())
        };
        is_accepted(&manifests).unwrap();
        assert_has(
            &is_accepted(&manifests.replace("proxyURL", "proxyUrl")).unwrap_err(),
            "proxyUrl",
        );
    }

    async fn conditions(&self) -> String {
        self.kubernetes.get("/api/v1/nodes/gpu-1").await["status"]["conditions"].to_string()
    }

    async fn collector(&self, name: &str) -> Value {
        let map = self.config_map(SHIPPERS, &format!("fleetwatch-{name}")).await;
        serde_saphyr::from_str(map["config.yaml"].as_str().unwrap()).unwrap()
    }
}
