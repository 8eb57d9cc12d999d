use alerts::deliveries::{Delivery, DeliveryFilter, DeliveryWithBody};
use model::time::now_ms;
use model::{Page, PageRequest};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Operator, Staff};
use crate::error::Result;
use crate::extract::{Json, Path, Query};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_deliveries))
        .routes(routes!(get_delivery))
        .routes(routes!(resend_delivery))
}

/// What was, or is still to be, sent to receivers. Newest first.
#[utoipa::path(get, path = "/api/deliveries", params(DeliveryFilter, PageRequest), responses((status = 200, body = Page<Delivery>)))]
async fn list_deliveries(
    api: State,
    _: Staff,
    Query(filter): Query<DeliveryFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Delivery>>> {
    Ok(Json(alerts::deliveries::list(&api.db, &filter, &page).await?))
}

/// One delivery, with its body.
#[utoipa::path(get, path = "/api/deliveries/{id}", responses((status = 200, body = DeliveryWithBody)))]
async fn get_delivery(api: State, _: Staff, Path(id): Path<i64>) -> Result<Json<DeliveryWithBody>> {
    Ok(Json(alerts::deliveries::get(&api.db, id).await?))
}

/// Queues a delivery again, under the same key, unless it is out of date or not for its receiver as that is now.
#[utoipa::path(post, path = "/api/deliveries/{id}/resend", responses((status = 200, body = Delivery)))]
async fn resend_delivery(
    api: State,
    Operator(caller): Operator,
    Path(id): Path<i64>,
) -> Result<Json<Delivery>> {
    Ok(Json(alerts::deliveries::resend(&api.db, &caller.name, id, now_ms()).await?))
}
