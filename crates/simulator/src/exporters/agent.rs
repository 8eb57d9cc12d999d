//! Our node agent. Only its readings are made up: its checks and its series are the real ones.

use std::collections::BTreeMap;

use model::Labels;
use node_checks::nccl::inspector::Summary;
use node_checks::processes::{Cgroup, GpuProcess, GpuRequest, Owners, Pod};
use node_checks::readings::{Gpu, Measurement as M, Port, Reading as Source, Readings};
use node_checks::slurm::{SlurmJob, SlurmNode};
use node_checks::{Checker, SeriesBuilder, Settings, State, Variables};
use serde_json::json;

use super::reading::Reading;
use super::{Target, rounded};
use crate::job::{JobSpeed, Tenant};
use crate::node::{Link, Node};
use crate::plan::GPUS_PER_NODE;

const COLLECTIVE_US: f64 = 40_000.0;
const BUS_GBS: f64 = 370.0;
/// This node of each cluster has older firmware, and a process that nobody allocated.
const ODD_NODE: usize = 1;

#[derive(Debug)]
pub struct Agent {
    pub target: Target,
    checker: Checker,
    owners: Owners,
    is_odd: bool,
    is_in_slurm: bool,
    port_bytes: f64,
}

impl Agent {
    pub fn new(node: usize, is_in_slurm: bool) -> Self {
        let settings = Settings::new(&Variables::default()).expect("the defaults are valid");
        let checker = Checker::new(settings, State::default());
        Self {
            target: Target::default(),
            checker,
            owners: Owners::default(),
            is_odd: node == ODD_NODE,
            is_in_slurm,
            port_bytes: 0.0,
        }
    }

    /// An agent that is down sends nothing, not even stale markers.
    pub fn look(
        &mut self,
        time_ms: i64,
        seconds: f64,
        sensors: &[(usize, Reading)],
        node: &Node,
        tenant: Option<&Tenant>,
    ) {
        if !node.is_up() {
            return;
        }
        let (boot_id, uptime_ms) = (node.boot_ms.to_string(), time_ms - node.boot_ms);
        self.checker.state = std::mem::take(&mut self.checker.state).resume("", &boot_id);
        for record in node.dmesg.buffer.iter().rev().take(16).rev() {
            self.checker.observe_kernel(record, uptime_ms);
        }
        self.port_bytes += seconds * tenant.map_or(0.0, |tenant| tenant.load.fabric_bytes_per_port);
        let gpu = |index| match sensors.iter().find(|(own, _)| *own == index) {
            Some((_, reading)) => self.gpu(node, index, reading, tenant),
            None => Gpu { index: index as u32, is_lost: true, ..Gpu::default() },
        };
        let readings = Readings {
            kernel_release: Some("6.8.0-52-generic".into()),
            kernel_log: Source::Read(()),
            nvidia: Source::Read((0..node.gpus.len()).map(gpu).collect()),
            ports: Source::Read(
                (0..GPUS_PER_NODE)
                    .map(|index| self.port(index, node.links[index], time_ms))
                    .collect(),
            ),
            slurm: if self.is_in_slurm {
                Source::Read(slurm_node(node, tenant))
            } else {
                Source::Absent
            },
            ..Readings::default()
        };
        let pod = |tenant: &Tenant| {
            let (namespace, name) = (tenant.job.plan.namespace.clone(), tenant.pod.name.clone());
            (
                tenant.pod.uid.clone(),
                Pod {
                    namespace,
                    name,
                    request: GpuRequest::Count(GPUS_PER_NODE),
                    is_shared: true,
                    ..Pod::default()
                },
            )
        };
        self.owners.update(
            readings.nvidia.items(),
            tenant.filter(|_| !self.is_in_slurm).map(pod).into_iter().collect(),
        );
        self.owners.update_slurm(readings.nvidia.items(), readings.slurm.get());

        let mut series = SeriesBuilder::new(&node.name);
        series.host(&boot_id, uptime_ms, &Labels::new([("pool", "h100")]));
        series.conditions(&self.checker.evaluate(&readings, uptime_ms));
        series.hardware(
            &readings,
            &self.checker.fabric_ports(readings.ports.items()),
            &self.owners,
        );
        for gpu in readings.nvidia.items().iter().filter(|gpu| !gpu.is_lost) {
            if let Some(tenant) = tenant.filter(|tenant| !tenant.job.plan.kind.serves()) {
                series.collectives(
                    gpu,
                    &gpu.processes[0],
                    &collectives(tenant, node, gpu.index as usize),
                    &self.owners,
                );
            }
        }
        self.target.scrape(time_ms, |target| {
            series.values.iter().for_each(|(labels, value)| {
                target.put("", &labels.with("simulated", "true"), *value)
            });
        });
    }

    fn gpu(&self, node: &Node, index: usize, reading: &Reading, tenant: Option<&Tenant>) -> Gpu {
        let (gpu, card) = (&node.gpus[index], node.kind.card());
        let (used, percent) =
            ((card.usable_mib * reading.memory).round(), (reading.busy * 100.0).round());
        let process = |name: &str, mib: f64, percent, cgroup| GpuProcess {
            pid: index as u32,
            memory_bytes: Some((mib as u64) << 20),
            utilization_percent: Some(percent),
            name: name.into(),
            cgroup: Some(cgroup),
        };
        let cgroup = |Tenant { pod, .. }: &Tenant| match self.is_in_slurm {
            true => Cgroup { slurm_job: Some(pod.name.clone()), ..Cgroup::default() },
            false => Cgroup { pod_uid: Some(pod.uid.clone()), ..Cgroup::default() },
        };
        let of_pod = tenant.map(|tenant| process("python3", used, percent, cgroup(tenant)));
        let of_host =
            (self.is_odd && index == 0).then(|| process("gpu_burn", 512.0, 0.0, Cgroup::default()));
        let values = [
            (M::GpuUtilization, percent),
            (M::MemoryActivity, (reading.work * 48.0).round()),
            (M::TensorActivity, rounded(reading.work * 0.6, 6)),
            (M::MemoryUsed, used),
            (M::MemoryFree, card.usable_mib - used),
            (M::MemoryReserved, card.reserved_mib),
            (M::Power, rounded(reading.watts, 3)),
            (M::SmClock, reading.clock_mhz),
            (M::GpuTemperature, reading.celsius),
            (M::ClockEventReasons, reading.clock_reasons),
            (M::CorrectableErrors, gpu.single_bit.volatile),
            (M::UncorrectableErrorsSinceReset, gpu.double_bit.volatile),
            (M::UncorrectableRows, gpu.remapped_rows),
            (M::RemapPending, gpu.remap_pending.into()),
            (M::RemapFailed, gpu.remap_failed.into()),
            (M::PcieReplays, 0.0),
            (M::PcieWidth, if gpu.narrow_pcie { 8.0 } else { 16.0 }),
            (M::NvlinkErrors, 0.0),
        ];
        Gpu {
            index: index as u32,
            uuid: gpu.uuid.clone(),
            address: format!("0000:{:02x}:00.0", gpu.bus),
            model: card.model.into(),
            driver: "580.105.08".into(),
            vbios: if self.is_odd { "96.00.74.00.01" } else { "96.00.99.00.01" }.into(),
            values: values
                .into_iter()
                .map(|(measurement, value)| (measurement, Some(value)))
                .collect(),
            max_celsius: Some(87.0),
            processes: of_pod.into_iter().chain(of_host).collect(),
            ..Gpu::default()
        }
    }

    fn port(&self, index: usize, link: Link, time_ms: i64) -> Port {
        let (is_up, words) = (link.is_up(time_ms), (self.port_bytes / 4.0) as u64);
        let counters = [
            ("link_downed", link.times_downed(time_ms) as u64),
            ("port_xmit_data", words),
            ("port_rcv_data", words),
        ];
        Port {
            device: format!("mlx5_{index}"),
            number: 1,
            board: "MT_0000000838".into(),
            firmware: "28.39.3004".into(),
            link_layer: "InfiniBand".into(),
            state: Some(if is_up { Port::ACTIVE } else { 1 }),
            physical_state: Some(if is_up { Port::LINK_UP } else { 2 }),
            gbps: Some(if link == Link::Slow { 200.0 } else { 400.0 }),
            counters: Source::Read(BTreeMap::from(
                counters.map(|(name, value)| (name.to_owned(), value)),
            )),
            ..Port::default()
        }
    }
}

fn slurm_node(node: &Node, tenant: Option<&Tenant>) -> SlurmNode {
    let job = SlurmJob {
        user: "sim-user".into(),
        account: "climate".into(),
        partition: "h100".into(),
        ..SlurmJob::default()
    };
    SlurmNode {
        name: node.name.clone(),
        is_drained: Some(node.cordoned),
        gpus_used: tenant.map_or(0, |_| node.gpus.len()),
        jobs: tenant.map(|tenant| (tenant.pod.name.clone(), job)).into_iter().collect(),
    }
}

/// What the Inspector plugin writes for one rank. Its peers wait for a throttled GPU, and a hang writes nothing.
fn collectives(Tenant { job, pod, load }: &Tenant, node: &Node, gpu: usize) -> Summary {
    let (rank, ranks) =
        ((pod.node - job.plan.nodes.start) * GPUS_PER_NODE + gpu, job.pods.len() * GPUS_PER_NODE);
    let slowdown = match job.pace {
        JobSpeed::Waiting(speed) if !node.gpus[gpu].throttled => 1.0 + 4.0 * (1.0 / speed - 1.0),
        _ => 1.0,
    };
    let operation = json!({"coll": "AllReduce", "coll_exec_time_us": COLLECTIVE_US * slowdown, "coll_busbw_gbs": BUS_GBS / slowdown});
    let mut summary = Summary { rank: Some((rank as u32, ranks as u32)), ..Summary::default() };
    if load.work > 0.0 {
        summary.add_log(&json!({"header": {"id": "0x1", "rank": rank, "n_ranks": ranks}, "coll_perf": operation}).to_string());
    }
    summary
}
