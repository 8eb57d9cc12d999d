//! What a node's agent reports, alone and beside exporters.

use std::ops::Range;

use super::*;
use crate::TriagePolicy;

fn rig() -> Rig {
    Rig(InMemoryTriage::with_policy(TriagePolicy::of(&cluster(1, "acme"))))
}

fn agent(name: &str, labels: &str, minute: i64, value: f64) -> FaultSignals {
    let labels = format!("job=fleetwatch-agent node=n1 instance=n1 {labels}");
    sample(&format!("fleetwatch_{name}"), &labels, minute, value)
}

fn alive(minute: i64, boot_id: &str, boot_minute: i64) -> [FaultSignals; 2] {
    [
        agent(
            "node_uptime_seconds",
            &format!("boot_id={boot_id}"),
            minute,
            ((minute - boot_minute) * 60) as f64,
        ),
        agent(
            "gpu_utilization_percent",
            "gpu=0 UUID=GPU-0 pci_bus_id=0000:10:00.0 vendor=nvidia",
            minute,
            90.0,
        ),
    ]
}

fn status(name: &str, status: &str, minute: i64) -> FaultSignals {
    agent(
        "node_condition",
        &format!("condition=trainy.ai/{name} status={status} message=why"),
        minute,
        1.0,
    )
}

fn run(rig: &mut Rig, minutes: Range<i64>, also: impl Fn(i64) -> Vec<FaultSignals>) {
    minutes
        .for_each(|minute| rig.send(alive(minute, "first", -DAY).into_iter().chain(also(minute))));
}

#[test]
fn one_fault_from_every_source_is_one_incident_in_any_order() {
    for seed in 0..40 {
        let mut rig = rig();
        run(&mut rig, 0..5, |minute| {
            vec![status("GpuBus", "false", minute), gpu("XID_ERRORS", 0, minute, 0.0)]
        });
        let text = stamped(DAY + 5, &xid(0, 79));
        let mut reports =
            vec![line("n1", 5, &text), line("n1", 5, &text), gpu("XID_ERRORS", 0, 5, 79.0)];
        for name in ["GpuXid", "GpuBus", "GpuCount"] {
            reports.extend([
                status(name, "true", 5),
                condition("n1", &format!("trainy.ai/{name}"), 5, 1.0),
            ]);
        }
        fastrand::Rng::with_seed(seed).shuffle(&mut reports);
        rig.send(reports);
        run(&mut rig, 6..12, |minute| vec![status("GpuBus", "true", minute)]);
        assert_eq!(
            (rig.only().verdict.rule.as_str(), rig.pages()),
            ("xid.off_the_bus", 1),
            "seed {seed}"
        );
    }
}

#[test]
fn a_boot_id_tells_a_reboot_from_a_step_of_the_clock() {
    for (boot_id, is_resolved) in [("first", false), ("second", true)] {
        let mut rig = rig();
        run(&mut rig, 0..5, |_| Vec::new());
        rig.send([line("n1", 5, &xid(0, 119))]);
        rig.send((8..8 + 2 * DAY / 24).flat_map(|minute| alive(minute, boot_id, 6)));
        assert_eq!(rig.is_resolved(), is_resolved, "{boot_id}");
    }
}

#[test]
fn a_condition_ends_when_it_is_false_and_not_when_it_is_unknown() {
    let mut rig = rig();
    run(&mut rig, 0..10, |minute| vec![status("RdmaLink", "true", minute)]);
    assert_eq!(rig.pages(), 1);
    run(&mut rig, 10..120, |minute| vec![status("RdmaLink", "unknown", minute)]);
    assert!(
        rig.incidents().iter().any(|incident| incident.ends_with("open")),
        "{:?}",
        rig.incidents()
    );
    run(&mut rig, 120..240, |minute| vec![status("RdmaLink", "false", minute)]);
    assert!(
        rig.incidents().iter().all(|incident| incident.ends_with("resolved")),
        "{:?}",
        rig.incidents()
    );
}

#[test]
fn a_check_that_cannot_run_for_longer_than_an_upgrade_takes_is_an_incident() {
    let mut rig = rig();
    run(&mut rig, 0..19, |minute| vec![status("GpuEcc", "unknown", minute)]);
    assert_eq!(rig.incidents(), [""; 0]);
    run(&mut rig, 19..25, |minute| vec![status("GpuEcc", "unknown", minute)]);
    assert_eq!(rig.only().verdict.rule, "condition.unknown");
}

#[test]
fn an_agent_that_stops_is_noticed_with_or_without_exporters() {
    for (has_exporter, rule) in [(true, "node.agent_silent"), (false, "node.silent")] {
        let others = |minute| {
            let other =
                sample("node_boot_time_seconds", "node=n2", minute, (ms(-DAY) / 1000) as f64);
            [other]
                .into_iter()
                .chain(has_exporter.then(|| gpu("GPU_UTIL", 0, minute, 90.0)))
                .collect()
        };
        let mut rig = rig();
        run(&mut rig, 0..10, others);
        rig.send((10..40).flat_map(others));
        assert_eq!(rig.only().verdict.rule, rule);
        run(&mut rig, 40..100, others);
        assert!(rig.is_resolved(), "{rule}");
    }
}

#[test]
fn an_amd_gpu_is_one_whichever_source_names_it_first() {
    for is_agent_first in [true, false] {
        let mut triage = crate::Triage::new(TriagePolicy::default());
        for minute in 0..5 {
            let mut sources = [
                agent(
                    "gpu_utilization_percent",
                    "gpu=0 UUID=abc pci_bus_id=0000:10:00.0 vendor=amd",
                    minute,
                    9.0,
                ),
                sample(
                    "gpu_gfx_activity",
                    "hostname=n1 gpu_id=0 gpu_uuid=12-34 serial_number=5",
                    minute,
                    9.0,
                ),
            ];
            sources.rotate_left(usize::from(!is_agent_first));
            sources.iter().for_each(|signals| triage.observe(signals));
            triage.evaluate(ms(minute));
        }
        triage.begin_checkpoint(ms(5)).unwrap();
        let saved = triage.save_changed(ms(5)).unwrap();
        let facts = saved[0].facts.as_ref().unwrap();
        assert_eq!((facts.gpus.len(), facts.is_amd), (1, true));
    }
}
