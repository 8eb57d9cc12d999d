use model::STALE_MARKER;
use model::wire::{Exemplar, Histogram, HistogramSample, Metadata};

use super::*;
use crate::{SeriesSearch, Windows};

fn histograms(series: &str, delta: bool, points: Vec<(i64, Histogram)>) -> Telemetry {
    let (labels, mut metrics) = (labels(series), Metrics::default());
    let id = SeriesId::of(ClusterKey(1), &labels);
    metrics.register_series(id, &labels, day_of(yesterday_ms()), delta);
    for (offset_ms, histogram) in points {
        let (series, time_ms) = (id.to_bytes().to_vec(), yesterday_ms() + offset_ms);
        metrics.histograms.push(HistogramSample { series, time_ms, histogram: Some(histogram) });
    }
    Telemetry { metrics: Some(metrics), ..message(1) }
}

fn histogram(schema: i32, buckets: &[(i32, f64)]) -> Histogram {
    let (positive_indexes, positive_counts): (_, Vec<f64>) = buckets.iter().copied().unzip();
    let count = positive_counts.iter().sum();
    Histogram {
        count,
        sum: count * 2.0,
        schema,
        positive_indexes,
        positive_counts,
        ..Default::default()
    }
}

fn search(selectors: &[Vec<Matcher>]) -> SeriesSearch<'_> {
    SeriesSearch { selectors, start_ms: i64::MIN, end_ms: i64::MAX }
}

#[tokio::test]
async fn values_come_back_bit_for_bit() {
    let odd_nan = f64::from_bits(0xfff8_0000_dead_beef);
    let values = [
        0.0,
        -0.0,
        12.25,
        0.1 + 0.2,
        -7e-300,
        5e-324,
        f64::MAX,
        f64::NEG_INFINITY,
        f64::NAN,
        odd_nan,
        STALE_MARKER,
        9.223372036854776e18,
        -9.223372036854776e18,
        1.8446744073709552e19,
        1234567.89,
        3.0,
    ];
    // Enough rows for ClickHouse's codecs to work on whole blocks.
    let points: Vec<_> = (0..).zip(values.into_iter().cycle().take(999)).collect();
    let stores = from_head_and_clickhouse(&[&[samples(1, "x", &points)]]).await;
    for store in &stores {
        let read = select(store, &[1], between(&matchers("x"), 0, 999)).await;
        assert_eq!(read, [expected("x", &points)]);
    }
}

#[tokio::test]
async fn retries_change_nothing_and_a_value_beats_a_stale_marker() {
    let first = samples(1, "x", &[(30, 3.0), (10, STALE_MARKER), (20, -2.0), (40, 4.0)]);
    let second = samples(1, "x", &[(10, -1.0), (20, STALE_MARKER), (40, 5.0), (DAY_MS, 6.0)]);
    let stores = from_head_and_clickhouse(&[
        std::slice::from_ref(&first),
        &[second],
        std::slice::from_ref(&first),
    ])
    .await;
    let points = [(10, -1.0), (20, -2.0), (30, 3.0), (40, 5.0), (DAY_MS, 6.0)];
    for store in &stores {
        assert_eq!(
            select(store, &[1], between(&matchers("x"), 0, DAY_MS)).await,
            [expected("x", &points)]
        );
        assert_eq!(
            select(store, &[1], between(&matchers("x"), 20, 30)).await,
            [expected("x", &points[1..3])]
        );
    }
}

#[tokio::test]
async fn matchers_select_the_same_series_everywhere_and_only_in_the_given_clusters() {
    let odd = "up instance=it's\\\t?{x}\r\n\0é";
    let all = ["down instance=a", "up", "up instance=a", "up instance=b.c job=node", odd];
    let mut messages: Vec<_> = all.iter().map(|series| samples(1, series, &[(1, 1.0)])).collect();
    messages.push(samples(2, "up instance=a secret=1", &[(1, 1.0)]));
    let stores = from_head_and_clickhouse(&[&messages]).await;

    for (selector, found) in [
        ("up", &[1, 2, 3, 4][..]),
        ("up instance=a", &[2]),
        ("up instance=", &[1]),
        (r"up instance=~(a|b\.c|a)", &[2, 3]),
        ("up instance!=a job=", &[1, 4]),
        ("__name__=~do.* instance!~b.*", &[0]),
        ("__name__=~up|down instance=a", &[0, 2]),
        ("instance=~.+ job!=", &[3]),
        (odd, &[4]),
        ("up cluster=c2", &[]),
        ("secret=1", &[]),
    ] {
        let found: Vec<_> = found.iter().map(|&index| labels(all[index])).collect();
        let selectors = [matchers(selector)];
        for store in &stores {
            let read = select(store, &[1], between(&selectors[0], 0, 9)).await;
            assert_eq!(
                Vec::from_iter(read.into_iter().map(|series| series.0)),
                found,
                "{selector}"
            );
            let listed =
                store.series(&clusters(&[1]), &search(&selectors), &ReadLimits::default()).await;
            assert_eq!(listed.unwrap(), found, "{selector}");
        }
    }
}

#[tokio::test]
async fn label_names_and_values_follow_the_selectors_the_days_and_the_clusters() {
    let (store, own, limits) = (store().await, clusters(&[1]), ReadLimits::default());
    let messages = [
        samples(1, "up job=node zone=a", &[(1, 1.0)]),
        samples(1, "load job=dcgm gpu=0", &[(DAY_MS, 1.0)]),
        samples(2, "hidden job=other secret=1", &[(1, 1.0)]),
    ];
    store.insert_and_flush(&messages).await.unwrap();

    let names = async |search| store.label_names(&own, &search, &limits).await.unwrap();
    let values =
        async |name, search| store.label_values(&own, name, &search, &limits).await.unwrap();
    let (node, either) = ([matchers("job=~[n]ode")], [matchers("up"), matchers("gpu=0")]);
    assert_eq!(names(search(&[])).await, ["__name__", "gpu", "job", "zone"]);
    assert_eq!(names(search(&node)).await, ["__name__", "job", "zone"]);
    assert_eq!(values("__name__", search(&[])).await, ["load", "up"]);
    assert_eq!(values("job", search(&either)).await, ["dcgm", "node"]);
    assert_eq!(values("gpu", search(&node)).await, [""; 0]);
    let today = SeriesSearch { start_ms: yesterday_ms() + DAY_MS, ..search(&[]) };
    assert_eq!(values("job", today).await, ["dcgm"]);
    assert_eq!(store.label_names(&clusters(&[]), &search(&[]), &limits).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn windows_thin_a_read_and_only_what_is_returned_counts_against_the_limits() {
    let points: Vec<_> = (1..=300).map(|time_ms| (time_ms, time_ms as f64)).collect();
    let gone = samples(1, "x pod=gone", &[(5000, 1.0)]);
    let stores = from_head_and_clickhouse(&[&[samples(1, "x", &points), gone]]).await;

    let (x, own) = (matchers("x"), clusters(&[1]));
    let limits = ReadLimits { series: 1, samples: 6, ..ReadLimits::default() };
    for store in &stores {
        let times = async |windows, end_ms| {
            let selection = Selection { windows, ..between(&x, 0, end_ms) };
            let series = store.select(&own, &selection, &limits).await?;
            Ok(Vec::from_iter(series[0].samples.iter().map(|s| s.time_ms - yesterday_ms())))
        };
        let windows = |width_ms, last_only| Some(Windows { step_ms: 100, width_ms, last_only });
        assert_eq!(times(windows(2, false), 250).await, Ok(vec![49, 50, 149, 150, 249, 250]));
        assert_eq!(times(windows(500, true), 350).await, Ok(vec![50, 150, 250, 300]));
        assert_eq!(times(None, 250).await, Err(Error::TooManySamples(6)));
        assert_eq!(times(windows(1, true), 5000).await, Err(Error::TooManySeries(1)));
    }
}

#[tokio::test]
async fn more_series_than_fit_in_one_statement_are_all_read() {
    let store = store().await;
    let messages: Vec<_> =
        (0..3500).map(|n| samples(1, &format!("x n={n}"), &[(1, 1.0)])).collect();
    store.insert_and_flush(&messages).await.unwrap();
    assert_eq!(select(&store, &[1], between(&matchers("x"), 0, 9)).await.len(), 3500);
}

#[tokio::test]
async fn histograms_come_back_once_and_beat_a_stale_marker() {
    let points = vec![(10, histogram(3, &[(-2, 1.0), (7, 2.5)])), (20, histogram(3, &[(7, 4.0)]))];
    let messages = [
        histograms("h", false, points.clone()),
        samples(1, "h", &[(20, STALE_MARKER), (30, STALE_MARKER)]),
    ];
    let stores = from_head_and_clickhouse(&[&messages, &messages]).await;

    let points: Vec<_> = points.into_iter().map(|(ms, h)| (yesterday_ms() + ms, h)).collect();
    for store in &stores {
        let h = matchers("h");
        let series = store
            .select(&clusters(&[1]), &between(&h, 0, 99), &ReadLimits::default())
            .await
            .unwrap();
        assert_eq!(series[0].histograms, points);
        assert_eq!(
            select(store, &[1], between(&h, 0, 99)).await,
            [expected("h", &[(30, STALE_MARKER)])]
        );
    }
}

#[tokio::test]
async fn deltas_read_as_totals_whatever_the_range_and_however_often_they_were_sent() {
    let mut messages = vec![
        samples(1, "c n=1", &[(-DAY_MS, 5.0), (10, 3.0), (20, STALE_MARKER), (30, 1.0)]),
        samples(1, "c n=2", &[(10, 7.0)]),
    ];
    for series in messages.iter_mut().flat_map(|m| &mut m.metrics.as_mut().unwrap().series) {
        series.delta = true;
    }
    let fine = histogram(1, &[(0, 1.0), (1, 1.0), (2, 1.0), (3, 1.0)]);
    messages.push(histograms("h", true, vec![(10, fine), (20, histogram(0, &[(1, 4.0)]))]));
    let stores = from_head_and_clickhouse(&[&messages, &messages]).await;

    for store in &stores {
        let totals = [
            expected("c n=1", &[(10, 8.0), (20, STALE_MARKER), (30, 9.0)]),
            expected("c n=2", &[(10, 7.0)]),
        ];
        assert_eq!(select(store, &[1], between(&matchers("c"), 0, 99)).await, totals);
        let h = matchers("h");
        let series = store
            .select(&clusters(&[1]), &between(&h, 15, 99), &ReadLimits::default())
            .await
            .unwrap();
        let total = histogram(0, &[(0, 1.0), (1, 6.0), (2, 1.0)]);
        assert_eq!(series[0].histograms, [(yesterday_ms() + 20, total)]);
    }
}

#[tokio::test]
async fn exemplars_and_metadata_come_back_once_and_only_to_their_cluster() {
    let (store, limits) = (store().await, ReadLimits::default());
    let mut message = samples(1, "x", &[(1, 1.0)]);
    let metrics = message.metrics.as_mut().unwrap();
    let exemplar = |trace: &str| Exemplar {
        series: metrics.series[0].series.clone(),
        time_ms: yesterday_ms(),
        value: 0.5,
        labels: [("trace_id".to_owned(), trace.to_owned())].into(),
    };
    let exemplars = vec![exemplar("a"), exemplar("b")];
    let metadata = ["x", "y"].map(|metric| Metadata {
        metric: metric.into(),
        kind: "gauge".into(),
        help: "Some help.".into(),
        unit: String::new(),
    });
    (metrics.exemplars, metrics.metadata) = (exemplars.clone(), metadata.to_vec());
    for _ in 0..2 {
        store.insert_and_flush(std::slice::from_ref(&message)).await.unwrap();
    }

    let (own, other, x) = (clusters(&[1]), clusters(&[2]), [matchers("x")]);
    assert_eq!(
        store.exemplars(&own, &search(&x), &limits).await.unwrap(),
        [(labels("x"), exemplars)]
    );
    assert_eq!(store.metadata(&own, None, &limits).await.unwrap(), metadata);
    assert_eq!(store.metadata(&own, Some("y"), &limits).await.unwrap(), metadata[1..]);
    assert_eq!(store.exemplars(&other, &search(&x), &limits).await.unwrap(), []);
    assert_eq!(store.metadata(&other, None, &limits).await.unwrap(), []);
}

#[tokio::test]
async fn two_clusters_with_one_series_id_keep_their_own_samples() {
    let (own, mut other) =
        (samples(1, "x cluster=c1", &[(1, 1.0)]), samples(2, "x cluster=c2", &[(2, 2.0)]));
    let (id, metrics) =
        (own.metrics.as_ref().unwrap().sample_series.clone(), other.metrics.as_mut().unwrap());
    (metrics.series[0].series, metrics.sample_series) = (id.clone(), id);
    for store in from_head_and_clickhouse(&[&[own, other]]).await {
        let both = [expected("x cluster=c1", &[(1, 1.0)]), expected("x cluster=c2", &[(2, 2.0)])];
        assert_eq!(select(&store, &[1, 2], between(&matchers("x"), 0, 9)).await, both);
        assert_eq!(select(&store, &[2], between(&matchers("x"), 0, 9)).await, both[1..]);
    }
}

#[tokio::test]
async fn a_deltas_total_takes_earlier_days_from_their_rollups() {
    let delta = |points: &[(i64, f64)]| {
        let mut message = samples(1, "c", points);
        message.metrics.as_mut().unwrap().series.iter_mut().for_each(|series| series.delta = true);
        message
    };
    let (store, c) = (store().await, matchers("c"));
    store
        .insert_and_flush(&[delta(&[(-2 * DAY_MS, 5.0), (-DAY_MS, 2.0), (10, 1.0)])])
        .await
        .unwrap();
    for day in store.pending_rollups(now_ms()).await.unwrap() {
        store.roll_up(&day).await.unwrap();
    }
    // Were those days' samples read, the total would now lack them.
    let earlier = format!("DELETE FROM chunks WHERE first_ms < {}", yesterday_ms());
    store.inserting().query_raw(&earlier).execute().await.unwrap();
    assert_eq!(select(&store, &[1], between(&c, 0, 99)).await, [expected("c", &[(10, 8.0)])]);
}
