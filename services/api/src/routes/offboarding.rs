use model::Page;
use tenants::offboarding::{Offboarding, OffboardingRequest};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Staff};
use crate::error::Result;
use crate::extract::{Json, Path};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_offboardings, start_offboarding))
        .routes(routes!(get_offboarding))
        .routes(routes!(cancel_offboarding))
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
