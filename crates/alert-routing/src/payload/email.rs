//! An email, as the parts from which the sender builds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::templates::Fields;
use super::{headline, plain_text, shorten};
use crate::Notification;

const MAX_SUBJECT_BYTES: usize = 250;
const MAX_TEXT_BYTES: usize = 100_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Email {
    pub from: String,
    /// Each may hold several, with commas between them.
    pub to: Vec<String>,
    pub subject: String,
    pub headers: BTreeMap<String, String>,
    pub text: String,
    pub html: Option<String>,
}

pub(super) fn message(notification: &Notification, site: &str, fields: &Fields) -> Email {
    let one_line = |text: &str| text.trim().replace(char::is_control, " ");
    let given = fields.values.get("headers").and_then(Value::as_object).into_iter().flatten();
    let mut headers: BTreeMap<_, _> = given
        .map(|(name, value)| {
            (name.to_ascii_lowercase(), one_line(value.as_str().unwrap_or_default()))
        })
        .filter(|(_, value)| !value.is_empty())
        .collect();
    let subject = headers.remove("subject").unwrap_or_else(|| one_line(&headline(notification)));
    let to = fields.values.get("to").and_then(Value::as_array).into_iter().flatten();
    let text = fields
        .text("text")
        .map_or_else(|| plain_text(notification, site, MAX_TEXT_BYTES), str::to_owned);
    Email {
        from: one_line(fields.text("from").unwrap_or_default()),
        to: to.filter_map(Value::as_str).map(one_line).filter(|to| !to.is_empty()).collect(),
        subject: shorten(&subject, MAX_SUBJECT_BYTES),
        headers,
        text: [Some(text), fields.failure.clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n\n"),
        html: fields.text("html").map(str::to_owned),
    }
}
