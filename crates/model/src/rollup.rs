//! What a series did in one period: enough to answer the common range functions without its samples.

use crate::Sample;

/// Of the samples in `(end_ms - period, end_ms]`. Only `stale_ms` looks at stale markers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rollup {
    pub end_ms: i64,
    /// With none, the fields up to `resets` mean nothing.
    pub count: u32,
    pub first: Sample,
    pub last: Sample,
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    /// The sum of the values that it fell from, which a counter's increase adds back.
    pub resets: f64,
    /// The time of a stale marker that follows the last sample.
    pub stale_ms: Option<i64>,
}

impl Rollup {
    /// Takes in samples that all come after its own.
    #[inline]
    pub fn extend(&mut self, later: &Self) {
        if self.count == 0 {
            *self = *later;
            return;
        }
        (self.end_ms, self.stale_ms) = (later.end_ms, later.stale_ms);
        if later.count == 0 {
            return;
        }
        if later.first.value < self.last.value {
            self.resets += self.last.value;
        }
        self.count += later.count;
        self.last = later.last;
        (self.min, self.max) = (self.min.min(later.min), self.max.max(later.max));
        self.sum += later.sum;
        self.resets += later.resets;
    }
}
