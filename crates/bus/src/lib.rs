//! The durable queue between the gateway and its readers: a SQLite file, or Kafka.
//!
//! Once `publish` returns, its messages survive a crash. A message is delivered again after a restart until its
//! reader commits an offset at or past it, so readers must make repeats harmless.

mod consumer;
mod dead_letters;
mod drain;
mod journal;
mod kafka;
mod message;
mod partition;
mod share;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

pub use consumer::{Batch, Committer, Consumer, Entry};
pub use dead_letters::DeadLetters;
use journal::Journal;
use kafka::Kafka;
pub use kafka::KafkaSettings;
pub use message::Message;
use model::{ClusterKey, Watermark};
use tokio_util::sync::CancellationToken;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Telemetry,
    Signals,
    DeadLetters,
}

impl Topic {
    const ALL: [Self; 3] = [Self::Telemetry, Self::Signals, Self::DeadLetters];

    pub fn name(self) -> &'static str {
        match self {
            Self::Telemetry => "telemetry",
            Self::Signals => "signals",
            Self::DeadLetters => "dead-letters",
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum BusError {
    #[error(
        "the {topic} queue is at its limit of {limit} bytes: wait for its reader, or raise --bus-max-bytes"
    )]
    Full { topic: &'static str, limit: u64 },
    #[error("this customer's unstored telemetry fills its share of the queue: retry, or send less")]
    ShareFull,
    #[error(
        "Kafka would delete this customer's telemetry before the writers have stored it: retry"
    )]
    NearRetention,
    #[error("{0}")]
    UnsafeTopic(String),
    #[error("the topic was emptied or cut short, so it is read again from its start")]
    Reset,
    #[error("Kafka's client is stuck, so the partition is opened again")]
    Stuck,
    #[error(
        "one record is over {limit} bytes: raise --kafka-max-message-bytes, and the topics' max.message.bytes"
    )]
    TooLarge { limit: usize },
    #[error("the bus cannot use its file: {0}")]
    Storage(Arc<sqlx::Error>),
    #[error("Kafka failed: {0}")]
    Kafka(#[from] rdkafka::error::KafkaError),
    #[error("a dead letter cannot be read: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error("the bus does not answer")]
    Closed,
}

impl BusError {
    /// The consumer gives nothing more, and a new one must take its place.
    pub fn ends_consumer(&self) -> bool {
        matches!(self, Self::Reset | Self::Stuck)
    }
}

impl From<sqlx::Error> for BusError {
    fn from(error: sqlx::Error) -> Self {
        Self::Storage(Arc::new(error))
    }
}

#[derive(Clone)]
pub struct Bus(Backend);

#[derive(Clone)]
enum Backend {
    Embedded(Arc<Journal>),
    Kafka(Arc<Kafka>),
}

impl Bus {
    /// `max_bytes` bounds each topic's backlog.
    pub async fn open(path: &Path, max_bytes: u64) -> Result<Self, BusError> {
        Ok(Self(Backend::Embedded(Arc::new(Journal::open(path, max_bytes).await?))))
    }

    /// Creates the topics that are missing.
    pub async fn connect(settings: KafkaSettings) -> Result<Self, BusError> {
        let kafka = Kafka::new(settings)?;
        kafka.prepare().await?;
        Ok(Self(Backend::Kafka(Arc::new(kafka))))
    }

    /// Waits for no broker. It works once [`Bus::monitor`] has found the topics.
    pub fn connect_lazily(settings: KafkaSettings) -> Result<Self, BusError> {
        Ok(Self(Backend::Kafka(Arc::new(Kafka::new(settings)?))))
    }

    /// Follows Kafka's topics, and creates those that are missing. It returns only if Kafka refuses us at first, or if
    /// a topic would lose messages and this process `acknowledges` them.
    pub async fn monitor(&self, acknowledges: bool) -> BusError {
        match &self.0 {
            Backend::Embedded(_) => std::future::pending().await,
            Backend::Kafka(kafka) => kafka.monitor(acknowledges).await,
        }
    }

    /// Waits for the topic to have another number of partitions than `known`.
    pub async fn partitions_other_than(&self, topic: Topic, known: u32) -> u32 {
        match &self.0 {
            Backend::Embedded(_) if known == 1 => std::future::pending().await,
            Backend::Embedded(_) => 1,
            Backend::Kafka(kafka) => kafka.partitions_other_than(topic, known).await,
        }
    }

    /// Runs `work` until `stop`, once the topic's partitions are known. When their number changes, it is stopped and
    /// run again.
    pub async fn with_partitions<F: Future<Output = ()>>(
        &self,
        topic: Topic,
        stop: &CancellationToken,
        work: impl Fn(u32, CancellationToken) -> F,
    ) {
        while let Some(partitions) =
            stop.run_until_cancelled(self.partitions_other_than(topic, 0)).await
        {
            let own_stop = stop.child_token();
            let changed = async {
                own_stop.run_until_cancelled(self.partitions_other_than(topic, partitions)).await;
                own_stop.cancel();
            };
            tokio::join!(work(partitions, own_stop.clone()), changed);
        }
    }

    /// After a failure some of the messages may be on the bus all the same. Signals in particular go through while
    /// `telemetry` is full, so that a fault pages however long the store has been down.
    pub async fn publish(&self, messages: Vec<Message>) -> Result<(), BusError> {
        match &self.0 {
            Backend::Embedded(journal) => journal.publish(messages).await,
            Backend::Kafka(kafka) => kafka.publish(messages).await,
        }
    }

    /// As [`Bus::publish`], for the customer that has these clusters. Past its share, only its signals go through.
    pub async fn publish_for(
        &self,
        clusters: &[ClusterKey],
        mut messages: Vec<Message>,
    ) -> Result<(), BusError> {
        let within_share = match &self.0 {
            _ if messages.iter().all(|message| message.topic == Topic::Signals) => Ok(()),
            Backend::Embedded(journal) => journal.shares.check(clusters, journal.max_bytes),
            Backend::Kafka(kafka) => kafka.check_share(clusters),
        };
        messages.retain(|message| within_share.is_ok() || message.topic == Topic::Signals);
        self.publish(messages).await.and(within_share)
    }

    /// Kafka does not know what has been stored, so a publisher's backlog shrinks by this.
    pub fn note_stored(&self, watermark: Watermark) {
        if let Backend::Kafka(kafka) = &self.0 {
            kafka.note_stored(watermark);
        }
    }

    /// What is published is split down to single records, and none may be larger than this.
    pub fn max_record_bytes(&self) -> usize {
        match &self.0 {
            Backend::Embedded(_) => usize::MAX,
            Backend::Kafka(kafka) => kafka.max_record_bytes(),
        }
    }

    /// Tells it from every other bus, by whichever path or broker it is reached.
    pub async fn name(&self) -> Result<String, BusError> {
        match &self.0 {
            Backend::Embedded(journal) => Ok(format!("the embedded bus {}", journal.id)),
            Backend::Kafka(kafka) => kafka.name().await,
        }
    }

    /// The backlog of a topic at which publishing fails.
    pub fn max_bytes(&self) -> u64 {
        match &self.0 {
            Backend::Embedded(journal) => journal.max_bytes,
            Backend::Kafka(kafka) => kafka.max_bytes(),
        }
    }

    /// True only where that is known for certain, which it is not of Kafka.
    pub fn is_known_empty(&self, topic: Topic) -> bool {
        matches!(&self.0, Backend::Embedded(journal) if journal.backlog_bytes(topic) == 0)
    }

    /// A cluster's signals are in partition `key % partitions`. Its telemetry is in all of them, and each series in one.
    /// It is 0 until Kafka has been reached.
    pub fn partitions(&self, topic: Topic) -> u32 {
        match &self.0 {
            Backend::Embedded(_) => 1,
            Backend::Kafka(kafka) => kafka.partitions(topic),
        }
    }

    /// Starts after the last commit. A partition should have one reader at a time.
    pub fn consumer(&self, topic: Topic, partition: u32) -> Result<Consumer, BusError> {
        Ok(match &self.0 {
            Backend::Embedded(journal) => Consumer::of_journal(journal.clone(), topic, 0),
            Backend::Kafka(kafka) => Consumer::of_feed(kafka.feed(topic, partition, None)?),
        })
    }

    /// A second reader of what the partition's first has passed, and not yet committed.
    pub fn consumer_from(
        &self,
        topic: Topic,
        partition: u32,
        offset: i64,
    ) -> Result<Consumer, BusError> {
        Ok(match &self.0 {
            Backend::Embedded(journal) => Consumer::of_journal(journal.clone(), topic, offset - 1),
            Backend::Kafka(kafka) => {
                Consumer::of_feed(kafka.feed(topic, partition, Some(offset))?)
            }
        })
    }
}
