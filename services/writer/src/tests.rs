use model::time::{day_of, now_ms};
use model::wire::Metrics;
use model::{
    Cluster, ClusterKey, ClusterSpec, Customer, Fleet, Labels, Matcher, Sample, Scope, SeriesId,
};
use telemetry_store::{ReadLimits, Selection};

use super::*;

struct Parts {
    bus: Bus,
    db: Db,
    directory: tempfile::TempDir,
}

impl Parts {
    async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let file = |name| {
            let path = directory.path().join(name);
            std::fs::File::create(&path).unwrap();
            path
        };
        let bus = Bus::open(&file("bus.db"), 1 << 30).await.unwrap();
        let db = Db::open(&format!("sqlite://{}", file("control.db").display())).await.unwrap();
        Self { bus, db, directory }
    }

    /// Runs a writer that is told to stop from the start.
    async fn drain_into(&self, store: &Store) {
        let stop = CancellationToken::new();
        stop.cancel();
        store.migrate().await.unwrap();
        Writer::new(&self.bus, store.clone(), self.db.clone())
            .run_partition(0, stop)
            .await
            .unwrap();
    }
}

fn sample(time_ms: i64, retention_days: u32) -> bus::Message {
    let (labels, mut metrics) = (Labels::new([("__name__", "up")]), Metrics::default());
    let id = SeriesId::of(ClusterKey(1), &labels);
    metrics.register_series(id, &labels, day_of(time_ms), false);
    metrics.push_sample(id, Sample { time_ms, value: 1.0 });
    (&Telemetry { cluster_key: 1, retention_days, metrics: Some(metrics), ..Default::default() })
        .into()
}

async fn stored_times(store: &Store) -> Vec<i64> {
    let spec: ClusterSpec = serde_json::from_str(r#"{"id": "a"}"#).unwrap();
    let cluster =
        Cluster { key: ClusterKey(1), customer: Customer::new(spec.id.clone().into()), spec };
    let clusters = Fleet::new(Vec::new(), vec![cluster], Default::default()).within(&Scope::Fleet);
    let matchers = [Matcher::equal("__name__", "up")];
    let all = Selection { matchers: &matchers, start_ms: 0, end_ms: i64::MAX, windows: None };
    let series = store.select(&clusters, &all, &ReadLimits::default()).await.unwrap();
    series.iter().flat_map(|series| &series.samples).map(|sample| sample.time_ms).collect()
}

#[tokio::test]
async fn a_message_that_can_never_be_stored_costs_only_itself() {
    let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    let (parts, now) = (Parts::new().await, now_ms());
    let messages =
        vec![sample(now, 30), sample(now + 1, 31), sample(now + 2, 7), sample(now + 3, 30)];
    parts.bus.publish(messages).await.unwrap();

    parts.drain_into(&store).await;
    assert_eq!(stored_times(&store).await, [now, now + 2, now + 3]);
    let mut consumer = parts.bus.consumer(Topic::Telemetry, 0).unwrap();
    assert!(consumer.next_batch(1, Duration::ZERO).await.unwrap().entries.is_empty());
    assert_eq!(parts.bus.dead_letters().unwrap().replay().await.unwrap(), 1);
    assert!(ingest_status::watermark::get(&parts.db).await.unwrap() >= now);
}

#[tokio::test]
async fn while_inserts_fail_neither_the_offset_nor_the_watermark_moves() {
    let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    let (parts, now) = (Parts::new().await, now_ms());
    parts.bus.publish(vec![sample(now, 30)]).await.unwrap();

    // Without its tables the store fails every insert.
    let (stop, (watermark, moved)) = (CancellationToken::new(), watch::channel(0));
    stop.cancel();
    let writer = Writer::new(&parts.bus, store.clone(), parts.db.clone());
    let consumer = parts.bus.consumer(Topic::Telemetry, 0).unwrap();
    assert!(writer.write(consumer, watermark, &stop).await.is_err());
    assert_eq!(*moved.borrow(), 0);

    parts.drain_into(&store).await;
    assert_eq!(stored_times(&store).await, [now]);
}

#[tokio::test]
async fn held_samples_move_the_watermark_and_stay_on_the_bus_until_they_are_on_disk() {
    let on_disk = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    on_disk.migrate().await.unwrap();
    let (parts, now) = (Parts::new().await, now_ms());
    parts.bus.publish(vec![sample(now, 30)]).await.unwrap();

    let holding = on_disk.clone().holding_samples(parts.directory.path().join("held"));
    let writer = Writer::new(&parts.bus, holding.clone(), parts.db.clone());
    let (stop, (watermark, mut moved)) = (CancellationToken::new(), watch::channel(0));
    let consumer = parts.bus.consumer(Topic::Telemetry, 0).unwrap();
    // Dropping the writer after its first batch is a crash.
    tokio::select! {
        _ = writer.write(consumer, watermark, &stop) => panic!("the writer stopped"),
        _ = moved.changed() => {}
    }
    assert_eq!(stored_times(&holding).await, [now]);
    assert!(stored_times(&on_disk).await.is_empty());

    parts.drain_into(&on_disk.clone().holding_samples(parts.directory.path().join("held"))).await;
    assert_eq!(stored_times(&on_disk).await, [now]);
}
