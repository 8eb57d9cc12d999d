//! Log lines and Kubernetes events as plain lists, newest first.

use logql::LineFilter;
use model::{ClusterId, Page, PageRequest};
use query::LineSearch;
use serde::{Deserialize, Serialize};
use telemetry_store::{EventFilter, LogSelection};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::export::LogItem;
use crate::error::{ApiError, Result};
use crate::extract::{Json, Query};
use crate::params::Params;
use crate::period::{HOUR_NS, format_ns, open_end_ns};
use crate::query_context::QueryContext;

const NODE_LABELS: [&str; 8] = [
    "k8s_node_name",
    "node",
    "node_name",
    "nodename",
    "kubernetes_node",
    "host_name",
    "hostname",
    "host",
];

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_logs)).routes(routes!(list_events))
}

#[derive(Deserialize, IntoParams)]
struct Search {
    /// By default, every cluster that the caller may see.
    cluster: Option<ClusterId>,
    /// Text that a line, or an event's message or reason, must hold. Letter case counts.
    #[serde(default)]
    contains: String,
}

#[derive(Serialize, ToSchema)]
struct EventItem {
    /// When it last happened, by its own account.
    #[schema(format = DateTime)]
    time: String,
    customer: String,
    cluster: String,
    uid: String,
    resource_version: String,
    r#type: String,
    reason: String,
    message: String,
    count: u64,
    namespace: String,
    object_kind: String,
    object_name: String,
    object_uid: String,
    node: String,
    source: String,
}

fn cursor<K: std::str::FromStr>(page: &PageRequest) -> Result<Option<K>> {
    let key = page.cursor.as_deref().filter(|cursor| !cursor.is_empty()).map(str::parse);
    key.transpose().map_err(|_| ApiError::bad_request(model::InvalidCursor))
}

/// Log lines, newest first.
#[utoipa::path(get, path = "/api/logs", responses((status = 200, body = Page<LogItem>)), params(
    Search,
    ("query" = Option<String>, Query, description = "A LogQL selector, with or without a pipeline"),
    ("node" = Option<String>, Query, description = "The node, under any of the labels that senders name it by"),
    ("word" = Option<String>, Query, description = "A whole word that a line must hold, in any letter case. Faster than `contains`"),
    ("start" = Option<String>, Query, description = "RFC 3339 or Unix seconds. An hour before the end by default"),
    ("since" = Option<String>, Query, description = "In place of `start`: how long before the end, such as 15m"),
    ("end" = Option<String>, Query, description = "The first time left out"),
    PageRequest,
))]
async fn list_logs(
    ctx: QueryContext,
    Query(search): Query<Search>,
    Query(page): Query<PageRequest>,
    params: Params,
) -> Result<Json<Page<LogItem>>> {
    let clusters = ctx.select(search.cluster.as_ref())?;
    let mut text = params.get("query").unwrap_or("{}").to_owned();
    if let Some(node) = params.get("node") {
        let tests = NODE_LABELS.map(|label| format!("{label} = {}", serde_json::json!(node)));
        text += &format!("\n| {}", tests.join(" or "));
    }
    let mut query = ctx.parse(&text, logql::parse_log_query).await?;
    query.line_filters.push(LineFilter::contains(&search.contains));
    let period = params.period(open_end_ns(), HOUR_NS)?;
    let word = params.get("word").map(str::parse).transpose().map_err(ApiError::bad_request)?;
    let selection = LogSelection { with_events: false, word, ..LogSelection::new(query, period) };
    let search =
        LineSearch { after: cursor(&page)?, ..LineSearch::newest(selection, page.limit() + 1) };
    let Page { items, next } =
        page.page(ctx.querier.log_lines(&clusters, search).await?, |(key, _)| *key);
    let items = items.into_iter().map(|(key, line)| LogItem::of(key, line));
    Ok(Json(Page { items: items.collect(), next }))
}

/// Kubernetes events, newest first. Each version of an event is an item.
#[utoipa::path(get, path = "/api/events", responses((status = 200, body = Page<EventItem>)), params(
    Search,
    ("namespace" = Option<String>, Query),
    ("node" = Option<String>, Query),
    ("type" = Option<String>, Query, description = "Normal or Warning"),
    ("reason" = Option<String>, Query),
    ("object_kind" = Option<String>, Query),
    ("object_name" = Option<String>, Query),
    ("start" = Option<String>, Query, description = "RFC 3339 or Unix seconds. An hour before the end by default"),
    ("since" = Option<String>, Query, description = "In place of `start`: how long before the end, such as 15m"),
    ("end" = Option<String>, Query, description = "The first time left out"),
    PageRequest,
))]
async fn list_events(
    ctx: QueryContext,
    Query(search): Query<Search>,
    Query(page): Query<PageRequest>,
    params: Params,
) -> Result<Json<Page<EventItem>>> {
    let clusters = ctx.select(search.cluster.as_ref())?;
    let filter = EventFilter {
        period: params.period(open_end_ns(), HOUR_NS)?,
        contains: &search.contains,
        namespace: params.get("namespace"),
        node: params.get("node"),
        r#type: params.get("type"),
        reason: params.get("reason"),
        object_kind: params.get("object_kind"),
        object_name: params.get("object_name"),
        before: cursor(&page)?,
        limit: page.limit() + 1,
    };
    let Page { items, next } =
        page.page(ctx.querier.events(&clusters, &filter).await?, |found| found.key);
    let items =
        items.into_iter().map(|telemetry_store::StoredEvent { cluster, event, .. }| EventItem {
            time: format_ns(event.time_ns),
            customer: cluster.customer.id.to_string(),
            cluster: cluster.id().to_string(),
            uid: event.uid,
            resource_version: event.resource_version,
            r#type: event.r#type,
            reason: event.reason,
            message: event.message,
            count: event.count,
            namespace: event.namespace,
            object_kind: event.object_kind,
            object_name: event.object_name,
            object_uid: event.object_uid,
            node: event.node,
            source: event.source,
        });
    Ok(Json(Page { items: items.collect(), next }))
}
