//! Finding traces, and the tags to find them by.

use std::collections::BTreeSet;

use model::time::NS_PER_MS;
use serde_json::{Value, json};
use telemetry_store::{SpanSelection, TagNames, TraceMatch};
use traceql::{Comparison, Condition, Field, INTRINSICS, Search, Test};
use utoipa_axum::routes;

use super::Routes;
use crate::error::{PlainResult, Result};
use crate::extract::{Json, Path};
use crate::params::Params;
use crate::period::{HOUR_NS, SECOND_NS, open_end_ns};
use crate::query_context::QueryContext;

const MAX_TRACES: usize = 5_000;
const MAX_SPANS_SHOWN: usize = 100;
const MAX_TAGS: usize = 100_000;
const DEFAULT_TAGS: usize = 5_000;
/// Tempo's words, which Grafana shows as they are.
const NO_ROOT: &str = "<root span not yet received>";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(tempo_search))
        .routes(routes!(tempo_tags))
        .routes(routes!(tempo_tags_v2))
        .routes(routes!(tempo_tag_values))
        .routes(routes!(tempo_tag_values_v2))
}

fn selection(params: &Params, condition: Condition) -> Result<SpanSelection> {
    let period = params.period(open_end_ns(), 24 * HOUR_NS)?;
    // The end is in whole seconds, and includes its own.
    Ok(SpanSelection { condition, period: period.start..period.end + SECOND_NS })
}

/// Traces by TraceQL in `q`, or by `tags`, `minDuration` and `maxDuration`. The newest come first.
#[utoipa::path(get, path = "/tempo/api/search", responses((status = 200)))]
async fn tempo_search(ctx: QueryContext, params: Params) -> PlainResult<Json<Value>> {
    let Search { condition, selected } =
        ctx.parse(params.get("q").unwrap_or("{}"), traceql::parse).await?;
    let mut conditions = traceql::parse_tags(params.get("tags").unwrap_or_default())?;
    conditions.push(condition);
    for (name, comparison) in
        [("minDuration", Comparison::AtLeast), ("maxDuration", Comparison::AtMost)]
    {
        let bound = params.duration_ns(name)?.filter(|ns| *ns > 0);
        conditions.extend(
            bound.map(|ns| {
                Condition::Field(Field::TraceDuration, Test::Number(comparison, ns as f64))
            }),
        );
    }
    let search = Search { condition: Condition::All(conditions), selected };
    let shown = search.shown();
    let (limit, spans) =
        (params.count("limit", 20, MAX_TRACES)?, params.count("spss", 3, MAX_SPANS_SHOWN)?);
    let selection = selection(&params, search.condition.clone())?;
    let traces = ctx.querier.search_traces(&ctx.clusters, &selection, &shown, limit, spans).await?;
    // Grafana makes a column of each attribute, and crashes if its values differ in type.
    let column = |(at, field): (usize, &&'_ Field)| {
        let texts =
            traces.iter().flat_map(|trace| &trace.spans).filter_map(|span| span.values.get(at));
        let kinds = texts.filter(|text| !text.is_empty()).map(|text| kind_of(field, text));
        kinds.reduce(|a, b| if a == b { a } else { "string" }).unwrap_or("string")
    };
    let kinds: Vec<_> = shown.iter().enumerate().map(column).collect();
    let traces: Vec<_> = traces.iter().map(|trace| describe(trace, &shown, &kinds)).collect();
    Ok(Json(json!({"traces": traces, "metrics": {"completedJobs": 1, "totalJobs": 1}})))
}

fn describe(trace: &TraceMatch, shown: &[&Field], kinds: &[&str]) -> Value {
    let spans = trace.spans.iter().map(|span| {
        let values = shown.iter().zip(kinds).zip(&span.values).filter(|(_, text)| !text.is_empty());
        let attributes = values.map(|((field, kind), text)| {
            let value = match *kind {
                "int" => json!({"intValue": text}),
                "bool" => json!({"boolValue": text == "true"}),
                _ => json!({"stringValue": text}),
            };
            json!({"key": field.key(), "value": value})
        });
        json!({
            "spanID": span.id,
            "name": span.name,
            "startTimeUnixNano": span.start_ns.to_string(),
            "durationNanos": span.duration_ns.to_string(),
            "attributes": attributes.collect::<Vec<_>>(),
        })
    });
    let set = json!({"spans": spans.collect::<Vec<_>>(), "matched": trace.matched});
    let services = trace.services.iter().map(|(name, count)| {
        (name.clone(), json!({"spanCount": count.spans, "errorCount": count.errors}))
    });
    let (service, name) =
        trace.root.as_ref().map_or((NO_ROOT, ""), |(service, name)| (service, name));
    json!({
        "traceID": trace.id,
        "rootServiceName": service,
        "rootTraceName": name,
        "startTimeUnixNano": trace.start_ns.to_string(),
        "durationMs": u32::try_from(trace.end_ns.saturating_sub(trace.start_ns) / NS_PER_MS).unwrap_or(u32::MAX),
        "spanSet": set,
        "spanSets": [set],
        "serviceStats": services.collect::<Value>(),
    })
}

/// Attributes are searched as text, so the type is read from it. Grafana quotes a value only if it is a string.
fn kind_of(field: &Field, text: &str) -> &'static str {
    let exact = |number: i64| number.to_string() == text && number.unsigned_abs() < 1 << 53;
    match field {
        Field::Status | Field::Kind => "keyword",
        Field::Span(_) | Field::Resource(_) | Field::Attribute(_) => match text {
            "true" | "false" => "bool",
            _ if text.parse().is_ok_and(exact) => "int",
            _ => "string",
        },
        _ => "string",
    }
}

/// The spans whose tags to list. An editor sends `q` while it is still being typed, and then it narrows nothing.
async fn narrowing(ctx: &QueryContext, params: &Params) -> Result<SpanSelection> {
    match ctx.parse(params.get("q").unwrap_or("{}"), |text| Ok(traceql::parse(text))).await? {
        Ok(search) => selection(params, search.condition),
        Err(traceql::ParseError::Syntax { .. }) => selection(params, Condition::All(Vec::new())),
        Err(error) => Err(error.into()),
    }
}

async fn scopes(ctx: &QueryContext, params: &Params) -> Result<Vec<(&'static str, Vec<String>)>> {
    let known =
        ["all", "none", "span", "resource", "intrinsic", "event", "link", "instrumentation"];
    let asked = params.read("scope", "span, resource or intrinsic", |text| {
        known.into_iter().find(|name| *name == text)
    })?;
    let (selection, limit) =
        (narrowing(ctx, params).await?, params.count("limit", DEFAULT_TAGS, MAX_TAGS)?);
    let TagNames { span, resource } =
        ctx.querier.tag_names(&ctx.clusters, &selection, limit).await?;
    let intrinsic = INTRINSICS.iter().map(|(name, _)| name.to_string()).collect();
    let mut scopes = vec![("span", span), ("resource", resource), ("intrinsic", intrinsic)];
    scopes.retain(|(name, tags)| {
        !tags.is_empty() && asked.is_none_or(|asked| ["all", "none", name].contains(&asked))
    });
    Ok(scopes)
}

/// The names of attributes.
#[utoipa::path(get, path = "/tempo/api/search/tags", responses((status = 200)))]
async fn tempo_tags(ctx: QueryContext, params: Params) -> PlainResult<Json<Value>> {
    let mut scopes = scopes(&ctx, &params).await?;
    scopes.retain(|(name, _)| *name != "intrinsic" || params.get("scope") == Some(name));
    let names: BTreeSet<_> = scopes.into_iter().flat_map(|(_, tags)| tags).collect();
    Ok(Json(json!({"tagNames": names})))
}

/// The names of attributes and intrinsics, by scope.
#[utoipa::path(get, path = "/tempo/api/v2/search/tags", responses((status = 200)))]
async fn tempo_tags_v2(ctx: QueryContext, params: Params) -> PlainResult<Json<Value>> {
    let scopes = scopes(&ctx, &params).await?.into_iter();
    Ok(Json(
        json!({"scopes": scopes.map(|(name, tags)| json!({"name": name, "tags": tags})).collect::<Vec<_>>()}),
    ))
}

async fn values(ctx: &QueryContext, params: &Params, field: &Field) -> Result<Vec<String>> {
    let (selection, limit) =
        (narrowing(ctx, params).await?, params.count("limit", DEFAULT_TAGS, MAX_TAGS)?);
    Ok(ctx.querier.tag_values(&ctx.clusters, &selection, field, limit).await?)
}

/// The values of a tag without a scope, such as `service.name`.
#[utoipa::path(get, path = "/tempo/api/search/tag/{tag}/values", params(("tag" = String, Path)), responses((status = 200)))]
async fn tempo_tag_values(
    ctx: QueryContext,
    Path(tag): Path<String>,
    params: Params,
) -> PlainResult<Json<Value>> {
    Ok(Json(json!({"tagValues": values(&ctx, &params, &Field::tag(&tag)).await?})))
}

/// The values of a TraceQL field, such as `resource.service.name`, with their types.
#[utoipa::path(get, path = "/tempo/api/v2/search/tag/{tag}/values", params(("tag" = String, Path)), responses((status = 200)))]
async fn tempo_tag_values_v2(
    ctx: QueryContext,
    Path(tag): Path<String>,
    params: Params,
) -> PlainResult<Json<Value>> {
    let field = Field::named(&tag)?;
    let values = values(&ctx, &params, &field).await?;
    let typed = values.iter().map(|value| json!({"type": kind_of(&field, value), "value": value}));
    Ok(Json(json!({"tagValues": typed.collect::<Vec<_>>()})))
}
