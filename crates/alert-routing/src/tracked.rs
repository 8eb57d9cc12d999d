//! An alert with what the pipeline remembers of it. Its JSON is what the control database keeps.

use std::collections::BTreeMap;

use model::time::Time;
use model::{Alert, AlertState};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64;

use crate::{DeliveryFailure, Group};

/// On an acknowledged alert, the annotation that says who took it.
pub const ACKNOWLEDGED_BY: &str = "acknowledged_by";

/// On an alert that was posted, the annotation that keeps its sender's link.
pub const GENERATOR_URL: &str = "generator_url";

/// The public id of the alert with this key. It outlasts a change of labels.
pub fn fingerprint(key: &str) -> String {
    format!("{:016x}", xxh3_64(key.as_bytes()))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackedAlert {
    pub alert: Alert,
    /// When it last asked for a page.
    pub(crate) since_ms: i64,
    /// The `page` that somebody acknowledged. A higher one needs acknowledging again.
    pub(crate) acknowledged_page: Option<u32>,
    /// Why it pages nobody just now.
    pub muted_by: Option<String>,
    /// The pages that have not arrived, and are still being tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undelivered: Vec<DeliveryFailure>,
    /// By receiver, so that editing the routes pages nobody twice.
    #[serde(rename = "told")]
    pub(crate) notified: BTreeMap<String, NotificationState>,
}

/// What one receiver has been sent of an alert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct NotificationState {
    /// It stays in this group until it resolves, since the receiver files it under that key.
    pub group: Group,
    /// None once it has resolved and fired again.
    pub page: Option<u32>,
    pub paged_ms: i64,
    pub last_ms: i64,
    pub acknowledged: bool,
}

impl TrackedAlert {
    pub(crate) fn new(alert: Alert, now_ms: i64) -> Self {
        Self {
            alert,
            since_ms: now_ms,
            acknowledged_page: None,
            muted_by: None,
            undelivered: Vec::new(),
            notified: BTreeMap::new(),
        }
    }

    /// The group under which the receiver has it.
    pub fn group_at(&self, receiver: &str) -> Option<&Group> {
        Some(&self.notified.get(receiver)?.group)
    }

    pub fn is_resolved(&self) -> bool {
        self.alert.state == AlertState::Resolved
    }

    /// Whether staff must know of a page that has not arrived.
    pub fn is_undelivered(&self) -> bool {
        !self.undelivered.is_empty() && !self.alert.self_service
    }

    pub(crate) fn is_acknowledged(&self) -> bool {
        self.alert.state == AlertState::Acknowledged
            && self.acknowledged_page == Some(self.alert.page)
    }

    pub(crate) fn may_page(&self) -> bool {
        !self.is_resolved() && !self.is_acknowledged() && self.muted_by.is_none()
    }

    /// When this receiver got the current page.
    pub fn paged_ms(&self, receiver: &str) -> Option<i64> {
        let notified = self.notified.get(receiver)?;
        (notified.page >= Some(self.alert.page)).then_some(notified.paged_ms)
    }

    /// For a page that was withdrawn before it was delivered. The receiver is paged afresh.
    pub fn clear_notification(&mut self, receiver: &str) {
        self.notified.get_mut(receiver).into_iter().for_each(|notified| notified.page = None);
    }

    /// False once it has resolved and every receiver knows.
    pub fn is_open(&self) -> bool {
        !self.is_resolved() || !self.notified.is_empty()
    }

    fn event(&self, kind: EventKind, detail: String, now_ms: i64) -> Option<Event> {
        (!self.is_resolved()).then(|| Event {
            at: Time(now_ms),
            kind,
            alert: self.alert.clone(),
            detail,
        })
    }

    /// Returns whether it changed.
    pub(crate) fn set_muted_by(
        &mut self,
        reason: Option<String>,
        now_ms: i64,
        events: &mut Vec<Event>,
    ) -> bool {
        if self.muted_by == reason {
            return false;
        }
        let kind = if reason.is_some() { EventKind::Muted } else { EventKind::Unmuted };
        events.extend(self.event(kind, reason.clone().unwrap_or_default(), now_ms));
        self.muted_by = reason;
        true
    }

    /// Returns whether it changed.
    pub(crate) fn set_undelivered(
        &mut self,
        failures: Vec<DeliveryFailure>,
        now_ms: i64,
        events: &mut Vec<Event>,
    ) -> bool {
        let before = std::mem::replace(&mut self.undelivered, failures);
        let lacks = |list: &[DeliveryFailure], failure: &DeliveryFailure| {
            list.iter().all(|other| other.receiver != failure.receiver)
        };
        for failure in self.undelivered.iter().filter(|failure| lacks(&before, failure)) {
            events.extend(self.event(EventKind::NotDelivered, failure.to_string(), now_ms));
        }
        let over = before.iter().filter(|failure| lacks(&self.undelivered, failure));
        // One that was deleted, or may no longer be sent the alert, never got it.
        for receiver in over.filter_map(|failure| failure.receiver.clone()) {
            if self.notified.contains_key(&receiver) {
                events.extend(self.event(EventKind::Delivered, receiver, now_ms));
            }
        }
        before != self.undelivered
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    Firing,
    Acknowledged,
    Resolved,
    Muted,
    Unmuted,
    /// A page was queued.
    Notified,
    Escalated,
    NotDelivered,
    /// A page that had failed has arrived.
    Delivered,
}

/// One line of an alert's history.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub at: Time,
    pub kind: EventKind,
    pub alert: Alert,
    /// Who acknowledged, what muted, or which receiver and why it failed.
    pub detail: String,
}
