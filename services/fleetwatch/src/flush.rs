//! Gets what the writers' heads and the bus still hold into ClickHouse, for a command that reads it there.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use db::Db;
use heads::{LocalHeads, directory};
use telemetry_store::Store;
use writer::Writer;

use crate::stores::TelemetryArgs;

const TIMEOUT: Duration = Duration::from_secs(120);
/// A command's own writer keeps no more than it must flush.
const HEAD_BYTES: usize = 256 << 20;
const NO_WRITER: &str = "no writer is running: start one, or give this command the server's --kafka-brokers and --kafka-prefix, or its --data-dir";

/// Asks the writers, or does their work if none runs. `is_alone` says that none can be running.
pub async fn all(args: &TelemetryArgs, store: &Store, is_alone: bool) -> Result<()> {
    let db = args.stores.existing_db().await?;
    if !is_alone && ask_writers(&db).await? {
        return Ok(());
    }
    let recorded = directory::recorded_bus(&db).await?;
    // A control database in the data directory belongs with the bus beside it.
    let is_own = recorded.is_none() && args.stores.database_url.is_none() && args.bus.is_embedded();
    if args.bus.is_embedded() && !args.stores.data_dir.join("bus.db").exists() {
        ensure!(is_own, NO_WRITER);
        return Ok(());
    }
    let bus = args.bus.open(&args.stores.data_dir).await?;
    // Another installation's bus would seem empty, or have its clusters' keys taken for ours.
    match (recorded, bus.name().await?) {
        (Some(recorded), name) if recorded != name => {
            bail!("{NO_WRITER}. The servers use {recorded}, and not {name}")
        }
        (None, _) if !is_own => {
            bail!("no writer of this release has run on this control database: start one")
        }
        _ => {}
    }
    if !bus.is_known_empty(bus::Topic::Telemetry) {
        store.migrate().await?;
        Writer::new(&bus, store.clone(), db, LocalHeads::new(String::new()), HEAD_BYTES)
            .drain()
            .await?;
    }
    Ok(())
}

/// Returns true once they have flushed, or false if none is running.
pub async fn ask_writers(db: &Db) -> Result<bool> {
    let (request, started) = (directory::request_flush(db).await?, Instant::now());
    while db.has_replicas(writer::LEASES).await? {
        if directory::is_flushed(db, request).await? {
            return Ok(true);
        }
        ensure!(
            started.elapsed() < TIMEOUT,
            "the writers have not flushed within {TIMEOUT:?}: ClickHouse may be down, or they have a backlog; see their logs"
        );
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(false)
}
