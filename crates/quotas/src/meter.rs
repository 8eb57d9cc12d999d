//! One process's counts and rate limits.
//!
//! A rate is a leaky bucket. A request is let in while the bucket has any room, and then pours in all that it holds. So
//! no batch is too large ever to pass, and whatever replicas let in between two exchanges is paid back afterwards.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Mutex;

use db::{Db, Result};
use model::time::{MINUTE_MS, SECOND_MS, day_of};
use model::{Customer, CustomerId, Fleet, Rate};
use tenants::Tenants;

use crate::lock;
use crate::usage::Counts;

/// A bucket holds this long's worth, since shippers send in bursts.
const BURST_MS: i64 = 10 * SECOND_MS;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the customer is over its limit of {limit} {rate}: retry in {wait_seconds} s")]
pub struct Throttled {
    pub rate: Rate,
    pub limit: NonZeroU64,
    pub wait_seconds: u64,
}

#[derive(Default)]
pub struct Meter {
    unshared: Mutex<Unshared>,
    buckets: Mutex<BTreeMap<(CustomerId, Rate), Bucket>>,
}

/// The maps are ordered, so two processes lock rows in the same order.
#[derive(Default)]
struct Unshared {
    counts: BTreeMap<(CustomerId, u32), Counts>,
    poured: BTreeMap<(CustomerId, Rate), u64>,
}

#[derive(Default)]
struct Bucket {
    level: f64,
    at_ms: i64,
}

impl Bucket {
    fn drain(&mut self, per_ms: f64, now_ms: i64) {
        self.level = (self.level - (now_ms - self.at_ms).max(0) as f64 * per_ms).max(0.0);
        self.at_ms = self.at_ms.max(now_ms);
    }
}

fn unit_ms(rate: Rate) -> i64 {
    if rate == Rate::Queries { MINUTE_MS } else { SECOND_MS }
}

fn per_ms(rate: Rate, limit: NonZeroU64) -> f64 {
    limit.get() as f64 / unit_ms(rate) as f64
}

impl Meter {
    /// Takes all the amounts from the customer's allowances, or none and counts a throttled request.
    pub fn spend(
        &self,
        customer: &Customer,
        amounts: &[(Rate, u64)],
        now_ms: i64,
    ) -> std::result::Result<(), Throttled> {
        let limited = amounts.iter().filter(|(_, amount)| *amount > 0);
        let limited =
            limited.filter_map(|&(rate, amount)| Some((rate, amount, customer.limits.of(rate)?)));
        let mut buckets = lock(&self.buckets);
        for (rate, _, limit) in limited.clone() {
            let per_ms = per_ms(rate, limit);
            let bucket = buckets.entry((customer.id.clone(), rate)).or_default();
            bucket.drain(per_ms, now_ms);
            let capacity = limit.get() as f64 * (BURST_MS / unit_ms(rate)).max(1) as f64;
            let excess = bucket.level + 1.0 - capacity;
            if excess > 0.0 {
                let throttled = Counts { throttled_requests: 1, ..Counts::default() };
                self.count(&customer.id, &throttled, now_ms);
                let wait_seconds = (excess / per_ms / SECOND_MS as f64).ceil() as u64;
                return Err(Throttled { rate, limit, wait_seconds });
            }
        }
        let mut unshared = lock(&self.unshared);
        for (rate, amount, _) in limited {
            buckets.entry((customer.id.clone(), rate)).or_default().level += amount as f64;
            *unshared.poured.entry((customer.id.clone(), rate)).or_default() += amount;
        }
        Ok(())
    }

    pub fn count(&self, customer: &CustomerId, counts: &Counts, now_ms: i64) {
        if *counts != Counts::default() {
            let key = (customer.clone(), day_of(now_ms));
            lock(&self.unshared).counts.entry(key).or_default().add(counts);
        }
    }

    /// Saves what this process has counted, and learns what the others have spent.
    pub async fn exchange(&self, tenants: &Tenants, now_ms: i64) -> Result<()> {
        // What was spent during an outage is forgiven, or it would all fall due at once.
        let unshared = std::mem::take(&mut *lock(&self.unshared));
        let saved = async { save(tenants.db(), &*tenants.fleet().await?, &unshared, now_ms).await };
        if let Err(error) = saved.await {
            let counts = &mut lock(&self.unshared).counts;
            unshared
                .counts
                .into_iter()
                .for_each(|(key, old)| counts.entry(key).or_default().add(&old));
            return Err(error);
        }
        let sql = "SELECT customer, rate, level, at_ms FROM rate_buckets";
        let rows: Vec<(String, String, f64, i64)> =
            sqlx::query_as(sql).fetch_all(tenants.db().pool()).await?;
        let mut buckets = lock(&self.buckets);
        let unshared = lock(&self.unshared);
        for (customer, rate, level, at_ms) in rows {
            let (Ok(customer), Ok(rate)) = (customer.parse(), rate.parse()) else { continue };
            let key = (customer, rate);
            let since = unshared.poured.get(&key).copied().unwrap_or_default();
            buckets.insert(key, Bucket { level: level + since as f64, at_ms });
        }
        Ok(())
    }
}

/// Leaves out the customers that have since been removed.
async fn save(db: &Db, fleet: &Fleet, unshared: &Unshared, now_ms: i64) -> Result<()> {
    const POUR: &str = "INSERT INTO rate_buckets AS old VALUES ($1, $2, $3, $4) \
        ON CONFLICT (customer, rate) DO UPDATE SET at_ms = excluded.at_ms, level = excluded.level + \
        CASE WHEN old.level > (excluded.at_ms - old.at_ms) * $5 \
        THEN old.level - (excluded.at_ms - old.at_ms) * $5 ELSE 0 END";
    if unshared.counts.is_empty() && unshared.poured.is_empty() {
        return Ok(());
    }
    let mut tx = db.begin().await?;
    for ((customer, day), counts) in &unshared.counts {
        if fleet.customer(customer).is_some() {
            crate::usage::add(&mut tx, customer, *day, counts).await?;
        }
    }
    for ((customer, rate), amount) in &unshared.poured {
        let Some(limit) = fleet.customer(customer).and_then(|known| known.limits.of(*rate)) else {
            continue;
        };
        let query = sqlx::query(POUR)
            .bind(customer.as_str())
            .bind(rate.to_string())
            .bind(*amount as f64)
            .bind(now_ms)
            .bind(per_ms(*rate, limit));
        query.execute(&mut *tx).await?;
    }
    tx.commit().await
}
