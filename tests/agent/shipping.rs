//! From the agent to the backend.

use harness::{GpuNode, Process, Server, eventually, until};
use model::time::{SECOND_MS, now_ms};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use simulator::Shipper;

use crate::{daemon, query};

fn start(node: &GpuNode, server: &Server) -> Process {
    Process::spawn(
        daemon(node).env("INGEST_URL", &server.ingest_url).env("NODE_LABELS", "pool=train"),
    )
}

async fn backend() -> Server {
    let server = Server::start().await;
    server.register("east", "acme", "127.0.0.1").await;
    server
}

#[tokio::test]
async fn no_kernel_line_is_lost_or_doubled_whatever_restarts() {
    let (mut server, node) = (backend().await, GpuNode::running("a", 1, 0));
    let (mut agent, mut random, mut written) =
        (start(&node, &server), StdRng::seed_from_u64(1), Vec::new());
    let stored = async |server: &Server| {
        let all = server.api.items("/api/logs?contains=marker&limit=5000").await;
        let mut lines =
            Vec::from_iter(all.iter().map(|line| line["body"].as_str().unwrap().to_owned()));
        lines.sort();
        lines
    };
    for step in 0..24 {
        for _ in 0..random.random_range(1..40) {
            written.push(node.log(&format!("marker {}", written.len())));
        }
        tokio::time::sleep(std::time::Duration::from_millis(random.random_range(0..150))).await;
        match step {
            8 => server
                .running("gateway")
                .into_iter()
                .for_each(|index| server.process.kill_one(index)),
            16 => server.restart().await,
            20 => {
                // What a boot's agent has not read by its end, nobody can.
                until("the lines", async || stored(&server).await.len() >= written.len()).await;
                agent.kill();
                node.boot();
                agent = start(&node, &server);
            }
            _ if random.random_bool(0.6) => {
                agent.kill();
                agent = start(&node, &server);
            }
            _ => {}
        }
    }
    written.sort();
    until("the lines", async || stored(&server).await.len() >= written.len()).await;
    server.catch_up().await;
    assert_eq!(stored(&server).await, written);
}

#[tokio::test]
async fn a_fault_that_three_sources_report_is_one_incident_on_a_gpu_that_is_counted_once() {
    let (server, node) = (backend().await, GpuNode::running("a", 2, 2));
    let (on_call, _agent) = (server.on_call().await, start(&node, &server));
    let detail = async || server.api.get_with("/api/clusters/east/nodes/a", &[]).await;
    until("the GPUs", async || {
        let reply = detail().await;
        reply.status == 200 && reply.json()["gpus"].as_array().unwrap().len() == 2
    })
    .await;
    let exporter = Shipper::new(&server.ingest_url, "east").unwrap();
    let labels =
        [("Hostname", "a"), ("UUID", "GPU-a-1"), ("gpu", "1"), ("pci_bus_id", "00000000:28:00.0")];
    let dcgm = |name, value| {
        simulator::series(name, &labels, &[(now_ms() - SECOND_MS, 0.0), (now_ms(), value)])
    };

    let line = node.log_xid(1, 48);
    node.set_gpu(1, "field4", "1");
    let series = [dcgm("DCGM_FI_DEV_XID_ERRORS", 48.0), dcgm("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", 1.0)];
    exporter.metrics(&series).await.unwrap().accepted().unwrap();
    exporter.kernel("a", now_ms(), &[&line]).await.unwrap().accepted().unwrap();
    let faults = r#"fleetwatch_node_condition{status="true"}"#;
    until("both conditions", async || query(&server, faults).await.len() == 2).await;
    on_call.wait_for_pages(1).await;

    // It comes after all of that, by the same way.
    let said = server.cli(&["cluster", "test-fault", "east", "--through-agent"]);
    assert!(said.contains("raised incident"), "{said}");
    let pages = on_call.wait_for_pages(2).await;
    assert_eq!(
        (&pages[1]["labels"]["test"], &pages[1]["labels"]["node"]),
        (&json!("true"), &json!("a"))
    );
    let incidents = server.api.items("/api/incidents?node=a").await;
    assert_eq!(incidents.len(), 2, "{incidents:#?}");
    assert_eq!(detail().await.json()["gpus"].as_array().unwrap().len(), 2);
    let error = server.cli_error(&["cluster", "test-fault", "east", "--through-agent", "--node=b"]);
    assert!(error.contains("no agent of node \"b\""), "{error}");
}

#[tokio::test]
async fn agents_alone_give_readings_health_and_the_nodes_that_differ() {
    let (server, nodes) =
        (backend().await, ["a", "b", "c"].map(|name| GpuNode::running(name, 2, 2)));
    nodes[1].set_gpu(0, "vbios", "96.00.30.00.01");
    nodes[2].write("sys/class/infiniband/mlx5_1/ports/1/counters/port_xmit_data", "1000");
    let _agents = nodes.each_ref().map(|node| start(node, &server));
    let differing: Vec<Value> = eventually("three nodes' versions", async || {
        let pools = server.api.items("/api/versions").await;
        let is_whole = pools.len() == 5
            && pools.iter().all(|pool| pool["nodes"] == 3 && pool["pool"] == "train");
        is_whole.then(|| pools.into_iter().filter(|pool| pool["differing"] != json!([])).collect())
    })
    .await;
    assert_eq!((differing.len(), &differing[0]["component"]), (1, &json!("vbios")));
    assert_eq!(differing[0]["differing"][0]["node"], "b");
    assert!(server.cli(&["inventory", "versions"]).contains("b differs"));

    server.catch_up().await;
    assert_eq!(query(&server, "sum(fleetwatch_gpu_power_watts)").await[0]["value"], "723");
    assert_eq!(
        query(&server, "sum(fleetwatch_rdma_port_sent_bytes_total)").await[0]["value"],
        "4000"
    );
    until("healthy nodes", async || {
        server.api.items("/api/nodes").await.iter().all(|node| node["health"] == "healthy")
    })
    .await;
    assert_eq!(server.api.items("/api/incidents").await, Vec::<Value>::new());
}
