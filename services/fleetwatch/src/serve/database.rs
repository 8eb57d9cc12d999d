//! Opens the control database, which every role needs. While PostgreSQL is out of reach, the process waits.

use std::time::Duration;

use anyhow::{Result, bail};
use axum::http::StatusCode;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use tenants::Tenants;
use tokio::net::TcpListener;

use super::Settings;
use crate::data_dir::ServerLock;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Answers probes on `listener` meanwhile, and gives it back.
pub async fn open(
    settings: &Settings,
    lock: Option<&ServerLock>,
    listener: TcpListener,
    own_metrics: &PrometheusHandle,
) -> Result<(Tenants, TcpListener)> {
    let (listener, own_metrics) = (listener.into_std()?, own_metrics.clone());
    let probes = axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(async move || own_metrics.render()))
        .fallback(async || (StatusCode::SERVICE_UNAVAILABLE, "waiting for the control database\n"))
        // Or a client that came early would get these answers for as long as its connection lasts.
        .layer(axum::middleware::map_response(async |reply: axum::response::Response| {
            ([("connection", "close")], reply)
        }));
    let probes = axum::serve(TcpListener::from_std(listener.try_clone()?)?, probes);
    tokio::select! {
        tenants = wait_for(settings, lock) => Ok((tenants?, TcpListener::from_std(listener)?)),
        outcome = probes.into_future() => bail!("cannot answer probes: {outcome:?}"),
    }
}

async fn wait_for(settings: &Settings, lock: Option<&ServerLock>) -> Result<Tenants> {
    loop {
        match load(settings, lock).await {
            Err(error) if error.downcast_ref().is_some_and(db::Error::is_outage) => {
                metrics::counter!("fleetwatch_work_failures_total", "work" => "start").increment(1);
                tracing::warn!(
                    error = crate::output::error_chain(&error),
                    "waiting for the control database"
                );
                tokio::time::sleep(RETRY_DELAY).await;
            }
            outcome => return outcome,
        }
    }
}

async fn load(settings: &Settings, lock: Option<&ServerLock>) -> Result<Tenants> {
    let mut db = settings.stores.db().await?;
    if let Some(lock) = lock {
        db = db.named(&lock.instance);
    }
    crate::stores::ensure_whole(&db).await?;
    Ok(Tenants::load(&db).await?)
}
