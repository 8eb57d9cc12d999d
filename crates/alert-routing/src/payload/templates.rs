//! Fills in the fields of a message that a receiver gives as Alertmanager's templates.

use std::collections::BTreeMap;

use go_template::{NotificationTemplates, TemplateData, printed_time};
use serde_json::{Map, Value, json};

use super::{alertmanager, title};
use crate::{Notification, Receiver, ReceiverKind, Routing};

const MAX_LIBRARY_BYTES: usize = 256 << 10;
/// With what they stand for. Any other `KIND.default.FIELD` that Alertmanager has is empty.
const DEFAULTS: [(&str, &str); 4] = [
    (
        "__subject",
        "slack.default.title slack.default.fallback pagerduty.default.description msteams.default.summary msteams.default.title msteamsv2.default.title email.default.subject",
    ),
    ("__alertmanager", "slack.default.username pagerduty.default.client"),
    ("__alertmanagerURL", "slack.default.titlelink pagerduty.default.clientURL"),
    ("__text_alert_list", "pagerduty.default.instances"),
];
const EMPTY_DEFAULTS: &str = "slack.default.callbackid slack.default.pretext slack.default.iconemoji slack.default.iconurl \
    slack.default.text slack.default.footer slack.default.color msteams.default.text msteamsv2.default.text email.default.html";

/// By Alertmanager's names.
pub(crate) fn fields_of(kind: ReceiverKind) -> &'static [&'static str] {
    match kind {
        ReceiverKind::Slack => &[
            "channel",
            "username",
            "icon_emoji",
            "icon_url",
            "link_names",
            "message_text",
            "title",
            "title_link",
            "pretext",
            "text",
            "fields",
            "short_fields",
            "footer",
            "fallback",
            "callback_id",
            "color",
            "image_url",
            "thumb_url",
            "mrkdwn_in",
            "actions",
        ],
        ReceiverKind::Pagerduty => &[
            "client",
            "client_url",
            "description",
            "details",
            "images",
            "links",
            "source",
            "severity",
            "class",
            "component",
            "group",
        ],
        ReceiverKind::Msteams => &["title", "summary", "text"],
        ReceiverKind::Email => &["headers", "html", "text"],
        ReceiverKind::Webhook | ReceiverKind::Alertmanager | ReceiverKind::Heartbeat => &[],
    }
}

fn built_in() -> String {
    let mut source = include_str!("default.tmpl").to_owned();
    for (target, names) in DEFAULTS.into_iter().chain([("__description", EMPTY_DEFAULTS)]) {
        source.extend(names.split(' ').map(|name| {
            format!("{{{{ define {name:?} }}}}{{{{ template {target:?} . }}}}{{{{ end }}}}")
        }));
    }
    source
}

/// The files' own definitions, without the built-in ones.
pub(crate) fn check_library(
    files: &BTreeMap<String, String>,
    problems: &mut Vec<String>,
) -> NotificationTemplates {
    let mut library = NotificationTemplates::new(0);
    if files.values().map(String::len).sum::<usize>() > MAX_LIBRARY_BYTES {
        problems.push(format!("the templates are over {} KiB", MAX_LIBRARY_BYTES >> 10));
        return library;
    }
    for (name, text) in files {
        problems.extend(library.define(text).err().map(|cause| format!("{name}: {cause}")));
    }
    library
}

/// Each begins with its field's name.
pub(crate) fn problems(
    library: &NotificationTemplates,
    fields: &Map<String, Value>,
) -> Vec<String> {
    let mut whole = library.clone();
    let mut problems = Vec::from_iter(whole.define(&built_in()).err());
    for (field, value) in fields {
        let mut own = whole.clone();
        let defined =
            map_texts(field, value, &mut |_, source| own.define(source).map(|()| String::new()));
        problems.extend(defined.err().map(|cause| format!("{field}: {cause}")));
        if let Some(name) = own.undefined().next() {
            problems.push(format!(
                "{field}: no template is named {name:?}: list its file under `templates`"
            ));
        }
    }
    problems
}

/// `change` is given each text with the name of the field that holds it.
fn map_texts(
    field: &str,
    value: &Value,
    change: &mut impl FnMut(&str, &str) -> Result<String, String>,
) -> Result<Value, String> {
    match value {
        Value::String(text) => change(field, text).map(Value::from),
        Value::Array(items) => items.iter().map(|item| map_texts(field, item, change)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| Ok((name.clone(), map_texts(name, value, change)?)))
            .collect(),
        other => Ok(other.clone()),
    }
}

/// A receiver's fields, filled in. One that is empty or has failed is left out, so that our own wording takes its place.
#[derive(Default)]
pub(super) struct Fields {
    pub values: Map<String, Value>,
    /// To be shown in the message, since whoever reads it can have the template mended.
    pub failure: Option<String>,
}

impl Fields {
    pub fn render(
        notification: &Notification,
        receiver: &Receiver,
        routing: &Routing,
        site: &str,
        now_ms: i64,
    ) -> Self {
        let mut sources = receiver.templates.clone();
        if let Some(email) = &receiver.email {
            sources.extend([("from".into(), json!(email.from)), ("to".into(), json!(email.to))]);
        }
        if !Value::from(sources.clone()).to_string().contains("{{") {
            return Self { values: sources, failure: None };
        }
        let (mut library, mut fields) = (NotificationTemplates::new(now_ms), Self::default());
        for source in std::iter::once(&built_in()).chain(routing.template_files.values()) {
            fields.failure = fields.failure.or(library.define(source).err());
        }
        let data = TemplateData::new(&data(notification, routing, site));
        for (field, source) in &sources {
            let mut render = |name: &str, source: &str| {
                let is_markup = match receiver.kind {
                    ReceiverKind::Email => name == "html",
                    _ => !name.ends_with("url") && !name.ends_with("link"),
                };
                library.render(
                    source,
                    &data,
                    if is_markup { escape_for(receiver.kind) } else { str::to_owned },
                )
            };
            match map_texts(field, source, &mut render) {
                Ok(value) if value.as_str().is_some_and(|text| text.trim().is_empty()) => {}
                Ok(value) => drop(fields.values.insert(field.clone(), value)),
                Err(cause) => {
                    fields.failure = Some(format!("The template of {field} failed: {cause:.300}"))
                }
            }
        }
        fields
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }
}

/// The template's own markup counts, and customers' text stays text.
fn escape_for(kind: ReceiverKind) -> fn(&str) -> String {
    fn entities(text: &str) -> String {
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    }
    match kind {
        ReceiverKind::Slack => entities,
        ReceiverKind::Email => |text| entities(text).replace('"', "&quot;").replace('\'', "&#39;"),
        ReceiverKind::Msteams => |text| text.replace("](", "] ("),
        _ => str::to_owned,
    }
}

/// The webhook's body, under the names that Go gives its fields.
fn data(notification: &Notification, routing: &Routing, site: &str) -> Value {
    let body = alertmanager::webhook(notification, routing, site);
    let time = |text: &Value| {
        printed_time(model::time::parse(text.as_str().unwrap_or_default()).unwrap_or(0).max(0))
    };
    let alerts = body["alerts"].as_array().into_iter().flatten().map(|alert| {
        json!({
            "Status": alert["status"],
            "Labels": alert["labels"],
            "Annotations": alert["annotations"],
            "StartsAt": time(&alert["startsAt"]),
            "EndsAt": time(&alert["endsAt"]),
            "GeneratorURL": alert["generatorURL"],
            "Fingerprint": alert["fingerprint"],
        })
    });
    json!({
        "Receiver": body["receiver"],
        "Status": body["status"],
        "Alerts": Value::from_iter(alerts),
        "NotificationReason": body["notification_reason"],
        "GroupLabels": body["groupLabels"],
        "CommonLabels": body["commonLabels"],
        "CommonAnnotations": body["commonAnnotations"],
        "ExternalURL": site,
        "Title": title(notification),
    })
}
