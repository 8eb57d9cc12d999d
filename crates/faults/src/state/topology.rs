//! The labels that say where a node is, under the names that incidents give them.

use model::{Labels, TriageSettings};

use super::naming::clip_name;
use crate::pattern;

pub const RACK: &str = "rack";
pub const SWITCH: &str = "switch";

/// The earlier alternative of a pattern wins.
const BUILT_IN: [(&str, &str); 4] = [
    (RACK, "rack|*/rack|*rack_id|*/gce-topology-subblock"),
    (
        SWITCH,
        "switch|*leaf_switch|leaf|*/leaf|*/leafgroup|network.topology.nvidia.com/block|*/network-node-layer-3|*/switch",
    ),
    ("pool", "pool|*nodepool|*node_pool|*nodegroup|*agentpool"),
    ("zone", "zone|topology.kubernetes.io/zone"),
];

pub struct NodeLabelPatterns(Vec<(String, String)>);

impl NodeLabelPatterns {
    pub fn of(settings: &TriageSettings) -> Self {
        let own = settings.node_labels.iter().map(|(name, from)| (name.as_str(), from.as_str()));
        let built_in =
            BUILT_IN.into_iter().filter(|(name, _)| !settings.node_labels.contains_key(*name));
        // Prometheus spells every other character of a label's name so.
        let is_replaced = |c: char| !c.is_ascii_alphanumeric() && !"*| ".contains(c);
        let spelt = |(name, from): (&str, &str)| (name.to_owned(), from.replace(is_replaced, "_"));
        Self(own.chain(built_in).map(spelt).collect())
    }

    /// `known`, with what a series says. kube-state-metrics puts `label_` before each name, and its other labels are
    /// about its own pod.
    pub fn update(&self, known: &Labels, series: &Labels, of_kube_state: bool) -> Labels {
        let offered = series.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("label_").or((!of_kube_state).then_some(name))?, value))
        });
        let offered: Vec<_> = offered.collect();
        Labels::new(self.0.iter().filter(|(_, from)| !from.is_empty()).filter_map(
            |(name, from)| {
                let mut choices = from.split('|');
                let found = choices
                    .find_map(|choice| offered.iter().find(|o| pattern::matches(choice, o.0)));
                Some((name, found.map(|label| clip_name(label.1)).or(known.get(name))?))
            },
        ))
    }
}

/// The rack, pool and the like among a Kubernetes node's labels, by the built-in patterns.
pub fn topology_labels(of_node: &Labels) -> Labels {
    let spelt = of_node
        .iter()
        .map(|(name, value)| (name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), value));
    NodeLabelPatterns::of(&TriageSettings::default()).update(
        &Labels::default(),
        &Labels::new(spelt),
        false,
    )
}
