//! The only way for a handler to read telemetry. Taking a [`QueryContext`] authenticates the caller, counts the query
//! against `queries_per_minute`, and gives a querier with the customer's limits. Staff spend nobody's allowance.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use job_analysis::JobAnalyzer;
use model::time::now_ms;
use model::{ClusterId, ClusterSet, CustomerId, Rate, Scope};
use query::Querier;
use quotas::Meter;
use quotas::usage::Counts;
use tokio_util::sync::CancellationToken;

use crate::auth::Viewer;
use crate::error::{ApiError, Result};
use crate::query_log::QueryLog;
use crate::{Api, no_cluster};

const SYNC_INTERVAL: Duration = Duration::from_secs(1);

/// Holds the querier where no handler can reach it.
pub struct QueryGate {
    querier: Option<Querier>,
    meter: Meter,
}

impl QueryGate {
    fn querier(&self) -> Result<&Querier> {
        self.querier.as_ref().ok_or_else(|| {
            ApiError::unavailable("the telemetry store", "this command has not opened it")
        })
    }

    pub(crate) fn store(&self) -> Result<&telemetry_store::Store> {
        Ok(&self.querier()?.store)
    }

    pub fn new(querier: Option<Querier>) -> Self {
        Self { querier, meter: Meter::default() }
    }
}

pub(crate) struct QueryContext {
    /// All that the caller may read.
    pub clusters: ClusterSet,
    pub querier: Querier,
    api: Arc<Api>,
}

impl FromRequestParts<Arc<Api>> for QueryContext {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        QueryLog::of(&request.extensions).note(|record| record.is_query = true);
        let context = Self::authenticate(request, api).await?;
        if let Some(customer) = context.scope().customer() {
            context.charge(customer).await?;
        }
        Ok(context)
    }
}

impl QueryContext {
    async fn authenticate(request: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let Viewer(caller) = Viewer::from_request_parts(request, api).await?;
        let clusters = api.clusters(&caller.scope, None).await?;
        Ok(Self { querier: api.queries.querier()?.of(&clusters), clusters, api: api.clone() })
    }

    async fn charge(&self, id: &CustomerId) -> Result<()> {
        let meter = &self.api.queries.meter;
        if let Some(customer) = self.api.tenants.fleet().await?.customer(id) {
            let spent = meter.spend(customer, &[(Rate::Queries, 1)], now_ms());
            spent.map_err(|throttled| ApiError::new(StatusCode::TOO_MANY_REQUESTS, throttled))?;
            meter.count(id, &Counts { queries: 1, ..Counts::default() }, now_ms());
        }
        Ok(())
    }

    /// For a query that lasts: checks the token and reads the limits again, without a second charge.
    pub async fn refresh(&mut self, request: &mut Parts) -> Result<()> {
        *self = Self::authenticate(request, &self.api).await?;
        Ok(())
    }

    pub fn scope(&self) -> &Scope {
        self.clusters.scope()
    }

    /// The caller's clusters, or only the one named.
    pub fn select(&self, only: Option<&ClusterId>) -> Result<ClusterSet> {
        let Some(id) = only else { return Ok(self.clusters.clone()) };
        self.clusters.get(id).ok_or_else(|| no_cluster(id))?;
        Ok(self.clusters.filter(|cluster| cluster.id() == id))
    }

    pub fn analyzer(&self) -> JobAnalyzer {
        JobAnalyzer::new(self.api.tenants.clone(), self.querier.clone())
    }

    /// Reads LogQL or TraceQL, away from the threads that serve requests.
    pub async fn parse<T: Send + 'static>(
        &self,
        text: &str,
        parse: fn(&str) -> std::result::Result<T, logql::ParseError>,
    ) -> Result<T> {
        let text = text.to_owned();
        Ok(self.querier.parse(self.scope(), move || parse(&text)).await??)
    }
}

impl Api {
    /// Exchanges counts with the other replicas until `stop`, and once more after it.
    pub(crate) async fn sync_usage(&self, stop: &CancellationToken) {
        let mut running = !self.health_only;
        while running {
            running = stop.run_until_cancelled(tokio::time::sleep(SYNC_INTERVAL)).await.is_some();
            if let Err(error) = self.queries.meter.exchange(&self.tenants, now_ms()).await {
                tracing::warn!(%error, "cannot record usage");
            }
        }
    }
}
