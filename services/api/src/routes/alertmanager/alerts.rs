use std::collections::BTreeMap;

use alerts::posted::PostedAlert;
use alerts::{AlertView, RoutedAlert};
use model::time::{MINUTE_MS, Time, now_ms};
use model::{Caller, MatchOp, Matcher};
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::{Reply, Routes, filter, silences};
use crate::auth::{Editor, Viewer};
use crate::error::ApiError;
use crate::extract::Json;
use crate::params::Params;
use crate::{Api, State};

/// Clients take an alert whose end has passed for resolved, so one that fires ends a little later each time.
const AHEAD_MS: i64 = 5 * MINUTE_MS;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(alertmanager_alerts, alertmanager_post_alerts))
        .routes(routes!(alertmanager_groups))
}

/// What mutes an alert, in Alertmanager's three kinds.
#[derive(Default)]
struct Mute {
    silenced_by: Option<String>,
    inhibited_by: Option<String>,
    muted_by: Option<String>,
}

impl Mute {
    fn of(alert: &AlertView) -> Self {
        let Some(cause) = &alert.muted_by else { return Self::default() };
        match cause.split_once(' ') {
            Some(("silence", id)) => {
                Self { silenced_by: id.parse().ok().map(silences::uuid), ..Self::default() }
            }
            Some(("alert", id)) => Self { inhibited_by: Some(id.to_owned()), ..Self::default() },
            _ => Self { muted_by: Some(cause.clone()), ..Self::default() },
        }
    }
}

async fn select(api: &Api, caller: &Caller, params: &Params) -> Result<Vec<RoutedAlert>, ApiError> {
    let wants = |name| {
        params
            .read(name, "true or false", |text| text.parse().ok())
            .map(|wanted| wanted.unwrap_or(true))
    };
    let (active, silenced, inhibited, muted) =
        (wants("active")?, wants("silenced")?, wants("inhibited")?, wants("muted")?);
    let receiver =
        params.get("receiver").map(|pattern| Matcher::new("receiver", MatchOp::Regex, pattern));
    let (receiver, filter) =
        (receiver.transpose().map_err(ApiError::bad_request)?, filter(params)?);
    let mut alerts =
        alerts::list_routed(&api.db, &caller.scope, &*api.tenants.fleet().await?).await?;
    alerts.retain(|RoutedAlert { view, receivers }| {
        let is_wanted = match Mute::of(view) {
            Mute { silenced_by: Some(_), .. } => silenced,
            Mute { inhibited_by: Some(_), .. } => inhibited,
            Mute { muted_by: Some(_), .. } => muted && (active || silenced),
            _ => active,
        };
        let is_received = receiver
            .as_ref()
            .is_none_or(|wanted| receivers.keys().any(|name| wanted.matches_value(name)));
        is_wanted && is_received && filter.matches(&view.labels)
    });
    Ok(alerts)
}

fn describe(api: &Api, RoutedAlert { view, receivers }: &RoutedAlert) -> Value {
    let Mute { silenced_by, inhibited_by, muted_by } = Mute::of(view);
    let page = view.incident.map_or(format!("alerts/{}", view.id), |id| format!("incidents/{id}"));
    let mut annotations = view.annotations.clone();
    let posted_url = annotations.remove(alert_routing::GENERATOR_URL);
    json!({
        "fingerprint": view.id,
        "labels": view.labels,
        "annotations": annotations,
        "startsAt": view.starts_at,
        "updatedAt": Time(now_ms()),
        "endsAt": Time(now_ms() + AHEAD_MS),
        "generatorURL": posted_url.unwrap_or_else(|| format!("{}/{page}", api.external_url)),
        "receivers": Value::from_iter(receivers.keys().map(|name| json!({"name": name}))),
        "status": {
            "state": if view.muted_by.is_some() { "suppressed" } else { "active" },
            "silencedBy": silenced_by.as_slice(),
            "inhibitedBy": inhibited_by.as_slice(),
            "mutedBy": muted_by.as_slice(),
        },
    })
}

/// The unresolved alerts of rules and incidents, and those that were posted.
#[utoipa::path(get, path = "/alertmanager/api/v2/alerts", responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_alerts(api: State, Viewer(caller): Viewer, params: Params) -> Reply {
    Ok(Json(
        select(&api, &caller, &params).await?.iter().map(|alert| describe(&api, alert)).collect(),
    ))
}

/// The same, by receiver and group. Those that go to nobody are in a group of their own.
#[utoipa::path(get, path = "/alertmanager/api/v2/alerts/groups", responses((status = 200, description = "As in Alertmanager's API")))]
async fn alertmanager_groups(api: State, Viewer(caller): Viewer, params: Params) -> Reply {
    let mut groups = BTreeMap::<_, Vec<Value>>::new();
    for alert in select(&api, &caller, &params).await? {
        let nobody =
            alert.receivers.is_empty().then(|| ("null".to_owned(), model::Labels::default()));
        for group in alert.receivers.clone().into_iter().chain(nobody) {
            groups.entry(group).or_default().push(describe(&api, &alert));
        }
    }
    let describe = |((name, labels), alerts)| json!({"receiver": {"name": name}, "labels": labels, "alerts": alerts});
    Ok(Json(groups.into_iter().map(describe).collect()))
}

/// Puts alerts into the queue. Those of a customer's token go only to the receivers that the customer manages.
#[utoipa::path(post, path = "/alertmanager/api/v2/alerts", request_body = Vec<PostedAlert>, responses((status = 200)))]
async fn alertmanager_post_alerts(
    api: State,
    Editor(caller): Editor,
    posted: Result<Json<Vec<PostedAlert>>, ApiError>,
) -> Reply<()> {
    let clusters = api.clusters(&caller.scope, None).await?;
    Ok(alerts::posted::post(&api.db, &clusters, posted?.0, now_ms()).await?)
}
