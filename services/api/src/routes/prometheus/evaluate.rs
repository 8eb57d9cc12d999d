//! Instant and range queries.

use std::time::Duration;

use model::time::now_ms;
use promql::{Outcome, Steps, Value};
use utoipa_axum::routes;

use super::reply::{Reply, Success};
use super::{Limit, Routes, duration_ms, json, time_ms};
use crate::error::ApiError;
use crate::params::Params;
use crate::query_context::QueryContext;

/// As in Prometheus.
const MAX_STEPS: usize = 11_000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(prometheus_query)).routes(routes!(prometheus_query_range))
}

/// Evaluates PromQL at one time.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/query",
    params(("query" = String, Query), ("time" = Option<String>, Query)),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_query(ctx: QueryContext, params: Params) -> Reply {
    let time_ms = time_ms(&params, "time")?.unwrap_or_else(now_ms);
    answer(&ctx, &params, Steps::instant(time_ms), time_ms).await
}

/// Evaluates PromQL at each step of a range.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/query_range",
    params(("query" = String, Query), ("start" = String, Query), ("end" = String, Query), ("step" = String, Query)),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_query_range(ctx: QueryContext, params: Params) -> Reply {
    let (Some(start_ms), Some(end_ms), Some(step_ms)) =
        (time_ms(&params, "start")?, time_ms(&params, "end")?, duration_ms(&params, "step")?)
    else {
        return Err(ApiError::bad_request("a range query needs start, end and step").into());
    };
    let steps = Steps::range(start_ms, end_ms, step_ms).map_err(ApiError::bad_request)?;
    if steps.count() - 1 > MAX_STEPS {
        let message = format!(
            "exceeded maximum resolution of 11,000 points per timeseries, with {}: use a longer step",
            steps.count()
        );
        return Err(ApiError::bad_request(message).into());
    }
    answer(&ctx, &params, steps, end_ms).await
}

async fn answer(ctx: &QueryContext, params: &Params, mut steps: Steps, time_ms: i64) -> Reply {
    let (text, limit) = (params.require("query")?, Limit::read(params)?);
    if let Some(lookback_ms) = duration_ms(params, "lookback_delta")? {
        steps = steps.looking_back(lookback_ms);
    }
    let mut querier = ctx.querier.clone();
    if let Some(timeout_ms) = duration_ms(params, "timeout")? {
        let timeout = Duration::from_millis(timeout_ms.unsigned_abs());
        querier.limits.timeout = querier.limits.timeout.min(timeout);
    }
    let render = move |Outcome { mut value, mut warnings, infos }| {
        if let Value::Vector(series) | Value::Matrix(series) = &mut value {
            warnings.extend(limit.apply(series));
        }
        Success::written(|out| json::push_value(out, &value, time_ms), &warnings, &infos)
    };
    Ok(querier.promql(&ctx.clusters, text, steps, render).await?)
}
