//! What is stored: series, labels, metadata and exemplars.

use std::collections::BTreeMap;

use model::{ClusterSet, Labels};
use promql::{Query, format_float};
use query::compute;
use serde_json::json;
use telemetry_store::{ReadLimits, SeriesSearch, Store};
use utoipa_axum::routes;

use super::reply::{Reply, Success};
use super::{LATEST_MS, Limit, Routes, Selectors, matches, time_ms};
use crate::error::Result;
use crate::extract::Path;
use crate::params::Params;
use crate::query_context::QueryContext;

/// The release whose language and API these routes follow. Grafana picks its calls by it.
const PROMETHEUS_VERSION: &str = "3.14.0";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(prometheus_series))
        .routes(routes!(prometheus_labels))
        .routes(routes!(prometheus_label_values))
        .routes(routes!(prometheus_metadata))
        .routes(routes!(prometheus_exemplars))
        .routes(routes!(prometheus_build_info))
}

/// Runs a read of the series index within the caller's scope and limits.
async fn search<T: serde::Serialize + Send + 'static>(
    ctx: &QueryContext,
    params: &Params,
    selectors: Selectors,
    read: impl AsyncFnOnce(
        &Store,
        &ClusterSet,
        &SeriesSearch,
        &ReadLimits,
    ) -> std::result::Result<Vec<T>, telemetry_store::Error>,
) -> Reply {
    let start_ms = time_ms(params, "start")?.unwrap_or(0);
    let end_ms = time_ms(params, "end")?.unwrap_or(LATEST_MS);
    let limit = Limit::read(params)?;
    let querier = &ctx.querier;
    let answer = async {
        let selectors = compute(move |_| Ok(selectors()?)).await?;
        let search = SeriesSearch { selectors: &selectors, start_ms, end_ms };
        let limits = querier.read_limits();
        let mut items = read(&querier.store, &ctx.clusters, &search, &limits).await?;
        let warning = limit.apply(&mut items).or_else(|| querier.lag_warning());
        compute(move |_| Ok(Success::within(&limits.memory, items, warning)?)).await
    };
    Ok(querier.run(ctx.scope(), answer).await?)
}

/// The series that match any `match[]`.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/series",
    params(("match[]" = Vec<String>, Query)),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_series(ctx: QueryContext, params: Params) -> Reply {
    params.require("match[]")?;
    search(&ctx, &params, matches(&params)?, async |store, clusters, search, limits| {
        store.series(clusters, search, limits).await
    })
    .await
}

/// The names of labels.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/labels",
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_labels(ctx: QueryContext, params: Params) -> Reply {
    search(&ctx, &params, matches(&params)?, async |store, clusters, search, limits| {
        store.label_names(clusters, search, limits).await
    })
    .await
}

/// The values of one label.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/label/{name}/values",
    params(("name" = String, Path)),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_label_values(
    ctx: QueryContext,
    Path(name): Path<String>,
    params: Params,
) -> Reply {
    let name = unescape(&name).unwrap_or(name);
    search(&ctx, &params, matches(&params)?, async move |store, clusters, search, limits| {
        store.label_values(clusters, &name, search, limits).await
    })
    .await
}

/// Reads the spelling that lets any name stand in a path: `U__k8s_2e_pod__name` is `k8s.pod_name`.
fn unescape(name: &str) -> Option<String> {
    let mut parts = name.strip_prefix("U__")?.split('_');
    let mut plain = parts.next()?.to_owned();
    while let Some(code) = parts.next() {
        plain.push(match code {
            "" => '_',
            _ => char::from_u32(u32::from_str_radix(code, 16).ok()?)?,
        });
        plain.push_str(parts.next()?);
    }
    Some(plain)
}

/// The exemplars of the series that a query selects.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/query_exemplars",
    params(("query" = String, Query)),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_exemplars(ctx: QueryContext, params: Params) -> Reply {
    let text = params.require("query")?.to_owned();
    let selectors = move || Ok(Query::parse(&text)?.selectors().map(<[_]>::to_vec).collect());
    search(&ctx, &params, Box::new(selectors), async |store, clusters, search, limits| {
        // To the store, no selector means every series.
        if search.selectors.is_empty() {
            return Ok(Vec::new());
        }
        let found = store.exemplars(clusters, search, limits).await?;
        Ok(found.iter().map(|(labels, exemplars)| describe_exemplars(labels, exemplars)).collect())
    })
    .await
}

fn describe_exemplars(labels: &Labels, exemplars: &[model::wire::Exemplar]) -> serde_json::Value {
    let exemplars = exemplars.iter().map(|exemplar| {
        let (value, timestamp) = (format_float(exemplar.value), exemplar.time_ms as f64 / 1e3);
        json!({"labels": exemplar.labels, "value": value, "timestamp": timestamp})
    });
    json!({"seriesLabels": labels, "exemplars": exemplars.collect::<Vec<_>>()})
}

/// The type, help and unit of each metric.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/metadata",
    params(("metric" = Option<String>, Query)),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_metadata(ctx: QueryContext, params: Params) -> Reply {
    // Here a negative number means no limit.
    let limit = |name| -> Result<Option<usize>> {
        let limit = params.read(name, "a whole number", |text| text.parse::<i64>().ok())?;
        Ok(limit.and_then(|limit| usize::try_from(limit).ok()))
    };
    let metrics = limit("limit")?.unwrap_or(usize::MAX);
    let per_metric = limit("limit_per_metric")?.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let querier = &ctx.querier;
    let (store, limits) = (&querier.store, querier.read_limits());
    let read = async { Ok(store.metadata(&ctx.clusters, params.get("metric"), &limits).await?) };
    let all = querier.run(ctx.scope(), read).await?;
    let by_metric = all.chunk_by(|a, b| a.metric == b.metric).take(metrics).map(|same| {
        let entries = same.iter().take(per_metric);
        let entries = entries.map(|m| json!({"type": m.kind, "help": m.help, "unit": m.unit}));
        (&same[0].metric, entries.collect::<Vec<_>>())
    });
    Ok(Success::of(by_metric.collect::<BTreeMap<_, _>>(), None))
}

/// The Prometheus version that these routes follow, with fleetwatch's own as the revision.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/status/buildinfo",
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_build_info(_: QueryContext) -> Success {
    let revision = concat!("fleetwatch-", env!("CARGO_PKG_VERSION"));
    let info = json!({
        "version": PROMETHEUS_VERSION, "revision": revision,
        "branch": "", "buildUser": "", "buildDate": "", "goVersion": "",
    });
    Success::of(info, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_label_names_are_read_and_others_left_alone() {
        assert_eq!(unescape("U__k8s_2e_pod__name").unwrap(), "k8s.pod_name");
        assert_eq!(unescape("U___1f525_____").unwrap(), "🔥__");
        for plain in ["job", "U__a_2e", "U__a_zz_b", "U__a_d800_"] {
            assert_eq!(unescape(plain), None, "{plain}");
        }
    }
}
