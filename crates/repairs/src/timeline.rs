//! Copies each repair's steps to the timeline of the incident that it is for.

use db::{Db, Lease, Result};
use faults::{Incident, Kind, Proof};
use incidents::{IncidentFilter, IncidentTx};
use model::time::{MINUTE_MS, Time};
use model::{ClusterKey, ClusterSet, PageRequest};
use remediation::Phase;
use remediation::sync::Report;

use crate::store::Document;

/// An incident may open this long after a step, and may have resolved this long before the first.
const NEAR_MS: i64 = 10 * MINUTE_MS;

/// The node's most serious of that time.
async fn incident_of(
    db: &Db,
    cluster: &ClusterSet,
    report: &Report,
    known: Option<i64>,
) -> Result<Option<Incident>> {
    let (start, end) = (
        report.steps.first().map(|step| step.at),
        report.steps.last().map(|step| Time(step.at.0 + NEAR_MS)),
    );
    let filter =
        IncidentFilter { node: Some(report.node.clone()), start, end, ..IncidentFilter::default() };
    let mut all =
        incidents::list(db, cluster, &filter, &PageRequest { limit: Some(100), cursor: None })
            .await?
            .items;
    all.retain(|it| !it.verdict.test && it.verdict.kind != Kind::Repair);
    Ok(all.into_iter().max_by_key(|it| {
        (it.verdict.severity, Some(it.id) == known, it.resolved_at.is_none(), -it.id)
    }))
}

/// Steps wait for their incident, which triage may open a little later.
pub async fn log_steps(
    db: &Db,
    lease: &Lease,
    clusters: &ClusterSet,
    since_ms: i64,
    now_ms: i64,
) -> Result<()> {
    let sql = "SELECT id, cluster_key, incident, logged_step, document FROM repairs WHERE changed_ms > $1 AND logged_step < last_step";
    let rows: Vec<(i64, i64, Option<i64>, i64, String)> =
        sqlx::query_as(sql).bind(since_ms - NEAR_MS).fetch_all(db.pool()).await?;
    for (id, key, known, logged, document) in rows {
        let Some(cluster) = clusters.by_key(ClusterKey(key as u32)) else { continue };
        let Document { report, ticket } = serde_json::from_str(&document)?;
        let own = clusters.filter(|other| other.key == cluster.key);
        let Some(incident) = incident_of(db, &own, &report, known).await? else { continue };
        let logged = if known == Some(incident.id) { logged } else { 0 };
        let mut tx = db.begin_under(lease, now_ms).await?;
        let mut incident_tx = IncidentTx::new(&mut tx, Some(cluster), now_ms).await?;
        let edit = incident_tx.edit(incident.id, |record| {
            for step in report.steps.iter().filter(|step| i64::from(step.number) > logged) {
                let by = if ticket.is_none() { "Controller: " } else { "" };
                record.log_repair(step.at, format!("{by}{}", step.text));
                // Triage resolves its own incidents.
                if step.phase == Phase::Standby
                    && incident.verdict.kind == Kind::Manual
                    && incident.opened_at < step.at
                    && !record.is_resolved()
                {
                    record.prove(Proof::validation(step.at.0), now_ms);
                }
            }
        });
        edit.await?;
        let last = report.steps.last().map_or(0, |step| i64::from(step.number));
        let update =
            sqlx::query("UPDATE repairs SET incident = $1, logged_step = $2 WHERE id = $3");
        update.bind(incident.id).bind(last).bind(id).execute(&mut *tx).await?;
        tx.commit().await?;
    }
    Ok(())
}
