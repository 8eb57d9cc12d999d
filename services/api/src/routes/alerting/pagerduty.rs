//! PagerDuty's webhook (version 3), by which an acknowledgement there comes back.

use alert_routing::ReceiverKind;
use axum::http::{HeaderMap, StatusCode};
use model::Scope;
use model::time::Time;
use ring::hmac;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::State;
use crate::error::{ApiError, Result};
use crate::extract::{Json, Path, Text};

/// It holds two while a secret is being replaced.
const SIGNATURE_HEADER: &str = "x-pagerduty-signature";
const MAX_SIGNATURES: usize = 4;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(pagerduty_webhook))
}

#[derive(Deserialize)]
struct Webhook {
    event: Event,
}

#[derive(Deserialize)]
struct Event {
    event_type: String,
    occurred_at: Time,
    agent: Option<Agent>,
    data: Option<Incident>,
}

#[derive(Deserialize)]
struct Agent {
    summary: Option<String>,
}

#[derive(Deserialize)]
struct Incident {
    incident_key: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct PagerdutyReceipt {
    /// How many alerts.
    acknowledged: usize,
}

/// Takes PagerDuty's events, signed with the receiver's `secret`. `incident.acknowledged` acknowledges here too.
#[utoipa::path(post, path = "/api/pagerduty/{receiver}", security(()), request_body = Object, responses((status = 200, body = PagerdutyReceipt), (status = 401)))]
async fn pagerduty_webhook(
    api: State,
    Path(name): Path<String>,
    headers: HeaderMap,
    Text(body): Text,
) -> Result<Json<PagerdutyReceipt>> {
    let receiver = match alerts::receivers::get(&api.db, &name).await {
        Err(db::Error::NotFound(_)) => None,
        found => Some(found?),
    };
    let signed = receiver.filter(|receiver| {
        receiver.kind == ReceiverKind::Pagerduty
            && receiver.secret.as_ref().is_some_and(|secret| is_signed(&headers, &secret.0, &body))
    });
    let refusal = "the signature is not by the `secret` of a PagerDuty receiver of this name";
    let receiver = signed.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, refusal))?;
    let Webhook { event } = serde_json::from_str(&body).map_err(ApiError::bad_request)?;
    if event.event_type != "incident.acknowledged" {
        return Ok(Json(PagerdutyReceipt { acknowledged: 0 }));
    }
    let key = event.data.and_then(|incident| incident.incident_key).unwrap_or_else(|| {
        tracing::warn!(
            receiver = name,
            "PagerDuty acknowledged an incident without a key, as when it groups alerts"
        );
        String::new()
    });
    let person = event.agent.and_then(|agent| agent.summary).unwrap_or_else(|| "somebody".into());
    let (actor, clusters) =
        (format!("{person:.100} (PagerDuty, {name})"), api.clusters(&Scope::Fleet, None).await?);
    let acknowledged = alerts::acknowledge_in_pagerduty(
        &api.db,
        &actor,
        &clusters,
        (&receiver, &key),
        event.occurred_at.0,
    )
    .await?;
    Ok(Json(PagerdutyReceipt { acknowledged }))
}

fn is_signed(headers: &HeaderMap, secret: &str, body: &str) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let given =
        headers.get(SIGNATURE_HEADER).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut tags = given
        .split(',')
        .take(MAX_SIGNATURES)
        .filter_map(|one| hex::decode(one.trim().strip_prefix("v1=")?).ok());
    tags.any(|tag| hmac::verify(&key, body.as_bytes(), &tag).is_ok())
}
