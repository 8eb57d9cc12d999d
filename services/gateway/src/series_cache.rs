//! What the gateway remembers of a cluster's series, so that a known one costs a hash and a lookup.
//!
//! Forgetting is always safe: the labels are then worked out and registered again.

use std::sync::{Arc, Mutex};

use model::{Cursor, HintedMap, RelabelRules, SeriesId};

use crate::health::Health;
use crate::limits::MIB;
use crate::lock;
use crate::replicas::{Replica, Replicas};

const SHARDS: usize = 16;
/// Room for about four million series a cluster.
const SHARD_BYTES: usize = 64 * MIB;

/// A hash of the labels as they were sent.
pub type Key = u128;

/// One request's, in each shard.
pub type Cursors = [Cursor; SHARDS];

#[derive(Clone)]
pub struct CachedSeries {
    pub id: SeriesId,
    /// The last two days on which the labels reached the bus: a backlog drains beside live data.
    pub days: [u32; 2],
    /// The last period in which it was counted as active.
    pub counted: u32,
    /// Present when triage reads the series.
    pub health: Option<Arc<Health>>,
    pub replica: Option<Arc<Replica>>,
    /// The [`SeriesCache::revision_of`] the rules that were applied, and whether they drop it.
    pub rules_revision: u16,
    pub is_dropped: bool,
    /// Since the last sweep.
    pub used: bool,
}

impl CachedSeries {
    pub fn new(id: SeriesId) -> Self {
        Self {
            id,
            days: [u32::MAX; 2],
            counted: 0,
            health: None,
            replica: None,
            rules_revision: 0,
            is_dropped: false,
            used: true,
        }
    }

    pub fn mark(&mut self, day: u32) {
        self.days = [day, self.days[0]];
    }

    fn bytes(&self) -> usize {
        // With its hash, its slot in the index and room to grow.
        2 * size_of::<(Key, Self)>() + self.health.as_ref().map_or(0, |health| health.bytes())
    }
}

#[derive(Default)]
pub struct SeriesCache {
    shards: [Mutex<Shard>; SHARDS],
    pub replicas: Replicas,
    /// The fingerprint of the relabelling rules that were last seen, and their revision.
    rules: Mutex<(u64, u16)>,
}

#[derive(Default)]
struct Shard {
    series: HintedMap<Key, CachedSeries>,
    bytes: usize,
}

impl Shard {
    fn put(&mut self, key: Key, known: CachedSeries) {
        // Doubling would leave up to half of the gateway's memory unused.
        if self.series.len() == self.series.capacity() {
            self.series.reserve_exact(self.series.len() / 8 + 8);
        }
        self.bytes += known.bytes();
        self.bytes -= self
            .series
            .insert(key, CachedSeries { used: true, ..known })
            .map_or(0, |old| old.bytes());
        if self.bytes > SHARD_BYTES {
            self.sweep();
            // With all in use, some must go, or every new series would cost a sweep.
            self.series.retain(|_, known| {
                let must_go = self.bytes > SHARD_BYTES / 8 * 7;
                self.bytes -= if must_go { known.bytes() } else { 0 };
                !must_go
            });
        }
    }

    fn sweep(&mut self) {
        self.series.retain(|_, known| std::mem::take(&mut known.used));
        self.series.shrink_to(self.series.len() * 9 / 8);
        self.bytes = self.series.values().map(CachedSeries::bytes).sum();
    }
}

impl SeriesCache {
    /// Changes with the rules. They are not part of a key, or at the limit of series a new rule would make every known
    /// series a new one, to be refused.
    pub fn revision_of(&self, rules: &RelabelRules) -> u16 {
        let mut last = lock(&self.rules);
        if last.0 != rules.fingerprint() {
            *last = (rules.fingerprint(), last.1.wrapping_add(1));
        }
        last.1
    }

    #[inline]
    pub fn get(&self, key: Key, places: &mut Cursors) -> Option<CachedSeries> {
        let series = &mut lock(&self.shards[key as usize % SHARDS]).series;
        let index = places[key as usize % SHARDS].find(series, &key)?;
        let known = &mut series[index];
        known.used = true;
        Some(known.clone())
    }

    pub fn put(&self, key: Key, known: CachedSeries) {
        lock(&self.shards[key as usize % SHARDS]).put(key, known);
    }

    /// Forgets the series that have not been seen since the call before.
    pub fn age(&self) {
        for shard in &self.shards {
            lock(shard).sweep();
        }
        self.replicas.forget_unused();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_stays_while_it_is_used() {
        let cache = SeriesCache::default();
        let get = |key| cache.get(key, &mut Cursors::default());
        (1..=2).for_each(|key| cache.put(key, CachedSeries::new(SeriesId(key))));
        for _ in 0..2 {
            assert_eq!(get(1).unwrap().id, SeriesId(1));
            cache.age();
        }
        assert!(get(1).is_some() && get(2).is_none());
    }

    #[test]
    fn any_amount_of_churn_stays_within_the_bound() {
        let cache = SeriesCache::default();
        let labels =
            model::Labels::new([("__name__", "kube_node_info"), ("long", &"x".repeat(MIB))]);
        let health = Health::of(&labels, &mut Default::default()).map(Arc::new);
        for churn in 0..1000 {
            let known = CachedSeries { health: health.clone(), ..CachedSeries::new(SeriesId(0)) };
            cache.put(churn * SHARDS as Key, known);
            assert!(lock(&cache.shards[0]).series.len() <= SHARD_BYTES / MIB);
        }
    }
}
