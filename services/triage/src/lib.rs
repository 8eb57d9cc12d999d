//! Reads fault signals and keeps incidents. It needs only the bus and the control database.

mod cluster;
mod reader;
mod watch;

use std::convert::Infallible;

use bus::{Bus, BusError, Topic};
use tasks::watchdog;
use tenants::Tenants;
use tokio_util::sync::CancellationToken;

/// The name under which its replicas share the partitions.
pub const LEASES: &str = "triage";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Bus(#[from] BusError),
    #[error(transparent)]
    Db(#[from] db::Error),
}

/// Runs until `stop`. After a failure, a shard starts again from what was last saved.
pub async fn run(bus: Bus, tenants: Tenants, stop: CancellationToken) -> Result<(), Infallible> {
    let (bus, tenants) = (&bus, &tenants);
    let read = |partitions, stop| {
        let read = move |shard| {
            watchdog::watch("triage", reader::run(bus.clone(), partitions, tenants.clone(), shard))
        };
        tenants.db().run_shards(LEASES, partitions, stop, read)
    };
    let watch = |shard| watchdog::watch("fleet-watch", watch::run(tenants.clone(), shard));
    tokio::join!(
        bus.with_partitions(Topic::Signals, &stop, read),
        tenants.db().run_shards("fleet-watch", 1, stop.clone(), watch),
    );
    Ok(())
}
