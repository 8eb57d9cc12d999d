use ingest_status::ha_tracker::Election;
use model::time::{DAY_MS, HOUR_MS, day_of};
use model::{STALE_MARKER, is_stale};

use super::*;
use crate::proto::{
    BucketRun, ExemplarV1, ExemplarV2, Histogram, MetadataV1, MetadataV2, SeriesV2, WriteV2,
};

fn send_v2(rig: &Rig, symbols: &[&str], series: Vec<SeriesV2>) -> Result<Outcome, Denial> {
    let request =
        WriteV2 { symbols: symbols.iter().map(|symbol| Vec::from(*symbol)).collect(), series };
    rig.send(Format::RemoteWrite2, "snappy", &snappy(&request.encode_to_vec()))
}

fn series_v2(labels: &[u32]) -> SeriesV2 {
    SeriesV2 { labels: labels.into(), samples: one("").samples, ..Default::default() }
}

/// Pitfalls: a stale marker on `_bucket`, an infinity, a backlog, and a value beside a stale marker.
#[test]
fn every_value_is_kept_bit_for_bit_however_late_or_repeated() {
    let values = [
        STALE_MARKER,
        f64::INFINITY,
        -0.0,
        f64::from_bits(0x7ff8_0000_0000_0bad),
        5e-324,
        1.0,
        1.0,
    ];
    let times =
        [NOW_MS, NOW_MS - 5 * DAY_MS, NOW_MS + HOUR_MS, NOW_MS - 1, NOW_MS - 2, NOW_MS, NOW_MS];
    let points: Vec<_> = times.into_iter().zip(values).collect();
    let outcome = Rig::new().write(vec![series("latency_bucket le=1", &points)]).unwrap();
    let metrics = outcome.metrics();
    assert_eq!(metrics.sample_value_bits, values.map(f64::to_bits));
    assert_eq!(metrics.sample_times_ms, times);
    let days: Vec<_> = metrics.series.iter().map(|series| series.day).collect();
    assert_eq!(days, [day_of(NOW_MS), day_of(NOW_MS) - 5]);
}

#[test]
fn labels_travel_again_until_a_publish_has_succeeded_and_then_once_a_day() {
    let rig = Rig::new();
    let write = |time_ms| rig.write(vec![series("up b=2 a=1", &[(time_ms, 1.0)]); 2]).unwrap();
    assert_eq!(write(NOW_MS).metrics().series.len(), 1);
    let mut published = write(NOW_MS);
    assert_eq!(published.metrics().series.len(), 1);
    published.0.remember();
    let known = write(NOW_MS).metrics();
    assert_eq!((known.series.len(), known.sample_series), (0, published.metrics().sample_series));
    assert_eq!(write(NOW_MS - DAY_MS).lines(), ["up a=1 b=2 1"; 2]);
    let reordered = rig.write(vec![one("a=1 up b=2 empty= customer=acme-1"); 2]).unwrap();
    assert_eq!(reordered.metrics().sample_series, published.metrics().sample_series);
}

#[test]
fn a_bad_series_or_sample_costs_only_itself() {
    let many: String = (0..300).map(|number| format!(" l{number}=x")).collect();
    let mut latin1 = one("latin1 city=x");
    latin1.labels[1].value = b"K\xf6ln".into();
    let outcome = Rig::new()
        .write(vec![
            series("job=nameless", &[(NOW_MS, 1.0); 2]),
            one("twice a=1 a=2"),
            one("unnamed =x"),
            one(&format!("wide{many}")),
            one(&format!("long a={}", "x".repeat(20_000))),
            series(
                "times",
                &[(NOW_MS / 1000, 1.0), (i64::MIN, 1.0), (NOW_MS, 2.0), (NOW_MS * 1000, 3.0)],
            ),
            latin1,
        ])
        .unwrap();
    assert_eq!(outcome.lines(), ["times 2", "latin1 city=K\u{fffd}ln 1"]);
    use RefusalReason::*;
    let expected = [
        (TooManyLabels, 1),
        (LabelTooLong, 1),
        (InvalidLabels, 4),
        (TooOld, 2),
        (TooNew, 1),
        (InvalidUtf8, 1),
    ];
    assert_eq!(outcome.refused(), expected);
    assert_eq!(outcome.0.losses().unwrap().0, 9);
}

/// Pitfall: a series that straddles a flush.
#[test]
fn a_series_split_over_messages_keeps_its_columns_and_its_copy_for_triage_whole() {
    let points: Vec<_> = (0..40_000).map(|step| (NOW_MS - step, step as f64)).collect();
    let outcome = Rig::new()
        .write(vec![series("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL gpu=0", &points), one("other")])
        .unwrap();
    assert!(outcome.telemetry().count() > 2);
    for metrics in outcome.telemetry().map(|message| message.metrics.unwrap()) {
        assert_eq!(
            [metrics.sample_series.len() / 16, metrics.sample_value_bits.len()],
            [metrics.sample_times_ms.len(); 2]
        );
    }
    let stored = outcome.samples().into_iter().map(|(_, sample)| (sample.time_ms, sample.value));
    assert!(stored.eq(points.iter().copied().chain([(NOW_MS, 1.0)])));
    let copies = outcome.signals().series;
    assert!(
        copies
            .iter()
            .all(|copy| Labels::from_encoded(&copy.labels).get("cluster") == Some("acme-1"))
    );
    assert!(
        copies.into_iter().flat_map(|copy| copy.times_ms.into_iter().zip(copy.values)).eq(points)
    );
}

#[test]
fn extra_labels_override_a_series_own_and_can_carry_the_claim() {
    let mut rig = Rig::of(sender("10.0.0.2"));
    for value in ["x", "y"] {
        rig.0.extra_labels =
            vec![("customer".into(), "acme-2".into()), ("job".into(), value.into())];
        let mut outcome = rig.write(vec![one("up job=own")]).unwrap();
        assert_eq!(outcome.lines(), [format!("up job={value} 1")]);
        assert_eq!(outcome.telemetry().next().unwrap().cluster_key, 2);
        outcome.0.remember();
    }
    let outcome = rig.write(vec![one("sales customer=a"), one("sales customer=b")]).unwrap();
    assert_eq!(
        outcome.lines(),
        ["sales exported_customer=a job=y 1", "sales exported_customer=b job=y 1"]
    );
}

#[test]
fn metadata_alone_reaches_each_cluster_of_the_address_once_a_day() {
    let metadata = vec![MetadataV1 {
        kind: 1,
        metric: "jobs_total".into(),
        help: "Jobs.".into(),
        unit: Vec::new(),
    }];
    let body = snappy(&WriteV1 { series: Vec::new(), metadata }.encode_to_vec());
    let mut rig = Rig::of(sender("10.0.0.2"));
    for (now_ms, clusters) in
        [(NOW_MS, vec![1, 2]), (NOW_MS + 1, vec![]), (NOW_MS + DAY_MS, vec![1, 2])]
    {
        rig.0.now_ms = now_ms;
        let mut outcome = rig.send(Format::RemoteWrite1, "", &body).unwrap();
        assert_eq!(
            outcome.telemetry().map(|message| message.cluster_key).collect::<Vec<_>>(),
            clusters
        );
        assert!(
            outcome
                .metrics()
                .metadata
                .iter()
                .all(|entry| entry.kind == "counter" && entry.help == "Jobs.")
        );
        outcome.0.remember();
    }
}

/// Pitfall: a 2.0 body read as an empty 1.0 request.
#[test]
fn a_body_of_the_other_version_is_refused() {
    let v2 = WriteV2 { symbols: vec![Vec::new()], series: vec![series_v2(&[])] }.encode_to_vec();
    assert_eq!(
        reason(Rig::new().send(Format::RemoteWrite1, "", &snappy(&v2))),
        RefusalReason::UnsupportedFormat
    );
    let v1 = WriteV1 { series: vec![one("up")], metadata: Vec::new() }.encode_to_vec();
    assert_eq!(
        reason(Rig::new().send(Format::RemoteWrite2, "", &snappy(&v1))),
        RefusalReason::UnsupportedFormat
    );
}

#[test]
fn both_versions_give_the_same_series_exemplars_and_ids() {
    let symbols = ["", "__name__", "wait_bucket", "customer", "acme-1", "trace_id", "ab", "Waits."];
    let good = SeriesV2 {
        exemplars: vec![ExemplarV2 { labels: vec![5, 6], value: 0.5, time_ms: NOW_MS }],
        metadata: Some(MetadataV2 { kind: 3, help: 7, unit: 0 }),
        ..series_v2(&[1, 2, 3, 4])
    };
    let v2 = send_v2(&Rig::new(), &symbols, vec![series_v2(&[1, 99]), series_v2(&[1, 2, 3]), good])
        .unwrap();
    assert_eq!(v2.refused(), [(RefusalReason::Malformed, 2)]);
    assert_eq!(v2.0.written, crate::batch::Written { samples: 1, histograms: 0, exemplars: 1 });
    let mut metrics = v2.metrics();
    let metadata = metrics.metadata.pop().unwrap();
    assert_eq!([metadata.metric, metadata.kind, metadata.help], ["wait", "histogram", "Waits."]);
    assert_eq!(metrics.exemplars[0].labels, map([("trace_id", "ab")]));

    let exemplars =
        vec![ExemplarV1 { labels: one("trace_id=ab").labels, value: 0.5, time_ms: NOW_MS }];
    assert_eq!(
        Rig::new().write(vec![SeriesV1 { exemplars, ..one("wait_bucket") }]).unwrap().metrics(),
        metrics
    );
    assert_eq!(reason(send_v2(&Rig::new(), &["x"], Vec::new())), RefusalReason::Malformed);
    assert_eq!(
        reason(send_v2(&Rig::of(sender("10.0.0.3")), &symbols, vec![series_v2(&[1, 2, 3, 4])])),
        RefusalReason::FalseClaim
    );
}

#[test]
fn symbols_cannot_multiply_a_small_request_past_the_limit() {
    let value = "x".repeat(16_000);
    let outcome = send_v2(&Rig::new(), &["", "__name__", &value], vec![series_v2(&[1, 2]); 20_000]);
    assert_eq!(reason(outcome), RefusalReason::TooLarge);
}

#[test]
fn native_histograms_become_absolute_counts_and_invalid_ones_cost_only_themselves() {
    let runs =
        |runs: &[(i32, u32)]| runs.iter().map(|&(gap, length)| BucketRun { gap, length }).collect();
    let whole = Histogram {
        time_ms: NOW_MS,
        whole_count: 10,
        whole_zero_count: 1,
        positive_runs: runs(&[(-1, 2), (2, 2)]),
        positive_deltas: vec![2, 1, -3, 3],
        negative_runs: runs(&[(5, 1)]),
        negative_deltas: vec![1],
        ..Default::default()
    };
    let custom = Histogram {
        time_ms: NOW_MS,
        schema: -53,
        float_count: 2.5,
        positive_runs: runs(&[(1, 2)]),
        positive_counts: vec![0.5, 2.0],
        custom_bounds: vec![1.0, 5.0],
        ..Default::default()
    };
    let histograms = vec![
        whole.clone(),
        Histogram { positive_runs: runs(&[(0, u32::MAX)]), ..whole.clone() },
        Histogram { positive_runs: runs(&[(i32::MAX, 2), (i32::MAX, 2)]), ..whole.clone() },
        Histogram { negative_deltas: vec![-1], ..whole.clone() },
        Histogram { schema: -5, ..whole.clone() },
        Histogram { custom_bounds: vec![1.0], ..custom.clone() },
        custom,
        Histogram { schema: 9, ..whole },
        Histogram { time_ms: NOW_MS, sum: STALE_MARKER, ..Default::default() },
    ];
    let outcome = Rig::new().write(vec![SeriesV1 { histograms, ..series("wait", &[]) }]).unwrap();
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 5)]);
    let kept: Vec<_> =
        outcome.metrics().histograms.into_iter().map(|point| point.histogram.unwrap()).collect();
    let [whole, custom, merged, stale] = &kept[..] else { panic!("{kept:?}") };
    assert_eq!((whole.count, whole.zero_count, &whole.negative_indexes[..]), (10.0, 1.0, &[5][..]));
    assert_eq!(
        (&whole.positive_indexes[..], &whole.positive_counts[..]),
        (&[-1, 0, 4][..], &[2.0, 3.0, 3.0][..])
    );
    assert_eq!(
        (custom.count, &custom.positive_indexes[..], &custom.custom_bounds[..]),
        (2.5, &[1, 2][..], &[1.0, 5.0][..])
    );
    assert_eq!(
        (merged.schema, &merged.positive_indexes[..], &merged.positive_counts[..]),
        (8, &[0, 2][..], &[5.0, 3.0][..])
    );
    assert!(is_stale(stale.sum));
}

/// Pitfalls: a batch that mixes replicas, and shards taken for replicas.
#[test]
fn one_replica_of_each_shard_is_kept_series_by_series() {
    let mut rig = Rig::new();
    let batch = || {
        vec![
            one("a prometheus_replica=k8s-1"),
            one("b prometheus_replica=k8s-0"),
            one("c prometheus_replica=k8s-shard-1-0"),
            one("d prometheus_replica=k8s-shard-1-1"),
            one("e __replica__=k8s-1 prometheus_shard=2"),
            one("plain"),
        ]
    };
    for (first_stands_first, expected) in [(true, "a c e plain"), (false, "b d e plain")] {
        let mut undecided = rig.write(batch()).unwrap().0.undecided;
        assert_eq!(undecided.len(), 5);
        if !first_stands_first {
            undecided.reverse();
        }
        let mut groups = std::collections::BTreeSet::new();
        for (_, replica) in &undecided {
            let election = match groups.insert(&replica.group) {
                true => Election::Won,
                false => Election::Lost { last_ms: rig.0.now_ms },
            };
            replica.conclude(Ok::<_, ()>(election), rig.0.now_ms).unwrap();
        }
        let mut outcome = rig.write(batch()).unwrap();
        let samples = outcome.metrics().sample_times_ms.len();
        let kept: Vec<_> = outcome
            .metrics()
            .series
            .iter()
            .map(|series| Labels::from_encoded(&series.labels))
            .collect();
        assert!(kept.iter().all(|labels| !labels.encoded().contains("replica")));
        // The labels of what both rounds keep were registered in the first.
        assert!(expected.starts_with(&kept.iter().map(Labels::name).collect::<Vec<_>>().join(" ")));
        assert_eq!((samples, kept.len() >= 2, outcome.0.written.samples), (4, true, 6));
        outcome.0.remember();
        rig.0.now_ms += 5_000;
    }
}
