//! When something was reporting.

use model::time::{MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};

/// Samples closer than this leave no gap. A scrape every two minutes may be a little late.
pub const MAX_STEP_MS: i64 = 2 * MINUTE_MS + 10 * SECOND_MS;
const MAX_STRETCHES: usize = 256;

/// The first and last sample of each stretch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Presence(Vec<(i64, i64)>);

/// From the last sample before it to the first one after.
pub type Gap = (i64, Option<i64>);

/// Samples that stop short of their neighbours'. Either they have ended, or the rest is still on its way.
#[derive(Debug, Clone, Copy)]
pub struct Lag {
    last_ms: i64,
    /// Since when, by our clock, they have been behind and have not moved.
    pub since_ms: i64,
}

impl Presence {
    /// `known` is what this returned the last time.
    pub fn lag(&self, leader: &Self, known: Option<Lag>, now_ms: i64) -> Option<Lag> {
        let last_ms = self.last_ms().filter(|ms| Some(ms + MINUTE_MS) < leader.last_ms())?;
        known.filter(|lag| lag.last_ms == last_ms).or(Some(Lag { last_ms, since_ms: now_ms }))
    }

    /// Returns whether a gap changed.
    pub fn mark(&mut self, time_ms: i64) -> bool {
        match self.0.last_mut() {
            Some(last) if (last.0..=last.1 + MAX_STEP_MS).contains(&time_ms) => {
                last.1 = last.1.max(time_ms);
                false
            }
            _ => {
                self.cover(time_ms, time_ms);
                true
            }
        }
    }

    fn cover(&mut self, first_ms: i64, last_ms: i64) {
        let from = self.0.partition_point(|stretch| stretch.1 + MAX_STEP_MS < first_ms);
        let to = self.0.partition_point(|stretch| stretch.0 - MAX_STEP_MS <= last_ms);
        let near = self.0[from..to].iter();
        let joined = near.fold((first_ms, last_ms), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.0.splice(from..to, [joined]);
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(first_ms, last_ms)| self.cover(first_ms, last_ms));
    }

    /// When it came back from its last gap.
    pub fn resumed_ms(&self) -> Option<i64> {
        Some(self.0.last()?.0)
    }

    pub fn first_ms(&self) -> Option<i64> {
        Some(self.0.first()?.0)
    }

    pub fn last_ms(&self) -> Option<i64> {
        Some(self.0.last()?.1)
    }

    /// The first time, from `time_ms` on, at which it reported.
    pub fn next_from(&self, time_ms: i64) -> Option<i64> {
        let stretch = self.0.get(self.0.partition_point(|stretch| stretch.1 < time_ms))?;
        Some(stretch.0.max(time_ms))
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let returns = self.0.iter().skip(1).map(|stretch| Some(stretch.0)).chain([None]);
        self.0.iter().map(|stretch| stretch.1).zip(returns)
    }

    /// The longest gap that is only the time between two scrapes. Several lone samples show that scrapes are rare.
    pub fn routine_gap_ms(&self) -> i64 {
        let lone =
            self.0.windows(2).filter(|pair| pair.iter().all(|stretch| stretch.0 == stretch.1));
        let steps = lone.map(|pair| pair[1].0 - pair[0].1);
        steps.clone().min().filter(|_| steps.count() >= 3).map_or(0, |step_ms| step_ms * 3 / 2)
    }

    /// The first and last time inside the gap at which this one reported.
    pub fn within(&self, (after_ms, before_ms): Gap) -> Option<(i64, i64)> {
        let before_ms = before_ms.unwrap_or(i64::MAX);
        let first_ms = self.next_from(after_ms + 1).filter(|first_ms| *first_ms < before_ms)?;
        let last = self.0[..self.0.partition_point(|stretch| stretch.0 < before_ms)].last()?;
        Some((first_ms, last.1.min(before_ms - 1)))
    }

    /// For about how long it reported between two times. Each stretch also counts for the step that led to it.
    pub fn reported_ms(&self, first_ms: i64, last_ms: i64) -> i64 {
        let overlaps =
            self.0.iter().map(|stretch| stretch.1.min(last_ms) - stretch.0.max(first_ms));
        overlaps.filter(|length_ms| *length_ms >= 0).map(|length_ms| length_ms + MAX_STEP_MS).sum()
    }

    /// For how long it reported without a gap, between two times.
    pub fn overlap_ms(&self, first_ms: i64, last_ms: i64) -> i64 {
        let from = self.0.partition_point(|stretch| stretch.1 < first_ms);
        let overlaps = self.0[from..].iter().map(|it| it.1.min(last_ms) - it.0.max(first_ms));
        overlaps.filter(|length_ms| *length_ms > 0).sum()
    }

    pub fn forget_oldest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MAX_STRETCHES));
    }

    /// With many stretches, a time in a gap that leaves a few dozen after it.
    pub fn crowded_until(&self) -> Option<i64> {
        let at = self.0.len().checked_sub(32).filter(|at| *at > 32)?;
        Some(self.0[at - 1].1.midpoint(self.0[at].0))
    }

    /// Forgets the gaps that start before `until_ms` and do not matter. `matters` is also told whether one is routine.
    pub fn close_gaps(&mut self, until_ms: i64, matters: impl Fn(Gap, bool) -> bool) {
        let routine_ms = self.routine_gap_ms();
        self.0.dedup_by(|later, earlier| {
            let close = earlier.1 < until_ms
                && !matters((earlier.1, Some(later.0)), later.0 - earlier.1 <= routine_ms);
            if close {
                earlier.1 = later.1;
            }
            close
        });
        self.forget_oldest();
    }
}
