//! What a cluster's installer asks: whether we would take its data, and whether that arrives. The answers are
//! `name=value` lines for a shell script. A stranger's is the same whether or not the cluster exists.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Extension, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use faults::coverage::Coverage;
use ingest_status::IngestStatus;
use model::time::{MINUTE_MS, SECOND_MS, now_ms};
use model::{Cluster, ClusterState, Scope};

use super::Peer;
use crate::Gateway;
use crate::pipeline::bearer_token;
use crate::refusal::{Refusal, RefusalReason};

const RECENT_MS: i64 = 10 * MINUTE_MS;
/// These keep the answer within the 4 KiB of a pod's termination message.
const NAMES_BYTES: usize = 200;
const REFUSALS: usize = 4;
const FORM_BYTES: usize = 1 << 20;
const FORM_NODES: usize = 20_000;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);

type CheckResponse<T = String> = Result<T, (StatusCode, &'static str)>;

const UNAVAILABLE: (StatusCode, &str) =
    (StatusCode::SERVICE_UNAVAILABLE, "the service is starting or its database is down: retry\n");

pub(super) async fn preflight(
    State(gateway): State<Arc<Gateway>>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
) -> CheckResponse {
    Ok(ClusterCheck::of(&gateway, peer, &request.into_parts().0).await?.lines())
}

pub(super) async fn verify(
    State(gateway): State<Arc<Gateway>>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
) -> CheckResponse {
    let (head, body) = request.into_parts();
    let standing = ClusterCheck::of(&gateway, peer, &head).await?;
    let Some(cluster) = &standing.proven else { return Ok(standing.lines()) };
    let form = tokio::time::timeout(FORM_TIMEOUT, axum::body::to_bytes(body, FORM_BYTES))
        .await
        .ok()
        .and_then(Result::ok);
    let form = form.ok_or((
        StatusCode::BAD_REQUEST,
        "the list of nodes must be under 1 MiB, and arrive in 10 s\n",
    ))?;
    let listed = Vec::from_iter(
        form_urlencoded::parse(&form)
            .filter(|(name, _)| name == "node")
            .map(|(_, node)| node.into_owned()),
    );
    if listed.len() > FORM_NODES {
        return Err((StatusCode::BAD_REQUEST, "name at most 20,000 nodes\n"));
    }
    // The customer's own view, which leaves out other senders' addresses and claims.
    let scope = Scope::Customer(cluster.customer.id.clone());
    let (db, now_ms) = (gateway.tenants.db(), now_ms());
    let lines = async {
        let status = ingest_status::of_cluster(db, &scope, cluster).await?;
        let coverage = incidents::inventory::coverage(db, cluster, listed, now_ms).await?;
        let fleet = gateway.tenants.fleet().await?;
        let pages =
            match alerts::why_not_paged(db, &fleet, cluster, &coverage.gpu_nodes, now_ms).await? {
                None => "pages=true\n".to_owned(),
                Some(cause) => {
                    format!("pages=false\npages_message={}\n", cause.replace(char::is_control, " "))
                }
            };
        db::Result::Ok(standing.lines() + &arrivals(&status, now_ms) + &sources(&coverage) + &pages)
    };
    lines.await.map_err(|error| {
        tracing::warn!(%error, "cannot read a cluster's status");
        UNAVAILABLE
    })
}

struct ClusterCheck {
    address: IpAddr,
    allowlisted: bool,
    objection: Option<Refusal>,
    /// The cluster, if the asker has shown itself to be it.
    proven: Option<Arc<Cluster>>,
}

impl ClusterCheck {
    async fn of(gateway: &Gateway, peer: IpAddr, head: &Parts) -> CheckResponse<Self> {
        let (_, id) = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .find(|(name, id)| name == "cluster" && !id.is_empty())
            .ok_or((StatusCode::BAD_REQUEST, "name the cluster: ?cluster=ID\n"))?;
        let fleet = gateway.allowlist.current().await.ok_or(UNAVAILABLE)?;
        let unlisted = |address, refusal| Self {
            address,
            allowlisted: false,
            objection: Some(refusal),
            proven: None,
        };
        let address = match gateway.settings.proxies.sender(peer, &head.headers) {
            Ok(address) => address,
            Err(refusal) => return Ok(unlisted(peer.to_canonical(), refusal)),
        };
        let Some(cluster) = fleet.cluster(&id).filter(|cluster| cluster.allows(address)) else {
            let message = format!(
                "the address {address} is not on this cluster's allowlist: ask the operators to allow it"
            );
            return Ok(unlisted(address, Refusal::new(RefusalReason::UnlistedAddress, message)));
        };
        let token_is_its_own = bearer_token(&head.headers).map(|jwt| {
            let holder = gateway
                .tenants
                .ingest_token_id(&jwt)
                .ok()
                .and_then(|id| fleet.by_ingest_token(&id));
            holder.is_some_and(|holder| holder.key == cluster.key)
        });
        let objection = objection(cluster, token_is_its_own);
        let is_proven =
            objection.as_ref().is_none_or(|refusal| refusal.reason == RefusalReason::Paused);
        Ok(Self {
            address,
            allowlisted: true,
            objection,
            proven: is_proven.then(|| cluster.clone()),
        })
    }

    fn lines(&self) -> String {
        let status = match &self.objection {
            None => "ok".to_owned(),
            Some(Refusal { reason, message }) => format!("{reason}\nmessage={message}"),
        };
        format!("address={}\nallowlisted={}\nstatus={status}\n", self.address, self.allowlisted)
    }
}

fn objection(cluster: &Cluster, token_is_its_own: Option<bool>) -> Option<Refusal> {
    let (reason, message) = match (cluster.spec.state, token_is_its_own) {
        (ClusterState::Retired, _) => {
            (RefusalReason::Retired, "the cluster is retired: remove its shippers")
        }
        (_, Some(false)) => (
            RefusalReason::InvalidToken,
            "the token is revoked, expired or not this cluster's: ask the operators for a new one",
        ),
        (_, None) if cluster.spec.require_token => {
            (RefusalReason::TokenRequired, "the cluster requires a token")
        }
        (ClusterState::Paused, _) => (
            RefusalReason::Paused,
            "the cluster is paused: shippers keep their data until it resumes",
        ),
        (ClusterState::Live | ClusterState::Observing, _) => return None,
    };
    Some(Refusal::new(reason, message))
}

fn sources(coverage: &Coverage) -> String {
    let mut lines = format!("agents={}\n", coverage.agents);
    for (source, check) in coverage.checks.iter().filter_map(|check| Some((check.source?, check))) {
        lines += &format!("{source}={}/{}\n", check.covered, check.expected);
        let Some(fix) = check.fix else { continue };
        let mut names = check.missing_nodes.join(",").replace(char::is_control, " ");
        if names.len() > NAMES_BYTES
            || check.missing_nodes.len() + check.covered < check.expected && check.covered > 0
        {
            names.truncate(names.floor_char_boundary(NAMES_BYTES));
            names += "...";
        }
        lines += &format!("{source}_missing={names}\n{source}_fix={fix}\n");
    }
    lines
}

fn arrivals(status: &IngestStatus, now_ms: i64) -> String {
    let ages = status.accepted.iter().map(|(signal, acceptance)| match acceptance {
        Some(last) => {
            format!("{signal}_age_seconds={}\n", (now_ms - last.last_at.0).max(0) / SECOND_MS)
        }
        None => format!("{signal}_age_seconds=never\n"),
    });
    let recent = status.refusals.iter().filter(|refusal| now_ms - refusal.last_at.0 < RECENT_MS);
    let remedies: BTreeMap<_, _> =
        recent.map(|refusal| (refusal.reason, &refusal.remedy)).collect();
    ages.chain(
        remedies
            .iter()
            .take(REFUSALS)
            .map(|(reason, remedy)| format!("refused_{reason}={remedy}\n")),
    )
    .collect()
}
