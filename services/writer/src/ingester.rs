//! Reads one partition. Samples go to its head, and all other records straight to ClickHouse.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use bus::{Entry, Topic};
use heads::ServedHead;
use metrics::{counter, histogram};
use model::time::now_ms;
use model::wire::Telemetry;
use tasks::{block_in_place, off_thread};
use telemetry_store::Error;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tsdb::Head;

use crate::Writer;
use crate::fair_reader::{BATCH_BYTES, FairBatch, FairReader};
use crate::retry::{GaveUp, Retry, parts_to_retry};

/// An insert's size sets the CPU that a record costs, so inserts are as rare as "queryable within 3 s" allows.
const INSERT_INTERVAL: Duration = Duration::from_millis(1500);
/// How often the watermark moves while nothing arrives.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// A byte of other records takes about this many times as long to replay as one of samples.
const REPLAY_COST: u64 = 4;

/// How far the partition has been read. The counts are from the start.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub offset: Option<i64>,
    /// All that was acknowledged before this time can be queried.
    pub complete_until_ms: i64,
    /// The bytes read, weighted by what a replay of them would cost.
    pub replay_bytes: u64,
    pub last_sample: Option<Instant>,
}

pub struct Ingester<'a> {
    pub writer: &'a Writer,
    pub served: &'a ServedHead,
    pub reader: FairReader,
    pub stop: &'a CancellationToken,
}

impl Ingester<'_> {
    /// After `stop` it reads on to the end of the bus, or for `drain_time`.
    pub async fn run(
        &mut self,
        progress: watch::Sender<Progress>,
        drain_time: Option<Duration>,
    ) -> Result<(), GaveUp> {
        let (mut read, mut stopped) = (Progress::default(), None);
        loop {
            if self.stop.is_cancelled() {
                stopped.get_or_insert((Instant::now(), now_ms()));
            }
            // The flusher is behind, or ClickHouse is down. The messages can wait on the bus.
            while self.served.head.usage().unflushed_bytes > 2 * self.writer.max_unflushed_bytes() {
                sleep(Duration::from_millis(100)).await;
            }
            // After a reset the head is flushed, and the partition starts again.
            let Some(batch) = self.next_batch().await? else { return Ok(()) };
            let (started, is_idle) = (Instant::now(), batch.entries.is_empty());
            let bytes: usize = batch.entries.iter().map(|entry| entry.payload.len()).sum();
            if !is_idle {
                self.store_all(batch.entries, &mut read).await?;
                histogram!("fleetwatch_writer_insert_seconds").record(started.elapsed());
            }
            (read.offset, read.complete_until_ms) = (batch.offset, batch.watermark.oldest_ms());
            self.served.advance(batch.watermark);
            progress.send_replace(read);

            if let Some((at, at_ms)) = stopped {
                if read.complete_until_ms >= at_ms && batch.caught_up
                    || drain_time.is_some_and(|time| at.elapsed() >= time)
                {
                    return Ok(());
                }
            } else if batch.caught_up
                && !is_idle
                && self.served.is_ready()
                && bytes < BATCH_BYTES / 2
            {
                self.stop.run_until_cancelled(sleep_until(started + INSERT_INTERVAL)).await;
            }
        }
    }

    async fn next_batch(&mut self) -> Result<Option<FairBatch>, GaveUp> {
        let (mut retry, short) = (Retry::new(self.stop), Duration::from_millis(50));
        loop {
            // Queries wait for a new head, so it must learn soon that the bus holds nothing.
            let is_ready = self.served.is_ready();
            let wait = if is_ready { IDLE_INTERVAL } else { short };
            let batch =
                match self.stop.run_until_cancelled(self.reader.next_batch(wait, is_ready)).await {
                    Some(batch) => batch,
                    None => self.reader.next_batch(short, false).await,
                };
            match batch {
                Ok(batch) => return Ok(Some(batch)),
                Err(error) if error.ends_consumer() => return Ok(None),
                Err(error) => retry.after(&error).await?,
            }
        }
    }

    async fn store_all(&self, mut entries: Vec<Entry>, read: &mut Progress) -> Result<(), GaveUp> {
        let (head, mut retry) = (&self.served.head, Retry::new(self.stop));
        entries.retain(|entry| !self.writer.purged.borrow().contains(&entry.cluster));
        let (mut sources, mut messages) = (Vec::new(), Vec::<Telemetry>::new());
        let deleted = self.writer.deleted.borrow().clone();
        let without_deleted = |mut message| {
            deleted.deletions.iter().for_each(|deletion| deletion.apply(&mut message));
            message
        };
        let mut decoded = block_in_place(|| {
            Vec::from_iter(entries.iter().map(|entry| (entry, entry.decode().map(without_deleted))))
        });
        decoded.sort_by_key(|(_, message)| message.as_ref().ok().map(destination));
        for (entry, decoded) in decoded {
            let has_metrics = decoded.as_ref().is_ok_and(|message| message.metrics.is_some());
            read.replay_bytes +=
                entry.payload.len() as u64 * if has_metrics { 1 } else { REPLAY_COST };
            match decoded.map(|message| (Head::check(&message), message)) {
                Ok((Ok(()), message)) => {
                    sources.push(entry);
                    messages.push(message);
                }
                Ok((Err(error), message)) => {
                    head.register(&message);
                    self.dead_letter(entry, &error.to_string()).await?;
                }
                Err(error) => self.dead_letter(entry, &error.to_string()).await?,
            }
        }
        let refused = self.insert(&sources, &messages).await?;
        if messages.iter().any(|message| message.metrics.is_some()) {
            read.last_sample = Some(Instant::now());
        }
        let own = head.clone();
        let unlabelled = off_thread(move || {
            for (index, message) in messages.into_iter().enumerate() {
                if refused.contains(&index) {
                    own.register(&message);
                } else {
                    own.append(&message);
                    count_stored(&message);
                }
            }
            own.take_new_unlabelled()
        });
        let unlabelled = unlabelled.await;
        while let Err(error) = self.writer.store.find_labels(head, &unlabelled).await {
            self.writer.recover(&error, &mut retry).await?;
        }
        Ok(())
    }

    /// A batch that the store cannot take is halved until the message at fault stands alone. Returns the places of those.
    async fn insert(
        &self,
        sources: &[&Entry],
        messages: &[Telemetry],
    ) -> Result<Vec<usize>, GaveUp> {
        let (mut waiting, mut refused, mut retry) =
            (VecDeque::from_iter(Some(0..messages.len())), Vec::new(), Retry::new(self.stop));
        while let Some(Range { start, end }) = waiting.pop_front() {
            match (self.writer.store.insert(&messages[start..end]).await, end - start) {
                (Ok(()), _) => {}
                (Err(Error::BadValue(_) | Error::TooMuchMemory), 2..) => {
                    let middle = start.midpoint(end);
                    waiting.extend([start..middle, middle..end]);
                }
                (Err(error @ Error::BadValue(_)), 1) => {
                    self.dead_letter(sources[start], &error.to_string()).await?;
                    refused.push(start);
                }
                (Err(error), _) => {
                    let is_partly_up = self.writer.recover(&error, &mut retry).await?;
                    waiting.extend(parts_to_retry(messages, start..end, is_partly_up, destination));
                }
            }
        }
        Ok(refused)
    }

    async fn dead_letter(&self, entry: &Entry, cause: &str) -> Result<(), GaveUp> {
        let mut retry = Retry::new(self.stop);
        while let Err(error) = self.writer.bus.dead_letter(Topic::Telemetry, entry, cause).await {
            retry.after(&error).await?;
        }
        Ok(())
    }
}

/// What decides the shard and the tables.
fn destination(message: &Telemetry) -> (u32, [bool; 3]) {
    (
        message.cluster_key,
        [message.logs.is_empty(), message.events.is_empty(), message.spans.is_empty()],
    )
}

fn count_stored(message: &Telemetry) {
    let samples =
        message.metrics.as_ref().map_or(0, |m| m.sample_times_ms.len() + m.histograms.len());
    let lines = message.logs.iter().map(|stream| stream.records.len()).sum();
    let counts = [
        ("metrics", samples),
        ("logs", lines),
        ("events", message.events.len()),
        ("traces", message.spans.len()),
    ];
    for (signal, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
        counter!("fleetwatch_writer_records_total", "signal" => signal).increment(count as u64);
    }
}
