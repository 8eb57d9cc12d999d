//! What scrapers say of a node's exporters, in their `up` series.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each new pod of an exporter is a new target.
const MAX_TARGETS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetState {
    Up,
    Down,
    /// Service discovery no longer lists it, so its `up` has gone stale.
    Dropped,
}

/// The latest state of each, and its time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Targets(BTreeMap<u32, (i64, TargetState)>);

impl Targets {
    /// Returns whether its state has changed.
    pub fn set(&mut self, target: u32, time_ms: i64, state: TargetState) -> bool {
        if self.0.get(&target).is_some_and(|known| known.0 > time_ms) {
            return false;
        }
        let before = self.0.insert(target, (time_ms, state));
        if self.0.len() > MAX_TARGETS {
            let oldest = self.0.iter().min_by_key(|(_, known)| known.0).map(|(id, _)| *id);
            self.0.retain(|id, _| Some(*id) != oldest);
        }
        before.map_or(TargetState::Up, |known| known.1) != state
    }

    /// The best state among those that were reported after `time_ms`.
    pub fn state_after(&self, time_ms: i64) -> Option<TargetState> {
        let later = self.0.values().filter(|known| known.0 > time_ms);
        later.map(|known| known.1).min_by_key(|state| *state as u8)
    }

    /// Whether the scraper dropped every one that it has reported since `time_ms`, and there was one.
    pub fn are_dropped(&self, time_ms: i64) -> bool {
        self.state_after(time_ms) == Some(TargetState::Dropped)
    }
}
