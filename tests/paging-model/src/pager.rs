//! The real pipeline, with the delivery queue in memory and receivers that fail.

use std::collections::{BTreeMap, BTreeSet};

use alert_routing::{
    Audience, DeliveryFailures, FailedAttempt, Notification, NotificationReason, Pipeline,
    QueuedDelivery, Receiver, RoutingPolicy, TrackedAlert, fingerprint,
};
use model::{Alert, AlertState, CUSTOMER_LABEL, Fleet};

pub struct Queued {
    pub notification: Notification,
    queued_ms: i64,
    failure: Option<(i64, String)>,
}

#[derive(Default)]
pub struct Pager {
    now_ms: i64,
    next_ms: Option<i64>,
    pub policy: RoutingPolicy,
    /// The status that each failing receiver answers with.
    pub failing: BTreeMap<String, u16>,
    /// What the database would hold, by key.
    pub stored: BTreeMap<String, TrackedAlert>,
    pub queue: Vec<Queued>,
    /// What was queued and what arrived in the last step, the latter with its receiver as it then was.
    pub queued: Vec<Notification>,
    pub arrived: Vec<(Receiver, Notification)>,
    /// Each alert and page number that has reached somebody.
    pub paged: BTreeSet<(String, u32)>,
}

impl Pager {
    /// The pipeline starts from what is stored each time, as after a restart.
    pub fn step(&mut self, news: Vec<Alert>, fleet: &Fleet, now_ms: i64) {
        (self.queued, self.arrived, self.now_ms) = (Vec::new(), Vec::new(), now_ms);
        self.route(news, fleet, now_ms);
        self.deliver(now_ms);
        // The router looks at the queue each second. Conditions wait five for others like them.
        for later_ms in [now_ms + 10_000, now_ms + 20_000] {
            if !self.queue.is_empty()
                || !self.arrived.is_empty()
                || self.next_ms.is_some_and(|ms| ms <= later_ms)
            {
                self.route(Vec::new(), fleet, later_ms);
                self.deliver(later_ms);
            }
        }
    }

    fn route(&mut self, news: Vec<Alert>, fleet: &Fleet, now_ms: i64) {
        let open = self.stored.values().filter(|tracked| tracked.is_open());
        let mut pipeline = Pipeline::new(open.cloned().collect());
        let queue = self.queue.iter().map(|Queued { notification, queued_ms, failure }| {
            let pages = notification.alerts.iter().filter(|_| notification.reason.pages());
            QueuedDelivery {
                receiver: notification.receiver.clone(),
                queued_ms: *queued_ms,
                failure: failure.clone(),
                pages: pages.map(|alert| fingerprint(&alert.key)).collect(),
            }
        });
        pipeline.set_failures(DeliveryFailures::of(&queue.collect::<Vec<_>>(), now_ms));
        let step = pipeline.step(news, &self.policy, fleet, now_ms);
        self.next_ms = step.next_ms;
        for notification in step.notifications {
            if notification.reason != NotificationReason::Repeat || !self.has_page(&notification) {
                self.queued.push(notification.clone());
                self.queue.push(Queued { notification, queued_ms: now_ms, failure: None });
            }
        }
        let changed = pipeline.take_changes().alerts.into_iter();
        self.stored.extend(changed.map(|tracked| (tracked.alert.key.clone(), tracked)));
    }

    /// Whether its page only waits for its group's turn, which comes within a minute.
    pub fn is_gathering(&self, key: &str) -> bool {
        let open = self.stored.values().filter(|tracked| tracked.is_open());
        let mut pipeline = Pipeline::new(open.cloned().collect());
        let soon = pipeline.step(Vec::new(), &self.policy, &Fleet::default(), self.now_ms + 80_000);
        let pages = soon.notifications.iter().filter(|it| it.reason >= NotificationReason::Firing);
        pages.flat_map(|page| &page.alerts).any(|alert| alert.key == key)
    }

    /// Whether a page of the same group waits.
    fn has_page(&self, like: &Notification) -> bool {
        let mut waiting = self.queue.iter().map(|queued| &queued.notification);
        waiting.any(|other| is_same_group(other, like) && other.reason.pages())
    }

    fn deliver(&mut self, now_ms: i64) {
        let mut at = 0;
        while let Some(Queued { notification, .. }) = self.queue.get(at) {
            let is_behind = self.queue[..at]
                .iter()
                .any(|other| is_same_group(&other.notification, notification));
            if is_behind || self.attempt(at, now_ms) {
                at += 1;
            } else {
                self.queue.remove(at);
            }
        }
    }

    /// Whether it is to be tried again.
    fn attempt(&mut self, at: usize, now_ms: i64) -> bool {
        let Queued { notification, queued_ms, .. } = &self.queue[at];
        let Some(receiver) = self.policy.receivers.get(&notification.receiver) else {
            return false;
        };
        let audience = Audience::of(receiver, &self.policy.routing);
        let may_see = |alert: &Alert| {
            audience.may_see(alert.labels.get(CUSTOMER_LABEL).unwrap_or_default(), alert.staff_only)
        };
        if !notification.alerts.iter().all(may_see) {
            for alert in notification.alerts.iter().filter(|_| notification.reason.pages()) {
                let stored = self.stored.entry(alert.key.clone());
                stored.and_modify(|tracked| tracked.clear_notification(&receiver.name));
            }
            return false;
        }
        let Some(&status) = self.failing.get(&receiver.name) else {
            let firing =
                notification.alerts.iter().filter(|alert| alert.state == AlertState::Firing);
            self.paged.extend(firing.map(|alert| (alert.key.clone(), alert.page)));
            self.arrived.push((receiver.clone(), notification.clone()));
            return false;
        };
        let unresolved =
            || notification.alerts.iter().filter(|alert| !self.stored[&alert.key].is_resolved());
        let attempt = FailedAttempt {
            status: Some(status),
            age_ms: now_ms - queued_ms,
            is_firing: unresolved().next().is_some(),
            is_superseded: self.queue[at + 1..].iter().any(
                |Queued { notification: later, .. }| {
                    let is_told =
                        |alert: &Alert| later.alerts.iter().any(|other| other.key == alert.key);
                    is_same_group(later, notification)
                        && later.reason.pages()
                        && unresolved().all(is_told)
                },
            ),
        };
        self.queue[at].failure.get_or_insert((now_ms, format!("answered {status}")));
        attempt.is_retried()
    }
}

fn is_same_group(a: &Notification, b: &Notification) -> bool {
    (&a.receiver, &a.group.key) == (&b.receiver, &b.group.key)
}
