//! The service's own health. These routes are open, and name no customer.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::error::{ApiError, Result};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(alive)).routes(routes!(ready)).routes(routes!(own_metrics))
}

/// The process is running, and none of its loops is stuck.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = String), (status = 503)))]
async fn alive() -> Result<&'static str> {
    let stuck = tasks::watchdog::stuck();
    if stuck.is_empty() {
        return Ok("ok\n");
    }
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("stuck: {}", stuck.join(", "))))
}

/// The service can take requests.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, body = String), (status = 503)))]
async fn ready(api: State) -> Result<&'static str> {
    if api.stopping.is_cancelled() {
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the service is shutting down"));
    }
    // Gateways and writers go on without the control database, so its outage must not take them out of service.
    if !api.health_only {
        api.tenants.fleet().await?;
    }
    Ok("ready\n")
}

/// The service's own metrics, in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", security(()), responses((status = 200, body = String)))]
async fn own_metrics(api: State) -> impl IntoResponse {
    metrics::gauge!("fleetwatch_stuck_loops").set(tasks::watchdog::stuck().len() as f64);
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        api.own_metrics.as_ref().map(|own| own.render()).unwrap_or_default(),
    )
}
