//! LogQL at one time, and over a period.

use std::time::Instant;

use axum::http::HeaderMap;
use axum::response::Response;
use logql::Query;
use model::time::NS_PER_MS;
use query::LineSearch;
use telemetry_store::{Direction, LogSelection};
use utoipa_axum::routes;

use super::reply::{self, Encoding};
use super::{MAX_LINES, Routes, steps};
use crate::error::{ApiError, PlainResult};
use crate::params::Params;
use crate::period::{HOUR_NS, now_ns};
use crate::query_context::QueryContext;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(loki_query)).routes(routes!(loki_query_range))
}

/// A LogQL metric query at one time.
#[utoipa::path(method(get, post), path = "/loki/api/v1/query", responses((status = 200)))]
async fn loki_query(ctx: QueryContext, params: Params) -> PlainResult<Response> {
    let started = Instant::now();
    let time_ns = params.time_ns("time")?.unwrap_or_else(now_ns);
    let Query::Metric(query) = ctx.parse(params.require("query")?, logql::parse).await? else {
        return Err(ApiError::bad_request(
            "a log query is not supported as an instant query: use query_range",
        )
        .into());
    };
    let value = ctx.querier.log_instant(&ctx.clusters, query, time_ns).await?;
    Ok(reply::value(value, time_ns / NS_PER_MS, started))
}

/// A LogQL log or metric query over a period.
#[utoipa::path(method(get, post), path = "/loki/api/v1/query_range", responses((status = 200)))]
async fn loki_query_range(
    ctx: QueryContext,
    headers: HeaderMap,
    params: Params,
) -> PlainResult<Response> {
    let started = Instant::now();
    let period = params.period(now_ns(), HOUR_NS)?;
    let query = match ctx.parse(params.require("query")?, logql::parse).await? {
        Query::Logs(query) => query,
        Query::Metric(query) => {
            let value =
                ctx.querier.log_range(&ctx.clusters, query, steps(&params, &period)?).await?;
            return Ok(reply::value(value, period.end / NS_PER_MS, started));
        }
    };
    let direction = params.read("direction", "forward or backward", |text| text.parse().ok())?;
    let search = LineSearch {
        direction: direction.unwrap_or(Direction::Backward),
        ..LineSearch::newest(
            LogSelection::new(query, period),
            params.count("limit", 100, MAX_LINES)?,
        )
    };
    let interval_ns = params.duration_ns("interval")?.unwrap_or_default();
    let mut lines = ctx.querier.log_lines(&ctx.clusters, search).await?;
    lines.dedup_by(|(next, _), (kept, _)| (next.time_ns - kept.time_ns).abs() < interval_ns);
    Ok(reply::lines(lines.into_iter().map(|(_, line)| line), Encoding::asked_in(&headers), started))
}
