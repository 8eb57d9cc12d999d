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
        Ok(Self(Backend::Kafka(Arc::new(Kafka::connect(settings).await?))))
    }

    /// After a failure some of the messages may be on the bus all the same. Signals in particular go through while
    /// `telemetry` is full, so that a fault pages however long the store has been down.
    pub async fn publish(&self, messages: Vec<Message>) -> Result<(), BusError> {
        match &self.0 {
            Backend::Embedded(journal) => journal.publish(messages).await,
            Backend::Kafka(kafka) => kafka.publish(messages).await,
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
            Backend::Kafka(_) => u64::MAX,
        }
    }

    /// True only where that is known for certain, which it is not of Kafka.
    pub fn is_known_empty(&self, topic: Topic) -> bool {
        matches!(&self.0, Backend::Embedded(journal) if journal.backlog_bytes(topic) == 0)
    }

    /// A cluster's signals are in partition `key % partitions`. Its telemetry is in all of them, and each series in one.
    pub fn partitions(&self, topic: Topic) -> u32 {
        match &self.0 {
            Backend::Embedded(_) => 1,
            Backend::Kafka(kafka) => kafka.partitions(topic),
        }
    }

    /// Starts after the last commit. A partition should have one reader at a time.
    pub fn consumer(&self, topic: Topic, partition: u32) -> Result<Consumer, BusError> {
        Ok(match &self.0 {
            Backend::Embedded(journal) => Consumer::of_journal(journal.clone(), topic),
            Backend::Kafka(kafka) => Consumer::of_feed(kafka.feed(topic, partition)?),
        })
    }
}
