//! The route table, which is also the OpenAPI document.

pub(crate) mod alerting;
pub(crate) mod alertmanager;
mod audit;
mod bundle;
pub(crate) mod bus;
mod cardinality;
mod clusters;
mod customers;
mod export;
mod health;
mod incidents;
mod inventory;
mod jobs;
mod logs;
mod loki;
mod maintenance;
mod offboarding;
mod prometheus;
mod repairs;
mod reports;
pub(crate) mod session;
mod status;
mod tempo;
mod tokens;
mod usage;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderValue, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi};
use utoipa_axum::router::OpenApiRouter;

use crate::error::ApiError;
use crate::known_parameters::{self, KnownParameters};
use crate::{Api, query_log};

type Routes = OpenApiRouter<Arc<Api>>;

pub(crate) fn router(api: &Api) -> Router<Arc<Api>> {
    if api.health_only {
        return health::routes().into();
    }
    #[rustfmt::skip]
    let groups = [
        alerting::routes(),
        alertmanager::routes(),
        bus::routes(),
        audit::routes(),
        bundle::routes(),
        cardinality::routes(),
        export::routes(),
        clusters::routes(),
        customers::routes(),
        health::routes(),
        incidents::routes(),
        inventory::routes(),
        logs::routes(),
        loki::routes(),
        offboarding::routes(),
        jobs::routes(),
        prometheus::routes(),
        repairs::routes(),
        reports::routes(),
        maintenance::routes(),
        session::routes(),
        status::routes(),
        tempo::routes(),
        tokens::routes(),
        usage::routes(),
    ];
    let (router, document) =
        groups.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let (known, document) = (KnownParameters::of(&document), Arc::new(describe(document)));
    router
        .route("/api/openapi.json", axum::routing::get(async move || axum::Json(document)))
        .fallback(unlisted)
        .layer(from_fn_with_state(known, known_parameters::check))
        .layer(from_fn_with_state(api.slow_query, query_log::log))
        .layer(DefaultBodyLimit::max(crate::extract::MAX_BODY_BYTES))
        .layer(axum::middleware::map_response(forbid_sniffing))
        // The fastest level saves most of the bytes, at a small part of the CPU.
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
}

/// A mistyped route must be an error that a client can read, not the console's page.
async fn unlisted(api: crate::State, request: Request) -> Response {
    let section = request.uri().path().split('/').nth(1).unwrap_or_default();
    if let Some(escaped) = tempo::with_escaped_tag(request.uri()) {
        return axum::response::Redirect::temporary(&escaped).into_response();
    }
    if ["alertmanager", "api", "auth", "loki", "prometheus", "tempo"].contains(&section) {
        return ApiError::not_found("no such route: /api/openapi.json lists them").into_response();
    }
    api.console.clone().oneshot(request).await.into_response()
}

fn describe(mut document: OpenApi) -> OpenApi {
    document.info = Info::new("fleetwatch", env!("CARGO_PKG_VERSION"));
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(bearer));
    document.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    document
}

/// Replies hold customers' text, which a browser must never take for a page.
async fn forbid_sniffing(mut response: Response) -> Response {
    response
        .headers_mut()
        .insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
