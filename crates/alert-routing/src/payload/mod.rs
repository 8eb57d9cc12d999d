//! The request bodies for each kind of receiver, within its limits. They hold no secret: deliveries are shown.

mod alertmanager;
mod email;
mod msteams;
mod pagerduty;
mod slack;
pub(crate) mod templates;

pub(crate) use alertmanager::FORWARD_INTERVAL_MS;
pub use email::Email;
use model::time::Time;
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL};
use serde_json::{Value, json};

pub use pagerduty::dedup_key;
use templates::Fields;

use crate::{Notification, NotificationReason, Receiver, ReceiverKind, Routing};

/// The requests to make, in order. There is none if this kind of receiver has no use for the news.
pub fn bodies(
    notification: &Notification,
    receiver: &Receiver,
    routing: &Routing,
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
    let fields = || Fields::render(&notification, receiver, routing, site, now_ms);
    // Neither can a template, which knows only "firing" and "resolved".
    let is_news = !is_acknowledgement
        || notification.state() != AlertState::Firing && !slack::has_own_layout(receiver);
    match receiver.kind {
        ReceiverKind::Pagerduty => pagerduty::events(&notification, site, fields),
        ReceiverKind::Slack if is_news => vec![slack::message(&notification, site, &fields())],
        ReceiverKind::Msteams if is_news => vec![msteams::message(&notification, site, &fields())],
        ReceiverKind::Email if !is_acknowledgement => {
            vec![json!(email::message(&notification, site, &fields()))]
        }
        ReceiverKind::Webhook if !is_acknowledgement => {
            vec![alertmanager::webhook(&notification, routing, site)]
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

/// The title, after what has happened.
fn headline(notification: &Notification) -> String {
    let state = match (notification.state(), notification.reason) {
        (_, NotificationReason::Assigned) => "Assigned",
        (AlertState::Resolved, _) => "Resolved",
        (AlertState::Acknowledged, _) => "Acknowledged",
        (_, NotificationReason::Escalated) => "Escalated",
        (_, NotificationReason::Firing) => "Firing",
        _ => "Still firing",
    };
    format!("{state}: {}", title(notification))
}

/// The facts of one of its alerts, one to a line.
fn describe(alert: &Alert, notification: &Notification) -> String {
    const MAX_FACT_BYTES: usize = 600;
    let state = (alert.state != notification.state()).then(|| format!("State: {}", alert.state));
    let facts = facts(alert)
        .into_iter()
        .map(|(heading, text)| format!("{heading}: {}", shorten(&text, MAX_FACT_BYTES)));
    Vec::from_iter(state.into_iter().chain(facts)).join("\n")
}

/// As many of its alerts as fit, each with its link.
fn plain_text(notification: &Notification, site: &str, max_bytes: usize) -> String {
    let mut text = String::new();
    for (shown, alert) in notification.alerts.iter().enumerate() {
        let next = format!("{}\n{}\n\n", describe(alert, notification), link(alert, site));
        if shown > 0 && text.len() + next.len() + 32 > max_bytes {
            return format!("{text}and {} more alerts", notification.alerts.len() - shown);
        }
        text += &next;
    }
    text.trim_end().to_owned()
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
