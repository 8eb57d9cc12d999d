//! A cluster's state in pieces, so that a page waits for one node to be saved and not for all of them.
//!
//! A node that was saved ahead of the cluster's offset sees some signals twice after a restart, which changes nothing.

use super::sources::SourceWarnings;
use super::{MAX_SAVED, Triage};
use crate::inventory::NodeFacts;
use crate::policy::TriagePolicy;

#[derive(Debug)]
pub struct SavedNode {
    pub name: String,
    /// `None` for a node that is gone, or that turned out to be another's alias.
    pub state: Option<String>,
    /// Also `None` for one that an operator has removed.
    pub facts: Option<NodeFacts>,
    /// Its GPUs or cases have changed, and not just the times at which it was seen.
    pub changed: bool,
}

impl Triage {
    pub fn restore(
        policy: TriagePolicy,
        cluster: Option<&str>,
        nodes: impl IntoIterator<Item = (String, String)>,
    ) -> serde_json::Result<Self> {
        let mut triage = Self { sources: SourceWarnings::after_restart(), ..Self::new(policy) };
        if let Some(cluster) = cluster {
            triage.state = serde_json::from_str(cluster)?;
        }
        for (name, document) in nodes {
            let node = triage.state.nodes.entry(name).or_default();
            *node = serde_json::from_str(&document)?;
            (node.dirty, node.saved_seen_ms) = (true, node.seen_ms().collect());
            // A parent may have been resting when its members were saved.
            let unsettled = node.cases.iter().filter(|case| !case.settled);
            triage.parents.outdate(unsettled.filter_map(|case| case.spread.clone()));
        }
        Ok(triage)
    }

    /// The nodes that must be saved with the changes that were just judged, and some of those that can wait.
    pub fn save_changed(&mut self, now_ms: i64) -> serde_json::Result<Vec<SavedNode>> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.append(&mut self.state.removed);
        for name in &changed {
            self.to_save.remove(name);
        }
        let others: Vec<_> =
            std::iter::from_fn(|| self.to_save.pop_first()).take(2 * MAX_SAVED).collect();
        let names = changed.into_iter().map(|name| (name, true));
        let names = names.chain(others.into_iter().map(|name| (name, false)));
        names.map(|(name, changed)| self.save_node(name, changed, now_ms)).collect()
    }

    /// Gives the cluster's own document. Store it once [`Triage::is_saving`] is false: the saved nodes then hold all
    /// that came before this call.
    pub fn begin_checkpoint(&mut self, now_ms: i64) -> serde_json::Result<String> {
        self.state.forget_old(now_ms);
        let unsaved = self.state.nodes.iter().filter(|(_, node)| node.unsaved);
        self.to_save.extend(unsaved.map(|(name, _)| name.clone()));
        serde_json::to_string(&self.state)
    }

    pub fn is_saving(&self) -> bool {
        !self.to_save.is_empty()
    }

    fn save_node(
        &mut self,
        name: String,
        changed: bool,
        now_ms: i64,
    ) -> serde_json::Result<SavedNode> {
        let Some(node) = self.state.nodes.get_mut(&name) else {
            return Ok(SavedNode { name, state: None, facts: None, changed });
        };
        (node.unsaved, node.saved_seen_ms) = (false, node.seen_ms().collect());
        let changed = node.note_inventory(&self.policy.settings) || changed;
        let facts =
            node.removed_ms().is_none().then(|| NodeFacts::of(node, &self.policy.settings, now_ms));
        Ok(SavedNode { name, state: Some(serde_json::to_string(node)?), facts, changed })
    }
}
