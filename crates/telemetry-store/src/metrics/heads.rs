//! The samples that ClickHouse does not have yet are in the writers' heads. Every read asks those first: a sample leaves
//! a head only once ClickHouse has it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use model::memory::{QueryMemory, Reservation};
use tsdb::{HeadAnswer, HeadQuery};

use crate::{Error, Store};

pub trait Heads: Send + Sync {
    /// The answers of the heads of all partitions, with the memory that they take.
    fn query<'a>(
        &'a self,
        query: &'a HeadQuery,
        memory: &'a QueryMemory,
    ) -> BoxFuture<'a, Result<(HeadAnswer, Reservation), Error>>;

    /// By how much the slowest of them trailed the bus, in the latest answer.
    fn lag_ms(&self) -> i64;
}

impl Store {
    /// Without heads, reads see only what has been flushed.
    pub fn with_heads(self, heads: Arc<dyn Heads>) -> Self {
        Self { heads: Some(heads), ..self }
    }

    pub fn lag_ms(&self) -> i64 {
        self.heads.as_ref().map_or(0, |heads| heads.lag_ms())
    }

    pub(super) async fn query_heads(
        &self,
        query: &HeadQuery,
        memory: &QueryMemory,
    ) -> Result<(HeadAnswer, Reservation), Error> {
        match self.heads.as_ref().filter(|_| !query.clusters.is_empty()) {
            Some(heads) => heads.query(query, memory).await,
            None => {
                let incomplete =
                    query.clusters.iter().map(|cluster| (*cluster, i64::MAX)).collect();
                Ok((HeadAnswer { incomplete, ..HeadAnswer::default() }, memory.reservation()))
            }
        }
    }
}
