//! Reads one partition of `signals`, and owns the clusters that are in it.

use std::collections::BTreeMap;
use std::time::Duration;

use bus::{Batch, Bus, BusError, Consumer, Entry, Topic};
use db::Shard;
use model::time::{SECOND_MS, now_ms};
use model::{ClusterKey, ClusterState};
use tenants::Tenants;

use crate::Error;
use crate::cluster::ClusterTriage;

const BATCH_BYTES: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_millis(500);
const BUSY_TIMEOUT: Duration = Duration::from_millis(2);
/// Small batches cost more in queries than in triage.
const BATCH_DELAY: Duration = Duration::from_millis(150);
const TRIM_INTERVAL_MS: i64 = 5 * SECOND_MS;

struct Reader {
    bus: Bus,
    partitions: u32,
    tenants: Tenants,
    shard: Shard,
    consumer: Consumer,
    clusters: BTreeMap<ClusterKey, ClusterTriage>,
    /// Of the operators' decisions that the clusters have heard of, and of the incidents at that time.
    overrides_revision: Option<(i64, i64)>,
    /// Those that triage has yet to hear of, since it may not know their nodes.
    repairs: Vec<(ClusterKey, String, i64, faults::ReportedRepair)>,
    read_offset: Option<i64>,
    trimmed: (Option<i64>, i64),
}

pub async fn run(bus: Bus, partitions: u32, tenants: Tenants, shard: Shard) -> Result<(), Error> {
    let consumer = bus.consumer(Topic::Signals, shard.index)?;
    let (stop, clusters) = (shard.stop.clone(), BTreeMap::new());
    let mut reader = Reader {
        bus,
        partitions,
        tenants,
        shard,
        consumer,
        clusters,
        overrides_revision: None,
        repairs: Vec::new(),
        read_offset: None,
        trimmed: (None, 0),
    };
    // The time of its start stands in until it has read anything.
    reader.report(now_ms());
    loop {
        let timeout = if reader.has_backlog() { BUSY_TIMEOUT } else { TIMEOUT };
        let next = reader.consumer.next_batch(BATCH_BYTES, timeout);
        let Some(batch) = stop.run_until_cancelled(next).await else { break };
        if batch.as_ref().is_err_and(BusError::ends_consumer) {
            // What has been read may not be there to read again.
            reader.save_all().await?;
        }
        let batch = batch?;
        // After the batch, so that a cluster's registration and a person's resolution come before what followed them.
        reader.follow_fleet().await?;
        reader.observe(&batch).await?;
        reader.evaluate().await?;
        reader.trim(false).await?;
        reader.report(batch.complete_until_ms);
        if batch.caught_up && !reader.has_backlog() {
            tokio::time::sleep(BATCH_DELAY).await;
        }
    }
    reader.save_all().await?;
    reader.trim(true).await
}

impl Reader {
    async fn follow_fleet(&mut self) -> Result<(), Error> {
        let fleet = self.tenants.fleet().await?;
        let is_ours = |key: &ClusterKey| {
            key.0 % self.partitions == self.shard.index
                && fleet
                    .by_key(*key)
                    .is_some_and(|cluster| cluster.spec.state != ClusterState::Retired)
        };
        self.clusters.retain(|key, _| is_ours(key));
        for cluster in fleet.clusters().filter(|cluster| is_ours(&cluster.key)) {
            if let Some(cluster_triage) = self.clusters.get_mut(&cluster.key) {
                cluster_triage.update(cluster);
                continue;
            }
            self.clusters.insert(
                cluster.key,
                ClusterTriage::load(self.tenants.db(), cluster.clone(), now_ms()).await?,
            );
            self.overrides_revision = None;
        }
        self.follow_operators().await
    }

    async fn follow_operators(&mut self) -> Result<(), Error> {
        let db = self.tenants.db();
        let revision = incidents::overrides::revision(db).await?;
        let (known, written) = self.overrides_revision.unwrap_or((-1, -1));
        if known == revision {
            return Ok(());
        }
        self.repairs = repairs::for_triage(db, now_ms()).await?;
        self.overrides_revision = Some((revision, incidents::revision(db).await?));
        for (key, resolutions) in incidents::overrides::resolutions(db, written, now_ms()).await? {
            if let Some(cluster_triage) = self.clusters.get_mut(&key) {
                cluster_triage.triage.close(&resolutions);
            }
        }
        for removal in incidents::overrides::removals(db, now_ms()).await? {
            if let Some(cluster_triage) = self.clusters.get_mut(&removal.cluster) {
                cluster_triage.triage.remove(&removal.node, removal.gpu.as_deref(), removal.at_ms);
            }
        }
        Ok(())
    }

    fn has_backlog(&self) -> bool {
        self.clusters.values().any(|cluster_triage| cluster_triage.triage.has_backlog())
    }

    fn report(&self, complete_until_ms: i64) {
        if complete_until_ms > 0 {
            let watermark = metrics::gauge!("fleetwatch_triage_watermark_seconds", "partition" => self.shard.index.to_string());
            watermark.set(complete_until_ms as f64 / 1e3);
        }
    }

    async fn observe(&mut self, batch: &Batch) -> Result<(), Error> {
        let is_ours = |entry: &&Entry| entry.cluster.0 % self.partitions == self.shard.index;
        let (mut ours, misplaced): (Vec<_>, Vec<_>) = batch.entries.iter().partition(is_ours);
        self.forward(&misplaced).await?;
        ours.sort_by_key(|entry| entry.cluster);
        for entries in ours.chunk_by(|a, b| a.cluster == b.cluster) {
            let Some(cluster_triage) = self.clusters.get_mut(&entries[0].cluster) else { continue };
            // A message that triage cannot take must not hold back every page after it.
            for (entry, cause) in cluster_triage.observe(self.tenants.db(), entries).await? {
                self.bus.dead_letter(Topic::Signals, entry, cause).await?;
            }
        }
        self.read_offset = batch.entries.last().map(|entry| entry.offset).or(self.read_offset);
        metrics::counter!("fleetwatch_triage_messages_total").increment(batch.entries.len() as u64);
        let lag_ms = if batch.caught_up { 0 } else { now_ms() - batch.complete_until_ms };
        metrics::gauge!("fleetwatch_triage_lag_seconds", "partition" => self.shard.index.to_string()).set(lag_ms as f64 / 1e3);
        Ok(())
    }

    /// Sends on what was published while the topic had another number of partitions. It arrives out of order.
    async fn forward(&self, entries: &[&Entry]) -> Result<(), Error> {
        if !entries.is_empty() {
            self.bus
                .publish(
                    entries.iter().map(|entry| (*entry).clone().again(Topic::Signals)).collect(),
                )
                .await?;
            metrics::counter!("fleetwatch_triage_reordered_messages_total")
                .increment(entries.len() as u64);
        }
        Ok(())
    }

    async fn evaluate(&mut self) -> Result<(), Error> {
        self.repairs.retain(|(key, node, id, repair)| {
            self.clusters
                .get_mut(key)
                .is_some_and(|it| !it.triage.report_repair(node, *id, *repair))
        });
        // One at a time, so that no page waits for more than a slice of one cluster's checkpoint.
        let is_saving =
            self.clusters.values().any(|cluster_triage| cluster_triage.triage.is_saving());
        let due = self.clusters.values_mut().filter_map(|cluster_triage| {
            Some((cluster_triage.checkpoint_due_ms()?, cluster_triage))
        });
        let due = due.filter(|(due_ms, _)| !is_saving && *due_ms <= now_ms());
        if let Some((_, cluster_triage)) = due.min_by_key(|(due_ms, _)| *due_ms) {
            cluster_triage.begin_checkpoint(now_ms())?;
        }
        let mut clusters: Vec<_> = self.clusters.values_mut().collect();
        clusters.sort_by_key(|cluster_triage| cluster_triage.triage.has_backlog());
        for cluster_triage in clusters {
            cluster_triage.evaluate(self.tenants.db(), &self.shard.lease, now_ms()).await?;
        }
        Ok(())
    }

    async fn save_all(&mut self) -> Result<(), Error> {
        for cluster_triage in self.clusters.values_mut() {
            cluster_triage.begin_checkpoint(now_ms())?;
            while cluster_triage.unsaved_offset().is_some() {
                cluster_triage.evaluate(self.tenants.db(), &self.shard.lease, now_ms()).await?;
            }
        }
        Ok(())
    }

    /// Lets the bus forget what every cluster has saved.
    async fn trim(&mut self, stopping: bool) -> Result<(), Error> {
        let unsaved = self.clusters.values().filter_map(ClusterTriage::unsaved_offset).min();
        let saved = unsaved.map(|offset| offset - 1).or(self.read_offset);
        let is_due = stopping || now_ms() - self.trimmed.1 >= TRIM_INTERVAL_MS;
        if let Some(offset) =
            saved.filter(|offset| *offset >= 0 && is_due && saved != self.trimmed.0)
        {
            self.consumer.commit(offset).await?;
            self.trimmed = (saved, now_ms());
        }
        Ok(())
    }
}
