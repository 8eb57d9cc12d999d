//! Reading incidents.

use db::{Db, Error, Result, parse_all, plain_text};
use faults::{
    EvidenceSource, Incident, IncidentRecord, Kind, Severity, TimelineEntry, TimelineEvent,
};
use model::time::Time;
use model::{ClusterId, ClusterSet, CustomerId, InvalidCursor, Page, PageRequest, Scope};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use utoipa::{IntoParams, ToSchema};

use crate::sql::{REVISION, key_list};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StateFilter {
    Open,
    Acknowledged,
    Resolved,
    /// Open or acknowledged.
    Unresolved,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    Newest,
    /// By severity, then by GPUs blocked.
    Blocked,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
pub struct IncidentFilter {
    pub cluster: Option<ClusterId>,
    pub customer: Option<CustomerId>,
    pub node: Option<String>,
    /// A UUID.
    pub gpu: Option<String>,
    /// For staff.
    pub assignee: Option<String>,
    pub kind: Option<Kind>,
    pub severity: Option<Severity>,
    #[param(inline)]
    pub state: Option<StateFilter>,
    /// Those that this incident groups.
    pub parent: Option<i64>,
    /// Leaves out those that a listed incident groups.
    pub top_level: Option<bool>,
    /// Those that were unresolved at any time from `start` to `end`.
    pub start: Option<Time>,
    pub end: Option<Time>,
    #[param(inline)]
    pub order: Option<Order>,
    /// Also those outside the range that an operator has corrected, and perhaps moved into it.
    #[serde(skip)]
    #[param(ignore)]
    pub or_corrected: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct IncidentDetail {
    #[serde(flatten)]
    pub incident: Incident,
    /// Oldest first. Customers see neither notes nor who acted.
    pub timeline: Vec<TimelineEntry>,
    /// The id of its alert.
    pub alert: String,
}

/// Refused addresses, fleet incidents and staff's names are for staff.
fn shown(record: IncidentRecord, scope: &Scope) -> Incident {
    let mut incident = record.incident;
    // Earlier releases kept the name when it paged again.
    incident.acknowledged_by.take_if(|_| incident.state == faults::IncidentState::Open);
    if !scope.is_staff() {
        incident.verdict.evidence.retain(|evidence| evidence.source != EvidenceSource::Ingest);
        incident.parent = incident.parent.filter(|_| !record.in_fleet);
        (incident.acknowledged_by, incident.assignee) = (None, None);
    }
    incident
}

/// Staff who ask about all clusters also get the fleet's own incidents.
pub async fn list(
    db: &Db,
    clusters: &ClusterSet,
    filter: &IncidentFilter,
    request: &PageRequest,
) -> Result<Page<Incident>> {
    let clusters = clusters.filter(|cluster| {
        filter.cluster.as_ref().is_none_or(|id| id == cluster.id())
            && filter.customer.as_ref().is_none_or(|id| *id == cluster.customer.id)
    });
    let is_staff = clusters.scope().is_staff();
    let with_fleet =
        clusters.is_whole_fleet() && filter.cluster.is_none() && filter.customer.is_none();
    let (major, minor) = match filter.order {
        Some(Order::Blocked) => ("severity", "blocked_gpus"),
        _ => ("first_ms", "id"),
    };
    let before: Vec<i64> = match &request.cursor {
        Some(cursor) => cursor
            .split('.')
            .map(|part| part.parse().map_err(|_| InvalidCursor))
            .collect::<std::result::Result<_, _>>()?,
        None => vec![i64::MAX; 3],
    };
    let [before_major, before_minor, before_id] = before[..] else {
        return Err(InvalidCursor.into());
    };
    let states = match filter.state {
        None => "'open', 'acknowledged', 'resolved'".to_owned(),
        Some(StateFilter::Unresolved) => "'open', 'acknowledged'".to_owned(),
        Some(state) => format!("'{state}'"),
    };
    let levels = match (filter.top_level, with_fleet) {
        (Some(true), true) => "AND parent = 0 AND fleet_parent = 0",
        (Some(true), false) => "AND parent = 0",
        _ => "",
    };
    let or_corrected = if filter.or_corrected { "OR corrected = 1" } else { "" };
    if filter.assignee.is_some() && !is_staff {
        return Err(Error::Forbidden("only staff see who an incident is assigned to".into()));
    }
    // Within a text its quotes would be escaped, so this can match only the field.
    let assigned =
        filter.assignee.as_deref().map(|name| format!("\"assignee\":{}", serde_json::json!(name)));
    let parents = if is_staff { "parent, fleet_parent" } else { "parent" };
    let sql = format!(
        "SELECT document FROM incidents WHERE cluster_key IN ({}) AND state IN ({states}) {levels} \
         AND $1 IN ('', node) AND $2 IN ('', gpu) AND $3 IN ('', kind) AND $4 IN (-1, severity) \
         AND $5 IN (-1, {parents}) AND ((resolved_ms IS NULL OR resolved_ms >= $6) AND first_ms <= $7 {or_corrected}) \
         AND ($12 = '' OR replace(lower(document), lower($12), '') <> lower(document)) \
         AND ({major}, {minor}, id) < ($8, $9, $10) ORDER BY {major} DESC, {minor} DESC, id DESC LIMIT $11",
        key_list(&clusters, with_fleet)
    );
    let query = sqlx::query_scalar(AssertSqlSafe(sql))
        .bind(plain_text(filter.node.as_deref().unwrap_or_default()))
        .bind(plain_text(filter.gpu.as_deref().unwrap_or_default()))
        .bind(filter.kind.map(|kind| kind.to_string()).unwrap_or_default())
        .bind(filter.severity.map_or(-1, |severity| severity as i64))
        .bind(filter.parent.unwrap_or(-1))
        .bind(filter.start.map_or(i64::MIN, |start| start.0))
        .bind(filter.end.map_or(i64::MAX, |end| end.0))
        .bind(before_major)
        .bind(before_minor)
        .bind(before_id)
        .bind(request.rows_to_fetch())
        .bind(assigned.unwrap_or_default());
    let records: Vec<IncidentRecord> = parse_all(query.fetch_all(db.pool()).await?)?;
    let incidents = records.into_iter().map(|record| shown(record, clusters.scope())).collect();
    Ok(request.page(incidents, |Incident { id, verdict, .. }| match filter.order {
        Some(Order::Blocked) => {
            format!("{}.{}.{id}", verdict.severity as i64, verdict.blocks.gpus)
        }
        _ => format!("{}.{id}.{id}", verdict.first_seen_at.0),
    }))
}

pub async fn get(db: &Db, clusters: &ClusterSet, id: i64) -> Result<Incident> {
    Ok(shown(load_record(db, clusters, id).await?, clusters.scope()))
}

async fn load_record(db: &Db, clusters: &ClusterSet, id: i64) -> Result<IncidentRecord> {
    let keys = key_list(clusters, clusters.scope().is_staff());
    let sql = format!("SELECT document FROM incidents WHERE id = $1 AND cluster_key IN ({keys})");
    let found = sqlx::query_scalar(AssertSqlSafe(sql)).bind(id).fetch_all(db.pool()).await?;
    parse_all(found)?.pop().ok_or_else(|| Error::NotFound(format!("incident {id}")))
}

pub async fn detail(db: &Db, clusters: &ClusterSet, id: i64) -> Result<IncidentDetail> {
    let record = load_record(db, clusters, id).await?;
    let mut timeline = crate::episodes::timeline(db.pool(), id).await?;
    // The steps of a repair come a little after they were taken.
    timeline.sort_by_key(|entry| (entry.event != TimelineEvent::Opened, entry.at));
    if !clusters.scope().is_staff() {
        timeline
            .retain(|entry| !matches!(entry.event, TimelineEvent::Note | TimelineEvent::Assigned));
        timeline.iter_mut().for_each(|entry| entry.actor = None);
    }
    let alert = alert_routing::fingerprint(&record.alert_key());
    Ok(IncidentDetail { incident: shown(record, clusters.scope()), timeline, alert })
}

/// Of all clusters and the fleet, less the members of a cluster's parents. It is for the service's own workers.
pub async fn unresolved(db: &Db) -> Result<Vec<IncidentRecord>> {
    let sql = "SELECT document FROM incidents WHERE parent = 0 AND state IN ('open', 'acknowledged') ORDER BY id";
    parse_all(sqlx::query_scalar(sql).fetch_all(db.pool()).await?)
}

/// Changes whenever an incident may have.
pub async fn revision(db: &Db) -> Result<i64> {
    db.counter(REVISION).await
}
