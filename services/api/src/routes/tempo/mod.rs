//! Tempo's HTTP API, as Grafana calls it.

mod json;
mod search;
mod trace;

use utoipa_axum::routes;

use super::Routes;
use crate::error::PlainError;
use crate::query_context::QueryContext;

pub(super) fn routes() -> Routes {
    let own = Routes::new().routes(routes!(tempo_echo)).routes(routes!(tempo_metrics));
    own.merge(search::routes()).merge(trace::routes())
}

/// Grafana's health check.
#[utoipa::path(get, path = "/tempo/api/echo", responses((status = 200)))]
async fn tempo_echo(_: QueryContext) -> &'static str {
    "echo"
}

/// Says that TraceQL metrics are not supported.
#[utoipa::path(get, path = "/tempo/api/metrics/{route}", params(("route" = String, Path)), responses((status = 400)))]
async fn tempo_metrics(_: QueryContext) -> PlainError {
    traceql::ParseError::Unsupported("a TraceQL metrics query".to_owned()).into()
}
