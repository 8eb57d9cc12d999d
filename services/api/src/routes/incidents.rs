use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use db::Precondition;
use faults::{Correction, Incident, OperatorAction, RuleView};
use incidents::history::Export;
use incidents::{Handover, IncidentDetail, IncidentFilter, NewIncident};
use model::time::{Time, now_ms};
use model::{Caller, ClusterId, Page, PageRequest};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Operator, Staff, Viewer};
use crate::error::{ApiError, Result};
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Path, Query, Text};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_incidents, open_incident))
        .routes(routes!(get_incident))
        .routes(routes!(export_incident))
        .routes(routes!(acknowledge_incident))
        .routes(routes!(unacknowledge_incident))
        .routes(routes!(get_handover))
        .routes(routes!(assign_incident))
        .routes(routes!(add_incident_note))
        .routes(routes!(resolve_incident))
        .routes(routes!(reopen_incident))
        .routes(routes!(correct_incident, withdraw_correction))
        .routes(routes!(send_test_fault))
        .routes(routes!(list_fault_rules))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Assignment {
    /// Null for nobody.
    assignee: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct IncidentNote {
    text: String,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Resolution {
    /// The customer sees it.
    note: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TestFault {
    node: Option<String>,
    /// Have a node's agent send it, and wait up to a minute for it to arrive.
    through_agent: Option<bool>,
}

fn optional_body<T: Default + serde::de::DeserializeOwned>(Text(body): Text) -> Result<T> {
    if body.trim().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(&body).map_err(ApiError::bad_request)
}

/// Incidents, newest first. The on-call queue is `state=unresolved&top_level=true&order=blocked`.
#[utoipa::path(get, path = "/api/incidents", params(IncidentFilter, PageRequest), responses((status = 200, body = Page<Incident>)))]
async fn list_incidents(
    api: State,
    Viewer(caller): Viewer,
    Query(filter): Query<IncidentFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Incident>>> {
    api.check_customer(&caller.scope, filter.customer.as_ref()).await?;
    let clusters = api.clusters(&caller.scope, filter.cluster.as_ref()).await?;
    Ok(Json(incidents::list(&api.db, &clusters, &filter, &page).await?))
}

/// Opens an incident for a fault that no signal has shown.
#[utoipa::path(post, path = "/api/incidents", request_body = NewIncident, responses((status = 201, body = Incident)))]
async fn open_incident(
    api: State,
    Operator(caller): Operator,
    Json(new): Json<NewIncident>,
) -> Result<(StatusCode, Json<Incident>)> {
    let cluster = api.cluster(&caller.scope, &new.cluster).await?;
    Ok((
        StatusCode::CREATED,
        Json(incidents::open_by_hand(&api.db, &caller.name, &cluster, new).await?),
    ))
}

/// One incident, with its timeline.
#[utoipa::path(get, path = "/api/incidents/{id}", responses((status = 200, body = IncidentDetail)))]
async fn get_incident(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<i64>,
) -> Result<Tagged<IncidentDetail>> {
    let clusters = api.clusters(&caller.scope, None).await?;
    tagged(incidents::detail(&api.db, &clusters, id).await?)
}

/// The evidence for an RMA, as one file. It holds nothing of other customers, and no notes.
#[utoipa::path(get, path = "/api/incidents/{id}/export", responses((status = 200, body = Export)))]
async fn export_incident(
    api: State,
    Viewer(caller): Viewer,
    Path(id): Path<i64>,
) -> Result<impl IntoResponse> {
    let clusters = api.clusters(&caller.scope, None).await?;
    let export = incidents::history::export(&api.db, &clusters, id, now_ms()).await?;
    let attachment = format!("attachment; filename=\"incident-{id}.json\"");
    Ok(([(header::CONTENT_DISPOSITION, attachment)], Json(export)))
}

/// The tag covers its assignee and its correction.
fn tagged(detail: IncidentDetail) -> Result<Tagged<IncidentDetail>> {
    Tagged::by(&incidents::editable(&detail.incident), detail)
}

async fn take(
    api: State,
    caller: Caller,
    id: i64,
    step: OperatorAction,
) -> Result<Tagged<IncidentDetail>> {
    let clusters = api.clusters(&caller.scope, None).await?;
    tagged(
        incidents::apply_action(&api.db, &caller.name, &clusters, id, step, &Precondition::None)
            .await?,
    )
}

/// Stops its page's repeats and escalations.
#[utoipa::path(post, path = "/api/incidents/{id}/acknowledge", responses((status = 200, body = IncidentDetail)))]
async fn acknowledge_incident(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
) -> Result<Tagged<IncidentDetail>> {
    take(api, caller, id, OperatorAction::Acknowledge).await
}

/// Says whose it is, and tells that person's receivers.
#[utoipa::path(post, path = "/api/incidents/{id}/assign", request_body = Assignment, responses((status = 200, body = IncidentDetail)))]
async fn assign_incident(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
    IfMatch(precondition): IfMatch,
    Json(body): Json<Assignment>,
) -> Result<Tagged<IncidentDetail>> {
    let (clusters, step) =
        (api.clusters(&caller.scope, None).await?, OperatorAction::Assign(body.assignee));
    let detail =
        incidents::apply_action(&api.db, &caller.name, &clusters, id, step, &precondition).await?;
    alerts::notify_assignee(&api.db, &caller.name, &detail.incident, &api.external_url, now_ms())
        .await?;
    tagged(detail)
}

/// Takes back an acknowledgement, which pages again.
#[utoipa::path(post, path = "/api/incidents/{id}/unacknowledge", responses((status = 200, body = IncidentDetail)))]
async fn unacknowledge_incident(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
) -> Result<Tagged<IncidentDetail>> {
    take(api, caller, id, OperatorAction::Unacknowledge).await
}

#[derive(Deserialize, utoipa::IntoParams)]
struct Since {
    since: Time,
}

/// What has opened and changed since a time, and what still waits.
#[utoipa::path(get, path = "/api/handover", params(Since), responses((status = 200, body = Handover)))]
async fn get_handover(
    api: State,
    Staff(caller): Staff,
    Query(Since { since }): Query<Since>,
) -> Result<Json<Handover>> {
    Ok(Json(incidents::handover(&api.db, &api.clusters(&caller.scope, None).await?, since).await?))
}

/// Adds a note, which only staff see.
#[utoipa::path(post, path = "/api/incidents/{id}/notes", request_body = IncidentNote, responses((status = 200, body = IncidentDetail)))]
async fn add_incident_note(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
    Json(body): Json<IncidentNote>,
) -> Result<Tagged<IncidentDetail>> {
    take(api, caller, id, OperatorAction::Note(body.text)).await
}

/// Resolves it without proof. It reopens if the fault happens again.
#[utoipa::path(post, path = "/api/incidents/{id}/resolve", request_body = Option<Resolution>, responses((status = 200, body = IncidentDetail)))]
async fn resolve_incident(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
    body: Text,
) -> Result<Tagged<IncidentDetail>> {
    let note = optional_body::<Resolution>(body)?.note.filter(|note| !note.trim().is_empty());
    take(api, caller, id, OperatorAction::Resolve(note)).await
}

/// Reopens it, which pages again.
#[utoipa::path(post, path = "/api/incidents/{id}/reopen", responses((status = 200, body = IncidentDetail)))]
async fn reopen_incident(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
) -> Result<Tagged<IncidentDetail>> {
    take(api, caller, id, OperatorAction::Reopen).await
}

/// Sets when it began or ended, changes its blame, or voids and resolves it. The customer's report shows the correction
/// with its reason. It replaces an earlier one, and goes for all that the incident groups.
#[utoipa::path(put, path = "/api/incidents/{id}/correction", request_body = Correction, responses((status = 200, body = IncidentDetail)))]
async fn correct_incident(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
    IfMatch(precondition): IfMatch,
    Json(correction): Json<Correction>,
) -> Result<Tagged<IncidentDetail>> {
    let clusters = api.tenants.fleet().await?.within(&caller.scope);
    tagged(
        incidents::episodes::correct(
            &api.db,
            &caller.name,
            &clusters,
            id,
            Some(correction),
            &precondition,
        )
        .await?,
    )
}

/// Reports go by triage's times and blame again.
#[utoipa::path(delete, path = "/api/incidents/{id}/correction", responses((status = 200, body = IncidentDetail)))]
async fn withdraw_correction(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
    IfMatch(precondition): IfMatch,
) -> Result<Tagged<IncidentDetail>> {
    let clusters = api.tenants.fleet().await?.within(&caller.scope);
    tagged(
        incidents::episodes::correct(&api.db, &caller.name, &clusters, id, None, &precondition)
            .await?,
    )
}

/// Raises a labelled Xid 79 that pages like a real one, and resolves after 5 minutes.
#[utoipa::path(post, path = "/api/clusters/{id}/test-fault", params(("id" = ClusterId, Path)), request_body = Option<TestFault>, responses((status = 201, body = Incident)))]
async fn send_test_fault(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<ClusterId>,
    body: Text,
) -> Result<(StatusCode, Json<Incident>)> {
    let (cluster, TestFault { node, through_agent }) =
        (api.cluster(&caller.scope, &id).await?, optional_body(body)?);
    let (db, actor, node) = (&api.db, &caller.name, node.as_deref());
    let incident = match through_agent {
        Some(true) => incidents::send_test_fault_through_agent(db, actor, &cluster, node).await?,
        _ => incidents::send_test_fault(db, actor, &cluster, node).await?,
    };
    Ok((StatusCode::CREATED, Json(incident)))
}

/// The rules that decide incidents.
#[utoipa::path(get, path = "/api/fault-rules", responses((status = 200, body = Page<RuleView>)))]
async fn list_fault_rules(_: Viewer) -> Json<Page<RuleView>> {
    Json(faults::rules().into_iter().collect())
}
