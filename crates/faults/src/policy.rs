//! What operators have set for a cluster and its customer.

use std::collections::BTreeMap;

use model::{Cluster, Severity, TriageSettings};

use crate::catalog::Cause;

/// Shippers cut a backlog anywhere, and a request that must be retried falls behind the others.
const ABSENCE_GRACE_MS: i64 = model::time::MINUTE_MS;

/// What operators have said about a cluster and its customer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TriagePolicy {
    pub settings: TriageSettings,
    /// By `kind:code`, rule or kind. The most exact one counts.
    pub severities: BTreeMap<String, Severity>,
    /// How long, by our clock, the samples of a GPU or a node may trail the others before it counts as missing.
    pub absence_grace_ms: i64,
    /// The cluster's own.
    pub labels: BTreeMap<String, String>,
}

impl TriagePolicy {
    pub fn of(cluster: &Cluster) -> Self {
        Self {
            settings: cluster.spec.triage.clone(),
            severities: cluster.customer.severities.clone(),
            absence_grace_ms: ABSENCE_GRACE_MS,
            labels: cluster.spec.labels.clone(),
        }
    }

    pub(crate) fn silent_ms(&self) -> i64 {
        i64::from(self.settings.silent_after_seconds) * model::time::SECOND_MS
    }

    pub(crate) fn severity_of(&self, cause: &Cause) -> Option<Severity> {
        if self.severities.is_empty() {
            return None;
        }
        let rule = cause.rule;
        let by_code = cause.code.as_ref().map(|code| format!("{}:{code}", rule.kind));
        // A whole kind does not take in the lines that tell of health.
        let by_kind = rule.severity.map(|_| rule.kind.to_string());
        let names = [by_code, Some(rule.id.clone()), by_kind];
        names.into_iter().flatten().find_map(|name| self.severities.get(&name).copied())
    }
}
