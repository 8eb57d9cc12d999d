//! The ingest ports. Both serve HTTP/1.1 and HTTP/2, and gRPC is a set of routes like the others.

mod checks;
mod connection;
mod lines;
mod proxy_protocol;
mod push;
mod remediation;
mod reply;
mod tls;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
pub use connection::serve;
pub use lines::Lines;
use model::Signal::{self, Logs, Metrics, Traces};
use model::agent::{NODE_HEADER, REQUEST_HEADER};
pub use push::Push;
pub use tls::{Tls, TlsError};

use crate::batch::Accepted;
use crate::{Gateway, lock};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    RemoteWrite,
    ImportJson,
    ImportText,
    Otlp(Signal),
    Grpc(Signal),
    Loki,
}

impl Protocol {
    pub fn is_import(self) -> bool {
        matches!(self, Self::ImportJson | Self::ImportText)
    }

    pub fn signal(self) -> Signal {
        match self {
            Self::RemoteWrite | Self::ImportJson | Self::ImportText => Metrics,
            Self::Otlp(signal) | Self::Grpc(signal) => signal,
            Self::Loki => Logs,
        }
    }
}

/// The other end of the connection, or the address in its PROXY header.
#[derive(Clone, Copy)]
struct Peer(IpAddr);

/// Tells the connection that a request has begun, or that a long one still makes progress.
#[derive(Clone)]
struct Activity(Arc<tokio::sync::Notify>);

/// Shippers keep the paths of the backends that they were set up for. An account number in a path names nothing here.
fn paths() -> Vec<(String, Protocol)> {
    let mut paths = Vec::new();
    for prefix in ["", "/prometheus", "/insert/{account}/prometheus"] {
        paths.extend(
            ["write", "push"]
                .map(|verb| (format!("{prefix}/api/v1/{verb}"), Protocol::RemoteWrite)),
        );
        paths.push((format!("{prefix}/api/v1/import"), Protocol::ImportJson));
        paths.push((format!("{prefix}/api/v1/import/prometheus"), Protocol::ImportText));
    }
    paths.push(("/insert/{account}/prometheus".into(), Protocol::RemoteWrite));
    for prefix in [
        "",
        "/otlp",
        "/api/v1/otlp",
        "/opentelemetry",
        "/insert/opentelemetry",
        "/insert/{account}/opentelemetry",
    ] {
        paths.extend(
            [Logs, Metrics, Traces]
                .map(|signal| (format!("{prefix}/v1/{signal}"), Protocol::Otlp(signal))),
        );
    }
    paths.extend(
        ["", "/insert"].map(|prefix| (format!("{prefix}/loki/api/v1/push"), Protocol::Loki)),
    );
    for (service, signal) in [
        ("logs.v1.LogsService", Logs),
        ("metrics.v1.MetricsService", Metrics),
        ("trace.v1.TraceService", Traces),
    ] {
        paths.push((
            format!("/opentelemetry.proto.collector.{service}/Export"),
            Protocol::Grpc(signal),
        ));
    }
    paths
}

fn router(gateway: Arc<Gateway>) -> Router {
    let mut router = Router::new();
    for (path, protocol) in paths() {
        let handler = async move |State(gateway): State<Arc<Gateway>>,
                                  Extension(Peer(peer)),
                                  request: Request| {
            answer(&gateway, peer, Push::new(protocol, request)).await
        };
        router = router.route(&path, post(handler));
    }
    let hint = "no such path: push to /api/v1/write, /api/v1/import, /v1/logs, /v1/metrics, /v1/traces or /loki/api/v1/push\n";
    let native =
        "the native format is not supported: give vmctl --vm-native-disable-binary-protocol\n";
    router
        .route("/api/v1/import/native", post(async move || (StatusCode::BAD_REQUEST, native)))
        .route("/health", get(async || "OK"))
        .route("/preflight", get(checks::preflight))
        .route("/verify", get(checks::verify).post(checks::verify))
        .route(::remediation::sync::PATH, post(remediation::sync))
        .route("/healthz", get(async || "ok\n"))
        .fallback(async move || (StatusCode::NOT_FOUND, hint))
        .with_state(gateway)
}

async fn answer(gateway: &Gateway, peer: IpAddr, mut push: Push) -> Response {
    let outcome = gateway.ingest(peer, &mut push).await;
    let requests =
        outcome.as_ref().map(|accepted| requests_for(gateway, &push, accepted)).unwrap_or_default();
    let mut response = reply::to(&push, outcome);
    for request in requests {
        response.headers_mut().append(REQUEST_HEADER, request);
    }
    push.discard_rest();
    response
}

/// What is asked of the agent that sent the push, if one did.
fn requests_for(gateway: &Gateway, push: &Push, accepted: &Accepted) -> Vec<HeaderValue> {
    let Some(node) = push.head.headers.get(NODE_HEADER) else { return Vec::new() };
    let is_its_cluster = |cluster| accepted.records.keys().any(|(own, _)| *own == cluster);
    let pending = lock(&gateway.agent_requests);
    let own = pending.iter().filter(|one| *node == one.node && is_its_cluster(one.cluster));
    own.filter_map(|one| one.request.parse().ok()).collect()
}
