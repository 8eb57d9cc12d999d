//! Purges offboarded clusters from every store, once their grace period is over.
//!
//! Each step can be repeated, so a purge that is cut short begins again from the top.

use std::time::Duration;

use bus::BusError;
use db::Lease;
use heads::directory;
use model::time::{SECOND_MS, Time, now_ms};
use tenants::offboarding::Offboarding;
use tenants::purge::PurgeTx;
use tokio::time::sleep;

use crate::Maintenance;

/// By then every gateway has seen that the clusters are retired.
const ADMISSION_MS: i64 = 3 * SECOND_MS;

/// In the year 9999, for a topic that is kept for ever.
const NEVER_MS: i64 = 253_402_128_000_000;

#[derive(Debug, thiserror::Error)]
enum PurgeError {
    #[error(transparent)]
    Db(#[from] db::Error),
    #[error(transparent)]
    Store(#[from] telemetry_store::Error),
    #[error(transparent)]
    Bus(#[from] BusError),
}

impl Maintenance {
    pub(crate) async fn purge_due(&self, lease: &Lease) -> db::Result<()> {
        for plan in tenants::purge::due(&self.db, now_ms()).await? {
            if let Err(error) = self.purge(lease, &plan).await {
                metrics::counter!("fleetwatch_work_failures_total", "work" => "purge").increment(1);
                tracing::error!(%error, offboarding = plan.id, "a purge failed and will be tried again");
                tenants::purge::update_receipt(&self.db, lease, plan.id, |plan| {
                    plan.trouble = Some(error.to_string())
                })
                .await?;
            }
        }
        Ok(())
    }

    /// False if the offboarding has been cancelled.
    async fn purge_records(&self, lease: &Lease, id: i64) -> db::Result<bool> {
        let Some(mut purge) = PurgeTx::begin(&self.db, lease, id).await? else { return Ok(false) };
        let (PurgeTx { tx, plan }, mut deleted) = (&mut purge, Vec::new());
        for key in plan.keys() {
            // First, since it keeps the hardware's history under no cluster.
            incidents::history::purge_cluster(tx, key).await?;
        }
        for (cluster, key) in plan.clusters.iter().zip(plan.keys()) {
            deleted.extend(alerts::purge::cluster(tx, &cluster.id, key).await?);
        }
        if plan.whole_customer {
            deleted.extend(alerts::purge::customer(tx, &plan.customer).await?);
        }
        purge.commit(&self.db, deleted).await?;
        Ok(true)
    }

    async fn purge(&self, lease: &Lease, plan: &Offboarding) -> Result<(), PurgeError> {
        let (db, keys) = (&self.db, plan.keys());
        if !self.purge_records(lease, plan.id).await? {
            return Ok(());
        }
        let last_admission_ms = plan.requested_at.0 + ADMISSION_MS;
        loop {
            // A writer learns of the purge before it moves its watermark, and stores nothing of theirs from then on.
            let goal_ms = now_ms().max(last_admission_ms);
            while ingest_status::watermark::get(db).await?.time_ms <= goal_ms {
                sleep(Duration::from_millis(500)).await;
            }
            // It ends any flush that was under way, and takes their messages off the bus.
            directory::flush(db).await?;
            let found = self.store.count_rows(&keys).await?;
            if found.is_empty() {
                break;
            }
            let note = |plan: &mut Offboarding| {
                for (table, rows) in found {
                    let noted = plan.telemetry_rows.entry(table).or_default();
                    *noted = rows.max(*noted);
                }
            };
            tenants::purge::update_receipt(db, lease, plan.id, note).await?;
            self.store.purge(&keys).await?;
        }
        let kept_until = self
            .bus
            .forget(&keys)
            .await?
            .map(|kept_ms| Time(last_admission_ms.saturating_add(kept_ms).min(NEVER_MS)));
        tenants::purge::update_receipt(db, lease, plan.id, |plan| {
            plan.kafka_expires_at = kept_until
        })
        .await?;
        // Triage and rules may have saved once more before they noticed.
        self.purge_records(lease, plan.id).await?;
        Ok(tenants::purge::finish(db, lease, plan.id).await?)
    }
}
