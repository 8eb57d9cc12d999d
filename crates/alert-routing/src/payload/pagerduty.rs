//! PagerDuty's Events API v2. One group is one PagerDuty alert. [`super::complete`] adds `routing_key`.

use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL};
use serde_json::{Map, Value, json};

use super::{facts, link, shorten, title};
use crate::{Notification, NotificationReason, fingerprint};

const MAX_SUMMARY_BYTES: usize = 1_024;
const MAX_FIELD_BYTES: usize = 255;
// With JSON's six bytes for a control character, these keep an event below PagerDuty's 512 KB.
const MAX_ALERTS: usize = 10;
const MAX_FACT_BYTES: usize = 800;

pub fn event(action: &str, group_key: &str) -> Value {
    json!({"event_action": action, "dedup_key": format!("fleetwatch-{}", fingerprint(group_key))})
}

pub fn events(notification: &Notification, site: &str) -> Vec<Value> {
    let Some(first) = notification.alerts.first() else { return Vec::new() };
    let event = |action| event(action, &notification.group.key);
    let was_acknowledged = notification.before == Some(AlertState::Acknowledged);
    match notification.state() {
        AlertState::Resolved => vec![event("resolve")],
        AlertState::Acknowledged if !was_acknowledged => vec![event("acknowledge")],
        AlertState::Firing if notification.reason.pages() => {
            let mut trigger = event("trigger");
            trigger["client"] = json!("fleetwatch");
            trigger["client_url"] = json!(link(first, site));
            trigger["links"] = json!([{"href": link(first, site), "text": "Open in fleetwatch"}]);
            trigger["payload"] = payload(notification, first);
            // A trigger wakes nobody while the alert of that key is open, and we never learn that it was acknowledged.
            let reopens =
                notification.before.is_some() && notification.reason != NotificationReason::Repeat;
            reopens.then(|| event("resolve")).into_iter().chain([trigger]).collect()
        }
        _ => Vec::new(),
    }
}

fn payload(notification: &Notification, first: &Alert) -> Value {
    let label = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| first.labels.get(name))
            .map(|value| shorten(value, MAX_FIELD_BYTES))
    };
    let open = || notification.alerts.iter().filter(|alert| alert.state != AlertState::Resolved);
    let severities = || open().filter_map(|alert| alert.labels.get("severity"));
    let has = |severity: &&str| severities().any(|own| own.eq_ignore_ascii_case(severity));
    let severity =
        ["critical", "error", "warning", "info"].into_iter().find(has).unwrap_or("error");
    let details = |alert: &Alert| -> Map<_, _> {
        let facts = facts(alert).into_iter();
        facts
            .map(|(heading, text)| (heading.to_owned(), json!(shorten(&text, MAX_FACT_BYTES))))
            .collect()
    };
    let mut custom_details = details(first);
    custom_details
        .insert("Labels".into(), json!(shorten(&first.labels.to_string(), 4 * MAX_FACT_BYTES)));
    if open().count() > 1 {
        let others = open().skip(1).take(MAX_ALERTS - 1).map(details);
        custom_details.insert("Other alerts".into(), others.collect());
    }
    let mut payload = json!({
        "summary": shorten(&title(notification), MAX_SUMMARY_BYTES),
        "source": label(&["node", "instance", CLUSTER_LABEL]).unwrap_or_else(|| "fleetwatch".into()),
        "severity": severity,
        "timestamp": first.starts_at,
        "custom_details": custom_details,
    });
    for (field, names) in [
        ("component", &["gpu"][..]),
        ("group", &[CUSTOMER_LABEL]),
        ("class", &["kind", "alertname"]),
    ] {
        if let Some(value) = label(names) {
            payload[field] = json!(value);
        }
    }
    payload
}
