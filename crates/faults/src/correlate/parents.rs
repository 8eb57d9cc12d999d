//! When to assess a parent again. That costs as much as it has members, so a large one is not assessed for each.

use std::collections::{BTreeMap, BTreeSet};

use super::spread;
use crate::incidents::Change;
use crate::state::node::Node;

/// A parent with fewer open members is always up to date.
const LARGE: usize = 200;
/// A larger one rests a millisecond for this many of them.
const MEMBERS_PER_MS: usize = 4;

#[derive(Debug, Default)]
pub struct Parents {
    outdated: BTreeSet<String>,
    /// The large ones, and when each may next be assessed.
    resting: BTreeMap<String, i64>,
}

impl Parents {
    pub fn outdate(&mut self, keys: impl IntoIterator<Item = String>) {
        self.outdated.extend(keys);
    }

    pub fn assess(&mut self, nodes: &BTreeMap<String, Node>, now_ms: i64) -> Vec<Change> {
        self.resting.retain(|_, until_ms| *until_ms > now_ms);
        let due: Vec<_> =
            self.outdated.extract_if(.., |key| !self.resting.contains_key(key)).collect();
        let change = |key: String| match spread::assess(nodes, &key) {
            None => Change::Withdraw { case: key, into: None },
            Some(assessment) => {
                // One that is over must reopen before any of its members does.
                if assessment.proof.is_none() && assessment.members.len() >= LARGE {
                    self.resting
                        .insert(key, now_ms + (assessment.members.len() / MEMBERS_PER_MS) as i64);
                }
                assessment.into()
            }
        };
        due.into_iter().map(change).collect()
    }
}
