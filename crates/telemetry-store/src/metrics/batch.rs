//! Decodes fetched series one at a time.

use model::memory::Reservation;
use model::wire::Histogram;
use model::{Rollup, STALE_MARKER, Sample, Series, is_stale};
use tsdb::rollup::{self, RollupDecoder};
use tsdb::{Chunk, ChunkDecoder, Chunks};

use super::deltas::accumulate;
use super::fetch::{Candidate, Fetched};
use super::{SeriesRef, Windows, histograms};
use crate::Error;

/// What a scan is asked for.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub start_ms: i64,
    pub end_ms: i64,
    pub windows: Option<Windows>,
    /// Of the rollups that are fetched.
    pub period_ms: Option<i64>,
    /// Otherwise a rollup only stands for its last sample.
    pub takes_rollups: bool,
}

impl Range {
    /// For a time within it.
    pub fn wants(&self, time_ms: i64) -> bool {
        self.windows.is_none_or(|it| (self.end_ms - time_ms) % it.step_ms < it.width_ms)
    }

    /// Whether the later of two wanted points makes the earlier needless.
    pub fn keeps_one_of(&self, a_ms: i64, b_ms: i64) -> bool {
        let window = |it: Windows, time_ms| (self.end_ms - time_ms) / it.step_ms;
        self.windows.is_some_and(|it| it.last_only && window(it, a_ms) == window(it, b_ms))
    }

    fn needs(&self, chunk: &Chunk) -> bool {
        let last_ms = chunk.last_ms.min(self.end_ms);
        // Either its end is in a window, or it reaches back into the one before.
        let meets_window = |it: Windows| {
            let before_ms = (self.end_ms - last_ms) % it.step_ms;
            before_ms < it.width_ms || last_ms - chunk.first_ms >= it.step_ms - before_ms
        };
        chunk.touches(self.start_ms, self.end_ms) && self.windows.is_none_or(meets_window)
    }
}

/// What one id has. A series may have several: from two heads, or for its deltas.
pub(super) struct Part {
    pub series: SeriesRef,
    pub chunks: [Chunks; 2],
    pub rollups: Vec<u8>,
    /// Of its deltas, before the range.
    pub total: f64,
    pub histograms: Vec<(i64, Histogram)>,
}

impl Part {
    pub fn new(Candidate { series, chunks }: Candidate, fetched: Fetched) -> Self {
        Self {
            series,
            chunks: [chunks, fetched.chunks],
            rollups: fetched.rollups,
            total: 0.0,
            histograms: Vec::new(),
        }
    }
}

pub struct Batch {
    /// Those of one series follow each other.
    parts: Vec<Part>,
    next: usize,
    range: Range,
    decoder: ChunkDecoder,
    rollup_decoder: RollupDecoder,
    series: Series,
    rollups: Vec<Rollup>,
    _fetched: Reservation,
    decoded: Reservation,
}

impl Batch {
    pub(super) fn new(mut parts: Vec<Part>, range: Range, fetched: Reservation) -> Self {
        parts.sort_by_cached_key(|part| part.series.key());
        let ((decoder, rollup_decoder, series, rollups), decoded) =
            (Default::default(), fetched.memory().reservation());
        Self {
            parts,
            next: 0,
            range,
            decoder,
            rollup_decoder,
            series,
            rollups,
            _fetched: fetched,
            decoded,
        }
    }

    /// In place of the order of ids. It costs about as much as decoding an hour of samples.
    pub fn sort_by_labels(&mut self) {
        self.parts.sort_by(|a, b| a.series.labels.cmp(&b.series.labels));
    }

    pub(super) fn range(&self) -> Range {
        self.range
    }

    /// The next series that has anything in the range. Repeats are dropped, stale markers kept and deltas accumulated.
    /// One that comes with rollups has no samples.
    pub fn next_series(&mut self) -> Result<Option<(&Series, &[Rollup])>, Error> {
        while let Some(Part { series: first, .. }) = self.parts.get(self.next) {
            let is_same = |part: &&Part| {
                part.series.cluster == first.cluster && part.series.labels == first.labels
            };
            let own = self.next
                ..self.next + 1 + self.parts[self.next + 1..].iter().take_while(is_same).count();
            (self.next, self.series.labels) = (own.end, first.labels.clone());
            self.decode_floats(own.clone())?;
            self.add_rollups(own.clone())?;
            self.add_histograms(own);
            if !(self.series.samples.is_empty()
                && self.series.histograms.is_empty()
                && self.rollups.is_empty())
            {
                return Ok(Some((&self.series, &self.rollups)));
            }
        }
        Ok(None)
    }

    fn decode_floats(&mut self, own: std::ops::Range<usize>) -> Result<(), Error> {
        let (parts, range, samples) = (&self.parts[own], self.range, &mut self.series.samples);
        let chunks = parts.iter().flat_map(|part| &part.chunks).flat_map(Chunks::iter);
        let (count, has_deltas) = chunks.clone().fold((0, false), |(count, any), it| {
            (count + it.count as usize, any || it.has(Chunk::DELTA))
        });
        self.decoded.grow_to(count * size_of::<Sample>() * if has_deltas { 4 } else { 1 })?;
        let trim = |samples: &mut Vec<Sample>| {
            samples.truncate(samples.partition_point(|sample| sample.time_ms <= range.end_ms));
            samples.drain(..samples.partition_point(|sample| sample.time_ms < range.start_ms));
        };
        if !has_deltas {
            self.decoder.decode(chunks.filter(|chunk| range.needs(chunk)), samples)?;
            trim(samples);
            return Ok(());
        }
        let mut deltas = Vec::new();
        for (is_delta, samples) in [(false, &mut *samples), (true, &mut deltas)] {
            self.decoder.decode(
                chunks.clone().filter(|chunk| chunk.has(Chunk::DELTA) == is_delta),
                samples,
            )?;
            trim(samples);
        }
        *samples = accumulate(parts[0].total, samples, &deltas);
        Ok(())
    }

    fn add_rollups(&mut self, own: std::ops::Range<usize>) -> Result<(), Error> {
        let (Range { start_ms, end_ms, .. }, samples) = (self.range, &mut self.series.samples);
        self.rollups.clear();
        let Some(period_ms) = self.range.period_ms else { return Ok(()) };
        for part in &self.parts[own] {
            self.rollup_decoder.decode(&part.rollups, period_ms, &mut self.rollups)?;
        }
        if self.rollups.is_empty() {
            return Ok(());
        }
        self.decoded.grow_to(size_of_val(&*self.rollups) + size_of_val(&**samples))?;
        rollup::summarize(samples, period_ms, &mut self.rollups);
        rollup::join(&mut self.rollups);
        self.rollups.retain(|rollup| (start_ms..=end_ms).contains(&rollup.end_ms));
        samples.clear();
        if !self.range.takes_rollups {
            let newest = |it: Rollup| {
                it.stale_ms.map_or(it.last, |time_ms| Sample { time_ms, value: STALE_MARKER })
            };
            samples.extend(
                self.rollups.drain(..).map(newest).filter(|sample| sample.time_ms >= start_ms),
            );
        }
        Ok(())
    }

    /// Of a float and a histogram at one millisecond, the float stays unless it is a stale marker.
    fn add_histograms(&mut self, own: std::ops::Range<usize>) {
        let Series { samples, histograms: all, .. } = &mut self.series;
        all.clear();
        self.parts[own].iter_mut().for_each(|part| all.append(&mut part.histograms));
        if all.is_empty() {
            return;
        }
        all.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| histograms::precedence(&b.1, &a.1)));
        all.dedup_by_key(|(time_ms, _)| *time_ms);
        all.retain(|(time_ms, _)| {
            let float = samples.binary_search_by_key(time_ms, |sample| sample.time_ms);
            float.ok().is_none_or(|index| is_stale(samples[index].value))
        });
        samples.retain(|sample| all.binary_search_by_key(&sample.time_ms, |it| it.0).is_err());
    }
}
