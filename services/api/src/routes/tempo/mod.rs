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

/// Grafana leaves the slash of a tag such as `app.kubernetes.io/name` unescaped. This is the address that it means,
/// relative to the one asked for, since a proxy may have put a prefix before ours.
pub(super) fn with_escaped_tag(uri: &axum::http::Uri) -> Option<String> {
    let rest = ["/tempo/api/search/tag/", "/tempo/api/v2/search/tag/"]
        .iter()
        .find_map(|route| uri.path().strip_prefix(route))?;
    let tag = rest.strip_suffix("/values").filter(|tag| tag.contains('/'))?;
    let up = "../".repeat(rest.matches('/').count());
    Some(format!("{up}{}/values?{}", tag.replace('/', "%2F"), uri.query().unwrap_or_default()))
}
