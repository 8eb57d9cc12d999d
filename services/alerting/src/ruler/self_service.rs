//! Keeps the files that customers manage from hurting each other, or staff's rules.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use model::time::{MINUTE_MS, now_ms};
use model::{Cluster, ClusterSet, CustomerId, Labels, SeriesId};
use query::Querier;
use quotas::{ActiveSeries, Meter, period_of};
use tenants::Tenants;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Of all customers, and apart from staff's. Each customer has one at a time.
const CONCURRENT_GROUPS: usize = 4;
/// No rule starts later in a round, so a customer that waits for a slot soon gets it.
pub(super) const ROUND_TIME_LIMIT: Duration = Duration::from_secs(10);
const RULE_TIME_LIMIT: Duration = Duration::from_secs(10);
const RULE_MEMORY_BYTES: usize = 128 << 20;
/// Of one customer's rules in one process. They count towards its `active_series` too.
const MAX_ACTIVE_SERIES: usize = 100_000;
/// All alerts pass one router and one database. A customer's rounds pause this long for each that they send to the
/// router, and each that they store again, beyond a burst.
const PAUSE_PER_SENT_MS: i64 = 50;
const PAUSE_PER_STORED_MS: i64 = 5;
const BURST_MS: i64 = MINUTE_MS;
const EXCHANGE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct SelfService {
    slots: Arc<Semaphore>,
    turns: Mutex<BTreeMap<CustomerId, Arc<Semaphore>>>,
    paused_until_ms: Mutex<BTreeMap<CustomerId, i64>>,
    active: ActiveSeries,
    meter: Meter,
    /// The period in which each series was last counted.
    counted: Mutex<BTreeMap<CustomerId, HashMap<SeriesId, u32>>>,
}

impl Default for SelfService {
    fn default() -> Self {
        let (turns, paused_until_ms, active, meter, counted) = Default::default();
        Self {
            slots: Arc::new(Semaphore::new(CONCURRENT_GROUPS)),
            turns,
            paused_until_ms,
            active,
            meter,
            counted,
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// With the customer's query limits, where those are lower.
pub(super) fn querier(querier: &Querier, clusters: &ClusterSet) -> Querier {
    let mut own = querier.of(clusters);
    own.limits.timeout = own.limits.timeout.min(RULE_TIME_LIMIT);
    own.limits.memory_bytes = own.limits.memory_bytes.min(RULE_MEMORY_BYTES);
    own
}

impl SelfService {
    pub async fn slot(&self, customer: &CustomerId) -> [Option<OwnedSemaphorePermit>; 2] {
        let new = || Arc::new(Semaphore::new(1));
        let turn = lock(&self.turns).entry(customer.clone()).or_insert_with(new).clone();
        [turn.acquire_owned().await.ok(), self.slots.clone().acquire_owned().await.ok()]
    }

    pub fn paused_until_ms(&self, customer: &CustomerId) -> i64 {
        lock(&self.paused_until_ms).get(customer).copied().unwrap_or(0)
    }

    pub fn count_alerts(&self, customer: &CustomerId, sent: usize, stored: usize, now_ms: i64) {
        let mut all = lock(&self.paused_until_ms);
        let until_ms = all.entry(customer.clone()).or_default();
        let pause_ms = sent as i64 * PAUSE_PER_SENT_MS + stored as i64 * PAUSE_PER_STORED_MS;
        *until_ms = (now_ms - BURST_MS).max(*until_ms) + pause_ms;
    }

    /// Counts a series as a gateway would.
    pub fn admit(&self, cluster: &Cluster, labels: &Labels) -> Result<(), String> {
        let (customer, id, period) =
            (&cluster.customer, SeriesId::of(cluster.key, labels), period_of(now_ms()));
        let mut all = lock(&self.counted);
        let counted = all.entry(customer.id.clone()).or_default();
        let limit = customer.limits.active_series.get();
        match counted.get(&id) {
            Some(last) if *last == period => return Ok(()),
            Some(_) => self.active.of(&customer.id).renew(id, period),
            None if counted.len() >= MAX_ACTIVE_SERIES => {
                return Err(format!(
                    "the customer's rules have reached their limit of {MAX_ACTIVE_SERIES} active series: record fewer"
                ));
            }
            None if self.active.of(&customer.id).admit(id, limit, period) => {}
            None => {
                return Err(format!(
                    "the customer has reached its limit of {limit} active_series, so new ones are refused"
                ));
            }
        }
        counted.insert(id, period);
        Ok(())
    }

    /// Exchanges counts of series with the gateways, for ever.
    pub async fn share_counts(&self, tenants: &Tenants) {
        let mut pruned_in = 0;
        loop {
            let exchange = async {
                self.active.exchange(tenants, &self.meter, now_ms()).await?;
                self.meter.exchange(tenants, now_ms()).await
            };
            if let Err(error) = exchange.await {
                tracing::warn!(%error, "cannot count the series that customers' rules record");
            }
            let period = period_of(now_ms());
            if std::mem::replace(&mut pruned_in, period) != period {
                lock(&self.counted).retain(|_, counted| {
                    counted.retain(|_, last| *last + 1 >= period);
                    !counted.is_empty()
                });
            }
            tokio::time::sleep(EXCHANGE_INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_alerts_pauses_only_its_own_customer() {
        let (limits, now_ms) = (SelfService::default(), 10 * MINUTE_MS);
        let [acme, bolt]: [CustomerId; 2] = ["acme", "bolt"].map(|id| id.parse().unwrap());
        limits.count_alerts(&acme, 1_000, 2_000, now_ms);
        assert_eq!(limits.paused_until_ms(&acme), now_ms);
        limits.count_alerts(&acme, 1_200, 0, now_ms);
        assert_eq!([&acme, &bolt].map(|id| limits.paused_until_ms(id)), [now_ms + MINUTE_MS, 0]);
    }
}
