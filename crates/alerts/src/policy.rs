//! Loads all that the router needs to know.

use alert_routing::RoutingPolicy;
use db::{Db, Result};

/// With the receivers' secrets, so it is for the service alone.
pub async fn load_policy(db: &Db, now_ms: i64) -> Result<RoutingPolicy> {
    let receivers = crate::routing_table::load_receivers(db.pool()).await?;
    Ok(RoutingPolicy {
        receivers: receivers
            .into_iter()
            .map(|receiver| (receiver.name.clone(), receiver))
            .collect(),
        routing: crate::routes::get(db).await?,
        silences: crate::silences::ending_after(db, now_ms).await?,
        windows: crate::maintenance_windows::list(db).await?,
    })
}
