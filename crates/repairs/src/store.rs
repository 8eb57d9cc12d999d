//! The table of repairs.

use db::{Db, Error, Result, Tx, plain_text};
use faults::{RepairState, ReportedRepair};
use incidents::key_list;
use model::time::{DAY_MS, Time};
use model::{ClusterKey, ClusterSet};
use remediation::sync::Report;
use remediation::{Phase, Step};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::repair::{Repair, assess};

/// A list has those that have ended this lately.
const LISTED_MS: i64 = 7 * DAY_MS;
/// Their steps stay in their incidents' timelines.
const KEPT_MS: i64 = 90 * DAY_MS;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Document {
    /// Its times are by our clock.
    pub report: Report,
    pub ticket: Option<String>,
}

impl Document {
    /// For what no controller has said.
    pub fn enter(&mut self, phase: Phase, text: &str, now_ms: i64) {
        let report = &mut self.report;
        (report.phase, report.message, report.since, report.deadline) =
            (phase, text.to_owned(), Some(Time(now_ms)), None);
        let number = report.steps.last().map_or(1, |step| step.number.saturating_add(1));
        report.steps.push(Step { number, at: Time(now_ms), phase, text: text.to_owned() });
    }

    fn for_triage(&self) -> Option<ReportedRepair> {
        let report = &self.report;
        let passed = report.steps.iter().rev().find(|step| step.phase == Phase::Standby);
        Some(ReportedRepair {
            since_ms: report.cordoned_at?.0,
            ended_ms: report.since.filter(|_| report.phase.is_over()).map(|since| since.0),
            state: match report.phase {
                Phase::WithProvider => RepairState::WithProvider,
                Phase::Holding | Phase::Validating => RepairState::Validating,
                _ => RepairState::Cordoned,
            },
            validation_ms: report
                .validated_at
                .zip(passed)
                .map(|(began, passed)| (began.0, passed.at.0)),
        })
    }
}

/// Returns its id. `old` is what is stored under the same UID.
pub(crate) async fn save(
    tx: &mut Tx,
    cluster: ClusterKey,
    old: Option<&Document>,
    new: &Document,
    now_ms: i64,
) -> Result<i64> {
    if old.and_then(Document::for_triage) != new.for_triage() {
        incidents::overrides::announce(tx).await?;
    }
    let (id, report) = (if old.is_none() { tx.next_id("repairs").await? } else { 0 }, &new.report);
    let sql = "INSERT INTO repairs VALUES ($1, $2, $3, $4, $5, $6, NULL, 0, $7, $8) ON CONFLICT (cluster_key, uid) \
               DO UPDATE SET is_open = $5, changed_ms = $6, last_step = $7, document = $8 RETURNING id";
    let query =
        sqlx::query_scalar(sql).bind(id).bind(i64::from(cluster)).bind(plain_text(&report.uid));
    let query =
        query.bind(plain_text(&report.node)).bind(i64::from(!report.phase.is_over())).bind(now_ms);
    let query = query
        .bind(report.steps.last().map_or(0, |step| i64::from(step.number)))
        .bind(serde_json::to_string(new)?);
    Ok(query.fetch_one(&mut **tx).await?)
}

async fn select(
    db: &Db,
    clusters: &ClusterSet,
    condition: &str,
    value: i64,
    now_ms: i64,
) -> Result<Vec<Repair>> {
    let sql = format!(
        "SELECT id, r.cluster_key, incident, r.document, seen_ms FROM repairs r LEFT JOIN repair_controllers c \
         ON c.cluster_key = r.cluster_key WHERE r.cluster_key IN ({}) AND ({condition}) ORDER BY id DESC",
        key_list(clusters, false)
    );
    type Row = (i64, i64, Option<i64>, String, Option<i64>);
    let (rows, mut repairs): (Vec<Row>, _) =
        (sqlx::query_as(AssertSqlSafe(sql)).bind(value).fetch_all(db.pool()).await?, Vec::new());
    for (id, key, incident, document, seen_ms) in rows {
        let Some(cluster) = clusters.by_key(ClusterKey(key as u32)) else { continue };
        let Document { report, ticket } = serde_json::from_str(&document)?;
        let (status, attention) = assess(&report, seen_ms.filter(|_| ticket.is_none()), now_ms);
        let (customer, cluster) = (cluster.customer.id.clone(), cluster.id().clone());
        repairs.push(Repair { id, customer, cluster, status, attention, incident, ticket, report });
    }
    repairs.sort_by_key(|repair| repair.status);
    Ok(repairs)
}

/// The stuck first, then the waiting and the running, each newest first. `with_done` adds those of the last week.
pub async fn list(
    db: &Db,
    clusters: &ClusterSet,
    with_done: bool,
    now_ms: i64,
) -> Result<Vec<Repair>> {
    select(
        db,
        clusters,
        "is_open = 1 OR changed_ms > $1",
        if with_done { now_ms - LISTED_MS } else { i64::MAX },
        now_ms,
    )
    .await
}

pub async fn get(db: &Db, clusters: &ClusterSet, id: i64, now_ms: i64) -> Result<Repair> {
    select(db, clusters, "id = $1", id, now_ms)
        .await?
        .pop()
        .ok_or_else(|| Error::NotFound(format!("repair {id}")))
}

/// Each with its cluster, node and id.
pub async fn for_triage(
    db: &Db,
    now_ms: i64,
) -> Result<Vec<(ClusterKey, String, i64, ReportedRepair)>> {
    let query = sqlx::query_as(
        "SELECT cluster_key, id, document FROM repairs WHERE is_open = 1 OR changed_ms > $1 ORDER BY id",
    );
    let (rows, mut repairs): (Vec<(i64, i64, String)>, _) =
        (query.bind(now_ms - LISTED_MS).fetch_all(db.pool()).await?, Vec::new());
    for (key, id, document) in rows {
        let document: Document = serde_json::from_str(&document)?;
        repairs.extend(
            document
                .for_triage()
                .map(|repair| (ClusterKey(key as u32), document.report.node, id, repair)),
        );
    }
    Ok(repairs)
}

pub async fn prune(db: &Db, now_ms: i64) -> Result<()> {
    let mut tx = db.begin().await?;
    for sql in [
        "DELETE FROM repairs WHERE is_open = 0 AND changed_ms < $1",
        "DELETE FROM repair_commands WHERE expires_ms < $1",
    ] {
        sqlx::query(sql).bind(now_ms - KEPT_MS).execute(&mut *tx).await?;
    }
    tx.commit().await
}
