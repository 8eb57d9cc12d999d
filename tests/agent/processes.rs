//! Whose a GPU's processes are, and what their NCCL tells.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness::{GpuNode, Kubernetes, Webhook, shared, until};
use serde_json::json;

use crate::kubernetes::cluster_of;
use crate::{Agent, daemon};

const MEMORY: &str = "fleetwatch_gpu_process_memory_bytes";

/// Returns its cgroup.
async fn add_pod(cluster: &Kubernetes, namespace: &str, name: &str, gpus: u32) -> String {
    let container =
        json!({"name": "main", "image": "x", "resources": {"limits": {"nvidia.com/gpu": gpus}}});
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    cluster.create(&pods, json!({"metadata": {"name": name}, "spec": {"nodeName": "a", "containers": [container]}})).await;
    let uid = cluster.get(&format!("{pods}/{name}")).await["metadata"]["uid"]
        .as_str()
        .unwrap()
        .replace('-', "_");
    format!(
        "/kubepods.slice/kubepods-burstable-pod{uid}.slice/cri-containerd-{}.scope",
        "ab".repeat(32)
    )
}

/// Speaks as NCCL's RAS port does. Returns its port and how often it was asked.
fn serve_ras(report: String) -> (u16, Arc<AtomicUsize>) {
    let (listener, queries) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<AtomicUsize>::default());
    let served = (listener.local_addr().unwrap().port(), queries.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            queries.fetch_add(1, Ordering::SeqCst);
            for command in BufReader::new(&stream).lines().map_while(Result::ok) {
                let reply = match command.as_str() {
                    "CLIENT PROTOCOL 2" => "SERVER PROTOCOL 2\n",
                    "VERBOSE STATUS" => &report,
                    _ => "OK\n",
                };
                (&stream).write_all(reply.as_bytes()).unwrap();
                if reply == report {
                    break;
                }
            }
        }
    });
    served
}

#[tokio::test]
async fn processes_are_named_by_their_owners_and_nccl_is_read() {
    let Some(nccl) = shared("data/node/nccl") else { return };
    let Some((cluster, [credentials])) = cluster_of(["a"]).await else { return };
    let node = GpuNode::running("a", 4, 0);
    node.add_process(100, "python", &add_pod(&cluster, "default", "trainer", 1).await);
    node.add_process(200, "miner", &add_pod(&cluster, "default", "sneak", 0).await);
    node.add_process(300, "secret-name", &add_pod(&cluster, "kube-public", "secret-pod", 1).await);
    node.add_process(400, "lammps", "/system.slice/slurmstepd.scope/job_4711/step_0/user/task_0");
    node.add_process(500, "by \"hand\"", "/user.slice/user-1000.slice/session-3.scope");
    node.write("proc/100/cmdline", "python\0--password=secret\0");
    for (gpu, processes) in
        ["100 4096 90\n200 1024 5", "300 1 1", "400 1 1", "500 1 1"].iter().enumerate()
    {
        node.set_gpu(gpu, "processes", processes);
    }
    node.write("job/host-pid7.log", "");
    node.link("proc/100/fd/9", "job/host-pid7.log");
    let report = std::fs::read_to_string(nccl.join("ras-one-behind.json")).unwrap();
    let pid =
        serde_json::from_str::<serde_json::Value>(&report).unwrap()["communicators"][0]["ranks"][0]
            ["pid"]
            .clone();
    let (port, queries) = serve_ras(report.replace(&format!("\"pid\": {pid},"), "\"pid\": 7,"));
    node.write("proc/100/environ", format!("NCCL_RAS_ADDR=localhost:{port}\0"));
    node.link("proc/100/ns/net", "/proc/self/ns/net");

    let backend = Webhook::start().await;
    backend.answer_with(200, &[("x-fleetwatch-request", "1 query-ras default trainer")]);
    let mut command = daemon(&node);
    command
        .arg("--kubeconfig")
        .arg(credentials)
        .env("NAMESPACES", "default")
        .env("INGEST_URL", &backend.url);
    let mut agent = Agent::start(&mut command).await;
    agent
        .wait_for(&[MEMORY, "pod=\"trainer\"", "process=\"python\"", "\"allocated\"", " 4096"])
        .await;
    agent.wait_for(&["process_utilization", "pod=\"sneak\"", "\"unallocated\"", " 5"]).await;
    agent.wait_for(&[MEMORY, "slurm_job_id=\"4711\"", "\"allocated\""]).await;
    agent.wait_for(&[MEMORY, r#"process="by \"hand\"""#, "\"unallocated\""]).await;
    agent.wait_for(&["fleetwatch_gpu_utilization", "gpu=\"0\"", "pod=\"trainer\""]).await;
    assert_eq!(agent.line(&["secret"]).await, None);
    node.set_gpu(3, "processes", "100 1 1");
    agent.wait_for(&[MEMORY, "pod=\"trainer\"", "\"exceeded\""]).await;

    let record = std::fs::read_to_string(nccl.join("inspector-readme.jsonl")).unwrap();
    let mut log =
        std::fs::File::options().append(true).open(node.path("job/host-pid7.log")).unwrap();
    until("the collective", async || {
        write!(log, "{{\"cut\n{record}").unwrap();
        let parts =
            ["nccl_collective_seconds", "AllReduce", "rank=\"2\"", "pod=\"trainer\"", " 0.06197"];
        agent.line(&parts).await.is_some()
    })
    .await;

    backend.answer_with(200, &[("x-fleetwatch-request", "2 query-ras default trainer")]);
    agent.wait_for_looks(2).await;
    assert_eq!(queries.load(Ordering::SeqCst), 0, "it is opt-in");
    agent.process.kill();
    backend.answer_with(200, &[]);
    let agent = Agent::start(command.env("NCCL_RAS_QUERIES", "true")).await;
    agent.wait_for(&[MEMORY, "pod=\"trainer\""]).await;
    assert_eq!(queries.load(Ordering::SeqCst), 0, "no stall is suspected");
    backend.answer_with(200, &[("x-fleetwatch-request", "3 query-ras default trainer")]);
    agent.wait_for(&["nccl_suspect_rank", "rank=\"1\"", "10.0.109.86", "behind"]).await;
    agent.wait_for_looks(1).await;
    assert_eq!(queries.load(Ordering::SeqCst), 2);
}
