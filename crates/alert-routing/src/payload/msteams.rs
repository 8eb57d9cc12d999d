//! An Adaptive Card for a Microsoft Teams workflow. Only a template's text is read as Markdown.

use model::AlertState;
use serde_json::{Value, json};

use super::templates::Fields;
use super::{headline, link, plain_text, shorten};
use crate::Notification;

const MAX_TITLE_BYTES: usize = 300;
/// Even if JSON doubles it, the message stays below Teams's 28 KB.
const MAX_TEXT_BYTES: usize = 11_000;

pub(super) fn message(notification: &Notification, site: &str, fields: &Fields) -> Value {
    let printable = |text: &str, max_bytes| {
        shorten(text, max_bytes).replace(|c: char| c.is_control() && c != '\n', " ")
    };
    let literal = |run: Value| json!({"type": "RichTextBlock", "inlines": [run]});
    let title = fields.text("title").map_or_else(|| headline(notification), str::to_owned);
    let color = if notification.state() == AlertState::Firing { "Attention" } else { "Good" };
    let title = printable(&title, MAX_TITLE_BYTES);
    let mut body = vec![literal(
        json!({"type": "TextRun", "text": title, "weight": "Bolder", "size": "Medium", "color": color}),
    )];
    body.push(match fields.text("text") {
        Some(text) => {
            json!({"type": "TextBlock", "wrap": true, "text": printable(text, MAX_TEXT_BYTES)})
        }
        None => {
            let text = printable(&plain_text(notification, site, MAX_TEXT_BYTES), MAX_TEXT_BYTES);
            literal(json!({"type": "TextRun", "text": text}))
        }
    });
    body.extend(
        fields.failure.iter().map(|text| literal(json!({"type": "TextRun", "text": text}))),
    );
    let open = notification.alerts.first().map(|alert| {
        json!({"type": "Action.OpenUrl", "title": "Open in fleetwatch", "url": link(alert, site)})
    });
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
        "actions": Value::from_iter(open),
        "msteams": {"width": "Full"},
    });
    json!({
        "type": "message",
        "summary": fields.text("summary").map_or(title, |summary| printable(summary, MAX_TITLE_BYTES)),
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card}],
    })
}
