//! Reading one topic in order.

use std::sync::Arc;
use std::time::Duration;

use model::ClusterKey;

use crate::journal::Journal;
use crate::kafka::{Feed, Offsets};
use crate::{BusError, Topic};

#[derive(Debug, Clone)]
pub struct Entry {
    /// Rises within a partition.
    pub offset: i64,
    pub cluster: ClusterKey,
    pub published_ms: i64,
    pub payload: Vec<u8>,
}

impl Entry {
    pub fn decode<M: prost::Message + Default>(&self) -> Result<M, prost::DecodeError> {
        M::decode(self.payload.as_slice())
    }
}

#[derive(Debug)]
pub struct Batch {
    pub entries: Vec<Entry>,
    /// Everything acknowledged before this time is in this batch or an earlier one.
    pub complete_until_ms: i64,
    /// Nothing more was waiting.
    pub caught_up: bool,
}

pub struct Consumer(Source);

enum Source {
    Journal { journal: Arc<Journal>, topic: Topic, position: i64 },
    Kafka(Feed),
}

impl Consumer {
    pub(crate) fn of_journal(journal: Arc<Journal>, topic: Topic, position: i64) -> Self {
        Self(Source::Journal { journal, topic, position })
    }

    pub(crate) fn of_feed(feed: Feed) -> Self {
        Self(Source::Kafka(feed))
    }

    /// The entries after the last batch, stopping once they reach `max_bytes`. With none waiting it waits up to
    /// `timeout`, and may return an empty batch. Dropping the future skips nothing.
    pub async fn next_batch(
        &mut self,
        max_bytes: usize,
        timeout: Duration,
    ) -> Result<Batch, BusError> {
        match &mut self.0 {
            Source::Kafka(feed) => feed.next_batch(max_bytes, timeout).await,
            Source::Journal { journal, topic, position } => {
                let batch = journal.next_batch(*topic, *position, max_bytes, timeout).await?;
                *position = batch.entries.last().map_or(*position, |last| last.offset);
                Ok(batch)
            }
        }
    }

    /// Forgets every entry up to and including `offset`.
    pub async fn commit(&self, offset: i64) -> Result<(), BusError> {
        self.committer().commit(offset).await
    }

    /// For a task that commits while another reads.
    pub fn committer(&self) -> Committer {
        Committer(match &self.0 {
            Source::Kafka(feed) => Sink::Kafka(feed.offsets()),
            Source::Journal { journal, topic, .. } => Sink::Journal(journal.clone(), *topic),
        })
    }
}

pub struct Committer(Sink);

enum Sink {
    Journal(Arc<Journal>, Topic),
    Kafka(Offsets),
}

impl Committer {
    pub async fn commit(&self, offset: i64) -> Result<(), BusError> {
        match &self.0 {
            Sink::Kafka(offsets) => offsets.commit(offset).await,
            Sink::Journal(journal, topic) => journal.trim(*topic, offset).await,
        }
    }
}
