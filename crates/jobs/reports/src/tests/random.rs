use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, Time};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::fleet::*;
use super::*;

/// The last node never fails, so that an outage is not one of the cluster's shippers.
fn random_fleet(random: &mut StdRng) -> Fleet {
    let gpus = Vec::from_iter((0..random.random_range(3..5)).map(|_| random.random_range(1..4)));
    let mut fleet = Fleet {
        scrape_ms: [30_000, 60_000][random.random_range(0..2)],
        has_kube_state: random.random(),
        has_boot_times: random.random(),
        is_idle: random.random_bool(0.3),
        ..Fleet::new(&gpus, random.random_range(1..3))
    };
    let mut time_ms = HOUR_MS;
    loop {
        let start_ms = time_ms + random.random_range(30 * MINUTE_MS..6 * HOUR_MS);
        time_ms = start_ms + random.random_range(10 * MINUTE_MS..3 * HOUR_MS);
        if time_ms > i64::from(fleet.days) * DAY_MS - HOUR_MS {
            return fleet;
        }
        let fault = match random.random_range(0..7) {
            0 if fleet.gap_ms.is_empty() => {
                fleet.gap_ms = start_ms..time_ms;
                continue;
            }
            1 => Fault::Xid79(Others::Idle),
            2 => Fault::Xid79(Others::Spin),
            3 => Fault::Xid79(Others::Work),
            _ => Fault::Down,
        };
        let (others, is_wide) =
            (fleet.gpus.len() - 1, fault == Fault::Down && random.random_bool(0.3));
        let node = random.random_range(0..2);
        for node in if is_wide { 0..others } else { node..node + 1 } {
            let end_ms =
                time_ms - random.random_range(0..(time_ms - start_ms - 10 * MINUTE_MS).max(1));
            fleet.events.push(Event { node, fault, times_ms: start_ms..end_ms });
        }
    }
}

#[test]
fn a_random_fleets_hours_are_the_true_ones_and_add_up() {
    for seed in
        0..std::env::var("FLEETWATCH_REPORT_SEEDS").map_or(12, |count| count.parse().unwrap())
    {
        let mut random = StdRng::seed_from_u64(seed);
        let fleet = random_fleet(&mut random);
        let announced = fleet.events.first().filter(|_| random.random()).map(|event| Maintenance {
            id: 1,
            cluster: "a".parse().unwrap(),
            nodes: vec![format!("n{}", event.node)],
            starts_at: Time(START_MS + event.times_ms.start - 10 * MINUTE_MS),
            ends_at: Time(START_MS + event.times_ms.end + 10 * MINUTE_MS),
            reason: "New firmware".into(),
            announced_at: Time(START_MS),
        });
        let (series, incidents) = fleet.run();
        let report = fleet.report(&series, &incidents, announced.as_slice());
        let (hours, all) = (&report.total.gpu_hours, fleet.gpus.iter().sum::<usize>() as i64);
        let check = |what: &str, reported: f64, true_ms: i64, slack_ms: i64| {
            let off_ms = (reported * HOUR_MS as f64 - true_ms as f64).abs();
            // Hours are rounded to two places.
            assert!(
                off_ms <= (slack_ms + MINUTE_MS) as f64,
                "seed {seed}: {what} is {reported}, and should be {}\n{fleet:?}\n{:#?}",
                true_ms as f64 / HOUR_MS as f64,
                Vec::from_iter(report.incidents.iter().map(|line| format!("{line:?}"))),
            );
        };
        let (planned, unplanned) = fleet.events.split_at(announced.iter().len());
        for (what, reported, events) in [
            ("maintenance", hours.maintenance, planned),
            ("unavailable", hours.unavailable, unplanned),
        ] {
            let lost_ms = events
                .iter()
                .map(|event| fleet.gpus_lost(event) * (event.times_ms.end - event.times_ms.start));
            let slack_ms =
                events.iter().map(|event| fleet.gpus[event.node] as i64 * fleet.scrape_ms);
            check(what, reported, lost_ms.sum(), slack_ms.sum());
        }
        let gap_ms = fleet.gap_ms.end - fleet.gap_ms.start;
        let edges_ms: i64 =
            fleet.events.iter().map(|event| fleet.gpus[event.node] as i64 * fleet.scrape_ms).sum();
        check("unknown", hours.unknown, all * gap_ms, all * gap_ms.min(2 * SLOT_MS) + edges_ms);
        let total_ms = all * i64::from(fleet.days) * DAY_MS;
        check("the total", hours.total, total_ms, 0);
        check(
            "the sum",
            hours.available + hours.unavailable + hours.unknown + hours.maintenance,
            total_ms,
            MINUTE_MS,
        );
        let listed = report.incidents.iter().filter_map(|line| line.lost_gpu_hours).sum();
        check(
            "the incidents' sum",
            listed,
            (hours.unavailable * HOUR_MS as f64) as i64,
            report.incidents.len() as i64 * 20_000,
        );
    }
}
