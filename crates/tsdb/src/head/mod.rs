//! The recent samples of one partition of the bus, as Prometheus keeps its head block.
//!
//! It holds every sample that has not been flushed to ClickHouse, and as many flushed ones as fit. One task appends,
//! and one other flushes, reloads and evicts. Any number may query.

mod checkpoint;
mod cluster;
mod index;
mod query;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use model::time::MINUTE_MS;
use model::wire::Telemetry;
use model::{Labels, RetentionDays, SeriesId};

use self::cluster::ClusterHead;
pub use self::query::{HeadAnswer, HeadQuery, HeadSeries, QueryError, Selector, Wanted};
use crate::{Chunk, Chunks, MAX_TIME_MS};

/// Queries wait while this many series are sealed.
const SERIES_PER_LOCK: usize = 1024;
/// Senders repeat a series' labels every hour, so an idle one is known for longer.
const IDLE_MS: i64 = 80 * MINUTE_MS;
/// Over the budget it is forgotten sooner, and its labels are then read from ClickHouse.
const IDLE_OVER_BUDGET_MS: i64 = 5 * MINUTE_MS;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidMessage(String);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub series: usize,
    /// Series whose labels have not come.
    pub unlabelled: usize,
    pub bytes: usize,
    pub unflushed_bytes: usize,
    pub unflushed_samples: usize,
}

/// Series of one cluster that have samples and no labels.
pub struct Unlabelled {
    pub cluster: u32,
    pub ids: Vec<SeriesId>,
    pub oldest_ms: i64,
}

pub struct Head {
    clusters: RwLock<BTreeMap<u32, Arc<RwLock<ClusterHead>>>>,
    /// It has the partition's flushed samples from this time on, but for those that a cluster has evicted.
    reloaded_from_ms: AtomicI64,
}

impl Default for Head {
    fn default() -> Self {
        Self { clusters: RwLock::default(), reloaded_from_ms: i64::MAX.into() }
    }
}

impl Head {
    fn cluster(&self, key: u32) -> Arc<RwLock<ClusterHead>> {
        self.existing(key).unwrap_or_else(|| write(&self.clusters).entry(key).or_default().clone())
    }

    fn existing(&self, key: u32) -> Option<Arc<RwLock<ClusterHead>>> {
        read(&self.clusters).get(&key).cloned()
    }

    fn all(&self) -> Vec<(u32, Arc<RwLock<ClusterHead>>)> {
        read(&self.clusters).iter().map(|(key, cluster)| (*key, cluster.clone())).collect()
    }

    /// Whether [`Head::append`] and ClickHouse can take its samples.
    pub fn check(message: &Telemetry) -> Result<(), InvalidMessage> {
        RetentionDays::try_from(message.retention_days).map_err(InvalidMessage)?;
        let Some(metrics) = &message.metrics else { return Ok(()) };
        let histograms = metrics.histograms.iter().map(|histogram| &histogram.time_ms);
        let mut times = metrics.sample_times_ms.iter().chain(histograms);
        match times.find(|time_ms| !(0..=MAX_TIME_MS).contains(*time_ms)) {
            Some(time_ms) => Err(InvalidMessage(format!("a sample has the time {time_ms} ms"))),
            None => Ok(()),
        }
    }

    /// Takes a message's labels. One that becomes a dead letter may still be the only one to bring them.
    pub fn register(&self, message: &Telemetry) {
        let Some(metrics) = message.metrics.as_ref().filter(|it| !it.series.is_empty()) else {
            return;
        };
        let cluster = self.cluster(message.cluster_key);
        let mut cluster = write(&cluster);
        cluster.advance_clock(message.received_ms);
        for series in &metrics.series {
            if let Some(id) = SeriesId::from_bytes(&series.series) {
                cluster.register(id, &series.labels, series.delta);
            }
        }
    }

    /// Takes the labels and samples of a message that has passed [`Head::check`].
    pub fn append(&self, message: &Telemetry) {
        let Some(metrics) = &message.metrics else { return };
        self.register(message);
        let floats = metrics.samples().map(|(id, sample)| (id, sample.time_ms, Some(sample.value)));
        let histograms = (metrics.histograms.iter())
            .filter_map(|point| Some((SeriesId::from_bytes(&point.series)?, point.time_ms, None)));
        let cluster = self.cluster(message.cluster_key);
        let mut cluster = write(&cluster);
        cluster.advance_clock(message.received_ms);
        cluster.append(floats.chain(histograms), message.retention_days as u16);
    }

    /// All series that have samples and no labels.
    pub fn unlabelled(&self) -> Vec<Unlabelled> {
        self.all()
            .into_iter()
            .filter_map(|(key, cluster)| read(&cluster).unlabelled(key, 0))
            .collect()
    }

    /// Those of them that have been added since the last call.
    pub fn take_new_unlabelled(&self) -> Vec<Unlabelled> {
        let clusters = self.all().into_iter().filter(|(_, cluster)| read(cluster).has_new_series());
        clusters.filter_map(|(key, cluster)| write(&cluster).take_new_unlabelled(key)).collect()
    }

    /// Gives labels to a series that has none.
    pub fn set_labels(&self, cluster: u32, id: SeriesId, labels: &Labels, is_delta: bool) {
        if let Some(cluster) = self.existing(cluster) {
            write(&cluster).set_labels(id, labels.encoded(), is_delta);
        }
    }

    pub fn labels(&self, cluster: u32, id: SeriesId) -> Option<Labels> {
        read(&*self.existing(cluster)?).labels(id)
    }

    /// Closes every open chunk, and gives all that has not been flushed, in order of cluster and id.
    pub fn seal(&self) -> Vec<(u32, SeriesId, Chunks)> {
        let mut unflushed = Vec::new();
        for (key, cluster) in self.all() {
            let usage = read(&cluster).usage();
            for start in
                (0..usage.series).step_by(SERIES_PER_LOCK).filter(|_| usage.unflushed_samples > 0)
            {
                let slots = start..usage.series.min(start + SERIES_PER_LOCK);
                write(&cluster).seal(slots, |id, chunks| unflushed.push((key, id, chunks)));
            }
        }
        unflushed.sort_unstable_by_key(|(key, id, _)| (*key, *id));
        unflushed
    }

    /// Takes what [`Head::seal`] gave, once ClickHouse has it.
    pub fn mark_flushed(&self, flushed: &[(u32, SeriesId, Chunks)]) {
        for flushed in
            flushed.chunk_by(|a, b| a.0 == b.0).flat_map(|own| own.chunks(SERIES_PER_LOCK))
        {
            let Some(cluster) = self.existing(flushed[0].0) else { continue };
            let mut cluster = write(&cluster);
            flushed.iter().for_each(|(_, id, chunks)| cluster.mark_flushed(*id, chunks));
        }
    }

    /// Drops every flushed chunk. Until [`Head::finish_reload`], queries also read ClickHouse.
    pub fn begin_reload(&self) {
        self.reloaded_from_ms.store(i64::MAX, Ordering::SeqCst);
        self.all().iter().for_each(|(_, cluster)| write(cluster).drop_flushed());
    }

    /// Takes back a chunk from ClickHouse.
    pub fn reload(&self, cluster: u32, id: SeriesId, chunk: Chunk<'_>) {
        write(&self.cluster(cluster)).reload(id, chunk);
    }

    /// Says that every chunk of the partition with a sample from `from_ms` on has been reloaded.
    pub fn finish_reload(&self, from_ms: i64) {
        self.reloaded_from_ms.store(from_ms, Ordering::SeqCst);
    }

    /// Drops the flushed chunks that end before `horizon_ms`, and the series that have long been idle.
    pub fn evict_before(&self, horizon_ms: i64, now_ms: i64) {
        for (_, cluster) in self.all() {
            write(&cluster).evict(horizon_ms, now_ms - IDLE_MS);
        }
    }

    /// Drops flushed chunks until it fits, or has none. The largest cluster gives way, so that one customer's flood
    /// does not push out the others. Returns whether any did.
    pub fn evict_to_fit(&self, budget_bytes: usize, now_ms: i64) -> bool {
        let (clusters, mut evicted) = (self.all(), false);
        while self.usage().bytes > budget_bytes {
            let candidates = clusters.iter().map(|(_, it)| it).filter(|it| read(it).has_flushed());
            let Some(largest) = candidates.max_by_key(|cluster| read(cluster).usage().bytes) else {
                break;
            };
            write(largest).evict_oldest(now_ms, now_ms - IDLE_OVER_BUDGET_MS);
            evicted = true;
        }
        evicted
    }

    pub fn forget(&self, cluster: u32) {
        write(&self.clusters).remove(&cluster);
    }

    pub fn usage(&self) -> Usage {
        let each = self.all().into_iter().map(|(_, cluster)| read(&cluster).usage());
        each.fold(Usage::default(), |total, own| Usage {
            series: total.series + own.series,
            unlabelled: total.unlabelled + own.unlabelled,
            bytes: total.bytes + own.bytes,
            unflushed_bytes: total.unflushed_bytes + own.unflushed_bytes,
            unflushed_samples: total.unflushed_samples + own.unflushed_samples,
        })
    }
}

fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
