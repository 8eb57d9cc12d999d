//! The series that the agent ships, under the catalog's names.

use std::collections::BTreeMap;

use model::{Labels, METRIC_NAME};

use crate::nccl::inspector::Summary;
use crate::nccl::ras::SuspectRank;
use crate::processes::{GpuProcess, Owners, Pod};
use crate::readings::{Gpu, Measurement, Port, Readings, Values};
use crate::slurm::{SlurmJob, SlurmNode};
use crate::{Condition, Status};

/// Of one GPU, so that a fork bomb makes no flood of series.
const MAX_PROCESS_GROUPS: usize = 48;
const MIB: f64 = (1 << 20) as f64;
/// These count words of four bytes.
const DATA_COUNTERS: [(&str, Measurement); 2] =
    [("port_xmit_data", Measurement::PortSent), ("port_rcv_data", Measurement::PortReceived)];
const BYTE_COUNTERS: [(&str, Measurement); 4] = [
    ("tx_bytes", Measurement::PortSent),
    ("rx_bytes", Measurement::PortReceived),
    ("tx_rdma_ucast_bytes", Measurement::PortSent),
    ("rx_rdma_ucast_bytes", Measurement::PortReceived),
];
const ERROR_COUNTERS: [&str; 4] =
    ["symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors"];

/// One value for each series of one node.
#[derive(Debug)]
pub struct SeriesBuilder {
    node: Labels,
    pub values: Vec<(Labels, f64)>,
}

fn extended(labels: &Labels, more: &[(&str, &str)]) -> Labels {
    Labels::new(labels.iter().chain(more.iter().copied()))
}

impl SeriesBuilder {
    pub fn new(node: &str) -> Self {
        Self {
            node: Labels::new([("job", model::agent::JOB), ("instance", node), ("node", node)]),
            values: Vec::new(),
        }
    }

    /// For a series that the catalog does not know.
    pub fn put_named(&mut self, name: &str, labels: &Labels, value: f64) {
        self.values.push((
            Labels::new(labels.iter().chain(self.node.iter()).chain([(METRIC_NAME, name)])),
            value,
        ));
    }

    fn put(&mut self, measurement: Measurement, labels: &Labels, value: f64) {
        if let Some((name, scale)) = metric_catalog::agent_name(measurement) {
            self.put_named(name, labels, value / scale);
        }
    }

    /// `place` has its rack, pool and the like.
    pub fn host(&mut self, boot_id: &str, uptime_ms: i64, place: &Labels) {
        self.put(Measurement::Uptime, &Labels::new([("boot_id", boot_id)]), uptime_ms as f64 / 1e3);
        self.put(Measurement::AgentInfo, place, 1.0);
    }

    /// Only a condition's present status has a series.
    pub fn conditions(&mut self, conditions: &[Condition]) {
        for Condition { name, status, message, .. } in conditions {
            let message = if *status == Status::False { "" } else { message };
            let status = status.to_string().to_ascii_lowercase();
            let labels = Labels::new([
                ("condition", name.as_str()),
                ("status", &status),
                ("message", message),
            ]);
            self.put(Measurement::AgentCondition, &labels, 1.0);
        }
    }

    /// `fabric` has the ports that carry jobs' traffic. The others may go down without harm.
    pub fn hardware(&mut self, readings: &Readings, fabric: &[&Port], owners: &Owners) {
        let mut versions =
            Vec::from_iter(readings.kernel_release.iter().map(|release| ("kernel", "", release)));
        for (vendor, gpus) in [("nvidia", &readings.nvidia), ("amd", &readings.amd)] {
            for gpu in gpus.items().iter().filter(|gpu| !gpu.is_lost && !gpu.uuid.is_empty()) {
                self.gpu(vendor, gpu, owners);
                self.processes(gpu, owners);
                versions.extend([
                    ("driver", "", &gpu.driver),
                    ("vbios", gpu.model.as_str(), &gpu.vbios),
                ]);
            }
        }
        fabric.iter().for_each(|port| self.port(port));
        for interface in readings.interfaces.items().iter().filter(|it| it.is_up) {
            let labels = Labels::new([("device", &interface.name)]);
            interface
                .sent_bytes
                .iter()
                .for_each(|bytes| self.put(Measurement::NetworkSent, &labels, *bytes as f64));
        }
        readings.slurm.get().iter().for_each(|node| self.slurm(node));
        versions.extend(
            readings
                .ports
                .items()
                .iter()
                .map(|port| ("nic_firmware", port.board.as_str(), &port.firmware)),
        );
        versions.sort();
        versions.dedup();
        for (component, model, version) in versions.into_iter().filter(|it| !it.2.is_empty()) {
            self.version(component, model, version);
        }
    }

    fn slurm(&mut self, node: &SlurmNode) {
        let named = Labels::new([("slurm_node", &node.name)]);
        node.is_drained.iter().for_each(|is_drained| {
            self.put(Measurement::SlurmDrained, &named, f64::from(*is_drained))
        });
        for (id, SlurmJob { start_time, user, account, partition }) in &node.jobs {
            let labels = extended(
                &named,
                &[
                    ("slurm_job_id", id),
                    ("start_time", start_time),
                    ("user", user),
                    ("account", account),
                    ("partition", partition),
                ],
            );
            self.put(Measurement::SlurmJob, &labels, 1.0);
        }
    }

    pub fn version(&mut self, component: &str, model: &str, version: &str) {
        let labels =
            Labels::new([("component", component), ("model", model), ("version", version)]);
        self.put(Measurement::ComponentVersion, &labels, 1.0);
    }

    /// Under dcgm-exporter's labels, so that both tell of one GPU.
    fn gpu(&mut self, vendor: &str, gpu: &Gpu, owners: &Owners) {
        let mut labels = extended(
            &identity_of(gpu),
            &[
                ("pci_bus_id", &gpu.address),
                ("modelName", &gpu.model),
                ("vendor", vendor),
                ("driver_version", &gpu.driver),
                ("serial_number", &gpu.serial),
            ],
        );
        if let Some(pod) = owners.holder_of(gpu).filter(|_| gpu.instances.is_none()) {
            labels = extended(&labels, &[("namespace", &pod.namespace), ("pod", &pod.name)]);
        }
        if let Some(id) = owners.slurm_job_of(gpu).filter(|_| gpu.instances.is_none()) {
            labels = labels.with("slurm_job_id", id);
        }
        self.put_all(&labels, &gpu.values);
        for instance in gpu.instances.iter().flatten() {
            let part =
                [("GPU_I_ID", &*instance.id.to_string()), ("GPU_I_PROFILE", &instance.profile)];
            self.put_all(&extended(&labels, &part), &instance.values);
        }
    }

    fn put_all(&mut self, labels: &Labels, values: &Values) {
        for (measurement, value) in values {
            value.iter().for_each(|value| self.put(*measurement, labels, *value));
        }
    }

    /// Processes of one name in one container are added up, since a series for each pid would never end.
    fn processes(&mut self, gpu: &Gpu, owners: &Owners) {
        let mut groups = BTreeMap::<Labels, Vec<&GpuProcess>>::new();
        for process in &gpu.processes {
            let mut labels = owners.process_labels(process);
            if groups.len() >= MAX_PROCESS_GROUPS && !groups.contains_key(&labels) {
                labels = labels.filter(|name| name == "allocation");
            }
            groups.entry(labels).or_default().push(process);
        }
        for (labels, group) in groups {
            let labels = Labels::new(labels.iter().chain(identity_of(gpu).iter()));
            self.put(Measurement::ProcessCount, &labels, group.len() as f64);
            let memory =
                group.iter().filter_map(|process| Some(process.memory_bytes? as f64 / MIB));
            let utilization = group.iter().filter_map(|process| process.utilization_percent);
            let sums = [memory.reduce(|a, b| a + b), utilization.reduce(|a, b| (a + b).min(100.0))];
            self.put_all(
                &labels,
                &[Measurement::ProcessMemory, Measurement::ProcessUtilization]
                    .into_iter()
                    .zip(sums)
                    .collect(),
            );
        }
    }

    fn port(&mut self, port: &Port) {
        let labels = Labels::new([("device", &port.device), ("port", &port.number.to_string())]);
        let counter = |name: &str| Some(*port.counters.get()?.get(name)? as f64);
        let mut values = Values::from([
            (Measurement::PortState, port.state.map(f64::from)),
            // A port that is down gives a rate that means nothing.
            (
                Measurement::PortRate,
                port.gbps.filter(|_| port.is_active()).map(|gbps| gbps * 1e9 / 8.0),
            ),
            (Measurement::PortDowned, counter("link_downed")),
            (
                Measurement::PortErrors,
                ERROR_COUNTERS.into_iter().filter_map(counter).reduce(|a, b| a + b),
            ),
        ]);
        for (counters, scale) in [(&BYTE_COUNTERS[..], 1.0), (&DATA_COUNTERS[..], 4.0)] {
            values.extend(
                counters
                    .iter()
                    .filter_map(|(name, kind)| Some((*kind, Some(counter(name)? * scale)))),
            );
        }
        self.put_all(&labels, &values);
        let is_traffic =
            |name: &str| DATA_COUNTERS.iter().chain(&BYTE_COUNTERS).any(|it| it.0 == name);
        for (name, value) in
            port.counters.get().into_iter().flatten().filter(|it| !is_traffic(it.0))
        {
            self.put_named(
                "fleetwatch_rdma_counter_total",
                &labels.with("counter", name),
                *value as f64,
            );
        }
    }

    /// A process that has several GPUs open is counted on `gpu`.
    pub fn collectives(
        &mut self,
        gpu: &Gpu,
        process: &GpuProcess,
        summary: &Summary,
        owners: &Owners,
    ) {
        let Some(job) = owners.job_labels(process) else { return };
        let rank = summary.rank.map(|(rank, _)| rank.to_string()).unwrap_or_default();
        let labels = extended(&job, &[("gpu", &gpu.index.to_string()), ("rank", &rank)]);
        if summary.rank.is_some() {
            self.put(Measurement::NcclRank, &labels, 1.0);
        }
        for ((communicator, collective), totals) in &summary.collectives {
            let labels =
                extended(&labels, &[("communicator", communicator), ("collective", collective)]);
            self.put(Measurement::NcclTime, &labels, totals.mean_seconds());
            self.put(Measurement::NcclBandwidth, &labels, totals.bus_bytes_per_second());
        }
    }

    /// `pod` is the one that was asked. The ranks may be on any of its job's nodes.
    pub fn suspect_ranks(&mut self, pod: &Pod, suspects: &[SuspectRank]) {
        for SuspectRank { state, rank, host, gpu } in suspects.iter().filter(|_| pod.is_shared) {
            let labels = Labels::new([
                ("namespace", pod.namespace.as_str()),
                ("pod", &pod.name),
                ("state", state.into()),
                ("rank", &rank.map(|rank| rank.to_string()).unwrap_or_default()),
                ("rank_address", &host.to_string()),
                ("rank_gpu", &gpu.to_string()),
            ]);
            self.put(Measurement::NcclSuspectRank, &labels, 1.0);
        }
    }
}

fn identity_of(gpu: &Gpu) -> Labels {
    Labels::new([("gpu", &gpu.index.to_string()), ("UUID", &gpu.uuid)])
}
