//! Why an alert pages nobody just now: its cluster's state, a silence, a maintenance window or another alert.

use std::collections::HashMap;

use model::time::MINUTE_MS;
use model::{Alert, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterState, Fleet, Labels};

use crate::destinations::Dispatcher;
use crate::inhibit::InhibitSources;
use crate::{Matchers, RoutingPolicy, TrackedAlert, fingerprint};

/// The silences and windows in force.
pub(crate) struct Mutes<'p> {
    staff: MuteIndex<'p>,
    /// Each customer's own silences, which mute only its own rules and receivers.
    by_customer: HashMap<&'p str, MuteIndex<'p>>,
    /// When one next starts or ends.
    pub next_ms: Option<i64>,
}

struct MuteIndex<'p> {
    /// Each with its name.
    active: Vec<(&'p Matchers, String)>,
    /// Places in `active`, each under one label that it requires. An alert is then compared with few of them.
    by_label: HashMap<(&'p str, &'p str), Vec<usize>>,
    unindexed: Vec<usize>,
}

impl<'p> Mutes<'p> {
    pub fn new(policy: &'p RoutingPolicy, now_ms: i64) -> Self {
        let (mut active, mut edges) = (Vec::new(), Vec::new());
        let mut own = HashMap::<_, Vec<_>>::new();
        for silence in &policy.silences {
            edges.extend([silence.starts_at.0, silence.ends_at.0]);
            if silence.is_active(now_ms) {
                let list = silence
                    .customer
                    .as_ref()
                    .map_or(&mut active, |id| own.entry(id.as_str()).or_default());
                list.push((&silence.matchers, format!("silence {}", silence.id)));
            }
        }
        for window in &policy.windows {
            for occasion in window.occasions(now_ms) {
                edges.extend([occasion.start, occasion.end]);
                if occasion.contains(&now_ms) {
                    active.push((&window.matchers, format!("maintenance window {}", window.name)));
                }
            }
        }
        if !policy.routing.time_intervals.is_empty() {
            edges.push((now_ms / MINUTE_MS + 1) * MINUTE_MS);
        }
        Self {
            staff: MuteIndex::new(active),
            by_customer: own
                .into_iter()
                .map(|(customer, own)| (customer, MuteIndex::new(own)))
                .collect(),
            next_ms: edges.into_iter().filter(|edge| *edge > now_ms).min(),
        }
    }

    pub fn of_customer(&self, alert: &Alert) -> Option<&str> {
        self.by_customer.get(alert.labels.get(CUSTOMER_LABEL)?)?.of_alert(alert)
    }

    /// For each of the alerts, which must be all that have not resolved.
    pub fn reasons<'a>(
        &self,
        alerts: impl Iterator<Item = &'a Alert> + Clone,
        policy: &'a RoutingPolicy,
        fleet: &Fleet,
    ) -> Vec<Option<String>> {
        let rules = policy.routing.inhibit_rules.iter();
        let sources: Vec<_> = rules
            .map(|rule| {
                InhibitSources::new(rule, alerts.clone().filter(|alert| !alert.self_service))
            })
            .collect();
        // A rule across clusters has no cluster whose state would mute it.
        let mut states = fleet.clusters().map(|cluster| cluster.spec.state).peekable();
        let is_all_held =
            states.peek().is_some() && states.all(|state| state != ClusterState::Live);
        let reason = |alert: &Alert| {
            let cluster = alert.labels.get(CLUSTER_LABEL).and_then(|id| fleet.cluster(id));
            let state = cluster.map(|cluster| cluster.spec.state);
            if let Some(state) = state.filter(|state| *state != ClusterState::Live) {
                return Some(format!("the cluster is {state}"));
            }
            if cluster.is_none() && alert.key.starts_with("rule/") && is_all_held {
                return Some("no cluster is live".to_owned());
            }
            if alert.self_service {
                return self.of_customer(alert).map(str::to_owned);
            }
            self.staff.of_alert(alert).map(str::to_owned).or_else(|| {
                let source = sources.iter().find_map(|sources| sources.muting(&alert.labels))?;
                Some(format!("alert {}", fingerprint(&source.key)))
            })
        };
        alerts.map(reason).collect()
    }
}

impl<'p> MuteIndex<'p> {
    fn new(active: Vec<(&'p Matchers, String)>) -> Self {
        let mut uses: HashMap<_, usize> = HashMap::new();
        for label in active.iter().flat_map(|(matchers, _)| matchers.required()) {
            *uses.entry(label).or_default() += 1;
        }
        let (mut by_label, mut unindexed) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (at, (matchers, _)) in active.iter().enumerate() {
            match matchers.required().min_by_key(|label| uses[label]) {
                Some(rarest) => by_label.entry(rarest).or_default().push(at),
                None => unindexed.push(at),
            }
        }
        Self { active, by_label, unindexed }
    }

    fn matching(&self, labels: &Labels) -> Option<&str> {
        let indexed = labels.iter().filter_map(|label| self.by_label.get(&label)).flatten();
        let candidates = indexed.chain(&self.unindexed).copied();
        let first = candidates.filter(|at| self.active[*at].0.matches(labels)).min()?;
        Some(&self.active[first].1)
    }

    fn of_alert(&self, alert: &Alert) -> Option<&str> {
        if self.active.is_empty() {
            return None;
        }
        // A parent lacks the labels in which its nodes differ, so `pool!="prod"` would match it whatever they are.
        let is_parent = alert.incident.is_some() && !alert.members.is_empty();
        self.matching(&alert.labels).filter(|_| !is_parent).or_else(|| {
            let of_member = |member: &Labels| {
                self.matching(&Labels::new(alert.labels.iter().chain(member.iter())))
            };
            let mut names = alert.members.iter().map(of_member);
            let first = names.next()??;
            names.all(|name| name.is_some()).then_some(first)
        })
    }
}

/// Tells whether a silence with these matchers would by itself mute an alert.
pub fn would_mute(matchers: &Matchers) -> impl Fn(&Alert) -> bool {
    let mutes = MuteIndex::new(vec![(matchers, String::new())]);
    move |alert| mutes.of_alert(alert).is_some()
}

impl RoutingPolicy {
    /// Tells why an incident's alert would reach none of our staff just now, in words that its customer may read.
    pub fn why_not_paged<'a>(
        &'a self,
        fleet: &'a Fleet,
        now_ms: i64,
    ) -> impl Fn(&Alert) -> Option<&'static str> + 'a {
        let (mutes, dispatcher) =
            (Mutes::new(self, now_ms), Dispatcher::new(self, fleet, Some(now_ms)));
        move |alert| {
            let cluster = alert.labels.get(CLUSTER_LABEL).and_then(|id| fleet.cluster(id));
            let dispatch = dispatcher.dispatch(&TrackedAlert::new(alert.clone(), 0), &[], 0);
            if cluster.is_some_and(|cluster| cluster.spec.state != ClusterState::Live) {
                Some("the cluster is not live yet: ask the operators to make it so")
            } else if !dispatch.destinations.keys().any(|name| dispatcher.is_staff(name)) {
                Some(
                    "no receiver of the operators takes this cluster's faults: ask them to add one",
                )
            } else {
                mutes
                    .staff
                    .of_alert(alert)
                    .map(|_| "a silence or a maintenance window mutes this cluster's faults")
            }
        }
    }
}
