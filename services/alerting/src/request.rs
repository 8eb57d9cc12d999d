//! One request to a receiver. The secrets are added here, and nothing that could hold them leaves: not the URL in an
//! error, and not the answer's body, which may quote the request.

use std::error::Error;
use std::time::Duration;

use alert_routing::{Receiver, Secret};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use model::time::{HOUR_MS, SECOND_MS};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response};
use ring::hmac;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER_MS: i64 = HOUR_MS;

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub status: Option<u16>,
    pub error: Option<String>,
    pub temporary: bool,
    pub retry_after_ms: i64,
}

impl Outcome {
    pub fn refused(why: &str) -> Self {
        Self { error: Some(why.to_owned()), ..Self::default() }
    }
}

pub(crate) fn client() -> reqwest::Result<Client> {
    Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(TIMEOUT)
        .user_agent(concat!("fleetwatch/", env!("CARGO_PKG_VERSION")))
        .build()
}

pub(crate) async fn send(
    http: &Client,
    receiver: &Receiver,
    key: &str,
    mut body: Value,
    now_ms: i64,
) -> Outcome {
    let mut request = match receiver.endpoint() {
        Ok(url) => http.post(url).header(CONTENT_TYPE, "application/json"),
        Err(why) => return Outcome::refused(&why),
    };
    if let (Some(routing_key), Some(event)) = (&receiver.routing_key, body.as_object_mut()) {
        event.insert("routing_key".into(), routing_key.0.clone().into());
    }
    let body = body.to_string();
    if let Some(token) = &receiver.bearer_token {
        request = request.bearer_auth(&token.0);
    }
    if let Some(secret) = &receiver.secret {
        let seconds = now_ms / SECOND_MS;
        request = request
            .header("webhook-id", key)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", sign(secret, key, seconds, &body));
    }
    match request.body(body).send().await {
        Ok(response) => classify(&response, now_ms),
        Err(error) => {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            Outcome { temporary: true, ..Outcome::refused(&format!("no answer: {cause}")) }
        }
    }
}

/// As Standard Webhooks specifies, so that its libraries can verify it.
fn sign(secret: &Secret, key: &str, seconds: i64, body: &str) -> String {
    let decoded = secret.0.strip_prefix("whsec_").and_then(|encoded| STANDARD.decode(encoded).ok());
    let secret =
        hmac::Key::new(hmac::HMAC_SHA256, decoded.as_deref().unwrap_or(secret.0.as_bytes()));
    format!(
        "v1,{}",
        STANDARD.encode(hmac::sign(&secret, format!("{key}.{seconds}.{body}").as_bytes()))
    )
}

fn classify(response: &Response, now_ms: i64) -> Outcome {
    let status = response.status();
    let error = match status.as_u16() {
        200..300 => None,
        300..400 => {
            Some(format!("answered {status}: redirects are not followed, so give the final url"))
        }
        _ => Some(format!("answered {status}")),
    };
    let temporary = status.is_server_error() || matches!(status.as_u16(), 408 | 425 | 429);
    let asked = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| retry_after_ms(value.to_str().ok()?, now_ms));
    let retry_after_ms = asked.filter(|_| temporary).unwrap_or(0).clamp(0, MAX_RETRY_AFTER_MS);
    Outcome { status: Some(status.as_u16()), error, temporary, retry_after_ms }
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
    fn the_signature_is_that_of_the_standard_webhooks_example() {
        let secret = Secret(concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").into());
        let signature =
            sign(&secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after_ms("30", 0), Some(30_000));
        assert_eq!(retry_after_ms("Thu, 01 Jan 1970 00:01:00 GMT", 20_000), Some(40_000));
        assert_eq!(retry_after_ms("soon", 0), None);
    }
}
