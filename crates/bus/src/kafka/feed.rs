//! One partition's messages, as its reader's thread passes them on.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use model::time::now_ms;
use rdkafka::error::KafkaResult;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::reader::{Event, Partition, Progress, Reader};
use super::{KafkaSettings, REQUEST_TIMEOUT};
use crate::{Batch, BusError, Entry, Topic};

/// Longer than any of the reader's calls that has a timeout. Some of librdkafka's have none.
const STUCK_AFTER: Duration = Duration::from_secs(30);

pub(crate) struct Feed {
    offsets: Offsets,
    progress: Arc<Progress>,
    /// The offset after the last batch.
    taken: i64,
    events: mpsc::UnboundedReceiver<Event>,
    complete_until_ms: i64,
    caught_up: bool,
    /// The reader's count of turns, and when it was first seen.
    seen_turns: (u64, Instant),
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
            offsets: Offsets {
                topic,
                partition: Arc::downgrade(&partition),
                commits: Arc::default(),
            },
            progress: progress.clone(),
            taken: 0,
            events,
            complete_until_ms: 0,
            caught_up: false,
            seen_turns: (0, Instant::now()),
        };
        std::thread::spawn(move || Reader::new(partition, sender, progress, from).run());
        Ok(feed)
    }

    pub async fn next_batch(
        &mut self,
        max_bytes: usize,
        wait: Duration,
    ) -> Result<Batch, BusError> {
        self.progress.done.fetch_max(self.taken, Ordering::Relaxed);
        let (mut entries, mut bytes) = (Vec::<Entry>::new(), 0);
        self.check_reader()?;
        let deadline = Instant::now() + wait;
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

    fn check_reader(&mut self) -> Result<(), BusError> {
        let turns = self.progress.turns.load(Ordering::Relaxed);
        if turns != self.seen_turns.0 {
            self.seen_turns = (turns, Instant::now());
        } else if self.seen_turns.1.elapsed() > STUCK_AFTER {
            return Err(stuck(self.offsets.topic));
        }
        Ok(())
    }

    pub fn offsets(&self) -> Offsets {
        self.offsets.clone()
    }
}

/// Works for as long as its feed lives.
#[derive(Clone)]
pub(crate) struct Offsets {
    topic: Topic,
    partition: Weak<Partition>,
    /// To a thread that starts with the first commit. librdkafka waits for one without end, which must not hold up
    /// the runtime's shutdown either.
    commits: Arc<OnceLock<mpsc::UnboundedSender<Commit>>>,
}

/// The offset of the next message to read, and who waits for the outcome.
type Commit = (i64, oneshot::Sender<KafkaResult<()>>);

/// In order, so that a slow commit cannot land after a later one.
fn commit_in_turn(partition: Weak<Partition>) -> mpsc::UnboundedSender<Commit> {
    let (sender, mut commits) = mpsc::unbounded_channel::<Commit>();
    std::thread::spawn(move || {
        while let Some((next_offset, outcome)) = commits.blocking_recv() {
            if let Some(partition) = partition.upgrade().filter(|_| !outcome.is_closed()) {
                let _ = outcome.send(partition.commit(next_offset));
            }
        }
    });
    sender
}

impl Offsets {
    pub async fn commit(&self, offset: i64) -> Result<(), BusError> {
        let commits = self.commits.get_or_init(|| commit_in_turn(self.partition.clone()));
        let (sender, outcome) = oneshot::channel();
        commits.send((offset + 1, sender)).map_err(|_| BusError::Closed)?;
        let outcome = timeout(REQUEST_TIMEOUT, outcome).await.map_err(|_| stuck(self.topic))?;
        Ok(outcome.map_err(|_| BusError::Closed)??)
    }
}

fn stuck(topic: Topic) -> BusError {
    metrics::counter!("fleetwatch_bus_read_errors_total", "topic" => topic.name()).increment(1);
    tracing::warn!(topic = topic.name(), "a call to Kafka has not returned");
    BusError::Stuck
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn neither_a_commit_nor_a_read_waits_for_a_silent_broker_without_end() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let settings = KafkaSettings {
            brokers: silent.local_addr().unwrap().to_string(),
            prefix: "test".to_owned(),
            partitions: 1,
            replicas: None,
            max_message_bytes: 1 << 20,
            max_backlog_bytes: 1 << 20,
            properties: Vec::new(),
        };
        let mut feed = Feed::start(&settings, Topic::Signals, 0, None).unwrap();
        assert!(matches!(feed.offsets().commit(0).await, Err(BusError::Stuck)));
        let read = async {
            loop {
                if let Err(error) = feed.next_batch(1, Duration::from_secs(1)).await {
                    return error;
                }
            }
        };
        assert!(timeout(10 * STUCK_AFTER, read).await.unwrap().ends_consumer());
    }
}
