//! The bus on Kafka.
//!
//! Readers are given their partition, and use a consumer group only to keep offsets. Who reads which partition is
//! settled by leases in the control database, which also fence what a reader commits there.

mod feed;
mod topics;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub(crate) use feed::Feed;
use futures_util::future::join_all;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
pub(crate) use topics::RETENTION_MS;

use crate::{BusError, Message, Topic};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Room for Kafka's framing, and for the wrapping of a message that becomes a dead letter.
const HEADROOM_BYTES: usize = 4096;

#[derive(Clone)]
pub struct KafkaSettings {
    pub brokers: String,
    /// Begins the name of each topic and group.
    pub prefix: String,
    /// For topics that do not exist yet.
    pub partitions: u32,
    pub max_message_bytes: usize,
    /// librdkafka's own properties, such as those for TLS and SASL. They override ours.
    pub properties: Vec<(String, String)>,
}

impl KafkaSettings {
    /// The name carries the version of the messages' format.
    fn topic_name(&self, topic: Topic) -> String {
        format!("{}.{}.v1", self.prefix, topic.name())
    }

    fn group_name(&self, topic: Topic) -> String {
        format!("{}.reader", self.topic_name(topic))
    }

    fn client(&self, ours: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", "fleetwatch");
        config.set("reconnect.backoff.max.ms", "2000").set("socket.nagle.disable", "true");
        config.extend(ours.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        config.extend(self.properties.iter().cloned());
        config
    }
}

pub(crate) struct Kafka {
    settings: KafkaSettings,
    partitions: [u32; 3],
    /// Signals have a connection and a queue of their own, so that they never wait behind samples.
    signals: FutureProducer,
    bulk: FutureProducer,
    next_partition: AtomicU32,
}

impl Kafka {
    pub async fn connect(settings: KafkaSettings) -> Result<Self, BusError> {
        let partitions = topics::prepare(&settings).await?;
        let max_bytes = settings.max_message_bytes.to_string();
        let producer = settings.client(&[
            ("enable.idempotence", "true"),
            ("acks", "all"),
            ("compression.type", "lz4"),
            ("message.max.bytes", &max_bytes),
            ("queue.buffering.max.kbytes", "262144"),
            // Inside the timeouts of senders, so that they get a 503 and not silence.
            ("message.timeout.ms", "8000"),
        ]);
        let (signals, bulk) = (producer.create()?, producer.create()?);
        Ok(Self { settings, partitions, signals, bulk, next_partition: AtomicU32::new(0) })
    }

    pub fn partitions(&self, topic: Topic) -> u32 {
        self.partitions[topic as usize]
    }

    /// Leaves as much again for the message around the record.
    pub fn max_record_bytes(&self) -> usize {
        self.settings.max_message_bytes.saturating_sub(2 * HEADROOM_BYTES)
    }

    pub fn feed(&self, topic: Topic, partition: u32) -> Result<Feed, BusError> {
        Feed::start(&self.settings, topic, partition)
    }

    pub async fn erase_dead_letters(&self) -> Result<(), BusError> {
        topics::delete_read(&self.settings, Topic::DeadLetters).await
    }

    pub async fn publish(&self, messages: Vec<Message>) -> Result<(), BusError> {
        let mut pieces = Vec::new();
        for message in messages {
            let headroom = if message.topic == Topic::DeadLetters {
                HEADROOM_BYTES / 2
            } else {
                HEADROOM_BYTES
            };
            pieces.extend(message.split(self.settings.max_message_bytes.saturating_sub(headroom))?);
        }
        // Signals are queued first and in order. A failure of one piece does not hold back the others.
        pieces.sort_by_key(|piece| piece.topic != Topic::Signals);
        let deliveries: Vec<_> = pieces.iter().map(|piece| self.send(piece)).collect();
        join_all(deliveries).await.into_iter().collect()
    }

    fn send(&self, message: &Message) -> impl Future<Output = Result<(), BusError>> + use<> {
        // One cluster's signals stay in order. Its telemetry needs no order, so a big cluster loads every writer.
        let (producer, spread) = match message.topic {
            Topic::Signals => (&self.signals, message.cluster.0),
            _ => (&self.bulk, self.next_partition.fetch_add(1, Ordering::Relaxed)),
        };
        let (topic, key) =
            (self.settings.topic_name(message.topic), message.cluster.0.to_be_bytes());
        let partition = (spread % self.partitions(message.topic)) as i32;
        let record =
            FutureRecord::to(&topic).partition(partition).key(&key).payload(&message.payload);
        let queued = producer
            .send_result(record.timestamp(model::time::now_ms()))
            .map_err(|(error, _)| error);
        async move {
            Ok(queued?
                .await
                .map_err(|_| BusError::Closed)?
                .map(drop)
                .map_err(|(error, _)| error)?)
        }
    }
}
