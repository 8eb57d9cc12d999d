//! Timelines of made-up readings. The agent's own tests run the captured ones.

mod nccl;
mod random;
mod timelines;

use model::time::{HOUR_MS, SECOND_MS};

use crate::kmsg::Record;
use crate::readings::*;
use crate::*;

const LOOK_MS: i64 = 30 * SECOND_MS;

fn settings(variables: &[(&str, &str)]) -> Settings {
    Settings::new(&variables.iter().copied().collect()).unwrap()
}

fn gpu(index: u32) -> Gpu {
    use Measurement::*;
    let zeros = [
        RecoveryAction,
        UncorrectableErrorsSinceReset,
        CorrectableErrors,
        RemapPending,
        ClockEventReasons,
    ];
    Gpu {
        index,
        uuid: format!("GPU-{index}"),
        address: format!("0000:1{index}:00.0"),
        values: zeros
            .map(|it| (it, Some(0.0)))
            .into_iter()
            .chain([(GpuTemperature, Some(50.0))])
            .collect(),
        nvlinks: Reading::Read(vec![25_000; 12]),
        fabric: Reading::Read(Ok(())),
        ..Gpu::default()
    }
}

fn port(number: u32) -> Port {
    // These come from several makers' cards, so that one node has something for every check.
    let counters = ["link_downed", "symbol_error", "rx_drops", "req_tx_retry_excd_err"];
    Port {
        device: format!("mlx5_{number}"),
        number: 1,
        link_layer: "InfiniBand".into(),
        state: Some(Port::ACTIVE),
        physical_state: Some(Port::LINK_UP),
        gbps: Some(400.0),
        counters: Reading::Read(counters.map(|name| (name.to_owned(), 200)).into()),
        ..Port::default()
    }
}

/// Four GPUs and four ports.
fn healthy(vendor: u32) -> Readings {
    let gpus = Vec::from_iter((0..4).map(gpu));
    let on_bus = |gpu: &Gpu| PciDevice {
        address: gpu.address.clone(),
        vendor,
        class: 0x0302,
        link: Reading::Read((16, 16)),
        ..PciDevice::default()
    };
    let kfd_node = |id| KfdNode {
        id,
        gpu: id,
        hive: 1,
        xgmi_peers: (0..4).filter(|peer| *peer != id).collect(),
    };
    let interface = Interface {
        name: "eth0".into(),
        is_up: true,
        has_carrier: Some(true),
        ..Interface::default()
    };
    let mut readings = Readings {
        kernel_log: Reading::Read(()),
        modules: Reading::Read(["nvidia".into(), "amdgpu".into()].into()),
        pci: Reading::Read(gpus.iter().map(on_bus).collect()),
        ports: Reading::Read((0..4).map(port).collect()),
        verbs_devices: Reading::Read((0..4).map(|number| port(number).device).collect()),
        interfaces: Reading::Read(vec![interface]),
        tasks: Reading::Read(Tasks::default()),
        ..Readings::default()
    };
    match vendor {
        NVIDIA => readings.nvidia = Reading::Read(gpus),
        _ => {
            (readings.amd, readings.kfd_topology) =
                (Reading::Read(gpus), Reading::Read((0..4).map(kfd_node).collect()))
        }
    }
    readings
}

fn first<T>(reading: &mut Reading<Vec<T>>) -> &mut T {
    let Reading::Read(items) = reading else { panic!("it was not read") };
    &mut items[0]
}

fn set(gpus: &mut Reading<Vec<Gpu>>, measurement: Measurement, value: f64) {
    first(gpus).values.insert(measurement, Some(value));
}

fn add_to_counter(readings: &mut Readings, name: &str, rise: u64) {
    let Reading::Read(counters) = &mut first(&mut readings.ports).counters else {
        panic!("it has none")
    };
    *counters.get_mut(name).unwrap() += rise;
}

struct Rig {
    checker: Checker,
    readings: Readings,
    now_ms: i64,
    sequence: u64,
}

impl Rig {
    /// It has had one look, an hour after its boot.
    fn new(vendor: u32, variables: &[(&str, &str)]) -> Self {
        let checker = Checker::new(settings(variables), State::default().resume("machine", "boot"));
        let mut rig = Self { checker, readings: healthy(vendor), now_ms: HOUR_MS, sequence: 0 };
        assert_eq!(rig.faults_after(0), [""; 0]);
        rig
    }

    fn look(&mut self) -> Vec<Condition> {
        self.now_ms += LOOK_MS;
        self.checker.evaluate(&self.readings, self.now_ms)
    }

    /// Of the last look.
    fn faults_after(&mut self, minutes: i64) -> Vec<String> {
        (0..2 * minutes).for_each(|_| drop(self.look()));
        let faults = self.look().into_iter().filter(|condition| condition.status == Status::True);
        faults.map(|condition| condition.name.replace("trainy.ai/", "")).collect()
    }

    fn log(&mut self, text: &str) {
        self.sequence += 1;
        let record = Record {
            sequence: self.sequence,
            uptime_us: self.now_ms * 1000,
            is_kernel: true,
            text: text.into(),
        };
        self.checker.observe_kernel(&record, self.now_ms);
    }
}

#[test]
fn triage_knows_every_condition_and_the_doubtful_ones_only_report() {
    for name in condition_names() {
        assert!(faults::condition(&format!("trainy.ai/{name}")).is_some(), "{name}");
    }
    for name in ["RoceMtu", "RdmaEffectiveBer", "RdmaModuleTemp"] {
        assert!(!faults::condition(&format!("trainy.ai/{name}")).unwrap().may_cordon, "{name}");
    }
}

#[test]
fn a_node_without_hardware_skips_and_one_that_cannot_be_read_is_unknown() {
    let judge = |readings| {
        Checker::for_single_look(settings(&[]), State::default()).evaluate(&readings, HOUR_MS)
    };
    assert!(
        judge(Readings::default())
            .iter()
            .all(|it| (it.status, &*it.reason) == (Status::False, "Skipped"))
    );
    let blind = Readings {
        nvidia: Reading::Unreadable("no".into()),
        ports: Reading::TimedOut,
        ..healthy(NVIDIA)
    };
    for condition in
        judge(blind).iter().filter(|it| it.name.ends_with("GpuEcc") || it.name.contains("Rdma"))
    {
        assert_eq!(condition.status, Status::Unknown, "{condition:?}");
    }
}

#[test]
fn the_wrong_vendor_in_the_settings_hides_no_fault() {
    for (vendor, setting, fault) in [(NVIDIA, "amd", "GpuPcie"), (AMD, "nvidia", "amd-GpuPcie")] {
        let mut rig = Rig::new(vendor, &[("GPU_VENDOR", setting)]);
        first(&mut rig.readings.pci).link = Reading::Read((8, 16));
        assert_eq!(rig.faults_after(3), [fault]);
    }
}

#[test]
fn expected_hardware_is_asked_only_of_nodes_that_are_labelled_or_have_had_a_gpu() {
    let expected = [("EXPECTED_GPUS", "8"), ("RDMA_INTERFACES", "mlx5_9")];
    let bare = Readings { pci: Reading::Read(Vec::new()), ..Readings::default() };
    let has_faults = |is_selected, first: &Readings| {
        let mut checker = Checker::new(settings(&expected), State::default());
        checker.is_selected = is_selected;
        checker.evaluate(first, HOUR_MS);
        checker.evaluate(&bare, 2 * HOUR_MS);
        checker.evaluate(&bare, 3 * HOUR_MS).iter().any(|it| it.status == Status::True)
    };
    assert_eq!(
        [has_faults(false, &bare), has_faults(true, &bare), has_faults(false, &healthy(NVIDIA))],
        [false, true, true]
    );
}
