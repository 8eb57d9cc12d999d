//! Incidents that a person opens.

use db::{Db, Error, Result};
use faults::{Action, Incident, Severity};
use model::time::now_ms;
use model::{Cluster, ClusterId};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::actions::MAX_NAME_BYTES;
use crate::write::IncidentTx;

const MAX_SUMMARY_BYTES: usize = 500;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewIncident {
    pub cluster: ClusterId,
    pub node: String,
    /// The customer sees it.
    pub summary: String,
    /// `warning` by default. `critical` pages.
    pub severity: Option<Severity>,
    /// `inspect` by default.
    pub action: Option<Action>,
}

pub fn check_node_name(node: &str) -> Result<()> {
    match node.trim().is_empty() || node.len() > MAX_NAME_BYTES {
        true => Err(Error::Invalid(format!(
            "the node's name must not be blank or longer than {MAX_NAME_BYTES} bytes"
        ))),
        false => Ok(()),
    }
}

pub async fn open_by_hand(
    db: &Db,
    actor: &str,
    cluster: &Cluster,
    new: NewIncident,
) -> Result<Incident> {
    check_node_name(&new.node)?;
    if new.summary.trim().is_empty() || new.summary.len() > MAX_SUMMARY_BYTES {
        return Err(Error::Invalid(format!(
            "the summary must not be blank or longer than {MAX_SUMMARY_BYTES} bytes"
        )));
    }
    let facts = crate::inventory::facts_of(db, cluster, &new.node).await?;
    let facts = facts
        .ok_or_else(|| Error::NotFound(format!("node {} of cluster {}", new.node, cluster.id())))?;
    let mut tx = db.begin().await?;
    let case = format!("manual/{}", tx.next_id("manual_incidents").await?);
    let mut assessment = faults::watch::of_node(
        "manual.opened",
        case,
        &new.node,
        new.summary.trim().to_owned(),
        now_ms(),
    );
    let verdict = &mut assessment.verdict;
    (verdict.severity, verdict.action) =
        (new.severity.unwrap_or(verdict.severity), new.action.unwrap_or(verdict.action));
    verdict.labels = facts.labels;
    if verdict.severity == Severity::Critical {
        (verdict.blocks.whole_node, verdict.blocks.gpus) = (true, facts.gpu_count);
    }
    let incident =
        IncidentTx::new(&mut tx, Some(cluster), now_ms()).await?.assess(assessment).await?;
    tx.audit(
        actor,
        "incident.open",
        &incident.id.to_string(),
        &serde_json::json!({"cluster": cluster.id()}),
    )
    .await?;
    tx.commit().await?;
    Ok(incident)
}
