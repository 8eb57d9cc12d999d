//! What follows from a request that a receiver did not take: whether to try again, and which pages have not arrived.

use std::collections::BTreeMap;

use model::time::{DAY_MS, MINUTE_MS, SECOND_MS, Time};
use model::{Alert, AlertState, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::route::SEVERITY_LABEL;
use crate::{Audience, fingerprint};

/// After this, another receiver is told and an alert is raised.
pub(crate) const FAILING_AFTER_MS: i64 = MINUTE_MS;
/// A page that has waited this long for its turn at a failing receiver has not arrived either.
const HELD_UP_MS: i64 = 5 * SECOND_MS;
const GIVE_UP_AFTER_MS: i64 = DAY_MS;
pub(crate) const RECEIVER_KEY_PREFIX: &str = "receiver/";

/// What decides whether a request that has just failed is made again.
#[derive(Debug, Clone, Copy)]
pub struct FailedAttempt {
    /// `None` if no answer came.
    pub status: Option<u16>,
    pub age_ms: i64,
    /// One of the alerts that it tells of has not resolved.
    pub is_firing: bool,
    /// A later page of the same group waits behind it, and tells of all its unresolved alerts.
    pub is_superseded: bool,
}

impl FailedAttempt {
    /// A 401 or a 404 is as likely to pass as a 503. Only a body that is refused will be refused again.
    pub fn is_retried(self) -> bool {
        if matches!(self.status, Some(400 | 413 | 422)) && self.is_superseded {
            return false;
        }
        self.is_firing || self.age_ms < GIVE_UP_AFTER_MS
    }
}

/// Why pages are not arriving.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeliveryFailure {
    /// Null if no receiver takes the alert.
    pub receiver: Option<String>,
    pub since: Time,
    pub cause: String,
}

impl std::fmt::Display for DeliveryFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.receiver {
            Some(receiver) => write!(f, "{receiver}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// A request that is still to be made.
#[derive(Debug, Clone)]
pub struct QueuedDelivery {
    pub receiver: String,
    pub queued_ms: i64,
    /// When it first failed, and why it last did.
    pub failure: Option<(i64, String)>,
    /// The ids of the alerts that it pages for.
    pub pages: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DeliveryFailures {
    pub by_receiver: BTreeMap<String, DeliveryFailure>,
    /// By the alert's id, with one entry for each receiver.
    by_alert: BTreeMap<String, Vec<DeliveryFailure>>,
}

impl DeliveryFailures {
    /// `queue` is in the order in which it was filled.
    pub fn of(queue: &[QueuedDelivery], now_ms: i64) -> Self {
        let mut failures = Self::default();
        let own_failure = |delivery: &QueuedDelivery| {
            let (since_ms, cause) = delivery.failure.clone()?;
            let receiver = Some(delivery.receiver.clone());
            Some(DeliveryFailure { receiver, since: Time(since_ms), cause })
        };
        for delivery in queue {
            let Some(failure) = own_failure(delivery) else { continue };
            failures.by_receiver.entry(delivery.receiver.clone()).or_insert(failure);
        }
        for delivery in queue {
            let held_up = || {
                let failure = failures.by_receiver.get(&delivery.receiver)?;
                let since = failure.since.max(Time(delivery.queued_ms));
                (now_ms - since.0 >= HELD_UP_MS)
                    .then(|| DeliveryFailure { since, ..failure.clone() })
            };
            let Some(failure) = own_failure(delivery).or_else(held_up) else { continue };
            for alert in &delivery.pages {
                let known = failures.by_alert.entry(alert.clone()).or_default();
                if known.iter().all(|known| known.receiver != failure.receiver) {
                    known.push(failure.clone());
                }
            }
        }
        failures
    }

    pub(crate) fn of_alert(&self, key: &str) -> &[DeliveryFailure] {
        if self.by_alert.is_empty() {
            return &[];
        }
        self.by_alert.get(&fingerprint(key)).map_or(&[], Vec::as_slice)
    }
}

/// The alert for a receiver that has been failing for [`FAILING_AFTER_MS`].
pub(crate) fn receiver_alert(name: &str, audience: &Audience, failure: &DeliveryFailure) -> Alert {
    let key = format!("{RECEIVER_KEY_PREFIX}{name}");
    let severity = if audience.is_staff() { "critical" } else { "warning" };
    let next_step = format!(
        "Check its URL and credentials. `fleetwatch delivery list --receiver {name}` shows what waits for it."
    );
    let annotations = [
        ("summary", format!("Receiver {name} is not getting its notifications")),
        ("description", format!("Its last request failed: {}", failure.cause)),
        ("next_step", next_step),
    ];
    Alert {
        path: format!("/alerts/{}", fingerprint(&key)),
        key,
        state: AlertState::Firing,
        labels: Labels::new([
            ("alertname", "ReceiverFailing"),
            ("receiver", name),
            (SEVERITY_LABEL, severity),
        ]),
        annotations: annotations.into_iter().map(|(name, text)| (name.to_owned(), text)).collect(),
        starts_at: failure.since,
        ends_at: None,
        urgent: true,
        page: 1,
        incident: None,
        staff_only: true,
        self_service: false,
        members: Vec::new(),
    }
}
