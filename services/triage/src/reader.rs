//! Reads one partition of `signals`, and owns the clusters that are in it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use bus::{Batch, Bus, Consumer, Topic};
use db::Shard;
use model::time::{SECOND_MS, now_ms};
use model::wire::FaultSignals;
use model::{ClusterKey, ClusterState};
use tenants::Tenants;

use crate::Error;
use crate::cluster::ClusterTriage;

const BATCH_BYTES: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_millis(500);
/// Small batches cost more in queries than in triage.
const BATCH_DELAY: Duration = Duration::from_millis(150);
const TRIM_INTERVAL_MS: i64 = 5 * SECOND_MS;

struct Reader {
    bus: Bus,
    tenants: Tenants,
    shard: Shard,
    consumer: Consumer,
    clusters: BTreeMap<ClusterKey, ClusterTriage>,
    overrides_revision: Option<i64>,
    read_offset: Option<i64>,
    trimmed: (Option<i64>, i64),
}

pub async fn run(bus: Bus, tenants: Tenants, shard: Shard) -> Result<(), Error> {
    let consumer = bus.consumer(Topic::Signals, shard.index)?;
    let (stop, clusters) = (shard.stop.clone(), BTreeMap::new());
    let mut reader = Reader {
        bus,
        tenants,
        shard,
        consumer,
        clusters,
        overrides_revision: None,
        read_offset: None,
        trimmed: (None, 0),
    };
    while let Some(batch) =
        stop.run_until_cancelled(reader.consumer.next_batch(BATCH_BYTES, TIMEOUT)).await
    {
        let batch = batch?;
        // After the batch, so that a cluster's registration and a person's resolution come before what followed them.
        reader.follow_fleet().await?;
        reader.observe(&batch).await?;
        reader.evaluate(false).await?;
        if batch.caught_up {
            tokio::time::sleep(BATCH_DELAY).await;
        }
    }
    reader.evaluate(true).await
}

impl Reader {
    async fn follow_fleet(&mut self) -> Result<(), Error> {
        let fleet = self.tenants.fleet().await?;
        let partitions = self.bus.partitions(Topic::Signals);
        let is_ours = |key: &ClusterKey| {
            key.0 % partitions == self.shard.index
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
        let revision = Some(incidents::overrides::revision(self.tenants.db()).await?);
        if std::mem::replace(&mut self.overrides_revision, revision) != revision {
            for closure in incidents::overrides::recent(self.tenants.db(), now_ms()).await? {
                if let Some(cluster_triage) = self.clusters.get_mut(&closure.cluster) {
                    cluster_triage.triage.close(&closure.case, closure.through_ms, closure.at_ms);
                }
            }
        }
        Ok(())
    }

    async fn observe(&mut self, batch: &Batch) -> Result<(), Error> {
        for entry in &batch.entries {
            self.read_offset = Some(entry.offset);
            let Some(cluster_triage) = self
                .clusters
                .get_mut(&entry.cluster)
                .filter(|cluster_triage| !cluster_triage.has_saved(entry))
            else {
                continue;
            };
            // A message that triage cannot take must not hold back every page after it.
            let outcome = entry
                .decode::<FaultSignals>()
                .map_err(|error| error.to_string())
                .and_then(|signals| {
                    catch_unwind(AssertUnwindSafe(|| cluster_triage.observe(entry, &signals)))
                        .map_err(|_| "triage panicked".to_owned())
                });
            if let Err(cause) = outcome {
                self.bus.dead_letter(Topic::Signals, entry, cause).await?;
            }
        }
        metrics::counter!("fleetwatch_triage_messages_total").increment(batch.entries.len() as u64);
        let lag_ms = if batch.caught_up { 0 } else { now_ms() - batch.complete_until_ms };
        metrics::gauge!("fleetwatch_triage_lag_seconds", "partition" => self.shard.index.to_string()).set(lag_ms as f64 / 1e3);
        Ok(())
    }

    async fn evaluate(&mut self, stopping: bool) -> Result<(), Error> {
        let (db, lease) = (self.tenants.db(), &self.shard.lease);
        for cluster_triage in self.clusters.values_mut() {
            cluster_triage
                .evaluate(db, lease, stopping && cluster_triage.unsaved_offset.is_some(), now_ms())
                .await?;
        }
        // One at a time, so that no page waits for more than one cluster's checkpoint.
        let due = self.clusters.values_mut().filter_map(|cluster_triage| {
            Some((cluster_triage.checkpoint_due_ms()?, cluster_triage))
        });
        if let Some((_, cluster_triage)) =
            due.filter(|(due_ms, _)| *due_ms <= now_ms()).min_by_key(|(due_ms, _)| *due_ms)
        {
            cluster_triage.evaluate(db, lease, true, now_ms()).await?;
        }
        let unsaved =
            self.clusters.values().filter_map(|cluster_triage| cluster_triage.unsaved_offset).min();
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
