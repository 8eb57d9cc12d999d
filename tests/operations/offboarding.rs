use std::io::Read;
use std::path::Path;

use harness::{Server, eventually, until};
use model::time::now_ms;
use reqwest::Method;
use serde_json::{Value, json};

use super::shipper;
use crate::sender::{Sender, query};

const GPU: &str = "GPU-0f3c1a52-7d41-4e0b-9a6e-52b1c8d9e7f4";
const SECRET_NODE: &str = "acme-secret-node";

fn json_lines(path: &Path) -> Vec<Value> {
    let mut text = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_customer_is_shut_off_exported_and_purged_and_its_neighbour_is_untouched() {
    let mut server = Server::start().await;
    server.register("east", "acme", "127.0.0.1").await;
    server.register("lab", "zenith", "127.0.0.2").await;
    let (on_call, acme, east) = (
        server.on_call().await,
        server.api_of("acme").await,
        shipper(&server, "east", "127.0.0.1"),
    );
    let mut senders = [
        Sender::new(east.clone(), "leaver"),
        Sender::new(shipper(&server, "lab", "127.0.0.2"), "stayer"),
    ];
    for sender in &mut senders {
        sender.send(30).await.unwrap();
        sender.check(&server.api).await;
    }
    let fault = [&format!("[ 8000.1] NVRM: GPU at PCI:0000:3b:00: {GPU}"), crate::sender::XID_79];
    east.kernel(SECRET_NODE, now_ms(), &fault).await.unwrap().accepted().unwrap();
    on_call.wait_for_pages(1).await;
    until("the fault's lines", async || {
        server.api.items("/api/logs?contains=NVRM").await.len() == 2
    })
    .await;

    let start = async |grace_days: u16| {
        server
            .api
            .post("/api/offboardings", json!({"customer": "acme", "grace_days": grace_days}))
            .await
    };
    let first = start(30).await["id"].to_string();
    assert_eq!(acme.call(Method::GET, "/api/clusters", None).await.status, 401);
    until("admission to stop", async || {
        east.logs(&[simulator::LogLine::pod("n", "ns", "p", now_ms(), "late")])
            .await
            .unwrap()
            .status
            == 403
    })
    .await;
    for grant in [&["--cluster=east"][..], &["--role=viewer", "--customer=acme"]] {
        assert!(
            server.cli_error(&[&["token", "create"], grant].concat()).contains("being offboarded")
        );
    }
    assert!(server.cli_error(&["offboard", "receipt", &first]).contains("it is waiting"));

    let folder = tempfile::tempdir().unwrap();
    server.cli(&["offboard", "export", &first, folder.path().to_str().unwrap()]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    let exported = |name: &str| json_lines(&folder.path().join(format!("east/{name}.jsonl.gz")));
    assert_eq!(
        exported("metrics")
            .iter()
            .map(|line| line["values"].as_array().unwrap().len())
            .sum::<usize>(),
        30
    );
    assert_eq!(
        exported("logs")
            .iter()
            .filter(|line| line["body"].as_str().unwrap().starts_with("leaver "))
            .count(),
        30
    );
    assert_eq!(exported("events").len(), 30);
    assert_eq!(exported("incidents")[0]["node"], SECRET_NODE);

    server.cli(&["offboard", "cancel", &first]);
    assert_eq!(server.api.get("/api/clusters/east").await["state"], "live");
    let second = start(0).await["id"].to_string();
    let receipt = eventually("the purge", async || {
        Some(server.api.get(&format!("/api/offboardings/{second}")).await)
            .filter(|plan| plan["state"] == "purged")
    })
    .await;
    assert!(
        receipt["telemetry_rows"]["events"] == 30 && receipt["control_rows"]["customers"] == 1,
        "{receipt}"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&server.cli(&["offboard", "receipt", &second])).unwrap(),
        receipt
    );

    let history = server.api.get(&format!("/api/gpus/{GPU}")).await;
    assert_eq!(history["faults"][0]["kind"], "xid");
    assert!(
        !history.to_string().contains("acme") && !history.to_string().contains("east"),
        "{history}"
    );

    // The cancellation may have reopened the incident, which pages again.
    let pages = on_call.pages().len();
    // A reader that has lost its place reads all that Kafka still holds.
    server.process.stop().await;
    if let Some(stores) = &server.stores {
        stores.kafka.rewind(&["fleetwatch.telemetry.v1", "fleetwatch.signals.v1"]);
    }
    server.restart().await;
    server.register("east", "newcomer", "127.0.0.1").await;
    senders[1].send(30).await.unwrap();
    senders[1].check(&server.api).await;
    assert!(query(&server.api, r#"sequence{sender="leaver"}[1d]"#).await.is_empty());
    assert_eq!(on_call.pages().len(), pages);
    for shard in server.stores.iter().flat_map(|stores| &stores.shards) {
        assert_eq!(
            shard.sql("SELECT count() FROM fleetwatch_local.logs WHERE cluster = 1").await,
            "0"
        );
    }

    let backup = folder.path().join("backup");
    server.cli(&["backup", "--only=control", backup.to_str().unwrap()]);
    let dump =
        zstd::decode_all(std::fs::File::open(backup.join("control.jsonl.zst")).unwrap()).unwrap();
    let dump = String::from_utf8(dump).unwrap();
    let hex: String = SECRET_NODE.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(dump.lines().find(|line| line.contains(SECRET_NODE) || line.contains(&hex)), None);
}
