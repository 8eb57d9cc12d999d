//! Reads one partition. Samples go to its head, and all other records straight to ClickHouse.

use std::time::Duration;

use bus::{Consumer, Entry, Topic};
use heads::ServedHead;
use metrics::{counter, histogram};
use model::time::now_ms;
use model::wire::Telemetry;
use telemetry_store::Error;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tsdb::Head;

use crate::retry::{GaveUp, Retry};
use crate::{Writer, off_thread};

/// An insert's size sets the CPU that a record costs, so inserts are as rare as "queryable within 3 s" allows.
const INSERT_INTERVAL: Duration = Duration::from_millis(1500);
/// About a million samples.
const MAX_BATCH_BYTES: usize = 32 << 20;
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
    pub consumer: Consumer,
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
            let batch = self.next_batch().await?;
            let (started, is_idle) = (Instant::now(), batch.entries.is_empty());
            if !is_idle {
                read.offset = batch.entries.last().map(|entry| entry.offset);
                self.store_all(batch.entries, &mut read).await?;
                histogram!("fleetwatch_writer_insert_seconds").record(started.elapsed());
            }
            read.complete_until_ms = batch.complete_until_ms;
            self.served.advance(read.complete_until_ms);
            progress.send_replace(read);

            if let Some((at, at_ms)) = stopped {
                if read.complete_until_ms >= at_ms && batch.caught_up
                    || drain_time.is_some_and(|time| at.elapsed() >= time)
                {
                    return Ok(());
                }
            } else if batch.caught_up && !is_idle && self.served.is_ready() {
                self.stop.run_until_cancelled(sleep_until(started + INSERT_INTERVAL)).await;
            }
        }
    }

    async fn next_batch(&mut self) -> Result<bus::Batch, GaveUp> {
        let (mut retry, short) = (Retry::new(self.stop), Duration::from_millis(50));
        loop {
            // Queries wait for a new head, so it must learn soon that the bus holds nothing.
            let wait = if self.served.is_ready() { IDLE_INTERVAL } else { short };
            let batch = match self
                .stop
                .run_until_cancelled(self.consumer.next_batch(MAX_BATCH_BYTES, wait))
                .await
            {
                Some(batch) => batch,
                None => self.consumer.next_batch(MAX_BATCH_BYTES, short).await,
            };
            match batch {
                Ok(batch) => return Ok(batch),
                Err(error) => retry.after(&error).await?,
            }
        }
    }

    async fn store_all(&self, mut entries: Vec<Entry>, read: &mut Progress) -> Result<(), GaveUp> {
        let (head, mut retry) = (&self.served.head, Retry::new(self.stop));
        entries.retain(|entry| !self.writer.purged.borrow().contains(&entry.cluster));
        let (mut sources, mut messages) = (Vec::new(), Vec::<Telemetry>::new());
        for entry in &entries {
            let decoded = entry.decode::<Telemetry>();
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
            (vec![(0, messages.len())], Vec::new(), Retry::new(self.stop));
        while let Some((start, end)) = waiting.pop() {
            match (self.writer.store.insert(&messages[start..end]).await, end - start) {
                (Ok(()), _) => {}
                (Err(Error::BadValue(_) | Error::TooMuchMemory), 2..) => {
                    let middle = start.midpoint(end);
                    waiting.extend([(middle, end), (start, middle)]);
                }
                (Err(error @ Error::BadValue(_)), 1) => {
                    self.dead_letter(sources[start], &error.to_string()).await?;
                    refused.push(start);
                }
                (Err(error), _) => {
                    self.writer.recover(&error, &mut retry).await?;
                    waiting.push((start, end));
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
