//! Counting series, and deleting them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use heads::deletions::{self, MAINTENANCE_LEASES};
use model::time::{self, DAY_MS, Time, day_of, now_ms};
use serde_json::{Value, json};
use telemetry_store::{CountRequest, Deletion, Largest, SeriesRef, SeriesSearch, Store};
use tokio::time::{Instant, sleep};
use utoipa_axum::routes;

use super::reply::{Failure, Reply, Success};
use super::{Routes, period_ms, required_selectors, selectors};
use crate::auth::Admin;
use crate::error::{ApiError, Result};
use crate::extract::MAX_BODY_BYTES;
use crate::params::Params;
use crate::query_context::QueryContext;
use crate::{Api, State};

/// As in Prometheus.
const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 10_000;
const DELETION_PARAMETERS: [&str; 4] = ["match[]", "start", "end", "dry_run"];
/// Within the minute after which proxies give up.
const DELETION_WAIT: Duration = Duration::from_secs(50);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(prometheus_tsdb_status)).routes(routes!(prometheus_delete_series))
}

/// The metrics and labels with the most series on one UTC day.
#[utoipa::path(
    method(get, post),
    path = "/prometheus/api/v1/status/tsdb",
    params(("limit" = Option<usize>, Query), ("topN" = Option<usize>, Query), ("date" = Option<String>, Query), ("match[]" = Option<Vec<String>>, Query), ("focusLabel" = Option<String>, Query)),
    responses((status = 200, description = "As in Prometheus's HTTP API, with VictoriaMetrics' fields too")),
)]
async fn prometheus_tsdb_status(ctx: QueryContext, params: Params) -> Reply {
    let limit =
        params.count("limit", params.count("topN", DEFAULT_LIMIT, MAX_LIMIT)?, MAX_LIMIT)?;
    let midnight = |date: &str| time::parse(&format!("{date}T00:00:00Z")).ok();
    let day =
        day_of(params.read("date", "a date such as 2026-01-31", midnight)?.unwrap_or(now_ms()));
    let (selectors, querier) = (selectors(&ctx, &params).await?, &ctx.querier);
    let focus_label = params.get("focusLabel").unwrap_or_default();
    let request = CountRequest { selectors: &selectors, day, limit, focus_label };
    let limits = querier.read_limits();
    let count = async { Ok(querier.store.count_series(&ctx.clusters, &request, &limits).await?) };
    let counts = querier.run(ctx.scope(), count).await?;
    let list = |largest: &Largest| -> Value {
        largest.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
    };
    let (labels, start_ms) = (|| counts.labels.values(), i64::from(day) * DAY_MS);
    let data = json!({
        "headStats": {
            "numSeries": counts.series(),
            "numLabelPairs": labels().map(|label| label.values).sum::<u64>(),
            "minTime": start_ms,
            "maxTime": (start_ms + DAY_MS - 1).min(now_ms()).max(start_ms),
        },
        "totalSeries": counts.series(),
        "totalLabelValuePairs": labels().map(|label| label.series).sum::<u64>(),
        "seriesCountByMetricName": list(&counts.largest_metrics(limit)),
        "seriesCountByLabelName": list(&counts.largest_labels(|label| label.series, limit)),
        "labelValueCountByLabelName": list(&counts.largest_labels(|label| label.values, limit)),
        "memoryInBytesByLabelName": list(&counts.largest_labels(|label| label.bytes, limit)),
        "seriesCountByLabelValuePair": list(&counts.pairs),
        "seriesCountByFocusLabelValue": list(&counts.focus_values),
    });
    Ok(Success::of(data, querier.lag_warning()))
}

/// Deletes the samples of the series that match any `match[]`, and says how many series that is.
#[utoipa::path(
    method(post, put),
    path = "/prometheus/api/v1/admin/tsdb/delete_series",
    params(("match[]" = Vec<String>, Query), ("start" = Option<String>, Query), ("end" = Option<String>, Query), ("dry_run" = Option<bool>, Query)),
    responses((status = 200, description = "They are deleted"), (status = 202, description = "The deletion goes on in the background")),
)]
async fn prometheus_delete_series(
    api: State,
    Admin(caller): Admin,
    ctx: QueryContext,
    request: Request,
) -> std::result::Result<(StatusCode, Success), Failure> {
    let params = deletion_params(request).await?;
    let is_dry_run =
        params.read("dry_run", "true or false", |text| text.parse().ok())? == Some(true);
    let (selectors, (start_ms, end_ms)) =
        (required_selectors(&ctx, &params).await?, period_ms(&params)?);
    let (querier, requested_ms) = (&ctx.querier, now_ms());
    api.flush_before("the deletion").await?;
    let find = async {
        let search = SeriesSearch { selectors: &selectors, start_ms, end_ms };
        Ok(querier.store.find_matching(&ctx.clusters, &search, &querier.read_limits()).await?)
    };
    let found = querier.run(ctx.scope(), find).await?;
    // A series' deltas have the id beside its own.
    let series = found.chunk_by(|a, b| a.labels == b.labels).count();
    let (data, mut is_done) = (json!({ "series": series }), true);
    if !is_dry_run {
        let of_cluster = |own: &[SeriesRef]| {
            let series = own.iter().map(|series| series.id).collect();
            Deletion { cluster: own[0].cluster, series, start_ms, end_ms, requested_ms }
        };
        let parts = Vec::from_iter(found.chunk_by(|a, b| a.cluster == b.cluster).map(of_cluster));
        let clusters = ctx.clusters.filter(|it| parts.iter().any(|part| part.cluster == it.key.0));
        let clusters = BTreeSet::from_iter(clusters.iter().map(|cluster| cluster.id().as_str()));
        let texts = Vec::from_iter(params.all("match[]"));
        let given = |name, time_ms| params.get(name).map(|_| Time(time_ms));
        let detail = json!({
            "match": texts, "start": given("start", start_ms), "end": given("end", end_ms),
            "series": series, "clusters": clusters,
        });
        let record = async {
            let mut tx = api.db.begin().await?;
            let id = deletions::record(&mut tx, &parts).await?;
            tx.audit(&caller.name, "series.delete", &format!("deletion {id}"), &detail).await?;
            tx.commit().await.map(|()| id)
        };
        let id = record.await.map_err(ApiError::from)?;
        is_done = finish(&api, &querier.store, id).await?;
    }
    let warning = (!is_done).then(|| "the deletion goes on in the background".to_owned());
    Ok((if is_done { StatusCode::OK } else { StatusCode::ACCEPTED }, Success::of(data, warning)))
}

/// A mistyped or empty `dry_run` or `start` would delete what was meant to stay.
async fn deletion_params(request: Request) -> Result<Params> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(ApiError::bad_request)?;
    let texts = [&body[..], head.uri.query().unwrap_or_default().as_bytes()];
    let is_wrong = |(name, value): &(Cow<str>, Cow<str>)| {
        value.is_empty() || !DELETION_PARAMETERS.contains(&&**name)
    };
    if let Some((name, _)) = texts.into_iter().flat_map(form_urlencoded::parse).find(is_wrong) {
        let known = DELETION_PARAMETERS.join(", ");
        let message = format!("parameter \"{name:.64}\" is empty, or is none of {known}");
        return Err(ApiError::bad_request(message));
    }
    Params::from_request(Request::from_parts(head, body.into()), &()).await
}

/// Waits for the writers, or does their work if there are none. Returns whether it is done.
async fn finish(api: &Api, store: &Store, id: i64) -> Result<bool> {
    let deadline = Instant::now() + DELETION_WAIT;
    while deletions::pending(&api.db).await?.contains(&id) {
        if !api.db.has_replicas(MAINTENANCE_LEASES).await? {
            deletions::carry_out(&api.db, store, id, false).await.map_err(|error| match error {
                deletions::Error::Db(error) => ApiError::from(error),
                deletions::Error::Store(error) => query::Error::from(error).into(),
            })?;
        } else if Instant::now() >= deadline || api.stopping.is_cancelled() {
            return Ok(false);
        } else {
            sleep(Duration::from_millis(200)).await;
        }
    }
    Ok(true)
}
