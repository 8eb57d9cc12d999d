//! What clusters' controllers report.

use std::collections::BTreeMap;

use db::{Db, Error, Result, parse_all, plain_text};
use incidents::key_list;
use model::time::{DAY_MS, MINUTE_MS, Time};
use model::{ClusterId, ClusterKey, ClusterSet};
use remediation::Phase;
use remediation::sync::{ControllerSettings, Report, Request};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;

use crate::repair::SILENT_MS;
use crate::store::{Document, save};

/// Of one cluster, within two days.
const MAX_REPAIRS: usize = 5000;
const MAX_REPORT_BYTES: usize = 64 << 10;
/// After this, a lower sequence number means a clock that was set back, and not a late call.
const LATE_CALL_MS: i64 = MINUTE_MS;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairController)]
pub struct Controller {
    pub cluster: ClusterId,
    pub seen_at: Time,
    pub is_silent: bool,
    #[serde(flatten)]
    pub settings: ControllerSettings,
}

pub async fn list(db: &Db, clusters: &ClusterSet, now_ms: i64) -> Result<Vec<Controller>> {
    let keys = key_list(clusters, false);
    let sql = format!(
        "SELECT cluster_key, seen_ms, document FROM repair_controllers WHERE cluster_key IN ({keys}) ORDER BY cluster_key"
    );
    let (rows, mut all): (Vec<(i64, i64, String)>, _) =
        (sqlx::query_as(AssertSqlSafe(sql)).fetch_all(db.pool()).await?, Vec::new());
    for (key, seen_ms, document) in rows {
        let Some(cluster) = clusters.by_key(ClusterKey(key as u32)) else { continue };
        let (cluster, settings) = (cluster.id().clone(), serde_json::from_str(&document)?);
        all.push(Controller {
            cluster,
            seen_at: Time(seen_ms),
            is_silent: now_ms - seen_ms > SILENT_MS,
            settings,
        });
    }
    Ok(all)
}

/// Moves its times to our clock.
fn shifted(mut report: Report, offset_ms: i64) -> Report {
    let times = [
        &mut report.since,
        &mut report.deadline,
        &mut report.cordoned_at,
        &mut report.validated_at,
    ];
    for time in times.into_iter().flatten().chain(report.steps.iter_mut().map(|step| &mut step.at))
    {
        time.0 = time.0.saturating_add(offset_ms).clamp(0, 100_000 * DAY_MS);
    }
    report
}

/// Takes in one call. Repeating it changes nothing.
pub async fn record(db: &Db, cluster: ClusterKey, request: Request, now_ms: i64) -> Result<()> {
    let (key, settings) = (i64::from(cluster), serde_json::to_string(&request.settings)?);
    let sizes = request
        .remediations
        .iter()
        .map(|report| serde_json::to_string(report).map_or(0, |text| text.len()));
    if sizes.chain([settings.len()]).any(|bytes| bytes > MAX_REPORT_BYTES)
        || request.answers.len() > MAX_REPAIRS
    {
        return Err(Error::Invalid(format!(
            "a part of the report is over {MAX_REPORT_BYTES} bytes"
        )));
    }
    let mut tx = db.begin().await?;
    let sql = "INSERT INTO repair_controllers VALUES ($1, $2, $3, $4) ON CONFLICT (cluster_key) DO UPDATE SET sequence = $2, \
               seen_ms = $3, document = $4 WHERE repair_controllers.sequence < $2 OR repair_controllers.seen_ms < $5";
    let query = sqlx::query(sql)
        .bind(key)
        .bind(request.sequence)
        .bind(now_ms)
        .bind(settings)
        .bind(now_ms - LATE_CALL_MS);
    if query.execute(&mut *tx).await?.rows_affected() == 0 {
        return Ok(());
    }
    for answer in request.answers {
        let refusal = answer.refusal.unwrap_or_default();
        let query = sqlx::query(
            "UPDATE repair_commands SET refusal = $1 WHERE id = $2 AND cluster_key = $3 AND refusal IS NULL",
        );
        let query = query.bind(plain_text(&refusal[..refusal.floor_char_boundary(300)]));
        query.bind(answer.command).bind(key).execute(&mut *tx).await?;
    }
    // A controller keeps one that has ended for a day.
    let query = sqlx::query_scalar(
        "SELECT document FROM repairs WHERE cluster_key = $1 AND (is_open = 1 OR changed_ms > $2)",
    );
    let known: Vec<Document> =
        parse_all(query.bind(key).bind(now_ms - 2 * DAY_MS).fetch_all(&mut *tx).await?)?;
    let mut count = known.len();
    let mut known: BTreeMap<_, _> =
        known.into_iter().map(|it| (it.report.uid.clone(), it)).collect();
    // In whole minutes, so that it does not change with each call.
    let offset_ms = (now_ms.saturating_sub(request.sequence) as f64 / MINUTE_MS as f64).round()
        as i64
        * MINUTE_MS;
    for report in request.remediations {
        let (old, new) = (
            known.remove(&report.uid),
            Document { report: shifted(report, offset_ms), ticket: None },
        );
        count += usize::from(old.is_none());
        if count > MAX_REPAIRS {
            return Err(Error::Invalid(format!(
                "the cluster has had over {MAX_REPAIRS} repairs in two days"
            )));
        }
        if old.as_ref().is_none_or(|old| *old != new && old.ticket.is_none()) {
            save(&mut tx, cluster, old.as_ref(), &new, now_ms).await?;
        }
    }
    for old in known.into_values().filter(|it| it.ticket.is_none() && !it.report.phase.is_over()) {
        let mut new = old.clone();
        new.enter(
            Phase::Released,
            "Its NodeRemediation has gone. A cordon stays until a person lifts it.",
            now_ms,
        );
        save(&mut tx, cluster, Some(&old), &new, now_ms).await?;
    }
    if tenants::cluster_exists(&mut tx, cluster).await? {
        tx.commit().await?;
    }
    Ok(())
}
