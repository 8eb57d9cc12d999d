//! Files each signal under its node.

use std::collections::{BTreeMap, BTreeSet};

use model::time::DAY_MS;
use model::wire::{FaultSignals, KernelLine};
use model::{Labels, TriageSettings};
use serde::{Deserialize, Serialize};

use super::ClusterReports;
use super::clock::IMPORTED_MS;
use super::naming::{Aliases, Pairs, UNKNOWN_NODE, clip_name, name_of_instance};
use super::node::Node;
use super::series::Samples;
use super::topology::NodeLabelPatterns;
use crate::kernel::prefix::{self, LineTime};
use crate::metric::Metric;
use crate::{kernel, pattern};

pub const MAX_NODES: usize = 20_000;
const MAX_TESTS: usize = 16;
const NODE_KEPT_MS: i64 = 7 * DAY_MS;
/// The scrape jobs whose `up` is about a node, for a target that has never answered.
const EXPORTER_JOBS: &str =
    "*dcgm*|*node*exporter*|node|*gpu*exporter*|*gpu-metrics*|*amd*exporter*";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterHistory {
    /// Each is saved by itself.
    #[serde(skip)]
    pub nodes: BTreeMap<String, Node>,
    /// Nodes that are gone since the last save.
    #[serde(skip)]
    pub removed: BTreeSet<String>,
    pub(super) aliases: Aliases,
    pub reports: ClusterReports,
    /// The node of each pod with GPUs, by `namespace/name`.
    pub(super) gpu_pods: BTreeMap<String, String>,
    /// The test faults that agents have sent since the last evaluation, by id: the node, and when it arrived.
    #[serde(skip)]
    pub tests: BTreeMap<i64, (String, i64)>,
}

impl ClusterHistory {
    pub fn observe(&mut self, signals: &FaultSignals, settings: &TriageSettings) {
        let received_ms = signals.received_ms;
        let labels: Vec<_> =
            signals.series.iter().map(|series| Labels::from_encoded(&series.labels)).collect();
        let series: Vec<_> = (labels.iter().zip(&signals.series))
            .filter_map(|(labels, series)| Samples::new(labels, series, received_ms))
            .collect();
        let mut renamed = false;
        for samples in &series {
            renamed |= self.learn_names(samples, signals.received_ms);
        }
        if renamed {
            self.merge_aliases();
        }
        self.file_series(series, &NodeLabelPatterns::of(settings), received_ms);
        signals.kernel_lines.iter().for_each(|line| self.kernel_line(line, received_ms));
        for event in &signals.events {
            let name = if event.object_name.is_empty() { &event.node } else { &event.object_name };
            if let Some(node) = self.node_mut(clip_name(name)) {
                node.event(event, received_ms);
            }
            self.is_imported(event.time_ns / 1_000_000, received_ms);
        }
    }

    /// Also notes that an import is under way.
    pub(super) fn is_imported(&mut self, time_ms: i64, received_ms: i64) -> bool {
        let is_imported = received_ms - time_ms > IMPORTED_MS;
        self.reports.imported_ms = self.reports.imported_ms.max(is_imported.then_some(received_ms));
        is_imported
    }

    /// The known node whose exporter an `up` series is about.
    pub(super) fn node_of_target<'a>(&'a self, labels: &Pairs<'a>) -> Option<&'a str> {
        let learned = self.aliases.node_of(&labels.target()?).map(|name| self.resolve(name));
        let is_exporter = || pattern::matches(EXPORTER_JOBS, labels.get("job").unwrap_or_default());
        let name = learned.or_else(|| is_exporter().then(|| self.node_of(labels)))?;
        self.nodes.contains_key(name).then_some(name)
    }

    /// `None` once there are too many.
    pub fn node_mut(&mut self, name: &str) -> Option<&mut Node> {
        if !self.nodes.contains_key(name) && self.nodes.len() < MAX_NODES {
            self.nodes.entry(name.to_owned()).or_default().dirty = true;
        }
        let node = self.nodes.get_mut(name)?;
        (node.unsaved, node.has_new_signals) = (true, true);
        Some(node)
    }

    fn kernel_line(&mut self, line: &KernelLine, received_ms: i64) {
        self.is_imported(line.time_ns / 1_000_000, received_ms);
        let given = |name| Some(clip_name(name)).filter(|name| !name.is_empty());
        let name = given(&line.node)
            .or_else(|| self.aliases.node_of(&line.pod))
            .or_else(|| prefix::host(&line.text))
            .or_else(|| given(&line.pod));
        let name = self.resolve(name.unwrap_or(UNKNOWN_NODE)).to_owned();
        if let Some(id) =
            model::agent::test_fault_id(&line.text).filter(|_| self.tests.len() < MAX_TESTS)
        {
            self.tests.insert(id, (name.clone(), received_ms));
        }
        let Some(node) = self.node_mut(&name) else { return };
        let recorded_us = line.time_ns / 1000;
        for text in line.text.lines().map(kernel::clip) {
            node.kernel_line(text, recorded_us, Some(received_ms), || {
                LineTime::of(text, recorded_us)
            });
        }
    }

    fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        match self.aliases.node_of(name) {
            Some(node) if !self.nodes.get(name).is_some_and(|node| node.named) => node,
            _ => name,
        }
    }

    /// The node of an exporter's series.
    pub(super) fn node_of<'a>(&'a self, labels: &Pairs<'a>) -> &'a str {
        if let Some(node) = labels.node() {
            return node;
        }
        if let Some(hostname) = labels.hostname() {
            return self.resolve(hostname);
        }
        let instance = labels.get("instance");
        let known = [labels.get("pod"), instance].into_iter().flatten();
        let known = known.filter_map(|alias| self.aliases.node_of(alias)).next();
        self.resolve(known.or(instance.map(name_of_instance)).unwrap_or(UNKNOWN_NODE))
    }

    fn learn_names(&mut self, samples: &Samples, now_ms: i64) -> bool {
        let labels = &samples.labels;
        let node = labels.node();
        let (alias, node) = match samples.metric {
            Metric::NodeInfo => (labels.get("internal_ip"), node),
            // Exporters and `dmesg` run as DaemonSets.
            Metric::PodInfo if labels.get("created_by_kind").is_none_or(|k| k == "DaemonSet") => {
                (labels.first(&["exported_pod", "pod"]), node)
            }
            Metric::Uname => return self.learn_uname(labels, now_ms),
            // DCGM's Hostname is often its pod's name, and only one of the jobs that scrape it adds the node.
            _ => (labels.hostname(), node),
        };
        alias.zip(node).is_some_and(|(alias, node)| self.aliases.learn(alias, node, now_ms))
    }

    fn learn_uname(&mut self, labels: &Pairs, now_ms: i64) -> bool {
        let Some(hostname) = labels.get("nodename") else { return false };
        let instance = labels.get("instance");
        let known = [labels.get("pod"), instance].into_iter().flatten();
        let mut known = known.filter_map(|alias| self.aliases.node_of(alias));
        let node = labels.node().or(known.next()).unwrap_or(hostname).to_owned();
        let aliases = [hostname].into_iter().chain(instance);
        aliases.filter(|alias| self.aliases.learn(alias, &node, now_ms)).count() > 0
    }

    /// Signals may come before the series that tells their node's real name.
    fn merge_aliases(&mut self) {
        let moves: Vec<_> = (self.nodes.keys())
            .filter(|name| self.resolve(name) != *name)
            .map(|name| (name.clone(), self.resolve(name).to_owned()))
            .collect();
        for (alias, name) in moves {
            let Some(node) = self.nodes.remove(&alias) else { continue };
            self.nodes.entry(name).or_default().absorb(node);
            self.removed.insert(alias);
        }
    }

    /// Lets go of nodes that are long gone and have no incident.
    pub fn forget_old(&mut self, now_ms: i64) {
        self.aliases.forget_old(now_ms);
        self.reports.scrapes.forget_oldest();
        self.reports.listings.forget_oldest();
        let last_ms = |node: &Node| {
            let tracked = node.tracks.iter().map(|track| track.last().0).max();
            node.heard_ms().max(node.listed_ms).max(tracked)
        };
        let latest_ms = self.nodes.values().filter_map(last_ms).max().unwrap_or(now_ms).min(now_ms);
        let gone = self.nodes.extract_if(.., |_, node| {
            let is_recent = last_ms(node).is_none_or(|ms| ms > latest_ms - NODE_KEPT_MS);
            !is_recent && !node.cases.iter().any(|case| case.is_open())
        });
        self.removed.extend(gone.map(|(name, _)| name));
        let nodes = &self.nodes;
        self.gpu_pods.retain(|pod, node| {
            let mut held = nodes.get(node).into_iter().flat_map(|node| &node.allocations);
            held.any(|held| held.interval.pod.to_string() == *pod)
        });
    }
}

/// The names that a cluster's nodes go by, from the cluster's saved document.
#[derive(Default, Deserialize)]
pub struct NodeNames(ClusterHistory);

impl NodeNames {
    /// The node that a series or an alert with these labels is about.
    pub fn node_of<'a>(&'a self, labels: &'a Labels) -> Option<&'a str> {
        Some(self.0.node_of(&Pairs::of(labels))).filter(|name| *name != UNKNOWN_NODE)
    }
}
