//! Senders whose clocks are wrong, and history that is imported.

use model::time::{HOUR_MS, SECOND_MS};

use super::*;
use crate::OperatorAction;

/// It arrives when it did, stamped by a clock that is so far ahead.
fn skewed(ahead_ms: i64, mut signals: FaultSignals) -> FaultSignals {
    signals.series.iter_mut().for_each(|series| series.times_ms[0] += ahead_ms);
    signals.kernel_lines.iter_mut().for_each(|line| line.time_ns += ahead_ms * 1_000_000);
    signals
}

fn boot_time(minute: i64, boot_ms: i64) -> FaultSignals {
    sample("node_boot_time_seconds", "node=n1", minute, (boot_ms / 1000) as f64)
}

fn scrape(minute: i64, is_faulty: bool) -> [FaultSignals; 3] {
    let value = f64::from(is_faulty);
    [
        gpu("ECC_DBE_VOL_TOTAL", 0, minute, value),
        condition("n2", "Ready", minute, 1.0 - value),
        sample("node_infiniband_state_id", "node=n3 device=mlx5_0", minute, 4.0 - value),
    ]
}

fn open_rules(rig: &Rig) -> Vec<&str> {
    let open = rig.0.incidents().into_iter().filter(|incident| incident.resolved_at.is_none());
    let mut rules: Vec<_> = open.map(|incident| incident.verdict.rule.as_str()).collect();
    rules.sort_unstable();
    rules
}

const FAULTS: [&str; 3] = ["condition.not_ready", "ecc.uncorrectable", "infiniband.down"];

#[test]
fn one_healthy_scrape_from_the_future_proves_nothing() {
    for ahead_ms in [40 * MINUTE_MS, 8 * HOUR_MS] {
        let mut rig = Rig::default();
        rig.send((0..3).flat_map(|minute| scrape(minute, false)));
        rig.send(scrape(3, false).map(|signals| skewed(ahead_ms, signals)));
        rig.send((4..7).flat_map(|minute| scrape(minute, true)));
        assert_eq!((open_rules(&rig), rig.pages()), (FAULTS.to_vec(), 3), "{ahead_ms}");
    }
}

#[test]
fn a_scraper_whose_clock_is_set_wrong_still_pages_and_is_warned_of() {
    for ahead_ms in [30 * MINUTE_MS, -30 * MINUTE_MS, -4 * MINUTE_MS] {
        let mut rig = Rig::default();
        rig.send((0..40).flat_map(|minute| scrape(minute, false)));
        rig.send(
            (40..46).flat_map(|minute| scrape(minute, minute > 42)).map(|s| skewed(ahead_ms, s)),
        );
        assert_eq!(open_rules(&rig), [&FAULTS[..], &["source.clock_skew"]].concat(), "{ahead_ms}");
        rig.send(scrape(46, true));
        assert_eq!((open_rules(&rig), rig.pages()), (FAULTS.to_vec(), 3), "{ahead_ms}");
    }
}

#[test]
fn setting_a_nodes_clock_is_no_reboot() {
    for step_ms in [45 * SECOND_MS, -45 * SECOND_MS, 8 * HOUR_MS, 2 * DAY_MS] {
        let mut rig = Rig::default();
        rig.run(0..3, -DAY, &[0]);
        rig.send([line("n1", 3, &xid(0, 95))]);
        for minute in 4..8 {
            rig.send([boot_time(minute, ms(-DAY) + step_ms), gpu("GPU_UTIL", 0, minute, 0.0)]);
        }
        assert!(!rig.is_resolved(), "{step_ms}");
        rig.run(12..14, 10, &[0]);
        assert!(rig.is_resolved(), "{step_ms}");
    }
}

#[test]
fn a_fault_of_a_node_that_booted_with_a_wrong_clock_pages_and_outlasts_its_correction() {
    let lockup = "watchdog: Watchdog detected hard LOCKUP on cpu 7".to_owned();
    for ahead_ms in [8 * HOUR_MS, -40 * MINUTE_MS] {
        for text in [stamped(4, &lockup), stamped(4, &xid(0, 79)), lockup.clone()] {
            let mut rig = Rig::default();
            rig.run(0..60, -DAY, &[0]);
            for minute in 65..68 {
                rig.send([boot_time(minute, ms(63) + ahead_ms), gpu("GPU_UTIL", 0, minute, 0.0)]);
            }
            rig.send([skewed(ahead_ms, line("n1", 67, &text))]);
            rig.run(68..72, 63, &[0]);
            assert!(!rig.is_resolved() && rig.pages() == 1, "{ahead_ms} {text}");
            assert_eq!(rig.only().verdict.first_seen_at.0, ms(67));
        }
    }
}

#[test]
fn a_line_that_arrives_after_a_resolution_reopens_it_whatever_its_time() {
    let mut rig = Rig::default();
    rig.send([line("n1", 60, &xid(0, 79))]);
    rig.0.apply(1, OperatorAction::Resolve(None), ms(61)).unwrap();
    rig.send([skewed(-40 * MINUTE_MS, line("n1", 70, &xid(0, 79)))]);
    assert_eq!((open_rules(&rig), rig.pages()), (vec!["xid.off_the_bus"], 2));
}

#[test]
fn imported_history_is_recorded_and_pages_only_for_what_is_still_broken() {
    let mut rig = Rig::default();
    let now_ms = ms(10 * DAY);
    let history = (0..30).flat_map(|minute| {
        let ready = f64::from(!(10..20).contains(&minute));
        [
            condition("mended", "Ready", minute, ready),
            condition("broken", "Ready", minute, f64::from(minute < 25)),
        ]
    });
    rig.send(
        (0..)
            .zip(history)
            .map(|(at, signals)| FaultSignals { received_ms: now_ms + at * SECOND_MS, ..signals }),
    );
    assert_eq!((rig.incidents().len(), rig.pages()), (2, 0));
    rig.send([FaultSignals {
        received_ms: now_ms + MINUTE_MS,
        ..line("live", 10 * DAY + 1, &xid(0, 79))
    }]);
    rig.0.evaluate(now_ms + 3 * MINUTE_MS);
    let paged: Vec<_> =
        rig.0.pages().iter().map(|page| page.verdict.node.as_deref().unwrap()).collect();
    assert_eq!(paged, ["live", "broken"]);
}
