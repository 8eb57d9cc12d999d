use faults::{Blame, Correction};
use model::time::{HOUR_MS, MINUTE_MS, Time};

use super::fleet::*;
use super::*;

fn event(fault: Fault, minutes: std::ops::Range<i64>) -> Event {
    Event { node: 0, fault, times_ms: minutes.start * MINUTE_MS..minutes.end * MINUTE_MS }
}

fn report_of(fleet: &Fleet) -> Report {
    let (series, incidents) = fleet.run();
    fleet.report(&series, &incidents, &[])
}

#[test]
fn the_healthy_time_between_two_episodes_is_not_lost_and_an_operator_can_correct_them() {
    let fleet = Fleet {
        events: vec![event(Fault::Down, 60..75), event(Fault::Down, 1260..1275)],
        ..Fleet::new(&[4, 1], 1)
    };
    let (series, mut incidents) = fleet.run();
    let report = fleet.report(&series, &incidents, &[]);
    assert_eq!((report.total.gpu_hours.unavailable, report.incidents.len()), (2.0, 1));
    assert_eq!(report.total.time_to_repair.median_seconds, Some(900.0));
    let target = report.target.unwrap();
    assert!(
        target.allowed_gpu_hours == 1.2 && (1.666..1.67).contains(&target.spent.unwrap()),
        "{target:?}"
    );

    let at = |hours| Some(Time(START_MS + hours * HOUR_MS));
    let mut corrected = |correction: Correction| {
        let correction = Correction {
            reason: "Checked".into(),
            at: Time(START_MS + 23 * HOUR_MS),
            ..correction
        };
        correction.check(&incidents[0]).unwrap();
        incidents[0].correction = Some(correction.of(&incidents[0]));
        let report = fleet.report(&series, &incidents, &[]);
        assert!(report.incidents[0].correction.is_some());
        report.total
    };
    assert_eq!(
        corrected(Correction { ended_at: at(2), ..Default::default() }).gpu_hours.unavailable,
        1.0
    );
    let earlier = corrected(Correction {
        began_at: at(0),
        blame: Some(Blame::Hardware),
        ..Default::default()
    });
    assert_eq!(earlier.lost_gpu_hours_by_blame, [("hardware".into(), 6.02)].into());
    let void = corrected(Correction { void: true, ..Default::default() });
    assert_eq!((void.gpu_hours.unavailable, void.incidents_by_blame.len()), (0.0, 0));
}

#[test]
fn a_node_that_is_dark_for_two_days_is_lost_without_kube_state_metrics_too() {
    let fleet = Fleet {
        has_kube_state: false,
        events: vec![event(Fault::Down, 600..600 + 48 * 60)],
        ..Fleet::new(&[1, 1], 3)
    };
    assert_eq!(report_of(&fleet).total.gpu_hours.unavailable.round(), 48.0);
}

#[test]
fn an_incident_on_gpus_that_nothing_reports_has_an_unknown_cost() {
    let events = vec![event(Fault::Xid79(Others::Idle), 60..120)];
    let report = report_of(&Fleet {
        has_kube_state: false,
        has_gpu_metrics: false,
        events,
        ..Fleet::new(&[8], 1)
    });
    assert_eq!((report.incidents[0].lost_gpu_hours, report.total.availability), (None, None));
    assert_eq!(report.total.incidents_of_unknown_cost_by_blame["hardware"], 1);
}

#[test]
fn the_retirement_of_its_cluster_is_no_repair() {
    let fleet = Fleet { events: vec![event(Fault::Down, 60..120)], ..Fleet::new(&[1, 1], 1) };
    let (series, mut incidents) = fleet.run();
    incidents[0].suspended = true;
    assert_eq!(fleet.report(&series, &incidents, &[]).total.time_to_repair.incidents, 0);
}

#[test]
fn a_node_that_is_deleted_or_that_reports_while_kube_state_metrics_is_down_is_not_charged_on() {
    let replaced =
        Fleet { events: vec![event(Fault::Replaced, 60..120)], ..Fleet::new(&[2, 1], 1) };
    let (events, kube_state_gap_ms) =
        (vec![event(Fault::Down, 60..120)], 65 * MINUTE_MS..6 * HOUR_MS);
    for fleet in
        [replaced, Fleet { events, kube_state_gap_ms, is_idle: true, ..Fleet::new(&[2, 1], 1) }]
    {
        let lost = report_of(&fleet).total.gpu_hours.unavailable;
        assert!((1.9..2.1).contains(&lost), "{lost} of {fleet:?}");
    }
}

#[test]
fn a_correction_that_confirms_the_truth_changes_nothing_and_a_void_covers_only_what_was_known() {
    let events =
        [60..90, 300..330].map(|minutes| event(Fault::Xid79(Others::Work), minutes)).into();
    let fleet = Fleet { events, has_boot_times: false, ..Fleet::new(&[4, 1], 1) };
    let (series, mut incidents) = fleet.run();
    let at = |minutes| Time(START_MS + minutes * MINUTE_MS);
    let truth = Correction {
        began_at: Some(at(60)),
        ended_at: Some(at(330)),
        at: at(600),
        ..Default::default()
    };
    for correction in [None, Some(truth.of(&incidents[0]))] {
        incidents[0].correction = correction;
        let total = fleet.report(&series, &incidents, &[]).total;
        assert!((0.95..1.15).contains(&total.gpu_hours.unavailable), "{total:?}");
        assert_eq!(
            total.time_to_repair.median_seconds.map(|seconds| (seconds / 300.0).round()),
            Some(6.0)
        );
    }

    let fleet = Fleet {
        events: vec![event(Fault::Down, 60..90), event(Fault::Down, 300..360)],
        ..Fleet::new(&[1, 1], 1)
    };
    let (series, mut incidents) = fleet.run();
    let late = incidents[0].episodes.pop();
    incidents[0].correction =
        Some(Correction { void: true, at: at(600), ..Default::default() }.of(&incidents[0]));
    incidents[0].episodes.extend(late);
    assert_eq!(fleet.report(&series, &incidents, &[]).total.gpu_hours.unavailable, 1.0);
}
