//! The REST API and the routes that Grafana calls.
//!
//! A handler that takes no `Viewer`, `Staff`, `Operator`, `Admin` or `QueryContext` is open to anyone. The black-box isolation test
//! walks the OpenAPI document to hold every route to that, so routes are registered only through `routes!`.

mod auth;
mod error;
mod etag;
mod extract;
mod params;
mod period;
mod query_context;
mod routes;
pub mod sso;

use std::sync::Arc;

use error::{ApiError, Result};
use metrics_exporter_prometheus::PrometheusHandle;
use model::{Cluster, ClusterId, ClusterSet, Scope};
pub use query_context::QueryGate;
use tenants::Tenants;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// What handlers work with.
pub struct Api {
    pub db: db::Db,
    pub tenants: Tenants,
    pub queries: QueryGate,
    pub own_metrics: PrometheusHandle,
    /// Without a trailing slash.
    pub external_url: String,
    /// Where customers' shippers reach the gateways.
    pub ingest_url: install_bundle::IngestUrl,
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
    /// Serves until `stop`, then finishes the requests in flight.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: CancellationToken,
    ) -> std::io::Result<()> {
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let api = Arc::new(self);
        let router =
            routes::router(api.health_only).with_state(api.clone()).merge(api.internal.clone());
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
