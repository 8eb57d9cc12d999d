//! Runs the real binary and its peers for tests and benchmarks. Everything here panics on failure.

#![allow(clippy::unwrap_used)]

mod broker;
mod builder;
mod client;
mod gpu_node;
mod kubernetes;
mod process;
mod process_id;
mod proxy;
mod replicas;
mod server;
mod shard;
mod stores;
mod tls;
mod tmpfs;
mod webhook;

use std::time::{Duration, Instant};

pub use broker::Broker;
pub use builder::{Replica, ServerBuilder, built_program};
pub use client::{ApiClient, Reply, http_client};
pub use fixtures::{PgBouncer, Postgres, free_port, shared, tools};
pub use gpu_node::GpuNode;
pub use kubernetes::Kubernetes;
pub use process::{Process, output_of};
pub use process_id::ProcessId;
pub use proxy::Proxy;
pub use replicas::Replicas;
pub use server::Server;
pub use shard::Shard;
pub use stores::{Stores, Topology};
pub use tls::Certificate;
pub use tmpfs::Tmpfs;
pub use webhook::{Received, Webhook};

/// Long enough for a loaded machine. Nothing waits for it unless it fails.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Polls until `probe` gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(started.elapsed() < TIMEOUT, "gave up waiting for {what}");
        tokio::time::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(25), Duration::from_millis(500)),
        )
        .await;
    }
}

/// Polls until `probe` holds.
pub async fn until(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    eventually(what, async || probe().await.then_some(())).await;
}
