//! The bus on Kafka.
//!
//! Readers are given their partition, and use a consumer group only to keep offsets. Who reads which partition is
//! settled by leases in the control database, which also fence what a reader commits there.

mod backlog;
mod feed;
mod producer;
mod reader;
mod topics;

use std::time::Duration;

pub(crate) use feed::{Feed, Offsets};
use futures_util::future::join_all;
use model::time::now_ms;
use model::{ClusterKey, Watermark};
use rdkafka::ClientConfig;
use rdkafka::producer::FutureRecord;
use tokio::sync::watch;

use self::backlog::Backlog;
use self::producer::Producer;
use self::topics::{Admin, TopicInfo};
use crate::{BusError, Message, Topic};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Inside the timeouts of senders, so that they get a 503 and not silence.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(8);
const MONITOR_INTERVAL: Duration = Duration::from_secs(10);
/// Room for Kafka's framing, and for the wrapping of a message that becomes a dead letter.
const HEADROOM_BYTES: usize = 4096;

#[derive(Clone)]
pub struct KafkaSettings {
    pub brokers: String,
    /// Begins the name of each topic and group.
    pub prefix: String,
    /// For topics that do not exist yet.
    pub partitions: u32,
    /// The same. Without it, as many as there are brokers, up to three.
    pub replicas: Option<u16>,
    pub max_message_bytes: usize,
    /// For the telemetry that this process has published and the writers have not stored.
    pub max_backlog_bytes: u64,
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
    /// In the order of `Topic::ALL`. Empty until a broker has answered.
    topics: watch::Sender<Vec<TopicInfo>>,
    /// Signals have a connection and a queue of their own, so that they never wait behind samples.
    signals: Producer,
    bulk: Producer,
    backlog: Backlog,
}

impl Kafka {
    pub fn new(settings: KafkaSettings) -> Result<Self, BusError> {
        let (signals, bulk) = (Producer::new(&settings)?, Producer::new(&settings)?);
        Ok(Self {
            settings,
            topics: watch::Sender::default(),
            signals,
            bulk,
            backlog: Backlog::default(),
        })
    }

    pub async fn prepare(&self) -> Result<(), BusError> {
        self.topics.send_replace(Admin::new(&self.settings)?.prepare().await?);
        Ok(())
    }

    pub async fn monitor(&self, acknowledges: bool) -> BusError {
        let admin = match Admin::new(&self.settings) {
            Ok(admin) => admin,
            Err(error) => return error,
        };
        loop {
            let is_first = self.topics.borrow().is_empty();
            let found = admin.prepare().await;
            metrics::gauge!("fleetwatch_bus_up").set(u8::from(found.is_ok()));
            match found {
                Err(error) if is_first && topics::is_refusal(&error) => return error,
                Err(error) => {
                    tracing::warn!(%error, "cannot reach Kafka's topics; trying again");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
                Ok(found) => match found.iter().find_map(|topic| topic.loses_messages.clone()) {
                    Some(cause) if is_first && acknowledges => return BusError::UnsafeTopic(cause),
                    _ => self.adopt(found),
                },
            }
            tokio::time::sleep(MONITOR_INTERVAL).await;
        }
    }

    fn adopt(&self, found: Vec<TopicInfo>) {
        let before = self.topics.send_replace(found.clone());
        for (topic, info) in Topic::ALL.into_iter().zip(found) {
            let (name, before) = (topic.name(), before.get(topic as usize));
            let problems = Vec::from_iter(info.loses_messages.iter().chain(&info.warnings));
            metrics::gauge!("fleetwatch_bus_topic_problems", "topic" => name)
                .set(problems.len() as f64);
            if before != Some(&info) {
                problems
                    .iter()
                    .for_each(|problem| tracing::warn!(problem, "a topic's settings are not safe"));
            }
            if before.is_some_and(|before| before.partitions != info.partitions) {
                metrics::counter!("fleetwatch_bus_partition_changes_total", "topic" => name)
                    .increment(1);
                tracing::warn!(
                    topic = name,
                    partitions = info.partitions,
                    "the number of partitions has changed"
                );
            }
        }
    }

    pub async fn name(&self) -> Result<String, BusError> {
        let id = self.bulk.cluster_id().await?;
        Ok(format!("the topics {}.* of the Kafka cluster {id}", self.settings.prefix))
    }

    pub fn partitions(&self, topic: Topic) -> u32 {
        self.topics.borrow().get(topic as usize).map_or(0, |info| info.partitions)
    }

    pub async fn partitions_other_than(&self, topic: Topic, known: u32) -> u32 {
        let mut topics = self.topics.subscribe();
        drop(
            topics
                .wait_for(|all| {
                    all.get(topic as usize).is_some_and(|info| info.partitions != known)
                })
                .await,
        );
        self.partitions(topic)
    }

    /// For how long after it was sent a message of telemetry or signals can still be on a broker's disk.
    pub fn kept_ms(&self) -> i64 {
        let topics = self.topics.borrow();
        let kept =
            topics.iter().take(2).map(|info| info.retention_ms.saturating_add(info.segment_ms));
        kept.max().unwrap_or(i64::MAX)
    }

    pub fn max_bytes(&self) -> u64 {
        self.settings.max_backlog_bytes
    }

    pub fn check_share(&self, clusters: &[ClusterKey]) -> Result<(), BusError> {
        let retention_ms =
            self.topics.borrow().first().map_or(i64::MAX, |telemetry| telemetry.retention_ms);
        self.backlog.check(clusters, self.max_bytes(), retention_ms, now_ms())
    }

    pub fn note_stored(&self, watermark: Watermark) {
        self.backlog.note_stored(watermark);
    }

    /// Leaves as much again for the message around the record.
    pub fn max_record_bytes(&self) -> usize {
        self.settings.max_message_bytes.saturating_sub(2 * HEADROOM_BYTES)
    }

    pub fn feed(&self, topic: Topic, partition: u32, from: Option<i64>) -> Result<Feed, BusError> {
        Feed::start(&self.settings, topic, partition, from)
    }

    pub async fn erase_dead_letters(&self) -> Result<(), BusError> {
        topics::delete_read(&self.settings, Topic::DeadLetters).await
    }

    pub async fn publish(&self, messages: Vec<Message>) -> Result<(), BusError> {
        let known =
            tokio::time::timeout(PUBLISH_TIMEOUT, self.partitions_other_than(Topic::Signals, 0));
        known.await.map_err(|_| BusError::Closed)?;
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
        let outcomes = join_all(deliveries).await;
        for ((_, piece), outcome) in pieces.iter().zip(&outcomes) {
            if piece.topic == Topic::Telemetry && outcome.is_ok() {
                self.backlog.add(piece.cluster, piece.payload.len(), now_ms());
            }
        }
        outcomes.into_iter().collect()
    }

    /// One cluster's signals stay in order, and a series stays with one writer. The rest goes to any partition that is up.
    fn place(&self, message: Message) -> Vec<(Option<u32>, Message)> {
        let partitions = self.partitions(message.topic);
        match (message.topic, message.by_series(partitions)) {
            (Topic::Signals, _) => vec![(Some(message.cluster.0 % partitions), message)],
            (Topic::DeadLetters, _) => vec![(Some(0), message)],
            (_, Some(parts)) => {
                parts.into_iter().map(|(partition, part)| (Some(partition), part)).collect()
            }
            (_, None) => vec![(None, message)],
        }
    }

    fn send(
        &self,
        partition: Option<u32>,
        message: &Message,
    ) -> impl Future<Output = Result<(), BusError>> {
        let producer = if message.topic == Topic::Signals { &self.signals } else { &self.bulk };
        let (topic, key) =
            (self.settings.topic_name(message.topic), message.cluster.0.to_be_bytes());
        let mut record =
            FutureRecord::to(&topic).key(&key).payload(&message.payload).timestamp(now_ms());
        record.partition = partition.map(|partition| partition as i32);
        producer.send(record)
    }
}
