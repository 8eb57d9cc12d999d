//! Reads fault signals and keeps incidents. It needs only the bus and the control database.

mod cluster;
mod reader;
mod watch;

use std::convert::Infallible;

use bus::{Bus, BusError, Topic};
use tenants::Tenants;
use tokio_util::sync::CancellationToken;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Bus(#[from] BusError),
    #[error(transparent)]
    Db(#[from] db::Error),
}

/// Runs until `stop`. After a failure, a shard starts again from what was last saved.
pub async fn run(bus: Bus, tenants: Tenants, stop: CancellationToken) -> Result<(), Infallible> {
    let partitions = bus.partitions(Topic::Signals);
    let read = |shard| reader::run(bus.clone(), tenants.clone(), shard);
    let watch = |shard| watch::run(tenants.clone(), shard);
    tokio::join!(
        tenants.db().run_shards("triage", partitions, stop.clone(), read),
        tenants.db().run_shards("fleet-watch", 1, stop.clone(), watch),
    );
    Ok(())
}
