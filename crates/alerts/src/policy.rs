//! Loads all that the router needs to know.

use alert_routing::RoutingPolicy;
use db::{Db, Error, Result};
use faults::IncidentRecord;
use model::{Cluster, Fleet};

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

/// Why a GPU that fell off the bus would page nobody just now, if it would not.
pub async fn why_not_paged(
    db: &Db,
    fleet: &Fleet,
    cluster: &Cluster,
    now_ms: i64,
) -> Result<Option<&'static str>> {
    let alert = IncidentRecord::sample_alert(cluster, now_ms)
        .ok_or_else(|| Error::Invalid("the sample raised no fault".into()))?;
    Ok(load_policy(db, now_ms).await?.why_not_paged(&alert, fleet, now_ms))
}
