//! PagerDuty's Events API v2. One group is one PagerDuty alert. [`super::complete`] adds `routing_key`.

use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL};
use serde_json::{Map, Value, json};

use super::templates::Fields;
use super::{facts, link, shorten, title};
use crate::{Notification, NotificationReason, fingerprint};

const MAX_SUMMARY_BYTES: usize = 1_024;
const MAX_FIELD_BYTES: usize = 255;
// With JSON's six bytes for a control character, these keep an event below PagerDuty's 512 KB.
const MAX_ALERTS: usize = 10;
const MAX_FACT_BYTES: usize = 800;
const MAX_DETAILS_BYTES: usize = 64 << 10;
const SEVERITIES: [&str; 4] = ["critical", "error", "warning", "info"];

pub fn event(action: &str, group_key: &str) -> Value {
    json!({"event_action": action, "dedup_key": dedup_key(group_key)})
}

pub fn dedup_key(group_key: &str) -> String {
    format!("fleetwatch-{}", fingerprint(group_key))
}

pub(super) fn events(
    notification: &Notification,
    site: &str,
    fields: impl Fn() -> Fields,
) -> Vec<Value> {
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
            overlay(&mut trigger, fields());
            // A trigger wakes nobody while the alert of that key is open, and it may have been acknowledged there.
            let reopens =
                notification.before.is_some() && notification.reason != NotificationReason::Repeat;
            reopens.then(|| event("resolve")).into_iter().chain([trigger]).collect()
        }
        _ => Vec::new(),
    }
}

/// Leaves out what PagerDuty would refuse the whole event for.
fn overlay(trigger: &mut Value, fields: Fields) {
    for (field, value) in
        fields.values.into_iter().filter(|(_, value)| value.to_string().len() <= MAX_DETAILS_BYTES)
    {
        let text = |max_bytes| json!(shorten(value.as_str().unwrap_or_default().trim(), max_bytes));
        match (field.as_str(), &value) {
            ("description", _) => trigger["payload"]["summary"] = text(MAX_SUMMARY_BYTES),
            ("details", Value::Object(details)) => {
                details.iter().for_each(|(name, detail)| {
                    trigger["payload"]["custom_details"][name] = detail.clone()
                });
            }
            ("links" | "images", Value::Array(items)) => {
                let address = if field == "links" { "href" } else { "src" };
                let ours = trigger[&field].as_array().cloned().unwrap_or_default();
                let given = items
                    .iter()
                    .filter(|item| item[address].as_str().is_some_and(|url| !url.is_empty()));
                trigger[&field] = given.cloned().chain(ours).collect();
            }
            ("client" | "client_url", _) => trigger[&field] = text(MAX_SUMMARY_BYTES),
            ("severity", _) if !SEVERITIES.iter().any(|known| text(MAX_FIELD_BYTES) == *known) => {}
            _ => trigger["payload"][&field] = text(MAX_FIELD_BYTES),
        }
    }
    if let Some(failure) = fields.failure {
        trigger["payload"]["custom_details"]["Template"] = json!(failure);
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
    let severity = SEVERITIES.into_iter().find(has).unwrap_or("error");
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
