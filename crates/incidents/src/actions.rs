//! What people do to incidents.

use db::{Db, Error, Precondition, Result};
use faults::{Incident, OperatorAction};
use model::time::now_ms;
use model::{ClusterKey, ClusterSet};

use crate::read::IncidentDetail;
use crate::sql::EDITS_PER_TX;
use crate::write::IncidentTx;

const MAX_NOTE_BYTES: usize = 10_000;
pub(crate) const MAX_NAME_BYTES: usize = 200;

/// What its ETag is made from. Triage changes the rest all the time, and notes and actions overwrite nothing.
pub fn editable(incident: &Incident) -> impl serde::Serialize + use<> {
    (incident.assignee.clone(), incident.correction.clone())
}

/// Acknowledging or resolving an incident does the same to those that it groups.
pub async fn apply_action(
    db: &Db,
    actor: &str,
    clusters: &ClusterSet,
    id: i64,
    step: OperatorAction,
    precondition: &Precondition,
) -> Result<IncidentDetail> {
    let (action, text, most) = match &step {
        OperatorAction::Acknowledge => ("incident.acknowledge", None, 0),
        OperatorAction::Unacknowledge => ("incident.unacknowledge", None, 0),
        OperatorAction::Assign(assignee) => ("incident.assign", assignee.as_ref(), MAX_NAME_BYTES),
        OperatorAction::Note(text) => ("incident.note", Some(text), MAX_NOTE_BYTES),
        OperatorAction::Resolve(note) => ("incident.resolve", note.as_ref(), MAX_NOTE_BYTES),
        OperatorAction::Reopen => ("incident.reopen", None, 0),
    };
    if text.is_some_and(|text| text.trim().is_empty() || text.len() > most) {
        return Err(Error::Invalid(format!(
            "the text must not be blank or longer than {most} bytes"
        )));
    }
    let incident = crate::get(db, clusters, id).await?;
    let owner = incident.cluster.as_ref().and_then(|id| clusters.get(id)).map(|cluster| &**cluster);
    // Members go first, so that none is ever left unresolved under a resolved parent.
    if incident.verdict.node.is_none() && step.reaches_members() {
        let step = match &step {
            // A fleet incident's note may name other customers.
            OperatorAction::Resolve(_) if owner.is_none() => OperatorAction::Resolve(None),
            step => step.clone(),
        };
        apply_to_members(db, clusters, id, &step, actor).await?;
    }
    let mut tx = db.begin().await?;
    let mut incident_tx = IncidentTx::new(&mut tx, owner, now_ms()).await?;
    let mut record = incident_tx.by_id(id).await?;
    precondition.check(&format!("incident {id}"), Some(&editable(&record.incident)))?;
    record
        .apply(step.clone(), actor, incident_tx.now_ms)
        .map_err(|refused| Error::Conflict(refused.to_string()))?;
    incident_tx.save(&mut record).await?;
    if matches!(step, OperatorAction::Resolve(_) | OperatorAction::Reopen) {
        incident_tx.release_members().await?;
        crate::overrides::announce(&mut tx).await?;
    }
    let detail = serde_json::json!({"cluster": record.incident.cluster});
    tx.audit(actor, action, &id.to_string(), &detail).await?;
    tx.commit().await?;
    crate::detail(db, clusters, id).await
}

async fn apply_to_members(
    db: &Db,
    clusters: &ClusterSet,
    parent: i64,
    step: &OperatorAction,
    actor: &str,
) -> Result<()> {
    let sql = "SELECT cluster_key, id FROM incidents WHERE state IN ('open', 'acknowledged') AND (parent = $1 \
               OR fleet_parent = $1 OR parent IN (SELECT id FROM incidents WHERE fleet_parent = $1)) \
               ORDER BY cluster_key, parent DESC, id";
    let members: Vec<(i64, i64)> = sqlx::query_as(sql).bind(parent).fetch_all(db.pool()).await?;
    for chunk in members.chunk_by(|a, b| a.0 == b.0).flat_map(|all| all.chunks(EDITS_PER_TX)) {
        let Some(cluster) = clusters.by_key(ClusterKey(chunk[0].0 as u32)) else { continue };
        let mut tx = db.begin().await?;
        let mut incident_tx = IncidentTx::new(&mut tx, Some(cluster), now_ms()).await?;
        for (_, id) in chunk {
            // Only a resolved incident refuses these steps.
            incident_tx
                .edit(*id, |record| drop(record.apply(step.clone(), actor, now_ms())))
                .await?;
        }
        crate::overrides::announce(&mut tx).await?;
        tx.commit().await?;
    }
    Ok(())
}
