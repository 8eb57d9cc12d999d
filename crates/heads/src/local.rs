//! The heads in this process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use model::memory::Reservation;
use model::time::now_ms;
use tsdb::{Head, HeadAnswer, HeadQuery, QueryError};

pub struct LocalHeads {
    /// Where our other processes reach this one.
    pub(crate) url: String,
    pub(crate) secret: [u8; 32],
    heads: Mutex<BTreeMap<u32, Weak<ServedHead>>>,
}

/// A head is served for as long as its writer holds this.
pub struct ServedHead {
    pub head: Arc<Head>,
    started_ms: i64,
    complete_until_ms: AtomicI64,
}

impl ServedHead {
    /// Says that the head, or ClickHouse, has all that was acknowledged before this time.
    pub fn advance(&self, complete_until_ms: i64) {
        self.complete_until_ms.store(complete_until_ms, Ordering::SeqCst);
    }

    /// It has replayed all that was on the bus when it started.
    pub fn is_ready(&self) -> bool {
        self.complete_until_ms.load(Ordering::SeqCst) >= self.started_ms
    }
}

impl LocalHeads {
    pub fn new(url: String) -> Arc<Self> {
        Arc::new(Self { url, secret: rand::random(), heads: Mutex::default() })
    }

    pub fn start(&self, partition: u32) -> Arc<ServedHead> {
        let served = Arc::new(ServedHead {
            head: Arc::default(),
            started_ms: now_ms(),
            complete_until_ms: 0.into(),
        });
        self.heads
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(partition, Arc::downgrade(&served));
        served
    }

    pub fn count(&self) -> usize {
        let heads = self.heads.lock().unwrap_or_else(PoisonError::into_inner);
        heads.values().filter(|head| head.strong_count() > 0).count()
    }

    pub(crate) fn get(&self, partition: u32) -> Option<Arc<ServedHead>> {
        self.heads.lock().unwrap_or_else(PoisonError::into_inner).get(&partition)?.upgrade()
    }

    /// Adds to `answer`, and returns by how much the head trails the bus. `None` unless it is here and ready.
    pub(crate) fn query(
        &self,
        partition: u32,
        query: &HeadQuery,
        answer: &mut HeadAnswer,
        memory: &mut Reservation,
    ) -> Result<Option<i64>, QueryError> {
        let Some(served) = self.get(partition).filter(|served| served.is_ready()) else {
            return Ok(None);
        };
        let lag_ms = now_ms() - served.complete_until_ms.load(Ordering::SeqCst);
        served.head.query(query, answer, memory)?;
        Ok(Some(lag_ms))
    }
}
