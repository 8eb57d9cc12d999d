//! Moves telemetry from the bus into ClickHouse, samples by way of a head for each partition.
//!
//! The bus is the heads' write-ahead log: an offset is committed only after its messages are on disk. The watermark
//! moves sooner, once they can be queried. While the store is down the messages wait on the bus.

mod compactor;
mod fair_reader;
mod flusher;
mod ingester;
mod maintenance;
mod purge;
mod retention;
mod retry;
mod series_limits;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bus::{Bus, Topic};
use db::{Db, Shard};
use heads::{LocalHeads, ServedHead, deletions, directory};
pub use maintenance::Maintenance;
use metrics::gauge;
use model::ClusterKey;
use model::time::now_ms;
pub use retry::GaveUp;
use retry::Retry;
use tasks::{off_thread, watchdog};
use telemetry_store::{Error, Store};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::fair_reader::{BATCH_BYTES, FairReader};
use crate::flusher::Flusher;
use crate::ingester::{Ingester, Progress};

/// The name of the writers' leases.
pub const LEASES: &str = "writer";
/// At shutdown the bus is read for this long. The rest of the time is for the last flush.
const DRAIN_TIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Writer {
    bus: Bus,
    partitions: u32,
    store: Store,
    db: Db,
    heads: Arc<LocalHeads>,
    /// For all the heads of this process.
    head_max_bytes: usize,
    /// Their telemetry is dropped, so that a replay brings nothing back.
    purged: watch::Sender<BTreeSet<ClusterKey>>,
    /// The same for series.
    deleted: watch::Sender<Arc<deletions::Known>>,
}

impl Writer {
    pub fn new(
        bus: &Bus,
        store: Store,
        db: Db,
        heads: Arc<LocalHeads>,
        head_max_bytes: usize,
    ) -> Self {
        Self {
            bus: bus.clone(),
            partitions: bus.partitions(Topic::Telemetry),
            store,
            db,
            heads,
            head_max_bytes,
            purged: watch::Sender::default(),
            deleted: watch::Sender::default(),
        }
    }

    /// After `stop` it flushes its heads, unless the store is down. It fails only on a newer schema.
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
        let run = |partitions, stop| {
            let writer = Self { partitions, ..self.clone() };
            let work = move |shard: Shard| {
                let writer = writer.clone();
                async move { writer.run_partition(shard.index, &shard.stop, Some(DRAIN_TIME)).await }
            };
            self.db.run_shards(LEASES, partitions, stop, work)
        };
        self.bus.with_partitions(Topic::Telemetry, &stop, run).await;
        Ok(())
    }

    /// Stores all that is on the bus, for a command that finds no writer running.
    pub async fn drain(&self) -> Result<(), GaveUp> {
        let stop = CancellationToken::new();
        stop.cancel();
        for partition in 0..self.partitions {
            self.run_partition(partition, &stop, None).await?;
        }
        Ok(())
    }

    /// Two writers on one partition would only repeat rows, so this goes on when its lease cannot be renewed. Without
    /// a `drain_time` it reads to the end of the bus, and serves no queries.
    async fn run_partition(
        &self,
        partition: u32,
        stop: &CancellationToken,
        drain_time: Option<Duration>,
    ) -> Result<(), GaveUp> {
        let (served, mut retry) = (self.heads.start(partition), Retry::new(stop));
        let (checkpoints, flush_request) = loop {
            match self.take_over(partition, &served, drain_time.is_some()).await {
                Ok(found) => break found,
                Err(error) => retry.after(&error).await?,
            }
        };
        let reader = FairReader::new(&self.bus, partition, BATCH_BYTES)?;
        let (progress, seen) = watch::channel(Progress::default());
        let flusher =
            Flusher::new(self, partition, &served, reader.committer(), checkpoints, flush_request);
        let mut ingester = Ingester { writer: self, served: &served, reader, stop };
        let watermark = async {
            self.publish_watermark(partition, &served, seen.clone()).await;
            Ok(())
        };
        tokio::try_join!(
            watchdog::watch("writer", ingester.run(progress, drain_time)),
            flusher.run(seen.clone(), stop),
            watermark
        )
        .map(drop)
    }

    /// Gives the head the labels that its predecessor knew. Returns their revisions, and the last flush request met.
    async fn take_over(
        &self,
        partition: u32,
        served: &ServedHead,
        serves: bool,
    ) -> db::Result<(BTreeMap<u32, u64>, i64)> {
        self.learn_of_purges().await?;
        let mut revisions = BTreeMap::new();
        for (cluster, checkpoint) in heads::checkpoints::load(&self.db, partition).await? {
            let head = served.head.clone();
            match off_thread(move || head.restore(cluster, &checkpoint, now_ms())).await {
                Ok(revision) => _ = revisions.insert(cluster, revision),
                Err(_) => tracing::error!(
                    cluster,
                    "a checkpoint is damaged, so labels are read from ClickHouse"
                ),
            }
        }
        let met = if serves {
            directory::register(&self.db, &self.heads, partition, self.partitions).await?
        } else {
            i64::MAX
        };
        Ok((revisions, met))
    }

    async fn learn_of_purges(&self) -> db::Result<()> {
        let purged = tenants::purge::purged_clusters(&self.db).await?;
        self.purged.send_modify(|known| known.extend(purged));
        let known = self.deleted.borrow().clone();
        if let Some(newer) = known.newer(&self.db).await? {
            self.deleted.send_replace(Arc::new(newer));
        }
        Ok(())
    }

    /// Apart from the inserts, so that they go on while the control database is down.
    async fn publish_watermark(
        &self,
        partition: u32,
        served: &ServedHead,
        mut progress: watch::Receiver<Progress>,
    ) {
        while progress.changed().await.is_ok() {
            let (watermark, label) = (served.watermark(), [("partition", partition.to_string())]);
            gauge!("fleetwatch_writer_watermark_seconds", &label)
                .set(watermark.oldest_ms() as f64 / 1e3);
            gauge!("fleetwatch_writer_clusters_behind", &label).set(watermark.behind.len() as f64);
            let publish = async {
                self.learn_of_purges().await?;
                self.purged.borrow().iter().for_each(|cluster| served.head.forget(cluster.0));
                ingest_status::watermark::advance(&self.db, partition, self.partitions, &watermark)
                    .await
            };
            if let Err(error) = publish.await {
                tracing::warn!(%error, "cannot publish the watermark");
            }
        }
    }

    /// Each head's share of the memory.
    fn head_budget(&self) -> usize {
        self.head_max_bytes / self.heads.count().max(1)
    }

    /// A head flushes once it holds this much that is not flushed. Smaller inserts would cost too much.
    fn max_unflushed_bytes(&self) -> usize {
        (self.head_budget() / 2).max(32 << 20)
    }

    /// Waits after a failure of the store. One that has been replaced needs its tables again. Returns whether any
    /// server answers.
    async fn recover(&self, error: &Error, retry: &mut Retry<'_>) -> Result<bool, GaveUp> {
        retry.after(error).await?;
        Ok(self.store.migrate().await.is_ok())
    }
}
