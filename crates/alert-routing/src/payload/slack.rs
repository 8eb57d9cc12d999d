//! A message for a Slack incoming webhook. Customers' text goes only into escaped `plain_text`.

use model::AlertState;
use serde_json::{Value, json};

use super::{facts, link, shorten, title};
use crate::{Notification, NotificationReason};

const MAX_HEADER_BYTES: usize = 150;
const MAX_SECTION_BYTES: usize = 3_000;
const MAX_FACT_BYTES: usize = 600;
/// Each takes two of Slack's 50 blocks.
const MAX_ALERTS: usize = 10;
/// Slack refuses blocks that add up to about 12,000 characters, though it documents no such limit.
const MAX_ALERTS_BYTES: usize = 9_000;

pub fn message(notification: &Notification, site: &str) -> Value {
    let state = match (notification.state(), notification.reason) {
        (AlertState::Resolved, _) => "Resolved",
        (AlertState::Acknowledged, _) => "Acknowledged",
        (_, NotificationReason::Escalated) => "Escalated",
        (_, NotificationReason::Firing) => "Firing",
        _ => "Still firing",
    };
    let headline = format!("{state}: {}", title(notification));
    let mut blocks = vec![json!({"type": "header", "text": plain(&headline, MAX_HEADER_BYTES)})];
    let (mut shown, mut bytes) = (0, 0);
    for alert in notification.alerts.iter().take(MAX_ALERTS) {
        let mut lines = Vec::new();
        if alert.state != notification.state() {
            lines.push(format!("State: {}", alert.state));
        }
        for (heading, text) in facts(alert) {
            lines.push(format!("{heading}: {}", shorten(&text, MAX_FACT_BYTES)));
        }
        let section =
            json!({"type": "section", "text": plain(&lines.join("\n"), MAX_SECTION_BYTES)});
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
