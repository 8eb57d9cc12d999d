//! What waits between the gateways and the store.

use std::time::Duration;

use axum::http::StatusCode;
use model::time::Time;
use model::{ClusterId, Page};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::auth::{Admin, Staff};
use crate::error::{ApiError, Result};
use crate::extract::Json;
use crate::{Api, State};

const MAX_LISTED: usize = 10_000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(flush))
        .routes(routes!(list_dead_letters))
        .routes(routes!(replay_dead_letters))
}

impl Api {
    /// Whether ClickHouse has come to hold all that had been acknowledged. A command has seen to that by itself.
    pub(super) async fn flush(&self, timeout: Duration) -> Result<bool> {
        if self.local_caller.is_some() {
            return Ok(true);
        }
        let flushed = tokio::time::timeout(timeout, heads::directory::flush(&self.db)).await;
        Ok(flushed.ok().transpose()?.is_some())
    }

    fn bus(&self) -> Result<&bus::Bus> {
        self.bus
            .as_ref()
            .ok_or_else(|| ApiError::unavailable("the bus", "this command has not opened it"))
    }
}

fn bus_failed(cause: bus::BusError) -> ApiError {
    ApiError::unavailable("the bus", cause)
}

/// Waits until ClickHouse has all telemetry that has been acknowledged, for up to two minutes.
#[utoipa::path(post, path = "/api/flush", responses((status = 204), (status = 503)))]
async fn flush(api: State, _: Admin) -> Result<StatusCode> {
    let message =
        "the writers have not flushed in two minutes: they or ClickHouse may be down, or behind";
    let is_flushed = api.flush(Duration::from_secs(120)).await?;
    is_flushed
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DeadLetter {
    pub set_aside_at: Time,
    pub cluster: Option<ClusterId>,
    pub topic: String,
    pub bytes: usize,
    pub cause: String,
}

/// The first 10,000 messages that could not be processed.
#[utoipa::path(get, path = "/api/dead-letters", responses((status = 200, body = Page<DeadLetter>)))]
async fn list_dead_letters(api: State, _: Staff) -> Result<Json<Page<DeadLetter>>> {
    let (fleet, mut found) = (api.tenants.fleet().await?, Vec::new());
    let mut letters = api.bus()?.dead_letters().map_err(bus_failed)?;
    while found.len() < MAX_LISTED
        && let Some((entry, letter)) = letters.next().await.map_err(bus_failed)?
    {
        found.push(DeadLetter {
            set_aside_at: Time(entry.published_ms),
            cluster: fleet.by_key(entry.cluster).map(|cluster| cluster.id().clone()),
            topic: letter.topic,
            bytes: letter.payload.len(),
            cause: letter.cause,
        });
    }
    Ok(Json(found.into_iter().collect()))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Replay {
    pub replayed: usize,
}

/// Sends them all back to their topics. Any that fails again returns here.
#[utoipa::path(post, path = "/api/dead-letters/replay", responses((status = 200, body = Replay)))]
async fn replay_dead_letters(api: State, Admin(caller): Admin) -> Result<Json<Replay>> {
    let bus = api.bus()?;
    let replay = Replay {
        replayed: bus.dead_letters().map_err(bus_failed)?.replay().await.map_err(bus_failed)?,
    };
    bus.erase_replayed_dead_letters().await.map_err(bus_failed)?;
    let mut tx = api.db.begin().await?;
    tx.audit(&caller.name, "dead_letters.replay", "dead letters", &replay).await?;
    tx.commit().await?;
    Ok(Json(replay))
}
