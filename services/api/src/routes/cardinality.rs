use model::time::{day_of, now_ms};
use model::{Cardinality, CustomerId, LabelCardinality, MetricCardinality};
use serde::Deserialize;
use telemetry_store::CountRequest;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::error::{ApiError, Result};
use crate::extract::{Json, Query};
use crate::params::Params;
use crate::query_context::QueryContext;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 10_000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_cardinality))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Whose {
    /// A customer's token needs none.
    customer: Option<CustomerId>,
}

/// A customer's largest metrics and labels today, beside yesterday's.
#[utoipa::path(get, path = "/api/cardinality", params(
    Whose,
    ("limit" = Option<usize>, Query, description = "The length of each list: 20 by default, and at most 10,000"),
), responses((status = 200, body = Cardinality)))]
async fn get_cardinality(
    api: State,
    ctx: QueryContext,
    Query(Whose { customer }): Query<Whose>,
    params: Params,
) -> Result<Json<Cardinality>> {
    let limit = params.count("limit", DEFAULT_LIMIT, MAX_LIMIT)?;
    let id = (customer.or_else(|| ctx.scope().customer().cloned()))
        .ok_or_else(|| ApiError::bad_request("parameter customer is missing"))?;
    let customer = api.customer(ctx.scope(), &id).await?;
    let (clusters, querier, day) =
        (ctx.clusters.as_seen_by(id.clone()), &ctx.querier, day_of(now_ms()));
    let count = async {
        let (store, limits) = (&querier.store, querier.read_limits());
        let [today, before] = [day, day - 1].map(|day| CountRequest { day, ..Default::default() });
        let today = store.count_series(&clusters, &today, &limits).await?;
        Ok((today, store.count_series(&clusters, &before, &limits).await?))
    };
    let (today, before) = querier.run(ctx.scope(), count).await?;
    let metric = |(name, series): (&str, u64)| MetricCardinality {
        name: name.to_owned(),
        series,
        previous_series: before.of_metric(name),
    };
    let label = |(name, values): (&str, u64)| LabelCardinality {
        name: name.to_owned(),
        values,
        previous_values: before.labels.get(name).map_or(0, |counts| counts.values),
        series: today.labels.get(name).map_or(0, |counts| counts.series),
    };
    Ok(Json(Cardinality {
        series: today.series(),
        previous_series: before.series(),
        active_series: quotas::active_series_of(&api.db, &id, now_ms()).await?,
        active_series_limit: customer.limits.active_series.get(),
        metrics: today.largest_metrics(limit).iter().map(metric).collect(),
        labels: today.largest_labels(|counts| counts.values, limit).iter().map(label).collect(),
        customer: id,
    }))
}
