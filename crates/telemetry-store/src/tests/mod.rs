//! Tests against a real ClickHouse.

mod conversion;
mod metrics;
mod statements;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use model::memory::{QueryMemory, Reservation};
use model::time::{DAY_MS, day_of, now_ms};
use model::wire::{Metrics, Telemetry};
use model::{
    Cluster, ClusterKey, ClusterSet, ClusterSpec, Customer, Fleet, Labels, Matcher, Sample, Scope,
    SeriesId,
};
use tsdb::{Head, HeadAnswer, HeadQuery};

use crate::{Error, Heads, ReadLimits, Selection, Store};

/// A migrated database of the test's own.
pub async fn store() -> Store {
    let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    store.migrate().await.unwrap();
    store
}

/// Cluster `c1` has key 1 and customer `c1`, and so on.
pub fn clusters(keys: &[u32]) -> ClusterSet {
    let cluster = |&key: &u32| {
        let spec: ClusterSpec = serde_json::from_str(&format!(r#"{{"id": "c{key}"}}"#)).unwrap();
        Cluster { key: ClusterKey(key), customer: Customer::new(spec.id.clone().into()), spec }
    };
    Fleet::new(Vec::new(), keys.iter().map(cluster).collect(), Default::default())
        .within(&Scope::Fleet)
}

/// The start of yesterday, so that times after it are neither expired nor in the future.
pub fn yesterday_ms() -> i64 {
    static START_MS: std::sync::LazyLock<i64> =
        std::sync::LazyLock::new(|| i64::from(day_of(now_ms()) - 1) * DAY_MS);
    *START_MS
}

pub fn message(cluster_key: u32) -> Telemetry {
    Telemetry { cluster_key, received_ms: now_ms(), retention_days: 30, ..Default::default() }
}

/// From `up job=node`.
fn labels(text: &str) -> Labels {
    Labels::new(text.split(' ').map(|pair| pair.split_once('=').unwrap_or(("__name__", pair))))
}

/// From `up job=~no.*`.
fn matchers(text: &str) -> Vec<Matcher> {
    let matcher = |text: &str| {
        let split = |op: &'static str| {
            text.split_once(op).map(|(name, value)| (name.to_owned(), op, value.to_owned()))
        };
        let (name, op, value) = ["=~", "!~", "!=", "="].into_iter().find_map(split).unwrap_or((
            "__name__".into(),
            "=",
            text.into(),
        ));
        Matcher::new(&name, op.parse().unwrap(), &value).unwrap()
    };
    text.split(' ').map(matcher).collect()
}

/// One series' samples, at milliseconds after [`yesterday_ms`].
fn samples(cluster: u32, series: &str, points: &[(i64, f64)]) -> Telemetry {
    let (labels, mut metrics) = (labels(series), Metrics::default());
    let id = SeriesId::of(ClusterKey(cluster), &labels);
    for &(offset_ms, value) in points {
        let time_ms = yesterday_ms() + offset_ms;
        metrics.register_series(id, &labels, day_of(time_ms), false);
        metrics.push_sample(id, Sample { time_ms, value });
    }
    metrics.series.dedup();
    Telemetry { metrics: Some(metrics), ..message(cluster) }
}

fn between(matchers: &[Matcher], start_ms: i64, end_ms: i64) -> Selection<'_> {
    let (start_ms, end_ms) = (yesterday_ms() + start_ms, yesterday_ms() + end_ms);
    Selection { matchers, start_ms, end_ms, windows: None }
}

/// Each series' labels, and its points with their values as bits.
async fn select(
    store: &Store,
    keys: &[u32],
    selection: Selection<'_>,
) -> Vec<(Labels, Vec<(i64, u64)>)> {
    let series = store.select(&clusters(keys), &selection, &ReadLimits::default()).await.unwrap();
    let point = |sample: &Sample| (sample.time_ms - yesterday_ms(), sample.value.to_bits());
    series
        .into_iter()
        .map(|series| (series.labels, series.samples.iter().map(point).collect()))
        .collect()
}

fn expected(series: &str, points: &[(i64, f64)]) -> (Labels, Vec<(i64, u64)>) {
    (labels(series), points.iter().map(|(time_ms, value)| (*time_ms, value.to_bits())).collect())
}

struct OneHead(Head);

impl Heads for OneHead {
    fn query<'a>(
        &'a self,
        query: &'a HeadQuery,
        memory: &'a QueryMemory,
    ) -> BoxFuture<'a, Result<(HeadAnswer, Reservation), Error>> {
        let (mut answer, mut memory) = (HeadAnswer::default(), memory.reservation());
        self.0.query(query, &mut answer, &mut memory).unwrap();
        Box::pin(async { Ok((answer, memory)) })
    }
}

/// Two views of these batches: the first answers from a head, and the second from ClickHouse.
async fn from_head_and_clickhouse(batches: &[&[Telemetry]]) -> [Store; 2] {
    let (store, head) = (store().await, Head::default());
    head.finish_reload(0);
    for batch in batches {
        batch.iter().for_each(|message| head.append(message));
        store.insert_and_flush(batch).await.unwrap();
    }
    [store.clone().with_heads(Arc::new(OneHead(head))), store]
}
