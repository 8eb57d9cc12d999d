//! All that operators have said about paging, and what follows from it for one alert.

use std::collections::BTreeMap;

use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS, Time};
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterState, Fleet, Labels};

use crate::inhibit::InhibitSources;
use crate::route::{ResolvedRoute, SEVERITY_LABEL};
use crate::{
    Group, MaintenanceWindow, Matchers, Receiver, ReceiverKind, Routing, Silence, TrackedAlert,
    fingerprint,
};

const DEFAULT_GROUP_BY: [&str; 3] = ["alertname", CUSTOMER_LABEL, CLUSTER_LABEL];
const DEFAULT_GROUP_WAIT_MS: i64 = 5 * SECOND_MS;
const DEFAULT_GROUP_INTERVAL_MS: i64 = MINUTE_MS;
const DEFAULT_REPEAT_MS: i64 = 4 * HOUR_MS;
/// Alertmanager forgets an alert that is not sent again.
pub(crate) const FORWARD_INTERVAL_MS: i64 = 5 * MINUTE_MS;

#[derive(Debug, Clone, Default)]
pub struct RoutingPolicy {
    pub receivers: BTreeMap<String, Receiver>,
    pub routing: Routing,
    pub silences: Vec<Silence>,
    pub windows: Vec<MaintenanceWindow>,
}

/// How one alert reaches one receiver.
#[derive(Debug, Clone)]
pub(crate) struct Destination {
    pub group: Group,
    pub wait_ms: i64,
    pub interval_ms: i64,
    pub repeat_ms: Option<i64>,
    /// For an escalation, when it is due.
    pub escalates_ms: Option<i64>,
}

impl RoutingPolicy {
    /// The receivers that an alert with these labels would reach first.
    pub fn receivers_of(&self, labels: Labels, of_incident: bool) -> Vec<&str> {
        let alert = Alert {
            key: String::new(),
            state: AlertState::Firing,
            labels,
            annotations: BTreeMap::new(),
            starts_at: Time(0),
            ends_at: None,
            urgent: false,
            page: 1,
            incident: of_incident.then_some(0),
            path: String::new(),
        };
        self.destinations(&alert, |_| None).into_keys().collect()
    }

    /// `paged_ms` tells when a receiver got the alert. Of two ways to one receiver, the first counts.
    pub(crate) fn destinations(
        &self,
        alert: &Alert,
        paged_ms: impl Fn(&str) -> Option<i64>,
    ) -> BTreeMap<&str, Destination> {
        // Triage has judged that a lesser incident can wait in the queue.
        let pages =
            alert.incident.is_none() || alert.labels.get(SEVERITY_LABEL) == Some("critical");
        let allowed =
            || self.receivers.values().filter(|receiver| receiver.may_hear_of(&alert.labels));
        let mut found = BTreeMap::new();
        let mut escalations = Vec::new();
        for leaf in self.routing.route.leaves(&ResolvedRoute::default(), &alert.labels) {
            if !pages && !leaf.asks_by_severity {
                continue;
            }
            let chosen = |receiver: &&Receiver| {
                leaf.receiver.map_or(receiver.default, |name| name == receiver.name)
            };
            for receiver in allowed().filter(chosen) {
                found
                    .entry(receiver.name.as_str())
                    .or_insert_with(|| destination(&leaf, receiver, alert));
            }
            let first_page =
                allowed().filter(chosen).filter_map(|receiver| paged_ms(&receiver.name)).min();
            let Some(first_page) = first_page else { continue };
            for step in leaf.escalate {
                for receiver in allowed().filter(|receiver| receiver.name == step.receiver) {
                    let escalates_ms = Some(first_page + step.after.0);
                    let later = Destination { escalates_ms, ..destination(&leaf, receiver, alert) };
                    escalations.push((receiver.name.as_str(), later));
                }
            }
        }
        for receiver in allowed().filter(|receiver| !receiver.matchers.is_empty()) {
            let asked = pages || receiver.matchers.mention(SEVERITY_LABEL);
            if asked && receiver.matchers.matches(&alert.labels) {
                let leaf = ResolvedRoute {
                    path: receiver.matchers.to_string(),
                    ..ResolvedRoute::default()
                };
                found
                    .entry(receiver.name.as_str())
                    .or_insert_with(|| destination(&leaf, receiver, alert));
            }
        }
        // Triage names the hardware provider's receiver, for a cluster that has opted in.
        let provider = alert.incident.and(alert.labels.get("provider"));
        for receiver in allowed().filter(|receiver| Some(receiver.name.as_str()) == provider) {
            let leaf = ResolvedRoute::default();
            found
                .entry(receiver.name.as_str())
                .or_insert_with(|| destination(&leaf, receiver, alert));
        }
        for (receiver, later) in escalations {
            found.entry(receiver).or_insert(later);
        }
        found
    }

    /// Why each alert is muted, in order, and when silences and windows next change that.
    pub(crate) fn mutes<'a>(
        &self,
        alerts: impl Iterator<Item = &'a TrackedAlert> + Clone,
        fleet: &Fleet,
        now_ms: i64,
    ) -> (Vec<Option<String>>, Option<i64>) {
        let mut active: Vec<(&Matchers, String)> = Vec::new();
        let mut edges = Vec::new();
        for silence in &self.silences {
            edges.extend([silence.starts_at.0, silence.ends_at.0]);
            if silence.is_active(now_ms) {
                active.push((&silence.matchers, format!("silence {}", silence.id)));
            }
        }
        for window in &self.windows {
            for occasion in window.occasions(now_ms) {
                edges.extend([occasion.start, occasion.end]);
                if occasion.contains(&now_ms) {
                    active.push((&window.matchers, format!("maintenance window {}", window.name)));
                }
            }
        }
        let firing =
            alerts.clone().filter(|tracked| !tracked.is_resolved()).map(|tracked| &tracked.alert);
        let sources: Vec<_> = self
            .routing
            .inhibit_rules
            .iter()
            .map(|rule| InhibitSources::new(rule, firing.clone()))
            .collect();

        let why = |labels: &Labels| {
            let cluster = labels.get(CLUSTER_LABEL).and_then(|id| fleet.cluster(id));
            if let Some(state @ (ClusterState::Observing | ClusterState::Retired)) =
                cluster.map(|c| c.spec.state)
            {
                return Some(format!("the cluster is {state}"));
            }
            if let Some((_, name)) = active.iter().find(|(matchers, _)| matchers.matches(labels)) {
                return Some(name.clone());
            }
            let source = sources.iter().find_map(|sources| sources.muting(labels))?;
            Some(format!("alert {}", fingerprint(&source.key)))
        };
        let reasons = alerts.map(|tracked| why(&tracked.alert.labels)).collect();
        (reasons, edges.into_iter().filter(|edge| *edge > now_ms).min())
    }
}

fn destination(leaf: &ResolvedRoute, receiver: &Receiver, alert: &Alert) -> Destination {
    let by = |names: &[&str]| {
        Group::shared(&leaf.path, alert.labels.filter(|name| names.contains(&name)))
    };
    if receiver.kind == ReceiverKind::Alertmanager {
        // It does its own grouping and waiting.
        let (group, repeat_ms) = (by(&[CLUSTER_LABEL]), Some(FORWARD_INTERVAL_MS));
        return Destination { group, wait_ms: 0, interval_ms: 0, repeat_ms, escalates_ms: None };
    }
    // An incident already is all that triage knows of one fault.
    let is_incident = alert.incident.is_some();
    let group = match leaf.group_by {
        Some(names) if names.iter().any(|name| name == "...") => Group::alone(alert),
        Some(names) => by(&names.iter().map(String::as_str).collect::<Vec<_>>()),
        None if is_incident => Group::alone(alert),
        None => by(&DEFAULT_GROUP_BY),
    };
    let lone_incident = is_incident && group.key == alert.key;
    let or_default = |set: Option<crate::Period>, default_ms| match set {
        Some(period) => period.0,
        None if lone_incident => 0,
        None => default_ms,
    };
    Destination {
        group,
        wait_ms: or_default(leaf.group_wait, DEFAULT_GROUP_WAIT_MS),
        interval_ms: or_default(leaf.group_interval, DEFAULT_GROUP_INTERVAL_MS),
        repeat_ms: leaf
            .repeat_interval
            .map(|period| period.0)
            .or((!is_incident).then_some(DEFAULT_REPEAT_MS)),
        escalates_ms: None,
    }
}
