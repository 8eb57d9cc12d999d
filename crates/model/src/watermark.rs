//! How far the writers have come: all that was acknowledged before a cluster's watermark can be queried.

use std::collections::BTreeMap;

use crate::ClusterKey;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Watermark {
    /// Of every cluster that is not behind.
    pub time_ms: i64,
    /// The clusters that send more than can be stored, and whose backlog is read apart.
    pub behind: BTreeMap<ClusterKey, i64>,
}

impl Watermark {
    pub fn at(time_ms: i64) -> Self {
        Self { time_ms, behind: BTreeMap::new() }
    }

    pub fn of(&self, cluster: ClusterKey) -> i64 {
        self.behind.get(&cluster).map_or(self.time_ms, |own_ms| self.time_ms.min(*own_ms))
    }

    /// Of the cluster that is furthest behind.
    pub fn oldest_ms(&self) -> i64 {
        self.behind.values().copied().fold(self.time_ms, i64::min)
    }
}
