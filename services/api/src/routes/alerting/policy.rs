use alert_routing::{Receiver, ReceiverView, Routing};
use alerts::receivers::SavedReceiver;
use axum::http::StatusCode;
use model::Page;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::{Admin, Operator, Staff};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Text};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_receivers, create_receiver))
        .routes(routes!(get_receiver, update_receiver, delete_receiver))
        .routes(routes!(get_routes, put_routes))
}

/// The receivers, without their secrets.
#[utoipa::path(get, path = "/api/receivers", responses((status = 200, body = Page<ReceiverView>)))]
async fn list_receivers(api: State, _: Staff) -> Result<Json<Page<ReceiverView>>> {
    Ok(Json(alerts::receivers::list(&api.db).await?.into_iter().collect()))
}

/// Adds a receiver.
#[utoipa::path(post, path = "/api/receivers", request_body = Receiver, responses((status = 201, body = SavedReceiver)))]
async fn create_receiver(
    api: State,
    Admin(caller): Admin,
    Json(new): Json<Receiver>,
) -> Result<(StatusCode, Json<SavedReceiver>)> {
    Ok((StatusCode::CREATED, Json(alerts::receivers::create(&api.db, &caller.name, new).await?)))
}

/// One receiver, without its secrets.
#[utoipa::path(get, path = "/api/receivers/{name}", responses((status = 200, body = ReceiverView)))]
async fn get_receiver(
    api: State,
    _: Staff,
    Path(name): Path<String>,
) -> Result<Json<ReceiverView>> {
    Ok(Json(alerts::receivers::view(&api.db, &name).await?))
}

/// Replaces a receiver. The URL and secrets that are left out stay as they are.
#[utoipa::path(put, path = "/api/receivers/{name}", request_body = Receiver, responses((status = 200, body = SavedReceiver)))]
async fn update_receiver(
    api: State,
    Admin(caller): Admin,
    Path(name): Path<String>,
    Json(new): Json<Receiver>,
) -> Result<Json<SavedReceiver>> {
    if new.name != name {
        return Err(ApiError::bad_request(format!(
            "the body names {:?}, and the path {name:?}",
            new.name
        )));
    }
    Ok(Json(alerts::receivers::update(&api.db, &caller.name, new).await?))
}

/// Deletes a receiver that no route uses. What was still queued for it fails.
#[utoipa::path(delete, path = "/api/receivers/{name}", responses((status = 204)))]
async fn delete_receiver(
    api: State,
    Admin(caller): Admin,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    alerts::receivers::delete(&api.db, &caller.name, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The tree of routes and the inhibit rules.
#[utoipa::path(get, path = "/api/routes", responses((status = 200, body = Routing)))]
async fn get_routes(api: State, _: Staff) -> Result<Json<Routing>> {
    Ok(Json(alerts::routes::get(&api.db).await?))
}

/// Replaces the tree of routes and the inhibit rules, from JSON or YAML.
#[utoipa::path(
    put,
    path = "/api/routes",
    request_body(content((Routing = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Routing)),
)]
async fn put_routes(
    api: State,
    Operator(caller): Operator,
    Text(text): Text,
) -> Result<Json<Routing>> {
    let routing =
        query::compute(move |_| Ok(Routing::parse(&text))).await?.map_err(ApiError::bad_request)?;
    alerts::routes::set(&api.db, &caller.name, &routing).await?;
    Ok(Json(routing))
}
