//! The gateway's periodic work.

use std::time::Duration;

use bus::Topic;
use model::time::now_ms;
use tokio_util::sync::CancellationToken;

use crate::{Gateway, lock};

const TICK: Duration = Duration::from_millis(500);
const TICKS_A_MINUTE: u64 = 120;

impl Gateway {
    pub(crate) async fn keep_up(&self, stop: &CancellationToken) {
        for tick in 0u64.. {
            if tick % 2 == 0 {
                self.tenant_quotas.exchange(&self.tenants).await;
                // The allowlist's reader reports a database that is down.
                if let Ok(watermark) = ingest_status::watermark::get(self.tenants.db()).await {
                    self.bus.note_stored(watermark);
                }
                let requests =
                    ingest_status::agent_requests::pending(self.tenants.db(), now_ms()).await;
                *lock(&self.agent_requests) = requests.unwrap_or_default();
            }
            self.report().await;
            metrics::gauge!("fleetwatch_ingest_memory_bytes").set(self.memory.held_bytes() as f64);
            if tick % 10 == 0
                && let Some(Err(error)) = self.settings.tls.as_ref().map(crate::Tls::reload)
            {
                tracing::warn!(%error, "keeping the old certificate");
            }
            if tick % TICKS_A_MINUTE == 0
                && let Err(error) = ingest_status::prune(self.tenants.db(), now_ms()).await
            {
                tracing::warn!(%error, "cannot prune old refusals");
            }
            if tick % (10 * TICKS_A_MINUTE) == 0 {
                let caches: Vec<_> = lock(&self.caches).values().cloned().collect();
                tokio::task::spawn_blocking(move || caches.iter().for_each(|cache| cache.age()));
            }
            if stop.run_until_cancelled(tokio::time::sleep(TICK)).await.is_none() {
                return;
            }
        }
    }

    /// With other partitions, series go to heads that have not seen their labels. Never returns.
    pub(crate) async fn follow_partitions(&self) {
        let mut partitions = self.bus.partitions_other_than(Topic::Telemetry, 0).await;
        loop {
            partitions = self.bus.partitions_other_than(Topic::Telemetry, partitions).await;
            lock(&self.caches).clear();
        }
    }

    pub(crate) async fn report(&self) {
        let Some(report) = self.stats.take() else { return };
        if let Err(error) = ingest_status::record(self.tenants.db(), &report).await {
            tracing::warn!(%error, "cannot record acceptances and refusals");
            self.stats.put_back(report);
        }
    }
}
