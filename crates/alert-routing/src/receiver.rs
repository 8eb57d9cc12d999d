//! Where notifications go.

use std::fmt;

use lettre::message::Mailboxes;
use model::CustomerId;
use model::time::{MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::{Position, Url};
use utoipa::ToSchema;

use crate::payload::templates;
use crate::route::NOBODY;
use crate::{DeliveryFailure, Matchers, Period, Routing, check_name};

const MAX_RECIPIENTS: usize = 50;
const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ReceiverKind {
    Webhook,
    Slack,
    Pagerduty,
    Alertmanager,
    Heartbeat,
    Email,
    Msteams,
}

impl ReceiverKind {
    /// The least time between two requests: Slack takes one a second, PagerDuty 120 a minute, Teams four a second.
    pub fn pace_ms(self) -> i64 {
        match self {
            Self::Slack => SECOND_MS,
            Self::Pagerduty | Self::Msteams => SECOND_MS / 2,
            Self::Webhook | Self::Alertmanager | Self::Heartbeat | Self::Email => 0,
        }
    }
}

/// Text that must not reach a log or an answer.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// A receiver as an admin writes it. Answers show a [`ReceiverView`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    pub name: String,
    pub kind: ReceiverKind,
    /// A secret, since its path or query often is one. PagerDuty's may be left out. For email it is
    /// `smtp://user:password@host:587`, or `smtps://` for TLS from the start.
    pub url: Option<Secret>,
    /// It gets what no route sends elsewhere.
    #[serde(default)]
    pub default: bool,
    /// It gets a copy of the alerts that match, whatever the routes say.
    #[serde(default)]
    pub matchers: Matchers,
    /// It never gets an alert of anybody else, or one that is for staff only.
    pub customer: Option<CustomerId>,
    /// Signs a webhook's requests, and one is made if none is given. For PagerDuty, it signs PagerDuty's webhook to us.
    pub secret: Option<Secret>,
    /// PagerDuty's integration key.
    pub routing_key: Option<Secret>,
    pub bearer_token: Option<Secret>,
    /// True unless set.
    pub send_resolved: Option<bool>,
    /// Between two heartbeats: 1m unless set.
    pub interval: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<EmailSettings>,
    /// Fields of the message as Go templates, by Alertmanager's names, such as `title`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub templates: Map<String, Value>,
    /// It is told of the incidents that are assigned to this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// Its customer manages it. The server sets this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_service: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmailSettings {
    pub from: String,
    pub to: Vec<String>,
    /// With `smtp://`, send nothing unless the server offers STARTTLS. True unless set.
    pub require_tls: Option<bool>,
    /// The name that we greet the server with.
    pub hello: Option<String>,
}

impl EmailSettings {
    fn check(&self) -> Result<(), String> {
        if self.to.is_empty() || self.to.len() > MAX_RECIPIENTS {
            return Err(format!(
                "an email receiver needs 1 to {MAX_RECIPIENTS} addresses to send to"
            ));
        }
        let addresses = self.to.iter().map(|to| ("to", to)).chain([("from", &self.from)]);
        match addresses.into_iter().find(|(_, text)| {
            !text.contains("{{")
                && text.trim().parse::<Mailboxes>().map_or(true, |all| all.iter().next().is_none())
        }) {
            Some((field, text)) => Err(format!("{field}: {text:?} is not an email address")),
            None => Ok(()),
        }
    }
}

/// A receiver without its secrets.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ReceiverView {
    pub name: String,
    pub kind: ReceiverKind,
    /// The scheme, host and port of its URL.
    pub origin: String,
    pub default: bool,
    pub matchers: Matchers,
    pub customer: Option<CustomerId>,
    pub send_resolved: bool,
    pub interval: Option<Period>,
    pub email: Option<EmailSettings>,
    #[schema(value_type = Object)]
    pub templates: Map<String, Value>,
    pub person: Option<String>,
    /// Its customer manages it.
    pub self_service: bool,
    /// Set while its requests fail.
    pub failure: Option<DeliveryFailure>,
}

impl Receiver {
    pub fn new(name: String, kind: ReceiverKind) -> Self {
        Self {
            name,
            kind,
            url: None,
            default: false,
            matchers: Matchers::default(),
            customer: None,
            secret: None,
            routing_key: None,
            bearer_token: None,
            send_resolved: None,
            interval: None,
            email: None,
            templates: Map::new(),
            person: None,
            self_service: false,
        }
    }

    /// Whether its templates can be read, and call only what `routing` defines.
    pub fn check_templates(&self, routing: &Routing) -> Result<(), String> {
        if self.templates.is_empty() {
            return Ok(());
        }
        let library = templates::check_library(&routing.template_files, &mut Vec::new());
        let problem = templates::problems(&library, &self.templates).into_iter().next();
        problem.map_or(Ok(()), |problem| Err(format!("receiver {}: {problem}", self.name)))
    }

    pub fn check(&self) -> Result<(), String> {
        use ReceiverKind::{Alertmanager, Email, Heartbeat, Pagerduty, Webhook};
        check_name("receiver", &self.name)?;
        if self.name == NOBODY {
            return Err(format!("routes use the name {NOBODY:?} for nobody: choose another"));
        }
        self.endpoint()?;
        let kind = self.kind;
        if kind == Pagerduty && self.routing_key.is_none() {
            return Err(
                "a pagerduty receiver needs a routing_key: the service's integration key".into()
            );
        }
        if [&self.url, &self.routing_key]
            .into_iter()
            .flatten()
            .any(|text| text.0.contains("{{") || text.0.contains("%7B%7B"))
        {
            return Err("a url or a routing_key cannot be a template: add a route and a receiver for each value".into());
        }
        match &self.email {
            Some(email) => email.check()?,
            None if kind == Email => {
                return Err("an email receiver needs the addresses `from` and `to`".into());
            }
            None => {}
        }
        if let Some(field) = self
            .templates
            .keys()
            .find(|field| !templates::fields_of(kind).contains(&field.as_str()))
        {
            return Err(format!("a receiver of kind {kind} has no template field {field}"));
        }
        if self.person.is_some() && self.customer.is_some() {
            return Err(
                "assignments are for staff, so a customer's receiver takes no person".into()
            );
        }
        for (field, misplaced) in [
            ("email", self.email.is_some() && kind != Email),
            ("bearer_token", self.bearer_token.is_some() && kind == Email),
            (
                "person",
                self.person.is_some() && matches!(kind, Pagerduty | Alertmanager | Heartbeat),
            ),
            ("routing_key", self.routing_key.is_some() && kind != Pagerduty),
            ("secret", self.secret.is_some() && !matches!(kind, Webhook | Pagerduty)),
            ("interval", self.interval.is_some() && kind != Heartbeat),
            ("default", self.default && kind == Heartbeat),
            ("matchers", !self.matchers.is_empty() && kind == Heartbeat),
        ] {
            if misplaced {
                return Err(format!("a receiver of kind {kind} takes no {field}: leave it out"));
            }
        }
        for (field, value) in [
            ("secret", &self.secret),
            ("routing_key", &self.routing_key),
            ("bearer_token", &self.bearer_token),
        ] {
            if value.as_ref().is_some_and(|v| v.0.is_empty() || v.0.contains(char::is_control)) {
                return Err(format!("{field} is empty or holds a line break or control character"));
            }
        }
        match self.interval {
            Some(short) if short.0 < SECOND_MS => Err(format!("interval {short} is below 1s")),
            _ => Ok(()),
        }
    }

    /// Where to post. The errors leave the URL out.
    pub fn endpoint(&self) -> Result<Url, String> {
        let text = match (&self.url, self.kind) {
            (Some(url), _) => &url.0,
            (None, ReceiverKind::Pagerduty) => PAGERDUTY_URL,
            (None, kind) => return Err(format!("a receiver of kind {kind} needs a url")),
        };
        let mut url = Url::parse(text).map_err(|cause| format!("the url is invalid: {cause}"))?;
        let scheme = if self.kind == ReceiverKind::Email { "smtp" } else { "http" };
        if url.scheme().trim_end_matches('s') != scheme || !url.has_host() {
            return Err(format!("the url must start with {scheme}:// or {scheme}s://"));
        }
        let path = url.path().trim_end_matches('/').to_owned();
        match self.kind {
            ReceiverKind::Alertmanager if !path.ends_with("/api/v2/alerts") => {
                url.set_path(&format!("{path}/api/v2/alerts"));
            }
            ReceiverKind::Pagerduty if path.is_empty() => url.set_path("/v2/enqueue"),
            _ => {}
        }
        Ok(url)
    }

    pub fn heartbeat(&self) -> Option<Period> {
        (self.kind == ReceiverKind::Heartbeat).then(|| self.interval.unwrap_or(Period(MINUTE_MS)))
    }

    pub(crate) fn sends_resolved(&self) -> bool {
        self.send_resolved.unwrap_or(true)
    }

    pub fn view(&self) -> ReceiverView {
        ReceiverView {
            name: self.name.clone(),
            kind: self.kind,
            origin: self
                .endpoint()
                .map(|url| {
                    format!(
                        "{}://{}",
                        url.scheme(),
                        &url[Position::BeforeHost..Position::AfterPort]
                    )
                })
                .unwrap_or_default(),
            default: self.default,
            matchers: self.matchers.clone(),
            customer: self.customer.clone(),
            send_resolved: self.sends_resolved(),
            interval: self.heartbeat(),
            email: self.email.clone(),
            templates: self.templates.clone(),
            person: self.person.clone(),
            self_service: self.self_service,
            failure: None,
        }
    }
}
