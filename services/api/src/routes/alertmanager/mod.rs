//! Alertmanager's API v2, as amtool, Grafana, Prometheus and vmalert call it.

mod alerts;
pub(crate) mod silences;

use std::collections::BTreeSet;

use alert_routing::Matchers;
use axum::response::{IntoResponse, Response};
use model::time::{Time, now_ms};
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::auth::Viewer;
use crate::error::ApiError;
use crate::extract::Json;
use crate::params::Params;

/// The release whose API these routes follow. amtool warns if its own differs.
const ALERTMANAGER_VERSION: &str = "0.33.0";

pub(super) fn routes() -> Routes {
    let own =
        Routes::new().routes(routes!(alertmanager_status)).routes(routes!(alertmanager_receivers));
    own.merge(alerts::routes()).merge(silences::routes())
}

type Reply<T = Json<Value>> = Result<T, Failure>;

/// Its clients expect a JSON string.
struct Failure(ApiError);

impl<E: Into<ApiError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0.status, axum::Json(self.0.message)).into_response()
    }
}

fn matchers(texts: Vec<String>) -> Result<Matchers, ApiError> {
    model::re2::within_budget(model::re2::QUERY_BUDGET_BYTES, || texts.try_into())
        .map_err(ApiError::bad_request)
}

fn filter(params: &Params) -> Result<Matchers, ApiError> {
    matchers(params.all("filter").filter(|text| *text != "{}").map(str::to_owned).collect())
}

/// The names that routes use, for staff, and a customer's own receivers.
async fn receiver_names(api: &State, scope: &model::Scope) -> Reply<BTreeSet<String>> {
    let routing = ::alerts::config::routing(&api.db).await?;
    let receivers = ::alerts::receivers::list(&api.db, scope).await?;
    let groups =
        routing.receivers.iter().filter(|_| scope.is_staff()).map(|group| group.name.as_str());
    Ok(receivers
        .iter()
        .map(|receiver| routing.name_in_routes(&receiver.name))
        .chain(groups)
        .map(str::to_owned)
        .collect())
}

/// The version that these routes follow. For staff, the configuration has the routes.
#[utoipa::path(get, path = "/alertmanager/api/v2/status", responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_status(api: State, Viewer(caller): Viewer) -> Reply {
    let mut names = receiver_names(&api, &caller.scope).await?;
    let routing = if caller.scope.is_staff() {
        ::alerts::config::routing(&api.db).await?
    } else {
        Default::default()
    };
    let mut route = json!(routing.route);
    remove_escalations(&mut route);
    route["receiver"] = json!(routing.route.receiver.as_deref().unwrap_or("(default receivers)"));
    names.extend(["null", route["receiver"].as_str().unwrap_or_default()].map(str::to_owned));
    let config = json!({
        "route": route,
        "inhibit_rules": routing.inhibit_rules,
        "time_intervals": routing.time_intervals,
        "receivers": Value::from_iter(names.iter().map(|name| json!({"name": name}))),
    });
    let revision = concat!("fleetwatch-", env!("CARGO_PKG_VERSION"));
    Ok(Json(json!({
        "cluster": {"status": "disabled", "peers": []},
        "versionInfo": {"version": ALERTMANAGER_VERSION, "revision": revision, "branch": "", "buildUser": "", "buildDate": "", "goVersion": ""},
        "config": {"original": format!("{config:#}")},
        "uptime": Time(now_ms() - api.started.elapsed().as_millis() as i64),
    })))
}

/// amtool reads the routes, and refuses a field that Alertmanager lacks.
fn remove_escalations(route: &mut Value) {
    let Some(fields) = route.as_object_mut() else { return };
    fields.remove("escalate");
    fields
        .get_mut("routes")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .for_each(remove_escalations);
}

/// The names of receivers.
#[utoipa::path(get, path = "/alertmanager/api/v2/receivers", responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_receivers(api: State, Viewer(caller): Viewer) -> Reply {
    Ok(Json(
        receiver_names(&api, &caller.scope)
            .await?
            .iter()
            .map(|name| json!({"name": name}))
            .collect(),
    ))
}
