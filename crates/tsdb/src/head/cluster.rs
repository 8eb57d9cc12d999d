//! One cluster's series in a head.

use std::ops::Range;

use model::time::MINUTE_MS;
use model::{Cursor, HintedMap, Labels, SeriesId};

use super::index::Index;
use super::{Unlabelled, Usage};
use crate::chunk::{MAX_SAMPLES, chunks_in};
use crate::open_chunk::OpenChunk;
use crate::{Chunk, Chunks};

/// With its id, its hash and its place in the map.
const SERIES_BYTES: usize = size_of::<MemSeries>() + 48;

#[derive(Default)]
pub struct MemSeries {
    open: OpenChunk,
    /// The first `flushed` bytes are in ClickHouse.
    sealed: Chunks,
    flushed: u32,
    /// Numbers in the index. Empty until the labels have come.
    pub labels: Box<[u32]>,
    /// When it last arrived.
    seen_minute: u32,
    /// Of the open chunk.
    retention_days: u16,
    pub is_delta: bool,
}

impl MemSeries {
    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        self.flushed().chain(self.unflushed())
    }

    pub fn flushed(&self) -> impl Iterator<Item = Chunk<'_>> {
        chunks_in(&self.sealed.0[..self.flushed as usize])
    }

    pub fn unflushed(&self) -> impl Iterator<Item = Chunk<'_>> {
        let open = self.open.as_chunk(self.retention_days, self.is_delta);
        chunks_in(&self.sealed.0[self.flushed as usize..]).chain(open)
    }

    #[inline]
    fn unflushed_bytes(&self) -> usize {
        self.sealed.0.len() - self.flushed as usize + self.open.heap_bytes()
    }

    /// Returns how many repeats it dropped.
    #[cold]
    fn seal(&mut self) -> usize {
        let (count, mut points, mut sealed) =
            (self.open.count(), self.open.take(), Chunks::default());
        sealed.seal(&mut points, self.retention_days, self.is_delta);
        self.sealed.0.reserve_exact(sealed.0.len());
        self.sealed.0.extend_from_slice(&sealed.0);
        count - points.len()
    }
}

#[derive(Default)]
pub struct ClusterHead {
    pub series: HintedMap<SeriesId, MemSeries>,
    cursor: Cursor,
    pub index: Index,
    /// Flushed chunks that ended before this may have been dropped.
    pub evicted_before_ms: i64,
    /// The newest arrival, which lags while the bus has a backlog.
    clock_ms: i64,
    /// Series from this slot on have not been through `take_new_unlabelled`.
    first_new: usize,
    labelled: usize,
    /// Counts the changes to its labels.
    pub revision: u64,
    flushed_bytes: usize,
    unflushed_bytes: usize,
    unflushed_samples: usize,
}

impl ClusterHead {
    pub fn usage(&self) -> Usage {
        let Self { flushed_bytes, unflushed_bytes, unflushed_samples, .. } = *self;
        let series = self.series.len();
        let bytes = series * SERIES_BYTES + self.index.bytes() + flushed_bytes + unflushed_bytes;
        Usage {
            series,
            unlabelled: series - self.labelled,
            bytes,
            unflushed_bytes,
            unflushed_samples,
        }
    }

    pub fn advance_clock(&mut self, received_ms: i64) {
        self.clock_ms = self.clock_ms.max(received_ms);
    }

    #[inline]
    pub fn slot(&mut self, id: SeriesId) -> usize {
        let slot = self.cursor.find(&self.series, &id).unwrap_or_else(|| {
            // Doubling would leave up to half of a large head unused.
            if self.series.len() == self.series.capacity() {
                self.series.reserve_exact(self.series.len() / 4 + 8);
            }
            self.series.insert_full(id, MemSeries::default()).0
        });
        self.series[slot].seen_minute = (self.clock_ms / MINUTE_MS) as u32;
        slot
    }

    pub fn register(&mut self, id: SeriesId, encoded: &str, is_delta: bool) {
        let slot = self.slot(id);
        self.set_labels(id, encoded, is_delta);
        if self.series[slot].is_delta != is_delta {
            self.seal_slot(slot);
            self.series[slot].is_delta = is_delta;
            self.revision += 1;
        }
    }

    pub fn set_labels(&mut self, id: SeriesId, encoded: &str, is_delta: bool) {
        let Some((slot, _, series)) = self.series.get_full_mut(&id) else { return };
        if series.labels.is_empty() {
            (series.labels, series.is_delta) = (self.index.add(slot, encoded), is_delta);
            self.labelled += usize::from(!series.labels.is_empty());
            self.revision += 1;
        }
    }

    pub fn labels(&self, id: SeriesId) -> Option<Labels> {
        let series = self.series.get(&id).filter(|series| !series.labels.is_empty())?;
        Some(self.index.labels(&series.labels, &mut String::with_capacity(512)))
    }

    pub fn append(
        &mut self,
        samples: impl Iterator<Item = (SeriesId, i64, Option<f64>)>,
        retention_days: u16,
    ) {
        samples.for_each(|(id, time_ms, value)| {
            let slot = self.slot(id);
            let series = &self.series[slot];
            if series.retention_days != retention_days || series.open.count() == MAX_SAMPLES {
                self.seal_slot(slot);
            }
            let series = &mut self.series[slot];
            let before = series.open.heap_bytes();
            series.retention_days = retention_days;
            series.open.push(time_ms, value);
            self.unflushed_bytes += series.open.heap_bytes() - before;
            self.unflushed_samples += 1;
        });
    }

    pub fn has_new_series(&self) -> bool {
        self.first_new < self.series.len()
    }

    pub fn take_new_unlabelled(&mut self, cluster: u32) -> Option<Unlabelled> {
        let first = std::mem::replace(&mut self.first_new, self.series.len());
        self.unlabelled(cluster, first)
    }

    pub fn unlabelled(&self, cluster: u32, first_slot: usize) -> Option<Unlabelled> {
        let unlabelled =
            || self.series[first_slot..].iter().filter(|(_, series)| series.labels.is_empty());
        let oldest_ms =
            unlabelled().flat_map(|(_, series)| series.chunks()).map(|it| it.first_ms).min()?;
        Some(Unlabelled { cluster, ids: unlabelled().map(|(id, _)| *id).collect(), oldest_ms })
    }

    fn seal_slot(&mut self, slot: usize) {
        let series = &mut self.series[slot];
        if series.open.count() > 0 {
            self.unflushed_bytes -= series.unflushed_bytes();
            self.unflushed_samples -= series.seal();
            self.unflushed_bytes += series.unflushed_bytes();
        }
    }

    pub fn seal(&mut self, slots: Range<usize>, mut take: impl FnMut(SeriesId, Chunks)) {
        slots.clone().for_each(|slot| self.seal_slot(slot));
        for (id, series) in self.series[slots].iter().filter(|(_, it)| it.unflushed_bytes() > 0) {
            take(*id, Chunks(series.sealed.0[series.flushed as usize..].to_vec()));
        }
    }

    pub fn mark_flushed(&mut self, id: SeriesId, chunks: &Chunks) {
        let Some(series) = self.series.get_mut(&id) else { return };
        series.flushed += chunks.0.len() as u32;
        self.flushed_bytes += chunks.0.len();
        self.unflushed_bytes -= chunks.0.len();
        self.unflushed_samples -= chunks.iter().map(|chunk| chunk.count as usize).sum::<usize>();
    }

    pub fn reload(&mut self, id: SeriesId, chunk: Chunk<'_>) {
        if chunk.last_ms < self.evicted_before_ms {
            return;
        }
        let (slot, mut added) = (self.slot(id), Chunks::default());
        let series = &mut self.series[slot];
        added.push(chunk);
        let (at, bytes) = (series.flushed as usize, added.0.len());
        series.sealed.0.reserve_exact(bytes);
        series.sealed.0.splice(at..at, added.0);
        series.flushed += bytes as u32;
        self.flushed_bytes += bytes;
    }

    pub fn has_flushed(&self) -> bool {
        self.flushed_bytes > 0
    }

    pub fn drop_flushed(&mut self) {
        self.drop_chunks_before(i64::MAX);
        self.evicted_before_ms = 0;
    }

    /// Gives up a quarter of its flushed history. Samples from the future go last.
    pub fn evict_oldest(&mut self, now_ms: i64, idle_before_ms: i64) {
        let ends = self.series.values().flat_map(MemSeries::flushed).map(|chunk| chunk.last_ms);
        let (oldest_ms, newest_ms) =
            ends.fold((i64::MAX, 0), |(min, max), ms| (min.min(ms), max.max(ms)));
        let until_ms = if oldest_ms < now_ms { newest_ms.min(now_ms) } else { newest_ms };
        let step_ms = ((until_ms - oldest_ms) / 4).max(5 * MINUTE_MS);
        self.evict((oldest_ms + step_ms).min(until_ms) + 1, idle_before_ms);
    }

    pub fn evict(&mut self, horizon_ms: i64, idle_before_ms: i64) {
        self.evicted_before_ms = self.evicted_before_ms.max(horizon_ms);
        self.drop_chunks_before(horizon_ms);
        let is_gone = |series: &MemSeries| {
            i64::from(series.seen_minute) < idle_before_ms / MINUTE_MS
                && series.chunks().next().is_none()
        };
        // Removing any renumbers all, so it waits until that is worth it.
        if self.series.values().filter(|series| is_gone(series)).count() > self.series.len() / 16 {
            self.first_new -=
                self.series[..self.first_new].values().filter(|it| is_gone(it)).count();
            self.series.retain(|_, series| !is_gone(series));
            self.series.shrink_to_fit();
            self.rebuild_index();
        }
    }

    fn drop_chunks_before(&mut self, horizon_ms: i64) {
        for series in self.series.values_mut() {
            if series.flushed().all(|chunk| chunk.last_ms >= horizon_ms) {
                continue;
            }
            let mut kept = Chunks::default();
            series
                .flushed()
                .filter(|chunk| chunk.last_ms >= horizon_ms)
                .for_each(|it| kept.push(it));
            let (before, after) = (series.flushed as usize, kept.0.len());
            series.sealed = Chunks([&kept.0, &series.sealed.0[before..]].concat());
            series.flushed = after as u32;
            self.flushed_bytes -= before - after;
        }
    }

    fn rebuild_index(&mut self) {
        let old = std::mem::take(&mut self.index);
        let mut numbers = vec![None; old.all_labels().len()];
        for (slot, series) in self.series.values_mut().enumerate() {
            for label in &mut series.labels {
                *label = *numbers[*label as usize]
                    .get_or_insert_with(|| self.index.intern(old.label(*label)));
            }
            self.index.post(slot, &series.labels);
        }
        self.labelled = self.series.values().filter(|series| !series.labels.is_empty()).count();
        self.revision += 1;
    }
}
