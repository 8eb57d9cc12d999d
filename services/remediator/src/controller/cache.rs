//! The cluster as it was last seen. Our own writes go in at once, so that the budget never waits for a watch.

use std::collections::BTreeMap;

use model::time::{SECOND_MS, now_ms};
use remediation::PoolSummary;
use remediation::sync::Report;

use crate::kubernetes::nodes::Member;
use crate::kubernetes::pools::Pools;
use crate::kubernetes::remediations::StoredRemediation;

/// Conditions go stale with time alone.
const SUMMARY_LASTS_MS: i64 = 5 * SECOND_MS;

#[derive(Default)]
pub struct Cache {
    pub pools: Pools,
    nodes: BTreeMap<String, Member>,
    remediations: BTreeMap<String, StoredRemediation>,
    summaries: BTreeMap<String, (i64, PoolSummary)>,
    remediations_changed: bool,
}

impl Cache {
    pub fn new(pools: Pools) -> Self {
        Self { pools, remediations_changed: true, ..Self::default() }
    }

    pub fn node(&self, name: &str) -> Option<&Member> {
        self.nodes.get(name)
    }

    pub fn remediation(&self, name: &str) -> Option<&StoredRemediation> {
        self.remediations.get(name)
    }

    pub fn clear_nodes(&mut self) {
        self.nodes.clear();
    }

    pub fn clear_remediations(&mut self) {
        self.remediations.clear();
        self.note_remediations_changed();
    }

    /// Returns whether it is news.
    pub fn put_node(&mut self, name: &str, member: Option<Member>) -> bool {
        if self.nodes.get(name) == member.as_ref() {
            return false;
        }
        self.summaries.clear();
        match member {
            Some(member) => self.nodes.insert(name.to_owned(), member),
            None => self.nodes.remove(name),
        };
        true
    }

    /// Returns whether it is news. A watch may bring what is older than our own last write.
    pub fn put_remediation(&mut self, stored: StoredRemediation) -> bool {
        let version = |stored: &StoredRemediation| (stored.version.len(), stored.version.clone());
        if self
            .remediations
            .get(&stored.name)
            .is_some_and(|known| version(known) >= version(&stored))
        {
            return false;
        }
        self.remediations.insert(stored.name.clone(), stored);
        self.note_remediations_changed();
        true
    }

    pub fn remove_remediation(&mut self, name: &str) {
        if self.remediations.remove(name).is_some() {
            self.note_remediations_changed();
        }
    }

    fn note_remediations_changed(&mut self) {
        self.summaries.clear();
        self.remediations_changed = true;
    }

    pub fn take_remediations_changed(&mut self) -> bool {
        std::mem::take(&mut self.remediations_changed)
    }

    pub fn reports(&self) -> Vec<Report> {
        let report = |it: &StoredRemediation| {
            Some(Report::of(&it.name, &it.remediation.uid, it.remediation.status.as_ref()?))
        };
        self.remediations.values().filter_map(report).collect()
    }

    pub fn summary(&mut self, pool: &str) -> Option<&PoolSummary> {
        let (desired_healthy, now_ms) = (self.pools.get(pool)?.desired_healthy, now_ms());
        if self
            .summaries
            .get(pool)
            .is_none_or(|(made_ms, _)| (now_ms - made_ms).abs() > SUMMARY_LASTS_MS)
        {
            let all = self
                .nodes
                .values()
                .map(|it| (it, self.remediations.get(&it.node.name).map(|it| &it.remediation)));
            // A node that has lost its GPUs may have lost its pool's label, and still counts.
            let members = all.filter(|(member, remediation)| match &member.pool {
                Some(own) => own == pool,
                None => remediation
                    .and_then(|it| it.status.as_ref())
                    .is_some_and(|status| status.is_out()),
            });
            let summary = PoolSummary::of(
                members.map(|(member, remediation)| (&member.node, remediation)),
                desired_healthy,
                now_ms,
            );
            self.summaries.insert(pool.to_owned(), (now_ms, summary));
        }
        self.summaries.get(pool).map(|(_, summary)| summary)
    }
}
