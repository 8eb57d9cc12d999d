//! Follows docs/tutorial.md, from an empty folder.

use harness::{free_port, until};

use crate::guide::Guide;

#[tokio::test(flavor = "multi_thread")]
async fn the_tutorial_leads_to_a_page_and_a_repair_embedded_only() {
    let addresses =
        ["FLEETWATCH_INGEST_ADDR", "FLEETWATCH_GRPC_ADDR", "FLEETWATCH_API_ADDR", "EXPORTER_ADDR"];
    let mut variables =
        Vec::from(addresses.map(|name| (name, format!("127.0.0.1:{}", free_port()))));
    variables.push(("PAGER_PORT", free_port().to_string()));
    let mut guide = Guide::open("docs/tutorial.md", variables);
    let prints = async |guide: &Guide, script: &str, text: &str| {
        until(text, async || guide.shell(script).contains(text)).await;
    };

    assert!(guide.follow("Start the server").contains("/signin?token="));
    assert!(guide.follow("Register").contains("create cluster lab"));
    guide.follow("receiver");
    guide.follow("shipper");
    prints(&guide, "fleetwatch inventory nodes", "healthy  1 of 1").await;
    prints(&guide, "fleetwatch cluster status lab", "127.0.0.1").await;
    let arrived = guide.follow("what arrives");
    assert!(arrived.contains("nothing was refused") && arrived.contains("gpu-001"), "{arrived}");

    guide.follow("Break");
    prints(&guide, "cat pages.log", "firing").await;
    let paged = guide.follow("Read the page");
    assert!(paged.starts_with("firing ECC fault on gpu-001 (GPU 0)"), "{paged}");
    assert!(paged.contains("reset_gpu"), "{paged}");

    assert!(guide.follow("Start a repair").contains("is acknowledged"));
    prints(&guide, "fleetwatch inventory nodes", "repair").await;
    guide.follow("Finish the repair");
    prints(&guide, "cat pages.log", "resolved").await;
    let resolved = guide.follow("resolve");
    assert_eq!(resolved.matches("firing").count(), 1, "{resolved}");
    for text in ["is resolved", "The node is restored.", "counters show that it was reset"] {
        assert!(resolved.contains(text), "{resolved}");
    }
    guide.follow("Clean up");
    assert!(guide.is_finished());
}
