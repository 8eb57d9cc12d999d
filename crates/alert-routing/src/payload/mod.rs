//! The request bodies for each kind of receiver, within its limits. They hold no secret: deliveries are shown.

mod alertmanager;
mod pagerduty;
mod slack;

pub(crate) use alertmanager::FORWARD_INTERVAL_MS;
use model::time::Time;
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL};
use serde_json::{Value, json};

use crate::{Notification, NotificationReason, Receiver, ReceiverKind};

/// The requests to make, in order. There is none if this kind of receiver has no use for the news.
pub fn bodies(
    notification: &Notification,
    receiver: &Receiver,
    external_url: &str,
    now_ms: i64,
) -> Vec<Value> {
    let site = external_url.trim_end_matches('/');
    let mut notification = notification.clone();
    if !receiver.sends_resolved() {
        notification.alerts.retain(|alert| alert.state != AlertState::Resolved);
        if notification.reason == NotificationReason::Resolved {
            return Vec::new();
        }
    }
    // Alertmanager's formats cannot say "acknowledged": it would read as a second page.
    let is_acknowledgement = notification.reason == NotificationReason::Acknowledged;
    match receiver.kind {
        ReceiverKind::Pagerduty => pagerduty::events(&notification, site),
        ReceiverKind::Slack if is_acknowledgement && notification.state() == AlertState::Firing => {
            Vec::new()
        }
        ReceiverKind::Slack => vec![slack::message(&notification, site)],
        ReceiverKind::Webhook if !is_acknowledgement => {
            vec![alertmanager::webhook(&notification, site)]
        }
        ReceiverKind::Alertmanager if !is_acknowledgement => {
            alertmanager::forward(&notification, site, now_ms)
        }
        _ => Vec::new(),
    }
}

/// Adds what is not stored with a body, or would be out of date after a wait in the queue.
pub fn complete(body: &mut Value, receiver: &Receiver, now_ms: i64) {
    if let (Some(routing_key), Some(event)) = (&receiver.routing_key, body.as_object_mut()) {
        event.insert("routing_key".into(), routing_key.0.clone().into());
    }
    if receiver.kind == ReceiverKind::Alertmanager {
        alertmanager::set_expiry(body, now_ms);
    }
}

/// Closes a group's alert in PagerDuty.
pub fn pagerduty_resolve(group_key: &str) -> Value {
    pagerduty::event("resolve", group_key)
}

pub fn heartbeat(external_url: &str, now_ms: i64) -> Value {
    json!({"status": "alive", "time": Time(now_ms), "externalURL": external_url})
}

/// One line on what broke and whose it is.
pub fn title(notification: &Notification) -> String {
    let Some(first) = notification.alerts.first() else { return String::new() };
    let mut title = summary(first).to_owned();
    let whose: Vec<_> =
        [CUSTOMER_LABEL, CLUSTER_LABEL].iter().filter_map(|name| first.labels.get(name)).collect();
    if !whose.is_empty() {
        title = format!("[{}] {title}", whose.join("/"));
    }
    match notification.alerts.iter().filter(|alert| alert.state == first.state).count() {
        1 => title,
        count => format!("{title} (and {} more)", count - 1),
    }
}

fn summary(alert: &Alert) -> &str {
    annotation(alert, "summary").or(alert.labels.get("alertname")).unwrap_or(&alert.key)
}

fn annotation<'a>(alert: &'a Alert, name: &str) -> Option<&'a str> {
    alert.annotations.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())
}

/// What a person needs from a page, as headings and text.
fn facts(alert: &Alert) -> Vec<(&'static str, String)> {
    let places = [CUSTOMER_LABEL, CLUSTER_LABEL, "node", "instance", "gpu", "namespace", "pod"];
    let place: Vec<_> = places
        .iter()
        .filter_map(|name| Some(format!("{name} {}", alert.labels.get(name)?)))
        .collect();
    let text =
        |names: &[&str]| names.iter().find_map(|name| annotation(alert, name)).map(str::to_owned);
    let facts = [
        ("What", Some(summary(alert).to_owned())),
        ("Where", Some(place.join(", ")).filter(|place| !place.is_empty())),
        ("Severity", alert.labels.get("severity").map(str::to_owned)),
        ("Blocks", text(&["blocks"])),
        ("Next step", text(&["next_step"])),
        ("Runbook", text(&["runbook_url", "runbook"])),
        ("Acknowledged by", text(&[crate::ACKNOWLEDGED_BY])),
        ("Details", text(&["description", "message"])),
    ];
    facts.into_iter().filter_map(|(heading, text)| Some((heading, text?))).collect()
}

fn link(alert: &Alert, site: &str) -> String {
    format!("{site}{}", alert.path)
}

/// Counts bytes, which is within a limit on characters however a service counts those.
fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes - '…'.len_utf8())])
}
