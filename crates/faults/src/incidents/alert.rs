//! What an incident tells the alerting pipeline.

use std::collections::BTreeMap;

use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, Cluster, Labels, Severity};
use xxhash_rust::xxh3::xxh3_64;

use super::{Blocked, IncidentRecord, IncidentState, RepairState, Verdict};
use crate::verdict::{Action, Blame, Kind};

const PODS_NAMED: usize = 5;

impl IncidentRecord {
    /// The alert of a GPU that falls off the bus in this cluster, to see where it would go.
    pub fn sample_alert(cluster: &Cluster, now_ms: i64) -> Option<Alert> {
        let mut assessment = crate::watch::test_fault("node", now_ms)?;
        assessment.verdict.test = false;
        assessment.verdict.labels = Labels::new(&cluster.spec.labels);
        let owner = (cluster.customer.id.clone(), cluster.id().clone());
        Self::open(0, Some(owner), assessment, 0, now_ms).next_alert(None)
    }

    pub fn alert_key(&self) -> String {
        format!("incident/{}", self.incident.id)
    }

    /// The alert, if it differs from the last one. `provider` is the receiver that hears of faults that need hands.
    pub fn next_alert(&mut self, provider: Option<&str>) -> Option<Alert> {
        let (incident, verdict) = (&self.incident, &self.incident.verdict);
        // Conditions wait a few seconds, in which the same one on other nodes can make them one incident.
        let urgent = verdict.severity == Severity::Critical && verdict.kind != Kind::Condition;
        let has_paged = urgent && self.alert_digest.is_some();
        let parent_pages =
            incident.parent.is_some() && !self.in_fleet && self.escalations == 0 && !has_paged;
        let state = match incident.state {
            _ if self.is_held && self.alert_digest.is_none() => AlertState::Resolved,
            _ if parent_pages || verdict.severity == Severity::Info => AlertState::Resolved,
            IncidentState::Open => AlertState::Firing,
            IncidentState::Acknowledged => AlertState::Acknowledged,
            IncidentState::Resolved => AlertState::Resolved,
        };
        let (labels, annotations) = (self.labels(provider), self.annotations(state));
        let mut said = format!("{state} {} {} {annotations:?}", self.page, labels.encoded());
        said.extend(self.members.iter().map(Labels::encoded));
        let digest = (state != AlertState::Resolved).then(|| xxh3_64(said.as_bytes()));
        if std::mem::replace(&mut self.alert_digest, digest) == digest {
            return None;
        }
        let ends_at = incident.resolved_at.unwrap_or(verdict.last_seen_at);
        Some(Alert {
            key: self.alert_key(),
            state,
            labels,
            annotations,
            starts_at: verdict.first_seen_at,
            ends_at: (state == AlertState::Resolved).then_some(ends_at),
            urgent,
            page: self.page,
            incident: Some(incident.id),
            path: format!("/incidents/{}", incident.id),
            staff_only: verdict.test || incident.customer.is_none(),
            self_service: false,
            members: self.members(),
        })
    }

    /// A parent that a person reopens has only the names of its nodes.
    pub(crate) fn members(&self) -> Vec<Labels> {
        let named = self.incident.verdict.nodes.iter().map(|node| Labels::new([("node", node)]));
        if self.members.is_empty() && !self.is_resolved() {
            named.collect()
        } else {
            self.members.clone()
        }
    }

    pub(crate) fn labels(&self, provider: Option<&str>) -> Labels {
        fn text(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        let (incident, verdict) = (&self.incident, &self.incident.verdict);
        let is_of_gpu = matches!(verdict.kind, Kind::Xid | Kind::FallenOffBus | Kind::Amdgpu);
        let address = verdict.pci.filter(|_| is_of_gpu).map(String::from);
        let pairs = [
            ("alertname", "Incident".to_owned()),
            ("incident", incident.id.to_string()),
            (CUSTOMER_LABEL, text(incident.customer.as_ref())),
            (CLUSTER_LABEL, text(incident.cluster.as_ref())),
            ("node", text(verdict.node.as_ref())),
            ("gpu", text(verdict.gpu.clone().or(address))),
            ("pci", text(verdict.pci)),
            ("kind", verdict.kind.to_string()),
            ("code", text(verdict.code.as_ref())),
            ("blame", verdict.blame.to_string()),
            ("action", verdict.action.to_string()),
            ("severity", verdict.severity.to_string()),
            ("test", text(verdict.test.then_some(true))),
            ("provider", text(provider.filter(|_| needs_hands(verdict)))),
        ];
        let own = pairs.iter().map(|(name, value)| (*name, value.as_str()));
        Labels::new(verdict.labels.iter().chain(own))
    }

    fn annotations(&self, state: AlertState) -> BTreeMap<String, String> {
        let (incident, verdict) = (&self.incident, &self.incident.verdict);
        let description = [std::slice::from_ref(&verdict.explanation), &verdict.reasons].concat();
        let by = incident.acknowledged_by.clone().filter(|_| state == AlertState::Acknowledged);
        let pairs = [
            ("summary", Some(verdict.summary.clone())),
            ("description", Some(description.join(" "))),
            ("blocks", Some(verdict.blocks.to_string())),
            ("next_step", Some(verdict.next_step.clone())),
            ("serial", verdict.hardware.as_ref().and_then(|hardware| hardware.serial.clone())),
            ("acknowledged_by", by),
        ];
        pairs.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect()
    }
}

fn needs_hands(verdict: &Verdict) -> bool {
    let is_theirs = verdict.repair.is_some_and(|repair| repair.state == RepairState::WithProvider);
    let is_broken = verdict.blame == Blame::Hardware && verdict.action >= Action::Inspect;
    verdict.severity == Severity::Critical && !verdict.test && (is_broken || is_theirs)
}

impl std::fmt::Display for Blocked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.gpus, self.whole_node) {
            (0, true) => f.write_str("the whole node")?,
            (1, _) => f.write_str("1 GPU")?,
            (gpus, true) => write!(f, "{gpus} GPUs (the whole node)")?,
            (gpus, false) => write!(f, "{gpus} GPUs")?,
        }
        for (at, pod) in self.pods.iter().take(PODS_NAMED).enumerate() {
            write!(f, "{}{pod}", if at == 0 { "; pods: " } else { ", " })?;
        }
        match self.pods.len().saturating_sub(PODS_NAMED) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
