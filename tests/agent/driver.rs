//! A driver that hangs, crashes or is being replaced.

use harness::{GpuNode, ProcessId, output_of, until};

use crate::{Agent, daemon};

async fn start(node: &GpuNode) -> Agent {
    Agent::start(daemon(node).env("DRIVER_TIMEOUT_SECONDS", "2")).await
}

#[tokio::test]
async fn a_hung_driver_costs_one_child_even_across_a_restart_and_is_a_fault_once_it_lasts() {
    let node = GpuNode::running("a", 2, 2);
    node.set_gpu(1, "field144", "1");
    let mut agent = start(&node).await;
    agent.wait_for_status("GpuRowRemap", "true").await;

    node.write("nvml/mode", "unkillable");
    agent.wait_for(&["/GpuEcc\"", "unknown", "timed out"]).await;
    let inits = node.nvml_inits();
    agent.wait_for_looks(1).await;
    assert!(agent.process.stop().await.success());
    let agent = start(&node).await;
    agent.wait_for_looks(0).await;
    assert_eq!(node.nvml_inits(), inits);
    assert!(agent.line(&["/GpuDriverHang\"", "false"]).await.is_some());
    assert!(agent.line(&["/GpuRowRemap\"", "true"]).await.is_some(), "nothing has disproved it");
    assert_eq!(
        agent.line(&["fleetwatch_gpu_temperature"]).await,
        None,
        "old readings are not repeated"
    );

    node.log_xid(0, 119);
    node.pass_seconds(400);
    agent.wait_for_status("GpuXid", "true").await;
    agent.wait_for_status("GpuDriverHang", "true").await;
    node.write("nvml/mode", "");
    agent.wait_for_status("GpuDriverHang", "false").await;
    agent.wait_for_status("GpuEcc", "false").await;
}

#[tokio::test]
async fn a_crash_or_a_hang_in_the_library_ends_only_its_child() {
    let node = GpuNode::running("a", 2, 0);
    node.write("nvml/mode", "crash");
    let agent = start(&node).await;
    agent.wait_for(&["/GpuEcc\"", "unknown", "SIGSEGV"]).await;

    node.write("nvml/mode", "hang");
    agent.wait_for(&["/GpuEcc\"", "unknown", "timed out"]).await;
    let inits = node.nvml_inits();
    until("two more tries", async || node.nvml_inits() >= inits + 2).await;
    assert!(ProcessId(agent.process.id()).children().len() <= 1);

    node.set_gpu(0, "lost", "1");
    node.write("nvml/mode", "hang-at-shutdown");
    agent.wait_for(&["/GpuBus\"", "true", "GPU 0"]).await;
    agent.wait_for(&["fleetwatch_gpu_temperature_celsius", "gpu=\"1\"", " 41"]).await;
}

#[tokio::test]
async fn a_pause_leaves_the_driver_alone_and_its_absence_is_no_fault() {
    let node = GpuNode::running("a", 2, 0);
    let agent = start(&node).await;
    agent.wait_for_status("GpuEcc", "false").await;

    output_of(&mut node.agent("pause"));
    let inits = node.nvml_inits();
    assert_eq!(node.agent("check").output().unwrap().status.code(), Some(2));
    node.write("proc/modules", "");
    for _ in 0..2 {
        agent.wait_for_looks(1).await;
        node.pass_seconds(800);
    }
    assert_eq!(node.nvml_inits(), inits);
    assert_eq!(agent.line(&["status=\"true\""]).await, None);
    agent.wait_for(&["/GpuEcc\"", "unknown", "upgraded"]).await;

    node.write("proc/modules", "nvidia 1 0");
    node.write("nvml/driver", "570.86.15");
    output_of(node.agent("pause").arg("--minutes=0"));
    agent.wait_for(&["fleetwatch_node_version_info", "570.86.15"]).await;
}

#[tokio::test]
async fn one_look_misses_the_hardware_that_the_daemon_has_seen() {
    let node = GpuNode::running("a", 1, 2);
    let agent = start(&node).await;
    agent.wait_for_looks(1).await;
    node.write("sys/class/infiniband/mlx5_1/ports/1/state", "1: DOWN");
    node.write("sys/class/infiniband/mlx5_1/ports/1/phys_state", "2: Polling");
    assert_eq!(node.agent("check").output().unwrap().status.code(), Some(1));
    output_of(&mut node.agent("reset-baseline"));
    until("the port to be forgotten", async || {
        node.agent("check").output().unwrap().status.success()
    })
    .await;
}
