//! The work on whole tables, which one writer does for all. Purges, deletions, compaction and changes of retention take
//! turns, so that none brings back what another has removed.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use bus::Bus;
use db::{Db, Lease, Shard};
use heads::deletions::{self, MAINTENANCE_LEASES};
use telemetry_store::Store;
use tokio_util::sync::CancellationToken;

use crate::compactor::Compactor;
use crate::retention::RetentionEnforcer;

const CHECK_INTERVAL: Duration = Duration::from_secs(3);
/// A server that was replaced, or was down during an upgrade, gets its tables this soon.
const MIGRATION_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Maintenance {
    pub bus: Bus,
    pub store: Store,
    pub db: Db,
}

impl Maintenance {
    pub async fn run(self, stop: CancellationToken) -> Result<(), Infallible> {
        let work = |shard: Shard| {
            let own = self.clone();
            async move {
                shard.stop.run_until_cancelled(own.watch(&shard.lease)).await.unwrap_or(Ok(()))
            }
        };
        // Apart from the rest, so that no purge holds up an alert.
        let alert = |shard: Shard| {
            let own = self.clone();
            async move {
                let watch = own.watch_series_limits(&shard.lease);
                shard.stop.run_until_cancelled(watch).await.unwrap_or(Ok(()))
            }
        };
        tokio::join!(
            self.db.run_shards(MAINTENANCE_LEASES, 1, stop.clone(), work),
            self.db.run_shards("series-limits", 1, stop, alert)
        );
        Ok(())
    }

    async fn delete_series(&self) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
        for id in deletions::pending(&self.db).await? {
            deletions::carry_out(&self.db, &self.store, id, true).await?;
        }
        Ok(false)
    }

    async fn watch(&self, lease: &Lease) -> db::Result<()> {
        let (mut compactor, mut retention) = (Compactor::default(), RetentionEnforcer::default());
        let (tenants, mut migrated_at) = (tenants::Tenants::load(&self.db).await?, Instant::now());
        loop {
            if migrated_at.elapsed() >= MIGRATION_INTERVAL {
                migrated_at = Instant::now();
                // The writers report a store that is down.
                let _ = self.store.migrate().await;
            }
            self.purge_due(lease).await?;
            let outcomes = [
                ("deletions", self.delete_series().await),
                ("retention", retention.work(&self.store, &tenants).await),
                ("rollups", compactor.work(&self.store, &self.db).await),
            ];
            for (work, error) in
                outcomes.iter().filter_map(|(work, outcome)| Some((work, outcome.as_ref().err()?)))
            {
                metrics::counter!("fleetwatch_compaction_failures_total", "work" => *work)
                    .increment(1);
                tracing::warn!(%error, work, "background work on ClickHouse failed; trying again");
            }
            if !outcomes.iter().any(|(_, outcome)| matches!(outcome, Ok(true))) {
                tokio::time::sleep(CHECK_INTERVAL).await;
            }
        }
    }
}
