use std::time::{Duration, Instant};

use model::wire::{Event, LogRecord, LogStream, Span};

use super::*;

const ENDLESS: &str = "SELECT count() FROM system.numbers WHERE NOT ignore(sleep(0.01))";

async fn count(store: &Store, from: &str) -> u64 {
    store
        .servers
        .current()
        .query_raw(&format!("SELECT count() FROM {from}"))
        .fetch_one()
        .await
        .unwrap()
}

async fn until_count(store: &Store, from: &str, wanted: u64) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while count(store, from).await != wanted {
        assert!(Instant::now() < deadline, "{from} never had {wanted} rows");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn records(retention_days: u32, time_ms: i64) -> Telemetry {
    let time_ns = time_ms * 1_000_000;
    let records = vec![LogRecord { id: 1, time_ns, body: "a line".into(), ..Default::default() }];
    Telemetry {
        retention_days,
        logs: vec![LogStream {
            labels: labels("pod=a").encoded().into(),
            records,
            ..Default::default()
        }],
        events: vec![Event { uid: "u".into(), time_ns, ..Default::default() }],
        spans: vec![Span { trace_id: vec![0xff; 16], start_ns: time_ns, ..Default::default() }],
        ..samples(1, "x", &[(time_ms - yesterday_ms(), 1.0)])
    }
}

#[tokio::test]
async fn migrating_twice_is_harmless_and_a_newer_schema_is_refused() {
    let store = store().await;
    store.insert_and_flush(&[samples(1, "x", &[(1, 1.0)])]).await.unwrap();
    store.migrate().await.unwrap();
    assert_eq!(count(&store, "chunks").await, 1);
    store.inserting().query_raw("INSERT INTO migrations VALUES (999)").execute().await.unwrap();
    assert!(matches!(store.migrate().await, Err(Error::NewerSchema { found: 999, .. })));
}

#[tokio::test]
async fn every_table_drops_a_day_once_its_retention_class_has_passed() {
    let store = store().await;
    let (old_ms, young_ms) = (now_ms() - 9 * DAY_MS, now_ms() - 6 * DAY_MS);
    store
        .insert_and_flush(&[records(7, old_ms), records(7, young_ms), records(30, old_ms)])
        .await
        .unwrap();
    for table in ["series", "chunks", "events", "spans"] {
        until_count(&store, table, 2).await;
    }
    // Each event is a line too, in a stream of its own.
    for table in ["log_streams", "logs"] {
        until_count(&store, table, 4).await;
    }
}

#[tokio::test]
async fn a_message_that_can_never_be_stored_is_told_from_an_outage() {
    let store = store().await;
    assert!(matches!(store.insert(&[records(8, now_ms())]).await, Err(Error::BadValue(_))));
    assert!(Head::check(&records(7, -1)).is_err());
    let unmigrated = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
    assert!(matches!(unmigrated.insert(&[records(7, now_ms())]).await, Err(Error::Unavailable(_))));
}

#[tokio::test]
async fn a_read_ends_at_its_limits_of_time_and_memory() {
    let store = store().await;
    let limits = ReadLimits { timeout: Duration::from_millis(100), ..ReadLimits::default() };
    assert_eq!(
        store.read(ENDLESS, &limits).execute().await.map_err(Error::from),
        Err(Error::Timeout)
    );
    let limits = ReadLimits { memory_bytes: 1 << 20, ..ReadLimits::default() };
    let hungry = store.read("SELECT length(groupArray(number)) FROM numbers(10000000)", &limits);
    assert_eq!(hungry.execute().await.map_err(Error::from), Err(Error::TooMuchMemory));
}

#[tokio::test]
async fn dropping_a_read_ends_its_query_in_clickhouse() {
    let store = store().await;
    let limits = ReadLimits { timeout: Duration::from_secs(600), ..ReadLimits::default() };
    let read =
        tokio::spawn(store.read(ENDLESS, &limits).with_setting("query_id", "dropped").execute());
    let running = "system.processes WHERE query_id = 'dropped'";
    until_count(&store, running, 1).await;
    read.abort();
    until_count(&store, running, 0).await;
}

#[tokio::test]
async fn the_engine_serves_nobody_without_the_password() {
    let mut url = url::Url::parse(&embedded_clickhouse::testing::database_url()).unwrap();
    url.set_password(Some("wrong")).unwrap();
    let refusal = Store::connect(url.as_str()).unwrap().migrate().await.unwrap_err();
    assert!(refusal.to_string().contains("Authentication failed"), "{refusal}");
    url.set_password(None).unwrap();
    for user in ["default", ""] {
        url.set_username(user).unwrap();
        let refusal = Store::connect(url.as_str()).unwrap().migrate().await.unwrap_err();
        assert!(refusal.to_string().contains("There is no handle"), "{refusal}");
    }
}
