//! Moves telemetry from the bus into ClickHouse.
//!
//! An offset is committed only after its messages are on disk, and the watermark moves once they can be queried.
//! The two differ only for samples that the store holds back. While the store is down the messages wait on the bus.

mod purge;
mod retry;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use bus::{Bus, BusError, Consumer, Entry, Topic};
use db::{Db, Shard};
use metrics::{counter, gauge, histogram};
use model::ClusterKey;
use model::wire::Telemetry;
pub use purge::Purger;
use retry::{GaveUp, Retry};
use telemetry_store::{Error, Store};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// An insert's size sets the CPU that a sample costs, so inserts are as rare as "queryable within 3 s" allows.
const INSERT_INTERVAL: Duration = Duration::from_millis(1500);
/// About a million samples.
const MAX_BATCH_BYTES: usize = 32 << 20;
/// How long samples may be held for a larger insert, and so how much a crash makes the writer repeat.
const MAX_HOLD: Duration = Duration::from_secs(60);
const MAX_UNCOMMITTED_BYTES: u64 = 256 << 20;
/// How often the watermark moves while nothing arrives.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Writer {
    bus: Bus,
    store: Store,
    db: Db,
    /// Their telemetry is dropped, so that a replay brings nothing back.
    purged: watch::Sender<BTreeSet<ClusterKey>>,
}

/// The messages that were read since the last commit.
struct Uncommitted {
    since: Instant,
    bytes: u64,
    offset: i64,
    clusters: BTreeSet<ClusterKey>,
}

impl Uncommitted {
    fn since(since: Instant) -> Self {
        Self { since, bytes: 0, offset: 0, clusters: BTreeSet::new() }
    }
}

impl Writer {
    pub fn new(bus: &Bus, store: Store, db: Db) -> Self {
        Self { bus: bus.clone(), store, db, purged: watch::Sender::default() }
    }

    /// After `stop` it stores what is left on the bus, unless the store is down. It fails only on a newer schema.
    pub async fn run(self, stop: CancellationToken) -> Result<(), Error> {
        let mut retry = Retry::new(&stop);
        loop {
            match self.store.migrate().await {
                Ok(()) => break,
                Err(error @ Error::NewerSchema { .. }) => return Err(error),
                Err(error) if retry.after(&error).await.is_ok() => {}
                Err(_) => return Ok(()),
            }
        }
        let partitions = self.bus.partitions(Topic::Telemetry);
        let work = |shard: Shard| self.clone().run_partition(shard.index, shard.stop);
        self.db.run_shards("writer", partitions, stop.clone(), work).await;
        Ok(())
    }

    /// Two writers on one partition would only repeat rows, so this goes on when its lease cannot be renewed.
    async fn run_partition(self, partition: u32, stop: CancellationToken) -> Result<(), BusError> {
        let mut retry = Retry::new(&stop);
        while let Err(error) = self.learn_of_purges().await {
            if retry.after(&error).await.is_err() {
                return Ok(());
            }
        }
        let consumer = self.bus.consumer(Topic::Telemetry, partition)?;
        let (watermark, moved) = watch::channel(0);
        let (written, ()) = tokio::join!(
            self.write(consumer, watermark, &stop),
            self.publish_watermark(partition, moved)
        );
        if written.is_err() {
            tracing::warn!("stopped with telemetry on the bus; it is stored at the next start");
        }
        Ok(())
    }

    async fn write(
        &self,
        mut consumer: Consumer,
        watermark: watch::Sender<i64>,
        stop: &CancellationToken,
    ) -> Result<(), GaveUp> {
        // What is not committed counts as the bus's backlog.
        let max_bytes = MAX_UNCOMMITTED_BYTES.min(self.bus.max_bytes() / 4);
        let mut uncommitted: Option<Uncommitted> = None;
        loop {
            let draining = stop.is_cancelled();
            let batch = read(&mut consumer, stop).await?;
            let (started, is_idle) = (Instant::now(), batch.entries.is_empty());
            for entry in &batch.entries {
                let open = uncommitted.get_or_insert_with(|| Uncommitted::since(started));
                open.clusters.insert(entry.cluster);
                (open.bytes, open.offset) = (open.bytes + entry.payload.len() as u64, entry.offset);
            }
            if !is_idle {
                self.store_all(batch.entries, stop).await?;
                histogram!("fleetwatch_writer_insert_seconds").record(started.elapsed());
            }

            let is_due = |open: &mut Uncommitted| {
                is_idle
                    || draining
                    || open.since.elapsed() >= MAX_HOLD
                    || open.bytes >= max_bytes
                    || !self.store.holds_samples()
                    || self.store.needs_flush()
                    // A purge erases from the bus only what is committed.
                    || !open.clusters.is_disjoint(&self.purged.borrow())
            };
            if let Some(Uncommitted { offset, .. }) = uncommitted.take_if(is_due) {
                let mut retry = Retry::new(stop);
                while let Err(error) = self.store.flush_samples().await {
                    retry.after(&error).await?;
                }
                // The next commit covers this one. Until then a restart only repeats the batch.
                if let Err(error) = consumer.commit(offset).await {
                    tracing::warn!(%error, "cannot commit the writer's offset");
                }
            }
            watermark.send_replace(batch.complete_until_ms);

            if batch.caught_up && draining {
                return Ok(());
            }
            if batch.caught_up && !is_idle {
                stop.run_until_cancelled(sleep_until(started + INSERT_INTERVAL)).await;
            }
        }
    }

    /// A batch that the store cannot take is halved until the message at fault stands alone.
    async fn store_all(&self, entries: Vec<Entry>, stop: &CancellationToken) -> Result<(), GaveUp> {
        let (mut sources, mut messages) = (Vec::new(), Vec::<Telemetry>::new());
        for entry in entries.iter().filter(|entry| !self.purged.borrow().contains(&entry.cluster)) {
            match entry.decode() {
                Ok(message) => {
                    sources.push(entry);
                    messages.push(message);
                }
                Err(error) => self.dead_letter(entry, &error.to_string(), stop).await?,
            }
        }
        let (mut waiting, mut retry) = (vec![(0, messages.len())], Retry::new(stop));
        while let Some((start, end)) = waiting.pop() {
            match (self.store.insert(&messages[start..end]).await, end - start) {
                (Ok(()), _) => messages[start..end].iter().for_each(count_stored),
                (Err(Error::BadValue(_) | Error::TooMuchMemory), 2..) => {
                    let middle = start.midpoint(end);
                    waiting.extend([(middle, end), (start, middle)]);
                }
                (Err(error @ Error::BadValue(_)), 1) => {
                    self.dead_letter(sources[start], &error.to_string(), stop).await?
                }
                (Err(error), _) => {
                    retry.after(&error).await?;
                    waiting.push((start, end));
                }
            }
        }
        Ok(())
    }

    async fn dead_letter(
        &self,
        entry: &Entry,
        cause: &str,
        stop: &CancellationToken,
    ) -> Result<(), GaveUp> {
        let mut retry = Retry::new(stop);
        while let Err(error) = self.bus.dead_letter(Topic::Telemetry, entry, cause).await {
            retry.after(&error).await?;
        }
        Ok(())
    }

    async fn learn_of_purges(&self) -> db::Result<()> {
        let purged = tenants::purge::purged_clusters(&self.db).await?;
        self.purged.send_modify(|known| known.extend(purged));
        Ok(())
    }

    /// Apart from the inserts, so that they go on while the control database is down.
    async fn publish_watermark(&self, partition: u32, mut moved: watch::Receiver<i64>) {
        let partitions = self.bus.partitions(Topic::Telemetry);
        while moved.changed().await.is_ok() {
            let time_ms = *moved.borrow_and_update();
            gauge!("fleetwatch_writer_watermark_seconds", "partition" => partition.to_string())
                .set(time_ms as f64 / 1e3);
            let publish = async {
                self.learn_of_purges().await?;
                ingest_status::watermark::advance(&self.db, partition, partitions, time_ms).await
            };
            if let Err(error) = publish.await {
                tracing::warn!(%error, "cannot publish the watermark");
            }
        }
    }
}

async fn read(consumer: &mut Consumer, stop: &CancellationToken) -> Result<bus::Batch, GaveUp> {
    let mut retry = Retry::new(stop);
    loop {
        let batch = match stop
            .run_until_cancelled(consumer.next_batch(MAX_BATCH_BYTES, IDLE_INTERVAL))
            .await
        {
            Some(batch) => batch,
            None => consumer.next_batch(MAX_BATCH_BYTES, Duration::ZERO).await,
        };
        match batch {
            Ok(batch) => return Ok(batch),
            Err(error) => retry.after(&error).await?,
        }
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
