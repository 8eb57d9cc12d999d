//! Exports of logs, and of all that a leaving cluster has stored.

pub(super) mod streaming;

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use logql::{LEVEL_LABEL, Line, LineFilter};
use model::time::{SECOND_MS, now_ms};
use model::{CLUSTER_LABEL, CUSTOMER_LABEL, ClusterId, Labels, Signal};
use serde::{Deserialize, Serialize};
use telemetry_store::{LogKey, LogSelection};
use tenants::offboarding::{Offboarding, OffboardingState};
use tokio::time::sleep;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use self::streaming::{JSON_LINES, streamed};
use super::Routes;
use crate::auth::Admin;
use crate::error::{ApiError, Result};
use crate::extract::{Path, Query};
use crate::params::Params;
use crate::period::{format_ns, open_end_ns};
use crate::query_context::QueryContext;
use crate::{Api, State, no_cluster};

/// By then every gateway has seen that the cluster is retired.
const ADMISSION_MS: i64 = 3 * SECOND_MS;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(export_logs)).routes(routes!(export_offboarding))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct LogFilter {
    /// By default, every cluster that the caller may see.
    cluster: Option<ClusterId>,
    /// Text that a line must hold. Letter case counts.
    #[serde(default)]
    contains: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct LogItem {
    #[schema(format = DateTime)]
    time: String,
    customer: String,
    cluster: String,
    body: String,
    /// Null when the sender gave none.
    level: Option<String>,
    /// Those of its stream.
    labels: Labels,
    attributes: Labels,
}

impl LogItem {
    pub(super) fn of(key: LogKey, line: Line) -> Self {
        let label = |name| line.stream.get(name).unwrap_or_default().to_owned();
        let attributes = line.metadata.iter().chain(line.parsed.iter());
        Self {
            time: format_ns(key.time_ns),
            customer: label(CUSTOMER_LABEL),
            cluster: label(CLUSTER_LABEL),
            level: line.metadata.get(LEVEL_LABEL).map(str::to_owned),
            attributes: Labels::new(attributes.filter(|(name, _)| *name != LEVEL_LABEL)),
            labels: line.stream,
            body: line.text,
        }
    }
}

/// Log lines as JSON lines, oldest first, however many there are.
#[utoipa::path(get, path = "/api/logs/export", params(
    LogFilter,
    ("query" = Option<String>, Query, description = "A LogQL selector, with or without a pipeline"),
    ("start" = Option<String>, Query, description = "RFC 3339 or Unix seconds. The oldest line by default"),
    ("end" = Option<String>, Query, description = "The first time left out"),
), responses((status = 200, body = String, content_type = "application/x-ndjson")))]
async fn export_logs(
    api: State,
    ctx: QueryContext,
    Query(filter): Query<LogFilter>,
    params: Params,
) -> Result<Response> {
    let clusters = ctx.select(filter.cluster.as_ref())?;
    let mut query = super::loki::optional_query(&ctx, &params).await?;
    query.line_filters.push(LineFilter::contains(&filter.contains));
    let period = params.period(open_end_ns(), open_end_ns())?;
    let selection = LogSelection { with_events: false, ..LogSelection::new(query, period) };
    let mut export = ctx.querier.export_logs(clusters, selection);
    let encode = |key, line, out: &mut Vec<u8>| {
        // Neither a vector nor an item can fail.
        let _ = serde_json::to_writer(&mut *out, &LogItem::of(key, line));
        out.push(b'\n');
    };
    streamed(&api, &ctx, JSON_LINES, async move |output| {
        while let Some(piece) = export.next_piece(encode).await? {
            output.send(&piece).await?;
        }
        Ok(())
    })
    .await
}

/// All that a leaving cluster has stored of one signal, as JSON lines. It is what the customer itself could read.
#[utoipa::path(get, path = "/api/offboardings/{id}/export/{cluster}/{signal}", params(
    ("id" = i64, Path),
    ("cluster" = ClusterId, Path),
    ("signal" = String, Path, description = "metrics, logs, events or traces"),
), responses((status = 200, body = String, content_type = "application/x-ndjson"), (status = 409)))]
async fn export_offboarding(
    api: State,
    _: Admin,
    ctx: QueryContext,
    Path((id, cluster, signal)): Path<(i64, ClusterId, Signal)>,
) -> Result<Response> {
    let plan = waiting(&api.db, id).await?;
    let leaving = ctx.clusters.as_seen_by(plan.customer.clone());
    let only = leaving.filter(|it| *it.id() == cluster && plan.keys().contains(&it.key));
    only.get(&cluster).ok_or_else(|| no_cluster(&cluster))?;
    let admitting_ms = (plan.requested_at.0 + ADMISSION_MS - now_ms()).clamp(0, ADMISSION_MS);
    sleep(Duration::from_millis(admitting_ms.unsigned_abs())).await;
    api.flush_before("the export").await?;
    let (querier, db) = (&ctx.querier, api.db.clone());
    let export = querier.store.export(&only, signal, querier.read_limits());
    let mut export = export.map_err(query::Error::from)?;
    streamed(&api, &ctx, JSON_LINES, async move |output| {
        while let Some(piece) = export.next_piece().await.map_err(query::Error::from)? {
            output.send(&piece).await?;
        }
        // A purge that has begun meanwhile may have taken rows away.
        waiting(&db, id).await.map(drop)
    })
    .await
}

async fn waiting(db: &db::Db, id: i64) -> Result<Offboarding> {
    let plan = tenants::offboarding::get(db, id).await?;
    if plan.state != OffboardingState::Waiting {
        let message =
            format!("offboarding {id} is {}: only one that is waiting can be exported", plan.state);
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    }
    Ok(plan)
}

impl Api {
    /// For work that must not miss what was acknowledged a moment ago.
    pub(super) async fn flush_before(&self, work: &str) -> Result<()> {
        let behind = format!(
            "the writers are down or behind, so {work} would miss recent data: try again shortly"
        );
        let is_flushed = self.flush(FLUSH_TIMEOUT).await?;
        is_flushed
            .then_some(())
            .ok_or_else(|| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, behind))
    }
}
