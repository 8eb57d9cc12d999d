//! What the next shift needs to know.

use std::collections::BTreeMap;

use db::{Db, Error, Result};
use faults::{Incident, IncidentState, Severity, TimelineEntry};
use model::time::Time;
use model::{ClusterSet, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{IncidentFilter, Order, StateFilter};

const MAX_INCIDENTS: usize = 500;
const ENTRIES_PER_READ: i64 = 500;
const MAX_READS: usize = 100;

/// It leaves out incidents that are only recorded, and those that a listed one groups.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Handover {
    pub since: Time,
    /// Newest first.
    pub opened: Vec<Incident>,
    /// Those that had opened earlier.
    pub changed: Vec<ChangedIncident>,
    /// All that are unresolved, by severity and GPUs blocked.
    pub waiting: Vec<Incident>,
    /// There is more than is listed.
    pub truncated: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ChangedIncident {
    pub incident: Incident,
    /// Oldest first.
    pub entries: Vec<TimelineEntry>,
}

/// It holds notes, so it is for staff.
pub async fn handover(db: &Db, clusters: &ClusterSet, since: Time) -> Result<Handover> {
    let (state, order) = (Some(StateFilter::Unresolved), Some(Order::Blocked));
    let queue = IncidentFilter { state, order, top_level: Some(true), ..IncidentFilter::default() };
    let waiting = crate::list(
        db,
        clusters,
        &queue,
        &PageRequest { limit: Some(MAX_INCIDENTS), cursor: None },
    )
    .await?;
    let (entries, is_whole) = entries_since(db, since).await?;
    let truncated = waiting.next.is_some() || !is_whole || entries.len() > MAX_INCIDENTS;
    let mut handover = Handover {
        since,
        opened: Vec::new(),
        changed: Vec::new(),
        waiting: waiting.items,
        truncated,
    };
    handover.waiting.retain(|incident| incident.verdict.severity > Severity::Info);
    for (id, mut entries) in entries.into_iter().rev().take(MAX_INCIDENTS) {
        let incident = match crate::get(db, clusters, id).await {
            Err(Error::NotFound(_)) => continue,
            incident => incident?,
        };
        if incident.opened_at >= since {
            handover.opened.push(incident);
        } else {
            entries.sort_by_key(|entry| entry.at);
            handover.changed.push(ChangedIncident { incident, entries });
        }
    }
    handover.changed.sort_by_key(|changed| changed.incident.state == IncidentState::Resolved);
    Ok(handover)
}

/// By incident, and whether they are all. Ids rise with time, except that a repair's steps come a little late.
async fn entries_since(db: &Db, since: Time) -> Result<(BTreeMap<i64, Vec<TimelineEntry>>, bool)> {
    let sql = "SELECT t.id, t.incident, t.document FROM incident_timeline t JOIN incidents i ON i.id = t.incident \
               WHERE t.id < $1 AND i.severity > 0 AND i.parent = 0 AND i.fleet_parent = 0 AND i.state <> 'withdrawn' \
               ORDER BY t.id DESC LIMIT $2";
    let (mut entries, mut before) = (BTreeMap::<_, Vec<_>>::new(), i64::MAX);
    for _ in 0..MAX_READS {
        let rows: Vec<(i64, i64, String)> =
            sqlx::query_as(sql).bind(before).bind(ENTRIES_PER_READ).fetch_all(db.pool()).await?;
        let mut has_news = false;
        for (id, incident, document) in rows {
            let entry: TimelineEntry = serde_json::from_str(&document)?;
            before = id;
            if entry.at >= since {
                has_news = true;
                entries.entry(incident).or_default().insert(0, entry);
            }
        }
        if !has_news {
            return Ok((entries, true));
        }
    }
    Ok((entries, false))
}
