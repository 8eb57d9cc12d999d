//! Following somebody else's repair.

use super::*;
use crate::RepairState;

fn taint(key: &str, minute: i64) -> FaultSignals {
    sample("kube_node_spec_taint", &format!("node=n1 key={key} effect=NoSchedule"), minute, 1.0)
}

fn cordoned_for_xid_79() -> Rig {
    let mut rig = Rig::default();
    rig.run(0..2, -DAY, &[0, 1]);
    rig.send([
        cordon(0, 0.0),
        condition("n1", "Ready", 0, 1.0),
        line("n1", 2, &xid(0, 79)),
        cordon(3, 1.0),
    ]);
    rig
}

#[test]
fn a_repair_is_followed_to_its_end_and_pages_nobody_again() {
    let mut rig = cordoned_for_xid_79();
    let state = |rig: &Rig| rig.only().verdict.repair.unwrap().state;
    assert_eq!(state(&rig), RepairState::Cordoned);
    rig.send([taint("example.com/with-provider", 60), condition("n1", "Ready", 61, 0.0)]);
    assert_eq!(state(&rig), RepairState::WithProvider);

    rig.run(300..305, 298, &[0, 1]);
    rig.send([condition("n1", "Ready", 305, 1.0), taint("example.com/validating", 305)]);
    rig.send([line("n1", 306, &xid(1, 48)), cordon(306, 1.0)]);
    assert_eq!((state(&rig), rig.is_resolved()), (RepairState::Validating, false));
    rig.run(320..322, 318, &[0, 1]);
    assert!(!rig.is_resolved());
    rig.send([cordon(330, 0.0)]);
    assert_eq!((state(&rig), rig.is_resolved(), rig.pages()), (RepairState::Restored, true, 1));
}

#[test]
fn a_repair_that_takes_too_long_pages_once_more() {
    let mut rig = cordoned_for_xid_79();
    rig.0.evaluate(ms(47 * 60));
    assert_eq!(rig.pages(), 1);
    [49, 50, 90].into_iter().for_each(|hours| rig.0.evaluate(ms(hours * 60)));
    assert_eq!((rig.only().verdict.repair.unwrap().overdue, rig.pages()), (true, 2));
}

#[test]
fn a_node_that_returns_with_its_fault_escalates() {
    let mut rig = cordoned_for_xid_79();
    rig.run(60..70, 58, &[1]);
    rig.send([cordon(70, 0.0)]);
    rig.run(70..100, 58, &[1]);
    assert_eq!(
        (rig.incidents(), rig.pages()),
        (vec!["xid.off_the_bus critical inspect open".into()], 2)
    );
}

#[test]
fn planned_maintenance_pages_only_if_the_node_comes_back_broken() {
    let mut rig = Rig::default();
    rig.send([
        condition("n1", "Ready", 0, 1.0),
        cordon(1, 1.0),
        condition("n1", "Ready", 5, 0.0),
        condition("n1", "Ready", 9, 1.0),
    ]);
    rig.send([line("n1", 60, &xid(0, 79)), cordon(70, 0.0)]);
    assert_eq!(rig.pages(), 0);
    rig.send([cordon(90, 0.0)]);
    assert_eq!(rig.pages(), 1);
}

#[test]
fn a_node_that_an_autoscaler_removes_pages_nobody() {
    let mut rig = Rig::default();
    rig.send([
        condition("n1", "Ready", 0, 1.0),
        taint("ToBeDeletedByClusterAutoscaler", 1),
        condition("n1", "Ready", 2, 0.0),
    ]);
    assert_eq!(rig.incidents(), ["condition.not_ready info reboot_node open"]);
}

#[test]
fn a_validation_that_began_after_a_fault_resolves_it_on_a_node_that_stays_cordoned() {
    for (began, is_resolved) in [(1, false), (10, true)] {
        let mut rig = cordoned_for_xid_79();
        let validation_ms = Some((ms(began), ms(15)));
        let repair = crate::ReportedRepair {
            since_ms: ms(3),
            ended_ms: None,
            state: RepairState::Cordoned,
            validation_ms,
        };
        rig.0.triage.report_repair("n1", 1, repair);
        rig.run(8..20, 6, &[0, 1]);
        rig.send([cordon(20, 1.0)]);
        assert_eq!(rig.is_resolved(), is_resolved);
    }
}
