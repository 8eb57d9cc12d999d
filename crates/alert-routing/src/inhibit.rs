//! One alert mutes others that it explains.

use std::collections::HashMap;

use model::{Alert, CLUSTER_LABEL, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Matchers;

/// While a source fires, targets in its cluster with the same `equal` labels page nobody.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InhibitRule {
    /// Every alert unless set.
    #[serde(default)]
    pub source_matchers: Matchers,
    /// Every alert unless set.
    #[serde(default)]
    pub target_matchers: Matchers,
    #[serde(default)]
    pub equal: Vec<String>,
}

impl InhibitRule {
    fn compared(&self, labels: &Labels) -> Labels {
        labels.filter(|name| name == CLUSTER_LABEL || self.equal.iter().any(|equal| equal == name))
    }
}

/// The firing sources of one rule, by the labels that a target must share.
pub(crate) struct InhibitSources<'a> {
    rule: &'a InhibitRule,
    /// The flag says that the source is a target too.
    by_labels: HashMap<Labels, (&'a Alert, bool)>,
}

impl<'a> InhibitSources<'a> {
    pub fn new(rule: &'a InhibitRule, firing: impl Iterator<Item = &'a Alert>) -> Self {
        let mut by_labels = HashMap::new();
        for alert in firing.filter(|alert| rule.source_matchers.matches(&alert.labels)) {
            let source = (alert, rule.target_matchers.matches(&alert.labels));
            let kept = by_labels.entry(rule.compared(&alert.labels)).or_insert(source);
            if kept.1 && !source.1 {
                *kept = source;
            }
        }
        Self { rule, by_labels }
    }

    /// Alerts that match both sides do not mute each other, or all of them would be quiet.
    pub fn muting(&self, target: &Labels) -> Option<&'a Alert> {
        if self.by_labels.is_empty() || !self.rule.target_matchers.matches(target) {
            return None;
        }
        let own = self.rule.compared(target);
        let is_source = self.rule.source_matchers.matches(target);
        // A source without a cluster is about the whole fleet.
        [own.with(CLUSTER_LABEL, ""), own]
            .iter()
            .filter_map(|labels| self.by_labels.get(labels))
            .find(|(_, is_target)| !(is_source && *is_target))
            .map(|(source, _)| *source)
    }
}
