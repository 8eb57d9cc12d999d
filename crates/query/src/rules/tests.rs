//! Against a real ClickHouse.

use model::time::{HOUR_MS, day_of, now_ms};
use model::wire::{Metrics, Telemetry};
use model::{Cluster, ClusterSpec, Customer, Fleet, Labels, Sample, Scope, SeriesId};
use telemetry_store::Store;

use super::*;
use crate::QueryLimits;

/// For each cluster, its number of series and how far it is behind.
const CLUSTERS: [(usize, i64); 5] = [(1, 0), (2, 20_000), (100, 40_000), (3, HOUR_MS), (4, 0)];
const SAMPLES: i64 = 120;
const RULES: &str = "groups: [{name: g, rules: [
  {record: samples, expr: 'sum(count_over_time(x[2h]))'},
  {record: growth, expr: 'max(x) - max(x offset 10m)'},
  {alert: Gone, expr: absent(x)},
  {alert: Always, expr: vector(1)}]}]";

fn fleet() -> ClusterSet {
    let cluster = |index| {
        let spec: ClusterSpec =
            serde_json::from_value(serde_json::json!({"id": format!("c{index}")})).unwrap();
        Cluster { key: ClusterKey(index), customer: Customer::new(spec.id.clone().into()), spec }
    };
    Fleet::new(Vec::new(), (0..CLUSTERS.len() as u32).map(cluster).collect(), Default::default())
        .within(&Scope::Fleet)
}

async fn fill(store: &Store, now_ms: i64) {
    for (cluster, (count, lag_ms)) in fleet().iter().zip(CLUSTERS) {
        let mut metrics = Metrics::default();
        for index in 0..count {
            let labels = Labels::new([
                ("__name__", "x"),
                ("cluster", cluster.id().as_str()),
                ("n", &index.to_string()),
            ]);
            let id = SeriesId::of(cluster.key, &labels);
            for minute in 0..SAMPLES {
                let time_ms = now_ms - lag_ms - minute * MINUTE_MS;
                metrics.register_series(id, &labels, day_of(time_ms), false);
                metrics.push_sample(id, Sample { time_ms, value: -(minute as f64) });
            }
        }
        metrics.series.dedup();
        let (cluster_key, metrics) = (cluster.key.0, Some(metrics));
        store
            .insert_and_flush(&[Telemetry {
                cluster_key,
                retention_days: 30,
                metrics,
                ..Default::default()
            }])
            .await
            .unwrap();
    }
}

/// The turns come back in order of cluster.
async fn evaluate(store: &Store, limits: QueryLimits, clock_ms: i64) -> GroupRound {
    let round = round_of(RULES, clock_ms);
    let mut round = Querier::new(store.clone(), limits).evaluate_rules(round).await.unwrap();
    round.evaluations.sort_by_key(|evaluation| evaluation.evaluator.key());
    round
}

fn round_of(rules: &str, clock_ms: i64) -> GroupRound {
    let (file, clusters) = (Arc::new(RuleFile::parse(rules).unwrap()), fleet());
    let evaluations =
        clusters.iter().zip(CLUSTERS).map(|(cluster, (_, lag_ms))| ClusterEvaluation {
            evaluator: Evaluator::new("file", &file, Some(cluster.clone()), ""),
            newest_ms: [(Signal::Metrics, clock_ms - lag_ms)].into(),
            metric_names: None,
        });
    GroupRound {
        evaluations: evaluations.collect(),
        file,
        group: 0,
        clock_ms,
        clusters,
        left_out: BTreeSet::new(),
        time_limit: None,
        outage: None,
    }
}

fn fired(evaluation: &ClusterEvaluation) -> Vec<&str> {
    evaluation
        .evaluator
        .output
        .alerts
        .iter()
        .filter_map(|alert| alert.labels.get("alertname"))
        .collect()
}

fn errors(evaluation: &ClusterEvaluation) -> Vec<&str> {
    evaluation
        .evaluator
        .states
        .values()
        .flat_map(|group| group.values())
        .filter_map(|state| state.error.as_deref())
        .collect()
}

#[tokio::test]
async fn clusters_that_share_reads_each_get_their_own_samples_whatever_the_limits() {
    let (store, now_ms, ample) = (
        Store::connect(&embedded_clickhouse::testing::database_url()).unwrap(),
        now_ms(),
        QueryLimits::default(),
    );
    // Without its tables, the store is unavailable.
    let round = evaluate(&store, ample, now_ms).await;
    assert!(round.outage.is_some());
    assert!(
        round
            .evaluations
            .iter()
            .all(|evaluation| fired(evaluation) == ["Always"] && errors(evaluation).is_empty())
    );

    store.migrate().await.unwrap();
    fill(&store, now_ms).await;
    // In little memory, the third cluster's samples cannot be held at once.
    for limits in [ample, QueryLimits { memory_bytes: 256 << 10, ..ample }] {
        for (evaluation, (count, _)) in
            evaluate(&store, limits, now_ms).await.evaluations.iter().zip(CLUSTERS)
        {
            let values: Vec<_> = evaluation
                .evaluator
                .output
                .series
                .iter()
                .map(|series| series.samples[0].value)
                .collect();
            assert_eq!(
                values,
                [(count as i64 * SAMPLES) as f64, 10.0, 1.0],
                "{:?}",
                errors(evaluation)
            );
            assert_eq!(fired(evaluation), ["Always"]);
        }
    }

    let round = evaluate(&store, QueryLimits { series: 50, ..ample }, now_ms).await;
    assert_eq!(
        round.evaluations.iter().map(|evaluation| errors(evaluation).len()).collect::<Vec<_>>(),
        [0, 0, 3, 0, 0]
    );
    let round = evaluate(&store, QueryLimits { timeout: Duration::ZERO, ..ample }, now_ms).await;
    for evaluation in &round.evaluations {
        assert!(
            errors(evaluation).iter().any(|error| error.contains("ran out of time")),
            "{:?}",
            errors(evaluation)
        );
        assert!(!fired(evaluation).contains(&"Gone"));
    }
    let round = GroupRound { time_limit: Some(Duration::ZERO), ..round_of(RULES, now_ms) };
    let round = Querier::new(store, ample).evaluate_rules(round).await.unwrap();
    assert!(round.evaluations.iter().all(|evaluation| errors(evaluation).len() == 4));
}

#[tokio::test]
async fn a_metric_that_an_old_list_lacks_is_still_read() {
    let (store, now_ms) =
        (Store::connect(&embedded_clickhouse::testing::database_url()).unwrap(), now_ms());
    store.migrate().await.unwrap();
    fill(&store, now_ms).await;
    let rules = "groups: [{name: g, rules: [{alert: NoX, expr: absent(x)}, {alert: NoY, expr: absent(y)}]}]";
    let mut round = round_of(rules, now_ms);
    round
        .evaluations
        .iter_mut()
        .for_each(|evaluation| evaluation.metric_names = Some(Arc::default()));

    let querier = Querier::new(store, QueryLimits::default());
    assert_eq!(Vec::from_iter(querier.absent_metrics(&round).await), ["y"]);
    for evaluation in &querier.evaluate_rules(round).await.unwrap().evaluations {
        assert_eq!(fired(evaluation), ["NoY"]);
    }
}
