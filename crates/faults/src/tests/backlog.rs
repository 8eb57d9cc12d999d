//! A shipper's backlog comes in requests that are cut anywhere, and not all at once.

use std::ops::Range;

use model::time::SECOND_MS;

use super::*;
use crate::TriagePolicy;

/// With the timeout that the service has.
fn rig() -> Rig {
    Rig(InMemoryTriage::with_policy(TriagePolicy::of(&cluster(1, "acme"))))
}

/// Repeats the sample over these seconds.
fn every(step: usize, seconds: Range<i64>, mut signals: FaultSignals) -> FaultSignals {
    let series = &mut signals.series[0];
    series.times_ms = seconds.step_by(step).map(|second| ms(0) + second * SECOND_MS).collect();
    series.values = vec![series.values[0]; series.times_ms.len()];
    signals
}

fn pulse(index: u8) -> FaultSignals {
    gpu("GPU_UTIL", index, 0, 90.0)
}

/// Takes the signals in, and then judges each second as the service does.
fn arrive(rig: &mut Rig, signals: FaultSignals, seconds: Range<i64>) {
    rig.0.observe(&FaultSignals { received_ms: ms(0) + seconds.start * SECOND_MS, ..signals });
    seconds.for_each(|second| rig.0.evaluate(ms(0) + second * SECOND_MS));
}

#[test]
fn a_backlog_cut_in_the_middle_of_a_node_raises_nothing() {
    // Five minutes of frequent scrapes, and hours of scrapes that are five minutes apart.
    for (step, length) in [(30, 300), (300, 7200)] {
        for delay in [1, 20, 55] {
            let mut rig = rig();
            for index in [0, 1] {
                arrive(&mut rig, every(step, 0..length, pulse(index)), length..length + 1);
            }
            let (missed, back) = (length..2 * length, 2 * length);
            arrive(&mut rig, every(step, missed.clone(), pulse(0)), back..back + delay);
            arrive(&mut rig, every(step, missed, pulse(1)), back + delay..back + 120);
            assert_eq!((rig.incidents(), rig.pages()), (vec![], 0), "{step} s, {delay} s late");
        }
    }
}

#[test]
fn a_gpu_that_trails_through_a_long_backlog_is_not_missing() {
    let mut rig = rig();
    arrive(&mut rig, every(30, 0..300, pulse(0)), 9000..9001);
    for part in 0..20 {
        let now = 9001 + part * 4;
        arrive(&mut rig, every(30, part * 300..(part + 1) * 300, pulse(1)), now..now);
        let next = (part + 1) * 300..(part + 2) * 300;
        arrive(&mut rig, every(30, next, pulse(0)), now..now + 4);
    }
    assert_eq!((rig.incidents(), rig.pages()), (vec![], 0));
}

#[test]
fn node_exporters_backlog_may_come_before_the_gpus() {
    let mut rig = rig();
    rig.run(0..2, -DAY, &[0, 1]);
    arrive(&mut rig, every(30, 90..1200, booted(0, -DAY)), 1200..1250);
    arrive(&mut rig, every(30, 90..1200, pulse(0)), 1250..1300);
    arrive(&mut rig, every(30, 90..1200, pulse(1)), 1300..1400);
    assert_eq!((rig.incidents(), rig.pages()), (vec![], 0));
}

#[test]
fn a_gpu_that_the_backlog_never_brings_is_missing_a_minute_later() {
    let mut rig = rig();
    rig.run(0..2, -DAY, &[0, 1]);
    arrive(&mut rig, every(30, 90..400, booted(0, -DAY)), 400..400);
    arrive(&mut rig, every(30, 90..400, pulse(0)), 400..461);
    assert_eq!(rig.incidents(), ["gpu.missing critical reboot_node open"]);
}

#[test]
fn a_gpu_that_vanishes_from_live_scrapes_pages_within_three_minutes() {
    let mut rig = rig();
    arrive(&mut rig, pulse(1), 0..0);
    for second in (0..180).step_by(30) {
        arrive(&mut rig, every(1, second..second + 1, pulse(0)), second..second + 30);
    }
    assert_eq!(rig.pages(), 1);
}
