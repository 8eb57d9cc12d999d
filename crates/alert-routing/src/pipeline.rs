//! The open alerts, and what time and the policy make of them.
//!
//! All state is in the [`TrackedAlert`] alerts; groups and timers are derived at each step. So a pipeline that is rebuilt
//! from its stored alerts carries on exactly where the last one stopped.

use std::collections::{BTreeMap, BTreeSet};

use model::time::Time;
use model::{Alert, AlertState, Fleet};

use crate::delivery::{FAILING_AFTER_MS, RECEIVER_KEY_PREFIX, receiver_alert};
use crate::destinations::Dispatcher;
use crate::group::{Batch, GroupMember};
use crate::muting::Mutes;
use crate::{
    ACKNOWLEDGED_BY, DeliveryFailure, DeliveryFailures, Event, EventKind, Notification,
    NotificationReason, RoutingPolicy, TrackedAlert,
};

const NO_RECEIVER: &str = "no receiver takes it: add a default receiver, or a route for it";

#[derive(Debug, Default)]
pub struct Pipeline {
    alerts: BTreeMap<String, TrackedAlert>,
    changed: BTreeSet<String>,
    events: Vec<Event>,
    failures: DeliveryFailures,
}

#[derive(Debug, Default)]
pub struct PipelineOutput {
    pub notifications: Vec<Notification>,
    /// Unless an alert or the policy changes, nothing happens before this.
    pub next_ms: Option<i64>,
}

impl PipelineOutput {
    fn wake_at(&mut self, due_ms: i64) {
        self.next_ms = Some(self.next_ms.map_or(due_ms, |next_ms| next_ms.min(due_ms)));
    }
}

/// What must be stored together with the notifications.
#[derive(Debug, Default)]
pub struct Changes {
    pub alerts: Vec<TrackedAlert>,
    pub events: Vec<Event>,
}

impl Pipeline {
    pub fn new(open: Vec<TrackedAlert>) -> Self {
        let alerts = open.into_iter().map(|tracked| (tracked.alert.key.clone(), tracked)).collect();
        Self { alerts, ..Self::default() }
    }

    /// Returns whether they differ from those that it knew, so that a step is due.
    pub fn set_failures(&mut self, failures: DeliveryFailures) -> bool {
        std::mem::replace(&mut self.failures, failures) != self.failures
    }

    /// How many alerts have a page that has not arrived.
    pub fn undelivered(&self) -> usize {
        self.alerts.values().filter(|tracked| tracked.is_undelivered()).count()
    }

    /// Takes in `news`, in order, and sends what is due.
    pub fn step(
        &mut self,
        mut news: Vec<Alert>,
        policy: &RoutingPolicy,
        fleet: &Fleet,
        now_ms: i64,
    ) -> PipelineOutput {
        let (mut step, dispatcher) =
            (PipelineOutput::default(), Dispatcher::new(policy, fleet, Some(now_ms)));
        let mutes = Mutes::new(policy, now_ms);
        news.extend(self.receiver_alerts(&dispatcher, now_ms));
        loop {
            // A fault that came and went while we were down still pages, so its end waits for the next pass.
            let (mut unsent, mut deferred) = (BTreeSet::new(), BTreeSet::new());
            for alert in std::mem::take(&mut news) {
                let is_firing = alert.state == AlertState::Firing;
                if deferred.contains(&alert.key) || !is_firing && unsent.contains(&alert.key) {
                    deferred.insert(alert.key.clone());
                    news.push(alert);
                    continue;
                }
                unsent.extend(is_firing.then(|| alert.key.clone()));
                self.receive(alert, now_ms);
            }
            step.next_ms = mutes.next_ms;
            let unresolved = self.alerts.values().filter(|tracked| !tracked.is_resolved());
            let muted_by = mutes.reasons(unresolved.map(|tracked| &tracked.alert), policy, fleet);
            let batches = self.batches(&dispatcher, &mutes, muted_by, now_ms);
            // Sending starts the timers for repeats and escalations, which the next pass finds.
            if !self.send_due(batches, policy, now_ms, &mut step) && news.is_empty() {
                break;
            }
        }
        let of_alerts = self.alerts.values().flat_map(|tracked| &tracked.undelivered);
        let failures = of_alerts.chain(self.failures.by_receiver.values());
        let due = failures.map(|failure| failure.since.0 + FAILING_AFTER_MS);
        due.filter(|due_ms| *due_ms > now_ms).for_each(|due_ms| step.wake_at(due_ms));
        step
    }

    /// What has changed about the alerts for failing receivers.
    fn receiver_alerts(&self, dispatcher: &Dispatcher, now_ms: i64) -> Vec<Alert> {
        let ours = self.alerts.range(RECEIVER_KEY_PREFIX.to_owned()..).map(|(_, known)| known);
        let ours = ours.take_while(|known| known.alert.key.starts_with(RECEIVER_KEY_PREFIX));
        let mut open: BTreeMap<_, _> = (ours.filter(|known| !known.is_resolved()))
            .map(|known| (&known.alert.key, &known.alert))
            .collect();
        let mut news = Vec::new();
        for (name, failure) in &self.failures.by_receiver {
            // A customer sees its own receiver's failure, and nobody is paged for it.
            let known = dispatcher
                .receivers
                .get(name.as_str())
                .filter(|(receiver, _)| !receiver.self_service);
            let Some((_, audience)) = known else { continue };
            let alert = receiver_alert(name, audience, failure);
            if open.remove(&alert.key).is_none() && now_ms - failure.since.0 >= FAILING_AFTER_MS {
                news.push(alert);
            }
        }
        let (state, ends_at) = (AlertState::Resolved, Some(Time(now_ms)));
        news.extend(open.into_values().map(|alert| Alert { state, ends_at, ..alert.clone() }));
        news
    }

    /// Hands over what changed since the last call, and forgets the alerts that are closed.
    pub fn take_changes(&mut self) -> Changes {
        let changed = std::mem::take(&mut self.changed);
        let alerts = changed.iter().filter_map(|key| self.alerts.get(key)).cloned().collect();
        self.alerts.retain(|_, tracked| tracked.is_open());
        Changes { alerts, events: std::mem::take(&mut self.events) }
    }

    fn receive(&mut self, mut alert: Alert, now_ms: i64) {
        let known = self.alerts.get(&alert.key);
        let current = known.filter(|known| !known.is_resolved());
        if alert.incident.is_none() {
            // The evaluator and whoever acknowledges a rule's alert do not know of each other.
            let same_spell = current.filter(|current| current.alert.starts_at == alert.starts_at);
            match (alert.state, same_spell) {
                (AlertState::Acknowledged, None) => return,
                (AlertState::Firing, Some(current))
                    if current.is_acknowledged() && alert.page <= current.alert.page =>
                {
                    alert.state = AlertState::Acknowledged;
                    let by = current.alert.annotations.get_key_value(ACKNOWLEDGED_BY);
                    alert.annotations.extend(by.map(|(name, by)| (name.clone(), by.clone())));
                }
                _ => {}
            }
            // Taking back an acknowledgement raises it.
            alert.page = alert.page.max(same_spell.map_or(0, |current| current.alert.page));
        }
        let was = current.map(|current| current.alert.state);
        let pages_again = current.is_none_or(|current| alert.page > current.alert.page);
        let mut tracked =
            known.cloned().unwrap_or_else(|| TrackedAlert::new(alert.clone(), now_ms));
        if pages_again {
            tracked.since_ms = now_ms;
        }
        // A rule's alert that flaps before anyone heard it resolve is the same page. An incident says so itself.
        if was.is_none() && alert.state != AlertState::Resolved {
            tracked
                .notified
                .values_mut()
                .filter(|notified| notified.acknowledged)
                .for_each(|notified| notified.page = None);
        }
        let event = match alert.state {
            AlertState::Acknowledged if was != Some(AlertState::Acknowledged) => {
                tracked.acknowledged_page = Some(alert.page);
                Some(EventKind::Acknowledged)
            }
            AlertState::Resolved => was.map(|_| EventKind::Resolved),
            _ => pages_again.then_some(EventKind::Firing),
        };
        if let Some(kind) = event {
            let by =
                alert.annotations.get(ACKNOWLEDGED_BY).filter(|_| kind == EventKind::Acknowledged);
            let detail = by.cloned().unwrap_or_default();
            self.events.push(Event { at: Time(now_ms), kind, alert: alert.clone(), detail });
        }
        tracked.alert = alert;
        self.changed.insert(tracked.alert.key.clone());
        self.alerts.insert(tracked.alert.key.clone(), tracked);
    }

    /// Whether anything was sent.
    fn send_due(
        &mut self,
        batches: Vec<Batch>,
        policy: &RoutingPolicy,
        now_ms: i64,
        step: &mut PipelineOutput,
    ) -> bool {
        let sent = step.notifications.len();
        for batch in batches {
            let Some(due_ms) = batch.due_ms(&self.alerts, now_ms) else { continue };
            if due_ms > now_ms {
                step.wake_at(due_ms);
                continue;
            }
            self.changed.extend(batch.members.iter().map(|member| member.key.clone()));
            let is_open_there = self.is_open_at_same_service(&batch, policy);
            let (mut notification, paged) = batch.send(&mut self.alerts, now_ms);
            notification.before =
                notification.before.or(is_open_there.then_some(AlertState::Firing));
            let kind = match notification.reason {
                NotificationReason::Escalated => EventKind::Escalated,
                _ => EventKind::Notified,
            };
            for alert in notification.alerts.iter().filter(|alert| paged.contains(&alert.key)) {
                let detail = notification.receiver.clone();
                self.events.push(Event { at: Time(now_ms), kind, alert: alert.clone(), detail });
            }
            step.notifications.push(notification);
        }
        step.notifications.len() > sent
    }

    /// Two receivers with one routing key are one service in PagerDuty, which files a group once.
    fn is_open_at_same_service(&self, batch: &Batch, policy: &RoutingPolicy) -> bool {
        let Some(key) = &batch.receiver.routing_key else { return false };
        let members = batch.members.iter().filter_map(|member| self.alerts.get(&member.key));
        members.flat_map(|tracked| &tracked.notified).any(|(name, notified)| {
            let other = policy.receivers.get(name).and_then(|other| other.routing_key.as_ref());
            other == Some(key) && notified.group.key == batch.group.key
        })
    }

    /// Also brings each alert's mute and failures up to date. `muted_by` is of the unresolved alerts, in order.
    fn batches<'p>(
        &mut self,
        dispatcher: &Dispatcher<'p>,
        mutes: &Mutes,
        muted_by: Vec<Option<String>>,
        now_ms: i64,
    ) -> Vec<Batch<'p>> {
        let (mut batches, mut muted_by) = (BTreeMap::new(), muted_by.into_iter());
        for (key, tracked) in &mut self.alerts {
            let notified = tracked.notified.len();
            tracked.notified.retain(|name, _| dispatcher.may_send(name, &tracked.alert));
            let failures = self.failures.of_alert(key);
            let mut dispatch = dispatcher.dispatch(tracked, failures, now_ms);

            let (mut reason, mut undelivered) = (None, Vec::new());
            if !tracked.is_resolved() {
                reason = muted_by.next().flatten().or(dispatch.dropped_by);
                let is_ours = |failure: &&DeliveryFailure| {
                    tracked.alert.self_service
                        || !failure.receiver.iter().any(|name| dispatcher.is_self_service(name))
                };
                undelivered.extend(failures.iter().filter(is_ours).cloned());
            }
            let is_remuted = tracked.set_muted_by(reason, now_ms, &mut self.events);
            if dispatch.has_no_receiver && tracked.may_page() {
                let (since, cause) = (Time(tracked.since_ms), NO_RECEIVER.to_owned());
                undelivered.push(DeliveryFailure { receiver: None, since, cause });
            }
            let has_new_failures = tracked.set_undelivered(undelivered, now_ms, &mut self.events);
            if is_remuted || has_new_failures || tracked.notified.len() != notified {
                self.changed.insert(key.clone());
            }

            if mutes.of_customer(&tracked.alert).is_some() {
                dispatch.destinations.retain(|name, _| !dispatcher.is_self_service(name));
            }
            let names = tracked
                .notified
                .keys()
                .map(String::as_str)
                .chain(dispatch.destinations.keys().copied());
            let known = |name| dispatcher.receivers.get_key_value(name);
            for (name, (receiver, audience)) in
                BTreeSet::from_iter(names).into_iter().filter_map(known)
            {
                let destination = dispatch.destinations.remove(name);
                let group = tracked.group_at(name).or(destination.as_ref().map(|d| &d.group));
                let Some(group) = group else { continue };
                let batch = batches.entry((*name, group.key.clone())).or_insert_with(|| Batch {
                    receiver,
                    is_for_staff: audience.is_staff(),
                    group: group.clone(),
                    members: Vec::new(),
                });
                // A lone incident's labels change as it escalates.
                if group.key == *key {
                    batch.group.labels = tracked.alert.labels.clone();
                }
                batch.members.push(GroupMember { key: key.clone(), destination });
            }
        }
        batches.into_values().collect()
    }
}
