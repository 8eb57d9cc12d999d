//! The nodes whose drivers, firmware or kernel differ from those of their pool.

use std::collections::BTreeMap;

use model::ClusterId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::inventory::NodeFacts;

/// The component that an agent reports only in Kubernetes.
pub const KUBELET: &str = "kubelet";

/// One component across one pool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PoolVersions {
    pub cluster: ClusterId,
    /// The nodes' `pool` label, or else the model of their GPUs.
    pub pool: String,
    pub component: String,
    /// The kind of card, for firmware. Otherwise empty.
    pub model: String,
    /// That of most nodes.
    pub usual: String,
    /// How many report the component.
    pub nodes: usize,
    pub differing: Vec<NodeVersion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeVersion {
    pub node: String,
    /// Several, if its cards differ among themselves.
    pub version: String,
}

/// `nodes` are one cluster's, with their names.
pub fn compare(cluster: &ClusterId, nodes: &[(String, NodeFacts)]) -> Vec<PoolVersions> {
    let mut groups = BTreeMap::<_, BTreeMap<&String, Vec<&str>>>::new();
    for (name, facts) in nodes.iter().filter(|(_, facts)| !facts.has_left) {
        let model = facts.gpus.iter().find_map(|gpu| gpu.hardware.model.as_deref());
        let pool = facts.labels.get("pool").or(model).unwrap_or_default();
        for one in &facts.versions {
            groups
                .entry((pool, &one.component, &one.model))
                .or_default()
                .entry(name)
                .or_default()
                .push(&one.version);
        }
    }
    let group = |((pool, component, model), nodes): (
        (&str, &String, &String),
        BTreeMap<&String, Vec<&str>>,
    )| {
        let mut counts = BTreeMap::<_, usize>::new();
        nodes.values().flatten().for_each(|version| *counts.entry(*version).or_default() += 1);
        // In a tie, the later one is taken to be what the pool is moving to.
        let numbers = |version: &str| {
            Vec::from_iter(
                version
                    .split(|c: char| !c.is_ascii_digit())
                    .filter_map(|it| it.parse::<u64>().ok()),
            )
        };
        let usual = counts
            .into_iter()
            .max_by_key(|(version, count)| (*count, numbers(version)))
            .map_or("", |it| it.0);
        let differing = nodes.iter().filter(|(_, versions)| **versions != [usual]);
        PoolVersions {
            cluster: cluster.clone(),
            pool: pool.to_owned(),
            component: component.clone(),
            model: model.clone(),
            usual: usual.to_owned(),
            nodes: nodes.len(),
            differing: differing
                .map(|(node, versions)| NodeVersion {
                    node: (*node).clone(),
                    version: versions.join(", "),
                })
                .collect(),
        }
    };
    groups.into_iter().map(group).collect()
}
