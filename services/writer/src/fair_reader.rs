//! Reads a partition so that no cluster's backlog holds up the others.
//!
//! When more is waiting than fits in a batch, the cluster with the most is left behind: the main consumer passes over
//! its messages, and a second one reads them into every other batch, until it has caught up. So the others' messages
//! never wait in an insert of a backlog. Each cluster's messages stay in order.

use std::collections::BTreeMap;
use std::time::Duration;

use bus::{Bus, BusError, Committer, Consumer, Entry, Topic};
use model::time::now_ms;
use model::{ClusterKey, Watermark};
use tokio::time::Instant;

/// A second of a writer's time, if it is all log lines.
pub const BATCH_BYTES: usize = 12 << 20;
/// Each has a consumer, which reads the whole partition again.
const MAX_BACKLOGS: usize = 4;
/// For the next messages of a consumer that is known to have more.
const FETCH_TIMEOUT: Duration = Duration::from_millis(50);
/// The time that a consumer may spend on a batch, mostly passing over messages that are another's.
const SCAN_TIME: Duration = Duration::from_secs(1);
/// A cluster that sent within this time will soon send again.
const ACTIVE_TIME: Duration = Duration::from_secs(30);

pub struct FairReader {
    bus: Bus,
    partition: u32,
    batch_bytes: usize,
    main: Consumer,
    /// The last offset that the main consumer has read.
    offset: Option<i64>,
    complete_until_ms: i64,
    backlogs: Vec<Backlog>,
    is_backlogs_turn: bool,
    last_left_behind: Option<ClusterKey>,
    /// When the main consumer last had messages of any other cluster.
    main_read_at: Option<Instant>,
    /// Kept here until they are returned, so that dropping a call's future skips nothing.
    entries: Vec<Entry>,
    /// As last returned.
    watermark: Watermark,
}

/// Clusters that were left behind.
struct Backlog {
    consumer: Consumer,
    /// The first offset of each that was passed over.
    clusters: BTreeMap<ClusterKey, i64>,
    next_offset: i64,
    complete_until_ms: i64,
}

pub struct FairBatch {
    pub entries: Vec<Entry>,
    /// Every entry up to and including this is in this batch or an earlier one.
    pub offset: Option<i64>,
    pub watermark: Watermark,
    /// Nothing more was waiting.
    pub caught_up: bool,
}

impl FairReader {
    pub fn new(bus: &Bus, partition: u32, batch_bytes: usize) -> Result<Self, BusError> {
        Ok(Self {
            bus: bus.clone(),
            partition,
            batch_bytes,
            main: bus.consumer(Topic::Telemetry, partition)?,
            offset: None,
            complete_until_ms: 0,
            backlogs: Vec::new(),
            is_backlogs_turn: false,
            last_left_behind: None,
            main_read_at: None,
            entries: Vec::new(),
            watermark: Watermark::default(),
        })
    }

    pub fn committer(&self) -> Committer {
        self.main.committer()
    }

    /// With nothing waiting, it waits up to `timeout`. Unless it `may_reorder`, no more clusters are left behind.
    pub async fn next_batch(
        &mut self,
        timeout: Duration,
        may_reorder: bool,
    ) -> Result<FairBatch, BusError> {
        let mut caught_up = false;
        if self.is_backlogs_turn {
            // Large inserts cost less, but other clusters wait for each to end.
            let has_others = self.main_read_at.is_some_and(|at| at.elapsed() < ACTIVE_TIME);
            let share = self.batch_bytes / if has_others { 3 } else { 1 } / self.backlogs.len();
            for index in (0..self.backlogs.len()).rev() {
                if self.read_backlog(index, share).await? {
                    self.backlogs.remove(index);
                }
            }
        } else {
            let timeout = if self.backlogs.is_empty() { timeout } else { Duration::ZERO };
            caught_up = self.read_main(timeout, may_reorder).await?;
            if self.entries.iter().any(|entry| Some(entry.cluster) != self.last_left_behind) {
                self.main_read_at = Some(Instant::now());
            }
        }
        self.is_backlogs_turn = !self.is_backlogs_turn && !self.backlogs.is_empty();
        let behind = self.backlogs.iter().flat_map(|backlog| {
            backlog.clusters.keys().map(|cluster| {
                (*cluster, backlog.complete_until_ms.max(self.watermark.of(*cluster)))
            })
        });
        self.watermark = Watermark { time_ms: self.complete_until_ms, behind: behind.collect() };
        Ok(FairBatch {
            entries: std::mem::take(&mut self.entries),
            offset: self
                .backlogs
                .iter()
                .map(|backlog| backlog.next_offset - 1)
                .min()
                .or(self.offset),
            watermark: self.watermark.clone(),
            caught_up: caught_up && self.backlogs.is_empty(),
        })
    }

    /// Returns whether it has caught up.
    async fn read_main(
        &mut self,
        mut timeout: Duration,
        may_reorder: bool,
    ) -> Result<bool, BusError> {
        let (deadline, started_ms) = (Instant::now() + timeout + SCAN_TIME, now_ms());
        loop {
            let batch = self
                .main
                .next_batch(self.batch_bytes / 4, std::mem::replace(&mut timeout, FETCH_TIMEOUT))
                .await?;
            let is_last =
                batch.caught_up || batch.entries.is_empty() || batch.complete_until_ms > started_ms;
            self.complete_until_ms = batch.complete_until_ms;
            self.offset = batch.entries.last().map(|entry| entry.offset).or(self.offset);
            let is_behind = |entry: &Entry| {
                self.backlogs.iter().any(|it| it.clusters.contains_key(&entry.cluster))
            };
            self.entries.extend(batch.entries.into_iter().filter(|entry| !is_behind(entry)));
            let is_full = self.entries.iter().map(|entry| entry.payload.len()).sum::<usize>()
                >= self.batch_bytes;
            if is_last || is_full && !may_reorder || Instant::now() >= deadline {
                return Ok(batch.caught_up);
            }
            if is_full {
                self.leave_largest_behind()?;
            }
        }
    }

    fn leave_largest_behind(&mut self) -> Result<(), BusError> {
        let mut sizes = BTreeMap::new();
        for entry in &self.entries {
            sizes.entry(entry.cluster).or_insert((0, entry.offset)).0 += entry.payload.len();
        }
        let Some((cluster, (_, first))) = sizes.into_iter().max_by_key(|(_, (bytes, _))| *bytes)
        else {
            return Ok(());
        };
        let is_crowded = self.backlogs.len() >= MAX_BACKLOGS;
        let earlier =
            self.backlogs.iter_mut().filter(|backlog| is_crowded && backlog.next_offset <= first);
        match earlier.max_by_key(|backlog| backlog.next_offset) {
            Some(nearest) => _ = nearest.clusters.insert(cluster, first),
            None => self.backlogs.push(Backlog {
                consumer: self.bus.consumer_from(Topic::Telemetry, self.partition, first)?,
                clusters: [(cluster, first)].into(),
                next_offset: first,
                complete_until_ms: 0,
            }),
        }
        self.entries.retain(|entry| entry.cluster != cluster);
        self.last_left_behind = Some(cluster);
        Ok(())
    }

    /// Returns whether it has come as far as the main consumer, which then takes its clusters back.
    async fn read_backlog(&mut self, index: usize, share: usize) -> Result<bool, BusError> {
        let (backlog, last) = (&mut self.backlogs[index], self.offset.unwrap_or_default());
        let (deadline, mut bytes) = (Instant::now() + SCAN_TIME / 2, 0);
        while backlog.next_offset <= last && bytes < share && Instant::now() < deadline {
            let batch = backlog.consumer.next_batch(share - bytes, FETCH_TIMEOUT).await?;
            backlog.complete_until_ms = batch.complete_until_ms;
            let Some(newest) = batch.entries.last() else { break };
            backlog.next_offset = newest.offset + 1;
            for entry in batch.entries {
                if backlog
                    .clusters
                    .get(&entry.cluster)
                    .is_some_and(|first| (*first..=last).contains(&entry.offset))
                {
                    bytes += entry.payload.len();
                    self.entries.push(entry);
                }
            }
        }
        Ok(backlog.next_offset > last)
    }
}
