//! Decides when a head is flushed, commits the offset after it, and keeps the head within its memory.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bus::Committer;
use heads::directory::{self, Requests};
use heads::{ServedHead, checkpoints};
use metrics::{counter, gauge, histogram};
use model::time::{HOUR_MS, now_ms};
use tasks::off_thread;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tsdb::Usage;

use crate::Writer;
use crate::ingester::Progress;
use crate::retry::{GaveUp, Retry, parts_to_retry};

/// Long chunks take less disk and CPU. What is not flushed is replayed after a crash, while queries wait.
const FLUSH_INTERVAL: Duration = Duration::from_secs(30 * 60);
/// About 33 million samples.
const MAX_REPLAY_BYTES: u64 = 1 << 30;
/// When no samples come for this long, an import has ended or the senders are gone.
const IDLE: Duration = Duration::from_secs(120);
/// The same, where the chunks are long enough already.
const BRIEFLY_IDLE: Duration = Duration::from_secs(5);
const LONG_CHUNK_SAMPLES: usize = 60;
/// Flushed samples stay in the head for this long, if they fit.
const KEPT_MS: i64 = 3 * HOUR_MS;
/// The last hour, and the ranges of the queries over it.
const RELOADED_MS: i64 = 2 * HOUR_MS;
const EVICTION_INTERVAL: Duration = Duration::from_secs(10 * 60);
const TICK: Duration = Duration::from_millis(500);
/// The control database may be down, and flushes go on without it.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Flusher<'a> {
    writer: &'a Writer,
    partition: u32,
    served: &'a ServedHead,
    committer: Committer,
    /// The revision of each cluster's saved labels.
    checkpoints: BTreeMap<u32, u64>,
    /// How far the bus had been read at the last flush.
    flushed: Progress,
    flushed_at: Instant,
    evicted_at: Instant,
    /// The last flush request that has been met, and a later one with the time when it was seen.
    met_request: i64,
    open_request: Option<(i64, i64)>,
    /// The request that the head's last reload met.
    reloaded: Option<i64>,
    reload_tried_at: Option<Instant>,
}

impl<'a> Flusher<'a> {
    pub fn new(
        writer: &'a Writer,
        partition: u32,
        served: &'a ServedHead,
        committer: Committer,
        checkpoints: BTreeMap<u32, u64>,
        met_request: i64,
    ) -> Self {
        Self {
            writer,
            partition,
            served,
            committer,
            checkpoints,
            flushed: Progress::default(),
            flushed_at: Instant::now(),
            evicted_at: Instant::now(),
            met_request,
            open_request: None,
            reloaded: None,
            reload_tried_at: None,
        }
    }

    /// Flushes once more when `progress` ends.
    pub async fn run(
        mut self,
        mut progress: watch::Receiver<Progress>,
        stop: &CancellationToken,
    ) -> Result<(), GaveUp> {
        let mut requests = Requests::default();
        loop {
            let is_last = matches!(timeout(TICK, progress.changed()).await, Ok(Err(_)));
            if let Ok(Ok(latest)) =
                timeout(DATABASE_TIMEOUT, directory::requests(&self.writer.db)).await
            {
                // At once, since what it has flushed may have been deleted.
                if std::mem::replace(&mut requests, latest).reload != latest.reload {
                    self.served.head.begin_reload();
                }
            }
            if requests.flush > self.met_request {
                self.open_request.get_or_insert((requests.flush, now_ms()));
            }
            let (read, usage) = (*progress.borrow(), self.served.head.usage());
            self.report(usage);
            if let Some(reason) =
                if is_last { Some("shutdown") } else { self.reason_to_flush(read, usage) }
            {
                self.flush(read, reason, stop).await?;
            }
            if is_last {
                return Ok(());
            }
            self.evict(read).await;
            stop.run_until_cancelled(self.reload(requests.reload)).await;
        }
    }

    fn reason_to_flush(&self, read: Progress, usage: Usage) -> Option<&'static str> {
        let idle = read.last_sample.map_or(Duration::MAX, |at| at.elapsed());
        let has_long_chunks = usage.unflushed_samples >= LONG_CHUNK_SAMPLES * usage.series;
        // What is not committed counts as the bus's backlog.
        let max_replay_bytes = MAX_REPLAY_BYTES.min(self.writer.bus.max_bytes() / 4);
        if self.open_request.is_some_and(|(_, seen_ms)| read.complete_until_ms >= seen_ms) {
            Some("request")
        } else if usage.unflushed_bytes >= self.writer.max_unflushed_bytes() {
            Some("memory")
        } else if read.offset == self.flushed.offset {
            None
        } else if read.replay_bytes - self.flushed.replay_bytes >= max_replay_bytes {
            Some("size")
        } else if self.flushed_at.elapsed() >= FLUSH_INTERVAL {
            Some("age")
        } else {
            (usage.unflushed_samples == 0
                || idle >= if has_long_chunks { BRIEFLY_IDLE } else { IDLE })
            .then_some("idle")
        }
    }

    /// `read` is from before the head is sealed, so the flush covers it.
    async fn flush(
        &mut self,
        read: Progress,
        reason: &'static str,
        stop: &CancellationToken,
    ) -> Result<(), GaveUp> {
        let (Writer { store, db, .. }, started) = (self.writer, Instant::now());
        let (head, mut retry) = (&self.served.head, Retry::new(stop));
        self.writer.purged.borrow().iter().for_each(|cluster| head.forget(cluster.0));
        if head.usage().unflushed_samples > 0 {
            let own = head.clone();
            let sealed = off_thread(move || own.seal()).await;
            let mut waiting = VecDeque::from_iter(Some(0..sealed.len()));
            while let Some(part) = waiting.pop_front() {
                if let Err(error) =
                    store.flush_sealed(head, &sealed[part.clone()], self.partition).await
                {
                    let is_partly_up = self.writer.recover(&error, &mut retry).await?;
                    waiting.extend(parts_to_retry(&sealed, part, is_partly_up, |(cluster, ..)| {
                        *cluster
                    }));
                }
            }
            counter!("fleetwatch_head_flushes_total", "reason" => reason).increment(1);
            histogram!("fleetwatch_head_flush_seconds").record(started.elapsed());
        }
        if reason == "memory" {
            tracing::info!(
                partition = self.partition,
                "flushed early, to stay within --recent-max-bytes"
            );
        }
        // ClickHouse has the labels too, so this must not hold up the commit that frees the bus.
        if let Err(error) = self.save_checkpoints().await {
            tracing::warn!(%error, "cannot save the head's labels");
        }
        if let Some(offset) = read.offset.filter(|_| read.offset != self.flushed.offset) {
            // The next commit covers this one. Until then a restart only repeats the messages.
            if let Err(error) = self.committer.commit(offset).await {
                counter!("fleetwatch_writer_retries_total").increment(1);
                tracing::warn!(%error, "cannot commit the writer's offset");
            }
        }
        (self.flushed, self.flushed_at) = (read, Instant::now());

        let met = self.open_request.take_if(|(_, seen_ms)| read.complete_until_ms >= *seen_ms);
        let request = met.map_or(self.met_request, |(request, _)| request);
        if request != i64::MAX {
            let record =
                directory::record_flush(db, self.partition, request, read.complete_until_ms);
            // Otherwise the request is seen, and met, again.
            if let Ok(Ok(())) = timeout(DATABASE_TIMEOUT, record).await {
                self.met_request = request;
            }
        }
        Ok(())
    }

    async fn save_checkpoints(&mut self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let (head, saved) = (self.served.head.clone(), self.checkpoints.clone());
        for (cluster, revision, labels) in off_thread(move || head.checkpoints(&saved)).await? {
            timeout(
                DATABASE_TIMEOUT,
                checkpoints::save(&self.writer.db, self.partition, cluster, labels),
            )
            .await??;
            self.checkpoints.insert(cluster, revision);
        }
        Ok(())
    }

    async fn evict(&mut self, read: Progress) {
        let (head, budget) = (self.served.head.clone(), self.writer.head_budget());
        let is_due = self.evicted_at.elapsed() >= EVICTION_INTERVAL;
        if is_due {
            self.evicted_at = Instant::now();
        } else if head.usage().bytes <= budget {
            return;
        }
        // By the bus's time, so that no series is forgotten whose samples still wait there.
        let now_ms = read.complete_until_ms;
        let evict = move || {
            if is_due {
                head.evict_before(now_ms - KEPT_MS, now_ms);
            }
            head.evict_to_fit(budget, now_ms)
        };
        counter!("fleetwatch_head_evictions_total").increment(off_thread(evict).await.into());
    }

    /// Only after the replay: by then ClickHouse has whatever an earlier writer took off the bus.
    async fn reload(&mut self, request: i64) {
        let (head, budget) = (&self.served.head, self.writer.head_budget());
        let waits = self.reload_tried_at.is_some_and(|at| at.elapsed() < Duration::from_secs(3));
        if self.reloaded == Some(request) || !self.served.is_ready() || waits {
            return;
        }
        head.begin_reload();
        if head.usage().bytes >= budget {
            self.reloaded = Some(request);
            return;
        }
        let _reloading = Reloading::start();
        let (shard, make_room) =
            ((self.partition, self.writer.partitions), || _ = head.evict_to_fit(budget, now_ms()));
        match self.writer.store.reload(head, shard, now_ms() - RELOADED_MS, make_room).await {
            Ok(is_done) => self.reloaded = is_done.then_some(request),
            Err(error) => {
                tracing::warn!(%error, "cannot reload recent samples; they are read from ClickHouse")
            }
        }
        self.reload_tried_at = Some(Instant::now());
    }

    fn report(&self, usage: Usage) {
        for (name, value) in [
            ("fleetwatch_head_series", usage.series),
            ("fleetwatch_head_unlabelled_series", usage.unlabelled),
            ("fleetwatch_head_bytes", usage.bytes),
            ("fleetwatch_head_unflushed_samples", usage.unflushed_samples),
        ] {
            gauge!(name, "partition" => self.partition.to_string()).set(value as f64);
        }
    }
}

impl Drop for Flusher<'_> {
    fn drop(&mut self) {
        self.report(Usage::default());
    }
}

/// Counts a reload until it ends or a handover cuts it short.
struct Reloading(metrics::Gauge);

impl Reloading {
    fn start() -> Self {
        let gauge = gauge!("fleetwatch_store_recent_reloading");
        gauge.increment(1);
        Self(gauge)
    }
}

impl Drop for Reloading {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}
