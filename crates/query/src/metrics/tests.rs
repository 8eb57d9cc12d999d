//! Against a real ClickHouse.

use model::time::{DAY_MS, HOUR_MS, day_of, now_ms};
use model::wire::{Metrics, Telemetry};
use model::{Cluster, ClusterKey, ClusterSpec, Customer, Fleet, Sample, Scope, SeriesId};
use telemetry_store::Store;

use super::*;
use crate::QueryLimits;

const SERIES: usize = 100;
const HOURS: i64 = 29 * 24;
/// The stored samples alone are over four times this.
const LITTLE_MEMORY: usize = 256 << 10;

async fn month_of_samples() -> (Store, ClusterSet, i64) {
    let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    store.migrate().await.unwrap();
    let (key, end_ms, mut metrics) = (ClusterKey(1), now_ms(), Metrics::default());
    for index in 0..SERIES as i64 {
        let (gpu, node) = ((index % 10).to_string(), (index / 10).to_string());
        let labels = Labels::new([("__name__", "energy_total"), ("gpu", &gpu), ("node", &node)]);
        let id = SeriesId::of(key, &labels);
        for hour in 0..HOURS {
            let time_ms = end_ms - (HOURS - 1 - hour) * HOUR_MS;
            metrics.register_series(id, &labels, day_of(time_ms), false);
            metrics.push_sample(id, Sample { time_ms, value: ((index + 1) * (hour % 100)) as f64 });
        }
    }
    metrics.series.dedup();
    let (metrics, received_ms) = (Some(metrics), end_ms);
    let message = Telemetry {
        cluster_key: 1,
        received_ms,
        retention_days: 30,
        metrics,
        ..Default::default()
    };
    store.insert_and_flush(&[message]).await.unwrap();
    let spec: ClusterSpec = serde_json::from_str(r#"{"id": "a"}"#).unwrap();
    let cluster = Cluster { key, customer: Customer::new(spec.id.clone().into()), spec };
    (store, Fleet::new(Vec::new(), vec![cluster], Default::default()).within(&Scope::Fleet), end_ms)
}

#[tokio::test]
async fn a_month_is_answered_alike_in_little_memory_and_refused_past_each_limit() {
    let (store, clusters, end_ms) = month_of_samples().await;
    let ask = async |limits: QueryLimits, text: &str, steps: Steps| {
        Querier::new(store.clone(), limits).promql(&clusters, text, steps, |outcome| outcome).await
    };
    let ample = QueryLimits::default();
    let little = QueryLimits { memory_bytes: LITTLE_MEMORY, ..ample };
    let month = Steps::range(end_ms - 28 * DAY_MS, end_ms, 3 * HOUR_MS).unwrap();
    for (text, steps) in [
        ("max by (node) (rate(energy_total[3h]))", month),
        ("sum(energy_total) - sum(energy_total @ start())", month),
        ("sum(count_over_time(energy_total[30d]))", Steps::instant(end_ms)),
    ] {
        let whole = ask(ample, text, steps).await.unwrap();
        let (Value::Matrix(series) | Value::Vector(series)) = &whole.value else {
            panic!("{whole:?}")
        };
        assert_eq!(series[0].samples.len(), steps.count(), "{text}");
        assert_eq!(ask(little, text, steps).await.unwrap(), whole, "{text}");
    }

    for (limits, text, cause) in [
        (little, "energy_total", "more than 262144 bytes of memory"),
        (QueryLimits { series: SERIES - 1, ..ample }, "sum(energy_total)", "more than 99 series"),
        (
            QueryLimits { samples: 5000, ..ample },
            "sum(rate(energy_total[3h]))",
            "more than 5000 samples",
        ),
    ] {
        let error = ask(limits, text, month).await.unwrap_err();
        assert!(matches!(&error, Error::Execution(message) if message.contains(cause)), "{error}");
    }
}

#[tokio::test]
async fn a_customer_with_a_full_queue_is_refused_at_once_and_others_are_not() {
    let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    let querier =
        Querier::new(store, QueryLimits { concurrency_per_customer: 1, ..QueryLimits::default() });
    let busy = Scope::Customer("a".parse().unwrap());
    let stuck = (0..65).map(|_| querier.run(&busy, std::future::pending::<Result<(), Error>>()));
    let mut stuck: Vec<_> = stuck.map(Box::pin).collect();
    for query in &mut stuck {
        assert!(futures_util::FutureExt::now_or_never(query).is_none());
    }
    assert_eq!(querier.run(&busy, async { Ok(()) }).await, Err(Error::Busy(65)));
    assert_eq!(querier.run(&Scope::Fleet, async { Ok(()) }).await, Ok(()));
    drop(stuck);
    assert_eq!(querier.run(&busy, async { Ok(()) }).await, Ok(()));
}

#[tokio::test]
async fn two_customers_that_fill_every_slot_keep_out_neither_staff_nor_a_third() {
    use futures_util::FutureExt;

    let querier =
        Querier::new(Store::connect("http://127.0.0.1:1").unwrap(), QueryLimits::default());
    let [a, b, c] = ["a", "b", "c"].map(|id| Scope::Customer(id.parse().unwrap()));
    let slow = |scope| Box::pin(querier.run(scope, std::future::pending::<Result<(), Error>>()));
    let mut stuck = Vec::from_iter([&a, &b].repeat(12).into_iter().map(slow));
    assert!(stuck.iter_mut().all(|query| query.now_or_never().is_none()));
    for scope in [&Scope::Fleet, &c] {
        assert_eq!(querier.run(scope, async { Ok(()) }).now_or_never(), Some(Ok(())));
    }

    let mut first = slow(&c);
    assert!((&mut first).now_or_never().is_none());
    assert_eq!(querier.run(&c, async { Ok(()) }).now_or_never(), None);
}
