//! The alerts that one receiver hears of together: when they are due, and what is then said.

use std::collections::{BTreeMap, BTreeSet};

use model::{Alert, AlertState, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::tracked::NotificationState;
use crate::{ACKNOWLEDGED_BY, Receiver, ReceiverKind, TrackedAlert};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group {
    pub key: String,
    pub labels: Labels,
}

impl Group {
    pub(crate) fn alone(alert: &Alert) -> Self {
        Self { key: alert.key.clone(), labels: alert.labels.clone() }
    }

    pub(crate) fn shared(route_path: &str, labels: Labels) -> Self {
        Self { key: format!("{route_path}:{labels}"), labels }
    }
}

/// Why a notification is sent. Of several, the last here is named.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NotificationReason {
    Heartbeat,
    /// An incident was assigned to the receiver's person.
    Assigned,
    Acknowledged,
    Resolved,
    Repeat,
    Firing,
    Escalated,
}

impl NotificationReason {
    /// It asks somebody to act.
    pub fn pages(self) -> bool {
        self >= Self::Repeat
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notification {
    pub receiver: String,
    pub group: Group,
    pub reason: NotificationReason,
    /// Those that fire come first, then the acknowledged, then the resolved.
    pub alerts: Vec<Alert>,
    /// What the receiver last heard of the group, if it still has it open.
    pub before: Option<AlertState>,
}

impl Notification {
    /// Firing if any alert is, resolved if all are.
    pub fn state(&self) -> AlertState {
        self.alerts.first().map_or(AlertState::Resolved, |alert| alert.state)
    }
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

/// An alert in a group. One that the routes no longer send here has no destination, but is still followed to its end.
pub(crate) struct GroupMember {
    pub key: String,
    pub destination: Option<Destination>,
}

pub(crate) struct Batch<'a> {
    pub receiver: &'a Receiver,
    pub is_for_staff: bool,
    pub group: Group,
    pub members: Vec<GroupMember>,
}

impl Batch<'_> {
    fn notified<'t>(
        &self,
        alerts: &'t BTreeMap<String, TrackedAlert>,
    ) -> impl Iterator<Item = &'t NotificationState> {
        self.members
            .iter()
            .filter_map(|member| alerts.get(&member.key)?.notified.get(&self.receiver.name))
    }

    /// When the group must next be sent.
    pub fn due_ms(&self, alerts: &BTreeMap<String, TrackedAlert>, now_ms: i64) -> Option<i64> {
        let last_ms = self.notified(alerts).map(|notified| notified.last_ms).max();
        let needs = self.members.iter().filter_map(|member| {
            self.need(member, alerts.get(&member.key)?, last_ms, now_ms).map(|(due_ms, _)| due_ms)
        });
        needs.min()
    }

    fn need(
        &self,
        member: &GroupMember,
        tracked: &TrackedAlert,
        last_ms: Option<i64>,
        now_ms: i64,
    ) -> Option<(i64, NotificationReason)> {
        let notified = tracked.notified.get(&self.receiver.name);
        let destination = member.destination.as_ref();
        let next_turn = last_ms.map(|last_ms| last_ms + destination.map_or(0, |d| d.interval_ms));
        if tracked.is_resolved() {
            return notified.and(next_turn).map(|due_ms| (due_ms, NotificationReason::Resolved));
        }
        if tracked.is_acknowledged() && notified.is_some_and(|notified| !notified.acknowledged) {
            return Some((now_ms, NotificationReason::Acknowledged));
        }
        let destination = destination?;
        if tracked.may_page() && tracked.paged_ms(&self.receiver.name).is_none() {
            return Some(match destination.escalates_ms {
                Some(due_ms) => (due_ms, NotificationReason::Escalated),
                None if tracked.alert.urgent => (now_ms, NotificationReason::Firing),
                None => (
                    next_turn.unwrap_or(tracked.since_ms + destination.wait_ms),
                    NotificationReason::Firing,
                ),
            });
        }
        let kept_alive =
            self.receiver.kind == ReceiverKind::Alertmanager && tracked.muted_by.is_none();
        let repeats = tracked.may_page() || kept_alive;
        repeats.then_some((notified?.last_ms + destination.repeat_ms?, NotificationReason::Repeat))
    }

    /// Marks the members as told. Also gives the keys of those that are paged afresh.
    pub fn send(
        self,
        alerts: &mut BTreeMap<String, TrackedAlert>,
        now_ms: i64,
    ) -> (Notification, BTreeSet<String>) {
        let name = &self.receiver.name;
        let last_ms = self.notified(alerts).map(|notified| notified.last_ms).max();
        let before = self.notified(alerts).map(|notified| notified.acknowledged).min().map(
            |all_acknowledged| {
                if all_acknowledged { AlertState::Acknowledged } else { AlertState::Firing }
            },
        );
        let (mut reason, mut shown, mut paged) =
            (NotificationReason::Acknowledged, Vec::new(), BTreeSet::new());
        for member in &self.members {
            let Some(tracked) = alerts.get_mut(&member.key) else { continue };
            // News goes along early, but an escalation or a repeat keeps its own time.
            let need = self.need(member, tracked, last_ms, now_ms).and_then(|(due_ms, need)| {
                (due_ms <= now_ms
                    || matches!(need, NotificationReason::Firing | NotificationReason::Resolved))
                .then_some(need)
            });
            reason = reason.max(need.unwrap_or(reason));
            let acknowledged = tracked.is_acknowledged();
            if matches!(need, Some(NotificationReason::Firing | NotificationReason::Escalated)) {
                let (group, page) = (self.group.clone(), Some(tracked.alert.page));
                tracked.notified.insert(
                    name.clone(),
                    NotificationState {
                        group,
                        page,
                        paged_ms: now_ms,
                        last_ms: now_ms,
                        acknowledged,
                    },
                );
                paged.insert(member.key.clone());
            }
            let Some(notified) = tracked.notified.get_mut(name) else { continue };
            if need.is_none() && tracked.muted_by.is_some() && !acknowledged {
                continue;
            }
            notified.acknowledged = acknowledged;
            let mut alert = tracked.alert.clone();
            if tracked.is_resolved() {
                tracked.notified.remove(name);
            } else if !acknowledged {
                alert.state = AlertState::Firing;
            }
            if !self.is_for_staff {
                alert.annotations.remove(ACKNOWLEDGED_BY);
            }
            shown.push(alert);
        }
        // Most receivers are not sent an acknowledgement, so it must not put off their next repeat.
        if reason != NotificationReason::Acknowledged {
            for alert in &shown {
                if let Some(notified) =
                    alerts.get_mut(&alert.key).and_then(|tracked| tracked.notified.get_mut(name))
                {
                    notified.last_ms = now_ms;
                }
            }
        }
        shown.sort_by_key(|alert| (alert.state as u8, !paged.contains(&alert.key)));
        if shown.iter().all(|alert| alert.state == AlertState::Resolved) {
            // The receiver closes the group, so a muted member must page again when its mute ends.
            for member in &self.members {
                alerts.get_mut(&member.key).map(|tracked| tracked.notified.remove(name));
            }
        }
        (
            Notification {
                receiver: name.clone(),
                group: self.group,
                reason,
                alerts: shown,
                before,
            },
            paged,
        )
    }
}
