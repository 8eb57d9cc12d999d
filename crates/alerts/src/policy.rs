//! Loads all that the router needs to know.

use alert_routing::RoutingPolicy;
use db::{Db, Error, Result};
use faults::IncidentRecord;
use model::{Cluster, Fleet, Labels};

/// With the receivers' secrets, so it is for the service alone.
pub async fn load_policy(db: &Db, now_ms: i64) -> Result<RoutingPolicy> {
    let receivers = crate::routing_table::load_receivers(db.pool()).await?;
    Ok(RoutingPolicy {
        receivers: receivers
            .into_iter()
            .map(|receiver| (receiver.name.clone(), receiver))
            .collect(),
        routing: crate::config::routing(db).await?,
        silences: crate::silences::ending_after(db, now_ms).await?,
        windows: crate::maintenance_windows::list(db).await?,
    })
}

/// Why a GPU that fell off the bus on one of these nodes would page nobody just now, if it would not.
pub async fn why_not_paged(
    db: &Db,
    fleet: &Fleet,
    cluster: &Cluster,
    nodes: &[(String, Labels)],
    now_ms: i64,
) -> Result<Option<String>> {
    let mut alert = IncidentRecord::sample_alert(cluster, now_ms)
        .ok_or_else(|| Error::Invalid("the sample raised no fault".into()))?;
    let policy = load_policy(db, now_ms).await?;
    let why_not_paged = policy.why_not_paged(fleet, now_ms);
    if nodes.is_empty() {
        return Ok(why_not_paged(&alert).map(str::to_owned));
    }
    let common = alert.labels.clone();
    let causes = Vec::from_iter(nodes.iter().filter_map(|(node, labels)| {
        alert.labels =
            Labels::new(labels.iter().chain(common.iter()).chain([("node", node.as_str())]));
        Some((node, why_not_paged(&alert)?))
    }));
    Ok(causes.first().map(|(node, cause)| match causes.len() {
        count if count == nodes.len() => (*cause).to_owned(),
        1 => format!("on {node}, {cause}"),
        count => format!("on {node} and {} more, {cause}", count - 1),
    }))
}
