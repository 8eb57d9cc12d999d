//! Shippers as customers have installed them: HTTPS, no credential, DCGM scraped twice.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use harness::{Certificate, Process, Proxy, Server, eventually, free_port, shared, tools, until};
use serde_json::json;

use super::scraping::{Agent, exporter, job};
use super::{query, until_equal};

const H100: &str = "dcgm-8xh100-podlabels-drv580";
const NODE: &str = "gpu-node-1";

fn captures() -> Option<BTreeMap<String, String>> {
    let files = shared("data/exposition")?.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let captures =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "prom"));
    Some(
        captures
            .map(|path| {
                (
                    path.file_stem().unwrap().to_str().unwrap().to_owned(),
                    std::fs::read_to_string(path).unwrap(),
                )
            })
            .collect(),
    )
}

/// The capture, with the ECC counter that the exporter's default list lacks. GPU 5 has the errors.
fn with_ecc(capture: &str, errors: u32) -> String {
    let gpus = capture
        .lines()
        .filter_map(|line| line.strip_prefix("DCGM_FI_DEV_GPU_TEMP")?.rsplit_once(' '));
    let counters = gpus.map(|(labels, _)| {
        format!(
            "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{labels} {}\n",
            if labels.contains(r#"gpu="5""#) { errors } else { 0 }
        )
    });
    format!("{}\n{}", capture.trim_end(), counters.collect::<String>())
}

fn uuid_of(capture: &str, gpu: u32) -> &str {
    capture.split_once(&format!(r#"gpu="{gpu}",UUID=""#)).unwrap().1.split('"').next().unwrap()
}

async fn send_kernel_lines(
    protocol: &str,
    port: u16,
    certificate: &Certificate,
    node: &str,
    lines: &[&str],
) {
    let mut sdk = Process::spawn(
        Command::new(tools::python())
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/otel_kernel_lines.py"))
            .args([protocol, &format!("127.0.0.1:{port}")])
            .arg(&certificate.cert)
            .args(["acme-east", node])
            .args(lines),
    );
    assert!(sdk.wait().await.success() && sdk.output().is_empty(), "{}", sdk.output());
}

#[tokio::test(flavor = "multi_thread")]
async fn real_shippers_are_stored_and_each_fault_pages_once_while_unlisted_senders_are_refused() {
    let Some(captures) = captures().map(Arc::new) else { return };
    let certificate = Certificate::generate();
    let tls = [
        "--tls-cert".as_ref(),
        certificate.cert.as_os_str(),
        "--tls-key".as_ref(),
        certificate.key.as_os_str(),
    ];
    let server = Server::builder().args(tls).start().await;
    server.register("acme-east", "acme", "127.0.0.1").await;
    server.register("zenith-lab", "zenith", "127.0.0.2").await;
    let (on_call, api) = (server.on_call().await, &server.api);

    let errors = Arc::new(AtomicU32::new(0));
    let (pages, count) = (captures.clone(), errors.clone());
    let exporters = exporter(move |path| match &path[1..] {
        "live-h100" => with_ecc(&pages[H100], count.load(Ordering::Relaxed)),
        capture => pages[capture].clone(),
    })
    .await;
    let node_exporter = ([127, 0, 0, 1], free_port()).into();
    let mut command = Command::new(tools::program("prometheus-node-exporter"));
    let _node_exporter =
        Process::spawn(command.arg(format!("--web.listen-address={node_exporter}")));

    // Each capture comes from a machine of its own, though several give the same host name.
    let capture_job = |name: &String| {
        job(name, exporters, &format!("/{name}"), "10s", json!({"kubernetes_node": name}))
    };
    let mut jobs: Vec<_> = captures.keys().filter(|name| *name != H100).map(capture_job).collect();
    jobs.push(job("node", node_exporter, "/metrics", "5s", json!({})));
    let https = |port| format!("https://127.0.0.1:{port}");
    let zenith_nat = Proxy::nat("127.0.0.2", server.ingest_port);
    let prometheus =
        Agent::prometheus("zenith-lab", &jobs, &https(zenith_nat.port), &certificate.cert);
    jobs.push(job("gpu-metrics", exporters, "/live-h100", "1s", json!({"kubernetes_node": NODE})));
    let monitor_labels = json!({"namespace": "gpu-operator", "pod": "nvidia-dcgm-exporter-x7k2p", "container": "exporter"});
    jobs.push(job("nvidia-dcgm-exporter", exporters, "/live-h100", "2s", monitor_labels));
    let _vmagent =
        Agent::vmagent("acme-east", &jobs, &https(server.ingest_port), Some(&certificate.cert));

    // All that a scraper counted is stored, beside its own series about the scrape.
    for (customer, targets) in [("acme", jobs.len()), ("zenith", jobs.len() - 2)] {
        let own = format!(r#"customer="{customer}",cluster=~"{customer}-.+""#);
        let stored = format!(r#"count by (job) ({{{own},__name__!~"up|scrape_.+"}})"#);
        until_equal(
            api,
            &format!("count({stored} == on (job) (scrape_samples_scraped{{{own}}} > 0))"),
            targets,
        )
        .await;
    }
    drop(prometheus);
    until_equal(api, r#"count(DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{cluster="acme-east"})"#, 16).await;
    until("the eight GPUs in the inventory", async || {
        api.get(&format!("/api/clusters/acme-east/nodes/{NODE}")).await["gpus"]
            .as_array()
            .unwrap()
            .len()
            == 8
    })
    .await;

    errors.store(1, Ordering::Relaxed);
    on_call.wait_for_pages(1).await;
    errors.store(2, Ordering::Relaxed);
    until_equal(api, "sum(DCGM_FI_DEV_ECC_DBE_VOL_TOTAL)", 4).await;

    let fault = [
        "[ 8000.100000] NVRM: GPU at PCI:0000:3b:00: GPU-0f3c1a52-7d41-4e0b-9a6e-52b1c8d9e7f4",
        "[ 8000.100001] NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.",
        "[ 8000.100002] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.",
    ];
    let application = "[ 90.5] NVRM: Xid (PCI:0000:3b:00): 13, pid=4242, name=python, Graphics Exception: ESR 0x404490=0x80000001";
    send_kernel_lines("http", server.ingest_port, &certificate, "gpu-node-2", &fault).await;
    send_kernel_lines("grpc", server.grpc_port, &certificate, "gpu-node-2", &fault).await;
    send_kernel_lines("grpc", server.grpc_port, &certificate, "gpu-node-3", &[application]).await;
    until("the lines", async || {
        api.items("/api/logs?cluster=acme-east&contains=NVRM").await.len() == 7
    })
    .await;

    for (egress, claim, reason) in
        [("127.0.0.3", "acme-east", "address_changed"), ("127.0.0.2", "acme-east", "false_claim")]
    {
        let nat = Proxy::nat(egress, server.ingest_port);
        let forged = [job("forged", exporters, "/live-h100", "1s", json!({}))];
        let _unlisted = Agent::vmagent(claim, &forged, &https(nat.port), Some(&certificate.cert));
        let refusal = eventually(reason, async || {
            let status = api.get("/api/clusters/acme-east/status").await;
            status["refusals"]
                .as_array()
                .unwrap()
                .iter()
                .find(|refusal| refusal["address"] == egress)
                .cloned()
        });
        let refusal = refusal.await;
        assert_eq!((&refusal["reason"], &refusal["claim"]), (&json!(reason), &json!(claim)));
        assert!(server.cli(&["cluster", "status", "acme-east"]).contains(egress));
    }
    assert!(query(api, r#"{job="forged"}"#).await.is_empty());

    // A last fault shows that all before it has been through triage and paging.
    send_kernel_lines(
        "http",
        server.ingest_port,
        &certificate,
        "gpu-node-4",
        &[&fault[1].replace("3b", "4c")],
    )
    .await;
    let pages = on_call.wait_for_pages(3).await;
    let named = ["customer", "cluster", "node", "kind", "action"];
    let labels: Vec<_> =
        pages.iter().map(|page| named.map(|name| page["labels"][name].as_str().unwrap())).collect();
    assert_eq!(
        labels,
        [
            ["acme", "acme-east", NODE, "ecc", "reset_gpu"],
            ["acme", "acme-east", "gpu-node-2", "xid", "reboot_node"],
            ["acme", "acme-east", "gpu-node-4", "xid", "reboot_node"],
        ]
    );
    assert_eq!(pages[0]["labels"]["gpu"], uuid_of(&captures[H100], 5));
    assert_eq!(pages[1]["labels"]["gpu"], "GPU-0f3c1a52-7d41-4e0b-9a6e-52b1c8d9e7f4");
    assert_eq!(pages[1]["labels"]["code"], "79");
}
