//! Keeps each customer to its share: of the decoders' time, and of what its limits allow.
//!
//! A request that is over a limit on storage still has its fault signals published, so that the customer's own pages
//! do not wait. The limits on signals keep one customer's flood out of the queue in which the others' pages wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bus::Topic;
use model::time::now_ms;
use model::{Customer, CustomerId, Rate};
use quotas::{ActiveSeries, Meter};
use tenants::Tenants;
use tokio::sync::Semaphore;

use crate::batch::Accepted;
use crate::lock;
use crate::refusal::{Refusal, RefusalReason};

pub struct TenantQuotas {
    pub meter: Meter,
    pub series: ActiveSeries,
    cores: usize,
    /// Bounds the threads that decode, and with them the scratch memory that the budget does not see.
    decoders: Arc<Semaphore>,
    decoders_by_customer: Mutex<HashMap<CustomerId, Arc<Semaphore>>>,
}

impl TenantQuotas {
    pub fn new(cores: usize) -> Self {
        Self {
            meter: Meter::default(),
            series: ActiveSeries::default(),
            cores,
            decoders: Arc::new(Semaphore::new(cores + 1)),
            decoders_by_customer: Mutex::default(),
        }
    }

    /// One customer can keep every core busy, but never holds the last decoder, and queues behind its own requests.
    pub async fn turn_to_decode(&self, customer: &CustomerId) -> impl Send + use<> {
        let own = lock(&self.decoders_by_customer)
            .entry(customer.clone())
            .or_insert_with(|| Arc::new(Semaphore::new(self.cores)))
            .clone();
        // Neither semaphore is ever closed.
        (own.acquire_owned().await, self.decoders.clone().acquire_owned().await)
    }

    /// Removes the messages that the customer's rates do not allow now.
    pub fn throttle(
        &self,
        customer: &Customer,
        accepted: &mut Accepted,
        now_ms: i64,
    ) -> Result<(), Refusal> {
        let used = &accepted.used;
        let to_triage = [
            (Rate::KernelLines, used.kernel_lines + accepted.node_events),
            (Rate::HealthSamples, accepted.health_samples),
        ];
        let to_store = [
            (Rate::Samples, used.samples),
            (Rate::LogBytes, used.log_bytes),
            (Rate::Spans, used.spans),
        ];
        let spent = match self.meter.spend(customer, &to_triage, now_ms) {
            Ok(()) => self.meter.spend(customer, &to_store, now_ms).inspect_err(|_| {
                accepted.messages.retain(|message| message.topic() == Topic::Signals);
            }),
            Err(throttled) => {
                accepted.messages.clear();
                Err(throttled)
            }
        };
        spent.map_err(|throttled| Refusal::new(RefusalReason::RateLimited, throttled.to_string()))
    }

    pub async fn exchange(&self, tenants: &Tenants) {
        let series = self.series.exchange(tenants, &self.meter, now_ms()).await;
        if let Err(error) = self.meter.exchange(tenants, now_ms()).await.and(series) {
            tracing::warn!(%error, "cannot record usage");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn a_customer_with_a_queue_of_requests_leaves_a_decoder_for_the_others() {
        let tenant_quotas = TenantQuotas::new(2);
        let [flooding, other]: [CustomerId; 2] =
            ["flooding", "other"].map(|id| id.parse().unwrap());
        let mut context = Context::from_waker(Waker::noop());
        let mut flood: Vec<_> =
            (0..50).map(|_| Box::pin(tenant_quotas.turn_to_decode(&flooding))).collect();
        let turns: Vec<_> = flood.iter_mut().map(|turn| turn.as_mut().poll(&mut context)).collect();
        assert_eq!(turns.iter().filter(|turn| turn.is_ready()).count(), 2);
        assert!(pin!(tenant_quotas.turn_to_decode(&other)).poll(&mut context).is_ready());
    }
}
