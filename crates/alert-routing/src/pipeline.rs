//! The open alerts, and what time and the policy make of them.
//!
//! All state is in the [`TrackedAlert`] alerts; groups and timers are derived at each step. So a pipeline that is rebuilt
//! from its stored alerts carries on exactly where the last one stopped.

use std::collections::{BTreeMap, BTreeSet};

use model::time::Time;
use model::{Alert, AlertState, Fleet};

use crate::group::{Batch, GroupMember};
use crate::{
    ACKNOWLEDGED_BY, Event, EventKind, Notification, NotificationReason, RoutingPolicy,
    TrackedAlert,
};

#[derive(Debug, Default)]
pub struct Pipeline {
    alerts: BTreeMap<String, TrackedAlert>,
    changed: BTreeSet<String>,
    events: Vec<Event>,
}

#[derive(Debug, Default)]
pub struct PipelineOutput {
    pub notifications: Vec<Notification>,
    /// Unless an alert or the policy changes, nothing happens before this.
    pub next_ms: Option<i64>,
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

    /// Takes in `news`, in order, and sends what is due.
    pub fn step(
        &mut self,
        news: Vec<Alert>,
        policy: &RoutingPolicy,
        fleet: &Fleet,
        now_ms: i64,
    ) -> PipelineOutput {
        let mut step = PipelineOutput::default();
        let mut unsent = BTreeSet::new();
        for alert in news {
            // A fault that came and went while we were down still pages.
            if alert.state != AlertState::Firing && unsent.contains(&alert.key) {
                self.send_due(policy, fleet, now_ms, &mut step);
                unsent.clear();
            }
            if alert.state == AlertState::Firing {
                unsent.insert(alert.key.clone());
            }
            self.receive(alert, now_ms);
        }
        // Sending starts the timers for repeats and escalations, which the next pass finds.
        while self.send_due(policy, fleet, now_ms, &mut step) {}
        step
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
                (AlertState::Firing, Some(current)) if current.is_acknowledged() => {
                    alert.state = AlertState::Acknowledged;
                    let by = current.alert.annotations.get_key_value(ACKNOWLEDGED_BY);
                    alert.annotations.extend(by.map(|(name, by)| (name.clone(), by.clone())));
                }
                _ => {}
            }
        }
        let was = current.map(|current| current.alert.state);
        let pages_again = current.is_none_or(|current| alert.page > current.alert.page);
        let mut tracked = known.cloned().unwrap_or_else(|| TrackedAlert {
            alert: alert.clone(),
            since_ms: now_ms,
            acknowledged_page: None,
            muted_by: None,
            notified: BTreeMap::new(),
        });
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
        policy: &RoutingPolicy,
        fleet: &Fleet,
        now_ms: i64,
        step: &mut PipelineOutput,
    ) -> bool {
        step.next_ms = self.update_mutes(policy, fleet, now_ms);
        let sent = step.notifications.len();
        for batch in self.batches(policy) {
            let Some(due_ms) = batch.due_ms(&self.alerts, now_ms) else { continue };
            if due_ms > now_ms {
                step.next_ms = Some(step.next_ms.map_or(due_ms, |next_ms| next_ms.min(due_ms)));
                continue;
            }
            self.changed.extend(batch.members.iter().map(|member| member.key.clone()));
            let (notification, paged) = batch.send(&mut self.alerts, now_ms);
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

    fn update_mutes(&mut self, policy: &RoutingPolicy, fleet: &Fleet, now_ms: i64) -> Option<i64> {
        let (reasons, next_ms) = policy.mutes(self.alerts.values(), fleet, now_ms);
        for (tracked, reason) in self.alerts.values_mut().zip(reasons) {
            let reason = reason.filter(|_| !tracked.is_resolved());
            if tracked.muted_by == reason {
                continue;
            }
            if !tracked.is_resolved() {
                let kind = if reason.is_some() { EventKind::Muted } else { EventKind::Unmuted };
                let (alert, detail) = (tracked.alert.clone(), reason.clone().unwrap_or_default());
                self.events.push(Event { at: Time(now_ms), kind, alert, detail });
            }
            tracked.muted_by = reason;
            self.changed.insert(tracked.alert.key.clone());
        }
        next_ms
    }

    fn batches<'p>(&mut self, policy: &'p RoutingPolicy) -> Vec<Batch<'p>> {
        let mut batches = BTreeMap::new();
        for (key, tracked) in self.alerts.iter_mut().filter(|(_, tracked)| tracked.is_open()) {
            let (notified, labels) = (tracked.notified.len(), &tracked.alert.labels);
            tracked.notified.retain(|name, _| {
                policy.receivers.get(name).is_some_and(|r| r.may_hear_of(labels))
            });
            if tracked.notified.len() != notified {
                self.changed.insert(key.clone());
            }
            let mut destinations =
                policy.destinations(&tracked.alert, |name| tracked.paged_ms(name));
            for (name, receiver) in &policy.receivers {
                let destination = destinations.remove(name.as_str());
                let notified = tracked.notified.get(name).map(|notified| &notified.group);
                let Some(group) = notified.or(destination.as_ref().map(|d| &d.group)) else {
                    continue;
                };
                let batch = batches.entry((name, group.key.clone())).or_insert_with(|| Batch {
                    receiver,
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
