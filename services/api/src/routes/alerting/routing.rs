//! The tree of routes, and the files that set it.

use alert_routing::{Config, Routing};
use db::Precondition;
use db::apply::{Applied, ApplyOptions};
use model::{Caller, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Operator, Staff};
use crate::error::{ApiError, Result};
use crate::etag::{IfMatch, Tagged};
use crate::extract::{Json, Query, Text};
use crate::{Api, State};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_routes, put_routes))
        .routes(routes!(apply_alerting_config))
        .routes(routes!(test_routes))
}

async fn apply(
    api: &Api,
    caller: &Caller,
    text: String,
    precondition: Precondition,
    options: ApplyOptions,
) -> Result<(Routing, Applied)> {
    let base = alerts::config::routing(&api.db).await?;
    let (stored, known) = (base.clone(), alerts::receivers::list(&api.db, &caller.scope).await?);
    let config = query::compute(move |_| {
        Ok(Config::parse(&text, &stored, &|name| known.iter().any(|known| known.name == name)))
    })
    .await?
    .map_err(ApiError::bad_request)?;
    if config.receivers.as_ref().is_some_and(|listed| options.prune || !listed.is_empty()) {
        super::receivers::author(api, caller)?;
    }
    let (routing, fleet) = (config.routing.clone(), api.tenants.fleet().await?);
    Ok((
        routing,
        alerts::config::apply(
            &api.db,
            &caller.name,
            (config, &base),
            &fleet,
            &precondition,
            options,
        )
        .await?,
    ))
}

/// The tree of routes, with the inhibit rules, time intervals and templates.
#[utoipa::path(get, path = "/api/routes", responses((status = 200, body = Routing)))]
async fn get_routes(api: State, _: Staff) -> Result<Tagged<Routing>> {
    Tagged::new(alerts::config::routing(&api.db).await?)
}

/// Replaces them, from JSON or YAML. It takes all that `/api/alerting-config` does.
#[utoipa::path(
    put,
    path = "/api/routes",
    params(ApplyOptions),
    request_body(content((Routing = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Routing), (status = 412)),
)]
async fn put_routes(
    api: State,
    Operator(caller): Operator,
    Query(options): Query<ApplyOptions>,
    IfMatch(precondition): IfMatch,
    Text(text): Text,
) -> Result<Tagged<Routing>> {
    Tagged::new(apply(&api, &caller, text, precondition, options).await?.0)
}

/// Applies an alertmanager.yml, all of it or none, and says what changed. Receivers in it need an admin. To send the
/// files that it names, post JSON: `{"config": TEXT, "files": {PATH: TEXT}}`.
#[utoipa::path(
    post,
    path = "/api/alerting-config",
    params(ApplyOptions),
    request_body(content = String, content_type = "application/yaml"),
    responses((status = 200, body = Applied), (status = 412)),
)]
async fn apply_alerting_config(
    api: State,
    Operator(caller): Operator,
    Query(options): Query<ApplyOptions>,
    IfMatch(precondition): IfMatch,
    Text(text): Text,
) -> Result<Json<Applied>> {
    Ok(Json(apply(&api, &caller, text, precondition, options).await?.1))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteTest {
    pub labels: Labels,
    /// Take it for an incident's alert, not a rule's.
    #[serde(default)]
    pub incident: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RouteTestResult {
    /// The names that the routes give, as `amtool config routes test` prints them.
    pub routes: Vec<String>,
    /// All that it would reach first, copies included.
    pub receivers: Vec<String>,
}

/// Where an alert with these labels would go, whatever the time of day.
#[utoipa::path(post, path = "/api/route-tests", request_body = RouteTest, responses((status = 200, body = RouteTestResult)))]
async fn test_routes(
    api: State,
    _: Staff,
    Json(test): Json<RouteTest>,
) -> Result<Json<RouteTestResult>> {
    let (policy, fleet) =
        (alerts::load_policy(&api.db, i64::MAX).await?, api.tenants.fleet().await?);
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    Ok(Json(RouteTestResult {
        routes: owned(policy.routing.test(&test.labels)),
        receivers: owned(policy.receivers_of(test.labels, test.incident, &fleet, None)),
    }))
}
