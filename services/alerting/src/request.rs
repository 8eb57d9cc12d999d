//! One request to a receiver. The secrets are added here, and nothing that could hold them leaves: not the URL in an
//! error, and not a webhook's answer, which may quote the request.

use std::error::Error;
use std::time::Duration;

use alert_routing::{AllowedAddresses, Receiver, ReceiverKind, payload};
use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response};
use serde_json::Value;

use crate::resolver::PublicResolver;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER_MS: i64 = HOUR_MS;
/// PagerDuty counts events by the minute, and its 429 has no `Retry-After`.
const PAGERDUTY_REST_MS: i64 = MINUTE_MS;
const MAX_EXPLANATION_CHARS: usize = 200;

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub status: Option<u16>,
    pub error: Option<String>,
    /// It must not be tried again.
    pub is_final: bool,
    pub retry_after_ms: i64,
}

impl Outcome {
    fn failed(why: String) -> Self {
        Self { error: Some(why), ..Self::default() }
    }

    pub fn abandoned(why: &str) -> Self {
        Self { is_final: true, ..Self::failed(why.to_owned()) }
    }
}

#[derive(Clone)]
pub(crate) struct Clients {
    any: Client,
    /// For the receivers that customers manage.
    public: Client,
    resolver: PublicResolver,
}

impl Clients {
    pub fn new(allowed: AllowedAddresses) -> reqwest::Result<Self> {
        let builder = || {
            Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .timeout(TIMEOUT)
                .user_agent(concat!("fleetwatch/", env!("CARGO_PKG_VERSION")))
        };
        let resolver = PublicResolver(allowed);
        // A proxy would resolve the name by itself.
        let public = builder().no_proxy().dns_resolver(resolver.clone()).build()?;
        Ok(Self { any: builder().build()?, public, resolver })
    }
}

pub(crate) async fn send(
    clients: &Clients,
    receiver: &Receiver,
    key: &str,
    mut body: Value,
    now_ms: i64,
) -> Outcome {
    let url = match receiver.endpoint() {
        Ok(url) => url,
        Err(why) => return Outcome::failed(why),
    };
    let resolver = receiver.self_service.then_some(&clients.resolver);
    if let Some(Err(why)) = resolver.map(|resolver| resolver.0.check_literal(&url)) {
        return Outcome::failed(why.to_owned());
    }
    if receiver.kind == ReceiverKind::Email {
        let sent = async {
            crate::smtp::send(receiver, &url, resolver, key, serde_json::from_value(body)?).await
        };
        return sent
            .await
            .map_or_else(|why| Outcome::failed(why.to_string()), |()| Outcome::default());
    }
    let http = if receiver.self_service { &clients.public } else { &clients.any };
    let mut request = http.post(url).header(CONTENT_TYPE, "application/json");
    payload::complete(&mut body, receiver, now_ms);
    let body = body.to_string();
    if let Some(token) = &receiver.bearer_token {
        request = request.bearer_auth(&token.0);
    }
    if let (Some(secret), ReceiverKind::Webhook) = (&receiver.secret, receiver.kind) {
        for (name, value) in standard_webhooks::headers(&secret.0, key, now_ms / SECOND_MS, &body) {
            request = request.header(name, value);
        }
    }
    match request.body(body).send().await {
        Ok(response) => classify(response, receiver, now_ms).await,
        Err(error) => {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            Outcome::failed(format!("no answer: {cause}"))
        }
    }
}

async fn classify(mut response: Response, receiver: &Receiver, now_ms: i64) -> Outcome {
    let status = response.status();
    let asked = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| retry_after_ms(value.to_str().ok()?, now_ms));
    let retry_after_ms = match (status.as_u16(), receiver.kind) {
        (429, ReceiverKind::Pagerduty) => asked.unwrap_or(PAGERDUTY_REST_MS),
        (408 | 425 | 429 | 500.., _) => asked.unwrap_or(0),
        _ => 0,
    };
    let why = match (status.as_u16(), receiver.kind) {
        (200..300, _) => return Outcome { status: Some(status.as_u16()), ..Outcome::default() },
        (300..400, _) => Some("redirects are not followed, so give the final url".to_owned()),
        (_, ReceiverKind::Slack | ReceiverKind::Pagerduty) => {
            let answer = response.chunk().await.ok().flatten();
            answer.and_then(|answer| explanation(&String::from_utf8_lossy(&answer), receiver))
        }
        _ => None,
    };
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    Outcome {
        status: Some(status.as_u16()),
        retry_after_ms: retry_after_ms.clamp(0, MAX_RETRY_AFTER_MS),
        ..Outcome::failed(format!("answered {status}{why}"))
    }
}

/// Slack answers with a code such as `channel_is_archived`, and PagerDuty with a list of errors.
fn explanation(answer: &str, receiver: &Receiver) -> Option<String> {
    let is_code = answer.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let text = match serde_json::from_str::<Value>(answer) {
        Ok(json) => json["errors"][0].as_str()?.to_owned(),
        Err(_) => is_code.then(|| answer.to_owned())?,
    };
    let url = receiver.endpoint().ok()?;
    let in_url = url.path().split('/').chain(url.query()).chain(url.password());
    let keys = [&receiver.routing_key, &receiver.bearer_token].into_iter().flatten();
    let mut secrets = in_url.chain(keys.map(|key| key.0.as_str())).filter(|part| part.len() > 3);
    (!text.is_empty() && !secrets.any(|secret| text.contains(secret)))
        .then(|| text.chars().take(MAX_EXPLANATION_CHARS).collect())
}

/// Seconds, or an HTTP date.
fn retry_after_ms(value: &str, now_ms: i64) -> Option<i64> {
    match value.parse::<i64>() {
        Ok(seconds) => Some(seconds.saturating_mul(SECOND_MS)),
        Err(_) => {
            Some(jiff::fmt::rfc2822::parse(value).ok()?.timestamp().as_millisecond() - now_ms)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_explains_a_refusal_unless_it_may_quote_a_secret() {
        let receiver =
            serde_json::json!({"name": "r", "kind": "pagerduty", "routing_key": "R0UT1NG"});
        let receiver = serde_json::from_value(receiver).unwrap();
        for (answer, expected) in [
            ("channel_is_archived", Some("channel_is_archived")),
            (r#"{"errors": ["Invalid routing key"]}"#, Some("Invalid routing key")),
            (r#"{"errors": ["R0UT1NG is unknown"]}"#, None),
            ("<html>POST /v2/enqueue failed</html>", None),
            ("", None),
        ] {
            assert_eq!(explanation(answer, &receiver).as_deref(), expected, "{answer}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after_ms("30", 0), Some(30_000));
        assert_eq!(retry_after_ms("Thu, 01 Jan 1970 00:01:00 GMT", 20_000), Some(40_000));
        assert_eq!(retry_after_ms("soon", 0), None);
    }
}
