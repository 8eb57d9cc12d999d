//! The telemetry that this process has published and the writers have not yet stored.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use model::time::SECOND_MS;
use model::{ClusterKey, Watermark};

use crate::BusError;
use crate::share::Shares;

/// A longer backlog is counted in one piece, which keeps this small through an outage.
const MAX_SECONDS: usize = 4096;

#[derive(Default)]
pub(super) struct Backlog {
    shares: Shares,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watermark: Watermark,
    /// For each cluster: the end of a second, and the bytes published until then.
    published: BTreeMap<ClusterKey, VecDeque<(i64, i64)>>,
}

impl Backlog {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, cluster: ClusterKey, bytes: usize, now_ms: i64) {
        let (mut state, bytes) = (self.state(), bytes as i64);
        let (seconds, end_ms) =
            (state.published.entry(cluster).or_default(), (now_ms / SECOND_MS + 1) * SECOND_MS);
        let is_long = seconds.len() >= MAX_SECONDS;
        match seconds.back_mut().filter(|last| is_long || last.0 == end_ms) {
            Some(last) => *last = (end_ms, last.1 + bytes),
            None => seconds.push_back((end_ms, bytes)),
        }
        self.shares.adjust(cluster, bytes);
    }

    pub fn note_stored(&self, watermark: Watermark) {
        let mut state = self.state();
        for (cluster, seconds) in &mut state.published {
            while let Some((_, bytes)) =
                seconds.pop_front_if(|(end_ms, _)| *end_ms <= watermark.of(*cluster))
            {
                self.shares.adjust(*cluster, -bytes);
            }
        }
        state.watermark = watermark;
    }

    /// Senders are held back at half of the topic's retention, which leaves the writers the other half to catch up.
    pub fn check(
        &self,
        clusters: &[ClusterKey],
        max_bytes: u64,
        retention_ms: i64,
        now_ms: i64,
    ) -> Result<(), BusError> {
        let state = self.state();
        let mut watermarks = clusters.iter().map(|cluster| state.watermark.of(*cluster));
        if watermarks.any(|time_ms| time_ms > 0 && now_ms - time_ms > retention_ms / 2) {
            return Err(BusError::NearRetention);
        }
        self.shares.check(clusters, max_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_customer_whose_backlog_is_too_large_or_too_old_is_held_back() {
        let (backlog, flooding, other) = (Backlog::default(), ClusterKey(1), ClusterKey(2));
        let check = |cluster, now_ms| backlog.check(&[cluster], 100, 60_000, now_ms);
        backlog.add(flooding, 30, 1_500);
        backlog.add(flooding, 30, 2_500);
        assert!(matches!(
            (check(flooding, 3_000), check(other, 3_000)),
            (Err(BusError::ShareFull), Ok(()))
        ));
        backlog.note_stored(Watermark { time_ms: 30_000, behind: [(flooding, 2_000)].into() });
        check(flooding, 31_000).unwrap();
        assert!(matches!(
            (check(flooding, 33_000), check(other, 33_000)),
            (Err(BusError::NearRetention), Ok(()))
        ));
    }
}
