//! The heads in this process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use model::memory::Reservation;
use model::time::now_ms;
use model::{ClusterKey, Watermark};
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
    watermark: Mutex<Watermark>,
}

impl ServedHead {
    /// Says that the head, or ClickHouse, has all that was acknowledged before the watermark.
    pub fn advance(&self, watermark: Watermark) {
        *self.watermark.lock().unwrap_or_else(PoisonError::into_inner) = watermark;
    }

    pub fn watermark(&self) -> Watermark {
        self.watermark.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// It has replayed all that was on the bus when it started.
    pub fn is_ready(&self) -> bool {
        self.watermark().oldest_ms() >= self.started_ms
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
            watermark: Mutex::default(),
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

    /// Adds to `answer`. False unless it is here and ready.
    pub(crate) fn query(
        &self,
        partition: u32,
        query: &HeadQuery,
        answer: &mut HeadAnswer,
        memory: &mut Reservation,
    ) -> Result<bool, QueryError> {
        let Some(served) = self.get(partition).filter(|served| served.is_ready()) else {
            return Ok(false);
        };
        let watermark = served.watermark();
        let oldest_ms =
            query.clusters.iter().map(|cluster| watermark.of(ClusterKey(*cluster))).min();
        answer.lag_ms = answer.lag_ms.max(oldest_ms.map_or(0, |time_ms| now_ms() - time_ms));
        served.head.query(query, answer, memory)?;
        Ok(true)
    }
}
