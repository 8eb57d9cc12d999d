//! A copy of the newest samples in memory, as Prometheus keeps its head block. It spares most dashboard and rule
//! queries the milliseconds that any statement costs in ClickHouse.
//!
//! For each cluster it holds every stored sample after a horizon. That is only true while all inserts pass through
//! this process. It caches no results, and a read that it cannot answer whole goes to ClickHouse.

mod chunk;
mod cluster;
mod reload;

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use model::time::{DAY_MS, HOUR_MS, SECOND_MS, now_ms};
use model::{Matcher, RetentionDays};

use self::cluster::ClusterHead;
use crate::metrics::{ClusterSamples, Collector, Points, SeriesRef};
use crate::{Error, ReadLimits, Store};

/// Anything older may have expired on disk.
const MAX_AGE_MS: i64 = RetentionDays::CLASSES[0] as i64 * DAY_MS;

/// The last hour, and the ranges of the queries over it.
const RELOADED_MS: i64 = 2 * HOUR_MS;

pub struct HeadCache {
    budget_bytes: usize,
    /// Every later sample that is inserted is kept, until its cluster has to give way.
    first_horizon_ms: i64,
    /// No sample that was stored before this copy began is later, unless it has been read back.
    whole_after_ms: AtomicI64,
    clusters: RwLock<HashMap<u32, Arc<RwLock<ClusterHead>>>>,
}

impl Store {
    /// Keeps as many of the newest samples in memory as fit in `budget_bytes`. From now on, samples must reach the
    /// database only through the returned store and its clones.
    pub async fn with_recent_samples(self, budget_bytes: usize) -> Result<Self, Error> {
        let newest = self.read("SELECT max(time) FROM samples", &ReadLimits::default());
        let newest_ms = (i64::from(newest.fetch_one::<u32>().await?) + 1) * SECOND_MS - 1;
        let oldest_ms = now_ms() - MAX_AGE_MS;
        let head_cache = HeadCache {
            budget_bytes,
            first_horizon_ms: (newest_ms.min(now_ms()) - RELOADED_MS).max(oldest_ms),
            whole_after_ms: newest_ms.max(oldest_ms).into(),
            clusters: RwLock::default(),
        };
        Ok(Self { head_cache: Some(Arc::new(head_cache)), ..self })
    }
}

impl HeadCache {
    /// Takes what the store has accepted. Each registration has its day.
    pub fn add(&self, registered: Vec<(SeriesRef, u32)>, groups: &[Arc<ClusterSamples>]) {
        for registered in registered.chunk_by(|a, b| a.0.cluster == b.0.cluster) {
            write(&self.cluster(registered[0].0.cluster)).register_series(registered);
        }
        for group in groups {
            write(&self.cluster(group.cluster)).append(&group.rows);
        }
        self.shrink();
    }

    fn cluster(&self, key: u32) -> Arc<RwLock<ClusterHead>> {
        let new = || Arc::new(ClusterHead::new(self.first_horizon_ms).into());
        write(&self.clusters).entry(key).or_insert_with(new).clone()
    }

    fn whole_after_ms(&self) -> i64 {
        self.whole_after_ms.load(Ordering::Acquire)
    }

    pub fn forget(&self, cluster: u32) {
        write(&self.clusters).remove(&cluster);
    }

    /// The largest cluster gives way, so one customer's flood does not push out the others.
    fn shrink(&self) {
        let clusters: Vec<_> = read(&self.clusters).values().cloned().collect();
        let bytes = |cluster: &&Arc<RwLock<ClusterHead>>| read(cluster).bytes();
        let total = || clusters.iter().map(|cluster| bytes(&cluster)).sum::<usize>();
        while total() > self.budget_bytes
            && let Some(largest) = clusters.iter().max_by_key(bytes)
        {
            write(largest).forget_oldest();
        }
        ::metrics::gauge!("fleetwatch_store_recent_bytes").set(total() as f64);
    }

    /// `None` if the answer may need more than is held here.
    pub fn select(
        &self,
        cluster: u32,
        matchers: &[Matcher],
        collector: &mut Collector,
    ) -> Option<Result<Vec<(SeriesRef, Points)>, Error>> {
        if collector.start_ms <= self.whole_after_ms().max(now_ms() - MAX_AGE_MS) {
            return None;
        }
        let Some(write_buffer) = read(&self.clusters).get(&cluster).cloned() else {
            return Some(Ok(Vec::new()));
        };
        read(&write_buffer).select(cluster, matchers, collector)
    }
}

fn read<T>(lock: &RwLock<T>) -> std::sync::RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(lock: &RwLock<T>) -> std::sync::RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
