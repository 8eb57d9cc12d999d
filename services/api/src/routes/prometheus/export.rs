//! Raw samples for other databases: VictoriaMetrics' export, remote read and federation.

use std::fmt::Write;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use model::time::now_ms;
use model::{METRIC_NAME, Series, is_stale};
use query::remote_read::{self, Request};
use query::{SeriesExport, compute};
use telemetry_store::{ExportOrder, SeriesSearch, json_lines};
use utoipa_axum::routes;

use super::reply::Failure;
use super::{Routes, duration_ms, period_ms, required_selectors};
use crate::State;
use crate::error::{ApiError, PlainResult, Result};
use crate::params::Params;
use crate::query_context::QueryContext;
use crate::routes::export::streaming::{JSON_LINES, Output, streamed};

const EXPOSITION: &str = "text/plain; version=0.0.4; charset=utf-8";
const CHUNKS: &str = "application/x-streamed-protobuf; proto=prometheus.ChunkedReadResponse";
const MAX_READ_REQUEST_BYTES: usize = 1 << 20;
/// A line of this many stays under the 10 MB that VictoriaMetrics imports.
const POINTS_PER_LINE: usize = 200_000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(prometheus_export))
        .routes(routes!(prometheus_read))
        .routes(routes!(prometheus_federate))
}

async fn copy(mut export: SeriesExport, output: &Output) -> Result<()> {
    while let Some(piece) = export.next_piece().await? {
        output.send(&piece).await?;
    }
    Ok(())
}

/// The samples of the series that match any `match[]`, as JSON lines.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/export",
    params(("match[]" = Vec<String>, Query), ("start" = Option<String>, Query), ("end" = Option<String>, Query), ("max_rows_per_line" = Option<usize>, Query)),
    responses((status = 200, description = "As in VictoriaMetrics")),
)]
async fn prometheus_export(
    api: State,
    ctx: QueryContext,
    params: Params,
) -> std::result::Result<Response, Failure> {
    let (selectors, (start_ms, end_ms)) =
        (required_selectors(&ctx, &params).await?, period_ms(&params)?);
    let points = params.count("max_rows_per_line", POINTS_PER_LINE, usize::MAX)?;
    let search = SeriesSearch { selectors: &selectors, start_ms, end_ms };
    let encode = json_lines(points.min(POINTS_PER_LINE));
    let export = ctx.querier.export_series(&ctx.clusters, &search, ExportOrder::ByDay, encode);
    Ok(streamed(&api, &ctx, JSON_LINES, async move |output| copy(export, &output).await).await?)
}

/// Remote read, answered with samples or with streamed chunks.
#[utoipa::path(
    post,
    path = "/prometheus/api/v1/read",
    request_body(content = String, content_type = "application/x-protobuf"),
    responses((status = 200, description = "As in Prometheus")),
)]
async fn prometheus_read(
    api: State,
    ctx: QueryContext,
    body: std::result::Result<Bytes, BytesRejection>,
) -> PlainResult<Response> {
    let body = body.map_err(|error| ApiError::new(error.status(), error.body_text()))?;
    let not_snappy =
        |cause| ApiError::bad_request(format!("the body is not valid snappy: {cause}"));
    if snap::raw::decompress_len(&body).map_err(not_snappy)? > MAX_READ_REQUEST_BYTES {
        let message = "the request is over 1 MiB once decompressed";
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message).into());
    }
    let body = snap::raw::Decoder::new().decompress_vec(&body).map_err(not_snappy)?;
    let Request { queries, is_streamed } =
        ctx.querier.parse(ctx.scope(), move || Request::decode(&body)).await??;
    let exports = Vec::from_iter(queries.into_iter().enumerate().map(|(index, query)| {
        let remote_read::Query { matchers, start_ms, end_ms } = query;
        let search = SeriesSearch { selectors: &[matchers], start_ms, end_ms };
        let encode = if is_streamed { remote_read::frames(index) } else { remote_read::samples() };
        ctx.querier.export_series(&ctx.clusters, &search, ExportOrder::ByLabels, encode)
    }));
    if !is_streamed {
        let headers = [
            (header::CONTENT_TYPE, "application/x-protobuf"),
            (header::CONTENT_ENCODING, "snappy"),
        ];
        return Ok((headers, one_message(&ctx, exports).await?).into_response());
    }
    let write = async move |output| {
        for export in exports {
            copy(export, &output).await?;
        }
        Ok(())
    };
    Ok(streamed(&api, &ctx, CHUNKS, write).await?)
}

/// The protocol compresses it as a whole, so it must fit in the query's memory.
async fn one_message(ctx: &QueryContext, exports: Vec<SeriesExport>) -> Result<Vec<u8>> {
    let _turn = ctx.querier.turn_to_export(ctx.scope()).await?;
    let (mut response, mut memory) = (Vec::new(), ctx.querier.read_limits().memory.reservation());
    for mut export in exports {
        let mut result = Vec::new();
        while let Some(piece) = export.next_piece().await? {
            // It is held as a result, in the response, and compressed.
            memory.grow(3 * piece.len()).map_err(query::Error::from)?;
            result.extend(piece);
        }
        remote_read::push_result(&mut response, result);
    }
    let compress = move |_: &_| {
        let compressed = snap::raw::Encoder::new().compress_vec(&response);
        compressed.map_err(|cause| query::Error::Execution(cause.to_string()))
    };
    Ok(compute(compress).await?)
}

/// The latest sample of each series that matches any `match[]`, for another Prometheus to scrape.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/federate",
    params(("match[]" = Vec<String>, Query), ("max_lookback" = Option<String>, Query)),
    responses((status = 200, description = "Prometheus's text format")),
)]
async fn prometheus_federate(
    api: State,
    ctx: QueryContext,
    params: Params,
) -> PlainResult<Response> {
    let (selectors, end_ms) = (required_selectors(&ctx, &params).await?, now_ms());
    let start_ms =
        end_ms - duration_ms(&params, "max_lookback")?.unwrap_or(promql::LOOKBACK_MS) + 1;
    let search = SeriesSearch { selectors: &selectors, start_ms, end_ms };
    let encode = Box::new(|series: &Series, out: &mut Vec<u8>| {
        out.extend(latest_line(series).unwrap_or_default().bytes());
    });
    let export = ctx.querier.export_series(&ctx.clusters, &search, ExportOrder::ByMetric, encode);
    Ok(streamed(&api, &ctx, EXPOSITION, async move |output| copy(export, &output).await).await?)
}

/// `None` for a series that has ended.
fn latest_line(Series { labels, samples, histograms }: &Series) -> Option<String> {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let is_plain = |name: &str, allows_colon: bool| {
        !name.starts_with(|first: char| first.is_ascii_digit())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_' || allows_colon && c == ':')
    };
    let mut line = match labels.name() {
        name if is_plain(name, true) => format!("{name}{{"),
        name => format!("{{{},", quoted(name)),
    };
    // An empty `instance` keeps a scraper that honours labels from adding its target's.
    let no_instance = labels.get("instance").is_none().then_some(("instance", ""));
    for (name, value) in labels.iter().filter(|(name, _)| *name != METRIC_NAME).chain(no_instance) {
        let name = if is_plain(name, false) { name.to_owned() } else { quoted(name) };
        write!(line, "{name}={},", quoted(value)).ok()?;
    }
    line.pop();
    let sample = samples.last();
    if let Some((_, histogram)) =
        histograms.last().filter(|(time_ms, _)| sample.is_none_or(|it| it.time_ms < *time_ms))
    {
        let note = format!("# Left out, since text cannot hold a native histogram: {line}}}\n");
        return (!is_stale(histogram.sum)).then_some(note);
    }
    let sample = sample.filter(|sample| !is_stale(sample.value))?;
    Some(format!("{line}}} {} {}\n", promql::format_float(sample.value), sample.time_ms))
}
