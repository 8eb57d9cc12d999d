//! How many series each customer has active: those seen in this quarter of an hour or the one before.
//!
//! A series may reach any number of gateways, so their counts can be neither added nor compared. They merge sketches.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use db::{Db, Result};
use model::time::MINUTE_MS;
use model::{CustomerId, SeriesId};
use tenants::Tenants;

use crate::hyperloglog::HyperLogLog;
use crate::usage::Counts;
use crate::{Meter, lock, series_alerts};

pub(super) const PERIOD_MS: i64 = 15 * MINUTE_MS;
const NEVER_READ: i64 = -1;

/// A series that keeps reporting must be counted once in each.
pub fn period_of(time_ms: i64) -> u32 {
    (time_ms / PERIOD_MS) as u32
}

pub struct ActiveSeries {
    customers: Mutex<BTreeMap<CustomerId, Arc<SeriesCount>>>,
    /// The last revision that was read.
    revision: AtomicI64,
}

impl Default for ActiveSeries {
    fn default() -> Self {
        Self { customers: Mutex::default(), revision: NEVER_READ.into() }
    }
}

/// One customer's.
#[derive(Default)]
pub struct SeriesCount(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    period: u32,
    current: HyperLogLog,
    /// The union of this period and the one before.
    active: HyperLogLog,
    unshared: bool,
    /// A gateway that has just started knows no series, and must not take those already counted for new ones. It lets
    /// in as many as there were, until they are no longer counted.
    inherited: u64,
    inherited_in: u32,
    /// As the alert names them, while there is one.
    largest_metrics: String,
}

impl Seen {
    fn advance(&mut self, period: u32) {
        if period > self.period {
            let last = std::mem::take(&mut self.current);
            self.active = if period == self.period + 1 { last } else { HyperLogLog::default() };
            self.period = period;
        }
        if period > self.inherited_in + 1 {
            self.inherited = 0;
        }
    }

    fn insert(&mut self, series: SeriesId) {
        // The low bits of an id are a hash of all its labels.
        if self.current.insert(series.0 as u64) {
            self.active.insert(series.0 as u64);
            self.unshared = true;
        }
    }
}

impl SeriesCount {
    /// To end the message of a refusal with.
    pub fn largest_metrics(&self) -> String {
        match lock(&self.0).largest_metrics.trim_end_matches('.') {
            "" => String::new(),
            sentences => format!(". {sentences}"),
        }
    }

    /// Counts a series that this process does not know, unless `limit` are active already.
    pub fn admit(&self, series: SeriesId, limit: u64, period: u32) -> bool {
        let mut seen = lock(&self.0);
        seen.advance(period);
        if seen.active.estimate() >= limit && seen.inherited == 0 {
            return false;
        }
        seen.inherited = seen.inherited.saturating_sub(1);
        seen.insert(series);
        true
    }

    /// Counts a series that was admitted in an earlier period.
    pub fn renew(&self, series: SeriesId, period: u32) {
        let mut seen = lock(&self.0);
        seen.advance(period);
        seen.insert(series);
    }
}

impl ActiveSeries {
    pub fn of(&self, customer: &CustomerId) -> Arc<SeriesCount> {
        lock(&self.customers).entry(customer.clone()).or_default().clone()
    }

    /// Saves what this process has seen, learns what the others have, and gives `meter` the counts.
    pub async fn exchange(&self, tenants: &Tenants, meter: &Meter, now_ms: i64) -> Result<()> {
        let period = period_of(now_ms);
        self.read(tenants.db(), period).await?;
        let counts = lock(&self.customers).clone();
        let fleet = tenants.fleet().await?;
        let alerts = series_alerts::firing(tenants.db()).await?;
        let mut changed = Vec::new();
        for (customer, count) in counts {
            let alert = alerts.iter().rfind(|alert| alert.customer == customer);
            lock(&count.0).largest_metrics = alert.map(|it| it.metrics.clone()).unwrap_or_default();
            if fleet.customer(&customer).is_none() {
                lock(&self.customers).remove(&customer);
            } else if std::mem::take(&mut lock(&count.0).unshared) {
                changed.push((customer, count));
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        let saved = save(tenants.db(), &changed, period).await;
        for (customer, count) in changed {
            let mut seen = lock(&count.0);
            seen.unshared |= saved.is_err();
            let peak = Counts { peak_active_series: seen.active.estimate(), ..Counts::default() };
            meter.count(&customer, &peak, now_ms);
        }
        saved
    }

    /// What the gateways have counted, for a process that admits no series itself.
    pub async fn counts(&self, db: &Db, now_ms: i64) -> Result<BTreeMap<CustomerId, u64>> {
        self.read(db, period_of(now_ms)).await?;
        let estimate = |count: &SeriesCount| {
            let mut seen = lock(&count.0);
            seen.advance(period_of(now_ms));
            seen.active.estimate()
        };
        Ok(lock(&self.customers).iter().map(|(id, count)| (id.clone(), estimate(count))).collect())
    }

    async fn read(&self, db: &Db, period: u32) -> Result<()> {
        let after = self.revision.load(Ordering::Relaxed);
        let sql = "SELECT customer, period, revision, sketch FROM active_series \
                   WHERE revision > $1 AND period >= $2";
        let query = sqlx::query_as(sql).bind(after).bind(i64::from(period) - 1);
        let rows: Vec<(String, i64, i64, Vec<u8>)> = query.fetch_all(db.pool()).await?;
        let newest = rows.iter().map(|row| row.2).fold(after.max(0), i64::max);
        for (customer, row_period, _, sketch) in rows {
            let Ok(customer) = customer.parse() else { continue };
            let count = self.of(&customer);
            let mut seen = lock(&count.0);
            seen.advance(period);
            seen.active.merge(&sketch);
            if row_period >= seen.period.into() {
                seen.current.merge(&sketch);
            }
            if after == NEVER_READ {
                (seen.inherited, seen.inherited_in) = (seen.active.estimate(), period);
            }
        }
        self.revision.store(newest, Ordering::Relaxed);
        Ok(())
    }
}

pub async fn active_series_of(db: &Db, customer: &CustomerId, now_ms: i64) -> Result<u64> {
    let sql = "SELECT sketch FROM active_series WHERE customer = $1 AND period >= $2";
    let query = sqlx::query_scalar(sql).bind(customer.as_str());
    let sketches: Vec<Vec<u8>> =
        query.bind(i64::from(period_of(now_ms)) - 1).fetch_all(db.pool()).await?;
    let mut active = HyperLogLog::default();
    sketches.iter().for_each(|sketch| active.merge(sketch));
    Ok(active.estimate())
}

async fn save(db: &Db, changed: &[(CustomerId, Arc<SeriesCount>)], period: u32) -> Result<()> {
    const READ: &str = "SELECT sketch FROM active_series WHERE customer = $1 AND period = $2";
    const WRITE: &str = "INSERT INTO active_series VALUES ($1, $2, $3, $4) \
        ON CONFLICT (customer, period) DO UPDATE SET revision = excluded.revision, sketch = excluded.sketch";
    let mut tx = db.begin().await?;
    // Also makes gateways take turns, so that none overwrites what another has merged.
    let revision = tx.next_id("active_series").await?;
    for (customer, count) in changed {
        let (own_period, mut sketch) = {
            let seen = lock(&count.0);
            (i64::from(seen.period), seen.current.clone())
        };
        let read = sqlx::query_scalar(READ).bind(customer.as_str()).bind(own_period);
        let stored: Option<Vec<u8>> = read.fetch_optional(&mut *tx).await?;
        sketch.merge(&stored.unwrap_or_default());
        lock(&count.0).active.merge(sketch.bytes());
        let write = sqlx::query(WRITE).bind(customer.as_str()).bind(own_period).bind(revision);
        write.bind(sketch.bytes()).execute(&mut *tx).await?;
    }
    let prune = sqlx::query("DELETE FROM active_series WHERE period < $1");
    prune.bind(i64::from(period) - 1).execute(&mut *tx).await?;
    tx.commit().await
}
