//! Reads one partition on a thread of its own: librdkafka's calls block, and closing a consumer can hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use metrics::{counter, gauge};
use model::ClusterKey;
use model::time::now_ms;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::mpsc;

use super::REQUEST_TIMEOUT;
use crate::{Entry, Topic};

/// Enough for one large insert.
const READ_AHEAD_BYTES: usize = 32 << 20;
const POLL: Duration = Duration::from_millis(100);
const END_CHECK_INTERVAL: Duration = Duration::from_millis(400);
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// Kafka forgets an offset a week after its commit, which a quiet partition would reach.
const COMMIT_RENEWAL: Duration = Duration::from_secs(3600);
/// In place of a committed offset, once the reader has ended.
const CLOSED: i64 = i64::MIN;

const RESUME_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// The reader's progress, in order with the entries.
pub(super) struct Event {
    pub entry: Option<Entry>,
    /// All that was acknowledged before this time has been passed on.
    pub complete_until_ms: i64,
    pub caught_up: bool,
}

pub(super) struct Partition {
    pub consumer: BaseConsumer,
    pub topic: Topic,
    pub name: String,
    pub number: i32,
    /// The last offset that Kafka has for us, or -1.
    pub committed: AtomicI64,
}

impl Partition {
    fn at(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, self.number, offset)?;
        Ok(list)
    }

    pub fn commit(&self, next_offset: i64) -> KafkaResult<()> {
        if self.committed.load(Ordering::Relaxed) == CLOSED {
            return Err(KafkaError::Canceled);
        }
        self.consumer.commit(&self.at(Offset::Offset(next_offset))?, CommitMode::Sync)?;
        self.committed.store(next_offset, Ordering::Relaxed);
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Progress {
    pub unread_bytes: AtomicUsize,
    /// The offset of the first message that is not dealt with. What is only read ahead still counts as lag.
    pub done: AtomicI64,
    /// Rises for as long as the reader's calls return.
    pub turns: AtomicU64,
}

pub(super) struct Reader {
    partition: Arc<Partition>,
    sender: mpsc::UnboundedSender<Event>,
    progress: Arc<Progress>,
    from: Option<i64>,
    lag: metrics::Gauge,
    /// The offset of the next message.
    position: i64,
    /// The offset of the last one passed on.
    delivered: i64,
    logged_at: Option<Instant>,
}

/// The partition ends before the reader's position.
struct Truncated;

impl Reader {
    pub fn new(
        partition: Arc<Partition>,
        sender: mpsc::UnboundedSender<Event>,
        progress: Arc<Progress>,
        from: Option<i64>,
    ) -> Self {
        let lag = match from {
            Some(_) => metrics::Gauge::noop(),
            None => {
                gauge!("fleetwatch_bus_lag_messages", "topic" => partition.topic.name(), "partition" => partition.number.to_string())
            }
        };
        Self { partition, sender, progress, from, lag, position: 0, delivered: -1, logged_at: None }
    }

    /// If it ends before its feed is dropped, the topic was reset.
    pub fn run(mut self) {
        let mut delays = RESUME_BACKOFF.build();
        while let Err(error) = self.resume() {
            self.failed(&error);
            std::thread::sleep(delays.next().unwrap_or_default());
            if !self.goes_on() {
                return;
            }
        }
        self.progress.done.fetch_max(self.position, Ordering::Relaxed);
        if self.read().is_err() && self.from.is_none() {
            counter!("fleetwatch_bus_resets_total", "topic" => self.partition.topic.name())
                .increment(1);
            tracing::error!(
                topic = self.partition.name,
                partition = self.partition.number,
                "the topic was emptied or cut short; what was unread is lost"
            );
            if let Err(error) = self.partition.commit(0) {
                self.failed(&error);
            }
        }
        self.lag.set(0);
        // Before the feed learns of it, so that no old offset is committed afterwards.
        self.partition.committed.store(CLOSED, Ordering::Relaxed);
    }

    fn goes_on(&self) -> bool {
        self.progress.turns.fetch_add(1, Ordering::Relaxed);
        !self.sender.is_closed()
    }

    fn read(&mut self) -> Result<(), Truncated> {
        // When the partition's end was last asked for, and where it was.
        let mut goal: Option<(i64, i64)> = None;
        let (mut end, mut checked, mut complete_until_ms) = (0, None::<Instant>, 0);
        let mut renewed = Instant::now();
        while self.goes_on() {
            if checked.is_none_or(|at| at.elapsed() >= END_CHECK_INTERVAL) {
                let asked_ms = now_ms();
                if let Some(found) = self.end()? {
                    end = found;
                    goal.get_or_insert((asked_ms, end));
                }
                checked = Some(Instant::now());
            }
            if renewed.elapsed() >= COMMIT_RENEWAL {
                renewed = Instant::now();
                let committed = self.partition.committed.load(Ordering::Relaxed);
                if let Some(Err(error)) = (committed >= 0).then(|| self.partition.commit(committed))
                {
                    self.failed(&error);
                }
            }
            let reached = goal.take_if(|(_, end)| self.position >= *end);
            let entry = if reached.is_some() { None } else { self.poll()? };
            if reached.is_some() || entry.is_some() {
                complete_until_ms = reached.map_or(complete_until_ms, |(time_ms, _)| time_ms);
                let _ = self.sender.send(Event {
                    entry,
                    complete_until_ms,
                    caught_up: self.position >= end,
                });
            }
        }
        Ok(())
    }

    fn resume(&mut self) -> KafkaResult<()> {
        let Partition { consumer, committed, .. } = &*self.partition;
        let mut start = self.from;
        if start.is_none() {
            for element in consumer
                .committed_offsets(self.partition.at(Offset::Invalid)?, REQUEST_TIMEOUT)?
                .elements()
            {
                element.error()?;
                if let Offset::Offset(offset) = element.offset() {
                    committed.store(offset, Ordering::Relaxed);
                    start = Some(offset);
                }
            }
        }
        self.position = start.unwrap_or(0);
        consumer.assign(&self.partition.at(start.map_or(Offset::Beginning, Offset::Offset))?)
    }

    fn end(&mut self) -> Result<Option<i64>, Truncated> {
        let Partition { consumer, name, number, .. } = &*self.partition;
        let watermarks = consumer.fetch_watermarks(name, *number, Duration::from_secs(2));
        let Ok((first, end)) = watermarks.inspect_err(|error| self.failed(error)) else {
            return Ok(None);
        };
        if end < self.position {
            return Err(Truncated);
        }
        self.skip_to(first);
        let done = self.progress.done.load(Ordering::Relaxed).max(first);
        self.lag.set((end - done).max(0) as f64);
        Ok(Some(end))
    }

    fn poll(&mut self) -> Result<Option<Entry>, Truncated> {
        if self.progress.unread_bytes.load(Ordering::Relaxed) >= READ_AHEAD_BYTES {
            std::thread::sleep(POLL / 10);
            return Ok(None);
        }
        let partition = self.partition.clone();
        let Some(polled) = partition.consumer.poll(POLL) else { return Ok(None) };
        // librdkafka reconnects and retries by itself.
        let Ok(message) = polled.inspect_err(|error| self.failed(error)) else { return Ok(None) };
        if message.offset() < self.position {
            // librdkafka may have fetched it before Kafka deleted it.
            return if message.offset() > self.delivered {
                Ok(Some(self.entry(&message)))
            } else {
                Err(Truncated)
            };
        }
        self.skip_to(message.offset());
        self.position += 1;
        Ok(Some(self.entry(&message)))
    }

    fn entry(&mut self, message: &impl Message) -> Entry {
        let key = message.key().and_then(|key| key.try_into().ok()).map_or(0, u32::from_be_bytes);
        let payload = message.payload().unwrap_or_default().to_vec();
        self.delivered = message.offset();
        self.progress.unread_bytes.fetch_add(payload.len(), Ordering::Relaxed);
        Entry {
            offset: message.offset(),
            cluster: ClusterKey(key),
            published_ms: message.timestamp().to_millis().unwrap_or_default(),
            payload,
        }
    }

    /// We use no transactions or compaction, so a gap is a loss. Only dead letters are deleted by us.
    fn skip_to(&mut self, offset: i64) {
        let Partition { topic, name, number, .. } = &*self.partition;
        if offset > self.position && *topic != Topic::DeadLetters {
            let lost = offset - self.position;
            counter!("fleetwatch_bus_lost_messages_total", "topic" => topic.name())
                .increment(lost as u64);
            tracing::error!(
                topic = name,
                partition = number,
                lost,
                "Kafka deleted messages before they were read"
            );
        }
        self.position = self.position.max(offset);
    }

    fn failed(&mut self, error: &KafkaError) {
        counter!("fleetwatch_bus_read_errors_total", "topic" => self.partition.topic.name())
            .increment(1);
        if self.logged_at.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            self.logged_at = Some(Instant::now());
            tracing::warn!(%error, topic = self.partition.name, partition = self.partition.number, "cannot read from Kafka");
        }
    }
}
