//! Where notifications go.

use std::fmt;

use model::CustomerId;
use model::time::{MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::route::NOBODY;
use crate::{DeliveryFailure, Matchers, Period, check_name};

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
}

impl ReceiverKind {
    /// The least time between two requests: Slack takes one a second, PagerDuty 120 a minute.
    pub fn pace_ms(self) -> i64 {
        match self {
            Self::Slack => SECOND_MS,
            Self::Pagerduty => SECOND_MS / 2,
            Self::Webhook | Self::Alertmanager | Self::Heartbeat => 0,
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
    /// A secret, since its path or query often is one. PagerDuty's may be left out.
    pub url: Option<Secret>,
    /// It gets what no route sends elsewhere.
    #[serde(default)]
    pub default: bool,
    /// It gets a copy of the alerts that match, whatever the routes say.
    #[serde(default)]
    pub matchers: Matchers,
    /// It never gets an alert of anybody else, or one that is for staff only.
    pub customer: Option<CustomerId>,
    /// Signs a webhook's requests. One is made if none is given.
    pub secret: Option<Secret>,
    /// PagerDuty's integration key.
    pub routing_key: Option<Secret>,
    pub bearer_token: Option<Secret>,
    /// True unless set.
    pub send_resolved: Option<bool>,
    /// Between two heartbeats: 1m unless set.
    pub interval: Option<Period>,
}

/// A receiver without its secrets.
#[derive(Debug, Clone, Serialize, ToSchema)]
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
    /// Set while its requests fail.
    pub failure: Option<DeliveryFailure>,
}

impl Receiver {
    pub fn check(&self) -> Result<(), String> {
        use ReceiverKind::{Heartbeat, Pagerduty, Webhook};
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
        for (field, misplaced) in [
            ("routing_key", self.routing_key.is_some() && kind != Pagerduty),
            ("secret", self.secret.is_some() && kind != Webhook),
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
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the url must start with http:// or https://".into());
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
                .map(|url| url.origin().ascii_serialization())
                .unwrap_or_default(),
            default: self.default,
            matchers: self.matchers.clone(),
            customer: self.customer.clone(),
            send_resolved: self.sends_resolved(),
            interval: self.heartbeat(),
            failure: None,
        }
    }
}
