//! Which receivers get an alert: by the routes, as a copy, by escalation, or in place of one that fails.

use std::collections::{BTreeMap, BTreeSet};

use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS, Time};
use model::{Alert, AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, Fleet, Labels};

use crate::delivery::{FAILING_AFTER_MS, RECEIVER_KEY_PREFIX};
use crate::group::Destination;
use crate::payload::FORWARD_INTERVAL_MS;
use crate::route::{ResolvedRoute, SEVERITY_LABEL};
use crate::{
    Audience, DeliveryFailure, Group, Matchers, Period, Receiver, ReceiverKind, RoutingPolicy,
    TrackedAlert,
};

const DEFAULT_GROUP_BY: [&str; 3] = ["alertname", CUSTOMER_LABEL, CLUSTER_LABEL];
const DEFAULT_GROUP_WAIT_MS: i64 = 5 * SECOND_MS;
const DEFAULT_GROUP_INTERVAL_MS: i64 = MINUTE_MS;
const DEFAULT_REPEAT_MS: i64 = 4 * HOUR_MS;
const INCIDENT_REPEAT_MS: i64 = 30 * MINUTE_MS;

pub(crate) struct Dispatcher<'p> {
    policy: &'p RoutingPolicy,
    /// The receivers that take alerts, by name.
    pub receivers: BTreeMap<&'p str, (&'p Receiver, Audience)>,
    /// Those of them that staff manage.
    managed: Vec<&'p Receiver>,
    /// The others, by their customer.
    self_service: BTreeMap<&'p str, Vec<&'p Receiver>>,
    /// The time intervals that hold. `None` if routes are taken as they are at any time.
    holding: Option<BTreeSet<&'p str>>,
    /// Those that may stand in for another, the best first.
    fallbacks: Vec<&'p Receiver>,
    /// The labels that any route or receiver looks at.
    tested: BTreeSet<&'p str>,
}

/// Where one alert goes.
#[derive(Default)]
pub(crate) struct Dispatch<'p> {
    /// By receiver.
    pub destinations: BTreeMap<&'p str, Destination>,
    /// The time interval that keeps it from everybody, or for a critical incident the route that sends it to nobody.
    pub dropped_by: Option<String>,
    /// It is a critical incident, and no receiver can take it.
    pub has_no_receiver: bool,
}

impl RoutingPolicy {
    /// Tells the group that an alert has, or will have, at each of its receivers.
    pub fn groups<'a>(
        &'a self,
        fleet: &Fleet,
    ) -> impl Fn(&TrackedAlert) -> Vec<(&'a str, Group)> + use<'a> {
        let dispatcher = Dispatcher::new(self, fleet, None);
        move |tracked| {
            let destinations = dispatcher.dispatch(tracked, &[], 0).destinations.into_iter();
            destinations
                .map(|(name, to)| (name, tracked.group_at(name).cloned().unwrap_or(to.group)))
                .collect()
        }
    }

    /// The receivers that an alert with these labels would reach first. Without a time, no time interval mutes it.
    pub fn receivers_of(
        &self,
        labels: Labels,
        of_incident: bool,
        fleet: &Fleet,
        time_ms: Option<i64>,
    ) -> Vec<&str> {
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
            staff_only: false,
            self_service: false,
            members: Vec::new(),
        };
        let dispatch =
            Dispatcher::new(self, fleet, time_ms).dispatch(&TrackedAlert::new(alert, 0), &[], 0);
        dispatch.destinations.into_keys().collect()
    }
}

impl<'p> Dispatcher<'p> {
    pub fn new(policy: &'p RoutingPolicy, fleet: &Fleet, now_ms: Option<i64>) -> Self {
        let routing = &policy.routing;
        let takes_alerts = policy.receivers.values().filter(|r| r.kind != ReceiverKind::Heartbeat);
        let receivers: BTreeMap<_, _> = takes_alerts
            .map(|receiver| (receiver.name.as_str(), (receiver, Audience::of(receiver, routing))))
            .collect();
        let providers: BTreeSet<_> = (fleet.clusters())
            .filter_map(|cluster| cluster.spec.triage.provider_receiver.as_deref())
            .collect();
        let (routed, for_all): (BTreeSet<_>, _) =
            (routing.receivers().collect(), routing.fleet_wide_receivers());
        // One that gets only some customers' alerts, or only copies, may be read by outsiders.
        let rank = |receiver: &Receiver| match receiver.name.as_str() {
            name if receiver.default || routing.root_receivers().any(|root| root == name) => {
                Some(0)
            }
            name if for_all.contains(name) => Some(1),
            name if routed.contains(name) || providers.contains(name) => None,
            _ => (receiver.matchers.is_empty() && receiver.person.is_none()).then_some(2),
        };
        let staff = receivers.values().filter(|(_, audience)| audience.is_staff());
        let mut fallbacks: Vec<_> =
            staff.map(|(receiver, _)| *receiver).filter(|r| rank(r).is_some()).collect();
        fallbacks.sort_by_key(|receiver| rank(receiver));
        let of_receivers = policy.receivers.values().map(|receiver| &receiver.matchers);
        let all = routing.matchers().chain(of_receivers).flat_map(Matchers::iter);
        let tested = all.map(|matcher| matcher.name()).collect();
        let (mut managed, mut self_service) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for &(receiver, _) in receivers.values() {
            match receiver.customer.as_ref().filter(|_| receiver.self_service) {
                Some(customer) => self_service.entry(customer.as_str()).or_default().push(receiver),
                None => managed.push(receiver),
            }
        }
        let holding = now_ms.map(|now_ms| {
            let holding = routing
                .time_intervals
                .iter()
                .filter(|interval| interval.contains(now_ms) == Ok(true));
            holding.map(|interval| interval.name.as_str()).collect()
        });
        Self { policy, receivers, managed, self_service, holding, fallbacks, tested }
    }

    pub fn may_send(&self, receiver: &str, alert: &Alert) -> bool {
        alert.key.strip_prefix(RECEIVER_KEY_PREFIX) != Some(receiver)
            && self.receivers.get(receiver).is_some_and(|(receiver, audience)| {
                audience.may_see_alert(alert) && (receiver.self_service || !alert.self_service)
            })
    }

    pub fn is_self_service(&self, receiver: &str) -> bool {
        self.receivers.get(receiver).is_some_and(|(receiver, _)| receiver.self_service)
    }

    pub fn is_staff(&self, receiver: &str) -> bool {
        self.receivers.get(receiver).is_some_and(|(_, audience)| audience.is_staff())
    }

    /// `failures` are of the alert's own pages. A cluster's parent goes wherever any of its members would have.
    pub fn dispatch(
        &self,
        tracked: &TrackedAlert,
        failures: &[DeliveryFailure],
        now_ms: i64,
    ) -> Dispatch<'p> {
        let Alert { labels, members, incident, .. } = &tracked.alert;
        let members =
            members.iter().filter(|_| incident.is_some() && labels.get(CLUSTER_LABEL).is_some());
        let distinct: BTreeSet<_> =
            members.map(|member| member.filter(|name| self.tested.contains(name))).collect();
        let each = distinct.iter().map(|member| {
            self.dispatch_as(
                tracked,
                &Labels::new(labels.iter().chain(member.iter())),
                failures,
                now_ms,
            )
        });
        let merged = each.reduce(|first, mut next| {
            next.destinations.extend(first.destinations);
            next.dropped_by = first.dropped_by.and(next.dropped_by);
            next.has_no_receiver |= first.has_no_receiver;
            next
        });
        merged.unwrap_or_else(|| self.dispatch_as(tracked, labels, failures, now_ms))
    }

    /// Of two ways to one receiver, the first counts.
    fn dispatch_as(
        &self,
        tracked: &TrackedAlert,
        labels: &Labels,
        failures: &[DeliveryFailure],
        now_ms: i64,
    ) -> Dispatch<'p> {
        let alert = &tracked.alert;
        let severity = alert.labels.get(SEVERITY_LABEL);
        let is_critical_incident = alert.incident.is_some() && severity == Some("critical");
        // Triage has judged that a lesser incident can wait in the queue.
        let pages = alert.incident.is_none() || is_critical_incident;
        let all = || self.managed.iter().copied();
        let allowed = || all().filter(|receiver| self.may_send(&receiver.name, alert));

        let routing = &self.policy.routing;
        let mut leaves = routing.route.leaves(&ResolvedRoute::default(), labels);
        leaves.retain(|leaf| !alert.self_service && (pages || leaf.asks_by_severity));
        let muted_by = |leaf: &ResolvedRoute| leaf.muted_by(self.holding.as_ref()?);
        let off_hours = leaves.iter().find_map(muted_by);
        leaves.retain(|leaf| muted_by(leaf).is_none());
        let (mut found, mut escalations, mut is_withheld) = (BTreeMap::new(), Vec::new(), false);
        for leaf in &leaves {
            let is_chosen = |receiver: &&Receiver| {
                leaf.receiver.map_or(receiver.default, |name| {
                    routing.members(name).any(|member| member == receiver.name)
                })
            };
            is_withheld |= all().filter(is_chosen).any(|r| !self.may_send(&r.name, alert));
            for receiver in allowed().filter(is_chosen) {
                let name = receiver.name.as_str();
                found.entry(name).or_insert_with(|| destination(leaf, receiver, alert, true));
            }
            let first_page =
                allowed().filter(is_chosen).filter_map(|r| tracked.paged_ms(&r.name)).min();
            let Some(first_page) = first_page else { continue };
            for step in leaf.escalate {
                for receiver in allowed().filter(|receiver| {
                    routing.members(&step.receiver).any(|member| member == receiver.name)
                }) {
                    let escalates_ms = Some(first_page + step.after.0);
                    let later =
                        Destination { escalates_ms, ..destination(leaf, receiver, alert, true) };
                    escalations.push((receiver, later));
                }
            }
        }
        let is_routed = !found.is_empty();
        for receiver in allowed().filter(|receiver| !receiver.matchers.is_empty()) {
            let asked = pages || receiver.matchers.mention(SEVERITY_LABEL);
            if asked && receiver.matchers.matches(labels) {
                let path = receiver.matchers.to_string();
                let leaf = ResolvedRoute { path, ..ResolvedRoute::default() };
                let copy = || {
                    destination(&leaf, receiver, alert, !is_routed && self.is_staff(&receiver.name))
                };
                found.entry(receiver.name.as_str()).or_insert_with(copy);
            }
        }

        let is_failing = |name: &str| {
            let lasts = |failure: &DeliveryFailure| now_ms - failure.since.0 >= FAILING_AFTER_MS;
            failures
                .iter()
                .any(|failure| failure.receiver.as_deref() == Some(name) && lasts(failure))
        };
        let staff_have_it = found.keys().any(|name| self.is_staff(name) && !is_failing(name));
        let has_failed = found.keys().any(|name| is_failing(name));
        let to_nobody = |leaf: &ResolvedRoute| {
            let name = leaf.receiver.filter(|name| routing.members(name).next().is_none())?;
            Some(format!("route {}, to {name:?}", leaf.path))
        };
        let is_off_hours = off_hours.is_some() && found.is_empty();
        let dropped_by = off_hours.or_else(|| leaves.iter().find_map(to_nobody));
        let is_urgent = pages && !matches!(severity, Some("warning" | "info" | "none"));
        let is_unrouted =
            !is_routed && dropped_by.is_none() && (is_critical_incident || pages && is_withheld);
        if !staff_have_it && (is_unrouted || has_failed && is_urgent) {
            // Whoever had it before the routes were edited keeps it.
            let told = allowed().filter(|r| is_unrouted && tracked.paged_ms(&r.name).is_some());
            let next_in_line = escalations.iter().map(|(receiver, _)| *receiver);
            let provider = alert.labels.get("provider");
            let candidates = told.chain(next_in_line).chain(self.fallbacks.iter().copied());
            for receiver in candidates.filter(|receiver| {
                let name = receiver.name.as_str();
                self.is_staff(name) && self.may_send(name, alert) && Some(name) != provider
            }) {
                let name = receiver.name.as_str();
                let stand_in = || destination(&ResolvedRoute::default(), receiver, alert, true);
                found.entry(name).or_insert_with(stand_in);
                if !is_failing(name) {
                    break;
                }
            }
        }
        let is_unheard =
            is_critical_incident && !is_routed && !found.keys().any(|name| self.is_staff(name));

        // Triage names the hardware provider's receiver, for a cluster that has opted in.
        let provider = alert.incident.and(alert.labels.get("provider"));
        for receiver in allowed().filter(|receiver| Some(receiver.name.as_str()) == provider) {
            let copy = || destination(&ResolvedRoute::default(), receiver, alert, false);
            found.entry(receiver.name.as_str()).or_insert_with(copy);
        }
        for (receiver, later) in escalations {
            found.entry(receiver.name.as_str()).or_insert(later);
        }
        // Last, so that nothing that a customer sets up decides whether staff are paged.
        let own = labels.get(CUSTOMER_LABEL).and_then(|customer| self.self_service.get(customer));
        for receiver in
            own.into_iter().flatten().filter(|receiver| self.may_send(&receiver.name, alert))
        {
            if (pages || receiver.matchers.mention(SEVERITY_LABEL))
                && receiver.matchers.matches(labels)
            {
                found.insert(
                    &receiver.name,
                    destination(&ResolvedRoute::default(), receiver, alert, false),
                );
            }
        }
        Dispatch {
            has_no_receiver: is_unheard && dropped_by.is_none(),
            dropped_by: dropped_by.filter(|_| is_unheard || is_off_hours && found.is_empty()),
            destinations: found,
        }
    }
}

/// Only those who are `on_call` can acknowledge an incident, so only they are reminded of it by default.
fn destination(
    leaf: &ResolvedRoute,
    receiver: &Receiver,
    alert: &Alert,
    on_call: bool,
) -> Destination {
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
    let or_default = |set: Option<Period>, default_ms| match set {
        Some(period) => period.0,
        None if lone_incident => 0,
        None => default_ms,
    };
    let default_repeat_ms = match alert.labels.get(SEVERITY_LABEL) {
        _ if !is_incident => Some(DEFAULT_REPEAT_MS),
        Some("critical") if on_call => Some(INCIDENT_REPEAT_MS),
        _ => None,
    };
    Destination {
        group,
        wait_ms: or_default(leaf.group_wait, DEFAULT_GROUP_WAIT_MS),
        interval_ms: or_default(leaf.group_interval, DEFAULT_GROUP_INTERVAL_MS),
        repeat_ms: leaf.repeat_interval.map(|period| period.0).or(default_repeat_ms),
        escalates_ms: None,
    }
}
