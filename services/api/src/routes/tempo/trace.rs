//! One trace, by its id.

use std::collections::HashMap;

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, TracesData};
use prost::Message;
use serde_json::json;
use utoipa_axum::routes;

use super::{Routes, json};
use crate::error::{ApiError, PlainResult, Result};
use crate::extract::{Json, Path};
use crate::query_context::QueryContext;

const PROTOBUF: &str = "application/protobuf";

/// The second version's answer. Tempo's own trace message is OTLP's on the wire.
#[derive(Message)]
struct TraceById {
    #[prost(message, optional, tag = 1)]
    trace: Option<TracesData>,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(tempo_trace)).routes(routes!(tempo_trace_v2))
}

/// A trace as JSON, or as protobuf if `Accept` asks for it.
#[utoipa::path(get, path = "/tempo/api/traces/{id}", params(("id" = String, Path)), responses((status = 200), (status = 404)))]
async fn tempo_trace(
    ctx: QueryContext,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> PlainResult<Response> {
    let trace = find(&ctx, &id).await?;
    if wants_protobuf(&headers) {
        return Ok(protobuf(&trace));
    }
    Ok(Json(json!({"batches": json::trace(&trace)})).into_response())
}

/// A trace as JSON, or as protobuf if `Accept` asks for it, in the second version's wrapping.
#[utoipa::path(get, path = "/tempo/api/v2/traces/{id}", params(("id" = String, Path)), responses((status = 200), (status = 404)))]
async fn tempo_trace_v2(
    ctx: QueryContext,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> PlainResult<Response> {
    let trace = find(&ctx, &id).await?;
    if wants_protobuf(&headers) {
        return Ok(protobuf(&TraceById { trace: Some(trace) }));
    }
    Ok(Json(json!({"trace": {"resourceSpans": json::trace(&trace)}})).into_response())
}

fn wants_protobuf(headers: &HeaderMap) -> bool {
    headers
        .get(header::ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .is_some_and(|accept| accept.contains("protobuf"))
}

fn protobuf(message: &impl Message) -> Response {
    ([(header::CONTENT_TYPE, PROTOBUF)], message.encode_to_vec()).into_response()
}

async fn find(ctx: &QueryContext, text: &str) -> Result<TracesData> {
    // Tempo and Jaeger print ids without their leading zeros.
    let mut id = [0; 16];
    hex::decode_to_slice(format!("{:0>32}", text.trim()), &mut id).map_err(|_| {
        ApiError::bad_request(format!(
            "\"{text:.64}\" is not a trace id: use up to 32 hexadecimal digits"
        ))
    })?;
    let spans = ctx.querier.trace(&ctx.clusters, id).await?;
    if spans.is_empty() {
        return Err(ApiError::not_found("trace not found"));
    }
    assemble(&spans).map_err(|cause| ApiError::unavailable("the trace", cause))
}

/// Each span is stored with its own copy of its resource and scope. This gathers the spans that share them.
fn assemble(spans: &[Vec<u8>]) -> std::result::Result<TracesData, prost::DecodeError> {
    let mut trace = TracesData::default();
    let mut resources = HashMap::new();
    let mut scopes = HashMap::new();
    for span in spans {
        let mut resource = ResourceSpans::decode(&span[..])?;
        let scope_spans = std::mem::take(&mut resource.scope_spans);
        let resource_index = *resources.entry(resource.encode_to_vec()).or_insert_with(|| {
            trace.resource_spans.push(resource);
            trace.resource_spans.len() - 1
        });
        let known = &mut trace.resource_spans[resource_index].scope_spans;
        for mut scope in scope_spans {
            let mut spans = std::mem::take(&mut scope.spans);
            // OTLP lets a sender leave it out, and Grafana then crashes.
            spans.iter_mut().for_each(|span| _ = span.status.get_or_insert_default());
            let index =
                *scopes.entry((resource_index, scope.encode_to_vec())).or_insert_with(|| {
                    known.push(scope);
                    known.len() - 1
                });
            known[index].spans.extend(spans);
        }
    }
    Ok(trace)
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::trace::v1::{ScopeSpans, Span};

    use super::*;

    #[test]
    fn a_span_that_came_without_a_status_gets_one() {
        let scope_spans = vec![ScopeSpans { spans: vec![Span::default()], ..Default::default() }];
        let trace =
            assemble(&[ResourceSpans { scope_spans, ..Default::default() }.encode_to_vec()])
                .unwrap();
        assert!(trace.resource_spans[0].scope_spans[0].spans[0].status.is_some());
    }
}
