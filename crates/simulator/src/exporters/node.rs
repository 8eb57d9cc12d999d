//! node-exporter with the InfiniBand and mountstats collectors.

use model::Labels;

use super::{Target, extended, rounded, target_labels};
use crate::job::Load;
use crate::node::{Link, Node};
use crate::plan::GPUS_PER_NODE;

const CORES: f64 = 112.0;
const MEMORY_BYTES: f64 = 2_164_194_168_832.0;
const NFS_BLOCK_BYTES: f64 = 1_048_576.0;
const IB_PACKET_BYTES: f64 = 4096.0;

#[derive(Debug)]
pub struct NodeExporter {
    pub target: Target,
    host: Labels,
    uname: Labels,
    cpu_modes: [Labels; 2],
    disk: Labels,
    ports: Vec<Labels>,
    mount: Labels,
    operations: [Labels; 2],
    counters: Counters,
}

/// They start again at each boot.
#[derive(Debug, Default)]
struct Counters {
    boot_ms: i64,
    cpu_seconds: [f64; 2],
    disk_seconds: f64,
    disk_bytes: f64,
    port_bytes: [f64; GPUS_PER_NODE],
    /// Reads, then writes.
    nfs: [Operation; 2],
    retransmissions: f64,
}

#[derive(Debug, Default)]
struct Operation {
    bytes: f64,
    requests: f64,
    seconds: f64,
}

impl NodeExporter {
    pub fn new(node: &Node) -> Self {
        let instance = format!("{}:9100", node.address);
        let host = target_labels("node-exporter", &instance, &[("node", &node.name)]);
        let port = |index| extended(&host, &[("device", &format!("mlx5_{index}")), ("port", "1")]);
        let mount = extended(
            &host,
            &[("export", "10.42.250.1:/data"), ("mountaddr", "10.42.250.1"), ("protocol", "tcp")],
        );
        Self {
            target: Target::default(),
            uname: extended(
                &host,
                &[("nodename", &node.name), ("release", "6.8.0-52-generic"), ("sysname", "Linux")],
            ),
            cpu_modes: ["user", "idle"]
                .map(|mode| extended(&host, &[("cpu", "0"), ("mode", mode)])),
            disk: host.with("device", "nvme0n1"),
            ports: (0..GPUS_PER_NODE).filter(|_| node.kind.trains()).map(port).collect(),
            operations: ["READ", "WRITE"].map(|operation| mount.with("operation", operation)),
            mount,
            host,
            counters: Counters::default(),
        }
    }

    pub fn scrape(&mut self, time_ms: i64, seconds: f64, node: &mut Node, load: &Load) {
        self.counters.advance(seconds, node, load);
        let counters = &self.counters;
        self.target.scrape(time_ms, |target| {
            target.flag("up", &self.host, node.is_up());
            if !node.is_up() {
                return;
            }
            let free = MEMORY_BYTES * (0.97 - 0.4 * load.memory) * node.rng.wobble(0.001);
            let runnable = 0.3 + CORES * 0.3 * load.work * node.rng.wobble(0.2);
            target.put("node_uname_info", &self.uname, 1.0);
            target.put("node_boot_time_seconds", &self.host, (node.boot_ms / 1000) as f64);
            target.put("node_load1", &self.host, rounded(runnable, 2));
            target.put("node_memory_MemTotal_bytes", &self.host, MEMORY_BYTES);
            target.put(
                "node_memory_MemAvailable_bytes",
                &self.host,
                (free / 4096.0).round() * 4096.0,
            );
            for (labels, seconds) in self.cpu_modes.iter().zip(counters.cpu_seconds) {
                target.put("node_cpu_seconds_total", labels, rounded(seconds, 2));
            }
            let mut disk = |name, value| target.put(name, &self.disk, value);
            disk("node_disk_io_time_seconds_total", rounded(counters.disk_seconds, 3));
            disk("node_disk_read_bytes_total", (counters.disk_bytes / 4096.0).round() * 512.0);
            disk("node_disk_written_bytes_total", (counters.disk_bytes / 512.0).round() * 512.0);

            for ((labels, link), bytes) in
                self.ports.iter().zip(node.links).zip(counters.port_bytes)
            {
                let (up, downed) = (link.is_up(time_ms), link.times_downed(time_ms) as f64);
                let mut put = |name, value| target.put(name, labels, value);
                put("node_infiniband_state_id", if up { 4.0 } else { 1.0 });
                put("node_infiniband_physical_state_id", if up { 5.0 } else { 2.0 });
                put(
                    "node_infiniband_rate_bytes_per_second",
                    if link == Link::Slow { 2.5e10 } else { 5e10 },
                );
                put("node_infiniband_link_downed_total", downed);
                put("node_infiniband_link_error_recovery_total", downed * 2.0);
                put("node_infiniband_port_errors_received_total", downed * 37.0);
                put(
                    "node_infiniband_port_data_transmitted_bytes_total",
                    (bytes / 4.0).round() * 4.0,
                );
                put("node_infiniband_port_data_received_bytes_total", (bytes / 4.01).round() * 4.0);
                put(
                    "node_infiniband_port_packets_transmitted_total",
                    (bytes / IB_PACKET_BYTES).round(),
                );
            }

            let [reads, writes] = &counters.nfs;
            target.put(
                "node_mountstats_nfs_total_read_bytes_total",
                &self.mount,
                reads.bytes.round(),
            );
            target.put(
                "node_mountstats_nfs_total_write_bytes_total",
                &self.mount,
                writes.bytes.round(),
            );
            for (labels, operation) in self.operations.iter().zip(&counters.nfs) {
                let mut put = |name, value| target.put(name, labels, value);
                let Operation { requests, seconds, .. } = *operation;
                put("node_mountstats_nfs_operations_requests_total", requests);
                put(
                    "node_mountstats_nfs_operations_request_time_seconds_total",
                    rounded(seconds, 3),
                );
                put(
                    "node_mountstats_nfs_operations_response_time_seconds_total",
                    rounded(seconds * 0.9, 3),
                );
            }
            target.put("node_nfs_rpcs_total", &self.host, reads.requests + writes.requests);
            target.put("node_nfs_rpc_retransmissions_total", &self.host, counters.retransmissions);
        });
    }
}

impl Counters {
    fn advance(&mut self, seconds: f64, node: &mut Node, load: &Load) {
        if self.boot_ms != node.boot_ms {
            *self = Self { boot_ms: node.boot_ms, ..Self::default() };
        }
        let rng = &mut node.rng;
        let user = seconds * (0.01 + 0.3 * load.work) * rng.wobble(0.2);
        self.cpu_seconds[0] += user;
        self.cpu_seconds[1] += seconds - user;
        self.disk_seconds += seconds * 0.01 * rng.wobble(0.9);
        self.disk_bytes += seconds * 4e5 * rng.wobble(0.9);
        for bytes in &mut self.port_bytes {
            *bytes += seconds * (300.0 + load.fabric_bytes_per_port) * rng.wobble(0.04);
        }
        // A checkpoint's writes queue at the server, and that is no fault.
        let latencies = [0.002, 0.02];
        let slowdown = if node.slow_nfs { 120.0 } else { 1.0 };
        let rates = [load.read_bytes, load.written_bytes];
        for ((operation, rate), latency) in self.nfs.iter_mut().zip(rates).zip(latencies) {
            let bytes = rate * seconds * rng.wobble(0.3);
            let requests = (bytes / NFS_BLOCK_BYTES).ceil();
            operation.bytes += bytes;
            operation.requests += requests;
            operation.seconds += requests * latency * slowdown * rng.wobble(0.5);
        }
        if node.slow_nfs {
            self.retransmissions += (seconds * rng.between(0.0, 0.3)).round();
        }
    }
}
