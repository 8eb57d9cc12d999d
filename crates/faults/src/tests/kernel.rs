//! Replays, reboots, storms and proof.

use super::*;
use crate::{OperatorAction, Triage, TriagePolicy};

#[test]
fn a_replay_reopens_nothing_and_the_same_line_after_a_reboot_is_new() {
    let (mut rig, text) = (Rig::default(), stamped(100, &xid(0, 48)));
    rig.run(0..2, -99, &[0]);
    rig.send([line("n1", 1, &text)]);
    rig.0.apply(1, OperatorAction::Resolve(None), ms(2)).unwrap();
    rig.send([line("n1", 3, &text), line("n1", 3 * DAY, &text), line("n1", 4 * DAY, &text)]);
    assert!(rig.is_resolved() && rig.pages() == 1);

    rig.run(5 * DAY..5 * DAY + 2, 5 * DAY - 99, &[0]);
    rig.send([line("n1", 5 * DAY + 1, &text)]);
    assert_eq!(rig.incidents()[1], "xid.uncorrectable critical inspect open");
    assert_eq!(rig.pages(), 2);
}

#[test]
fn at_first_install_an_old_79_is_live_and_an_old_31_is_history() {
    let mut rig = Rig::default();
    rig.run(0..1, -9 * DAY, &[1]);
    rig.send([
        line("n1", 1, &stamped(DAY, &xid(1, 31))),
        line("n1", 1, &stamped(8 * DAY, &xid(0, 79))),
    ]);
    assert_eq!(
        rig.incidents(),
        ["xid.application info restart_app resolved", "xid.off_the_bus critical reboot_node open"]
    );
    assert_eq!(rig.0.incidents()[1].verdict.first_seen_at.0, ms(-DAY));
}

#[test]
fn without_a_boot_time_a_stamp_that_goes_back_is_a_reboot_but_no_proof() {
    let mut rig = Rig::default();
    let (first, second) = (stamped(50, &xid(0, 119)), stamped(900, &xid(0, 119)));
    rig.send([
        line("n1", 0, &first),
        line("n1", 850, &second),
        line("n1", 900, &first),
        line("n1", 900, &second),
    ]);
    assert_eq!((rig.is_resolved(), rig.pages()), (false, 1));
    rig.send([line("n1", 1000, &stamped(20, &xid(0, 119)))]);
    assert_eq!(rig.incidents(), ["xid.firmware critical reset_gpu open"; 2]);
}

#[test]
fn a_line_that_outruns_its_boot_time_still_pages() {
    let mut rig = Rig::default();
    rig.run(0..2, -DAY, &[0]);
    rig.send([
        line("n1", 1, &stamped(DAY + 1, &xid(0, 79))),
        line("n1", 12, &stamped(2, &xid(0, 79))),
    ]);
    rig.send([booted(13, 10)]);
    assert_eq!((rig.incidents().len(), rig.pages()), (2, 2));
}

#[test]
fn what_follows_a_lost_gpu_joins_it_and_only_its_replacement_resolves_it() {
    let mut rig = Rig::default();
    rig.send([condition("n1", "Ready", 0, 1.0)]);
    rig.run(0..5, -DAY, &[0, 1]);
    rig.send([
        line("n1", 5, &xid(0, 79)),
        line("n1", 5, &xid(1, 45)),
        condition("n1", "trainy.ai/GpuCount", 7, 1.0),
    ]);
    rig.run(5..40, -DAY, &[1]);
    rig.send([condition("n1", "Ready", 41, 0.0), condition("n1", "Ready", 46, 1.0)]);
    rig.run(46..60, 44, &[1]);
    rig.send([condition("n1", "trainy.ai/GpuCount", 60, 0.0)]);
    assert_eq!(rig.incidents(), ["xid.off_the_bus critical reboot_node open"]);

    rig.send([sample(
        "DCGM_FI_DEV_GPU_UTIL",
        "Hostname=n1 UUID=GPU-new gpu=0 pci_bus_id=00000000:10:00.0",
        61,
        0.0,
    )]);
    assert_eq!(rig.only().resolution.as_deref(), Some("A new GPU reports in its place."));
    assert_eq!(rig.pages(), 1);
}

#[test]
fn a_window_that_falls_to_zero_is_no_proof_and_the_drivers_word_is() {
    let mut rig = Rig::default();
    let window = |minute, count| {
        sample("DCGM_EXP_XID_ERRORS_COUNT", "Hostname=n1 UUID=GPU-0 xid=119", minute, count)
    };
    rig.run(0..2, -DAY, &[0]);
    rig.send([line("n1", 2, &xid(0, 119)), window(2, 1.0), window(8, 0.0)]);
    rig.run(DAY..DAY + 2, -DAY, &[0]);
    assert!(!rig.is_resolved());
    let recovered = "NVRM: Xid (PCI:0000:10:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)";
    rig.send([line("n1", DAY + 2, recovered)]);
    assert!(rig.is_resolved());
    rig.send([line("n1", DAY + 60, &xid(0, 119))]);
    assert_eq!((rig.only().reopened, rig.pages()), (1, 2));
}

#[test]
fn a_gpu_that_keeps_failing_goes_from_reset_to_inspection_to_rma() {
    let mut rig = Rig::default();
    for day in [0, 3, 6, 60].map(|days| days * DAY) {
        rig.run(day..day + 2, day - 60, &[0]);
        rig.send([line("n1", day + 2, &xid(0, 48))]);
        rig.run(day + 10..day + 12, day + 8, &[0]);
    }
    let actions: Vec<_> =
        rig.0.pages().iter().map(|page| page.verdict.action.to_string()).collect();
    assert_eq!(actions, ["reset_gpu", "inspect", "rma", "reset_gpu"]);
}

#[test]
fn two_gpus_memory_faults_stay_apart_even_with_a_condition_that_fits_both() {
    let mut rig = Rig::default();
    rig.send([
        line("n1", 0, &xid(0, 48)),
        line("n1", 0, &xid(1, 95)),
        condition("n1", "trainy.ai/GpuEcc", 1, 1.0),
    ]);
    assert_eq!((rig.incidents().len(), rig.pages()), (2, 2));
}

#[test]
fn only_different_workloads_put_an_applications_xid_on_the_gpu() {
    for (pods, last) in [
        (["train-a", "train-b", "train-c"], "xid.application"),
        (["train-a", "eval-0", "serve-0"], "xid.many_workloads"),
    ] {
        let mut rig = Rig::default();
        for (minute, pod) in [0, 200, 400].into_iter().zip(pods) {
            let labels = format!(
                "Hostname=n1 UUID=GPU-0 pci_bus_id=00000000:10:00.0 namespace=ml pod={pod}"
            );
            rig.send([
                sample("DCGM_FI_DEV_GPU_UTIL", &labels, minute, 1.0),
                line("n1", minute, &xid(0, 31)),
            ]);
        }
        assert_eq!((rig.0.incidents()[2].verdict.rule.as_str(), rig.pages()), (last, 0));
    }
}

#[test]
fn a_port_without_a_cable_is_no_fault_and_one_that_flaps_pages() {
    let mut rig = Rig::default();
    let link = |minute, state| {
        line("n1", minute, &stamped(minute, &format!("mlx5_core 0000:5e:00.0 ib0: Link {state}")))
    };
    rig.send([link(1, "down"), link(2, "up")]);
    assert!(rig.incidents().is_empty());
    rig.send([link(100, "down"), link(101, "up")]);
    assert_eq!(rig.incidents(), ["mlx5.link_down warning inspect resolved"]);
    rig.send([link(110, "down"), link(111, "up"), link(120, "down"), link(121, "up")]);
    assert_eq!(rig.incidents(), ["mlx5.flapping critical inspect open"]);
}

#[test]
fn a_storm_of_a_million_lines_is_one_incident_and_one_page_in_a_few_kilobytes() {
    let mut rig = Rig::default();
    for batch in 0..100 {
        let lines = (batch * 10_000..(batch + 1) * 10_000).map(|n: i64| KernelLine {
            node: "n1".into(),
            time_ns: (START_MS + n) * 1_000_000,
            text: format!("[{}.{:03}] NVRM: Xid (0000:10:00): 95,", 9 + n / 1000, n % 1000),
            ..Default::default()
        });
        rig.send([FaultSignals {
            kernel_lines: lines.collect(),
            received_ms: START_MS + (batch + 1) * 10_000,
            ..Default::default()
        }]);
    }
    assert_eq!((rig.only().verdict.evidence[0].count, rig.pages()), (1_000_000, 1));
    let saved = rig.0.triage.save_changed(ms(20)).unwrap();
    assert!(saved[0].state.as_ref().unwrap().len() < 4096);
}

#[test]
fn saved_state_takes_the_same_signals_again_without_a_change() {
    let signals = [
        booted(0, -DAY),
        gpu("ECC_DBE_VOL_TOTAL", 0, 0, 0.0),
        line("n1", 1, &xid(0, 48)),
        gpu("ECC_DBE_VOL_TOTAL", 0, 1, 1.0),
    ];
    let mut first = Triage::default();
    signals.iter().for_each(|signals| first.observe(signals));
    assert_eq!(first.evaluate(ms(2)).len(), 1);
    let cluster = first.begin_checkpoint(ms(2)).unwrap();
    let nodes = first.save_changed(ms(2)).unwrap();
    let nodes = nodes.into_iter().map(|node| (node.name, node.state.unwrap()));
    let mut second = Triage::restore(TriagePolicy::default(), Some(&cluster), nodes).unwrap();
    signals.iter().for_each(|signals| second.observe(signals));
    let changes = second.evaluate(ms(3));
    assert!(changes.iter().all(|change| change.case().starts_with("source.")), "{changes:?}");
}

#[test]
fn a_dmesg_pod_in_a_crash_loop_never_brings_a_resolved_fault_back() {
    let (mut rig, text) = (Rig::default(), stamped(100, &xid(0, 48)));
    rig.send([line("n1", 0, &text)]);
    rig.0.apply(1, OperatorAction::Resolve(None), ms(1)).unwrap();
    rig.send((1..600).map(|restart| line("n1", restart * 5, &text)));
    assert!(rig.is_resolved() && rig.pages() == 1);
}
