//! Nodes and sources that stop sending while their cluster goes on.

use std::ops::Range;

use model::time::Time;
use model::{STALE_MARKER, TriageSettings};

use super::*;
use crate::coverage::{Check, Coverage, CoverageState};
use crate::kernel::HEARTBEAT;
use crate::{Severity, TriagePolicy};

fn rig() -> Rig {
    Rig(InMemoryTriage::with_policy(TriagePolicy::of(&cluster(1, "acme"))))
}

fn host(node: &str, minute: i64) -> FaultSignals {
    let labels = format!("node={node} job=hosts instance={node}:9100");
    sample("node_boot_time_seconds", &labels, minute, (ms(-DAY) / 1000) as f64)
}

fn up(minute: i64, value: f64) -> FaultSignals {
    sample("up", "job=hosts instance=n1:9100", minute, value)
}

/// Another node goes on, beside whatever `also` sends each minute.
fn run(rig: &mut Rig, minutes: Range<i64>, also: impl Fn(i64) -> Vec<FaultSignals>) {
    for minute in minutes {
        rig.send([host("other", minute)].into_iter().chain(also(minute)));
    }
}

fn with_n1_alive() -> Rig {
    let mut rig = rig();
    run(&mut rig, 0..5, |minute| vec![host("n1", minute), up(minute, 1.0)]);
    rig
}

#[test]
fn a_node_whose_series_stop_pages_and_resolves_when_it_is_back() {
    let mut rig = with_n1_alive();
    run(&mut rig, 5..9, |_| Vec::new());
    assert_eq!(rig.incidents(), [""; 0]);
    run(&mut rig, 9..30, |_| Vec::new());
    assert_eq!(
        (rig.incidents(), rig.pages()),
        (vec!["node.silent critical inspect open".into()], 1)
    );
    run(&mut rig, 30..40, |minute| vec![host("n1", minute)]);
    assert_eq!(rig.incidents(), ["node.silent critical inspect resolved"]);
}

#[test]
fn the_scrapers_word_that_it_is_down_pages_sooner_even_for_a_clusters_only_node() {
    let mut rig = rig();
    rig.send((0..5).flat_map(|minute| [host("n1", minute), up(minute, 1.0)]));
    rig.send((5..7).map(|minute| up(minute, 0.0)));
    assert_eq!(rig.pages(), 1);
}

#[test]
fn a_node_that_was_scaled_down_raises_nothing() {
    let mut dropped = with_n1_alive();
    dropped.send([up(5, 0.0), up(6, STALE_MARKER)]);
    run(&mut dropped, 5..60, |_| Vec::new());
    // A node of the same name may come later.
    run(&mut dropped, 60..62, |minute| vec![host("n1", minute), up(minute, 1.0)]);

    let mut unlisted = rig();
    let ready = |node, minute| condition(node, "Ready", minute, 1.0);
    run(&mut unlisted, 0..5, |minute| {
        vec![host("n1", minute), ready("n1", minute), ready("other", minute)]
    });
    run(&mut unlisted, 5..60, |minute| vec![ready("other", minute)]);
    assert_eq!((dropped.incidents(), unlisted.incidents()), (vec![], vec![]));
}

#[test]
fn a_node_that_is_ready_only_warns_and_one_that_is_not_pages_once() {
    for (ready, expected) in [
        (1.0, "node.exporters_silent warning inspect open"),
        (0.0, "condition.not_ready critical reboot_node open"),
    ] {
        let mut rig = with_n1_alive();
        rig.send([condition("n1", "Ready", 4, 1.0)]);
        run(&mut rig, 5..30, |minute| {
            vec![condition("n1", "Ready", minute, ready), up(minute, 0.0)]
        });
        assert_eq!(rig.incidents(), [expected]);
    }
}

#[test]
fn a_cluster_that_comes_back_node_by_node_raises_nothing() {
    let mut rig = with_n1_alive();
    for (node, second) in [("other", 0), ("n1", 40)] {
        let backlog = (5..60).map(|minute| FaultSignals {
            received_ms: ms(60) + second * 1000,
            ..host(node, minute)
        });
        rig.send(backlog);
    }
    run(&mut rig, 61..70, |minute| vec![host("n1", minute)]);
    assert_eq!(rig.incidents(), [""; 0]);
}

#[test]
fn removing_a_node_or_a_gpu_resolves_its_incident_for_as_long_as_it_stays_away() {
    let mut rig = with_n1_alive();
    run(&mut rig, 5..15, |_| Vec::new());
    rig.0.remove("n1", None, ms(15));
    run(&mut rig, 15..90, |_| Vec::new());
    assert!(rig.is_resolved() && rig.pages() == 1);
    let saved = rig.0.triage.save_changed(ms(90)).unwrap();
    assert!(saved.iter().any(|node| node.name == "n1" && node.facts.is_none()));

    let mut rig = Rig::default();
    rig.run(0..5, -DAY, &[0, 1]);
    rig.send([line("n1", 5, &xid(1, 79))]);
    rig.run(5..15, -DAY, &[0]);
    rig.0.remove("n1", Some("GPU-1"), ms(15));
    rig.run(15..30, -DAY, &[0]);
    assert!(rig.is_resolved() && rig.pages() == 1);
    rig.run(30..31, -DAY, &[0, 1]);
    assert!(!rig.is_resolved());
}

#[test]
fn a_kernel_log_is_missed_only_when_it_should_have_said_something() {
    let first_lines = [
        (HEARTBEAT.to_owned(), -DAY, true),
        (stamped(0, "Linux version 6.8.0"), 10, true),
        (stamped(0, "Linux version 6.8.0"), -DAY, false),
        (stamped(900, "eth0: renamed from veth1"), 10, false),
    ];
    for (text, boot_minute, is_missed) in first_lines {
        let mut rig = rig();
        rig.send([line("n1", 0, &text)]);
        rig.run(0..9, -DAY, &[0]);
        rig.run(11..30, boot_minute, &[0]);
        let warning = is_missed.then_some("node.kernel_log_silent warning inspect open");
        assert_eq!(rig.incidents(), Vec::from_iter(warning), "{text} {boot_minute}");
        rig.send([line("n1", 30, HEARTBEAT)]);
        assert!(!is_missed || rig.is_resolved());
    }
}

#[test]
fn node_exporter_and_kube_state_metrics_are_each_missed() {
    let mut rig = rig();
    let all = |minute| [gpu("GPU_UTIL", 0, minute, 1.0), booted(minute, -DAY), cordon(minute, 0.0)];
    rig.send((0..5).flat_map(all));
    rig.send((5..15).map(|minute| gpu("GPU_UTIL", 0, minute, 1.0)));
    let mut incidents = rig.incidents();
    incidents.sort();
    assert_eq!(
        incidents,
        [
            "node.host_metrics_silent warning inspect open",
            "source.kube_state_silent warning inspect open"
        ]
    );
    rig.send(all(15));
    assert!(
        rig.0
            .incidents()
            .iter()
            .all(|it| it.resolved_at.is_some() && it.verdict.severity == Severity::Warning)
    );
}

#[test]
fn coverage_is_of_now_and_other_logs_vouch_for_a_quiet_kernel() {
    let mut rig = rig();
    rig.send([line("n1", 0, "eth0: renamed from veth1"), gpu("ECC_DBE_VOL_TOTAL", 0, 0, 0.0)]);
    rig.run(0..30, -DAY, &[0]);
    let facts: Vec<_> = rig
        .0
        .triage
        .save_changed(ms(30))
        .unwrap()
        .into_iter()
        .flat_map(|node| node.facts)
        .map(|facts| ("n1".to_owned(), facts))
        .collect();
    let state = |check, logs_minute| {
        let coverage = Coverage::of(
            &facts,
            &TriageSettings::default(),
            |_| Some(Time(ms(logs_minute))),
            ms(30),
        );
        coverage.checks.iter().find(|found| found.id == check).unwrap().state
    };
    use CoverageState::{Covered, Missing, Stale};
    assert_eq!([state(Check::KernelLog, 29), state(Check::KernelLog, 0)], [Covered, Stale]);
    assert_eq!(
        [Check::GpuMetrics, Check::Ecc, Check::Nvlink].map(|check| state(check, 29)),
        [Covered, Stale, Missing]
    );
}

#[test]
fn a_host_without_kubernetes_is_not_asked_for_its_state_unless_kubernetes_lists_it() {
    use crate::coverage::{Check, with_listed};
    let host = crate::inventory::NodeFacts {
        gpu_count: 8,
        agent_seen_at: Some(model::time::Time(ms(0))),
        ..Default::default()
    };
    let state = |listed: &[&str]| {
        let nodes = with_listed(
            vec![("host".into(), host.clone())],
            listed.iter().map(|name| (*name).into()).collect(),
        );
        let checks = Coverage::of(&nodes, &Default::default(), |_| None, ms(0)).checks;
        checks
            .into_iter()
            .find(|check| check.id == Check::Conditions)
            .map(|check| check.missing_nodes)
    };
    assert_eq!(state(&[]), None);
    assert_eq!(state(&["unheard"]).unwrap(), ["unheard"]);
    assert_eq!(state(&["host"]).unwrap(), ["host"]);
}
