//! The samples that ClickHouse does not have yet are in the writers' heads. Every read asks those first: a sample leaves
//! a head only once ClickHouse has it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use model::memory::{QueryMemory, Reservation};
use tsdb::{HeadAnswer, HeadQuery};

use crate::{Error, ReadLimits, Store};

pub trait Heads: Send + Sync {
    /// The answers of the heads of all partitions, with the memory that they take.
    fn query<'a>(
        &'a self,
        query: &'a HeadQuery,
        memory: &'a QueryMemory,
    ) -> BoxFuture<'a, Result<(HeadAnswer, Reservation), Error>>;
}

impl Store {
    /// Without heads, reads see only what has been flushed.
    pub fn with_heads(self, heads: Arc<dyn Heads>) -> Self {
        Self { heads: Some(heads), ..self }
    }

    /// With a lag of its own, so that one caller's backlog is not reported to another.
    pub fn for_one_request(&self) -> Self {
        Self { lag_ms: Arc::default(), ..self.clone() }
    }

    pub fn lag_ms(&self) -> i64 {
        self.lag_ms.load(Ordering::Relaxed)
    }

    pub(super) async fn query_heads(
        &self,
        query: &HeadQuery,
        limits: &ReadLimits,
    ) -> Result<(HeadAnswer, Reservation), Error> {
        let Some(heads) = self.heads.as_ref().filter(|_| !query.clusters.is_empty()) else {
            let mut answer = HeadAnswer::default();
            answer.leave_to_clickhouse(query);
            return Ok((answer, limits.memory.reservation()));
        };
        let (answer, memory) =
            heads.query(query, &limits.memory).await.map_err(|error| match error {
                Error::TooManySeries(_) => Error::TooManySeries(limits.series),
                other => other,
            })?;
        self.lag_ms.fetch_max(answer.lag_ms, Ordering::Relaxed);
        Ok((answer, memory))
    }
}
