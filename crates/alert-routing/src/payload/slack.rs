//! A message for a Slack incoming webhook. Customers' text is always escaped.

use model::AlertState;
use serde_json::{Map, Value, json};

use super::templates::Fields;
use super::{describe, headline, link, plain_text, shorten};
use crate::{Notification, Receiver};

const MAX_HEADER_BYTES: usize = 150;
const MAX_SECTION_BYTES: usize = 3_000;
const MAX_FACT_BYTES: usize = 600;
/// Each takes two of Slack's 50 blocks.
const MAX_ALERTS: usize = 10;
/// Slack refuses blocks that add up to about 12,000 characters, though it documents no such limit.
const MAX_ALERTS_BYTES: usize = 9_000;

/// These belong to the message. A receiver's other fields make an attachment, as in Alertmanager.
const MESSAGE_FIELDS: [&str; 5] = ["channel", "username", "icon_emoji", "icon_url", "link_names"];
/// Slack cuts an attachment's text about here.
const MAX_ATTACHMENT_BYTES: usize = 8_000;

pub(super) fn has_own_layout(receiver: &Receiver) -> bool {
    receiver.templates.keys().any(|field| !MESSAGE_FIELDS.contains(&field.as_str()))
}

pub(super) fn message(notification: &Notification, site: &str, fields: &Fields) -> Value {
    let (own, layout): (Map<_, _>, Map<_, _>) = fields
        .values
        .clone()
        .into_iter()
        .partition(|(field, _)| MESSAGE_FIELDS.contains(&field.as_str()));
    let mut message = match (layout.is_empty(), &fields.failure) {
        (true, None) => blocks(notification, site),
        (_, failure) => attachment(notification, site, layout, failure.as_deref()),
    };
    own.into_iter().for_each(|(field, value)| message[field] = value);
    message
}

fn attachment(
    notification: &Notification,
    site: &str,
    mut layout: Map<String, Value>,
    failure: Option<&str>,
) -> Value {
    let (text, short) = (layout.remove("message_text"), layout.remove("short_fields"));
    let headline = escape(&headline(notification), MAX_FACT_BYTES);
    let mut attachment = json!({
        "title": headline,
        "fallback": layout.get("title").cloned().unwrap_or(json!(headline)),
        "title_link": notification.alerts.first().map(|alert| link(alert, site)),
        "text": escape(&plain_text(notification, site, MAX_SECTION_BYTES), MAX_ATTACHMENT_BYTES),
        "color": if notification.state() == AlertState::Resolved { "good" } else { "danger" },
        "mrkdwn_in": ["fallback", "pretext", "text"],
    });
    for (field, value) in layout {
        attachment[field] =
            value.as_str().map_or(value.clone(), |text| json!(shorten(text, MAX_ATTACHMENT_BYTES)));
    }
    let listed = attachment.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten();
    for field in listed.filter_map(Value::as_object_mut) {
        field.entry("short").or_insert(short.clone().unwrap_or(json!(false)));
    }
    if let Some(failure) = failure {
        attachment["footer"] = json!(escape(failure, MAX_FACT_BYTES));
    }
    json!({"text": text.unwrap_or(json!("")), "attachments": [attachment]})
}

fn blocks(notification: &Notification, site: &str) -> Value {
    let headline = headline(notification);
    let mut blocks = vec![json!({"type": "header", "text": plain(&headline, MAX_HEADER_BYTES)})];
    let (mut shown, mut bytes) = (0, 0);
    for alert in notification.alerts.iter().take(MAX_ALERTS) {
        let section = json!({"type": "section", "text": plain(&describe(alert, notification), MAX_SECTION_BYTES)});
        let link = format!("<{}|Open in fleetwatch>", escape(&link(alert, site), MAX_FACT_BYTES));
        let link = json!({"type": "context", "elements": [{"type": "mrkdwn", "text": link, "verbatim": true}]});
        bytes += section.to_string().len() + link.to_string().len();
        if shown > 0 && bytes > MAX_ALERTS_BYTES {
            break;
        }
        blocks.extend([section, link]);
        shown += 1;
    }
    if notification.alerts.len() > shown {
        let rest = format!("and {} more alerts", notification.alerts.len() - shown);
        blocks.push(json!({"type": "context", "elements": [plain(&rest, MAX_FACT_BYTES)]}));
    }
    json!({"text": escape(&headline, MAX_FACT_BYTES), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

fn plain(text: &str, max_bytes: usize) -> Value {
    json!({"type": "plain_text", "text": escape(text, max_bytes), "emoji": false})
}

fn escape(text: &str, max_bytes: usize) -> String {
    let mut text =
        shorten(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), max_bytes);
    if let Some(cut_entity) = text.rfind('&').filter(|at| !text[*at..].contains(';')) {
        text.replace_range(cut_entity.., "…");
    }
    text
}
