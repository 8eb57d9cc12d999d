//! A rule file as it is shown. It is stored beside the text, so that listing rules compiles nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupOutline {
    pub name: String,
    pub interval_ms: i64,
    pub limit: usize,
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
    pub for_ms: i64,
    pub keep_firing_for_ms: i64,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Its selectors name customers or clusters.
    pub names_places: bool,
}

impl RuleOutline {
    /// It must be the rule's own label, since customers choose those of their series.
    pub(crate) fn is_for_customers(&self) -> bool {
        self.labels.get("audience").is_some_and(|audience| audience == "customer")
    }
}
