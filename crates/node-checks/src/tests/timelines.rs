//! When each condition becomes True, and when it ends.

use super::*;

type Change = fn(&mut Readings);

fn read<T>(name: &str, value: T) -> Reading<std::collections::BTreeMap<String, T>> {
    Reading::Read([(name.to_owned(), value)].into())
}

fn remove_last<T>(reading: &mut Reading<Vec<T>>) {
    let Reading::Read(items) = reading else { panic!("it was not read") };
    items.pop();
}

/// A condition, the minutes for which its cause must last, and the cause.
#[rustfmt::skip]
pub const LASTING: &[(&str, i64, Change)] = &[
    ("GpuCount", 1, |it| { remove_last(&mut it.nvidia); remove_last(&mut it.pci) }),
    ("GpuBus", 1, |it| first(&mut it.pci).is_unresponsive = true),
    ("GpuDriverHang", 5, |it| it.nvidia = Reading::TimedOut),
    ("GpuRecoveryAction", 0, |it| set(&mut it.nvidia, Measurement::RecoveryAction, 1.0)),
    ("GpuEcc", 0, |it| set(&mut it.nvidia, Measurement::UncorrectableErrorsSinceReset, 1.0)),
    ("GpuRowRemap", 0, |it| set(&mut it.nvidia, Measurement::RemapPending, 1.0)),
    ("DcgmHealth", 0, |it| it.dcgm_health = Reading::Read(Err("failure".into()))),
    ("GpuFabricRegistration", 5, |it| first(&mut it.nvidia).fabric = Reading::Read(Err("failed".into()))),
    ("NvlinkSpeed", 3, |it| remove_last(&mut first(&mut it.nvidia).nvlinks)),
    ("GpuPcie", 2, |it| first(&mut it.pci).link = Reading::Read((8, 16))),
    ("GpuPowerBrake", 1, |it| set(&mut it.nvidia, Measurement::ClockEventReasons, 136.0)),
    ("GpuRawTemp", 2, |it| set(&mut it.nvidia, Measurement::GpuTemperature, 84.0)),
    ("RdmaLink", 4, |it| first(&mut it.ports).state = Some(1)),
    ("RdmaLink", 4, |it| first(&mut it.ports).gbps = Some(200.0)),
    ("RdmaNicCount", 4, |it| remove_last(&mut it.ports)),
    ("RdmaDeviceNodes", 1, |it| it.verbs_devices = Reading::Absent),
    ("KernelModules", 15, |it| it.modules = Reading::Read(Default::default())),
    ("HostLimits", 5, |it| it.tasks = Reading::Read(Tasks { pids: Some((95, 100)), ..Tasks::default() })),
    ("HostClock", 10, |it| it.clock_offset_ms = Reading::Read(-HOUR_MS)),
    ("NetLinkCarrier", 2, |it| first(&mut it.interfaces).has_carrier = Some(false)),
    ("NvmeRaidMount", 0, |it| it.mdstat = Reading::Read("md0 : active raid1 a[0]\n  9 blocks [2/1] [U_]".into())),
    ("NvmeWear", 15, |it| it.drives = read("nvme0", Reading::Read(Err("status 0x06".into())))),
    ("DnsResolution", 3, |it| it.node_dns = read("example.com", Err("no answer".into()))),
    ("PodNetworkDns", 3, |it| it.pod_dns = Reading::TimedOut),
    ("NfsHealth", 3, |it| it.nfs = read("server:/home", Err("hangs".into()))),
    ("RdmaReachability", 2, |it| it.rails = read("eth1", false)),
    ("amd-GpuCount", 2, |it| remove_last(&mut it.kfd_topology)),
    ("amd-Kfd", 3, |it| it.kfd_device = Reading::Read(Err("invalid argument".into()))),
    ("amd-KfdDeadlock", 5, |it| it.kfd_device = Reading::TimedOut),
    ("amd-GpuBadPages", 0, |it| first(&mut it.amd).bad_pages = Reading::Read("RRF".into())),
    ("amd-GpuPcie", 2, |it| first(&mut it.pci).link = Reading::Read((4, 16))),
    ("amd-Xgmi", 1, |it| first(&mut it.kfd_topology).xgmi_peers.truncate(2)),
    ("amd-DevicePlugin", 10, |it| it.allocatable_amd_gpus = Reading::Read(0)),
];

pub fn vendor_of(condition: &str) -> u32 {
    if condition.starts_with("amd-") { AMD } else { NVIDIA }
}

#[test]
fn a_fault_counts_once_it_has_lasted_and_ends_with_its_cause() {
    for (name, minutes, change) in LASTING {
        let mut rig = Rig::new(vendor_of(name), &[("ENABLED_CHECKS", name)]);
        for _ in 0..2 {
            change(&mut rig.readings);
            (0..2 * minutes).for_each(|_| assert_eq!(rig.faults_after(0), [""; 0], "{name}"));
            assert_eq!(rig.faults_after(0), [*name]);
            rig.readings = healthy(vendor_of(name));
            assert_eq!(rig.faults_after(0), [""; 0], "{name}");
        }
    }
}

#[test]
fn a_counters_history_or_reset_is_no_fault_and_its_growth_is_one_for_a_while() {
    let cases: [(_, _, Change); 6] = [
        ("RdmaLinkFlapping", 180, |it| add_to_counter(it, "link_downed", 1)),
        ("RdmaCounters", 60, |it| add_to_counter(it, "symbol_error", 50)),
        ("EfaCounters", 60, |it| add_to_counter(it, "rx_drops", 1)),
        ("amd-RdmaCounters", 60, |it| add_to_counter(it, "req_tx_retry_excd_err", 1)),
        ("GpuEcc", 60, |it| {
            *first(&mut it.nvidia)
                .values
                .get_mut(&Measurement::CorrectableErrors)
                .unwrap()
                .get_or_insert(0.0) += 4000.0
        }),
        ("amd-RdmaCounters", 60, |it| add_to_counter(it, "req_tx_retry_excd_err", u64::MAX / 8)),
    ];
    for (name, window_minutes, grow) in cases {
        let mut rig = Rig::new(vendor_of(name), &[]);
        first(&mut rig.readings.ports).counters =
            port(0).counters.map(|all| all.into_keys().map(|name| (name, 0)).collect());
        for _ in 0..3 {
            assert_eq!(rig.faults_after(1), [""; 0], "{name}");
            grow(&mut rig.readings);
        }
        assert_eq!(rig.faults_after(window_minutes - 10), [name]);
        assert_eq!(rig.faults_after(11), [""; 0], "{name}");
    }
}

#[test]
fn kernel_lines_set_their_conditions_for_their_windows() {
    let cases: [(_, &[_], _); 5] = [
        (
            "NVRM: Xid (PCI:0000:10:00): 48, pid=1, name=x, An uncorrectable double bit error",
            &["GpuXid"],
            24,
        ),
        ("NVRM: Xid (PCI:0000:10:00): 31, pid=1, name=x, Ch 00000008, MMU Fault", &[], 0),
        (
            "mlx5_core 0000:5c:00.0: poll_health:848:(pid 0): Fatal error 3 detected",
            &["HcaFatal"],
            24,
        ),
        ("amdgpu 0000:10:00.0: amdgpu: GPU reset begin!", &["amd-GpuDriverWarn"], 3),
        ("python[7]: segfault at 0 ip 0 sp 0 error 4", &[], 0),
    ];
    for (line, expected, hours) in cases {
        let mut rig = Rig::new(vendor_of(expected.first().unwrap_or(&"")), &[]);
        rig.log(line);
        assert_eq!(rig.faults_after(0), expected, "{line}");
        rig.now_ms += hours * HOUR_MS;
        assert_eq!(rig.faults_after(0), [""; 0], "{line}");
    }
}

#[test]
fn a_gpu_that_fell_off_the_bus_stays_a_fault_until_the_next_boot_but_programs_cannot_say_so() {
    let (mut rig, text) =
        (Rig::new(NVIDIA, &[]), "NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus.");
    rig.checker.observe_kernel(&Record::parse(&format!("11,1,1,-;{text}")).unwrap(), rig.now_ms);
    assert_eq!(rig.faults_after(0), [""; 0]);
    rig.log(text);
    rig.now_ms += 100 * HOUR_MS;
    assert_eq!(rig.faults_after(0), ["GpuBus"]);
    (rig.checker.state, rig.now_ms) = (rig.checker.state.clone().resume("machine", "next boot"), 0);
    assert_eq!(rig.faults_after(0), [""; 0]);
}

#[test]
fn hardware_that_is_gone_after_a_boot_is_missed_until_the_baseline_is_reset_or_the_machine_changes()
{
    for is_other_machine in [false, true] {
        let mut rig = Rig::new(NVIDIA, &[]);
        (rig.checker.state, rig.now_ms) =
            (rig.checker.state.clone().resume("machine", "next boot"), 0);
        (rig.readings.nvidia, rig.readings.pci) = (Reading::Absent, Reading::Read(Vec::new()));
        first(&mut rig.readings.ports).physical_state = Some(3);
        first(&mut rig.readings.ports).state = Some(1);
        assert_eq!(rig.faults_after(8), ["GpuCount"], "links are still training");
        assert_eq!(rig.faults_after(2), ["GpuCount", "RdmaLink"]);
        match is_other_machine {
            true => rig.checker.state = rig.checker.state.clone().resume("other", "next boot"),
            false => rig.checker.state.reset_baseline(),
        }
        assert_eq!(rig.faults_after(10), [""; 0]);
    }
}

#[test]
fn captured_drives_are_judged_by_their_spare_capacity_and_not_their_error_log() {
    for (name, faults) in [("good-with-error-log", &[][..]), ("no-spare", &["NvmeWear"])] {
        let Some(path) = fixtures::shared(&format!("data/node/nvme/{name}.json")) else { return };
        let mut report: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let log =
            serde_json::from_value(report["nvme_smart_health_information_log"].take()).unwrap();
        let mut rig = Rig::new(NVIDIA, &[]);
        rig.readings.drives = read("nvme0", Reading::Read(Ok(log)));
        assert_eq!(rig.faults_after(0), faults);
    }
}

#[test]
fn a_reset_ends_the_xids_before_it_that_a_reset_mends() {
    for (code, is_before, is_ended) in [(48, true, true), (48, false, false), (79, true, false)] {
        let mut rig = Rig::new(NVIDIA, &[]);
        rig.log(&format!("NVRM: Xid (PCI:0000:10:00): {code}, pid=1, name=x"));
        rig.checker.note_reset(rig.now_ms + if is_before { 1 } else { -1 });
        assert_eq!(rig.faults_after(0).is_empty(), is_ended, "{code}");
    }
}
