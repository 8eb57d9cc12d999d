use super::*;

fn send(resource: Value, metrics: Value) -> Outcome {
    let resource = json!({"attributes": pairs(resource)});
    Rig::new().json(Signal::Metrics, &json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]}))
}

#[test]
fn the_specifications_example_is_stored_whole() {
    let Some((rig, request)) = example("metrics") else { return };
    let outcome = rig.json(Signal::Metrics, &request);
    let lines: Vec<_> = outcome
        .lines()
        .iter()
        .map(|line| line.replace(" job=my.service", "").replace("=some value", ""))
        .collect();
    let expected = [
        "my_counter_total my_counter_attr 5",
        "my_gauge_ratio my_gauge_attr 10",
        "my_histogram_bucket le=1 my_histogram_attr 1",
        "my_histogram_bucket le=+Inf my_histogram_attr 2",
        "my_histogram_sum my_histogram_attr 2",
        "my_histogram_count my_histogram_attr 2",
    ];
    assert_eq!(lines, expected);
    let histogram = outcome.metrics().histograms.remove(0).histogram.unwrap();
    assert_eq!(
        (histogram.count, histogram.zero_count, histogram.positive_indexes),
        (3.0, 1.0, vec![3])
    );
    assert_eq!(outcome.refused(), []);
}

/// Pitfalls: `"asInt":"7"` lost; an empty metric or a NaN fails the batch; a unit or a label leaks to the next.
#[test]
fn each_metric_and_point_stands_by_itself() {
    let outcome = send(
        json!({}),
        json!([
            {"name": "wait", "unit": "s", "gauge": {"dataPoints": [
                {"asInt": "7", "attributes": pairs(json!({"gpu.id": 0, "gpu_id": "b", "2nd": true}))},
                {"asDouble": "NaN"},
                {"attributes": []},
                {"asDouble": 0.1, "timeUnixNano": "1"},
            ]}},
            {"name": "empty", "sum": {"dataPoints": []}},
            {"name": "shapeless"},
            {"name": "queue", "gauge": {"dataPoints": [{"asInt": -3}, {"flags": 1}]}},
            {"name": "", "gauge": {"dataPoints": [{"asInt": 1}]}},
        ]),
    );
    assert_eq!(
        outcome.lines(),
        ["wait_seconds gpu_id=0;b key_2nd=true 7", "wait_seconds NaN", "queue -3", "queue NaN"]
    );
    let stale: Vec<_> =
        outcome.samples().iter().map(|(_, sample)| model::is_stale(sample.value)).collect();
    assert_eq!(stale, [false, false, false, true]);
    assert_eq!(
        outcome.refused(),
        [
            (RefusalReason::Malformed, 1),
            (RefusalReason::InvalidLabels, 1),
            (RefusalReason::TooOld, 1)
        ]
    );
}

/// Pitfall: a delta counter refused.
#[test]
fn deltas_are_marked_and_stored_as_sent() {
    let sum = |name, temporality| {
        let data = json!({"aggregationTemporality": temporality, "isMonotonic": true, "dataPoints": [{"asInt": 2}]});
        json!({"name": name, "description": "Jobs.", "sum": data})
    };
    let outcome = send(json!({}), json!([sum("new", 1), sum("all", 2)]));
    assert_eq!(outcome.lines(), ["new_total 2", "all_total 2"]);
    let metrics = outcome.metrics();
    assert_eq!(metrics.series.iter().map(|series| series.delta).collect::<Vec<_>>(), [true, false]);
    assert_eq!(
        [&metrics.metadata[0].metric, &metrics.metadata[0].kind, &metrics.metadata[0].help],
        ["new_total", "counter", "Jobs."]
    );
}

#[test]
fn the_service_names_job_and_instance_and_the_rest_of_the_resource_is_target_info() {
    let resource = json!({
        "customer": "acme-1", "service.namespace": "ml", "service.name": "api", "service.instance.id": "i", "host.name": "n",
    });
    let point = json!({"asInt": 1, "attributes": pairs(json!({"job": "own", "customer": "shop"}))});
    let outcome = send(resource, json!([{"name": "up", "gauge": {"dataPoints": [point]}}]));
    let expected = [
        "up exported_customer=shop exported_job=own instance=i job=ml/api 1",
        "target_info host_name=n instance=i job=ml/api 1",
    ];
    assert_eq!(outcome.lines(), expected);
}

#[test]
fn histograms_and_summaries_become_prometheus_series_with_their_exemplars() {
    let exemplar = json!({"asDouble": 0.7, "traceId": "AB".repeat(16), "filteredAttributes": pairs(json!({"user.id": 1}))});
    let outcome = send(
        json!({}),
        json!([
            {"name": "h", "histogram": {"dataPoints": [
                {"count": "6", "sum": 9, "explicitBounds": [0.5, 1], "bucketCounts": ["1", 2, 3], "exemplars": [exemplar]},
                {"count": 1, "explicitBounds": [1, 2], "bucketCounts": [1]},
            ]}},
            {"name": "s", "summary": {"dataPoints": [{"count": 2, "sum": 3, "quantileValues": [{"quantile": 0.99, "value": 2}]}]}},
            {"name": "e", "exponentialHistogram": {"dataPoints": [
                {"count": 7, "scale": 10, "positive": {"offset": -1, "bucketCounts": [1, 2, 0, 0, 1, 3]}},
            ]}},
        ]),
    );
    let expected = "h_bucket le=0.5 1, h_bucket le=1 3, h_bucket le=+Inf 6, h_sum 9, h_count 6, s quantile=0.99 2, s_sum 3, s_count 2";
    assert_eq!(outcome.lines().join(", "), expected);
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 1)]);
    let mut metrics = outcome.metrics();
    assert_eq!(metrics.exemplars[0].series, metrics.series[1].series);
    assert_eq!(
        metrics.exemplars[0].labels,
        map([("trace_id", &"ab".repeat(16)), ("user_id", "1")])
    );
    let merged = metrics.histograms.remove(0).histogram.unwrap();
    assert_eq!(
        (merged.schema, merged.positive_indexes, merged.positive_counts),
        (8, vec![0, 1, 2], vec![1.0, 3.0, 3.0])
    );
}
