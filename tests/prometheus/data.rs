//! Series that make those queries non-empty, with jitter, counter resets, missed scrapes and stale markers.

use std::collections::BTreeSet;

use model::time::{MINUTE_MS, SECOND_MS};
use model::{Labels, METRIC_NAME, MatchOp, STALE_MARKER, Sample, Series};
use simulator::Rng;

use super::CLUSTER;

/// Prometheus takes samples up to an hour older than its newest.
pub const SPAN_MS: i64 = 30 * MINUTE_MS;

/// Every combination, from `a=1|2 b=3`.
fn combinations(base: &Labels, choices: &str) -> Vec<Labels> {
    let mut all = vec![base.clone()];
    for (name, values) in choices.split(' ').filter_map(|choice| choice.split_once('=')) {
        all = all.iter().flat_map(|l| values.split('|').map(|value| l.with(name, value))).collect();
    }
    all
}

fn scrape(labels: Labels, end_ms: i64, every_ms: i64, noise: &mut Rng) -> Series {
    let name = labels.name();
    let counter =
        ["_total", "_bucket", "_sum", "_count"].iter().any(|suffix| name.ends_with(suffix));
    // Wider buckets grow faster.
    let pace = labels
        .get("le")
        .map_or(noise.between(1.0, 9.0), |le| 1.0 + 9.0 * le.parse::<f64>().unwrap().min(2.0));
    let (mut value, mut samples) = (noise.between(1e3, 1e9).round(), Vec::new());
    for scrape in 0..=SPAN_MS / every_ms {
        let time_ms = end_ms - SPAN_MS + scrape * every_ms + noise.below(3) as i64;
        let minute = scrape * every_ms / MINUTE_MS;
        value = match name {
            "demo_num_cpus" => 4.0,
            "demo_batch_last_success_timestamp_seconds" => (time_ms / 70_000 * 70) as f64,
            "demo_intermittent_metric" if minute % 2 == 1 => STALE_MARKER,
            "demo_intermittent_metric" => 1.0,
            _ if counter && (scrape == 0 || scrape * every_ms == 22 * MINUTE_MS) => 0.25,
            _ if counter => value + (pace * noise.between(95.0, 105.0)).round() / 100.0,
            _ => (value * noise.between(0.99, 1.01) * 8.0).round() / 8.0,
        };
        if !noise.chance(0.02) {
            samples.push(Sample { time_ms, value });
        }
    }
    Series { labels: labels.with("cluster", CLUSTER), samples, histograms: Vec::new() }
}

/// What the PromLabs demo service exports.
pub fn demo_service(end_ms: i64) -> Vec<Series> {
    let targets =
        "job=demo instance=demo.promlabs.com:10000|demo.promlabs.com:10001|demo.promlabs.com:10002";
    let metrics = [
        "__name__=demo_memory_usage_bytes type=buffers|cached|free|used",
        "__name__=demo_cpu_usage_seconds_total mode=idle|system|user",
        "__name__=demo_num_cpus|demo_disk_usage_bytes|demo_intermittent_metric",
        "__name__=demo_batch_last_success_timestamp_seconds",
        "__name__=demo_api_request_duration_seconds_bucket path=/api/foo le=0.01|0.1|0.5|1.5|+Inf",
        "__name__=demo_api_request_duration_seconds_sum|demo_api_request_duration_seconds_count path=/api/foo",
    ];
    let all =
        metrics.iter().flat_map(|m| combinations(&Labels::default(), &format!("{targets} {m}")));
    let mut noise = Rng::new(1, 0);
    all.map(|labels| scrape(labels, end_ms, 5 * SECOND_MS, &mut noise)).collect()
}

/// For each selector, series from two nodes that have its fixed labels and those that its exporter adds.
pub fn for_dashboards(queries: &[String], end_ms: i64) -> Vec<Series> {
    let mut all = BTreeSet::new();
    for query in queries {
        for matchers in promql::Query::parse(query).unwrap().selectors() {
            let fixed =
                || matchers.iter().filter(|m| m.op() == MatchOp::Equal && m.name() != "instance");
            let metric = fixed().find(|matcher| matcher.name() == METRIC_NAME).unwrap().value();
            let nodes =
                combinations(&Labels::default(), "job=node instance=node-0:9100|node-1:9100");
            for labels in nodes.iter().flat_map(|node| exported(metric, node)) {
                all.insert(fixed().fold(labels, |labels, m| labels.with(m.name(), m.value())));
            }
        }
    }
    let mut noise = Rng::new(2, 0);
    all.into_iter().map(|labels| scrape(labels, end_ms, 15 * SECOND_MS, &mut noise)).collect()
}

fn exported(metric: &str, node: &Labels) -> Vec<Labels> {
    let host = node.with("kubernetes_io_hostname", &node.get("instance").unwrap()[..6]);
    let containers = [
        "id=/ device=/dev/sda1",
        "id=/kubepods/a image=train name=k8s_train pod_name=job-0|job-1 container_name=POD|train",
        "id=/docker/b image=cache name=cache",
        "id=/system.slice/kubelet systemd_service_name=kubelet",
        "id=/machine.slice/c rkt_container_name=etcd",
    ];
    let families = [
        ("DCGM_", "gpu=0|1|2|3"),
        ("node_cpu_seconds", "cpu=0|1 mode=idle|user|system|iowait|irq|softirq|nice|steal"),
        ("node_cpu_", "cpu=0|1"),
        ("node_schedstat_", "cpu=0|1"),
        ("node_disk_", "device=sda|nvme0n1|dm-0"),
        ("node_filesystem_", "device=/dev/sda1 fstype=ext4 mountpoint=/|/data"),
        ("node_network_", "device=eth0|ib0"),
        ("node_hwmon_chip_names", "chip=platform chip_name=coretemp"),
        ("node_hwmon_", "chip=platform sensor=temp1|temp2"),
    ];
    match metric.split('_').next() {
        Some("container") => containers.iter().flat_map(|c| combinations(&host, c)).collect(),
        Some("machine") => vec![host],
        _ => {
            let family = families.iter().find(|(prefix, _)| metric.starts_with(prefix));
            combinations(node, family.map_or("", |(_, choices)| choices))
        }
    }
}
