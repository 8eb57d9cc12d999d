//! Asks the head of every partition, and waits for one that is moving or replaying.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use db::Db;
use futures_util::future::{BoxFuture, join_all};
use model::memory::{QueryMemory, Reservation};
use model::time::now_ms;
use model::{Labels, SeriesId};
use prost::Message;
use ring::hmac;
use telemetry_store::{Error, Heads};
use tsdb::{Chunks, HeadAnswer, HeadQuery, HeadSeries, QueryError};

use crate::LocalHeads;
use crate::directory::{self, Entry};
use crate::wire::{PATH, Request, Response, SIGNATURE_HEADER};

/// A handover, or a restart with a short replay, takes less.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// A range that a head had flushed can lack only late samples, so it is answered after this, with a warning.
const MAX_WAIT_IF_FLUSHED: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// Heads are also looked up again whenever one does not answer.
const DIRECTORY_LIFE: Duration = Duration::from_secs(5);

pub struct HeadClient {
    local: Arc<LocalHeads>,
    db: Db,
    /// As many as this process knows of; the directory may know more. `None` if the bus is known to hold no telemetry, so that none is needed.
    partitions: Box<dyn Fn() -> Option<u32> + Send + Sync>,
    http: OnceLock<reqwest::Result<reqwest::Client>>,
    directory: Mutex<Option<(Instant, Arc<[Entry]>)>>,
}

/// The answers so far.
struct Gathered {
    answer: HeadAnswer,
    memory: Reservation,
    answered: BTreeSet<u32>,
}

impl HeadClient {
    pub fn new(
        local: Arc<LocalHeads>,
        db: Db,
        partitions: impl Fn() -> Option<u32> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (http, directory) = Default::default();
        Arc::new(Self { local, db, partitions: Box::new(partitions), http, directory })
    }

    async fn gather(
        &self,
        query: &HeadQuery,
        memory: &QueryMemory,
    ) -> Result<(HeadAnswer, Reservation), Error> {
        let refused = |error| match error {
            QueryError::TooManySeries => Error::TooManySeries(query.max_series),
            QueryError::Memory(cause) => cause.into(),
        };
        let mut all = Gathered {
            answer: HeadAnswer::default(),
            memory: memory.reservation(),
            answered: BTreeSet::new(),
        };
        let (started, mut partitions, mut max_age) =
            (Instant::now(), (self.partitions)().unwrap_or(1), DIRECTORY_LIFE);
        loop {
            for partition in all.missing(partitions) {
                if self
                    .local
                    .query(partition, query, &mut all.answer, &mut all.memory)
                    .map_err(refused)?
                {
                    all.answered.insert(partition);
                }
            }
            if all.missing(partitions).is_empty() {
                break;
            }
            if (self.partitions)().is_none() {
                all.answer.leave_to_clickhouse(query);
                break;
            }
            let entries = self.entries(std::mem::replace(&mut max_age, RETRY_DELAY)).await;
            partitions = entries.iter().map(|entry| entry.partitions).fold(partitions, u32::max);
            let failure = self.ask_others(&entries, query, &mut all).await.map_err(refused)?;
            let missing = all.missing(partitions);
            let flushed_ms = |partition: &u32| {
                entries.iter().find(|it| it.partition == *partition).map_or(0, |it| it.flushed_ms)
            };
            let Some(flushed_ms) = missing.iter().map(flushed_ms).min() else { break };
            if query.end_ms < flushed_ms && started.elapsed() >= MAX_WAIT_IF_FLUSHED {
                all.answer.leave_to_clickhouse(query);
                all.answer.lag_ms =
                    all.answer.lag_ms.max(now_ms() - flushed_ms).max(MAX_WAIT.as_millis() as i64);
                break;
            }
            if started.elapsed() >= MAX_WAIT {
                tracing::warn!(?missing, failure, "no writer answers for these partitions");
                return Err(Error::NotReady(
                    "recent samples cannot be read: a writer is catching up, down or out of reach; try again shortly".into(),
                ));
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
        Ok((all.answer, all.memory))
    }

    /// While the control database is down, the heads stay where they were.
    async fn entries(&self, max_age: Duration) -> Arc<[Entry]> {
        let cache = || self.directory.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().clone();
        if let Some((_, entries)) = cached.as_ref().filter(|(read, _)| read.elapsed() < max_age) {
            return entries.clone();
        }
        let entries =
            match tokio::time::timeout(Duration::from_secs(1), directory::list(&self.db)).await {
                Ok(Ok(entries)) => entries.into(),
                _ => cached.map(|(_, entries)| entries).unwrap_or_default(),
            };
        cache().insert((Instant::now(), entries)).1.clone()
    }

    /// One request for each process. Returns why one failed, if any did.
    async fn ask_others(
        &self,
        entries: &[Entry],
        query: &HeadQuery,
        all: &mut Gathered,
    ) -> Result<Option<String>, QueryError> {
        let mut by_process = BTreeMap::<_, Vec<u32>>::new();
        for entry in entries
            .iter()
            .filter(|it| !all.answered.contains(&it.partition) && it.secret != self.local.secret)
        {
            by_process.entry((&entry.url, &entry.secret)).or_default().push(entry.partition);
        }
        let memory = all.memory.memory().clone();
        let asked = by_process.into_iter().map(|((url, secret), partitions)| {
            let mut request = Request::new(query);
            (request.partitions, request.max_bytes) = (partitions, memory.available() as u64);
            request.customer = memory.customer().map(ToString::to_string).unwrap_or_default();
            self.post(url, secret, request.encode_to_vec())
        });
        let mut failure = None;
        for response in join_all(Vec::from_iter(asked)).await {
            match response {
                Ok(response) => all.add(response)?,
                Err(cause) => failure = Some(cause),
            }
        }
        if all.answer.series.len() > query.max_series {
            Err(QueryError::TooManySeries)
        } else {
            Ok(failure)
        }
    }

    async fn post(&self, url: &str, secret: &[u8], body: Vec<u8>) -> Result<Response, String> {
        let http = self.http.get_or_init(|| {
            let builder =
                reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
            builder.connect_timeout(Duration::from_secs(2)).read_timeout(MAX_WAIT / 2).build()
        });
        let signature =
            BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), &body));
        let request = http.as_ref().map_err(ToString::to_string)?.post(format!("{url}{PATH}"));
        let answer = async {
            request
                .header(SIGNATURE_HEADER, signature)
                .body(body)
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await
        };
        let cause = |error: reqwest::Error| match error.status() {
            Some(reqwest::StatusCode::UNAUTHORIZED) => {
                format!("the writer at {url} has restarted, and has no partition yet")
            }
            _ => error.to_string(),
        };
        Response::decode(answer.await.map_err(cause)?).map_err(|cause| cause.to_string())
    }
}

impl Gathered {
    fn missing(&self, partitions: u32) -> Vec<u32> {
        (0..partitions).filter(|partition| !self.answered.contains(partition)).collect()
    }

    fn add(&mut self, response: Response) -> Result<(), QueryError> {
        response.check(self.memory.memory().limit())?;
        self.answered.extend(response.partitions);
        self.answer.lag_ms = self.answer.lag_ms.max(response.lag_ms);
        self.answer
            .incomplete
            .extend(response.incomplete_clusters.into_iter().zip(response.complete_from_ms));
        for text in &response.texts {
            self.answer.add_text(text, &mut self.memory)?;
        }
        for series in response.series {
            let id = SeriesId(u128::from(series.id_high) << 64 | u128::from(series.id_low));
            let (labels, chunks) = (Labels::from_encoded(&series.labels), Chunks(series.chunks));
            let series = HeadSeries {
                cluster: series.cluster,
                id,
                labels,
                is_delta: series.is_delta,
                chunks,
            };
            self.answer.add_series(series, &mut self.memory)?;
        }
        Ok(())
    }
}

impl Heads for HeadClient {
    fn query<'a>(
        &'a self,
        query: &'a HeadQuery,
        memory: &'a QueryMemory,
    ) -> BoxFuture<'a, Result<(HeadAnswer, Reservation), Error>> {
        Box::pin(self.gather(query, memory))
    }
}
