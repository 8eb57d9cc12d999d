//! The remediation controller's call. It needs a token of its own: any pod in a cluster may share its address.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Extension, Request, State};
use axum::http::StatusCode;
use model::time::now_ms;
use model::{Cluster, ClusterState};
use remediation::sync::{self, LONG_POLL, Reply};

use super::Peer;
use crate::limits::{BODY_TIME, MIB};
use crate::pipeline::bearer_token;
use crate::{Gateway, lock};

const MAX_BODY_BYTES: usize = 8 * MIB;
const POLL: Duration = Duration::from_secs(1);
/// A newer call may come before we have seen the last one end.
const MAX_CALLS: usize = 4;

type Result<T> = std::result::Result<T, (StatusCode, String)>;

fn refuse<T>(status: StatusCode, message: impl std::fmt::Display) -> Result<T> {
    Err((status, format!("{message}\n")))
}

fn failed(error: db::Error) -> (StatusCode, String) {
    if let db::Error::Invalid(message) = error {
        return (StatusCode::BAD_REQUEST, message);
    }
    tracing::warn!(%error, "cannot take a controller's call");
    (StatusCode::SERVICE_UNAVAILABLE, "the database is down: retry\n".into())
}

async fn caller(
    gateway: &Gateway,
    Peer(peer): Peer,
    head: &axum::http::request::Parts,
) -> Result<Arc<Cluster>> {
    let Some(fleet) = gateway.allowlist.current().await else {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, "the service is starting: retry");
    };
    let id =
        bearer_token(&head.headers).and_then(|jwt| gateway.tenants.remediation_token_id(&jwt).ok());
    let Some(cluster) = id.and_then(|id| fleet.by_ingest_token(&id)) else {
        return refuse(
            StatusCode::UNAUTHORIZED,
            "this needs a valid remediation token: ask the operators for one",
        );
    };
    match gateway.settings.proxies.sender(peer, &head.headers) {
        Err(refusal) => refuse(StatusCode::FORBIDDEN, refusal),
        Ok(address) if !cluster.allows(address) => refuse(
            StatusCode::FORBIDDEN,
            format!("the address {address} is not on the cluster's allowlist"),
        ),
        Ok(_) if cluster.spec.state == ClusterState::Retired => {
            refuse(StatusCode::FORBIDDEN, "the cluster is retired")
        }
        Ok(_) => Ok(cluster.clone()),
    }
}

pub(super) async fn sync(
    State(gateway): State<Arc<Gateway>>,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Result<Json<Reply>> {
    let (head, body) = request.into_parts();
    let (cluster, db) = (caller(&gateway, peer, &head).await?, gateway.tenants.db());
    let call = lock(&gateway.controller_calls).entry(cluster.key).or_default().clone();
    if Arc::strong_count(&call) > MAX_CALLS + 1 {
        return refuse(StatusCode::TOO_MANY_REQUESTS, "the cluster has too many calls open");
    }
    let Ok(Ok(body)) =
        tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, MAX_BODY_BYTES)).await
    else {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is cut short, or over {} MiB", MAX_BODY_BYTES / MIB),
        );
    };
    let report: sync::Request = match serde_json::from_slice(&body) {
        Ok(report) => report,
        Err(error) => {
            return refuse(
                StatusCode::BAD_REQUEST,
                crate::refusal::Refusal::malformed("the report", error),
            );
        }
    };
    drop(body);
    repairs::controllers::record(db, cluster.key, report, now_ms()).await.map_err(failed)?;
    let started = Instant::now();
    loop {
        let commands =
            repairs::commands::unanswered(db, cluster.key, now_ms()).await.map_err(failed)?;
        if !commands.is_empty() || started.elapsed() >= LONG_POLL || gateway.stopping.is_cancelled()
        {
            return Ok(Json(Reply { commands }));
        }
        tokio::time::sleep(POLL).await;
    }
}
