//! Rules that need more time, or more labels, than the black-box table gives them.

use super::*;
use crate::{OperatorAction, Trend};

#[test]
fn slow_creep_across_resets_warns_with_its_trend_and_escalates_on_a_pending_remap() {
    let mut rig = Rig::default();
    let creep = |days: std::ops::Range<i64>| {
        days.map(|day| gpu("ECC_SBE_VOL_TOTAL", 0, day * DAY, (day % 5 + 1) as f64 * 25.0))
    };
    rig.send(creep(0..24));
    assert!(rig.incidents().is_empty());
    rig.send(creep(24..26));
    assert_eq!(rig.incidents(), ["ecc.creep warning monitor open"]);
    assert_eq!(rig.only().verdict.trend, Some(Trend { day: 25, week: 175, month: 625, total: 25 }));
    rig.send([gpu("ROW_REMAP_PENDING", 0, 26 * DAY, 1.0)]);
    assert_eq!(
        (rig.incidents(), rig.pages()),
        (vec!["ecc.remap_pending critical reset_gpu open".into()], 1)
    );
}

#[test]
fn creep_escalates_on_an_uncorrectable_error_or_ends_after_a_calm_week() {
    let creeping = || {
        let mut rig = Rig::default();
        rig.send((0..300).map(|minute| gpu("ECC_SBE_AGG_TOTAL", 0, minute, minute as f64)));
        rig
    };
    let (mut worse, mut healthy) = (creeping(), creeping());
    worse.send([line("n1", 2 * DAY, &xid(0, 48))]);
    assert_eq!(worse.incidents(), ["xid.uncorrectable critical reset_gpu open"]);
    healthy.send([gpu("ECC_SBE_AGG_TOTAL", 0, 6 * DAY, 299.0)]);
    assert!(!healthy.is_resolved());
    healthy.send([gpu("ECC_SBE_AGG_TOTAL", 0, 8 * DAY, 299.0)]);
    assert!(healthy.is_resolved());
}

#[test]
fn mig_instances_and_a_second_scrape_job_are_not_added_up() {
    let mut rig = Rig::default();
    for minute in 0..10 {
        for extra in
            ["GPU_I_ID=1 job=a", "GPU_I_ID=2 job=a", "GPU_I_ID=1 job=b", "GPU_I_ID=2 job=b"]
        {
            let labels = format!("hostname=n1 uuid=GPU-0 {extra}");
            rig.send([sample(
                "DCGM_FI_DEV_ECC_SBE_AGG_TOTAL",
                &labels,
                minute,
                minute as f64 * 10.0,
            )]);
            rig.send([sample(
                "DCGM_FI_DEV_ECC_DBE_AGG_TOTAL",
                &labels,
                minute,
                f64::from(minute > 5),
            )]);
        }
    }
    let verdict = &rig.only().verdict;
    assert_eq!((verdict.evidence.len(), verdict.blocks.gpus, rig.pages()), (1, 1, 1));
}

#[test]
fn an_exporter_that_names_its_pod_is_joined_to_its_node_whenever_that_is_learnt() {
    let mut rig = Rig::default();
    let errors = |minute, value| {
        sample("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", "Hostname=dcgm-x7 UUID=GPU-0", minute, value)
    };
    rig.send([errors(0, 0.0), errors(1, 1.0), line("n1", 1, &xid(0, 48))]);
    rig.send([sample("kube_pod_info", "pod=dcgm-x7 node=n1 created_by_kind=DaemonSet", 2, 1.0)]);
    let verdict = &rig.only().verdict;
    assert_eq!((verdict.node.as_deref(), verdict.gpu.as_deref()), (Some("n1"), Some("GPU-0")));
}

#[test]
fn a_sticky_xid_of_unknown_age_does_not_page() {
    let mut rig = Rig::default();
    rig.send((0..5).map(|minute| gpu("XID_ERRORS", 0, minute, 79.0)));
    assert_eq!(rig.incidents(), ["xid.off_the_bus warning reboot_node open"]);
}

#[test]
fn a_flapping_condition_pages_twice_and_then_must_stay_away() {
    let mut rig = Rig::default();
    rig.send(
        (0..20).map(|minute| condition("n1", "trainy.ai/RdmaLink", minute, (minute % 2) as f64)),
    );
    rig.send((20..50).map(|minute| condition("n1", "trainy.ai/RdmaLink", minute, 0.0)));
    assert_eq!((rig.is_resolved(), rig.pages()), (false, 2));
    rig.send([condition("n1", "trainy.ai/RdmaLink", 51, 0.0)]);
    assert!(rig.is_resolved());
}

#[test]
fn a_cluster_decides_which_conditions_page() {
    let (may_cordon, report_only) = (vec!["Dns*".into()], vec!["trainy.ai/GpuBus".into()]);
    let mut rig = Rig(InMemoryTriage::new(model::TriageSettings {
        may_cordon,
        report_only,
        ..Default::default()
    }));
    rig.send([
        condition("n1", "trainy.ai/GpuBus", 0, 1.0),
        condition("n2", "trainy.ai/DnsResolution", 0, 1.0),
    ]);
    assert_eq!(
        rig.0.pages().iter().map(|page| page.verdict.node.as_deref()).collect::<Vec<_>>(),
        [Some("n2")]
    );
}

#[test]
fn an_old_warning_does_not_swallow_a_dead_node_and_a_joining_node_does_not_page() {
    let mut rig = Rig::default();
    rig.send([
        gpu("ROW_REMAP_PENDING", 0, 0, 1.0),
        condition("n1", "Ready", 0, 1.0),
        condition("n1", "Ready", DAY, 0.0),
    ]);
    rig.send([condition("new", "Ready", DAY + 30, 0.0), condition("new", "Ready", DAY + 32, 1.0)]);
    assert_eq!(
        rig.0.pages().iter().map(|page| page.verdict.rule.as_str()).collect::<Vec<_>>(),
        ["condition.not_ready"]
    );
}

#[test]
fn a_flag_that_a_person_has_resolved_stays_resolved_and_a_reopened_one_stays_open() {
    let mut rig = Rig::default();
    rig.send([gpu("ROW_REMAP_FAILURE", 0, 0, 1.0)]);
    rig.0.apply(1, OperatorAction::Resolve(None), ms(1)).unwrap();
    rig.send((1..10).map(|day| gpu("ROW_REMAP_FAILURE", 0, day * DAY, 1.0)));
    assert_eq!((rig.is_resolved(), rig.pages()), (true, 1));

    let mut rig = Rig::default();
    rig.send([
        condition("n1", "KernelDeadlock", 0, 1.0),
        condition("n1", "KernelDeadlock", 1, 0.0),
    ]);
    rig.0.apply(1, OperatorAction::Reopen, ms(2)).unwrap();
    rig.send([
        condition("n1", "KernelDeadlock", 3, 0.0),
        line("n1", 3, "INFO: task a:1 blocked for more than 120 seconds."),
    ]);
    assert!(!rig.is_resolved());
}

#[test]
fn a_gpu_whose_samples_are_only_in_the_next_request_is_not_missing() {
    for (step, length) in [(1, 30), (5, 2 * DAY)] {
        let mut rig = Rig(InMemoryTriage::with_policy(crate::TriagePolicy {
            absence_grace_ms: 5000,
            ..Default::default()
        }));
        for (part, index) in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)] {
            let mut signals = gpu("GPU_UTIL", index, (part + 1) * length, 1.0);
            let times_ms: Vec<_> =
                (part * length..(part + 1) * length).step_by(step).map(ms).collect();
            (signals.series[0].values, signals.series[0].times_ms) =
                (vec![1.0; times_ms.len()], times_ms);
            rig.send([signals]);
        }
        assert_eq!(rig.incidents(), [""; 0]);
        rig.0.evaluate(ms(3 * length + 1));
        assert_eq!(rig.incidents(), ["gpu.missing critical reboot_node open"]);
    }
}
