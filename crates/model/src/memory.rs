//! Counts the memory that queries hold, against a limit for each and one pool for the process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::CustomerId;

/// A query takes from the pool in steps of this, and gives all back when it ends.
const STEP_BYTES: usize = 1 << 20;
/// A query that needs no more is never refused by the pool. The limit on concurrency bounds these.
const SMALL_QUERY_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum OutOfMemory {
    #[error(
        "the query needs more than {0} bytes of memory: select fewer series, aggregate them or use a longer step"
    )]
    Query(usize),
    #[error("other large queries hold the memory that this one needs: try again shortly")]
    Pool,
}

/// One customer's queries, or staff's, may fill half of it.
#[derive(Debug)]
pub struct MemoryPool {
    limit: usize,
    held: Mutex<BTreeMap<Option<CustomerId>, usize>>,
}

impl MemoryPool {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, held: Mutex::default() })
    }

    pub fn query(self: &Arc<Self>, customer: Option<&CustomerId>, limit: usize) -> QueryMemory {
        let (pool, customer, (used, granted)) =
            (self.clone(), customer.cloned(), Default::default());
        QueryMemory(Arc::new(Account { pool, customer, limit, used, granted }))
    }
}

#[derive(Debug)]
struct Account {
    pool: Arc<MemoryPool>,
    customer: Option<CustomerId>,
    limit: usize,
    used: AtomicUsize,
    granted: AtomicUsize,
}

impl Account {
    #[cold]
    fn take_from_pool(&self, used: usize) -> Result<(), OutOfMemory> {
        let mut held = self.pool.held.lock().unwrap_or_else(PoisonError::into_inner);
        let (total, granted) = (held.values().sum::<usize>(), self.granted.load(Ordering::Relaxed));
        let own = held.entry(self.customer.clone()).or_default();
        let more = used.next_multiple_of(STEP_BYTES).saturating_sub(granted);
        // The only large query is held just to its own limit.
        let exceeds =
            |held: usize, limit| held > granted + SMALL_QUERY_BYTES && held + more > limit;
        if used > SMALL_QUERY_BYTES
            && (exceeds(total, self.pool.limit) || exceeds(*own, self.pool.limit / 2))
        {
            return Err(OutOfMemory::Pool);
        }
        *own += more;
        self.granted.fetch_add(more, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let mut held = self.pool.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.entry(self.customer.take()).and_modify(|own| *own -= *self.granted.get_mut());
    }
}

/// One query's memory. Clones share it.
#[derive(Debug, Clone)]
pub struct QueryMemory(Arc<Account>);

impl QueryMemory {
    /// In a pool of its own.
    pub fn new(limit: usize) -> Self {
        MemoryPool::new(limit).query(None, limit)
    }

    pub fn customer(&self) -> Option<&CustomerId> {
        self.0.customer.as_ref()
    }

    pub fn limit(&self) -> usize {
        self.0.limit
    }

    pub fn available(&self) -> usize {
        self.0.limit.saturating_sub(self.0.used.load(Ordering::Relaxed))
    }

    /// For what is held until the query ends.
    #[inline]
    pub fn charge(&self, bytes: usize) -> Result<(), OutOfMemory> {
        let account = &*self.0;
        if bytes > self.available() {
            return Err(OutOfMemory::Query(account.limit));
        }
        let used = account.used.load(Ordering::Relaxed) + bytes;
        if used > account.granted.load(Ordering::Relaxed) {
            account.take_from_pool(used)?;
        }
        account.used.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    pub fn reservation(&self) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0 }
    }
}

/// Part of a query's memory, given back when it is dropped.
#[derive(Debug)]
pub struct Reservation {
    memory: QueryMemory,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn memory(&self) -> &QueryMemory {
        &self.memory
    }

    #[inline]
    pub fn grow(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        self.memory.charge(bytes)?;
        self.bytes += bytes;
        Ok(())
    }

    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        if bytes > self.bytes { self.grow(bytes - self.bytes) } else { Ok(()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.0.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn a_customer_fills_half_of_the_pool_and_small_queries_always_fit() {
        let pool = MemoryPool::new(200 * MIB);
        let query = |customer: &str| pool.query(Some(&customer.parse().unwrap()), 150 * MIB);
        let (first, other) = (query("a"), query("b"));
        assert_eq!(first.charge(151 * MIB), Err(OutOfMemory::Query(150 * MIB)));
        let small = query("a");
        small.charge(1).unwrap();
        first.charge(120 * MIB).unwrap();
        drop(small);
        assert_eq!(query("a").charge(9 * MIB), Err(OutOfMemory::Pool));
        other.charge(80 * MIB).unwrap();
        assert_eq!(query("c").charge(9 * MIB), Err(OutOfMemory::Pool));
        query("a").charge(8 * MIB).unwrap();

        drop(first);
        let next = query("a");
        for _ in 0..2 {
            next.reservation().grow(100 * MIB).unwrap();
        }
    }
}
