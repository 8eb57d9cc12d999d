//! Rules and their alerts in the shape of Prometheus's HTTP API, for Grafana's alert list.

use model::time::Time;
use rules::report::Progress;
use rules::{ActiveAlert, GroupOutline, RuleKind, RuleOutline};
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Routes;
use super::rule_files::progress;
use crate::State;
use crate::error::ApiError;
use crate::params::Params;
use crate::query_context::QueryContext;
use crate::routes::prometheus::reply::{Reply, Success};

/// Go's zero time.
const NEVER: &str = "0001-01-01T00:00:00Z";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(prometheus_rules)).routes(routes!(prometheus_alerts))
}

/// The rule groups, with the alerts of all the caller's clusters.
#[utoipa::path(
    get,
    path = "/prometheus/api/v1/rules",
    params(
        ("type" = Option<String>, Query, description = "alert or record"),
        ("file[]" = Option<Vec<String>>, Query),
        ("rule_group[]" = Option<Vec<String>>, Query),
        ("rule_name[]" = Option<Vec<String>>, Query),
        ("exclude_alerts" = Option<bool>, Query),
    ),
    responses((status = 200, description = "As in Prometheus's HTTP API")),
)]
async fn prometheus_rules(api: State, ctx: QueryContext, params: Params) -> Reply {
    let kind =
        params.read("type", "alert or record", |text| match text.to_lowercase().as_str() {
            "alert" => Some(RuleKind::Alerting),
            "record" => Some(RuleKind::Recording),
            _ => None,
        })?;
    let exclude_alerts =
        params.read("exclude_alerts", "true or false", |text| text.parse().ok())?;
    let asked =
        |param, name: &str| params.get(param).is_none() || params.all(param).any(|one| one == name);
    let mut groups = Vec::new();
    for info in alerts::rule_files::list(&api.db, ctx.scope()).await.map_err(ApiError::from)? {
        if !asked("file[]", &info.name) {
            continue;
        }
        let progress = progress(&api, ctx.scope(), &info).await?;
        for group in
            progress.outline.groups.iter().filter(|group| asked("rule_group[]", &group.name))
        {
            let rules = group.rules.iter().filter(|rule| {
                kind.is_none_or(|kind| kind == rule.kind) && asked("rule_name[]", &rule.name)
            });
            let rules: Vec<_> = rules
                .map(|one| rule(&progress, group, one, exclude_alerts == Some(true)))
                .collect();
            let round = progress.rounds.get(&group.name);
            if !rules.is_empty() {
                groups.push(json!({
                    "name": group.name,
                    "file": info.name,
                    "rules": rules,
                    "interval": seconds(group.interval_ms),
                    "limit": group.limit,
                    "evaluationTime": round.map_or(0.0, |round| round.seconds),
                    "lastEvaluation": round.map_or(NEVER.to_owned(), |round| round.at.to_string()),
                }));
            }
        }
    }
    Ok(Success::of(json!({"groups": groups}), None))
}

/// The pending and firing alerts of rules.
#[utoipa::path(get, path = "/prometheus/api/v1/alerts", responses((status = 200, description = "As in Prometheus's HTTP API")))]
async fn prometheus_alerts(api: State, ctx: QueryContext) -> Reply {
    let mut alerts = Vec::new();
    for info in alerts::rule_files::list(&api.db, ctx.scope()).await.map_err(ApiError::from)? {
        let progress = progress(&api, ctx.scope(), &info).await?;
        for group in &progress.outline.groups {
            let active = group.rules.iter().flat_map(|rule| progress.alerts(group, rule));
            alerts.extend(active.map(alert));
        }
    }
    Ok(Success::of(json!({"alerts": alerts}), None))
}

fn rule(
    progress: &Progress,
    group: &GroupOutline,
    rule: &RuleOutline,
    exclude_alerts: bool,
) -> Value {
    let round = progress.rounds.get(&group.name);
    let failure =
        progress.troubles(group, rule).into_iter().find(|trouble| trouble.error.is_some());
    let health = match (&failure, round) {
        (Some(_), _) => "err",
        (None, Some(_)) => "ok",
        (None, None) => "unknown",
    };
    let mut shown = json!({
        "type": rule.kind,
        "name": rule.name,
        "query": rule.expr,
        "labels": rule.labels,
        "health": health,
        "evaluationTime": round.map_or(0.0, |round| round.seconds / group.rules.len() as f64),
        "lastEvaluation": round.map_or(NEVER.to_owned(), |round| round.at.to_string()),
    });
    if let Some(failure) = failure {
        shown["lastError"] = json!(match group.global {
            true => failure.cause(),
            false => format!("in cluster {}: {}", failure.cluster, failure.cause()),
        });
    }
    if rule.kind == RuleKind::Alerting {
        let alerts = progress.alerts(group, rule);
        let worst = alerts.iter().max_by_key(|alert| alert.fired_ms.is_some());
        shown["state"] = json!(worst.map_or("inactive", |alert| alert.state()));
        shown["duration"] = seconds(rule.for_ms);
        shown["keepFiringFor"] = seconds(rule.keep_firing_for_ms);
        shown["annotations"] = json!(rule.annotations);
        shown["alerts"] = alerts.into_iter().filter(|_| !exclude_alerts).map(alert).collect();
    }
    shown
}

fn alert(alert: &ActiveAlert) -> Value {
    let mut shown = json!({
        "labels": alert.labels,
        "annotations": alert.annotations,
        "state": alert.state(),
        "activeAt": Time(alert.active_ms),
        "value": alert.value,
    });
    if let Some(since_ms) = alert.kept_since_ms {
        shown["keepFiringSince"] = json!(Time(since_ms));
    }
    shown
}

fn seconds(length_ms: i64) -> Value {
    if length_ms % 1000 == 0 { json!(length_ms / 1000) } else { json!(length_ms as f64 / 1e3) }
}
