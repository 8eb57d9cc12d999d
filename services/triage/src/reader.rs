//! Reads one partition of `signals`, and owns the clusters that are in it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use bus::{Batch, Bus, Consumer, Topic};
use control::Control;
use control::sharing::Share;
use model::time::{SECOND_MS, now_ms};
use model::wire::Signals;
use model::{ClusterKey, ClusterState};

use crate::Error;
use crate::cluster::Owned;

const BATCH_BYTES: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_millis(500);
/// Small batches cost more in queries than in triage.
const GATHERING: Duration = Duration::from_millis(150);
const TRIM_EVERY_MS: i64 = 5 * SECOND_MS;

struct Reader {
    bus: Bus,
    control: Control,
    share: Share,
    consumer: Consumer,
    clusters: BTreeMap<ClusterKey, Owned>,
    closures_revision: Option<i64>,
    read_offset: Option<i64>,
    trimmed: (Option<i64>, i64),
}

pub async fn run(bus: Bus, control: Control, share: Share) -> Result<(), Error> {
    let consumer = bus.consumer(Topic::Signals, share.index)?;
    let (stop, clusters) = (share.stop.clone(), BTreeMap::new());
    let mut reader = Reader {
        bus,
        control,
        share,
        consumer,
        clusters,
        closures_revision: None,
        read_offset: None,
        trimmed: (None, 0),
    };
    while let Some(batch) =
        stop.run_until_cancelled(reader.consumer.next_batch(BATCH_BYTES, PATIENCE)).await
    {
        let batch = batch?;
        // After the batch, so that a cluster's registration and a person's resolution come before what followed them.
        reader.follow_control().await?;
        reader.observe(&batch).await?;
        reader.judge(false).await?;
        if batch.caught_up {
            tokio::time::sleep(GATHERING).await;
        }
    }
    reader.judge(true).await
}

impl Reader {
    async fn follow_control(&mut self) -> Result<(), Error> {
        let fleet = self.control.fleet().await?;
        let partitions = self.bus.partitions(Topic::Signals);
        let is_ours = |key: &ClusterKey| {
            key.0 % partitions == self.share.index
                && fleet
                    .by_key(*key)
                    .is_some_and(|cluster| cluster.spec.state != ClusterState::Retired)
        };
        self.clusters.retain(|key, _| is_ours(key));
        for cluster in fleet.clusters().filter(|cluster| is_ours(&cluster.key)) {
            if let Some(owned) = self.clusters.get_mut(&cluster.key) {
                owned.update(cluster);
                continue;
            }
            self.clusters
                .insert(cluster.key, Owned::load(&self.control, cluster.clone(), now_ms()).await?);
            self.closures_revision = None;
        }
        let revision = Some(self.control.closures_revision().await?);
        if std::mem::replace(&mut self.closures_revision, revision) != revision {
            for closure in self.control.closures(now_ms()).await? {
                if let Some(owned) = self.clusters.get_mut(&closure.cluster) {
                    owned.triage.close(&closure.case, closure.through_ms, closure.at_ms);
                }
            }
        }
        Ok(())
    }

    async fn observe(&mut self, batch: &Batch) -> Result<(), Error> {
        for entry in &batch.entries {
            self.read_offset = Some(entry.offset);
            let Some(owned) =
                self.clusters.get_mut(&entry.cluster).filter(|owned| !owned.has_saved(entry))
            else {
                continue;
            };
            // A message that triage cannot take must not hold back every page after it.
            let outcome =
                entry.decode::<Signals>().map_err(|error| error.to_string()).and_then(|signals| {
                    catch_unwind(AssertUnwindSafe(|| owned.observe(entry, &signals)))
                        .map_err(|_| "triage panicked".to_owned())
                });
            if let Err(cause) = outcome {
                self.bus.set_aside(Topic::Signals, entry, cause).await?;
            }
        }
        metrics::counter!("fleetwatch_triage_messages_total").increment(batch.entries.len() as u64);
        let lag_ms = if batch.caught_up { 0 } else { now_ms() - batch.complete_until_ms };
        metrics::gauge!("fleetwatch_triage_lag_seconds", "partition" => self.share.index.to_string()).set(lag_ms as f64 / 1e3);
        Ok(())
    }

    async fn judge(&mut self, stopping: bool) -> Result<(), Error> {
        let (control, lease) = (&self.control, &self.share.lease);
        for owned in self.clusters.values_mut() {
            owned
                .judge(control, lease, stopping && owned.unsaved_offset.is_some(), now_ms())
                .await?;
        }
        // One at a time, so that no page waits for more than one cluster's checkpoint.
        let due = self
            .clusters
            .values_mut()
            .filter_map(|owned| Some((owned.checkpoint_due_ms()?, owned)));
        if let Some((_, owned)) =
            due.filter(|(due_ms, _)| *due_ms <= now_ms()).min_by_key(|(due_ms, _)| *due_ms)
        {
            owned.judge(control, lease, true, now_ms()).await?;
        }
        let unsaved = self.clusters.values().filter_map(|owned| owned.unsaved_offset).min();
        let saved = unsaved.map(|offset| offset - 1).or(self.read_offset);
        let is_due = stopping || now_ms() - self.trimmed.1 >= TRIM_EVERY_MS;
        if let Some(offset) =
            saved.filter(|offset| *offset >= 0 && is_due && saved != self.trimmed.0)
        {
            self.consumer.commit(offset).await?;
            self.trimmed = (saved, now_ms());
        }
        Ok(())
    }
}
