use axum::http::header;
use axum::response::IntoResponse;
use model::{ClusterId, Page, PageRequest, Scope};
use tenants::offboarding::{Offboarding, OffboardingRequest};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Staff};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_offboardings, start_offboarding))
        .routes(routes!(get_offboarding))
        .routes(routes!(cancel_offboarding))
        .routes(routes!(export_incidents))
}

/// Newest first.
#[utoipa::path(get, path = "/api/offboardings", responses((status = 200, body = Page<Offboarding>)))]
async fn list_offboardings(api: State, _: Staff) -> Result<Json<Page<Offboarding>>> {
    Ok(Json(tenants::offboarding::list(&api.db).await?.into_iter().collect()))
}

/// Stops admission and pages now, revokes tokens, and purges every store after the grace period.
#[utoipa::path(post, path = "/api/offboardings", request_body = OffboardingRequest, responses((status = 200, body = Offboarding)))]
async fn start_offboarding(
    api: State,
    Admin(caller): Admin,
    Json(request): Json<OffboardingRequest>,
) -> Result<Json<Offboarding>> {
    Ok(Json(tenants::offboard::start(&api.db, &caller.name, &request).await?))
}

/// Once its state is `purged`, this is the receipt.
#[utoipa::path(get, path = "/api/offboardings/{id}", responses((status = 200, body = Offboarding)))]
async fn get_offboarding(api: State, _: Staff, Path(id): Path<i64>) -> Result<Json<Offboarding>> {
    Ok(Json(tenants::offboarding::get(&api.db, id).await?))
}

/// Possible until the purge begins.
#[utoipa::path(post, path = "/api/offboardings/{id}/cancel", responses((status = 200, body = Offboarding)))]
async fn cancel_offboarding(
    api: State,
    Admin(caller): Admin,
    Path(id): Path<i64>,
) -> Result<Json<Offboarding>> {
    Ok(Json(tenants::offboard::cancel(&api.db, &caller.name, id).await?))
}

/// A leaving cluster's incidents as JSON lines, without what is for staff.
#[utoipa::path(get, path = "/api/offboardings/{id}/incidents/{cluster}", responses((status = 200, content_type = "application/jsonl")))]
async fn export_incidents(
    api: State,
    _: Admin,
    Path((id, cluster)): Path<(i64, ClusterId)>,
) -> Result<impl IntoResponse> {
    let plan = tenants::offboarding::get(&api.db, id).await?;
    let (keys, own) =
        (plan.keys(), api.clusters(&Scope::Customer(plan.customer), Some(&cluster)).await?);
    let leaving = own.filter(|cluster| keys.contains(&cluster.key));
    if leaving.is_empty() {
        return Err(ApiError::not_found(format!("offboarding {id} has no cluster {cluster}")));
    }
    let pages = futures_util::stream::try_unfold(Some(PageRequest::default()), move |request| {
        let (db, leaving) = (api.db.clone(), leaving.clone());
        async move {
            let Some(request) = request else { return Ok::<_, db::Error>(None) };
            let page = incidents::list(&db, &leaving, &Default::default(), &request).await?;
            let lines =
                page.items.iter().map(|incident| Ok(serde_json::to_string(incident)? + "\n"));
            let next = page.next.map(|cursor| PageRequest { cursor: Some(cursor), ..request });
            Ok(Some((lines.collect::<db::Result<String>>()?, next)))
        }
    });
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], axum::body::Body::from_stream(pages)))
}
