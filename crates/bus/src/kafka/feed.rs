//! One partition, read on a thread of its own: librdkafka's calls block, and closing a consumer can hang.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use model::ClusterKey;
use model::time::now_ms;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::mpsc;

use super::{KafkaSettings, REQUEST_TIMEOUT};
use crate::{Batch, BusError, Entry, Topic};

/// Enough for one large insert.
const READ_AHEAD_BYTES: usize = 32 << 20;
const POLL: Duration = Duration::from_millis(100);
const END_CHECK_INTERVAL: Duration = Duration::from_millis(400);

const RESUME_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// The reader's progress, in order with the entries.
struct Event {
    entry: Option<Entry>,
    /// All that was acknowledged before this time has been passed on.
    complete_until_ms: i64,
    caught_up: bool,
}

struct Partition {
    consumer: BaseConsumer,
    topic: String,
    number: i32,
}

impl Partition {
    fn at(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic, self.number, offset)?;
        Ok(list)
    }
}

#[derive(Default)]
struct Progress {
    unread_bytes: AtomicUsize,
    /// The offset of the first message that is not dealt with. What is only read ahead still counts as lag.
    done: AtomicI64,
}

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
    pub fn start(settings: &KafkaSettings, topic: Topic, number: u32) -> Result<Self, BusError> {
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
        let partition =
            Arc::new(Partition { consumer: config.create()?, topic: name, number: number as i32 });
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
        let lag = metrics::gauge!("fleetwatch_bus_lag_messages", "topic" => topic.name(), "partition" => number.to_string());
        std::thread::spawn(move || Reader { partition, sender, progress, lag, position: 0 }.run());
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
                    Ok(event) => event.ok_or(BusError::Closed)?,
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
        let commit = move || {
            partition.consumer.commit(&partition.at(Offset::Offset(offset + 1))?, CommitMode::Sync)
        };
        Ok(tokio::task::spawn_blocking(commit).await.map_err(|_| BusError::Closed)??)
    }
}

struct Reader {
    partition: Arc<Partition>,
    sender: mpsc::UnboundedSender<Event>,
    progress: Arc<Progress>,
    lag: metrics::Gauge,
    /// The offset of the next message.
    position: i64,
}

impl Reader {
    fn run(mut self) {
        let mut delays = RESUME_BACKOFF.build();
        while let Err(error) = self.resume() {
            tracing::warn!(%error, topic = self.partition.topic, "cannot find where to read from");
            std::thread::sleep(delays.next().unwrap_or_default());
            if self.sender.is_closed() {
                return;
            }
        }
        self.progress.done.fetch_max(self.position, Ordering::Relaxed);
        // When the partition's end was last asked for, and where it was.
        let mut goal: Option<(i64, i64)> = None;
        let (mut end, mut checked, mut complete_until_ms) = (0, None::<Instant>, 0);
        while !self.sender.is_closed() {
            if checked.is_none_or(|at| at.elapsed() >= END_CHECK_INTERVAL) {
                let asked_ms = now_ms();
                if let Some(found) = self.end() {
                    end = found;
                    goal.get_or_insert((asked_ms, end));
                }
                checked = Some(Instant::now());
            }
            let reached = goal.take_if(|(_, end)| self.position >= *end);
            let entry = if reached.is_some() { None } else { self.poll() };
            if reached.is_some() || entry.is_some() {
                complete_until_ms = reached.map_or(complete_until_ms, |(time_ms, _)| time_ms);
                let _ = self.sender.send(Event {
                    entry,
                    complete_until_ms,
                    caught_up: self.position >= end,
                });
            }
        }
        self.lag.set(0);
    }

    fn resume(&mut self) -> KafkaResult<()> {
        let Partition { consumer, .. } = &*self.partition;
        let committed =
            consumer.committed_offsets(self.partition.at(Offset::Invalid)?, REQUEST_TIMEOUT)?;
        let mut start = Offset::Beginning;
        for element in committed.elements() {
            element.error()?;
            if let Offset::Offset(offset) = element.offset() {
                (start, self.position) = (Offset::Offset(offset), offset);
            }
        }
        consumer.assign(&self.partition.at(start)?)
    }

    fn end(&mut self) -> Option<i64> {
        let Partition { consumer, topic, number } = &*self.partition;
        let (first, end) =
            consumer.fetch_watermarks(topic, *number, Duration::from_secs(2)).ok()?;
        if first > self.position && self.position > 0 {
            tracing::error!(
                topic,
                number,
                lost = first - self.position,
                "Kafka deleted messages before they were read"
            );
        }
        self.position = self.position.max(first);
        let done = self.progress.done.load(Ordering::Relaxed).max(first);
        self.lag.set((end - done).max(0) as f64);
        Some(end)
    }

    fn poll(&mut self) -> Option<Entry> {
        if self.progress.unread_bytes.load(Ordering::Relaxed) >= READ_AHEAD_BYTES {
            std::thread::sleep(POLL);
            return None;
        }
        let polled = self.partition.consumer.poll(POLL)?;
        // librdkafka reconnects and retries by itself.
        let message =
            polled.inspect_err(|error| tracing::debug!(%error, "cannot read from Kafka")).ok()?;
        self.position = message.offset() + 1;
        self.progress.unread_bytes.fetch_add(message.payload_len(), Ordering::Relaxed);
        let key = message.key().and_then(|key| key.try_into().ok()).map_or(0, u32::from_be_bytes);
        Some(Entry {
            offset: message.offset(),
            cluster: ClusterKey(key),
            published_ms: message.timestamp().to_millis().unwrap_or_default(),
            payload: message.payload().unwrap_or_default().to_vec(),
        })
    }
}
