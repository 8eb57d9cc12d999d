//! Quantiles, fractions and spread. Observations are taken to lie evenly inside a bucket: on a logarithmic scale in
//! exponential buckets, and on a linear one in all others.

use model::wire::Histogram;

use super::{Bucket, buckets, is_custom};
use crate::sum::{Sum, quantile_out_of_range};

/// Those that are in buckets. NaN observations are in the count alone.
pub fn observations(histogram: &Histogram) -> f64 {
    buckets(histogram).map(|bucket| bucket.count).sum()
}

/// A bucket with the bounds to interpolate between.
struct Stretch {
    lower: f64,
    upper: f64,
    count: f64,
    linear: bool,
}

impl Stretch {
    fn new(histogram: &Histogram, bucket: Bucket) -> Self {
        let Bucket { mut lower, mut upper, count, .. } = bucket;
        let spans_zero = lower <= 0.0 && upper >= 0.0;
        // Where nothing shows that values cross zero, they are taken not to.
        if is_custom(histogram) {
            if lower == f64::NEG_INFINITY && upper > 0.0 {
                lower = 0.0;
            }
        } else if spans_zero {
            match (histogram.negative_counts.is_empty(), histogram.positive_counts.is_empty()) {
                (true, false) => lower = 0.0,
                (false, true) => upper = 0.0,
                _ => {}
            }
        }
        Self { lower, upper, count, linear: is_custom(histogram) || spans_zero }
    }

    /// The value below which `share` of the bucket lies.
    fn value_at(&self, share: f64) -> f64 {
        if !self.linear {
            let (from, to) = (self.lower.abs().log2(), self.upper.abs().log2());
            return (from + (to - from) * share).exp2().copysign(self.upper);
        }
        match (self.lower, self.upper) {
            (f64::NEG_INFINITY, finite) | (finite, f64::INFINITY) => finite,
            (lower, upper) => lower + (upper - lower) * share,
        }
    }

    /// How many of the bucket's observations lie below `value`.
    fn count_below(&self, value: f64) -> f64 {
        if value <= self.lower {
            return 0.0;
        }
        if value >= self.upper || self.lower == f64::NEG_INFINITY {
            return self.count;
        }
        let scale = |value: f64| if self.linear { value } else { value.abs().log2() };
        self.count * ((scale(value) - scale(self.lower)) / (scale(self.upper) - scale(self.lower)))
    }
}

pub fn quantile(quantile: f64, histogram: &Histogram) -> f64 {
    if let Some(answer) = quantile_out_of_range(quantile) {
        return answer;
    }
    // High quantiles are counted from the top, unless NaN observations are up there.
    let from_top = quantile >= 0.5 && !histogram.sum.is_nan();
    let rank = histogram.count * if from_top { 1.0 - quantile } else { quantile };
    let (mut rest, mut passed, mut last) = (buckets(histogram), 0.0, f64::NAN);
    while let Some(bucket) = if from_top { rest.next_back() } else { rest.next() }
        && histogram.count != 0.0
    {
        let stretch = Stretch::new(histogram, bucket);
        passed += stretch.count;
        if passed >= rank {
            let beyond = (passed.min(histogram.count) - rank) / stretch.count;
            return stretch.value_at(if from_top { beyond } else { 1.0 - beyond });
        }
        last = stretch.value_at(1.0);
    }
    // Rounding can leave the buckets just short of the count.
    if histogram.sum.is_nan() { f64::NAN } else { last }
}

pub fn fraction(lower: f64, upper: f64, histogram: &Histogram) -> f64 {
    let stretches = || buckets(histogram).map(|bucket| Stretch::new(histogram, bucket));
    share_between(lower, upper, histogram.count, |value| {
        if value == f64::INFINITY && !histogram.sum.is_nan() {
            return histogram.count;
        }
        stretches().map(|stretch| stretch.count_below(value)).sum()
    })
}

fn share_between(lower: f64, upper: f64, total: f64, count_below: impl Fn(f64) -> f64) -> f64 {
    if total == 0.0 || lower.is_nan() || upper.is_nan() {
        return f64::NAN;
    }
    if lower >= upper {
        return 0.0;
    }
    (count_below(upper).min(total) - count_below(lower).min(total)) / total
}

pub fn variance(histogram: &Histogram) -> f64 {
    let mean = histogram.sum / histogram.count;
    let squares = buckets(histogram).map(|Bucket { lower, upper, count, .. }| {
        let middle = if is_custom(histogram) {
            (lower + upper) / 2.0
        } else if lower <= 0.0 && upper >= 0.0 {
            0.0
        } else {
            (lower * upper).sqrt().copysign(upper)
        };
        count * (middle - mean) * (middle - mean)
    });
    Sum::of(Vec::from_iter(squares).into_iter()).total() / histogram.count
}

/// A classic histogram at one step: each `le` in ascending order, with the count up to it.
#[derive(Default)]
pub struct Classic(Vec<(f64, f64)>);

impl Classic {
    /// Takes bounds in ascending order. `le="1"` and `le="1.0"` are one bucket.
    pub fn refill(&mut self, buckets: impl Iterator<Item = (f64, f64)>) {
        self.0.clear();
        for (bound, count) in buckets {
            match self.0.last_mut() {
                Some(last) if last.0 == bound => last.1 += count,
                _ => self.0.push((bound, count)),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Raises each count to the one before it. Says whether one was lower by more than rounding explains.
    pub fn make_monotonic(&mut self) -> bool {
        let mut repaired = false;
        for index in 1..self.0.len() {
            let (before, count) = (self.0[index - 1].1, self.0[index].1);
            let rounding = (count - before).abs() < 1e-12 * (count.abs() + before.abs());
            if rounding || count < before {
                self.0[index].1 = before;
                repaired |= !rounding;
            }
        }
        repaired
    }

    pub fn quantile(&self, quantile: f64) -> f64 {
        if let Some(answer) = quantile_out_of_range(quantile) {
            return answer;
        }
        let Some((&(f64::INFINITY, total), finite @ [.., (highest, _)])) = self.0.split_last()
        else {
            return f64::NAN;
        };
        if total == 0.0 {
            return f64::NAN;
        }
        let rank = quantile * total;
        let Some(index) = finite.iter().position(|(_, count)| *count >= rank) else {
            return *highest;
        };
        let (upper, count) = finite[index];
        let (lower, before) = match index.checked_sub(1) {
            Some(previous) => finite[previous],
            None if upper <= 0.0 => return upper,
            None => (0.0, 0.0),
        };
        lower + (upper - lower) * ((rank - before) / (count - before))
    }

    pub fn fraction(&self, lower: f64, upper: f64) -> f64 {
        let Some(&(f64::INFINITY, total)) = self.0.last() else { return f64::NAN };
        share_between(lower, upper, total, |value| {
            let mut before = (if self.0[0].0 > 0.0 { 0.0 } else { f64::NEG_INFINITY }, 0.0);
            for &(upper, count) in &self.0 {
                if value < upper {
                    let stretch =
                        Stretch { lower: before.0, upper, count: count - before.1, linear: true };
                    return before.1 + stretch.count_below(value);
                }
                before = (upper, count);
            }
            total
        })
    }
}
