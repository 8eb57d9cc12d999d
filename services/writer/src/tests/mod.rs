//! Writers on a real bus, control database and ClickHouse.

mod fairness;
mod property;

use model::time::day_of;
use model::wire::{Metrics, Telemetry};
use model::{
    Cluster, ClusterSet, ClusterSpec, Customer, Fleet, Labels, Matcher, Sample, Scope, SeriesId,
};
use telemetry_store::{ReadLimits, Selection};

use super::*;

struct Parts {
    bus: Bus,
    db: Db,
    _directory: tempfile::TempDir,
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
        Self { bus, db, _directory: directory }
    }

    async fn drain_into(&self, store: &Store) -> Result<(), GaveUp> {
        Writer::new(
            &self.bus,
            store.clone(),
            self.db.clone(),
            LocalHeads::new(String::new()),
            1 << 30,
        )
        .drain()
        .await
    }
}

async fn new_store() -> Store {
    let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    store.migrate().await.unwrap();
    store
}

fn clusters(keys: &[u32]) -> ClusterSet {
    let cluster = |&key: &u32| {
        let spec: ClusterSpec = serde_json::from_str(&format!(r#"{{"id": "c{key}"}}"#)).unwrap();
        Cluster { key: ClusterKey(key), customer: Customer::new(spec.id.clone().into()), spec }
    };
    Fleet::new(Vec::new(), keys.iter().map(cluster).collect(), Default::default())
        .within(&Scope::Fleet)
}

fn sample(time_ms: i64, retention_days: u32, with_labels: bool) -> bus::Message {
    let (labels, mut metrics) = (Labels::new([("__name__", "up")]), Metrics::default());
    let id = SeriesId::of(ClusterKey(1), &labels);
    if with_labels {
        metrics.register_series(id, &labels, day_of(time_ms), false);
    }
    metrics.push_sample(id, Sample { time_ms, value: 1.0 });
    let received_ms = now_ms();
    (&Telemetry {
        cluster_key: 1,
        received_ms,
        retention_days,
        metrics: Some(metrics),
        ..Default::default()
    })
        .into()
}

async fn stored_times(store: &Store) -> Vec<i64> {
    let matchers = [Matcher::equal("__name__", "up")];
    let all = Selection { matchers: &matchers, start_ms: 0, end_ms: i64::MAX, windows: None };
    let series = store.select(&clusters(&[1]), &all, &ReadLimits::default()).await.unwrap();
    series.iter().flat_map(|series| &series.samples).map(|sample| sample.time_ms).collect()
}

#[tokio::test]
async fn a_message_that_can_never_be_stored_costs_only_itself_even_if_it_brought_the_labels() {
    let (store, parts, now) = (new_store().await, Parts::new().await, now_ms());
    let messages =
        vec![sample(now, 31, true), sample(now + 1, 30, false), sample(now + 2, 7, false)];
    parts.bus.publish(messages).await.unwrap();

    parts.drain_into(&store).await.unwrap();
    assert_eq!(stored_times(&store).await, [now + 1, now + 2]);
    let mut consumer = parts.bus.consumer(Topic::Telemetry, 0).unwrap();
    assert!(consumer.next_batch(1, Duration::ZERO).await.unwrap().entries.is_empty());
    assert_eq!(parts.bus.dead_letters().unwrap().replay().await.unwrap(), 1);
}

#[tokio::test]
async fn samples_stay_on_the_bus_while_clickhouse_is_down() {
    let (store, parts, now) = (new_store().await, Parts::new().await, now_ms());
    parts.bus.publish(vec![sample(now, 30, true)]).await.unwrap();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert!(parts.drain_into(&Store::connect(&format!("http://{closed}")).unwrap()).await.is_err());

    parts.drain_into(&store).await.unwrap();
    assert_eq!(stored_times(&store).await, [now]);
}

#[tokio::test]
async fn without_a_checkpoint_a_head_takes_its_labels_from_clickhouse() {
    let (store, now) = (new_store().await, now_ms());
    for (time_ms, with_labels) in [(now - model::time::DAY_MS, true), (now, false)] {
        let parts = Parts::new().await;
        parts.bus.publish(vec![sample(time_ms, 30, with_labels)]).await.unwrap();
        parts.drain_into(&store).await.unwrap();
    }
    let matchers = [Matcher::equal("__name__", "up")];
    let today = Selection { matchers: &matchers, start_ms: now, end_ms: now, windows: None };
    assert_eq!(
        store.select(&clusters(&[1]), &today, &ReadLimits::default()).await.unwrap().len(),
        1
    );
}

#[tokio::test]
async fn a_replay_brings_back_nothing_that_was_deleted() {
    let (store, parts, now) = (new_store().await, Parts::new().await, now_ms());
    let messages = Vec::from_iter((0..4).map(|step| sample(now + step, 30, true)));
    parts.bus.publish(messages.clone()).await.unwrap();
    parts.drain_into(&store).await.unwrap();

    let series = vec![SeriesId::of(ClusterKey(1), &Labels::new([("__name__", "up")]))];
    let (start_ms, end_ms, requested_ms) = (now + 1, now + 2, now_ms());
    let deletion = telemetry_store::Deletion { cluster: 1, series, start_ms, end_ms, requested_ms };
    let mut tx = parts.db.begin().await.unwrap();
    let id = deletions::record(&mut tx, &[deletion]).await.unwrap();
    tx.commit().await.unwrap();
    deletions::carry_out(&parts.db, &store, id, false).await.unwrap();
    assert_eq!(stored_times(&store).await, [now, now + 3]);

    parts.bus.publish([messages, vec![sample(now + 2, 30, true)]].concat()).await.unwrap();
    parts.drain_into(&store).await.unwrap();
    assert_eq!(stored_times(&store).await, [now, now + 2, now + 3]);
}
