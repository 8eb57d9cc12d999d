//! Counts customers' queries, and holds them to `queries_per_minute`. Staff and rules spend nobody's allowance.

use std::time::Duration;

use axum::http::StatusCode;
use axum::http::request::Parts;
use control::usage::Counts;
use model::time::now_ms;
use model::{Caller, Rate};
use tokio_util::sync::CancellationToken;

use crate::Api;
use crate::error::{ApiError, Result};

const EXCHANGE_EVERY: Duration = Duration::from_secs(1);

/// The routes that read telemetry. A customer over its limit still sees its incidents, alerts and usage.
const QUERY_PATHS: [&str; 7] = [
    "/prometheus/",
    "/loki/",
    "/tempo/",
    "/api/logs",
    "/api/events",
    "/api/jobs",
    "/api/customers/",
];

fn is_query(path: &str) -> bool {
    QUERY_PATHS.iter().any(|start| path.starts_with(start))
        || (path.starts_with("/api/incidents/") && path.ends_with("/jobs"))
}

/// A live tail checks its token at each read, and is one query.
#[derive(Clone)]
struct Charged;

impl Api {
    pub(crate) async fn charge(&self, caller: &Caller, request: &mut Parts) -> Result<()> {
        let Some(id) = caller.scope.customer() else { return Ok(()) };
        if !is_query(request.uri.path()) || request.extensions.insert(Charged).is_some() {
            return Ok(());
        }
        if let Some(customer) = self.control.fleet().await?.customer(id) {
            let spent = self.meter.spend(customer, &[(Rate::Queries, 1)], now_ms());
            spent.map_err(|throttled| ApiError::new(StatusCode::TOO_MANY_REQUESTS, throttled))?;
            self.meter.count(id, &Counts { queries: 1, ..Counts::default() }, now_ms());
        }
        Ok(())
    }

    /// Until `stop`, and once more after it.
    pub(crate) async fn share_usage(&self, stop: &CancellationToken) {
        let mut running = !self.health_only;
        while running {
            running = stop.run_until_cancelled(tokio::time::sleep(EXCHANGE_EVERY)).await.is_some();
            if let Err(error) = self.meter.exchange(&self.control, now_ms()).await {
                tracing::warn!(%error, "cannot record usage");
            }
        }
    }
}
