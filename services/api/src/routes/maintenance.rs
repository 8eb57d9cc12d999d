use axum::http::StatusCode;
use job_analysis::maintenance;
use model::Page;
use model::time::now_ms;
use reports::{Maintenance, NewMaintenance};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Operator, Viewer};
use crate::error::Result;
use crate::extract::{Json, Path};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_maintenance, announce_maintenance))
        .routes(routes!(cancel_maintenance))
}

/// Announced maintenance that has not ended. Reports list what has.
#[utoipa::path(get, path = "/api/maintenance", responses((status = 200, body = Page<Maintenance>)))]
async fn list_maintenance(api: State, Viewer(caller): Viewer) -> Result<Json<Page<Maintenance>>> {
    let clusters = api.tenants.fleet().await?.within(&caller.scope);
    Ok(Json(maintenance::list(&api.db, &clusters, now_ms(), i64::MAX).await?.into_iter().collect()))
}

/// Shows it to the customer, and keeps the GPU time that it takes out of their availability. It mutes no page.
#[utoipa::path(post, path = "/api/maintenance", request_body = NewMaintenance, responses((status = 201, body = Maintenance)))]
async fn announce_maintenance(
    api: State,
    Operator(caller): Operator,
    Json(new): Json<NewMaintenance>,
) -> Result<(StatusCode, Json<Maintenance>)> {
    let cluster = api.cluster(&caller.scope, &new.cluster).await?;
    Ok((
        StatusCode::CREATED,
        Json(maintenance::announce(&api.db, &caller.name, &cluster, new).await?),
    ))
}

/// Ends it now. What has passed of it stays in the reports.
#[utoipa::path(delete, path = "/api/maintenance/{id}", responses((status = 204)))]
async fn cancel_maintenance(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
) -> Result<StatusCode> {
    let clusters = api.tenants.fleet().await?.within(&caller.scope);
    maintenance::cancel(&api.db, &caller.name, &clusters, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
