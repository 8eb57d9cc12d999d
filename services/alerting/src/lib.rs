//! Evaluates rules, routes alerts and delivers pages.
//!
//! The parts meet only in the control database: the ruler fills the outbox, the router turns that into deliveries, and
//! the delivery worker sends those. Each works under leases that replicas share, and starts again from the database after any
//! failure.

mod delivery_worker;
mod request;
mod resolver;
mod router;
mod ruler;
mod smtp;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use alert_routing::AllowedAddresses;
use db::Shard;
use delivery_worker::DeliveryWorker;
use router::Router;
pub use ruler::Ruler;
use tasks::watchdog::watch;
use tenants::Tenants;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// Routes and delivers until `stop`. Links in pages start with `external_url`.
pub async fn page(
    tenants: Tenants,
    external_url: String,
    allowed: AllowedAddresses,
    stop: CancellationToken,
) -> reqwest::Result<()> {
    let http = request::Clients::new(allowed)?;
    let queued = Arc::new(Notify::new());
    // Grouping and inhibition need all alerts in one place, so routing is one shard.
    let routing = tenants.db().run_shards("routing", 1, stop.clone(), |shard: Shard| {
        let (load, queued) =
            (Router::load(tenants.clone(), shard.lease, external_url.clone()), queued.clone());
        watch("routing", async move { load.await?.run(&queued, &shard.stop).await })
    });
    let delivery = tenants.db().run_shards(
        "delivery",
        delivery_worker::SHARDS,
        stop.clone(),
        |shard: Shard| {
            let (delivery_worker, queued) = (
                DeliveryWorker { db: tenants.db().clone(), lease: shard.lease, http: http.clone() },
                queued.clone(),
            );
            watch("delivery", async move {
                delivery_worker.run(shard.index, &queued, &shard.stop).await
            })
        },
    );
    tokio::join!(routing, delivery);
    Ok(())
}

/// The shard that a receiver or a rule file belongs to. Every replica, of any release, must agree on it.
fn shard_of(name: &str, shards: u32) -> u32 {
    u32::from_str_radix(&alert_routing::fingerprint(name)[..8], 16).unwrap_or(0) % shards
}

/// False if it was cut short by `stop`.
async fn pause(stop: &CancellationToken, length: Duration) -> bool {
    stop.run_until_cancelled(tokio::time::sleep(length)).await.is_some()
}
