//! Admits queries. One customer's can fill only that customer's slots, so the others keep being answered.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use model::memory::MemoryPool;
use model::time::SECOND_MS;
use model::{ClusterSet, CustomerId, Scope};
use telemetry_store::{ReadLimits, Store};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::logs::Tails;
use crate::{Error, QueryLimits};

/// Several large dashboards opened at once still fit.
const WAITING_PER_SLOT: usize = 64;

/// A writer that keeps up trails the bus by less.
const MAX_LAG_SECONDS: i64 = 5;

#[derive(Clone)]
pub struct Querier {
    pub store: Store,
    pub limits: QueryLimits,
    pool: Arc<MemoryPool>,
    /// Whose share of the pool its queries take. `None` is staff's.
    customer: Option<CustomerId>,
    slots: Arc<Slots>,
    pub(crate) tails: Arc<Tails>,
}

/// Whose slots, and how many. When the number is changed, the queries under way finish in the old ones.
type SlotOwner = (Option<CustomerId>, usize);

struct Slots {
    all: Semaphore,
    by_customer: Mutex<BTreeMap<SlotOwner, Arc<OwnSlots>>>,
}

struct OwnSlots {
    most: Semaphore,
    /// One query may run however many of the others' do.
    reserved: Semaphore,
    /// Exports hold memory while they wait for their clients, and no slot.
    exports: Arc<Semaphore>,
}

impl Querier {
    pub fn new(store: Store, limits: QueryLimits) -> Self {
        let slots =
            Slots { all: Semaphore::new(limits.concurrency), by_customer: Mutex::default() };
        let pool = MemoryPool::new(usize::MAX);
        Self { store, limits, pool, customer: None, slots: Arc::new(slots), tails: Arc::default() }
    }

    /// All queriers of a process share one.
    pub fn in_pool(self, pool: &Arc<MemoryPool>) -> Self {
        Self { pool: pool.clone(), ..self }
    }

    /// For the reads of one query, which share its memory.
    pub fn read_limits(&self) -> ReadLimits {
        let QueryLimits { timeout, series, memory_bytes, .. } = self.limits;
        ReadLimits {
            timeout,
            // Below this, ClickHouse cannot even open a table's files.
            memory_bytes: memory_bytes.max(256 << 20) as u64,
            series,
            samples: self.limits.samples_held(),
            memory: self.pool.query(self.customer.as_ref(), memory_bytes),
        }
    }

    /// Says what an answer that was just read may lack.
    pub fn lag_warning(&self) -> Option<String> {
        let seconds = self.store.lag_ms() / SECOND_MS;
        (seconds >= MAX_LAG_SECONDS).then(|| {
            format!("storage is behind: this answer may lack samples that arrived in the last {seconds} s")
        })
    }

    /// With the limits of the customer who asks. Staff have the server's, whosever clusters they read.
    pub fn of(&self, clusters: &ClusterSet) -> Self {
        let asking = clusters.scope().customer().and(clusters.iter().next());
        let own = asking.map(|cluster| cluster.customer.query_limits).unwrap_or_default();
        let customer = clusters.scope().customer().cloned();
        Self {
            limits: self.limits.replaced_by(&own),
            customer,
            store: self.store.for_one_request(),
            ..self.clone()
        }
    }

    /// Runs `query` in one of the scope's slots. At the time limit it is dropped, which cancels it.
    pub async fn run<T>(
        &self,
        scope: &Scope,
        query: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let started = Instant::now();
        let admitted = self.in_a_slot(scope, query);
        let timeout = self.limits.timeout;
        // The store has the same deadline, and its own error for it can come first.
        let result = tokio::time::timeout(timeout, admitted).await.ok();
        let result = result.filter(|result| result.is_ok() || started.elapsed() < timeout);
        let result = result.unwrap_or(Err(Error::Timeout(timeout)));
        let outcome = match &result {
            Ok(_) => "answered",
            Err(Error::Invalid(_) | Error::Execution(_)) => "refused",
            Err(Error::Busy(_)) => "busy",
            Err(Error::Timeout(_)) => "timeout",
            Err(Error::NotReady(_) | Error::Unavailable(_)) => "unavailable",
        };
        ::metrics::histogram!("fleetwatch_query_seconds", "outcome" => outcome)
            .record(started.elapsed());
        result
    }

    /// Compiling a query's regular expressions can take a second, so it too has a slot and a thread.
    pub async fn parse<T: Send + 'static>(
        &self,
        scope: &Scope,
        parse: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (parsed, timeout) =
            (self.in_a_slot(scope, compute(|_| Ok(parse()))), self.limits.timeout);
        tokio::time::timeout(timeout, parsed).await.unwrap_or(Err(Error::Timeout(timeout)))
    }

    /// As many exports may be open as the scope has slots. Another waits for as long as a query may take.
    pub async fn turn_to_export(&self, scope: &Scope) -> Result<OwnedSemaphorePermit, Error> {
        let own = self.slots_of(scope)?;
        let turn = tokio::time::timeout(self.limits.timeout, own.exports.clone().acquire_owned());
        turn.await
            .ok()
            .and_then(Result::ok)
            .ok_or(Error::Busy(self.limits.concurrency_per_customer))
    }

    async fn in_a_slot<T>(
        &self,
        scope: &Scope,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let own = self.slots_of(scope)?;
        // No semaphore is ever closed.
        let _own = own.most.acquire().await;
        let _slot = tokio::select! {
            biased;
            shared = self.slots.all.acquire() => shared,
            reserved = own.reserved.acquire() => reserved,
        };
        work.await
    }

    fn slots_of(&self, scope: &Scope) -> Result<Arc<OwnSlots>, Error> {
        let count = self.limits.concurrency_per_customer;
        let mut by_customer = self.slots.by_customer.lock().unwrap_or_else(PoisonError::into_inner);
        let slots = by_customer.entry((scope.customer().cloned(), count));
        let slots = slots.or_insert_with(|| {
            Arc::new(OwnSlots {
                most: Semaphore::new(count),
                reserved: Semaphore::new(1),
                exports: Arc::new(Semaphore::new(count)),
            })
        });
        // Each query that runs or waits holds one reference, and the map another.
        match Arc::strong_count(slots) - 1 {
            present if present >= count * (1 + WAITING_PER_SLOT) => Err(Error::Busy(present)),
            _ => Ok(slots.clone()),
        }
    }
}

/// Runs heavy work off the async threads. Its flag is set once nobody waits for the result.
pub async fn compute<T: Send + 'static>(
    work: impl FnOnce(&AtomicBool) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    struct CancelOnDrop(Arc<AtomicBool>);

    impl Drop for CancelOnDrop {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let cancelled = Arc::new(AtomicBool::new(false));
    let _guard = CancelOnDrop(cancelled.clone());
    let result = tokio::task::spawn_blocking(move || work(&cancelled)).await;
    result.unwrap_or_else(|cause| Err(Error::Unavailable(cause.to_string())))
}
