use axum::http::StatusCode;
use model::time::now_ms;
use model::{ClusterId, Page};
use remediation::Action;
use remediation::preview::Preview;
use repairs::commands::{self, Instruction, SentCommand};
use repairs::controllers::{self, Controller};
use repairs::{PreviewSettings, Repair, manual};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::inventory::LocationFilter;
use crate::State;
use crate::auth::{Operator, Staff};
use crate::error::Result;
use crate::extract::{Json, Path, Query};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_repairs))
        .routes(routes!(get_repair))
        .routes(routes!(instruct_repair))
        .routes(routes!(end_repair))
        .routes(routes!(start_repair))
        .routes(routes!(propose_repair))
        .routes(routes!(preview_repairs))
        .routes(routes!(list_repair_commands))
        .routes(routes!(list_repair_controllers))
}

#[derive(Deserialize, IntoParams)]
struct RepairFilter {
    /// Also those that have ended within a week.
    all: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRepairCommand {
    kind: Instruction,
    /// The attempt that you have looked at. It is refused if the repair has moved on.
    attempt: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ManualRepair {
    node: String,
    /// Only staff see it.
    ticket: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RepairProposal {
    node: String,
    action: Action,
}

/// Repairs that are stuck, waiting and running, in that order.
#[utoipa::path(get, path = "/api/repairs", params(LocationFilter, RepairFilter), responses((status = 200, body = Page<Repair>)))]
async fn list_repairs(
    api: State,
    Staff(caller): Staff,
    Query(place): Query<LocationFilter>,
    Query(filter): Query<RepairFilter>,
) -> Result<Json<Page<Repair>>> {
    let clusters = place.clusters(&api, &caller.scope).await?;
    Ok(Json(
        repairs::list(&api.db, &clusters, filter.all == Some(true), now_ms())
            .await?
            .into_iter()
            .collect(),
    ))
}

/// One repair, with its steps.
#[utoipa::path(get, path = "/api/repairs/{id}", responses((status = 200, body = Repair)))]
async fn get_repair(api: State, Staff(caller): Staff, Path(id): Path<i64>) -> Result<Json<Repair>> {
    Ok(Json(repairs::get(&api.db, &api.clusters(&caller.scope, None).await?, id, now_ms()).await?))
}

/// Asks the cluster's controller to approve, reject, pause or resume it. `/api/repair-commands` then has the answer.
#[utoipa::path(post, path = "/api/repairs/{id}/commands", request_body = NewRepairCommand, responses((status = 202, body = SentCommand)))]
async fn instruct_repair(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
    Json(new): Json<NewRepairCommand>,
) -> Result<(StatusCode, Json<SentCommand>)> {
    let clusters = api.clusters(&caller.scope, None).await?;
    let sent =
        commands::instruct(&api.db, &caller.name, &clusters, id, (new.kind, new.attempt), now_ms())
            .await?;
    Ok((StatusCode::ACCEPTED, Json(sent)))
}

/// Ends a repair that was marked by hand, or whose controller has gone.
#[utoipa::path(post, path = "/api/repairs/{id}/end", responses((status = 200, body = Repair)))]
async fn end_repair(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
) -> Result<Json<Repair>> {
    let clusters = api.clusters(&caller.scope, None).await?;
    Ok(Json(manual::end(&api.db, &caller.name, &clusters, id, now_ms()).await?))
}

/// Marks a node as in repair. Nothing is done in its cluster.
#[utoipa::path(post, path = "/api/clusters/{id}/repairs", params(("id" = ClusterId, Path)), request_body = ManualRepair, responses((status = 201, body = Repair)))]
async fn start_repair(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<ClusterId>,
    Json(new): Json<ManualRepair>,
) -> Result<(StatusCode, Json<Repair>)> {
    let (cluster, clusters) =
        (api.cluster(&caller.scope, &id).await?, api.clusters(&caller.scope, None).await?);
    let repair = manual::start(
        &api.db,
        &caller.name,
        &clusters,
        (&cluster, &new.node),
        &new.ticket,
        now_ms(),
    )
    .await?;
    Ok((StatusCode::CREATED, Json(repair)))
}

/// Proposes a repair to the cluster's controller.
#[utoipa::path(post, path = "/api/clusters/{id}/repair-proposals", params(("id" = ClusterId, Path)), request_body = RepairProposal, responses((status = 202, body = SentCommand)))]
async fn propose_repair(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<ClusterId>,
    Json(new): Json<RepairProposal>,
) -> Result<(StatusCode, Json<SentCommand>)> {
    let (cluster, clusters) =
        (api.cluster(&caller.scope, &id).await?, api.clusters(&caller.scope, None).await?);
    let sent = commands::propose(
        &api.db,
        &caller.name,
        &clusters,
        (&cluster, &new.node),
        new.action,
        now_ms(),
    )
    .await?;
    Ok((StatusCode::ACCEPTED, Json(sent)))
}

/// What the controller would have done with the cluster's past incidents.
#[utoipa::path(get, path = "/api/clusters/{id}/repair-preview", params(("id" = ClusterId, Path), PreviewSettings), responses((status = 200, body = Preview)))]
async fn preview_repairs(
    api: State,
    Staff(caller): Staff,
    Path(id): Path<ClusterId>,
    Query(settings): Query<PreviewSettings>,
) -> Result<Json<Preview>> {
    let (cluster, clusters) =
        (api.cluster(&caller.scope, &id).await?, api.clusters(&caller.scope, None).await?);
    Ok(Json(repairs::preview(&api.db, &clusters, &cluster, &settings, now_ms()).await?))
}

/// The last day's proposals, approvals and pauses, with the controllers' answers.
#[utoipa::path(get, path = "/api/repair-commands", params(LocationFilter), responses((status = 200, body = Page<SentCommand>)))]
async fn list_repair_commands(
    api: State,
    Staff(caller): Staff,
    Query(place): Query<LocationFilter>,
) -> Result<Json<Page<SentCommand>>> {
    let clusters = place.clusters(&api, &caller.scope).await?;
    Ok(Json(commands::list(&api.db, &clusters, now_ms()).await?.into_iter().collect()))
}

/// The clusters that have a controller, with what its policy allows.
#[utoipa::path(get, path = "/api/repair-controllers", params(LocationFilter), responses((status = 200, body = Page<Controller>)))]
async fn list_repair_controllers(
    api: State,
    Staff(caller): Staff,
    Query(place): Query<LocationFilter>,
) -> Result<Json<Page<Controller>>> {
    let clusters = place.clusters(&api, &caller.scope).await?;
    Ok(Json(controllers::list(&api.db, &clusters, now_ms()).await?.into_iter().collect()))
}
