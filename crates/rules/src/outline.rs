//! A rule file as it is shown. It is stored beside the text, so that listing rules compiles nothing.

use std::collections::BTreeMap;

use model::ClusterSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::report::RuleProblem;
use crate::{Language, PlaceMatcher};

pub(crate) const PAIR_OVERHEAD_BYTES: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub groups: Vec<GroupOutline>,
    /// The Kubernetes objects in the file that hold no rules.
    pub skipped: Vec<String>,
}

impl Outline {
    /// For a customer who reads a file of the whole fleet. A rule that names customers or clusters may name others.
    pub fn hide_staff_rules(&mut self) {
        let is_shown = |rule: &RuleOutline| rule.is_for_customers() && !rule.names_places;
        self.groups.iter_mut().for_each(|group| group.rules.retain(is_shown));
        self.groups.retain(|group| !group.rules.is_empty());
        self.skipped.clear();
    }

    /// For whoever applies the file to these clusters.
    pub fn warnings(&self, clusters: &ClusterSet) -> Vec<String> {
        let rules = self.groups.iter().flat_map(|group| &group.rules);
        let problems = rules.flat_map(|rule| RuleProblem::unknown_places(rule, clusters));
        problems.map(|problem| format!("{}: {}", problem.rule, problem.cause())).collect()
    }

    /// Their alerts are for staff, in a customer's file too.
    pub fn hide_global_groups(&mut self) {
        self.groups.retain(|group| !group.global);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupOutline {
    pub name: String,
    pub interval_ms: i64,
    pub limit: usize,
    #[serde(default)]
    pub global: bool,
    pub rules: Vec<RuleOutline>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RuleKind {
    Alerting,
    Recording,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleOutline {
    /// From its name and labels, so that its alerts outlast an edit of its expression or annotations.
    pub id: String,
    pub kind: RuleKind,
    pub name: String,
    pub expr: String,
    #[serde(default)]
    pub language: Language,
    pub for_ms: i64,
    pub keep_firing_for_ms: i64,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Its selectors name customers or clusters.
    pub names_places: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<PlaceMatcher>,
}

impl RuleOutline {
    /// About what it takes in memory.
    pub(crate) fn bytes(&self) -> usize {
        let pairs = self.labels.iter().chain(&self.annotations);
        let pairs = pairs.map(|(name, text)| PAIR_OVERHEAD_BYTES + name.len() + text.len());
        self.name.len() + self.expr.len() + pairs.sum::<usize>()
    }

    /// It must be the rule's own label, since customers choose those of their series.
    pub(crate) fn is_for_customers(&self) -> bool {
        self.labels.get("audience").is_some_and(|audience| audience == "customer")
    }
}
