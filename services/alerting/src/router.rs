//! Turns the outbox into deliveries. One transaction removes the entries, stores the alerts and queues what is to be
//! sent, so a crash at any point neither loses a page nor makes a second one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use alert_routing::{Notification, NotificationReason, Pipeline, RoutingPolicy, payload};
use alerts::delivery_queue::NewDelivery;
use db::{Lease, Result, Tx, outbox};
use model::Fleet;
use model::time::{HOUR_MS, MINUTE_MS, SECOND_MS, now_ms};
use tenants::Tenants;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::pause;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// With nothing to route, a new policy or a heartbeat can wait this long.
const IDLE_INTERVAL_MS: i64 = SECOND_MS;
/// After a time in which nothing could be posted, senders get this long to say what still fires.
const REPOST_MS: i64 = 2 * MINUTE_MS;
const MAX_BATCH_ENTRIES: i64 = 500;

pub(crate) struct Router {
    tenants: Tenants,
    lease: Lease,
    external_url: String,
    pipeline: Pipeline,
    policy: RoutingPolicy,
    revision: Option<i64>,
    fleet: Arc<Fleet>,
    due_ms: Option<i64>,
    /// When each heartbeat receiver last got one.
    beats_ms: BTreeMap<String, i64>,
    pruned_ms: i64,
    started_ms: Option<i64>,
    /// When the queue was last searched for failures.
    checked_ms: Option<i64>,
}

impl Router {
    pub async fn load(tenants: Tenants, lease: Lease, external_url: String) -> Result<Self> {
        Ok(Self {
            pipeline: Pipeline::new(alerts::load_open(tenants.db()).await?),
            tenants,
            lease,
            external_url,
            policy: RoutingPolicy::default(),
            revision: None,
            fleet: Arc::default(),
            due_ms: None,
            beats_ms: BTreeMap::new(),
            pruned_ms: 0,
            started_ms: None,
            checked_ms: None,
        })
    }

    pub async fn run(mut self, queued: &Notify, stop: &CancellationToken) -> Result<()> {
        while !stop.is_cancelled() {
            if self.run_once(now_ms()).await? {
                queued.notify_waiters();
            } else {
                self.wait_for_work(stop).await?;
            }
        }
        Ok(())
    }

    /// Asks one question where a turn asks three: at a low load, polling is much of the process's CPU.
    async fn wait_for_work(&self, stop: &CancellationToken) -> Result<()> {
        let idle_ms = now_ms()..self.due_ms.unwrap_or(i64::MAX).min(now_ms() + IDLE_INTERVAL_MS);
        while pause(stop, POLL_INTERVAL).await
            && idle_ms.contains(&now_ms())
            && outbox::is_empty(self.tenants.db()).await?
        {}
        Ok(())
    }

    /// Whether there was anything to do. After an error, the router is ahead of the database and must be dropped.
    pub async fn run_once(&mut self, now_ms: i64) -> Result<bool> {
        // In this order, a silence that was made before an alert is seen no later than the alert.
        let entries = outbox::waiting(self.tenants.db(), MAX_BATCH_ENTRIES).await?;
        let changed = self.refresh(now_ms).await? | self.check_failures(now_ms).await?;
        let beats = self.due_heartbeats(now_ms);
        let prune = now_ms - self.pruned_ms >= HOUR_MS;
        let due = self.due_ms.is_some_and(|due_ms| due_ms <= now_ms);
        if entries.is_empty() && beats.is_empty() && !changed && !due && !prune {
            return Ok(false);
        }

        let last_entry = entries.last().map(|(id, _)| *id);
        let news = entries.into_iter().filter_map(|(_, alert)| alert).collect();
        let step = self.pipeline.step(news, &self.policy, &self.fleet, now_ms);
        self.due_ms = step.next_ms;
        metrics::gauge!("fleetwatch_alerts_undelivered").set(self.pipeline.undelivered() as f64);

        let mut tx = self.tenants.db().begin_under(&self.lease, now_ms).await?;
        if let Some(id) = last_entry {
            outbox::remove_through(&mut tx, id).await?;
        }
        alerts::save(&mut tx, self.pipeline.take_changes(), now_ms).await?;
        for notification in &step.notifications {
            self.queue(&mut tx, notification, now_ms).await?;
        }
        for receiver in &beats {
            let (reason, body) =
                (NotificationReason::Heartbeat, &payload::heartbeat(&self.external_url, now_ms));
            let beat = NewDelivery {
                receiver,
                group_key: "heartbeat",
                reason,
                title: "fleetwatch is alive",
                alerts: &[],
                body,
                routing_key: None,
            };
            alerts::delivery_queue::enqueue(&mut tx, beat, now_ms).await?;
        }
        if prune {
            alerts::prune(&mut tx, now_ms).await?;
            self.pruned_ms = now_ms;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// Whether the policy or the fleet has changed.
    async fn refresh(&mut self, now_ms: i64) -> Result<bool> {
        let (revision, fleet) =
            (Some(alerts::revision::get(self.tenants.db()).await?), self.tenants.fleet().await?);
        if revision == self.revision && Arc::ptr_eq(&fleet, &self.fleet) {
            return Ok(false);
        }
        (self.policy, self.revision, self.fleet) =
            (alerts::load_policy(self.tenants.db(), now_ms).await?, revision, fleet);
        Ok(true)
    }

    /// Whether the pages that have not arrived have changed. Posted alerts expire at the same pace.
    async fn check_failures(&mut self, now_ms: i64) -> Result<bool> {
        if self.checked_ms.is_some_and(|ms| (ms..ms + IDLE_INTERVAL_MS).contains(&now_ms)) {
            return Ok(false);
        }
        self.checked_ms = Some(now_ms);
        let started_ms = *self.started_ms.get_or_insert(now_ms);
        let oldest_ms = if now_ms < started_ms + REPOST_MS { started_ms + 1 } else { i64::MIN };
        alerts::posted::expire(self.tenants.db(), oldest_ms..=now_ms).await?;
        let failures = alerts::delivery_queue::failures(self.tenants.db(), now_ms).await?;
        Ok(self.pipeline.set_failures(failures))
    }

    /// They take the way that pages take, so they stop when pages would.
    fn due_heartbeats(&mut self, now_ms: i64) -> Vec<String> {
        let mut due = Vec::new();
        for (name, receiver) in &self.policy.receivers {
            let Some(interval) = receiver.heartbeat() else { continue };
            if self.beats_ms.get(name).is_none_or(|last_ms| now_ms - last_ms >= interval.0) {
                self.beats_ms.insert(name.clone(), now_ms);
                due.push(name.clone());
            }
        }
        due
    }

    async fn queue(&self, tx: &mut Tx, notification: &Notification, now_ms: i64) -> Result<()> {
        let Some(receiver) = self.policy.receivers.get(&notification.receiver) else {
            return Ok(());
        };
        let group_key = &notification.group.key;
        // A receiver that comes back should get the page once, not every reminder of it.
        if notification.reason == NotificationReason::Repeat
            && alerts::delivery_queue::has_waiting_page(tx, &receiver.name, group_key).await?
        {
            return Ok(());
        }
        let to = (receiver, &self.policy.routing);
        alerts::delivery_queue::enqueue_notification(
            tx,
            notification,
            to,
            &self.external_url,
            now_ms,
        )
        .await
    }
}
