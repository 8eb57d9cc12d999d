//! Fetches what ClickHouse has of some series in a range: rollups for the days that have them, and chunks for the rest.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use model::SeriesId;
use model::memory::{OutOfMemory, Reservation};
use tsdb::{Chunk, Chunks};

use super::chunks::{self, ChunkRow, next_chunk};
use super::rollups::{self, DayVersions, RollupRow};
use super::{Key, SeriesRef, date_of};
use crate::{Error, ReadLimits, Store};

/// A series, with the chunks that the heads have of it.
pub(super) struct Candidate {
    pub series: SeriesRef,
    pub chunks: Chunks,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub chunks: Chunks,
    /// Encoded, for days of which there are no chunks here.
    pub rollups: Vec<u8>,
    pub delta_rollups: Vec<u8>,
    rolled_up_days: Vec<u16>,
    /// The days that have rollups, but not of this series.
    raw_days: Vec<u16>,
    flags: u8,
}

pub(super) struct Rollups {
    pub period_ms: i64,
    pub versions: DayVersions,
    /// Otherwise a series with deltas or histograms gets none, since those are read sample by sample.
    pub of_any_series: bool,
}

pub(super) struct Fetch<'a> {
    pub store: &'a Store,
    /// In order, and no more than one statement can name.
    pub series: &'a [Candidate],
    pub start_ms: i64,
    pub end_ms: i64,
    pub rollups: Option<&'a Rollups>,
    pub limits: &'a ReadLimits,
}

/// Memory for one batch, which must leave room for evaluating it.
pub(super) struct BatchMemory {
    pub reservation: Reservation,
    pub limit: usize,
}

impl BatchMemory {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Error> {
        if self.reservation.bytes() + bytes > self.limit {
            return Err(OutOfMemory::Query(self.reservation.memory().limit()).into());
        }
        Ok(self.reservation.grow(bytes)?)
    }
}

/// Where two statements that run at once put their rows.
struct Sink<'a> {
    keys: &'a [Key],
    state: Mutex<(Vec<Fetched>, &'a mut BatchMemory)>,
}

impl Sink<'_> {
    /// `add` is given the series' place too.
    fn add(
        &self,
        key: Key,
        bytes: usize,
        add: impl FnOnce(usize, &mut Fetched),
    ) -> Result<(), Error> {
        let Ok(place) = self.keys.binary_search(&key) else { return Ok(()) };
        let (fetched, memory) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        // A buffer that grows by doubling is two thirds full on average.
        memory.grow((bytes + 16) * 3 / 2)?;
        add(place, &mut fetched[place]);
        Ok(())
    }
}

impl Fetch<'_> {
    /// One for each series.
    pub async fn run(&self, memory: &mut BatchMemory) -> Result<Vec<Fetched>, Error> {
        let keys = Vec::from_iter(self.series.iter().map(|candidate| candidate.series.key()));
        let sink = Sink {
            keys: &keys,
            state: Mutex::new((keys.iter().map(|_| Fetched::default()).collect(), memory)),
        };
        match self.rollups {
            Some(rollups) => self.with_rollups(rollups, &sink).await?,
            None => {
                self.sample_rows(&sink).await?;
                self.chunks(&keys, None, &sink, |_, _, _| true).await?;
            }
        }
        Ok(sink.state.into_inner().unwrap_or_else(PoisonError::into_inner).0)
    }

    async fn sample_rows(&self, sink: &Sink<'_>) -> Result<(), Error> {
        if !self.store.has_sample_rows().await? {
            return Ok(());
        }
        let is_delta =
            |key| sink.keys.binary_search(&key).is_ok_and(|place| self.series[place].series.delta);
        let take = |key, chunks: &Chunks| {
            sink.add(key, chunks.0.len(), |_, fetched| fetched.chunks.0.extend(&chunks.0))
        };
        self.store
            .read_sample_rows(sink.keys, (self.start_ms, self.end_ms), is_delta, self.limits, take)
            .await
    }

    /// Keeps the chunks for whose cluster, day and series `is_wanted` holds.
    async fn chunks(
        &self,
        keys: &[Key],
        days: Option<BTreeSet<u16>>,
        sink: &Sink<'_>,
        is_wanted: impl Fn(u32, u16, &Fetched) -> bool,
    ) -> Result<(), Error> {
        let mut condition = chunks::touching(self.start_ms, self.end_ms);
        match days {
            Some(days) if days.is_empty() => return Ok(()),
            Some(days) => condition += &format!(" AND toUInt16(day) IN {:?}", Vec::from_iter(days)),
            None => {}
        }
        let mut rows = self
            .store
            .read_series(chunks::SELECT, keys, &condition, self.limits)
            .fetch::<ChunkRow>()?;
        while let Some((key, chunk)) = next_chunk(&mut rows).await? {
            sink.add(key, chunk.times.len() + chunk.values.len(), |_, fetched| {
                if is_wanted(key.0, date_of(chunk.first_ms), fetched) {
                    fetched.chunks.push(chunk);
                }
            })?;
        }
        Ok(())
    }

    async fn with_rollups(&self, rollups: &Rollups, sink: &Sink<'_>) -> Result<(), Error> {
        let clusters = BTreeSet::from_iter(sink.keys.iter().map(|(cluster, _)| *cluster));
        let days = clusters.iter().flat_map(|cluster| rollups.versions.days(*cluster));
        let open_days =
            days.filter(|(_, is_rolled_up)| !is_rolled_up).map(|(day, _)| day).collect();
        let is_open = |cluster, day, _: &Fetched| rollups.versions.of(cluster, day).is_none();
        tokio::try_join!(
            self.rollup_rows(rollups, sink),
            self.chunks(sink.keys, Some(open_days), sink, is_open)
        )?;

        let (mut keys, mut days) = (Vec::new(), BTreeSet::new());
        {
            let fetched = &mut sink.state.lock().unwrap_or_else(PoisonError::into_inner).0;
            for (place, (candidate, fetched)) in self.series.iter().zip(fetched).enumerate() {
                let (cluster, id) = sink.keys[place];
                let has_flags = || {
                    candidate
                        .chunks
                        .iter()
                        .chain(fetched.chunks.iter())
                        .any(|chunk| chunk.has(Chunk::DELTA | Chunk::HISTOGRAMS))
                };
                if !rollups.of_any_series
                    && (fetched.flags != 0
                        || has_flags()
                        || sink.keys.binary_search(&(cluster, id.twin())).is_ok())
                {
                    (fetched.rollups, fetched.delta_rollups) = Default::default();
                    fetched.raw_days.append(&mut fetched.rolled_up_days);
                }
                keys.extend((!fetched.raw_days.is_empty()).then_some((cluster, id)));
                days.extend(&fetched.raw_days);
            }
        }
        self.chunks(&keys, Some(days), sink, |_, day, fetched| fetched.raw_days.contains(&day))
            .await
    }

    async fn rollup_rows(&self, rollups: &Rollups, sink: &Sink<'_>) -> Result<(), Error> {
        let days = format!(
            "day BETWEEN toDate({}) AND toDate({})",
            date_of(self.start_ms),
            date_of(self.end_ms)
        );
        let select = rollups::select_period(rollups.period_ms);
        let mut rows =
            self.store.read_series(&select, sink.keys, &days, self.limits).fetch::<RollupRow>()?;
        while let Some(row) = rows.next().await? {
            if !rollups.versions.is_current(&row) {
                continue;
            }
            sink.add((row.cluster, SeriesId(row.series)), row.encoded.len(), |place, fetched| {
                if fetched.rolled_up_days.contains(&row.day) || fetched.raw_days.contains(&row.day)
                {
                    return;
                }
                fetched.flags |= row.flags;
                // A head may have samples of that day that the rollup lacks, and others that it has.
                let in_head = |chunk: Chunk| {
                    (date_of(chunk.first_ms)..=date_of(chunk.last_ms)).contains(&row.day)
                };
                if row.encoded.is_empty() || self.series[place].chunks.iter().any(in_head) {
                    return fetched.raw_days.push(row.day);
                }
                fetched.rolled_up_days.push(row.day);
                let own = if row.flags & Chunk::DELTA == 0 {
                    &mut fetched.rollups
                } else {
                    &mut fetched.delta_rollups
                };
                own.extend_from_slice(row.encoded);
            })?;
        }
        Ok(())
    }
}
