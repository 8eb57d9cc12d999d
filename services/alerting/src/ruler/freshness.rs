//! Up to when each cluster's samples, or lines, are in the store. Rules read no later, so that lag never looks like absence.
//!
//! The gateways say what they have accepted, and the writers' watermark says when that has been stored.

use std::collections::{BTreeMap, VecDeque};

use model::time::MINUTE_MS;
use model::{ClusterKey, Watermark};

/// As long as Prometheus looks back for a sample.
const SILENT_AFTER_MS: i64 = 5 * MINUTE_MS;
/// An idle writer moves the watermark every second.
const STALLED_AFTER_MS: i64 = MINUTE_MS;

/// For each cluster: when it last sent the signal, and the time of its newest record.
type Arrivals = BTreeMap<ClusterKey, (i64, i64)>;

#[derive(Debug, Clone, Default)]
pub(super) struct Freshness {
    pub watermark: Watermark,
    /// The watermark has passed the first time at which the arrivals were read.
    pub is_known: bool,
    moved_ms: i64,
    /// The newest stored sample of each cluster that was not silent when it arrived.
    newest_ms: BTreeMap<ClusterKey, i64>,
}

impl Freshness {
    /// None while the cluster is silent or the writers are stuck.
    pub fn newest_ms(&self, cluster: ClusterKey, now_ms: i64) -> Option<i64> {
        self.newest_ms.get(&cluster).copied().filter(|_| now_ms - self.moved_ms < STALLED_AFTER_MS)
    }
}

#[derive(Default)]
pub(super) struct Tracker {
    /// For each cluster: when samples were accepted, and the newest then, unless it was silent.
    awaited: BTreeMap<ClusterKey, VecDeque<(i64, Option<i64>)>>,
    first_ms: Option<i64>,
    current: Freshness,
}

impl Tracker {
    /// `now_ms` is taken after `arrivals` were read.
    pub fn observe(&mut self, arrivals: Arrivals, watermark: Watermark, now_ms: i64) -> Freshness {
        let current = &mut self.current;
        if watermark.time_ms > current.watermark.time_ms {
            current.moved_ms = now_ms;
        }
        current.is_known |= watermark.time_ms >= *self.first_ms.get_or_insert(now_ms);
        self.awaited.retain(|cluster, _| arrivals.contains_key(cluster));
        current.newest_ms.retain(|cluster, _| arrivals.contains_key(cluster));
        for (cluster, (last_ms, newest_ms)) in arrivals {
            let awaited = self.awaited.entry(cluster).or_default();
            let arrival =
                (last_ms.min(now_ms), (now_ms - last_ms < SILENT_AFTER_MS).then_some(newest_ms));
            // The longer the wait, the fewer are kept.
            let age_ms = |entry: Option<&(i64, _)>| entry.map_or(0, |(at_ms, _)| now_ms - at_ms);
            if awaited.back() != Some(&arrival)
                && age_ms(awaited.back()) >= age_ms(awaited.front()) / 8
            {
                awaited.push_back(arrival);
            }
            while let Some((_, stored)) =
                awaited.pop_front_if(|(at_ms, _)| *at_ms <= watermark.of(cluster))
            {
                current.newest_ms.remove(&cluster);
                current.newest_ms.extend(stored.map(|newest_ms| (cluster, newest_ms)));
            }
        }
        current.watermark = watermark;
        current.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_count_once_stored_and_not_while_the_cluster_is_silent_or_the_writer_stuck() {
        let (mut tracker, cluster) = (Tracker::default(), ClusterKey(1));
        #[rustfmt::skip]
        let timeline = [
            // In seconds: now, the last arrival, its newest sample, the watermark, and where rules read.
            (1000, 999, 100, 998, None),
            (1002, 1001, 900, 1000, Some(100)),
            (1004, 1003, 1003, 1001, Some(900)),
            (1006, 1005, 1005, 1004, Some(1003)),
            (1070, 1069, 1069, 1004, None),
            (1072, 1069, 1069, 1071, Some(1069)),
            (1368, 1069, 1069, 1367, Some(1069)),
            (1370, 1069, 1069, 1369, None),
        ];
        for (now, last, newest, watermark, expected) in timeline {
            let flooding = ClusterKey(2);
            let arrivals =
                [cluster, flooding].map(|key| (key, (last * 1000, newest * 1000))).into();
            let watermark =
                Watermark { time_ms: watermark * 1000, behind: [(flooding, 1_000_000)].into() };
            let freshness = tracker.observe(arrivals, watermark, now * 1000);
            assert!(freshness.newest_ms(flooding, now * 1000) <= Some(100_000));
            assert_eq!(
                freshness.newest_ms(cluster, now * 1000),
                expected.map(|s| s * 1000),
                "at {now}"
            );
        }
    }
}
