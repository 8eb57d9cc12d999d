//! Other spellings of the kinds of fault in the reported cases, which the black-box tests run as they are.

use super::*;

fn rules(log: &str) -> Vec<String> {
    explain(log).incidents.into_iter().map(|verdict| verdict.rule).collect()
}

#[test]
fn lost_storage_and_unusable_devices_are_faults_and_their_harmless_neighbours_are_not() {
    #[rustfmt::skip]
    let lines = [
        ("XFS (nvme0n1p2): Corruption of in-memory data (0x8) detected at xfs_trans_cancel+0x1. Shutting down filesystem.", "storage.filesystem"),
        ("XFS (md0): Filesystem has been shut down due to log error (0x2).", "storage.filesystem"),
        ("EXT4-fs (sda1): Remounting filesystem read-only", "storage.filesystem"),
        ("Aborting journal on device nvme1n1-8.", "storage.filesystem"),
        ("BTRFS info (device dm-0: state E): forced readonly", "storage.filesystem"),
        ("EXT4-fs (sda1): re-mounted. Opts: errors=remount-ro", ""),
        ("XFS (sdb): User initiated shutdown received. Shutting down filesystem", ""),
        ("XFS (nvme0n1): Unmounting Filesystem", ""),
        ("md/raid:md0: Cannot continue operation (2/4 failed).", "storage.raid_failed"),
        ("md/raid0:md127: Disk failure on nvme3n1 detected, failing array.", "storage.raid_failed"),
        ("md/raid1:md0: Disk failure on sdb1, disabling device.", "storage.raid_degraded"),
        ("md/raid1:md0: active with 2 out of 2 mirrors", ""),
        ("nvme nvme4: queue 5: timeout request 0x1c type 4", "nvme.fabric"),
        ("nvme nvme1: I/O 2 QID 0 timeout", "nvme.fabric"),
        ("nvme nvme1: I/O tag 7 (2007) type 4 opcode 0x2 (Read) QID 3 timeout", "nvme.fabric"),
        ("nvme nvme4: Failed reconnect attempt 3", "nvme.fabric"),
        ("nvme nvme4: Removing controller...", "nvme.fabric_lost"),
        ("nvme nvme4: Removing ctrl: NQN \"nqn.2014-08.org.nvmexpress.discovery\"", ""),
        ("nvme0: Identify(0x6), Invalid Field in Command (sct 0x0 / sc 0x2) DNR", ""),
        ("nvme0: Admin Cmd(0x2), I/O Error (sct 0x1 / sc 0x9) MORE", ""),
        ("nvme0n1: I/O Cmd(0x2) @ LBA 4096, 8 blocks, I/O Error (sct 0x2 / sc 0x81) DNR", "nvme.media"),
        ("NVRM: API mismatch: the client 'nvidia-smi' (pid 7) has the version 570.1, but this", "driver.mismatch"),
        ("NVRM: this kernel module has the version 530.30.02.  Please", "driver.mismatch"),
        ("nvidia-modeset: ERROR: Version mismatch: nvidia.ko(535.54.03) nvidia-modeset.ko(530.30.02)", "driver.mismatch"),
        ("nvidia 0000:3b:00.0: Unable to change power state from D3cold to D0, device inaccessible", "pcie.inaccessible"),
        ("vfio-pci 0000:3b:00.0: can't change power state from D3hot to D0 (config space inaccessible)", "pcie.inaccessible"),
        ("amdgpu 0000:c1:00.0: not ready 65535ms after bus reset; giving up", "pcie.inaccessible"),
        ("nvme 0000:01:00.0: Unable to change power state from D3cold to D0, device inaccessible", "nvme.lost"),
    ];
    for (line, rule) in lines {
        assert_eq!(rules(&format!("[ 9000.1] {line}")).join(" "), rule, "{line}");
    }
}

#[test]
fn every_failed_drive_is_named() {
    let lost = |drive| format!("nvme nvme{drive}: Device not ready; aborting reset, CSTS=0x1");
    for minutes in [1, 4, 30] {
        let mut rig = Rig::default();
        rig.send([line("n1", 0, &lost(0)), line("n1", minutes, &lost(3))]);
        let summaries: String =
            rig.0.incidents().iter().map(|it| it.verdict.summary.clone()).collect();
        assert!(
            summaries.contains("nvme0") && summaries.contains("nvme3"),
            "{minutes}: {summaries}"
        );
    }
}

#[test]
fn a_line_that_a_log_holds_in_several_forms_counts_once() {
    let xid = xid(0, 119);
    let syslog = format!("Mar 11 04:12:07 gpu-1 kernel: [91203.118311] {xid}");
    let journal = format!("2026-03-11T04:12:07+0100 gpu-1 kernel: {xid}");
    let dmesg = format!("[   14.6] NVRM: loading NVIDIA UNIX\n[91203.118311] {xid}");
    for parts in [
        [&syslog, &journal],
        [&journal, &syslog],
        [&syslog, &dmesg],
        [&journal, &dmesg],
        [&journal, &journal],
    ] {
        let found = explain(&format!("{}\n\nanother heading:\n{}", parts[0], parts[1]));
        let counts: Vec<_> =
            found.observations.iter().map(|seen| (seen.node.as_str(), seen.count)).collect();
        assert_eq!((counts, found.incidents.len()), (vec![("gpu-1", 1)], 1), "{parts:?}");
    }
}

#[test]
fn output_gathered_from_several_hosts_keeps_its_hosts() {
    for start in [
        "[ 900.5] ",
        "",
        "Mar 11 04:12:07 kernel: ",
        "[Wed Mar 11 04:12:07 2026] ",
        "kern  :err   : [ 900.5] ",
    ] {
        let log =
            ["gpu-1", "10.0.0.2"].map(|host| format!("{host}: {start}{}\n", xid(0, 79))).concat();
        let mut nodes: Vec<_> =
            explain(&log).incidents.into_iter().flat_map(|verdict| verdict.node).collect();
        nodes.sort();
        assert_eq!(nodes, ["10.0.0.2", "gpu-1"], "{log}");
    }
    let named_by_a_driver = explain("mce: [Hardware Error]: Machine check events logged");
    assert_eq!(named_by_a_driver.observations[0].node, "this node");
}

fn of_gpu(name: &str, labels: &str, minute: i64, value: f64) -> FaultSignals {
    sample(name, &format!("Hostname=n1 UUID=GPU-0 gpu=0 {labels}"), minute, value)
}

#[test]
fn counters_are_read_under_their_new_names_and_with_opentelemetrys_suffix() {
    for (name, rule) in [
        ("DCGM_FI_DEV_PAGE_RETIRED_DBE_TOTAL", "ecc.uncorrectable"),
        ("DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS_total", "ecc.uncorrectable"),
        ("DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_TOTAL_total", "nvlink.errors"),
        ("DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_TOTAL", "nvlink.errors"),
        ("DCGM_FI_DEV_PCIE_REPLAY_COUNTER_total", "pcie.replays"),
        ("amd_gpu_ecc_uncorrect_umc_total", "ecc.uncorrectable"),
    ] {
        let mut rig = Rig::default();
        rig.send([of_gpu(name, "gpu_id=0", 0, 0.0), of_gpu(name, "gpu_id=0", 1, 500.0)]);
        assert_eq!(rig.only().verdict.rule, rule, "{name}");
    }
}

#[test]
fn dcgms_health_status_counts_unless_its_nvlink_watch_has_always_failed() {
    for (watch, statuses, expected) in [
        ("MEM", [20.0, 20.0], Some("dcgm.failed critical inspect open")),
        ("PCIE", [0.0, 10.0], Some("dcgm.warning warning monitor open")),
        ("MEM", [20.0, 0.0], Some("dcgm.failed critical inspect resolved")),
        ("NVLINK", [0.0, 20.0], Some("dcgm.failed critical inspect open")),
        ("NVLINK", [20.0, 20.0], None),
        ("POWER", [0.0, 10.0], None),
    ] {
        let mut rig = Rig::default();
        for (minute, status) in (0..).zip(statuses) {
            let labels = format!("health_watch={watch} health_error_code=code-{status}");
            rig.send([of_gpu("DCGM_EXP_GPU_HEALTH_STATUS", &labels, minute, status)]);
        }
        assert_eq!(rig.incidents(), Vec::from_iter(expected), "{watch} {statuses:?}");
    }
}

#[test]
fn an_xid_counter_that_comes_with_the_gpu_is_of_unknown_age_until_it_rises() {
    let mut rig = Rig::default();
    let total = |minute, count| of_gpu("DCGM_EXP_XID_ERRORS_TOTAL_total", "xid=79", minute, count);
    rig.send([total(0, 4.0), total(1, 4.0)]);
    assert_eq!((rig.incidents().len(), rig.pages()), (1, 0));
    rig.send([total(2, 5.0)]);
    assert_eq!((rig.incidents().len(), rig.pages()), (1, 1));
}

#[test]
fn a_link_that_narrows_is_a_fault_only_under_load() {
    for (name, load, is_fault) in
        [("GPU_UTIL", 0.9, false), ("GPU_UTIL", 90.0, true), ("GPU_UTIL_RATIO", 0.9, true)]
    {
        let mut rig = Rig::default();
        for minute in 0..10 {
            let (lanes, load) = if minute < 3 { (16.0, 99.0) } else { (8.0, load) };
            rig.send([gpu(name, 0, minute, load), gpu("PCIE_LINK_WIDTH", 0, minute, lanes)]);
        }
        assert_eq!(rig.incidents().len(), usize::from(is_fault), "{name} {load}");
    }
}
