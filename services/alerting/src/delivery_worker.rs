//! Sends the queued deliveries. Each receiver has a task of its own, so a dead one delays no other.

use std::collections::HashMap;
use std::time::Duration;

use alert_routing::Receiver;
use alerts::deliveries::{Attempt, DeliveryWithBody};
use backon::{BackoffBuilder, ExponentialBuilder};
use db::{Db, Lease, Result};
use model::time::{SECOND_MS, Time, now_ms};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::request::{self, Outcome};
use crate::{pause, shard_of};

/// Receivers are divided among this many shards, and the shards among the replicas.
pub(crate) const SHARDS: u32 = 4;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Jitter adds up to as much again to each delay.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_max_delay(Duration::from_secs(30))
    .with_jitter()
    .without_max_times();

#[derive(Clone)]
pub(crate) struct DeliveryWorker {
    pub db: Db,
    pub lease: Lease,
    pub http: request::Clients,
}

impl DeliveryWorker {
    pub async fn run(self, shard: u32, queued: &Notify, stop: &CancellationToken) -> Result<()> {
        let (mut tasks, mut busy) = (JoinSet::new(), HashMap::new());
        while !stop.is_cancelled() {
            // Made before the queues are read, so that nothing queued meanwhile waits for the next poll.
            let news = queued.notified();
            while let Some(ended) = tasks.try_join_next() {
                ended.unwrap_or(Ok(()))?;
            }
            busy.retain(|_, task: &mut tokio::task::AbortHandle| !task.is_finished());
            let queues = alerts::delivery_queue::queues(&self.db).await?;
            let waiting: i64 = queues.iter().map(|(_, length, _)| length).sum();
            metrics::gauge!("fleetwatch_deliveries_pending").set(waiting as f64);
            for (name, _, _) in queues
                .into_iter()
                .filter(|(name, _, due_ms)| shard_of(name, SHARDS) == shard && *due_ms <= now_ms())
            {
                busy.entry(name).or_insert_with_key(|name| {
                    tasks.spawn(self.clone().drain(name.clone(), stop.clone()))
                });
            }
            tokio::select! {
                () = news => {}
                _ = pause(stop, POLL_INTERVAL) => {}
            }
        }
        // A request that is cut short now would be made again after the restart.
        while tasks.join_next().await.is_some() {}
        Ok(())
    }

    async fn drain(self, name: String, stop: CancellationToken) -> Result<()> {
        while !stop.is_cancelled() {
            let Some(next) = alerts::delivery_queue::next_due(&self.db, &name, now_ms()).await?
            else {
                break;
            };
            let receiver = self.receiver(&name).await?;
            let rest_ms = self.attempt(receiver.as_ref(), next, now_ms).await?;
            // An admin's correction ends the rest.
            let until_ms = now_ms() + rest_ms;
            while now_ms() < until_ms && self.receiver(&name).await? == receiver {
                let length =
                    Duration::from_millis((until_ms - now_ms()).clamp(1, SECOND_MS) as u64);
                if !pause(&stop, length).await {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn receiver(&self, name: &str) -> Result<Option<Receiver>> {
        match alerts::receivers::get(&self.db, name).await {
            Err(db::Error::NotFound(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Makes one request and records it. Gives the time for which the receiver must then be left alone.
    pub async fn attempt(
        &self,
        receiver: Option<&Receiver>,
        DeliveryWithBody { delivery, body }: DeliveryWithBody,
        clock: impl Fn() -> i64,
    ) -> Result<i64> {
        let at = Time(clock());
        // A replica that was frozen and replaced must not send what its successor sends too.
        drop(self.db.begin_under(&self.lease, at.0).await?);
        let old_key = alerts::delivery_queue::routing_key(&self.db, delivery.id).await?;
        let mut is_withheld = false;
        let outcome = match receiver {
            None => Outcome::abandoned("the receiver has been deleted"),
            Some(to) if !alerts::deliveries::may_send(&self.db, delivery.id, to).await? => {
                is_withheld = true;
                Outcome::abandoned("the receiver is now a customer's, and this is not for them")
            }
            Some(to) => {
                let routing_key = old_key.clone().or(to.routing_key.clone());
                let to = Receiver { routing_key, ..to.clone() };
                let outcome = request::send(&self.http, &to, &delivery.key, body, at.0).await;
                // A key that was replaced because PagerDuty refuses it has nothing open.
                Outcome { is_final: old_key.is_some() && outcome.status == Some(400), ..outcome }
            }
        };
        let ended_ms = clock();
        let backoff = BACKOFF.build().nth(delivery.attempt_count.min(10) as usize);
        let backoff_ms = backoff.unwrap_or_default().as_millis() as i64;
        let retries = outcome.error.is_some()
            && !outcome.is_final
            && alerts::delivery_queue::failed_attempt(
                &self.db,
                &delivery,
                outcome.status,
                ended_ms,
            )
            .await?
            .is_retried();
        let retry_at = retries.then_some(Time(ended_ms + backoff_ms.max(outcome.retry_after_ms)));

        let result = match (&outcome.error, retries) {
            (None, _) => "delivered",
            // Our own alerts watch the other failures, and a customer must not be able to raise them.
            (Some(_), _) if receiver.is_some_and(|receiver| receiver.self_service) => {
                "customer_error"
            }
            (Some(error), _) => {
                tracing::warn!(
                    receiver = delivery.receiver,
                    delivery = delivery.id,
                    error,
                    retries,
                    "delivery failed"
                );
                if retries { "retried" } else { "failed" }
            }
        };
        metrics::counter!("fleetwatch_delivery_attempts_total", "result" => result).increment(1);
        let mut tx = self.db.begin_under(&self.lease, ended_ms).await?;
        if is_withheld {
            alerts::deliveries::page_again(&mut tx, &delivery).await?;
        }
        alerts::delivery_queue::record_attempt(
            &mut tx,
            delivery,
            Attempt { at, status: outcome.status, error: outcome.error },
            retry_at,
        )
        .await?;
        tx.commit().await?;

        let pace_ms = receiver.map_or(0, |receiver| receiver.kind.pace_ms());
        // A long queue must not become a flood of requests to a receiver that is down.
        Ok(pace_ms.max(outcome.retry_after_ms).max(if retries { SECOND_MS } else { 0 }))
    }
}
