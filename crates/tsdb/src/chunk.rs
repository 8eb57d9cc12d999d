//! A chunk is some samples of one series, compressed. The head, ClickHouse and queries all hold them in this form.

use std::cmp::Ordering;

use model::time::{SECOND_MS, day_of};
use model::{Sample, is_stale};

use crate::integers::{self, put_varint, take_varint};
use crate::value::{self, ValueDecoder};
use crate::{Damaged, Packed, open_chunk};

/// The end of ClickHouse's `DateTime`, in 2106. Nothing later is stored, and nothing before 1970.
pub const MAX_TIME_MS: i64 = u32::MAX as i64 * SECOND_MS;
/// A read decodes whole chunks.
pub(crate) const MAX_SAMPLES: usize = 2048;

pub type Point = (i64, Packed);

/// Decides between two values of one millisecond: the greater stays. It does not depend on which came first, so a
/// retry changes nothing.
pub fn precedence(a: f64, b: f64) -> Ordering {
    is_stale(b).cmp(&is_stale(a)).then(a.total_cmp(&b))
}

/// A sealed chunk is in order of time, and within one UTC day. Two chunks of a series may overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chunk<'a> {
    pub first_ms: i64,
    pub last_ms: i64,
    pub count: u32,
    pub retention_days: u16,
    pub flags: u8,
    /// From `first_ms`. Apart from the values, since the series of one scrape target have the same.
    pub times: &'a [u8],
    pub values: &'a [u8],
}

impl Chunk<'_> {
    /// Its samples are OTLP deltas.
    pub const DELTA: u8 = 1;
    /// Some of its samples stand for native histograms.
    pub const HISTOGRAMS: u8 = 2;
    /// `values` holds an open chunk. Never stored.
    pub(crate) const OPEN: u8 = 4;

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn touches(&self, start_ms: i64, end_ms: i64) -> bool {
        self.first_ms <= end_ms && start_ms <= self.last_ms
    }
}

/// Chunks in one buffer, in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Chunks(pub Vec<u8>);

impl Chunks {
    pub fn push(&mut self, chunk: Chunk<'_>) {
        let Chunk { first_ms, last_ms, count, retention_days, flags, times, values } = chunk;
        self.0.reserve(24 + times.len() + values.len());
        let span = (last_ms - first_ms) as u64;
        for number in [first_ms as u64, span, count.into(), retention_days.into(), flags.into()] {
            put_varint(&mut self.0, number);
        }
        for bytes in [times, values] {
            put_varint(&mut self.0, bytes.len() as u64);
            self.0.extend_from_slice(bytes);
        }
    }

    /// Adds points that are in any order, as sealed chunks.
    pub fn seal(&mut self, points: &mut Vec<Point>, retention_days: u16, is_delta: bool) {
        if !points.is_sorted_by(|a, b| a.0 < b.0) {
            points.sort_unstable_by_key(|(time_ms, value)| (*time_ms, value.scale, value.mantissa));
            points.dedup();
        }
        let days = points.chunk_by(|a, b| day_of(a.0) == day_of(b.0));
        for points in days.flat_map(|day| day.chunks(MAX_SAMPLES)) {
            let (first_ms, mut bytes) = (points[0].0, Vec::with_capacity(4 * points.len() + 32));
            integers::encode(
                &Vec::from_iter(points.iter().map(|point| point.0 - first_ms)),
                &mut bytes,
            );
            let time_bytes = bytes.len();
            value::encode(points.iter().map(|point| point.1), &mut bytes);
            let (times, values) = bytes.split_at(time_bytes);
            let has_histograms = points.iter().any(|point| point.1 == Packed::HISTOGRAM);
            self.push(Chunk {
                first_ms,
                last_ms: points[points.len() - 1].0,
                count: points.len() as u32,
                retention_days,
                flags: flags(is_delta, has_histograms),
                times,
                values,
            });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Chunk<'_>> + Clone {
        chunks_in(&self.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(crate) fn flags(is_delta: bool, has_histograms: bool) -> u8 {
    (u8::from(is_delta) * Chunk::DELTA) | (u8::from(has_histograms) * Chunk::HISTOGRAMS)
}

pub(crate) fn chunks_in(mut bytes: &[u8]) -> impl Iterator<Item = Chunk<'_>> + Clone {
    std::iter::from_fn(move || {
        let mut number = || take_varint(&mut bytes).ok();
        let (first_ms, span, count) = (number()? as i64, number()? as i64, number()? as u32);
        let (retention_days, flags) = (number()? as u16, number()? as u8);
        let mut part = || {
            let length = take_varint(&mut bytes).ok()? as usize;
            bytes.split_off(..length)
        };
        let (times, values) = (part()?, part()?);
        Some(Chunk {
            first_ms,
            last_ms: first_ms + span,
            count,
            retention_days,
            flags,
            times,
            values,
        })
    })
}

/// Keeps its buffers from one series to the next.
#[derive(Default)]
pub struct ChunkDecoder {
    times: Vec<i64>,
    values: ValueDecoder,
}

impl ChunkDecoder {
    /// Replaces `samples` by the floats of these chunks, in order and with one for each millisecond.
    pub fn decode<'a>(
        &mut self,
        chunks: impl Iterator<Item = Chunk<'a>>,
        samples: &mut Vec<Sample>,
    ) -> Result<(), Damaged> {
        samples.clear();
        let mut chunks: Vec<_> = chunks.collect();
        chunks.sort_unstable();
        // The head and ClickHouse can both have a chunk.
        chunks.dedup();
        for chunk in chunks {
            self.append(chunk, samples)?;
        }
        if !samples.is_sorted_by(|a, b| a.time_ms < b.time_ms) {
            samples.sort_by(|a, b| {
                a.time_ms.cmp(&b.time_ms).then_with(|| precedence(b.value, a.value))
            });
            samples.dedup_by_key(|sample| sample.time_ms);
        }
        Ok(())
    }

    /// Adds to `kept` the points of a sealed chunk that are outside a range, in chunks that do not touch it.
    pub fn keep_outside(
        &mut self,
        mut chunk: Chunk<'_>,
        start_ms: i64,
        end_ms: i64,
        kept: &mut Chunks,
    ) -> Result<(), Damaged> {
        integers::decode(&mut chunk.times, chunk.count as usize, &mut self.times)?;
        let values = self.values.decode(&mut chunk.values, chunk.count as usize)?;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (offset, value) in self.times.iter().zip(values) {
            let value = value.map_or(Packed::HISTOGRAM, |value| Packed::new(value, 0));
            match chunk.first_ms.wrapping_add(*offset) {
                time_ms if time_ms < start_ms => before.push((time_ms, value)),
                time_ms if time_ms > end_ms => after.push((time_ms, value)),
                _ => {}
            }
        }
        for mut points in [before, after] {
            kept.seal(&mut points, chunk.retention_days, chunk.has(Chunk::DELTA));
        }
        Ok(())
    }

    fn append(&mut self, mut chunk: Chunk<'_>, samples: &mut Vec<Sample>) -> Result<(), Damaged> {
        let count =
            Some(chunk.count as usize).filter(|count| *count <= MAX_SAMPLES).ok_or(Damaged)?;
        samples.reserve(count);
        if chunk.has(Chunk::OPEN) {
            return open_chunk::read(chunk.values, |(time_ms, value)| {
                samples.extend(value.float().map(|value| Sample { time_ms, value }));
            });
        }
        integers::decode(&mut chunk.times, count, &mut self.times)?;
        let times = self.times.iter().map(|offset| chunk.first_ms.wrapping_add(*offset));
        let points = times.zip(self.values.decode(&mut chunk.values, count)?);
        if chunk.flags & Chunk::HISTOGRAMS != 0 {
            samples.extend(
                points.filter_map(|(time_ms, value)| Some(Sample { time_ms, value: value? })),
            );
        } else {
            // Without a filter the length is known, which is much faster.
            samples.extend(
                points.map(|(time_ms, value)| Sample { time_ms, value: value.unwrap_or(f64::NAN) }),
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use model::STALE_MARKER;
    use model::time::DAY_MS;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::open_chunk::OpenChunk;

    fn value() -> impl Strategy<Value = Option<f64>> {
        prop_oneof![
            any::<u64>().prop_map(|bits| Some(f64::from_bits(bits))),
            (-9999..9999i32, 0..4i32)
                .prop_map(|(digits, places)| Some(f64::from(digits) / 10f64.powi(places))),
            prop::sample::select(vec![Some(STALE_MARKER), Some(-0.0), Some(1e18), None]),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn samples_in_any_order_come_back_bit_for_bit_open_or_sealed(
            points in prop::collection::vec((0..90i64, value(), 0..20u8), 0..120),
        ) {
            let (mut chunks, mut open, mut kept) = (Chunks::default(), OpenChunk::default(), BTreeMap::new());
            for (step, value, odds) in points {
                let time_ms = step * DAY_MS / 40;
                open.push(time_ms, value);
                if let Some(value) = value {
                    let best = kept.entry(time_ms).or_insert(value);
                    *best = std::cmp::max_by(*best, value, |a, b| precedence(*a, *b));
                }
                if odds == 0 {
                    chunks.seal(&mut open.take(), 30, false);
                }
            }
            prop_assert!(chunks.iter().all(|chunk| day_of(chunk.first_ms) == day_of(chunk.last_ms)));
            let mut read = Vec::new();
            ChunkDecoder::default().decode(chunks.iter().chain(open.as_chunk(30, false)), &mut read).unwrap();
            let read = read.iter().map(|sample| (sample.time_ms, sample.value.to_bits()));
            prop_assert!(read.eq(kept.iter().map(|(time_ms, value)| (*time_ms, value.to_bits()))));

            chunks.seal(&mut open.take(), 30, false);
            let (start_ms, end_ms) = (DAY_MS / 4, DAY_MS / 2);
            let (mut decoder, mut cut, mut read) = (ChunkDecoder::default(), Chunks::default(), Vec::new());
            chunks.iter().for_each(|chunk| decoder.keep_outside(chunk, start_ms, end_ms, &mut cut).unwrap());
            prop_assert!(cut.iter().all(|chunk| !chunk.touches(start_ms, end_ms)));
            decoder.decode(cut.iter(), &mut read).unwrap();
            kept.retain(|time_ms, _| !(start_ms..=end_ms).contains(time_ms));
            let read = read.iter().map(|sample| (sample.time_ms, sample.value.to_bits()));
            prop_assert!(read.eq(kept.iter().map(|(time_ms, value)| (*time_ms, value.to_bits()))));
        }
    }
}
