//! The signed webhook that hands a node to its provider.

use std::time::Duration;

use anyhow::Result;
use model::time::{SECOND_MS, now_ms};
use remediation::{Node, Outcome, Status};
use serde_json::{Value, json};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(20);

pub fn request(
    uid: &str,
    node: &Node,
    provider_id: &str,
    status: &Status,
    has_workloads: bool,
) -> Value {
    let conditions =
        node.faults(now_ms()).map(|(name, it)| json!({"type": name, "message": it.message}));
    json!({
        "id": format!("{uid}-{}", status.attempt),
        "action": "repair",
        "node": node.name,
        "provider_id": provider_id,
        "gpu": status.gpu,
        "workloads_remain": has_workloads,
        "conditions": Vec::from_iter(conditions),
        "steps": status.steps,
    })
}

pub async fn tell((url, secret): (Url, String), request: Value) -> Result<Outcome> {
    let client = reqwest::Client::builder()
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let (id, body) = (request["id"].as_str().unwrap_or_default(), request.to_string());
    let mut post = client.post(url).header("content-type", "application/json");
    for (name, value) in standard_webhooks::headers(&secret, id, now_ms() / SECOND_MS, &body) {
        post = post.header(name, value);
    }
    let status = post.body(body).send().await.map_err(reqwest::Error::without_url)?.status();
    Ok(if status.is_success() {
        Outcome::Accepted
    } else {
        Outcome::Failed(format!("it answered {status}"))
    })
}
