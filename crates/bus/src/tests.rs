use std::time::Duration;

use model::wire::{FaultSignals, KernelLine, Telemetry};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use super::*;

fn telemetry(number: i64) -> Message {
    (&Telemetry { cluster_key: 7, received_ms: number, ..Default::default() }).into()
}

fn signals(number: i64) -> Message {
    (&FaultSignals { cluster_key: 7, received_ms: number, ..Default::default() }).into()
}

async fn waiting(consumer: &mut Consumer) -> Vec<Entry> {
    consumer.next_batch(usize::MAX, Duration::ZERO).await.unwrap().entries
}

fn numbers(entries: &[Entry]) -> Vec<i64> {
    entries.iter().map(|entry| entry.decode::<Telemetry>().unwrap().received_ms).collect()
}

#[tokio::test]
async fn what_is_not_committed_comes_again_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("bus.db");
    let bus = Bus::open(&path, 1 << 20).await.unwrap();
    bus.publish(vec![telemetry(1), telemetry(2), signals(9), telemetry(3)]).await.unwrap();
    let mut consumer = bus.consumer(Topic::Telemetry, 0).unwrap();
    let entries = waiting(&mut consumer).await;
    assert_eq!(numbers(&entries), [1, 2, 3]);
    assert!(waiting(&mut consumer).await.is_empty());
    consumer.commit(entries[0].offset).await.unwrap();
    drop((bus, consumer));

    let bus = Bus::open(&path, 1 << 20).await.unwrap();
    let mut consumer = bus.consumer(Topic::Telemetry, 0).unwrap();
    assert_eq!(numbers(&waiting(&mut consumer).await), [2, 3]);
    consumer.commit(entries[2].offset).await.unwrap();
    bus.publish(vec![telemetry(4)]).await.unwrap();
    assert!(waiting(&mut consumer).await[0].offset > entries[2].offset);
    assert_eq!(waiting(&mut bus.consumer(Topic::Signals, 0).unwrap()).await.len(), 1);
}

#[tokio::test]
async fn a_full_telemetry_topic_refuses_but_lets_signals_through() {
    let dir = tempfile::tempdir().unwrap();
    let bus = Bus::open(&dir.path().join("bus.db"), 4).await.unwrap();
    bus.publish(vec![telemetry(1)]).await.unwrap();
    let refusal = bus.publish(vec![telemetry(2), signals(2)]).await.unwrap_err();
    assert!(matches!(refusal, BusError::Full { topic: "telemetry", .. }), "{refusal}");
    assert_eq!(waiting(&mut bus.consumer(Topic::Signals, 0).unwrap()).await.len(), 1);

    let mut consumer = bus.consumer(Topic::Telemetry, 0).unwrap();
    let entries = waiting(&mut consumer).await;
    assert_eq!(numbers(&entries), [1]);
    consumer.commit(entries[0].offset).await.unwrap();
    bus.publish(vec![telemetry(2)]).await.unwrap();
}

#[tokio::test]
async fn a_waiting_reader_gets_concurrent_publishes_once_each_in_bounded_batches() {
    let dir = tempfile::tempdir().unwrap();
    let bus = Bus::open(&dir.path().join("bus.db"), 1 << 20).await.unwrap();
    let mut consumer = bus.consumer(Topic::Telemetry, 0).unwrap();
    for number in 1..=100 {
        let bus = bus.clone();
        tokio::spawn(async move { bus.publish(vec![telemetry(number)]).await.unwrap() });
    }
    let mut seen = Vec::new();
    while seen.len() < 100 {
        let batch = consumer.next_batch(40, Duration::from_secs(60)).await.unwrap();
        assert!(batch.entries.len() <= 10);
        seen.extend(numbers(&batch.entries));
    }
    seen.sort();
    assert_eq!(seen, Vec::from_iter(1..=100));
}

pub(crate) fn settings(brokers: &str) -> KafkaSettings {
    KafkaSettings {
        brokers: brokers.to_owned(),
        prefix: "test".into(),
        partitions: 3,
        replicas: None,
        max_message_bytes: 20_000,
        max_backlog_bytes: 1 << 30,
        properties: vec![("message.timeout.ms".into(), "4000".into())],
    }
}

async fn kafka() -> (MockCluster<'static, DefaultProducerContext>, Bus) {
    let cluster = MockCluster::new(1).unwrap();
    for (topic, partitions) in [("telemetry", 3), ("signals", 3), ("dead-letters", 1)] {
        cluster.create_topic(&format!("test.{topic}.v1"), partitions, 1).unwrap();
    }
    let bus = Bus::connect(settings(&cluster.bootstrap_servers())).await.unwrap();
    (cluster, bus)
}

/// All that has been acknowledged so far.
async fn acknowledged(consumer: &mut Consumer) -> Vec<Entry> {
    let (mut entries, asked_ms) = (Vec::new(), model::time::now_ms());
    for _ in 0..600 {
        let batch = consumer.next_batch(usize::MAX, Duration::from_millis(100)).await.unwrap();
        entries.extend(batch.entries);
        if batch.complete_until_ms > asked_ms {
            return entries;
        }
    }
    panic!("the reader never caught up");
}

#[tokio::test]
async fn kafka_spreads_telemetry_keeps_signals_in_order_and_resumes_after_the_commit() {
    let (_cluster, bus) = kafka().await;
    let line = |record_id| KernelLine { record_id, text: "x".repeat(1000), ..Default::default() };
    let storm = FaultSignals {
        cluster_key: 7,
        kernel_lines: (0..100).map(line).collect(),
        ..Default::default()
    };
    bus.publish((0..90).map(telemetry).chain([(&storm).into()]).collect()).await.unwrap();

    let pieces = acknowledged(&mut bus.consumer(Topic::Signals, 7 % 3).unwrap()).await;
    assert!(pieces.len() > 5 && pieces.iter().all(|piece| piece.cluster.0 == 7));
    let lines: Vec<_> = pieces
        .iter()
        .flat_map(|piece| piece.decode::<FaultSignals>().unwrap().kernel_lines)
        .collect();
    assert_eq!(lines, storm.kernel_lines);

    let mut consumer = bus.consumer(Topic::Telemetry, 1).unwrap();
    let entries = acknowledged(&mut consumer).await;
    assert!((2..80).contains(&entries.len()) && numbers(&entries).is_sorted());
    consumer.commit(entries[0].offset).await.unwrap();
    assert_eq!(
        numbers(&acknowledged(&mut bus.consumer(Topic::Telemetry, 1).unwrap()).await),
        numbers(&entries[1..])
    );
    let mut second = bus.consumer_from(Topic::Telemetry, 1, entries[0].offset).unwrap();
    assert_eq!(numbers(&acknowledged(&mut second).await), numbers(&entries));
}

#[tokio::test]
async fn kafka_rides_out_broker_errors_and_acknowledges_nothing_while_it_is_down() {
    let (cluster, bus) = kafka().await;
    let mut consumer = bus.consumer(Topic::Signals, 7 % 3).unwrap();
    cluster.request_errors(
        RDKafkaApiKey::Produce,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 2],
    );
    bus.publish(vec![signals(1)]).await.unwrap();
    assert_eq!(acknowledged(&mut consumer).await.len(), 1);

    cluster.broker_down(1).unwrap();
    let down_ms = model::time::now_ms();
    bus.publish(vec![signals(2)]).await.unwrap_err();
    let batch = consumer.next_batch(1, Duration::ZERO).await.unwrap();
    assert!(batch.complete_until_ms <= down_ms + 1000, "the watermark moved during the outage");

    cluster.broker_up(1).unwrap();
    bus.publish(vec![signals(3)]).await.unwrap();
    let last = acknowledged(&mut consumer).await.pop().unwrap();
    assert_eq!(last.decode::<FaultSignals>().unwrap().received_ms, 3);
}

#[tokio::test]
async fn a_dead_letter_waits_until_it_is_replayed_once() {
    let dir = tempfile::tempdir().unwrap();
    let (_cluster, kafka) = kafka().await;
    for bus in [Bus::open(&dir.path().join("bus.db"), 1 << 20).await.unwrap(), kafka] {
        bus.publish(vec![signals(1)]).await.unwrap();
        let mut consumer =
            bus.consumer(Topic::Signals, 7 % bus.partitions(Topic::Signals)).unwrap();
        let entry = acknowledged(&mut consumer).await.remove(0);
        bus.dead_letter(Topic::Signals, &entry, "no good").await.unwrap();

        assert_eq!(bus.dead_letters().unwrap().next().await.unwrap().unwrap().1.cause, "no good");
        assert_eq!(bus.dead_letters().unwrap().replay().await.unwrap(), 1);
        assert_eq!(bus.dead_letters().unwrap().replay().await.unwrap(), 0);
        let again = acknowledged(&mut consumer).await;
        assert!(again.len() == 1 && again[0].payload == entry.payload);
    }
}

#[tokio::test]
async fn a_customer_that_fills_its_share_is_refused_alone_also_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let open = async || Bus::open(&dir.path().join("bus.db"), 100).await.unwrap();
    let (mut bus, flooding) = (open().await, [ClusterKey(7)]);
    while bus.publish_for(&flooding, vec![telemetry(1)]).await.is_ok() {}
    for _ in 0..2 {
        let refusal = bus.publish_for(&flooding, vec![telemetry(1), signals(1)]).await;
        assert!(matches!(refusal, Err(BusError::ShareFull)));
        let other = (&Telemetry { cluster_key: 8, ..Default::default() }).into();
        bus.publish_for(&[ClusterKey(8)], vec![other]).await.unwrap();
        bus = open().await;
    }
    assert_eq!(waiting(&mut bus.consumer(Topic::Signals, 0).unwrap()).await.len(), 2);
    let mut consumer = bus.consumer(Topic::Telemetry, 0).unwrap();
    let read = waiting(&mut consumer).await;
    consumer.commit(read[5].offset).await.unwrap();
    bus.publish_for(&flooding, vec![telemetry(1)]).await.unwrap();
}

#[tokio::test]
async fn kafka_reads_what_a_broker_has_compressed_otherwise() {
    let (cluster, bus) = kafka().await;
    for codec in ["zstd", "gzip", "snappy"] {
        let mut other = settings(&cluster.bootstrap_servers());
        other.properties.push(("compression.type".into(), codec.into()));
        let line = KernelLine { text: "x".repeat(1000), ..Default::default() };
        let signals =
            FaultSignals { cluster_key: 3, kernel_lines: vec![line], ..Default::default() };
        Bus::connect(other).await.unwrap().publish(vec![(&signals).into()]).await.unwrap();
    }
    assert_eq!(acknowledged(&mut bus.consumer(Topic::Signals, 0).unwrap()).await.len(), 3);
}

#[tokio::test]
async fn kafka_publishes_again_after_a_fatal_error() {
    let (cluster, bus) = kafka().await;
    cluster.request_errors(
        RDKafkaApiKey::Produce,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED],
    );
    bus.publish(vec![signals(1)]).await.unwrap_err();
    bus.publish(vec![signals(2)]).await.unwrap();
}

#[tokio::test]
async fn kafka_reads_a_topic_that_ends_before_the_commit_from_its_start() {
    let (_cluster, bus) = kafka().await;
    let consumer = || bus.consumer(Topic::Signals, 7 % 3).unwrap();
    consumer().commit(500).await.unwrap();
    bus.publish(vec![signals(1)]).await.unwrap();
    let outcome = consumer().next_batch(1, Duration::from_secs(60)).await;
    assert!(matches!(outcome, Err(BusError::Reset)), "{outcome:?}");
    assert_eq!(acknowledged(&mut consumer()).await.len(), 1);
}
