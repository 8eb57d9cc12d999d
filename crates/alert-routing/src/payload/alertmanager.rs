//! Alertmanager's two formats: the webhook that it sends (version 4) and the alerts that it takes (API v2).

use std::collections::BTreeMap;

use model::time::{MINUTE_MS, Time};
use model::{Alert, AlertState};
use serde_json::{Value, json};

use super::link;
use crate::{GENERATOR_URL, Notification, NotificationReason, Routing, fingerprint};

/// Alertmanager forgets an alert that is not sent again.
pub const FORWARD_INTERVAL_MS: i64 = 5 * MINUTE_MS;
const MAX_ALERTS: usize = 500;
/// Go's zero time, which Alertmanager sends for an alert that has not ended.
const NO_END: &str = "0001-01-01T00:00:00Z";

pub fn webhook(notification: &Notification, routing: &Routing, site: &str) -> Value {
    let all = &notification.alerts;
    let alerts = all.iter().take(MAX_ALERTS).map(|alert| {
        json!({
            "status": status(alert.state),
            "labels": alert.labels,
            "annotations": annotations(alert),
            "startsAt": alert.starts_at,
            "endsAt": end(alert).map_or(NO_END.to_owned(), String::from),
            "generatorURL": generator_url(alert, site),
            "fingerprint": fingerprint(&alert.key),
        })
    });
    let (mut labels, mut common) = (BTreeMap::new(), BTreeMap::new());
    if let Some(first) = all.first() {
        labels.extend(
            first.labels.iter().filter(|(name, value)| {
                all.iter().all(|alert| alert.labels.get(name) == Some(value))
            }),
        );
        common.extend(annotations(first).into_iter().filter(|(name, value)| {
            all.iter().all(|alert| alert.annotations.get(*name) == Some(*value))
        }));
    }
    let reason = match (notification.reason, notification.state()) {
        (NotificationReason::Assigned, _) => "assigned",
        (_, AlertState::Resolved) => "all alerts resolved",
        (NotificationReason::Resolved, _) => "some alerts resolved",
        (NotificationReason::Repeat, _) => "repeat interval elapsed",
        _ if notification.before.is_some() => "new alerts added",
        _ => "first notification",
    };
    json!({
        "version": "4",
        "groupKey": notification.group.key,
        "truncatedAlerts": all.len().saturating_sub(MAX_ALERTS),
        "status": status(notification.state()),
        "receiver": routing.name_in_routes(&notification.receiver),
        "notification_reason": reason,
        "groupLabels": notification.group.labels,
        "commonLabels": labels,
        "commonAnnotations": common,
        "externalURL": site,
        "alerts": alerts.collect::<Vec<_>>(),
    })
}

pub fn forward(notification: &Notification, site: &str, now_ms: i64) -> Vec<Value> {
    let postable = |alert: &Alert| {
        json!({
            "labels": alert.labels,
            "annotations": annotations(alert),
            // A cluster's clock may be ahead, and an end before the start is refused.
            "startsAt": alert.starts_at.min(end(alert).unwrap_or(Time(now_ms))),
            "endsAt": end(alert),
            "generatorURL": generator_url(alert, site),
        })
    };
    notification
        .alerts
        .chunks(MAX_ALERTS)
        .map(|alerts| alerts.iter().map(postable).collect())
        .collect()
}

/// Gives the firing alerts an end. Three refreshes may be lost before Alertmanager takes them for resolved.
pub fn set_expiry(body: &mut Value, now_ms: i64) {
    for alert in body.as_array_mut().into_iter().flatten().filter(|alert| alert["endsAt"].is_null())
    {
        alert["endsAt"] = json!(Time(now_ms + 4 * FORWARD_INTERVAL_MS));
    }
}

fn annotations(alert: &Alert) -> BTreeMap<&String, &String> {
    alert.annotations.iter().filter(|(name, _)| *name != GENERATOR_URL).collect()
}

fn generator_url(alert: &Alert, site: &str) -> String {
    alert.annotations.get(GENERATOR_URL).cloned().unwrap_or_else(|| link(alert, site))
}

fn status(state: AlertState) -> &'static str {
    if state == AlertState::Resolved { "resolved" } else { "firing" }
}

fn end(alert: &Alert) -> Option<Time> {
    (alert.state == AlertState::Resolved).then(|| alert.ends_at.unwrap_or(alert.starts_at))
}
