//! Builds rollups from samples, and writes a list of them column by column.

use model::time::{HOUR_MS, MINUTE_MS};
use model::{Rollup, Sample, is_stale};

use crate::value::{self, ValueDecoder, common_scale};
use crate::{Damaged, Packed, integers};

/// The periods that are stored, the longest first.
pub const PERIODS_MS: [i64; 2] = [HOUR_MS, 5 * MINUTE_MS];
/// The periods that one day's samples can fall into.
const MAX_PER_DAY: u64 = 24 * 12 + 1;

/// Whether sums of parts add up to the sum of the whole. They need not once one overflows.
pub fn can_summarize(samples: &[Sample]) -> bool {
    samples.iter().all(|sample| is_stale(sample.value) || sample.value.abs() < 1e290)
}

/// Appends one for each period that has any of these samples, which are in order.
pub fn summarize(samples: &[Sample], period_ms: i64, rollups: &mut Vec<Rollup>) {
    let mut rest = samples;
    while let Some(start) = rest.first() {
        let end_ms = (start.time_ms + period_ms - 1) / period_ms * period_ms;
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|sample| sample.time_ms <= end_ms));
        let mut live = own.iter().filter(|sample| !is_stale(sample.value));
        let (count, first) =
            live.next().map_or((0, Sample { time_ms: end_ms, value: 0.0 }), |first| (1, *first));
        let (value, newest) = (first.value, own[own.len() - 1]);
        let stale_ms = is_stale(newest.value).then_some(newest.time_ms);
        let mut rollup = Rollup {
            end_ms,
            count,
            first,
            last: first,
            min: value,
            max: value,
            sum: value,
            resets: 0.0,
            stale_ms,
        };
        // Knuth's two-sum keeps what each addition rounds away.
        let mut lost = 0.0;
        for sample in live {
            let (value, sum) = (sample.value, rollup.sum + sample.value);
            lost += (rollup.sum - (sum - (sum - rollup.sum))) + (value - (sum - rollup.sum));
            rollup.resets += if value < rollup.last.value { rollup.last.value } else { 0.0 };
            (rollup.min, rollup.max) = (rollup.min.min(value), rollup.max.max(value));
            (rollup.count, rollup.last, rollup.sum) = (rollup.count + 1, *sample, sum);
        }
        rollup.sum += if rollup.sum.is_finite() { lost } else { 0.0 };
        rollups.push(rollup);
    }
}

/// Takes the rollups of one day, or fewer.
pub fn encode(rollups: &[Rollup], period_ms: i64) -> Vec<u8> {
    let mut out = Vec::new();
    integers::put_varint(&mut out, rollups.len() as u64);
    let whole_numbers: [&dyn Fn(&Rollup) -> i64; 5] = [
        &|rollup| rollup.end_ms / period_ms,
        &|rollup| rollup.count.into(),
        &|rollup| rollup.end_ms - rollup.first.time_ms,
        &|rollup| rollup.end_ms - rollup.last.time_ms,
        &|rollup| rollup.stale_ms.map_or(-1, |time_ms| rollup.end_ms - time_ms),
    ];
    for column in whole_numbers {
        integers::encode(&Vec::from_iter(rollups.iter().map(column)), &mut out);
    }
    let samples = rollups.iter().flat_map(|it| [it.first.value, it.last.value, it.min, it.max]);
    let scale = common_scale(samples.map(|value| Packed::new(value, 0)));
    let floats: [&dyn Fn(&Rollup) -> f64; 6] = [
        &|rollup| rollup.first.value,
        &|rollup| rollup.last.value,
        &|rollup| rollup.min,
        &|rollup| rollup.max,
        &|rollup| Packed::rounded_sum(rollup.sum, scale),
        &|rollup| Packed::rounded_sum(rollup.resets, scale),
    ];
    for column in floats {
        let packed =
            Vec::from_iter(rollups.iter().map(|rollup| Packed::new(column(rollup), scale)));
        value::encode(packed.into_iter(), &mut out);
    }
    out
}

/// Keeps its buffers from one series to the next.
#[derive(Default)]
pub struct RollupDecoder {
    whole_numbers: [Vec<i64>; 5],
    values: ValueDecoder,
}

impl RollupDecoder {
    /// Appends all the lists that follow each other in `bytes`.
    pub fn decode(
        &mut self,
        mut bytes: &[u8],
        period_ms: i64,
        rollups: &mut Vec<Rollup>,
    ) -> Result<(), Damaged> {
        while !bytes.is_empty() {
            let count =
                Some(integers::take_varint(&mut bytes)?).filter(|count| *count <= MAX_PER_DAY);
            let (count, start) = (count.ok_or(Damaged)? as usize, rollups.len());
            for column in &mut self.whole_numbers {
                integers::decode(&mut bytes, count, column)?;
            }
            let [periods, counts, firsts, lasts, stales] = &self.whole_numbers;
            rollups.extend((0..count).map(|index| {
                let end_ms = periods[index].wrapping_mul(period_ms);
                let before =
                    |offset_ms: i64| Sample { time_ms: end_ms.wrapping_sub(offset_ms), value: 0.0 };
                Rollup {
                    end_ms,
                    count: counts[index] as u32,
                    first: before(firsts[index]),
                    last: before(lasts[index]),
                    min: 0.0,
                    max: 0.0,
                    sum: 0.0,
                    resets: 0.0,
                    stale_ms: (stales[index] >= 0).then(|| before(stales[index]).time_ms),
                }
            }));
            let added = &mut rollups[start..];
            self.fill(&mut bytes, added, |rollup| &mut rollup.first.value)?;
            self.fill(&mut bytes, added, |rollup| &mut rollup.last.value)?;
            self.fill(&mut bytes, added, |rollup| &mut rollup.min)?;
            self.fill(&mut bytes, added, |rollup| &mut rollup.max)?;
            self.fill(&mut bytes, added, |rollup| &mut rollup.sum)?;
            self.fill(&mut bytes, added, |rollup| &mut rollup.resets)?;
        }
        Ok(())
    }

    fn fill(
        &mut self,
        bytes: &mut &[u8],
        rollups: &mut [Rollup],
        field: impl Fn(&mut Rollup) -> &mut f64,
    ) -> Result<(), Damaged> {
        for (value, rollup) in self.values.decode(bytes, rollups.len())?.zip(rollups) {
            *field(rollup) = value.ok_or(Damaged)?;
        }
        Ok(())
    }
}

/// Puts rollups of different days in order. The period that ends at midnight has samples of two.
pub fn join(rollups: &mut Vec<Rollup>) {
    let order = |rollup: &Rollup| {
        (
            rollup.end_ms,
            if rollup.count == 0 { rollup.stale_ms.unwrap_or(0) } else { rollup.first.time_ms },
        )
    };
    if !rollups.is_sorted_by_key(order) {
        rollups.sort_by_key(order);
    }
    rollups.dedup_by(|later, earlier| {
        let is_same_period = later.end_ms == earlier.end_ms;
        if is_same_period {
            earlier.extend(later);
        }
        is_same_period
    });
}
