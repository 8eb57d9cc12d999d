//! Loki's HTTP API, as Grafana and logcli call it.

mod index;
mod queries;
mod reply;
mod tail;

use std::ops::Range;

use logql::{LogQuery, Steps};
use model::time::NS_PER_MS;

use super::Routes;
use crate::error::{ApiError, Result};
use crate::params::Params;
use crate::period::SECOND_NS;
use crate::query_context::QueryContext;

const MAX_LINES: usize = 100_000;
const MAX_STEPS: i64 = 11_000;

pub(super) fn routes() -> Routes {
    queries::routes().merge(index::routes()).merge(tail::routes())
}

/// The `query` of a route that reads everything without one.
pub(super) async fn optional_query(ctx: &QueryContext, params: &Params) -> Result<LogQuery> {
    match params.get("query") {
        Some(text) => ctx.parse(text, logql::parse_log_query).await,
        None => Ok(LogQuery::default()),
    }
}

/// Without a `step`, about 250 of whole seconds.
fn steps(params: &Params, period: &Range<i64>) -> Result<Steps> {
    let length_ns = period.end - period.start;
    let default_ns = (length_ns / 250 / SECOND_NS).max(1) * SECOND_NS;
    let step_ns = params.duration_ns("step")?.unwrap_or(default_ns) / NS_PER_MS * NS_PER_MS;
    if step_ns == 0 {
        return Err(ApiError::bad_request("parameter step: use 1ms or more"));
    }
    let count = length_ns / step_ns;
    if count > MAX_STEPS {
        return Err(ApiError::bad_request(format!(
            "the query has {count} steps, and the limit is {MAX_STEPS}: use a longer step"
        )));
    }
    Ok(Steps { start_ns: period.start, step_ns, count: count as usize + 1 })
}
