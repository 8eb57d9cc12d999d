//! Finds the clusters whose samples are all stamped by a wrong clock. Their rules must read by that clock: ours would
//! show them what happened long ago, or nothing.

use std::collections::{BTreeMap, VecDeque};

use ingest_status::Acceptance;
use model::ClusterKey;
use model::time::{MINUTE_MS, SECOND_MS};
use rules::CLOCK_SKEW_MS;

/// A sender whose clock is right shows up within this time, if there is one.
const WINDOW_MS: i64 = MINUTE_MS;
/// A backlog is late too, but catches up. A clock that is behind keeps its distance for this long.
const STEADY_MS: i64 = 10 * SECOND_MS;

/// When it arrived, with its least and greatest skew.
type Report = (i64, (i64, i64));

/// Each cluster's latest reports.
#[derive(Default)]
pub(super) struct ClockSkews(BTreeMap<ClusterKey, VecDeque<Report>>);

impl ClockSkews {
    /// The time of the cluster's newest sample. `None` if all that it sends is imported history, which must not page.
    pub fn newest_ms(&mut self, cluster: ClusterKey, metrics: &Acceptance) -> Option<i64> {
        let (reports, last_ms) = (self.0.entry(cluster).or_default(), metrics.last_at.0);
        if reports.back().is_none_or(|(at_ms, _)| *at_ms != last_ms) {
            reports.push_back((last_ms, metrics.skew_ms));
        }
        while reports.get(1).is_some_and(|(at_ms, _)| *at_ms <= last_ms - WINDOW_MS) {
            reports.pop_front();
        }
        let span_ms = last_ms - reports[0].0;
        let least = || reports.iter().map(|(_, skew)| skew.0);
        let most = || reports.iter().map(|(_, skew)| skew.1);
        let spread_ms = most().max().unwrap_or(0) - most().min().unwrap_or(0);
        let is_ahead = least().all(|skew_ms| skew_ms > CLOCK_SKEW_MS);
        let is_behind = most().all(|skew_ms| skew_ms < -CLOCK_SKEW_MS)
            && span_ms >= STEADY_MS
            && spread_ms <= span_ms / 2;
        let newest_ms = if is_ahead || is_behind {
            last_ms + metrics.skew_ms.1
        } else {
            metrics.newest_record_at.0
        };
        (last_ms - newest_ms <= faults::IMPORTED_MS).then_some(newest_ms)
    }
}

#[cfg(test)]
mod tests {
    use model::time::Time;

    use super::*;

    /// Each request is a second and its skew. Gives where rules read after the last, in seconds.
    fn read_at(requests: impl IntoIterator<Item = (i64, i64)>) -> Option<i64> {
        let (mut skews, mut newest_ms, mut read_ms) = (ClockSkews::default(), i64::MIN, None);
        for (now_ms, skew_ms) in requests.into_iter().map(|(now, skew)| (now * 1000, skew * 1000)) {
            newest_ms = newest_ms.max(now_ms + skew_ms.min(0));
            let metrics = Acceptance {
                last_at: Time(now_ms),
                address: String::new(),
                records: 1,
                newest_record_at: Time(newest_ms),
                skew_ms: (skew_ms, skew_ms),
                longest_gap_ms: 0,
            };
            read_ms = skews.newest_ms(ClusterKey(1), &metrics);
        }
        Some(read_ms? / 1000)
    }

    #[test]
    fn rules_follow_a_clock_only_if_all_of_the_cluster_keeps_to_it() {
        let steps_to = |skew| (0..=200).map(move |now| (now, if now < 100 { 0 } else { skew }));
        assert_eq!(read_at(steps_to(1800)), Some(2000));
        assert_eq!(read_at(steps_to(-1800)), Some(-1600));
        let one_of_two = (0..=200).map(|now| (now, if now % 2 == 0 { 1800 } else { 0 }));
        assert_eq!(read_at(one_of_two), Some(200));
        let import = (0..=200).map(|now| (now, if now < 100 { 0 } else { -90_000 + now * 60 }));
        assert_eq!(read_at(import), Some(99));
        assert_eq!(read_at([(0, -864_000)]), None);
    }
}
