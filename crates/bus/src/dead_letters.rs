//! Messages that their reader could never process. They wait here, out of everyone's way, until they are replayed.

use std::fmt::Display;
use std::time::Duration;

use model::ClusterKey;
use model::time::now_ms;
use model::wire::DeadLetter;

use crate::{Backend, Bus, BusError, Consumer, Entry, Message, Topic};

const MAX_CAUSE_CHARS: usize = 300;
const TIMEOUT_MS: i64 = 30_000;

impl Bus {
    /// Keeps an entry of `topic` with the reason that it failed. The reader may then commit past it.
    pub async fn dead_letter(
        &self,
        topic: Topic,
        entry: &Entry,
        cause: impl Display,
    ) -> Result<(), BusError> {
        let cause = cause.to_string().chars().take(MAX_CAUSE_CHARS).collect();
        let letter =
            DeadLetter { topic: topic.name().to_owned(), cause, payload: entry.payload.clone() };
        self.publish(vec![Message::new(Topic::DeadLetters, entry.cluster, &letter)]).await?;
        tracing::error!(
            topic = topic.name(),
            cause = letter.cause,
            "a message was set aside as a dead letter"
        );
        metrics::counter!("fleetwatch_dead_letters_total", "topic" => topic.name()).increment(1);
        Ok(())
    }

    /// Kafka forgets a commit after a week, and would then offer the letters that were replayed again.
    pub async fn erase_replayed_dead_letters(&self) -> Result<(), BusError> {
        match &self.0 {
            Backend::Embedded(_) => Ok(()),
            Backend::Kafka(kafka) => kafka.erase_dead_letters().await,
        }
    }

    pub fn dead_letters(&self) -> Result<DeadLetters, BusError> {
        Ok(DeadLetters {
            bus: self.clone(),
            consumer: self.consumer(Topic::DeadLetters, 0)?,
            opened_ms: now_ms(),
        })
    }
}

/// The dead letters that were waiting when it was opened, oldest first.
pub struct DeadLetters {
    bus: Bus,
    consumer: Consumer,
    opened_ms: i64,
}

impl DeadLetters {
    pub async fn next(&mut self) -> Result<Option<(Entry, DeadLetter)>, BusError> {
        let deadline_ms = now_ms() + TIMEOUT_MS;
        while now_ms() < deadline_ms {
            let mut batch = self.consumer.next_batch(1, Duration::from_millis(100)).await?;
            match batch.entries.pop() {
                // One that fails again at once must not be replayed without end.
                Some(entry) if entry.published_ms > self.opened_ms => return Ok(None),
                Some(entry) => return Ok(Some(entry.decode().map(|letter| (entry, letter))?)),
                None if batch.caught_up => return Ok(None),
                None => {}
            }
        }
        Err(BusError::Closed)
    }

    /// Moves the letters of other clusters to the back of the queue, and drops the rest.
    pub(crate) async fn discard(mut self, clusters: &[ClusterKey]) -> Result<(), BusError> {
        // What is moved must be later than the opening, or it would come round again.
        tokio::time::sleep(Duration::from_millis(2)).await;
        while let Some((entry, _)) = self.next().await? {
            let offset = entry.offset;
            if !clusters.contains(&entry.cluster) {
                self.bus.publish(vec![entry.again(Topic::DeadLetters)]).await?;
            }
            self.consumer.commit(offset).await?;
        }
        Ok(())
    }

    /// Sends each back to its topic, and returns how many there were.
    pub async fn replay(mut self) -> Result<usize, BusError> {
        let mut replayed = 0;
        while let Some((entry, letter)) = self.next().await? {
            let topic = if letter.topic == Topic::Signals.name() {
                Topic::Signals
            } else {
                Topic::Telemetry
            };
            self.bus
                .publish(vec![Message { topic, cluster: entry.cluster, payload: letter.payload }])
                .await?;
            self.consumer.commit(entry.offset).await?;
            replayed += 1;
        }
        Ok(replayed)
    }
}
