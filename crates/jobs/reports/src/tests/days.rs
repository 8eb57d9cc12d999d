use std::ops::Range;

use model::Series;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use simulator::series;
use workloads::{NodeNames, Owners, workloads};

use super::*;
use crate::hours::{Hours, by_node};
use crate::outage::Gpus;

fn steady(metric: &str, labels: &[(&str, &str)], value: f64, hours: Range<i64>) -> Series {
    let points = Vec::from_iter(
        (hours.start * 60..hours.end * 60).map(|minute| (minute * MINUTE_MS + 7, value)),
    );
    series(metric, labels, &points)
}

fn gpu(node: &str, index: &str, pod: &str, percent: f64, hours: Range<i64>) -> Series {
    steady(
        "DCGM_FI_DEV_GPU_UTIL",
        &[("Hostname", node), ("gpu", index), ("namespace", "team"), ("pod", pod)],
        percent,
        hours,
    )
}

/// Available, lost, unknown, allocated and idle.
fn hours(day: &DaySummary, outages: &[Outage]) -> [f64; 5] {
    let hours = Hours::of(day, &by_node(outages), &[]);
    [hours.available, hours.lost.values().sum(), hours.unknown, day.allocated, day.allocated_idle]
        .map(|ms| ms as f64 / HOUR_MS as f64)
}

fn outage(incident: i64, gpus: Gpus, minutes: Range<i64>) -> Outage {
    let (from_ms, to_ms) = (minutes.start * MINUTE_MS, minutes.end * MINUTE_MS);
    Outage {
        incident,
        node: "a".into(),
        gpus,
        from_ms,
        to_ms,
        cordoned: false,
        failed: Vec::new(),
        is_corrected: false,
        recovery: None,
    }
}

#[test]
fn each_gpu_hour_is_counted_once_and_silence_is_unknown_into_the_next_day() {
    let mut all = vec![
        gpu("a", "0", "busy", 90.0, 0..24),
        gpu("a", "1", "idle", 0.0, 0..10),
        gpu("b", "0", "", 0.0, 12..24),
    ];
    all.push(Series { labels: all[0].labels.with("job", "second-scraper"), ..all[0].clone() });
    let outages =
        [outage(1, Gpus::Some(vec!["1".into()], 0), 600..723), outage(2, Gpus::All, 693..753)];
    let (mut day, jobs) = (DaySummary::after(None, 0), Jobs::Labelled(Owners::default()));
    day.add(&all, &NodeNames::default(), &jobs, &outages, 11 * HOUR_MS);
    day.add(&all, &NodeNames::default(), &jobs, &outages, DAY_MS);
    assert_eq!(hours(&day, &outages), [45.0, 3.55, 11.45, 33.0, 10.0]);
    assert_eq!(Hours::of(&day, &by_node(&outages), &[]).lost[&2], 90 * MINUTE_MS);
    assert_eq!(day.jobs["team/idle"], (10 * HOUR_MS, 10 * HOUR_MS));

    let mut next = DaySummary::after(Some(&day), DAY_MS);
    next.add(&[], &NodeNames::default(), &jobs, &[], 2 * DAY_MS);
    assert_eq!(hours(&next, &[]), [0.0, 0.0, 72.0, 0.0, 0.0]);
}

#[test]
fn kubernetes_says_which_nodes_exist_and_what_is_allocated_when_the_gpu_exporter_does_not() {
    let capacity = |node, hours| {
        steady(
            "kube_node_status_capacity",
            &[("node", node), ("resource", "nvidia_com_gpu")],
            2.0,
            hours,
        )
    };
    let all = [
        capacity("a", 0..24),
        capacity("b", 0..6),
        gpu("a", "0", "", 90.0, 0..24),
        gpu("a", "1", "", 0.0, 0..24),
    ];
    let pod = [("node", "a"), ("pod", "p"), ("resource", "nvidia_com_gpu")];
    let placing = [
        steady("kube_pod_info", &pod, 1.0, 0..8),
        steady("kube_pod_container_resource_limits", &pod, 2.0, 0..8),
    ];
    let jobs = Jobs::Listed(workloads(&placing, &NodeNames::learn(&placing), NOW_MS));
    assert!(!names_pods(&all));
    let mut day = DaySummary::after(None, 0);
    day.add(&all, &NodeNames::default(), &jobs, &[], DAY_MS);
    assert_eq!(hours(&day, &[]), [48.0, 0.0, 12.0, 16.0, 8.0]);
}

#[test]
fn a_day_of_the_first_format_is_charged_only_its_incidents_episodes() {
    let stored = serde_json::json!({
        "available": 27 * HOUR_MS, "unavailable_by_blame": {"unknown": 165 * HOUR_MS}, "unknown": 0, "allocated": 0, "allocated_idle": 0,
        "roster": {"a": {"gpus": 8, "last_seen_ms": DAY_MS}}, "until_ms": DAY_MS, "samples": 9, "inputs": 7,
    });
    let day = DaySummary::parse(&stored.to_string()).unwrap();
    let episodes = [outage(1, Gpus::All, 60..75), outage(1, Gpus::All, 1260..1275)];
    assert_eq!(hours(&day, &episodes), [188.0, 4.0, 0.0, 0.0, 0.0]);
    assert_eq!(DaySummary::parse(&serde_json::to_string(&day).unwrap()).unwrap(), day);
}

#[test]
fn the_holders_of_a_cards_slices_share_its_hours_and_each_is_idle_by_itself() {
    let slice = |pod, activity| {
        steady(
            "DCGM_FI_PROF_GR_ENGINE_ACTIVE",
            &[("Hostname", "a"), ("gpu", "0"), ("GPU_I_ID", pod), ("pod", pod)],
            activity,
            0..24,
        )
    };
    let mut day = DaySummary::after(None, 0);
    day.add(
        &[slice("busy", 0.9), slice("idle", 0.0)],
        &NodeNames::default(),
        &Jobs::Labelled(Owners::default()),
        &[],
        DAY_MS,
    );
    assert_eq!(Vec::from_iter(day.jobs.into_values()), [(DAY_MS / 2, 0), (DAY_MS / 2, DAY_MS / 2)]);
}
