//! What there is to query: labels, streams, sizes and fields.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Instant;

use axum::response::Response;
use logql::{Field, LogQuery};
use model::time::NS_PER_MS;
use model::{Labels, Matcher, Sample};
use query::{LineSearch, Volume};
use serde_json::{Value, json};
use telemetry_store::{LogSelection, StreamPart};
use utoipa_axum::routes;

use super::reply::{self, success};
use super::{MAX_LINES, Routes, optional_query, steps};
use crate::error::{ApiError, PlainResult, Result};
use crate::extract::{Json, Path};
use crate::params::Params;
use crate::period::{HOUR_NS, now_ns};
use crate::query_context::QueryContext;

const MAX_SELECTORS: usize = 32;
const MAX_ITEMS: usize = 100_000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(loki_labels))
        .routes(routes!(loki_label_values))
        .routes(routes!(loki_series))
        .routes(routes!(loki_stats))
        .routes(routes!(loki_volume))
        .routes(routes!(loki_volume_range))
        .routes(routes!(loki_detected_labels))
        .routes(routes!(loki_detected_fields))
        .routes(routes!(loki_detected_field_values))
        .routes(routes!(loki_drilldown_limits))
}

async fn streams(
    ctx: &QueryContext,
    params: &Params,
    queries: &[LogQuery],
    part: StreamPart<'_>,
) -> Result<BTreeSet<Labels>> {
    let period = params.period(now_ns(), 6 * HOUR_NS)?;
    Ok(ctx.querier.log_streams(&ctx.clusters, queries, &period, part).await?)
}

fn values_by_name(streams: &BTreeSet<Labels>) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, value) in streams.iter().flat_map(Labels::iter) {
        values.entry(name).or_default().insert(value);
    }
    values
}

/// The names of stream labels.
#[utoipa::path(method(get, post), path = "/loki/api/v1/labels", responses((status = 200)))]
async fn loki_labels(ctx: QueryContext, params: Params) -> PlainResult<Response> {
    let found =
        streams(&ctx, &params, &[optional_query(&ctx, &params).await?], StreamPart::Names).await?;
    Ok(success(values_by_name(&found).into_keys().collect::<Vec<_>>()))
}

/// The values of one stream label.
#[utoipa::path(method(get, post), path = "/loki/api/v1/label/{name}/values", params(("name" = String, Path)), responses((status = 200)))]
async fn loki_label_values(
    ctx: QueryContext,
    Path(name): Path<String>,
    params: Params,
) -> PlainResult<Response> {
    let found =
        streams(&ctx, &params, &[optional_query(&ctx, &params).await?], StreamPart::Label(&name))
            .await?;
    Ok(success(values_by_name(&found).remove(name.as_str()).unwrap_or_default()))
}

/// The streams that any of the selectors matches.
#[utoipa::path(method(get, post), path = "/loki/api/v1/series", responses((status = 200)))]
async fn loki_series(ctx: QueryContext, params: Params) -> PlainResult<Response> {
    let texts: Vec<_> =
        params.all("match[]").chain(params.all("match")).map(str::to_owned).collect();
    if texts.len() > MAX_SELECTORS {
        let count = texts.len();
        return Err(ApiError::bad_request(format!(
            "{count} selectors are given, and the limit is {MAX_SELECTORS}"
        ))
        .into());
    }
    let texts = if texts.is_empty() { vec!["{}".to_owned()] } else { texts };
    let queries = ctx.querier.parse(ctx.scope(), move || logql::parse_log_queries(&texts)).await?;
    Ok(success(streams(&ctx, &params, &queries?, StreamPart::Whole).await?))
}

/// Stream labels, with how many values each has.
#[utoipa::path(method(get, post), path = "/loki/api/v1/detected_labels", responses((status = 200)))]
async fn loki_detected_labels(ctx: QueryContext, params: Params) -> PlainResult<Json<Value>> {
    let found =
        streams(&ctx, &params, &[optional_query(&ctx, &params).await?], StreamPart::Whole).await?;
    let labels = values_by_name(&found)
        .into_iter()
        .map(|(label, values)| json!({"label": label, "cardinality": values.len()}));
    Ok(Json(json!({"detectedLabels": labels.collect::<Vec<_>>()})))
}

/// The sizes of the streams that `query` selects, in steps or over the whole period.
async fn volumes(
    ctx: &QueryContext,
    params: &Params,
    in_steps: bool,
) -> Result<(LogQuery, Vec<Volume>)> {
    let query = LogQuery {
        selector: ctx.parse(params.require("query")?, logql::parse_log_query).await?.selector,
        ..LogQuery::default()
    };
    let period = params.period(now_ns(), HOUR_NS)?;
    let step_ns =
        if in_steps { steps(params, &period)?.step_ns } else { (period.end - period.start).max(1) };
    let volumes = ctx
        .querier
        .log_volumes(&ctx.clusters, LogSelection::new(query.clone(), period), step_ns)
        .await?;
    Ok((query, volumes))
}

/// How many streams, lines and bytes a selector covers.
#[utoipa::path(method(get, post), path = "/loki/api/v1/index/stats", responses((status = 200)))]
async fn loki_stats(ctx: QueryContext, params: Params) -> PlainResult<Json<Value>> {
    let (_, volumes) = volumes(&ctx, &params, false).await?;
    let streams = volumes.iter().map(|volume| &volume.stream).collect::<HashSet<_>>().len();
    let entries: u64 = volumes.iter().map(|volume| volume.lines).sum();
    let bytes: u64 = volumes.iter().map(|volume| volume.bytes).sum();
    // There are no chunks here. Clients read none as no data, so each stream counts as one.
    Ok(Json(json!({"streams": streams, "chunks": streams, "entries": entries, "bytes": bytes})))
}

/// A label that stands for all its values has the empty one, so this is not a `Labels`.
type Group = BTreeMap<String, String>;

/// Bytes by step, for each group. The largest come first.
async fn grouped_volumes(
    ctx: &QueryContext,
    params: &Params,
    in_steps: bool,
) -> Result<Vec<(Group, Vec<Sample>)>> {
    let by_name = params.read("aggregateBy", "series or labels", |text| {
        ["series", "labels"].contains(&text).then_some(text == "labels")
    })?;
    let limit = params.count("limit", 100, MAX_ITEMS)?;
    let (query, volumes) = volumes(ctx, params, in_steps).await?;
    let targets: Vec<_> =
        params.all("targetLabels").flat_map(|list| list.split(',')).map(str::trim).collect();
    let matched: Vec<_> = query.selector.iter().map(Matcher::name).collect();
    let names = if targets.is_empty() && by_name != Some(true) { &matched } else { &targets };
    let mut groups = BTreeMap::<Group, BTreeMap<i64, u64>>::new();
    for volume in
        volumes.iter().filter(|volume| targets.iter().all(|name| volume.stream.get(name).is_some()))
    {
        let labels =
            volume.stream.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
        let keys = match by_name {
            Some(true) => {
                labels.map(|(name, _)| Group::from([(name.to_owned(), String::new())])).collect()
            }
            _ => vec![labels.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()],
        };
        for key in keys {
            *groups.entry(key).or_default().entry(volume.end_ns / NS_PER_MS).or_default() +=
                volume.bytes;
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|(_, steps)| Reverse(steps.values().sum::<u64>()));
    let sample = |(time_ms, bytes)| Sample { time_ms, value: bytes as f64 };
    Ok(groups
        .into_iter()
        .take(limit)
        .map(|(group, steps)| (group, steps.into_iter().map(sample).collect()))
        .collect())
}

/// Bytes of lines by label, largest first.
#[utoipa::path(method(get, post), path = "/loki/api/v1/index/volume", responses((status = 200)))]
async fn loki_volume(ctx: QueryContext, params: Params) -> PlainResult<Response> {
    let started = Instant::now();
    let groups = grouped_volumes(&ctx, &params, false).await?;
    Ok(reply::vector(
        groups.into_iter().filter_map(|(group, samples)| Some((group, *samples.first()?))),
        started,
    ))
}

/// Bytes of lines by label and step.
#[utoipa::path(method(get, post), path = "/loki/api/v1/index/volume_range", responses((status = 200)))]
async fn loki_volume_range(ctx: QueryContext, params: Params) -> PlainResult<Response> {
    let started = Instant::now();
    Ok(reply::matrix(grouped_volumes(&ctx, &params, true).await?.into_iter(), started))
}

async fn fields(
    ctx: &QueryContext,
    params: &Params,
    max_fields: usize,
) -> Result<BTreeMap<String, Field>> {
    let query = ctx.parse(params.require("query")?, logql::parse_log_query).await?;
    let selection = LogSelection::new(query, params.period(now_ns(), HOUR_NS)?);
    let search = LineSearch::newest(selection, params.count("line_limit", 100, MAX_LINES)?);
    Ok(ctx.querier.log_fields(&ctx.clusters, search, max_fields).await?)
}

/// The metadata, and the JSON or logfmt fields, of a query's newest lines.
#[utoipa::path(method(get, post), path = "/loki/api/v1/detected_fields", responses((status = 200)))]
async fn loki_detected_fields(ctx: QueryContext, params: Params) -> PlainResult<Json<Value>> {
    let limit = params.count("limit", params.count("field_limit", 1_000, MAX_ITEMS)?, MAX_ITEMS)?;
    let fields = fields(&ctx, &params, limit).await?.into_iter().map(|(label, field)| {
        let parsers = Some(&field.parsers).filter(|parsers| !parsers.is_empty());
        json!({"label": label, "type": field.kind(), "cardinality": field.values.len(), "parsers": parsers, "jsonPath": field.json_path})
    });
    Ok(Json(json!({"fields": fields.collect::<Vec<_>>(), "limit": limit})))
}

/// The values that one field has in a query's newest lines.
#[utoipa::path(method(get, post), path = "/loki/api/v1/detected_field/{name}/values", params(("name" = String, Path)), responses((status = 200)))]
async fn loki_detected_field_values(
    ctx: QueryContext,
    Path(name): Path<String>,
    params: Params,
) -> PlainResult<Json<Value>> {
    let limit = params.count("limit", 1_000, MAX_ITEMS)?;
    let field = fields(&ctx, &params, MAX_ITEMS).await?.remove(&name).unwrap_or_default();
    Ok(Json(
        json!({"values": field.values.into_iter().take(limit).collect::<Vec<_>>(), "limit": limit}),
    ))
}

/// What Grafana's Logs Drilldown may ask for. We find no patterns.
#[utoipa::path(get, path = "/loki/api/v1/drilldown-limits", responses((status = 200)))]
async fn loki_drilldown_limits(ctx: QueryContext) -> Json<Value> {
    let limits = &ctx.querier.limits;
    let limits = json!({
        "discover_log_levels": true,
        "discover_service_name": ["service_name"],
        "log_level_fields": ["level"],
        "max_entries_limit_per_query": MAX_LINES,
        "max_query_length": "0s",
        "max_query_series": limits.series,
        "metric_aggregation_enabled": false,
        "pattern_persistence_enabled": false,
        "query_timeout": format!("{}s", limits.timeout.as_secs()),
        "retention_period": "0s",
        "volume_enabled": true,
        "volume_max_series": MAX_ITEMS,
    });
    Json(json!({"limits": limits, "pattern_ingester_enabled": false, "version": "unknown"}))
}
