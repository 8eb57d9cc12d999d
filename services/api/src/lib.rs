//! The REST API and the routes that Grafana calls.
//!
//! A handler that takes no `Viewer`, `Staff`, `Operator`, `Admin` or `QueryContext` is open to anyone. The black-box isolation test
//! walks the OpenAPI document to hold every route to that, so routes are registered only through `routes!`.

mod auth;
mod error;
mod etag;
mod extract;
mod known_parameters;
mod params;
mod period;
mod plain_errors;
mod query_context;
mod query_log;
mod routes;
pub mod sso;

use std::sync::Arc;
use std::time::{Duration, Instant};

use error::{ApiError, Result};
use metrics_exporter_prometheus::PrometheusHandle;
use model::{Caller, Cluster, ClusterId, ClusterSet, CustomerId, Scope};
pub use query_context::QueryGate;
use tenants::Tenants;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// The bodies that no other crate defines, for clients.
pub mod types {
    pub use crate::routes::alerting::routing::{RouteTest, RouteTestResult};
    pub use crate::routes::alerting::rule_files::{
        RuleFileText, RuleFileView, RuleFileWithText, RuleFiles,
    };
    pub use crate::routes::alertmanager::silences::UUID_PREFIX;
    pub use crate::routes::bus::{DeadLetter, Replay};
    pub use crate::routes::session::SignInLink;
}

/// What handlers work with.
pub struct Api {
    pub db: db::Db,
    pub tenants: Tenants,
    pub queries: QueryGate,
    pub bus: Option<bus::Bus>,
    pub own_metrics: Option<PrometheusHandle>,
    pub started: Instant,
    /// A query that takes this long is logged.
    pub slow_query: Duration,
    /// Where the receivers that customers manage may be.
    pub customer_receivers: alert_routing::AllowedAddresses,
    /// Every request is this caller's, in a command that has the stores and so needs no token.
    pub local_caller: Option<Caller>,
    /// Without a trailing slash.
    pub external_url: String,
    /// Where customers' shippers reach the gateways.
    pub ingest_url: Option<install_bundle::IngestUrl>,
    pub images: install_bundle::Images,
    pub sso: Option<sso::Provider>,
    /// Answers the paths that are not the API's.
    pub console: axum::Router,
    /// What our other processes call. It checks their signatures itself.
    pub internal: axum::Router,
    /// Cancelled when shutdown begins.
    pub stopping: CancellationToken,
    /// For a process without the `api` role, which still answers probes and scrapes.
    pub health_only: bool,
}

type State = axum::extract::State<Arc<Api>>;

impl Api {
    /// The routes for a command to call in its own process. Those that read telemetry or the bus need them given.
    pub fn local(
        tenants: Tenants,
        caller: Caller,
        external_url: String,
        querier: Option<query::Querier>,
        bus: Option<bus::Bus>,
    ) -> axum::Router {
        let api = Self {
            db: tenants.db().clone(),
            tenants,
            queries: QueryGate::new(querier),
            bus,
            own_metrics: None,
            started: Instant::now(),
            slow_query: Duration::MAX,
            customer_receivers: Default::default(),
            local_caller: Some(caller),
            external_url,
            ingest_url: None,
            images: Default::default(),
            sso: None,
            console: Default::default(),
            internal: Default::default(),
            stopping: CancellationToken::new(),
            health_only: false,
        };
        routes::router(&api).with_state(Arc::new(api))
    }

    /// Another customer reads as one that does not exist.
    async fn customer(&self, scope: &Scope, id: &CustomerId) -> Result<model::Customer> {
        let found =
            self.tenants.fleet().await?.customer(id).filter(|_| scope.includes(id)).cloned();
        found.ok_or_else(|| ApiError::not_found(format!("customer {id} does not exist")))
    }

    async fn check_customer(&self, scope: &Scope, id: Option<&CustomerId>) -> Result<()> {
        let Some(id) = id else { return Ok(()) };
        self.customer(scope, id).await.map(drop)
    }

    /// Serves until `stop`, then finishes the requests in flight.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: CancellationToken,
    ) -> std::io::Result<()> {
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let api = Arc::new(self);
        let router = routes::router(&api).with_state(api.clone()).merge(api.internal.clone());
        let serve =
            axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::join!(serve.into_future(), api.sync_usage(&stop)).0
    }

    /// The clusters within `scope`, or only the one named. Another customer's reads as one that does not exist.
    async fn clusters(&self, scope: &Scope, only: Option<&ClusterId>) -> Result<ClusterSet> {
        let clusters = self.tenants.fleet().await?.within(scope);
        let Some(id) = only else { return Ok(clusters) };
        clusters.get(id).ok_or_else(|| no_cluster(id))?;
        Ok(clusters.filter(|cluster| cluster.id() == id))
    }

    async fn cluster(&self, scope: &Scope, id: &ClusterId) -> Result<Arc<Cluster>> {
        self.clusters(scope, None).await?.get(id).cloned().ok_or_else(|| no_cluster(id))
    }
}

fn no_cluster(id: &ClusterId) -> ApiError {
    ApiError::not_found(format!("cluster {id} does not exist"))
}
