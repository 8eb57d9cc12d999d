use alerts::{AlertFilter, AlertView, HistoryEntry, HistoryFilter};
use model::{Page, PageRequest};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Editor, Viewer};
use crate::error::Result;
use crate::extract::{Json, Path, Query};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_alerts))
        .routes(routes!(get_alert))
        .routes(routes!(acknowledge_alert))
        .routes(routes!(unacknowledge_alert))
        .routes(routes!(list_alert_history))
}

/// The alerts of rules and incidents, newest first.
#[utoipa::path(get, path = "/api/alerts", params(AlertFilter, PageRequest), responses((status = 200, body = Page<AlertView>)))]
async fn list_alerts(
    api: State,
    Viewer(caller): Viewer,
    Query(filter): Query<AlertFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<AlertView>>> {
    api.clusters(&caller.scope, filter.cluster.as_ref()).await?;
    Ok(Json(alerts::list(&api.db, &caller.scope, &filter, &page).await?))
}

/// One alert.
#[utoipa::path(get, path = "/api/alerts/{id}", responses((status = 200, body = AlertView)))]
async fn get_alert(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<String>,
) -> Result<Json<AlertView>> {
    Ok(Json(alerts::get(&api.db, &caller.scope, &id).await?))
}

/// Stops an alert's repeats and escalations. For an incident's alert, acknowledges the incident.
#[utoipa::path(post, path = "/api/alerts/{id}/acknowledge", responses((status = 200, body = AlertView)))]
async fn acknowledge_alert(
    api: State,
    Editor(caller): Editor,
    Path(id): Path<String>,
) -> Result<Json<AlertView>> {
    let clusters = api.clusters(&caller.scope, None).await?;
    Ok(Json(alerts::set_acknowledged(&api.db, &caller.name, &clusters, &id, true).await?))
}

/// Takes back an acknowledgement, which pages again.
#[utoipa::path(post, path = "/api/alerts/{id}/unacknowledge", responses((status = 200, body = AlertView)))]
async fn unacknowledge_alert(
    api: State,
    Editor(caller): Editor,
    Path(id): Path<String>,
) -> Result<Json<AlertView>> {
    let clusters = api.clusters(&caller.scope, None).await?;
    Ok(Json(alerts::set_acknowledged(&api.db, &caller.name, &clusters, &id, false).await?))
}

/// When alerts fired, were muted, paged whom, were acknowledged and resolved. Newest first.
#[utoipa::path(get, path = "/api/alert-history", params(HistoryFilter, PageRequest), responses((status = 200, body = Page<HistoryEntry>)))]
async fn list_alert_history(
    api: State,
    Viewer(caller): Viewer,
    Query(filter): Query<HistoryFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<HistoryEntry>>> {
    api.clusters(&caller.scope, filter.cluster.as_ref()).await?;
    Ok(Json(alerts::history(&api.db, &caller.scope, &filter, &page).await?))
}
