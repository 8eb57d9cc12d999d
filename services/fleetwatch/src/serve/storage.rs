//! Opens the telemetry store: a ClickHouse server, or the embedded one.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use embedded_clickhouse::EmbeddedClickHouse;
use telemetry_store::Store;

use super::tasks::{Stage, Tasks};
use crate::data_dir::DataDir;

/// Faults must page while a ClickHouse server is down, so the start does not wait longer for one.
const SERVER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Stores")]
pub struct StorageArgs {
    /// http://user:password@host:8123/database [default: an embedded ClickHouse in the data directory]
    #[arg(long, env = "FLEETWATCH_CLICKHOUSE_URL", hide_env_values = true, value_name = "URL")]
    clickhouse_url: Option<String>,

    /// A writer's memory for recent samples; 0 keeps only those that wait for a flush
    #[arg(long, env = "FLEETWATCH_RECENT_MAX_BYTES", default_value_t = 1 << 30, value_name = "BYTES")]
    pub recent_max_bytes: usize,
}

impl StorageArgs {
    pub fn is_embedded(&self) -> bool {
        self.clickhouse_url.is_none()
    }

    pub async fn open(&self, data_dir: &Path, is_needed: bool, tasks: &mut Tasks) -> Result<Store> {
        match &self.clickhouse_url {
            Some(url) => open_server(url, is_needed).await.context("cannot use --clickhouse-url"),
            None => self.open_embedded(&DataDir::create(data_dir)?, tasks).await,
        }
    }

    async fn open_embedded(&self, data_dir: &DataDir, tasks: &mut Tasks) -> Result<Store> {
        let engine = EmbeddedClickHouse::start(data_dir.path()).await?;
        let store = Store::connect(engine.url())?;
        tasks.spawn(Stage::Store, "embedded ClickHouse", |stop| async move {
            stop.cancelled().await;
            engine.stop().await;
            Ok::<_, Infallible>(())
        });
        store.migrate().await?;
        Ok(store)
    }
}

/// The writers create the tables. A process that does not need the store goes on whatever is wrong with it.
async fn open_server(url: &str, is_needed: bool) -> Result<Store, telemetry_store::Error> {
    let store = Store::connect(url)?;
    if is_needed && let Ok(Err(error)) = tokio::time::timeout(SERVER_TIMEOUT, store.check()).await {
        if error.is_misconfiguration() {
            return Err(error);
        }
        tracing::warn!(%error, "ClickHouse is not ready; telemetry waits on the bus until it is");
    }
    Ok(store)
}
