//! What is left on the bus when a cluster is purged, or when the service moves to another bus.

use std::time::Duration;

use model::ClusterKey;

use crate::{Backend, Bus, BusError, Entry, Message, Topic};

const BATCH_BYTES: usize = 8 << 20;

impl Entry {
    pub fn again(self, topic: Topic) -> Message {
        Message { topic, cluster: self.cluster, payload: self.payload }
    }
}

impl Bus {
    /// Erases these clusters' dead letters, and what the embedded bus's file still holds of messages already read.
    /// Kafka keeps those: this returns for how many milliseconds after they were sent.
    pub async fn forget(&self, clusters: &[ClusterKey]) -> Result<Option<i64>, BusError> {
        self.dead_letters()?.discard(clusters).await?;
        match &self.0 {
            Backend::Embedded(journal) => journal.erase_trimmed().await.map(|()| None),
            Backend::Kafka(kafka) => {
                kafka.erase_dead_letters().await.map(|()| Some(kafka.kept_ms()))
            }
        }
    }

    /// Copies all that is unread on an embedded bus which no server is using. Returns how many messages.
    pub async fn copy_to(&self, other: &Self) -> Result<usize, BusError> {
        let mut copied = 0;
        for topic in Topic::ALL {
            let mut consumer = self.consumer(topic, 0)?;
            loop {
                let batch = consumer.next_batch(BATCH_BYTES, Duration::ZERO).await?;
                copied += batch.entries.len();
                other
                    .publish(batch.entries.into_iter().map(|entry| entry.again(topic)).collect())
                    .await?;
                if batch.caught_up {
                    break;
                }
            }
        }
        Ok(copied)
    }
}
