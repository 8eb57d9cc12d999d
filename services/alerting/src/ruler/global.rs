//! The time at which a global group reads. It waits a little for clusters that lag, and leaves out the rest, so that
//! no customer can hold up staff's rules for long.

use std::collections::BTreeMap;

use model::ClusterKey;
use model::time::{MINUTE_MS, SECOND_MS};

/// Behind the most current cluster.
const MAX_WAIT_MS: i64 = 5 * MINUTE_MS;
/// Senders that keep up are this far apart, since each scrapes and sends at its own moments.
const SLACK_MS: i64 = 15 * SECOND_MS;

/// The time, which never goes back before `last_ms`, and the clusters that are stored up to it.
pub(super) fn common_time(
    newest_ms: &BTreeMap<ClusterKey, i64>,
    clock_ms: i64,
    last_ms: i64,
) -> Option<(i64, Vec<ClusterKey>)> {
    let latest_ms = clock_ms.min(*newest_ms.values().max()?);
    let awaited = newest_ms.values().filter(|time_ms| **time_ms >= latest_ms - MAX_WAIT_MS);
    let time_ms = latest_ms.min(awaited.min()? + SLACK_MS).max(last_ms);
    let current = newest_ms.iter().filter(|(_, newest_ms)| **newest_ms + SLACK_MS >= time_ms);
    let current: Vec<_> = current.map(|(key, _)| *key).collect();
    (!current.is_empty()).then_some((time_ms, current))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_for_a_little_lag_leaves_out_more_and_never_goes_back() {
        // In seconds, with the clock at 1000: each cluster's newest, the last time, the time, and how many are read.
        for (newest, last, expected) in [
            (&[995, 999][..], 0, Some((999, 2))),
            (&[900, 999], 0, Some((915, 2))),
            (&[100, 999], 0, Some((999, 1))),
            (&[100, 110], 0, Some((110, 2))),
            (&[998, 5000], 0, Some((1000, 2))),
            (&[800, 999], 990, Some((990, 1))),
            (&[800], 990, None),
            (&[], 0, None),
        ] {
            let newest = (1..).map(ClusterKey).zip(newest.iter().map(|at| at * 1000)).collect();
            let found = common_time(&newest, 1_000_000, last * 1000);
            assert_eq!(found.map(|(ms, read)| (ms / 1000, read.len())), expected, "{newest:?}");
        }
    }
}
