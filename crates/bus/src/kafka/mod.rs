//! The bus on Kafka.
//!
//! Readers are given their partition, and use a consumer group only to keep offsets. Who reads which partition is
//! settled by leases in the control database, which also fence what a reader commits there.

mod feed;
mod topics;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub(crate) use feed::{Feed, Offsets};
use futures_util::future::join_all;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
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
            // Messages are batches already, and librdkafka spins through the last millisecond of a wait.
            ("linger.ms", "0"),
            ("message.max.bytes", &max_bytes),
            ("queue.buffering.max.kbytes", "262144"),
            // Inside the timeouts of senders, so that they get a 503 and not silence.
            ("message.timeout.ms", "8000"),
        ]);
        let (signals, bulk) = (producer.create()?, producer.create()?);
        Ok(Self { settings, partitions, signals, bulk, next_partition: AtomicU32::new(0) })
    }

    pub async fn name(&self) -> Result<String, BusError> {
        let producer = self.bulk.clone();
        let id = tokio::task::spawn_blocking(move || {
            producer.client().fetch_cluster_id(REQUEST_TIMEOUT)
        });
        let id = id.await.map_err(|_| BusError::Closed)?.unwrap_or_default();
        Ok(format!("the topics {}.* of the Kafka cluster {id}", self.settings.prefix))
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
            for (partition, part) in self.place(message) {
                let parts = part.split(self.settings.max_message_bytes.saturating_sub(headroom))?;
                pieces.extend(parts.into_iter().map(|piece| (partition, piece)));
            }
        }
        // Signals are queued first and in order. A failure of one piece does not hold back the others.
        pieces.sort_by_key(|(_, piece)| piece.topic != Topic::Signals);
        let deliveries: Vec<_> =
            pieces.iter().map(|(partition, piece)| self.send(*partition, piece)).collect();
        join_all(deliveries).await.into_iter().collect()
    }

    /// One cluster's signals stay in order, and a series stays with one writer. The rest loads every writer in turn.
    fn place(&self, message: Message) -> Vec<(u32, Message)> {
        let partitions = self.partitions(message.topic);
        if message.topic == Topic::Signals {
            return vec![(message.cluster.0 % partitions, message)];
        }
        message.by_series(partitions).unwrap_or_else(|| {
            vec![(self.next_partition.fetch_add(1, Ordering::Relaxed) % partitions, message)]
        })
    }

    fn send(
        &self,
        partition: u32,
        message: &Message,
    ) -> impl Future<Output = Result<(), BusError>> + use<> {
        let producer = if message.topic == Topic::Signals { &self.signals } else { &self.bulk };
        let (topic, key) =
            (self.settings.topic_name(message.topic), message.cluster.0.to_be_bytes());
        let record = FutureRecord::to(&topic)
            .partition(partition as i32)
            .key(&key)
            .payload(&message.payload);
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
