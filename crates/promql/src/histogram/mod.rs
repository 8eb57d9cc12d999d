//! Native histograms: their buckets, their arithmetic and the estimates made from them.

mod arithmetic;
mod estimate;

pub use arithmetic::{Combined, add};
pub(crate) use arithmetic::{divide, equal, is_reset, mean, multiply};
pub(crate) use estimate::{Classic, fraction, observations, quantile, variance};
use model::wire::Histogram;
use model::wire::histogram::ResetHint;

use crate::format_float;

/// The schema of a histogram whose bounds are listed, and not powers of two.
pub const CUSTOM_SCHEMA: i32 = -53;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bucket {
    pub lower: f64,
    pub upper: f64,
    pub count: f64,
    pub includes_lower: bool,
    pub includes_upper: bool,
}

pub(crate) fn is_custom(histogram: &Histogram) -> bool {
    histogram.schema == CUSTOM_SCHEMA
}

pub(crate) fn is_gauge(histogram: &Histogram) -> bool {
    histogram.reset_hint() == ResetHint::Gauge
}

/// What it takes in memory.
pub fn bytes(histogram: &Histogram) -> usize {
    let buckets = histogram.positive_counts.len() + histogram.negative_counts.len();
    size_of::<Histogram>() + 12 * buckets + 8 * histogram.custom_bounds.len()
}

fn positive(histogram: &Histogram) -> impl DoubleEndedIterator<Item = (i32, f64)> {
    histogram.positive_indexes.iter().copied().zip(histogram.positive_counts.iter().copied())
}

fn negative(histogram: &Histogram) -> impl DoubleEndedIterator<Item = (i32, f64)> {
    histogram.negative_indexes.iter().copied().zip(histogram.negative_counts.iter().copied())
}

/// The bounds of a positive bucket, or the sizes of those of a negative one.
fn bounds(histogram: &Histogram, index: i32) -> (f64, f64) {
    let upper = |index: i64| {
        if is_custom(histogram) {
            let listed =
                |index| histogram.custom_bounds.get(index).copied().unwrap_or(f64::INFINITY);
            return usize::try_from(index).map_or(f64::NEG_INFINITY, listed);
        }
        let exponent = index as f64 * (-f64::from(histogram.schema)).exp2();
        // The last finite bucket ends at the largest float; the next holds infinite observations.
        if exponent == 1024.0 { f64::MAX } else { exponent.exp2() }
    };
    (upper(i64::from(index) - 1), upper(index.into()))
}

/// The buckets that are not empty, in ascending order.
pub fn buckets(histogram: &Histogram) -> impl DoubleEndedIterator<Item = Bucket> {
    let (custom, zero) = (is_custom(histogram), histogram.zero_threshold);
    let below = negative(histogram).rev().map(move |(index, count)| {
        let (near, far) = bounds(histogram, index);
        let (lower, upper) = (-far, -near.max(zero));
        Bucket { lower, upper, count, includes_lower: true, includes_upper: false }
    });
    let around = Bucket {
        lower: -zero,
        upper: zero,
        count: histogram.zero_count,
        includes_lower: true,
        includes_upper: true,
    };
    let above = positive(histogram).map(move |(index, count)| {
        let (lower, upper) = bounds(histogram, index);
        let lower = if custom { lower } else { lower.max(zero) };
        Bucket { lower, upper, count, includes_lower: custom && index == 0, includes_upper: true }
    });
    below.chain([around]).chain(above).filter(|bucket| bucket.count != 0.0)
}

/// As `count_values` spells one: `{count:3, sum:4, (0.5,1]:1, (1,2]:2}`.
pub(crate) fn describe(histogram: &Histogram) -> String {
    let [count, sum] = [histogram.count, histogram.sum].map(format_float);
    let mut text = format!("{{count:{count}, sum:{sum}");
    for bucket in buckets(histogram) {
        let open = if bucket.includes_lower { '[' } else { '(' };
        let close = if bucket.includes_upper { ']' } else { ')' };
        let [lower, upper, count] = [bucket.lower, bucket.upper, bucket.count].map(format_float);
        text += &format!(", {open}{lower},{upper}{close}:{count}");
    }
    text + "}"
}
