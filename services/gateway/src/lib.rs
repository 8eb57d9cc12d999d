//! Admits, decodes and tags what clusters push, and answers once it is durable on the bus.
//!
//! A request passes through `server` (connections, bodies, replies), `admission` (whose it is), `decode` (one module
//! for each protocol) and `batch` (checks, stamps, bus messages). `pipeline` joins them, and
//! `import` feeds it a long body in pieces.

mod admission;
mod background;
mod batch;
mod compression;
mod decode;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod health;
mod import;
mod limits;
mod memory;
mod pipeline;
mod protobuf;
mod refusal;
mod replicas;
mod series_cache;
mod server;
mod stats;
mod tagger;
mod tenant_quotas;
#[cfg(test)]
mod tests;

/// Remote-write's and Loki's messages, from `proto/ingest`.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/ingest.rs"));
}

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use admission::Proxies;
pub use axum::http::HeaderName;
use bus::Bus;
use model::ClusterKey;
pub use server::{Tls, TlsError};
use tasks::watchdog::watch;
use tenants::Tenants;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub struct Settings {
    pub tls: Option<Tls>,
    pub proxies: Proxies,
    /// For all requests in flight together.
    pub memory_bytes: usize,
}

pub struct Gateway {
    tenants: Tenants,
    bus: Bus,
    settings: Settings,
    allowlist: admission::Allowlist,
    unlisted: admission::UnlistedSenders,
    stats: stats::IngestStats,
    caches: Mutex<HashMap<ClusterKey, Arc<series_cache::SeriesCache>>>,
    memory: Arc<memory::Budget>,
    tenant_quotas: tenant_quotas::TenantQuotas,
    agent_requests: Mutex<Vec<ingest_status::agent_requests::PendingRequest>>,
    /// Each open call of a cluster's controller holds a clone.
    controller_calls: Mutex<HashMap<ClusterKey, Arc<()>>>,
    stopping: CancellationToken,
}

impl Gateway {
    pub fn new(tenants: Tenants, bus: Bus, settings: Settings) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            tenants,
            bus,
            allowlist: Default::default(),
            unlisted: Default::default(),
            stats: Default::default(),
            caches: Default::default(),
            agent_requests: Default::default(),
            controller_calls: Default::default(),
            stopping: CancellationToken::new(),
            memory: memory::Budget::new(settings.memory_bytes),
            tenant_quotas: tenant_quotas::TenantQuotas::new(cores),
            settings,
        })
    }

    /// Serves every protocol on both listeners until `stop`, then finishes the requests in flight.
    pub async fn serve(self: Arc<Self>, listeners: [TcpListener; 2], stop: CancellationToken) {
        tokio::join!(
            async {
                tokio::select! {
                    () = server::serve(&self, listeners, &stop) => {}
                    () = watch("allowlist", self.allowlist.follow(&self.tenants)) => {}
                    () = self.follow_partitions() => {}
                }
            },
            watch("gateway's reports", self.keep_up(&stop)),
            async {
                stop.cancelled().await;
                self.stopping.cancel();
            },
        );
        self.report().await;
        self.tenant_quotas.exchange(&self.tenants).await;
    }
}

/// Every lock here guards counts or a cache, which stay usable after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
