//! The work on whole tables, which one writer does for all. Purges and compaction take turns, so that neither brings
//! back what the other has removed.

use std::convert::Infallible;
use std::time::Duration;

use bus::Bus;
use db::{Db, Lease, Shard};
use telemetry_store::Store;
use tokio_util::sync::CancellationToken;

use crate::compactor::Compactor;

const CHECK_INTERVAL: Duration = Duration::from_secs(3);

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
        self.db.run_shards("purge", 1, stop, work).await;
        Ok(())
    }

    async fn watch(&self, lease: &Lease) -> db::Result<()> {
        let mut compactor = Compactor::default();
        loop {
            self.purge_due(lease).await?;
            match compactor.work(&self.store, &self.db).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    metrics::counter!("fleetwatch_compaction_failures_total").increment(1);
                    tracing::warn!(%error, "cannot build rollups or convert old samples; trying again");
                    // A store that has been replaced needs its tables again.
                    let _ = self.store.migrate().await;
                }
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }
}
