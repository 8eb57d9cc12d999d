//! A cluster's state in pieces, so that a page waits for one node to be saved and not for all of them.
//!
//! A node that was saved ahead of the cluster's offset sees some signals twice after a restart, which changes nothing.

use super::Triage;
use crate::inventory::NodeFacts;
use crate::policy::TriagePolicy;

#[derive(Debug)]
pub struct SavedNode {
    pub name: String,
    /// `None` for a node that is gone, or that turned out to be another's alias.
    pub content: Option<(String, NodeFacts)>,
    /// Its GPUs or cases have changed, and not just the times at which it was seen.
    pub changed: bool,
}

impl Triage {
    pub fn restore(
        policy: TriagePolicy,
        cluster: Option<&str>,
        nodes: impl IntoIterator<Item = (String, String)>,
    ) -> serde_json::Result<Self> {
        let mut triage = Self::new(policy);
        if let Some(cluster) = cluster {
            triage.state = serde_json::from_str(cluster)?;
        }
        for (name, document) in nodes {
            let node = triage.state.nodes.entry(name).or_default();
            *node = serde_json::from_str(&document)?;
            (node.dirty, node.saved_seen_ms) = (true, node.seen_ms().collect());
        }
        Ok(triage)
    }

    /// The nodes that must be saved with the changes that were just judged.
    pub fn save_changed(&mut self, now_ms: i64) -> serde_json::Result<Vec<SavedNode>> {
        let mut names = std::mem::take(&mut self.changed);
        names.append(&mut self.state.removed);
        names.into_iter().map(|name| self.save_node(name, true, now_ms)).collect()
    }

    /// Everything that has not been saved: the cluster's own document, and nodes.
    pub fn save_all(&mut self, now_ms: i64) -> serde_json::Result<(String, Vec<SavedNode>)> {
        self.state.forget_old(now_ms);
        for (name, node) in self.state.nodes.iter_mut().filter(|(_, node)| node.unsaved) {
            if node.note_inventory(&self.policy.settings) {
                self.changed.insert(name.clone());
            }
        }
        let mut saved = self.save_changed(now_ms)?;
        let unsaved = self.state.nodes.iter().filter(|(_, node)| node.unsaved);
        for name in unsaved.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            saved.push(self.save_node(name, false, now_ms)?);
        }
        Ok((serde_json::to_string(&self.state)?, saved))
    }

    fn save_node(
        &mut self,
        name: String,
        changed: bool,
        now_ms: i64,
    ) -> serde_json::Result<SavedNode> {
        let Some(node) = self.state.nodes.get_mut(&name) else {
            return Ok(SavedNode { name, content: None, changed });
        };
        (node.unsaved, node.saved_seen_ms) = (false, node.seen_ms().collect());
        let facts = NodeFacts::of(node, &self.policy.settings, now_ms);
        Ok(SavedNode { name, content: Some((serde_json::to_string(node)?, facts)), changed })
    }
}
