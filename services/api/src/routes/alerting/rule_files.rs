//! Rule files, how they are doing, and previews.

use alerts::rule_files::{Ownership, RuleFileInfo, RuleProgress};
use axum::http::StatusCode;
use model::time::Time;
use model::{ClusterId, ClusterState, CustomerId, Page, Scope};
use rules::preview::Preview;
use rules::report::{GroupReport, Progress};
use rules::{Outline, RuleFile};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Operator, Staff, Viewer};
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Query, Text};
use crate::query_context::QueryContext;
use crate::{Api, State};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_rule_files))
        .routes(routes!(get_rule_file, put_rule_file, delete_rule_file))
        .routes(routes!(preview_rules))
}

#[derive(Serialize, ToSchema)]
struct RuleFileView {
    #[serde(flatten)]
    info: RuleFileInfo,
    groups: Vec<GroupReport>,
    /// The Kubernetes objects in the file that hold no rules.
    skipped: Vec<String>,
}

impl RuleFileView {
    /// A customer learns neither who owns a file of the whole fleet, nor of one that holds nothing for customers.
    fn shown_to(mut self, scope: &Scope) -> Option<Self> {
        if scope.is_staff() || self.info.customer.is_some() {
            return Some(self);
        }
        self.info.owner.clear();
        (!self.groups.is_empty()).then_some(self)
    }
}

#[derive(Serialize, ToSchema)]
struct RuleFileWithText {
    #[serde(flatten)]
    view: RuleFileView,
    /// Null for a customer who reads a file of the whole fleet.
    text: Option<String>,
}

#[derive(Deserialize, IntoParams)]
struct PreviewRange {
    customer: Option<CustomerId>,
    cluster: Option<ClusterId>,
    /// A day before the end unless set.
    start: Option<Time>,
    /// Now unless set.
    end: Option<Time>,
}

/// How a file is doing in the clusters within `scope`.
pub(super) async fn progress(api: &Api, scope: &Scope, info: &RuleFileInfo) -> Result<Progress> {
    let mut outline: Outline = alerts::rule_files::outline(&api.db, info).await?;
    if !scope.is_staff() && info.customer.is_none() {
        outline.hide_staff_rules();
    }
    let RuleProgress { rounds, states } =
        alerts::rule_files::progress(&api.db, scope, &info.name).await?;
    Ok(Progress { outline, rounds, states, clusters: api.clusters(scope, None).await? })
}

async fn view(api: &Api, scope: &Scope, info: RuleFileInfo) -> Result<RuleFileView> {
    let progress = progress(api, scope, &info).await?;
    Ok(RuleFileView { info, groups: progress.report(), skipped: progress.outline.skipped })
}

async fn parse(text: String) -> Result<RuleFile> {
    query::compute(move |_| Ok(RuleFile::parse(&text))).await?.map_err(ApiError::bad_request)
}

/// The rule files, with each rule's alerts and troubles. A customer sees its own files, and the fleet's rules that
/// are marked for customers.
#[utoipa::path(get, path = "/api/rules", responses((status = 200, body = Page<RuleFileView>)))]
async fn list_rule_files(api: State, Viewer(caller): Viewer) -> Result<Json<Page<RuleFileView>>> {
    let mut views = Vec::new();
    for info in alerts::rule_files::list(&api.db, &caller.scope).await? {
        views.extend(view(&api, &caller.scope, info).await?.shown_to(&caller.scope));
    }
    Ok(Json(views.into_iter().collect()))
}

/// One rule file, with its text.
#[utoipa::path(get, path = "/api/rules/{name}", responses((status = 200, body = RuleFileWithText)))]
async fn get_rule_file(
    api: State,
    Viewer(caller): Viewer,
    Path(name): Path<String>,
) -> Result<Json<RuleFileWithText>> {
    let info = alerts::rule_files::list(&api.db, &caller.scope)
        .await?
        .into_iter()
        .find(|info| info.name == name);
    let not_found = || ApiError::not_found(format!("rule file {name} does not exist"));
    let info = info.ok_or_else(not_found)?;
    let text = match caller.scope.is_staff() || info.customer.is_some() {
        true => Some(alerts::rule_files::get(&api.db, &caller.scope, &name).await?.1),
        false => None,
    };
    let view = view(&api, &caller.scope, info).await?.shown_to(&caller.scope);
    Ok(Json(RuleFileWithText { view: view.ok_or_else(not_found)?, text }))
}

/// Creates or replaces a rule file, from a Prometheus rule file or `PrometheusRule` resources. A bad one is refused whole.
#[utoipa::path(
    put,
    path = "/api/rules/{name}",
    params(Ownership),
    request_body(content = String, content_type = "application/yaml"),
    responses((status = 200, body = RuleFileView)),
)]
async fn put_rule_file(
    api: State,
    Operator(caller): Operator,
    Path(name): Path<String>,
    Query(ownership): Query<Ownership>,
    Text(text): Text,
) -> Result<Json<RuleFileView>> {
    let outline = parse(text.clone()).await?.outline();
    let info =
        alerts::rule_files::put(&api.db, &caller.name, &name, ownership, &text, &outline).await?;
    Ok(Json(view(&api, &caller.scope, info).await?))
}

/// Deletes a rule file. Its alerts resolve.
#[utoipa::path(delete, path = "/api/rules/{name}", responses((status = 204)))]
async fn delete_rule_file(
    api: State,
    Operator(caller): Operator,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    alerts::rule_files::delete(&api.db, &caller.name, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Runs a rule file over stored history, and lists the pages that it would have sent under the present routes.
#[utoipa::path(
    post,
    path = "/api/rule-previews",
    params(PreviewRange),
    request_body(content = String, content_type = "application/yaml"),
    responses((status = 200, body = Preview)),
)]
async fn preview_rules(
    api: State,
    _: Staff,
    ctx: QueryContext,
    Query(range): Query<PreviewRange>,
    Text(text): Text,
) -> Result<Json<Preview>> {
    let file = parse(text).await?;
    let scope = range.customer.map_or(Scope::Fleet, Scope::Customer);
    let clusters = api.clusters(&scope, range.cluster.as_ref()).await?;
    if let Some(customer) = scope.customer().filter(|_| clusters.is_empty()) {
        return Err(ApiError::not_found(format!("customer {customer} has no cluster")));
    }
    let clusters = clusters
        .filter(|cluster| range.cluster.is_some() || cluster.spec.state != ClusterState::Retired);
    let policy = alerts::load_policy(&api.db, 0).await?;
    Ok(Json(
        ctx.querier
            .preview_rules(&clusters, file, (range.start, range.end), policy, &api.external_url)
            .await?,
    ))
}
