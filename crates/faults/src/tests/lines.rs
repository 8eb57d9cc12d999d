//! What single lines and short logs mean.

use proptest::prelude::*;

use super::{explain, xid};

fn roots(log: &str) -> String {
    let incidents = explain(log).incidents;
    incidents
        .iter()
        .map(|verdict| format!("{} {}", verdict.rule, verdict.action))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn lines_get_the_rule_for_their_kind() {
    let xid = |rest: &str| format!("NVRM: Xid (PCI:0000:3b:00): {rest}");
    let link =
        |bits: &str| xid(&format!("74, NVLink: fatal error detected on link 3({bits}, 0x0, 0x0)"));
    let recovery =
        |to: &str| xid(&format!("154, GPU recovery action changed from 0x0 (None) to {to}"));
    #[rustfmt::skip]
    let cases = [
        ("NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 94, Contained: SM. RST: No, D-RST: No".into(), "xid.contained restart_app"),
        (xid("94, Contained: SM. RST: Yes, D-RST: No"), "xid.contained_reset reset_gpu"),
        (xid("999, new"), "xid.unknown monitor"),
        (xid("45, Ch 00000008"), ""),
        (xid("45, Ch 00000008 caused by previous Xid 48"), "xid.uncorrectable reset_gpu"),
        (link("0x1"), ""),
        (link("0x100"), "nvlink.seating inspect"),
        ([link("0x10"), link("0x20"), link("0x30")].join("\n"), "nvlink.parity_repeats inspect"),
        (recovery("0x2 (Node Reboot Required)"), "recovery.reboot reboot_node"),
        ([xid("119, Timeout"), recovery("0x2 (Node Reboot Required)")].join("\n"), "xid.firmware reboot_node"),
        ([xid("79, gone"), recovery("0x1 (GPU Reset Required)")].join("\n"), "xid.off_the_bus reboot_node"),
        ([xid("13, Graphics"), xid("109, CTX"), recovery("0x1 (GPU Reset Required)")].join("\n"), "xid.context_timeout reset_gpu"),
        (["pcieport 0000:3a:00.0: AER: Uncorrectable (Fatal) error message received from 0000:3a:00.0".into(), xid("79, gone")].join("\n"), "xid.off_the_bus reboot_node"),
        ("NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x62:0x40:1860)".into(), "driver.init reboot_node"),
        ("mce: [Hardware Error]: CPU 2: Machine Check: 0 Bank 5: bea0000000000108".into(), "mce.logged inspect"),
        ("mce: [Hardware Error]: CPU 2: Machine Check: 0 Bank 7: 8c00004000010090".into(), ""),
        ("EDAC MC1: 1 UE memory read error on DIMM_A1 (channel:0 slot:0)".into(), "mce.uncorrected inspect"),
        ("amdgpu 0000:c3:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block".into(), ""),
        ("r8169 0000:02:00.0 eth0: RTL8168h/8111h, XID 541, IRQ 130".into(), ""),
    ];
    for (log, expected) in cases {
        assert_eq!(roots(&log), expected, "{log}");
    }
}

#[test]
fn a_line_counts_in_each_of_its_forms_and_without_its_neighbours() {
    let port = |rest: &str| format!("pcieport 0000:3a:02.0: {rest}\n");
    let contained = |rest: &str| port(&format!("DPC: containment event, status:{rest}"));
    let own_error = |severity: &str| {
        contained("0x1f01 source:0x0000")
            + &port("DPC: unmasked uncorrectable error detected")
            + &port(&format!(
                "PCIe Bus Error: severity=Uncorrected ({severity}), type=Data Link Layer"
            ))
    };
    let switch = |rest: &str| format!("nvidia-nvswitch1: SXid (PCI:0000:86:00.0): {rest}");
    let nic = |rest: &str| format!("mlx5_core 0000:5e:00.0: step:10:(pid 7): {rest}");
    let bank =
        |status: &str| format!("[Hardware Error]: CPU:4 (19:11:1) MC3_STATUS[-|-]: 0x{status}");
    let report = |number: &str, severity: &str, corrupt: bool| {
        let severity = format!("event severity: {severity}");
        let corrupt = format!("    Processor Context Corrupt: {corrupt}");
        [&severity, "  section_type: IA32/X64 processor error", &corrupt]
            .map(|line| format!("{number}[Hardware Error]: {line}\n"))
            .concat()
    };
    #[rustfmt::skip]
    let cases = [
        (contained("0x0005, ERR_FATAL received from 0000:3b:00.0"), "aer.fatal reboot_node"),
        (contained("0x0005 source:0x3b00"), "aer.fatal reboot_node"),
        (contained("0x0003, ERR_NONFATAL received from 0000:3b:00.0"), "aer.non_fatal monitor"),
        (own_error("Non-Fatal"), "aer.non_fatal monitor"),
        (own_error("Fatal"), "aer.fatal reboot_node"),
        (port("DPC: error containment capabilities: Int Msg #0, RPExt+"), ""),
        (switch("24007, Severity 1 Engine instance 03 Sub-engine instance 00"), "sxid.fatal reset_gpu"),
        (switch("22003, Severity 0 Engine instance 03 Sub-engine instance 00"), ""),
        (report("{4}", "corrected", false), ""),
        (report("{4}", "fatal", true), "mce.uncorrected inspect"),
        (report("", "fatal", true), "mce.logged inspect"),
        (report("", "corrected", false), ""),
        ("mce: [Hardware Error]: Machine check: Processor context corrupt".into(), "mce.uncorrected inspect"),
        (bank("b000000000000135"), "mce.logged inspect"),
        (bank("9000000000000135"), ""),
        (nic("health recovery flow aborted, PCI reads still not working"), "mlx5.fatal reboot_node"),
        (nic("Firmware over 90000 MS in initializing state, aborting"), "mlx5.command reboot_node"),
        (nic("mlx5_init_one failed with error code -12"), "mlx5.probe inspect"),
        (nic("Waiting for FW initialization, timeout abort in 80s"), ""),
        ("NVRM: Assertion failed: GPU marked for reset @ gsp.c:1".into(), "driver.reset_required reset_gpu"),
        ("NVRM: update_IMPL: Failed to update Rx Detect Link mask!".into(), "driver.nvlink reboot_node"),
        ("nvidia 0000:3b:00.0: probe with driver nvidia failed with error -1".into(), "driver.probe inspect"),
        ("nvidia: probe of 0000:3b:00.0 failed with error -1".into(), "driver.probe inspect"),
        ("nvidia: probe of 0000:3b:00.0 returned 0 after 900 usecs".into(), ""),
        ("BUG: kernel NULL pointer dereference, address: 0000000000000010".into(), "lockup.oops reboot_node"),
        ("Unable to handle kernel paging request at virtual address ffff000000000010".into(), "lockup.oops reboot_node"),
        ("traps: train[71] general protection fault ip:7f00 sp:7ffd error:0".into(), ""),
        ("Killed process 71 (train), UID 1000, total-vm:9000kB, anon-rss:800kB".into(), "oom.kill restart_app"),
    ];
    for (log, expected) in cases {
        assert_eq!(roots(&log), expected, "{log}");
    }
}

#[test]
fn a_probe_that_fails_for_a_lost_gpu_is_the_same_event() {
    let answer = explain(
        "NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.\n\
         nvidia: probe of 0000:3b:00.0 failed with error -1",
    );
    assert_eq!((answer.observations.len(), answer.incidents.len()), (1, 1));
    assert_eq!(answer.incidents[0].rule, "bus.fallen");
}

#[test]
fn a_process_name_neither_fakes_a_fault_nor_hides_one() {
    for name in [
        "mlx5fatal error",
        "edac mc: 1 ue x",
        "audit: x",
        ") total-vm:",
        "traps: x",
        "bug: soft lockup",
    ] {
        assert_eq!(
            roots(&format!("{name}[71]: segfault at 0 ip 00007f sp 00007f error 4")),
            "",
            "{name}"
        );
        assert_eq!(
            roots(&format!("NVRM: Xid (PCI:0000:3b:00): 79, pid=7, name={name}, gone")),
            "xid.off_the_bus reboot_node"
        );
    }
    for name in ["mlx5fatal error", "edac mc: 1 ue x"] {
        assert_eq!(
            roots(&format!("[   7123]  1000  7123  4242  100  8192  0  999 {name}")),
            "",
            "{name}"
        );
    }
}

#[test]
fn a_saved_log_is_split_by_host_and_by_boot() {
    let fault = |prefix: &str| format!("{prefix} NVRM: Xid (PCI:0000:3b:00): 79, gone\n");
    let count = |prefixes: [&str; 2]| explain(&prefixes.map(fault).concat()).incidents.len();
    assert_eq!(count(["Mar  2 10:00:00 n1 kernel:", "Mar  2 10:00:01 n2 kernel:"]), 2);
    assert_eq!(count(["[9000.000000]", "[ 400.000000]"]), 2);
    assert_eq!(count(["[ 400.000000]", "[9000.000000]"]), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_log_causes_a_panic(pieces in prop::collection::vec(prop_oneof![
        "\\PC{0,6}",
        "[0-9]{1,22}",
        prop::sample::select(vec![
            "NVRM: Xid (PCI:0000:3b:00): ", "74, (0x", "149, Fatal (0x", "154, to 0x", "\n", "[", ".", "]", " ", "İ", "EDAC MC0: ",
            " CE on ", "{1}[Hardware Error]: ", "section_type: PCIe", "nvme", "mlx5_core link down", " AER: error received: id=",
            "NVRM: GPU serial number ", "9999-12-31T23:59:59", "0000-01-01T00:00:00", " kernel:", "[+", "amdgpu hardware errors",
        ]).prop_map(String::from),
    ], 0..30)) {
        let log = pieces.concat();
        let answer = explain(&log);
        prop_assert!(answer.incidents.len() <= answer.observations.len());
        super::Rig::default().send([super::line("n1", 0, &log)]);
    }
}

#[test]
fn a_fault_past_the_limit_of_hosts_is_not_passed_over() {
    let on = |host, text: &str| format!("Jan  5 10:00:00 h{host} kernel: {text}\n");
    let quiet: String = (0..=20_000).map(|host| on(host, "eth0: renamed")).collect();
    let mut explainer = crate::explain::Explainer::default();
    explainer.read(&quiet).unwrap();
    let error = explainer.read(&on(20_000, &xid(0, 79))).unwrap_err();
    assert!(error.to_string().contains("20000 hosts"));
}
