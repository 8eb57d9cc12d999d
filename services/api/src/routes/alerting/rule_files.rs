//! Rule files, how they are doing, and previews.

use alerts::rule_files::{
    CheckedFile, MAX_SELF_SERVICE_FILES, Ownership, RuleFileInfo, RuleProgress,
};
use alerts::self_service::qualify;
use axum::http::StatusCode;
use db::apply::{Applied, ApplyOptions};
use model::time::Time;
use model::{ClusterId, ClusterState, CustomerId, Page, Role, Scope};
use rules::preview::Preview;
use rules::report::{GroupReport, Progress, RuleProblem};
use rules::{Outline, RuleFile};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Editor, Viewer};
use crate::error::{ApiError, Result};
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Path, Query, Text};
use crate::query_context::QueryContext;
use crate::{Api, State};

/// Of one apply by staff.
const MAX_FILES: usize = 1_000;
/// Compiling a file takes a thread and tens of MiB, so customers take turns.
static CUSTOMERS_PARSING: Semaphore = Semaphore::const_new(2);

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_rule_files, apply_rule_files))
        .routes(routes!(get_rule_file, put_rule_file, delete_rule_file))
        .routes(routes!(preview_rules))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleFileView {
    #[serde(flatten)]
    pub info: RuleFileInfo,
    pub groups: Vec<GroupReport>,
    /// The Kubernetes objects in the file that hold no rules.
    pub skipped: Vec<String>,
    /// The rules that name a cluster or a customer that does not exist, each with the fix.
    pub warnings: Vec<String>,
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

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleFileWithText {
    #[serde(flatten)]
    pub view: RuleFileView,
    /// Null for a customer who reads a file of the whole fleet.
    pub text: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleFiles {
    pub files: Vec<RuleFileText>,
    /// New files are for the whole fleet unless this is set, or the token is a customer's.
    pub customer: Option<CustomerId>,
    /// That of new files is the caller unless set.
    pub owner: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleFileText {
    pub name: String,
    pub text: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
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
    if !scope.is_staff() {
        outline.hide_global_groups();
        if info.customer.is_none() {
            outline.hide_staff_rules();
        }
    }
    let RuleProgress { rounds, states } =
        alerts::rule_files::progress(&api.db, scope, &info.name).await?;
    let clusters = api.clusters(scope, None).await?;
    let clusters = clusters.filter(|cluster| info.scope().includes(&cluster.customer.id));
    Ok(Progress { outline, rounds, states, clusters })
}

async fn view(api: &Api, scope: &Scope, info: RuleFileInfo) -> Result<RuleFileView> {
    let progress = progress(api, scope, &info).await?;
    // A report compiles the patterns that rules have for clusters.
    let view = query::compute(move |_| {
        let (groups, warnings) = (progress.report(), progress.outline.warnings(&progress.clusters));
        Ok(RuleFileView { info, groups, skipped: progress.outline.skipped, warnings })
    });
    Ok(view.await?)
}

async fn parse(scope: &Scope, text: String) -> Result<RuleFile> {
    let parsed = if scope.is_staff() {
        query::compute(move |_| Ok(RuleFile::parse(&text))).await
    } else {
        let turn = CUSTOMERS_PARSING.acquire().await;
        query::compute(move |_| {
            let _turn = turn;
            Ok(RuleFile::parse_self_service(&text))
        })
        .await
    };
    parsed?.map_err(ApiError::bad_request)
}

async fn check(scope: &Scope, name: String, text: String) -> Result<CheckedFile<Outline>> {
    Ok(CheckedFile { outline: parse(scope, text.clone()).await?.outline(), name, text })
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

/// One rule file, with its text. A customer may leave its id out of the name of a file that it manages.
#[utoipa::path(get, path = "/api/rules/{name}", responses((status = 200, body = RuleFileWithText)))]
async fn get_rule_file(
    api: State,
    Viewer(caller): Viewer,
    Path(name): Path<String>,
) -> Result<Tagged<RuleFileWithText>> {
    let (files, full) =
        (alerts::rule_files::list(&api.db, &caller.scope).await?, qualify(&caller.scope, &name));
    let own = files.iter().find(|info| info.self_service && info.name == full);
    let not_found = || ApiError::not_found(format!("rule file {name} does not exist"));
    let info = own.or(files.iter().find(|info| info.name == name)).ok_or_else(not_found)?;
    // The tag must be that of the text, so both come from one read.
    let (info, text) = match caller.scope.is_staff() || info.customer.is_some() {
        true => {
            let (info, text) = alerts::rule_files::get(&api.db, &caller.scope, &info.name).await?;
            (info, Some(text))
        }
        false => (info.clone(), None),
    };
    let revision = info.revision;
    let view = view(&api, &caller.scope, info).await?.shown_to(&caller.scope);
    Tagged::by(&revision, RuleFileWithText { view: view.ok_or_else(not_found)?, text })
}

/// Creates or replaces several rule files, all or none, and names the stored ones that were not sent.
#[utoipa::path(
    post,
    path = "/api/rules",
    params(ApplyOptions),
    request_body = RuleFiles,
    responses((status = 200, body = Applied)),
)]
async fn apply_rule_files(
    api: State,
    Editor(caller): Editor,
    Query(options): Query<ApplyOptions>,
    Json(RuleFiles { files, customer, owner }): Json<RuleFiles>,
) -> Result<Json<Applied>> {
    let (count, limit) =
        (files.len(), if caller.scope.is_staff() { MAX_FILES } else { MAX_SELF_SERVICE_FILES });
    if count > limit {
        return Err(ApiError::bad_request(format!(
            "there are {count} rule files, and {limit} is the limit"
        )));
    }
    let mut checked = Vec::new();
    for RuleFileText { name, text } in files {
        let named = |error: ApiError| {
            ApiError::new(error.status, format!("{name:.200}: {}", error.message))
        };
        checked.push(check(&caller.scope, name.clone(), text).await.map_err(named)?);
    }
    let scope = match &customer {
        Some(customer) if caller.scope.is_staff() => Scope::Customer(customer.clone()),
        _ => caller.scope.clone(),
    };
    let (clusters, ownership) = (api.clusters(&scope, None).await?, Ownership { customer, owner });
    let applied = alerts::rule_files::apply(&api.db, &caller, &checked, ownership, options).await?;
    let warnings = query::compute(move |_| {
        let of_files = checked.iter().flat_map(|CheckedFile { name, outline, .. }| {
            outline.warnings(&clusters).into_iter().map(move |warning| format!("{name}: {warning}"))
        });
        Ok(of_files.collect())
    });
    Ok(Json(Applied { warnings: warnings.await?, ..applied }))
}

/// Creates or replaces a rule file of Prometheus or Loki, or `PrometheusRule` resources. A bad one is refused whole.
/// It obeys `If-Match` and `If-None-Match: *`.
#[utoipa::path(
    put,
    path = "/api/rules/{name}",
    params(Ownership),
    request_body(content = String, content_type = "application/yaml"),
    responses((status = 200, body = RuleFileView)),
)]
async fn put_rule_file(
    api: State,
    Editor(caller): Editor,
    Path(name): Path<String>,
    Query(ownership): Query<Ownership>,
    IfMatch(precondition): IfMatch,
    Text(text): Text,
) -> Result<Tagged<RuleFileView>> {
    let file = check(&caller.scope, name, text).await?;
    let info =
        alerts::rule_files::replace(&api.db, &caller, &file, ownership, &precondition).await?;
    let revision = info.revision;
    Tagged::by(&revision, view(&api, &caller.scope, info).await?)
}

/// Deletes a rule file. Its alerts resolve. It obeys `If-Match`.
#[utoipa::path(delete, path = "/api/rules/{name}", responses((status = 204)))]
async fn delete_rule_file(
    api: State,
    Editor(caller): Editor,
    Path(name): Path<String>,
    IfMatch(precondition): IfMatch,
) -> Result<StatusCode> {
    alerts::rule_files::remove(&api.db, &caller, &name, &precondition).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Runs a rule file over stored history, and lists the pages that it would have sent under the present routes. It
/// is for all staff, and for a customer's operators.
#[utoipa::path(
    post,
    path = "/api/rule-previews",
    params(PreviewRange),
    request_body(content = String, content_type = "application/yaml"),
    responses((status = 200, body = Preview)),
)]
async fn preview_rules(
    api: State,
    Viewer(caller): Viewer,
    ctx: QueryContext,
    Query(range): Query<PreviewRange>,
    Text(text): Text,
) -> Result<Json<Preview>> {
    if !caller.scope.is_staff() && caller.role < Role::Operator {
        return Err(ApiError::forbidden(format!(
            "this needs the role operator, not {}",
            caller.role
        )));
    }
    let file = parse(&caller.scope, text).await?;
    let scope = match range.customer {
        Some(other) if !caller.scope.includes(&other) => {
            return Err(ApiError::not_found(format!("customer {other} does not exist")));
        }
        customer => customer.map_or(caller.scope.clone(), Scope::Customer),
    };
    let (outline, in_scope) = (file.outline(), api.clusters(&scope, None).await?);
    let clusters = api.clusters(&scope, range.cluster.as_ref()).await?;
    if let Some(customer) = scope.customer().filter(|_| clusters.is_empty()) {
        return Err(ApiError::not_found(format!("customer {customer} has no cluster")));
    }
    let clusters = clusters
        .filter(|cluster| range.cluster.is_some() || cluster.spec.state != ClusterState::Retired);
    let policy = alerts::load_policy(&api.db, 0).await?;
    let is_own =
        |receiver: &&alert_routing::Receiver| receiver.customer.as_ref() == caller.scope.customer();
    let own: Vec<_> =
        policy.receivers.values().filter(is_own).map(|one| one.name.clone()).collect();
    let mut preview = (ctx.querier)
        .preview_rules(&clusters, file, (range.start, range.end), policy, &api.external_url)
        .await?;
    preview.pages.retain(|page| caller.scope.is_staff() || own.contains(&page.receiver));
    let rules = outline.groups.iter().flat_map(|group| &group.rules);
    preview.troubles.extend(rules.flat_map(|rule| RuleProblem::unknown_places(rule, &in_scope)));
    Ok(Json(preview))
}
