use model::Series;
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use simulator::series;
use workloads::*;

use super::*;

const NOW_MS: i64 = 1_780_000_000_000;

fn gpu(node: &str, index: &str, pod: &str, percent: f64, hours: std::ops::Range<i64>) -> Series {
    let points: Vec<_> = (hours.start * 60..hours.end * 60)
        .map(|minute| (minute * MINUTE_MS + 7, percent))
        .collect();
    series("DCGM_FI_DEV_GPU_UTIL", &[("Hostname", node), ("gpu", index), ("pod", pod)], &points)
}

fn hours(day: &DaySummary) -> [f64; 5] {
    let unavailable = day.unavailable_by_blame.values().sum();
    [day.available, unavailable, day.unknown, day.allocated, day.allocated_idle]
        .map(|ms| ms as f64 / HOUR_MS as f64)
}

#[test]
fn each_gpu_hour_is_counted_once_and_silence_is_unknown_into_the_next_day() {
    let mut all = vec![
        gpu("a", "0", "busy", 90.0, 0..24),
        gpu("a", "1", "idle", 0.0, 0..10),
        gpu("b", "0", "", 0.0, 12..24),
    ];
    all.push(Series { labels: all[0].labels.with("job", "second-scraper"), ..all[0].clone() });
    let outage = |gpu: Option<&str>, blame: &str, from_minute, to_minute| Outage {
        node: "a".into(),
        gpu: gpu.map(Into::into),
        blame: blame.into(),
        from_ms: from_minute * MINUTE_MS,
        to_ms: to_minute * MINUTE_MS,
    };
    let outages = [outage(Some("1"), "hardware", 600, 723), outage(None, "software", 693, 753)];
    let mut day = DaySummary::after(None, 0);
    day.add(&all, &NodeNames::default(), &[], &outages, 11 * HOUR_MS);
    day.add(&all, &NodeNames::default(), &[], &outages, DAY_MS);
    assert_eq!(hours(&day), [45.0, 3.55, 11.45, 33.0, 10.0]);
    assert_eq!(day.unavailable_by_blame["software"], 90 * MINUTE_MS);

    let mut next = DaySummary::after(Some(&day), DAY_MS);
    next.add(&[], &NodeNames::default(), &[], &[], 2 * DAY_MS);
    assert_eq!(hours(&next), [0.0, 0.0, 72.0, 0.0, 0.0]);
}

#[test]
fn kubernetes_says_which_nodes_exist_and_what_is_allocated_when_the_gpu_exporter_does_not() {
    let listed = |metric, labels: &[(&str, &str)], value, hours| Series {
        labels: series(metric, labels, &[]).labels,
        ..gpu("", "", "", value, hours)
    };
    let capacity = |node, hours| {
        listed(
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
        listed("kube_pod_info", &pod, 1.0, 0..8),
        listed("kube_pod_container_resource_limits", &pod, 2.0, 0..8),
    ];
    let pods = workloads(&placing, &NodeNames::learn(&placing), NOW_MS);
    assert!(!names_pods(&all));
    let mut day = DaySummary::after(None, 0);
    day.add(&all, &NodeNames::default(), &pods, &[], DAY_MS);
    assert_eq!(hours(&day), [48.0, 0.0, 12.0, 16.0, 8.0]);
}

#[test]
fn a_tenants_text_stays_text_in_the_page_and_the_spreadsheet() {
    let job = JobName {
        namespace: "=cmd|'/c x'!A1,\"".into(),
        name: "<script>&".into(),
        kind: "Job".into(),
    };
    let cluster = ClusterMonth {
        cluster: "007".parse().unwrap(),
        simulated: false,
        days: Default::default(),
        incidents: Vec::new(),
        stalls: vec![Stall::unknown(job.clone(), NOW_MS, "")],
    };
    let report =
        Report::new("acme".parse().unwrap(), Month::of(NOW_MS), &[cluster], &Default::default());
    assert!(report.to_html().contains("/&#60;script&#62;&#38;</td>"));
    let text = report.to_csv().unwrap();
    let last = csv::Reader::from_reader(&*text).records().last().unwrap().unwrap();
    assert_eq!((&last[0], &last[1], &last[4]), ("acme", "'007", &*format!("'{job}")));
}

#[test]
fn a_month_is_a_year_and_a_month_in_utc() {
    let month: Month = "2024-02".parse().unwrap();
    assert_eq!((month.days().len(), Month::of(month.times_ms().end - 1)), (29, month));
    assert_eq!(Month::of(month.times_ms().end).to_string(), "2024-03");
    for bad in ["", "2024", "2024-13", "2024-02-03", "1969-12", "february"] {
        assert!(bad.parse::<Month>().is_err(), "{bad}");
    }
}

#[test]
fn response_times_leave_out_the_incidents_that_have_none() {
    let incident = |acknowledged: Option<i64>, repaired: Option<i64>| IncidentTimes {
        blame: "hardware".into(),
        started_ms: NOW_MS,
        acknowledged_ms: acknowledged.map(|minutes| NOW_MS + minutes * MINUTE_MS),
        repaired_ms: repaired.map(|minutes| NOW_MS + minutes * MINUTE_MS),
    };
    let incidents = vec![
        incident(Some(1), Some(60)),
        incident(Some(2), None),
        incident(Some(9), Some(120)),
        incident(None, None),
    ];
    let cluster = ClusterMonth {
        cluster: "a".parse().unwrap(),
        simulated: false,
        days: Default::default(),
        incidents,
        stalls: Vec::new(),
    };
    let total =
        Report::new("acme".parse().unwrap(), Month::of(NOW_MS), &[cluster], &Default::default())
            .total;
    let times = |incidents, mean, median| Durations {
        incidents,
        mean_seconds: Some(mean),
        median_seconds: Some(median),
    };
    assert_eq!(total.incidents_by_blame["hardware"], 4);
    assert_eq!(total.time_to_acknowledge, times(3, 240.0, 120.0));
    assert_eq!(total.time_to_repair, times(2, 5400.0, 5400.0));
}
