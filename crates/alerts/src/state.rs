//! Alerts as the router last saw them, and their history.

use std::collections::BTreeMap;

use alert_routing::{
    ACKNOWLEDGED_BY, Changes, DeliveryFailure, EventKind, Matchers, Silence, TrackedAlert,
    fingerprint,
};
use db::{Db, Error, Result, Tx, parse_all, plain_text};
use model::time::Time;
use model::{
    Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterId, Fleet, InvalidCursor, Labels,
    Page, PageRequest, Scope,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const PREVIEWED_ALERTS: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AlertView {
    /// The `fingerprint` in a webhook's body.
    pub id: String,
    pub state: AlertState,
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub starts_at: Time,
    pub ends_at: Option<Time>,
    pub incident: Option<i64>,
    /// The silence, window, alert or route that keeps it from paging. A customer sees only its own silences.
    pub muted_by: Option<String>,
    /// Its pages that have not arrived, and are still being tried. Only staff see them.
    pub undelivered: Vec<DeliveryFailure>,
    /// Customers neither see it nor get it on their receivers.
    pub staff_only: bool,
    /// It comes from the customer's own rule, and pages no staff.
    pub self_service: bool,
}

impl AlertView {
    pub(crate) fn new(tracked: TrackedAlert, scope: &Scope) -> Self {
        let TrackedAlert { alert, muted_by, undelivered, .. } = tracked;
        let mut view = Self {
            id: fingerprint(&alert.key),
            state: alert.state,
            labels: alert.labels,
            annotations: alert.annotations,
            starts_at: alert.starts_at,
            ends_at: alert.ends_at,
            incident: alert.incident,
            muted_by,
            undelivered,
            staff_only: alert.staff_only,
            self_service: alert.self_service,
        };
        if !scope.is_staff() && !view.self_service {
            (view.muted_by, view.undelivered) = (None, Vec::new());
            view.annotations.remove(ACKNOWLEDGED_BY);
        }
        view
    }
}

/// Makes views. A customer sees which of its own silences keeps an alert from its receivers.
async fn viewer<'a>(
    db: &Db,
    scope: &'a Scope,
) -> Result<impl Fn(TrackedAlert) -> AlertView + use<'a>> {
    let (now_ms, mut own) = (model::time::now_ms(), Vec::new());
    if !scope.is_staff() {
        own = crate::silences::list(db, scope, now_ms, &PageRequest::default()).await?.items;
    }
    Ok(move |tracked: TrackedAlert| {
        let mutes = |silence: &&Silence| {
            silence.is_active(now_ms)
                && !tracked.is_resolved()
                && alert_routing::would_mute(&silence.matchers)(&tracked.alert)
        };
        let silenced = own.iter().find(mutes).map(|silence| format!("silence {}", silence.id));
        let view = AlertView::new(tracked, scope);
        AlertView { muted_by: view.muted_by.or(silenced), ..view }
    })
}

/// What a silence would mute if it were saved now.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SilencePreview {
    /// As they were understood.
    pub matchers: Matchers,
    /// How many unresolved alerts it matches.
    pub total: usize,
    /// The newest of them.
    pub alerts: Vec<AlertView>,
}

pub async fn preview_silence(db: &Db, scope: &Scope, matchers: Matchers) -> Result<SilencePreview> {
    let mut open = unresolved(db, scope).await?;
    {
        let mutes = alert_routing::would_mute(&matchers);
        open.retain(|tracked| {
            !(scope.is_staff() && tracked.alert.self_service) && mutes(&tracked.alert)
        });
    }
    open.sort_by_key(|tracked| std::cmp::Reverse(tracked.alert.starts_at));
    let (total, shown) = (open.len(), open.into_iter().take(PREVIEWED_ALERTS));
    let alerts = shown.map(|tracked| AlertView::new(tracked, scope)).collect();
    Ok(SilencePreview { matchers, total, alerts })
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
pub struct AlertFilter {
    pub cluster: Option<ClusterId>,
    /// Firing and acknowledged alerts unless set.
    pub state: Option<AlertState>,
    /// Only those with a page that has not arrived. It is for staff.
    #[serde(default)]
    pub undelivered: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    pub id: i64,
    pub at: Time,
    pub alert: String,
    pub event: EventKind,
    /// Who acknowledged, what muted, or which receiver and why it failed. Only staff see it.
    pub detail: String,
    pub labels: Labels,
    pub summary: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
pub struct HistoryFilter {
    pub cluster: Option<ClusterId>,
    /// An alert's id.
    pub alert: Option<String>,
    pub start: Option<Time>,
    pub end: Option<Time>,
}

/// In queries, the empty text stands for any.
pub(crate) fn customer_of(scope: &Scope) -> &str {
    scope.customer().map_or("", |customer| customer.as_str())
}

async fn unresolved(db: &Db, scope: &Scope) -> Result<Vec<TrackedAlert>> {
    let sql = "SELECT document FROM alerts WHERE closed_ms IS NULL AND state <> 'resolved' \
               AND ($1 = '' OR (customer = $1 AND staff_only = 0)) ORDER BY id";
    parse_all(sqlx::query_scalar(sql).bind(customer_of(scope)).fetch_all(db.pool()).await?)
}

/// An alert, with where it goes.
pub struct RoutedAlert {
    pub view: AlertView,
    /// By the names that routes use, each with the labels of its group. A customer sees only its own receivers.
    pub receivers: BTreeMap<String, Labels>,
}

/// All that are unresolved.
pub async fn list_routed(db: &Db, scope: &Scope, fleet: &Fleet) -> Result<Vec<RoutedAlert>> {
    let policy = crate::load_policy(db, i64::MAX).await?;
    let (groups_of, view) = (policy.groups(fleet), viewer(db, scope).await?);
    let routed = unresolved(db, scope).await?.into_iter().map(|tracked| {
        let groups = groups_of(&tracked).into_iter();
        let shown =
            groups.filter(|(name, _)| scope.is_staff() || policy.receivers[*name].self_service);
        let receivers = shown
            .map(|(name, group)| (policy.routing.name_in_routes(name).to_owned(), group.labels));
        RoutedAlert { receivers: receivers.collect(), view: view(tracked) }
    });
    Ok(routed.collect())
}

/// What the router starts from.
pub async fn load_open(db: &Db) -> Result<Vec<TrackedAlert>> {
    parse_all(
        sqlx::query_scalar("SELECT document FROM alerts WHERE closed_ms IS NULL")
            .fetch_all(db.pool())
            .await?,
    )
}

/// Newest first.
pub async fn list(
    db: &Db,
    scope: &Scope,
    filter: &AlertFilter,
    request: &PageRequest,
) -> Result<Page<AlertView>> {
    let (before_ms, before_id) = match &request.cursor {
        None => (i64::MAX, String::new()),
        Some(cursor) => {
            let (time, id) = cursor.split_once('.').ok_or(InvalidCursor)?;
            (time.parse().map_err(|_| InvalidCursor)?, plain_text(id))
        }
    };
    let sql = "SELECT document FROM alerts WHERE ($1 = '' OR (customer = $1 AND staff_only = 0)) \
               AND $2 IN ('', cluster) AND undelivered >= $7 \
               AND (state = $3 OR ($3 = '' AND state <> 'resolved')) AND (starts_ms, id) < ($4, $5) \
               ORDER BY starts_ms DESC, id DESC LIMIT $6";
    let query = sqlx::query_scalar(sql)
        .bind(customer_of(scope))
        .bind(filter.cluster.as_ref().map_or("", ClusterId::as_str))
        .bind(filter.state.map(|state| state.to_string()).unwrap_or_default())
        .bind(before_ms)
        .bind(before_id)
        .bind(request.rows_to_fetch())
        .bind(i64::from(filter.undelivered && scope.is_staff()));
    let found: Vec<TrackedAlert> = parse_all(query.fetch_all(db.pool()).await?)?;
    let views = found.into_iter().map(viewer(db, scope).await?).collect();
    Ok(request.page(views, |view: &AlertView| format!("{}.{}", view.starts_at.0, view.id)))
}

pub async fn get(db: &Db, scope: &Scope, id: &str) -> Result<AlertView> {
    Ok(viewer(db, scope).await?(load(db, scope, id).await?))
}

pub(crate) async fn load(db: &Db, scope: &Scope, id: &str) -> Result<TrackedAlert> {
    let sql = "SELECT document FROM alerts WHERE id = $1 AND ($2 = '' OR (customer = $2 AND staff_only = 0))";
    let query = sqlx::query_scalar(sql).bind(plain_text(id)).bind(customer_of(scope));
    let found = parse_all(query.fetch_all(db.pool()).await?)?.pop();
    found.ok_or_else(|| Error::NotFound(format!("alert {id}")))
}

/// Newest first. Customers see how their alerts changed, but not whom we paged or who acted.
pub async fn history(
    db: &Db,
    scope: &Scope,
    filter: &HistoryFilter,
    request: &PageRequest,
) -> Result<Page<HistoryEntry>> {
    let sql = "SELECT document FROM alert_history \
               WHERE ($1 = '' OR (customer = $1 AND staff_only = 0 AND kind IN ('firing', 'acknowledged', 'resolved'))) \
               AND $2 IN ('', cluster) AND $3 IN ('', alert) AND at_ms BETWEEN $4 AND $5 AND id < $6 \
               ORDER BY id DESC LIMIT $7";
    let query = sqlx::query_scalar(sql)
        .bind(customer_of(scope))
        .bind(filter.cluster.as_ref().map_or("", ClusterId::as_str))
        .bind(plain_text(filter.alert.as_deref().unwrap_or_default()))
        .bind(filter.start.map_or(i64::MIN, |start| start.0))
        .bind(filter.end.map_or(i64::MAX, |end| end.0))
        .bind(request.before_id()?)
        .bind(request.rows_to_fetch());
    let mut entries: Vec<HistoryEntry> = parse_all(query.fetch_all(db.pool()).await?)?;
    entries.iter_mut().filter(|_| !scope.is_staff()).for_each(|entry| entry.detail.clear());
    Ok(request.page(entries, |entry| entry.id))
}

pub async fn save(tx: &mut Tx, changes: Changes, now_ms: i64) -> Result<()> {
    let label = |alert: &Alert, name| plain_text(alert.labels.get(name).unwrap_or_default());
    for tracked in &changes.alerts {
        let sql = "INSERT INTO alerts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE SET \
                   customer = excluded.customer, cluster = excluded.cluster, state = excluded.state, \
                   starts_ms = excluded.starts_ms, closed_ms = excluded.closed_ms, document = excluded.document, \
                   staff_only = excluded.staff_only, undelivered = excluded.undelivered";
        sqlx::query(sql)
            .bind(fingerprint(&tracked.alert.key))
            .bind(label(&tracked.alert, CUSTOMER_LABEL))
            .bind(label(&tracked.alert, CLUSTER_LABEL))
            .bind(tracked.alert.state.to_string())
            .bind(tracked.alert.starts_at.0)
            .bind((!tracked.is_open()).then_some(now_ms))
            .bind(serde_json::to_string(tracked)?)
            .bind(i64::from(tracked.alert.staff_only))
            .bind(i64::from(tracked.is_undelivered()))
            .execute(&mut **tx)
            .await?;
    }
    for event in changes.events {
        let entry = HistoryEntry {
            id: tx.next_id("alert_history").await?,
            at: event.at,
            alert: fingerprint(&event.alert.key),
            event: event.kind,
            detail: event.detail,
            labels: event.alert.labels.clone(),
            summary: event.alert.annotations.get("summary").cloned(),
        };
        sqlx::query("INSERT INTO alert_history VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(entry.id)
            .bind(entry.at.0)
            .bind(&entry.alert)
            .bind(label(&event.alert, CUSTOMER_LABEL))
            .bind(label(&event.alert, CLUSTER_LABEL))
            .bind(entry.event.to_string())
            .bind(serde_json::to_string(&entry)?)
            .bind(i64::from(event.alert.staff_only))
            .execute(&mut **tx)
            .await?;
    }
    Ok(())
}

/// The router holds alerts in memory. Fenced, it commits nothing more and loads them afresh.
pub(crate) async fn fence_router(tx: &mut Tx) -> Result<()> {
    let fence = "UPDATE leases SET fence = fence + 1 WHERE name LIKE 'routing/%'";
    sqlx::query(fence).execute(&mut **tx).await?;
    Ok(())
}

/// Makes the receiver be paged afresh for it. Fence the router first.
pub(crate) async fn page_again(
    tx: &mut Tx,
    mut tracked: TrackedAlert,
    receiver: &str,
) -> Result<()> {
    tracked.clear_notification(receiver);
    let update = sqlx::query("UPDATE alerts SET document = $1 WHERE id = $2");
    let update =
        update.bind(serde_json::to_string(&tracked)?).bind(fingerprint(&tracked.alert.key));
    update.execute(&mut **tx).await?;
    Ok(())
}
