//! Repairs that no controller makes. Triage treats such a node as it does a cordoned one.

use db::{Db, Error, Result, plain_text};
use model::time::Time;
use model::{Cluster, ClusterSet};
use remediation::Phase;
use remediation::sync::Report;
use serde_json::json;

use crate::Repair;
use crate::store::{Document, save};

const MAX_TICKET_BYTES: usize = 200;

pub async fn start(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    (cluster, node): (&Cluster, &str),
    ticket: &str,
    now_ms: i64,
) -> Result<Repair> {
    if ticket.trim().is_empty() || ticket.len() > MAX_TICKET_BYTES {
        return Err(Error::Invalid(format!(
            "the ticket must not be blank or longer than {MAX_TICKET_BYTES} bytes"
        )));
    }
    incidents::inventory::node(db, clusters, cluster.id(), node, now_ms).await?;
    let mut tx = db.begin().await?;
    // Two marks of one node take turns here.
    let uid = format!("manual/{}", tx.next_id("manual_repairs").await?);
    let query = sqlx::query_scalar::<_, i64>(
        "SELECT id FROM repairs WHERE cluster_key = $1 AND node = $2 AND is_open = 1 AND uid LIKE 'manual/%'",
    );
    if let Some(id) =
        query.bind(i64::from(cluster.key)).bind(plain_text(node)).fetch_optional(&mut *tx).await?
    {
        return Err(Error::Conflict(format!("node {node} is in repair {id} already")));
    }
    let report =
        Report { uid, node: node.to_owned(), cordoned_at: Some(Time(now_ms)), ..Report::default() };
    let mut document = Document { report, ticket: Some(ticket.trim().to_owned()) };
    // Customers read the steps, and the ticket is for staff.
    document.enter(Phase::Repairing, "An operator marked the node as in repair.", now_ms);
    let id = save(&mut tx, cluster.key, None, &document, now_ms).await?;
    tx.audit(
        actor,
        "repair.start",
        &id.to_string(),
        &json!({"cluster": cluster.id(), "node": node, "ticket": ticket}),
    )
    .await?;
    tx.commit().await?;
    crate::get(db, clusters, id, now_ms).await
}

/// Also for the repair of a controller that has been removed.
pub async fn end(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    id: i64,
    now_ms: i64,
) -> Result<Repair> {
    let Repair { cluster, report, ticket, .. } = crate::get(db, clusters, id, now_ms).await?;
    let own = clusters.filter(|other| *other.id() == cluster);
    let is_controlled = crate::controllers::list(db, &own, now_ms)
        .await?
        .iter()
        .any(|controller| !controller.is_silent);
    if report.phase.is_over() || ticket.is_none() && is_controlled {
        let why = if report.phase.is_over() {
            "is over"
        } else {
            "is its controller's: the customer can delete its NodeRemediation"
        };
        return Err(Error::Conflict(format!("repair {id} {why}")));
    }
    let (old, mut tx) = (Document { report, ticket }, db.begin().await?);
    let mut new = old.clone();
    new.enter(
        if old.ticket.is_some() { Phase::Restored } else { Phase::Released },
        "An operator ended the repair.",
        now_ms,
    );
    for cluster in own.iter() {
        save(&mut tx, cluster.key, Some(&old), &new, now_ms).await?;
    }
    tx.audit(actor, "repair.end", &id.to_string(), &json!({"cluster": cluster})).await?;
    tx.commit().await?;
    crate::get(db, clusters, id, now_ms).await
}
