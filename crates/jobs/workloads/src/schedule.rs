//! When a watched job needs a whole verdict. One reads hours of its series, so a steady job rarely gets one.

use model::time::MINUTE_MS;

use crate::{ActivitySnapshot, JobState};

/// A change that has lasted this long without being a stall is the job's new pace.
const SETTLE_MS: i64 = 8 * MINUTE_MS;

#[derive(Debug, Default)]
pub struct StallCheckSchedule {
    /// Its pulse when its state was last clear.
    usual: Option<ActivitySnapshot>,
    changed_ms: Option<i64>,
    due_ms: i64,
}

impl StallCheckSchedule {
    /// A change has to show in two looks running, since one slow step is no stall.
    pub fn needs_verdict(&mut self, activity: ActivitySnapshot, now_ms: i64) -> bool {
        let changed = self.usual.is_some_and(|usual| activity.differs_from(&usual));
        self.changed_ms = changed.then(|| self.changed_ms.unwrap_or(now_ms));
        now_ms >= self.due_ms || self.changed_ms.is_some_and(|changed_ms| changed_ms < now_ms)
    }

    pub fn record_verdict(&mut self, state: JobState, activity: ActivitySnapshot, now_ms: i64) {
        let (minutes, is_clear) = match state {
            JobState::Starting | JobState::Checkpointing | JobState::Paused => (0, false),
            JobState::Stalled | JobState::Slowed => (5, self.changed_ms.is_none()),
            JobState::Running => (30, self.changed_ms.is_none()),
            JobState::Idle | JobState::Unknown | JobState::Finished | JobState::Failed => {
                (15, true)
            }
        };
        self.due_ms = now_ms + minutes * MINUTE_MS;
        if minutes == 0 {
            // Its next pulse is taken as it comes.
            (self.usual, self.changed_ms) = (None, None);
        } else if is_clear
            || self.changed_ms.is_some_and(|changed_ms| now_ms - changed_ms >= SETTLE_MS)
        {
            (self.usual, self.changed_ms) = (Some(activity), None);
        }
    }
}
