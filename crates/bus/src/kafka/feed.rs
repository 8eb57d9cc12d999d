//! One partition's messages, as its reader's thread passes them on.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use model::time::now_ms;
use tokio::sync::mpsc;

use super::KafkaSettings;
use super::reader::{Event, Partition, Progress, Reader};
use crate::{Batch, BusError, Entry, Topic};

pub(crate) struct Feed {
    partition: Weak<Partition>,
    progress: Arc<Progress>,
    /// The offset after the last batch.
    taken: i64,
    events: mpsc::UnboundedReceiver<Event>,
    complete_until_ms: i64,
    caught_up: bool,
}

impl Feed {
    /// Without `from`, it starts after the last commit.
    pub fn start(
        settings: &KafkaSettings,
        topic: Topic,
        number: u32,
        from: Option<i64>,
    ) -> Result<Self, BusError> {
        let name = settings.topic_name(topic);
        let config = settings.client(&[
            ("group.id", &settings.group_name(topic)),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", "read_uncommitted"),
            // Our other requests share the connection with a waiting fetch.
            ("fetch.wait.max.ms", "200"),
            ("fetch.queue.backoff.ms", "20"),
            ("queued.max.messages.kbytes", "16384"),
        ]);
        let partition = Arc::new(Partition {
            consumer: config.create()?,
            topic,
            name,
            number: number as i32,
            committed: (-1).into(),
        });
        let (sender, events) = mpsc::unbounded_channel();
        let progress = Arc::<Progress>::default();
        let feed = Self {
            partition: Arc::downgrade(&partition),
            progress: progress.clone(),
            taken: 0,
            events,
            complete_until_ms: 0,
            caught_up: false,
        };
        std::thread::spawn(move || Reader::new(partition, sender, progress, from).run());
        Ok(feed)
    }

    pub async fn next_batch(
        &mut self,
        max_bytes: usize,
        timeout: Duration,
    ) -> Result<Batch, BusError> {
        self.progress.done.fetch_max(self.taken, Ordering::Relaxed);
        let (mut entries, mut bytes) = (Vec::<Entry>::new(), 0);
        let deadline = tokio::time::Instant::now() + timeout;
        while bytes < max_bytes.max(1) {
            // It waits only while it holds nothing, so dropping the future loses nothing.
            let event = match self.events.try_recv() {
                Ok(event) => event,
                Err(_) if !entries.is_empty() => break,
                Err(_) => match tokio::time::timeout_at(deadline, self.events.recv()).await {
                    Ok(event) => event.ok_or(BusError::Reset)?,
                    Err(_) => break,
                },
            };
            (self.complete_until_ms, self.caught_up) = (event.complete_until_ms, event.caught_up);
            bytes += event.entry.as_ref().map_or(0, |entry| entry.payload.len());
            entries.extend(event.entry);
        }
        self.progress.unread_bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.taken = entries.last().map_or(self.taken, |entry| entry.offset + 1);
        // With the brokers out of reach, nothing waiting is no proof of anything.
        let caught_up = self.caught_up && now_ms() - self.complete_until_ms < 5_000;
        Ok(Batch { entries, complete_until_ms: self.complete_until_ms, caught_up })
    }

    pub fn offsets(&self) -> Offsets {
        Offsets(self.partition.clone())
    }
}

/// Works for as long as its feed lives.
pub(crate) struct Offsets(Weak<Partition>);

impl Offsets {
    pub async fn commit(&self, offset: i64) -> Result<(), BusError> {
        let partition = self.0.upgrade().ok_or(BusError::Closed)?;
        // Kafka keeps the offset of the next message to read.
        let commit = move || partition.commit(offset + 1);
        Ok(tokio::task::spawn_blocking(commit).await.map_err(|_| BusError::Closed)??)
    }
}
