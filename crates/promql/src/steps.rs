//! The instants at which an expression is evaluated.

use model::time::MINUTE_MS;

use crate::Error;
use crate::duration::MAX_DURATION_MS;

/// How long a sample stands for its series, by default.
pub const LOOKBACK_MS: i64 = 5 * MINUTE_MS;

/// Far beyond any real time, and small enough that no sum of offsets overflows.
pub(crate) const MAX_TIME_MS: i64 = 1 << 53;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Steps {
    first_ms: i64,
    step_ms: i64,
    count: usize,
    pub(crate) asked: Asked,
}

/// The query as it was asked, which `@ start()` and `step()` mean even in a slice or a subquery.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Asked {
    pub start_ms: i64,
    pub end_ms: i64,
    /// Zero in an instant query.
    pub step_ms: i64,
    pub lookback_ms: i64,
}

impl Steps {
    pub fn instant(time_ms: i64) -> Self {
        let time_ms = time_ms.clamp(-MAX_TIME_MS, MAX_TIME_MS);
        let asked =
            Asked { start_ms: time_ms, end_ms: time_ms, step_ms: 0, lookback_ms: LOOKBACK_MS };
        Self { first_ms: time_ms, step_ms: 1, count: 1, asked }
    }

    pub fn range(start_ms: i64, end_ms: i64, step_ms: i64) -> Result<Self, Error> {
        if end_ms < start_ms {
            return Err(Error::invalid("the end must not be before the start"));
        }
        if start_ms < -MAX_TIME_MS || end_ms > MAX_TIME_MS {
            return Err(Error::invalid("the start and end must be within 285,000 years of 1970"));
        }
        if !(1..=MAX_DURATION_MS).contains(&step_ms) {
            return Err(Error::invalid("the step must be between 1 ms and 292 years"));
        }
        let count = ((end_ms - start_ms) / step_ms + 1) as usize;
        Ok(Self {
            first_ms: start_ms,
            step_ms,
            count,
            asked: Asked { start_ms, end_ms, step_ms, lookback_ms: LOOKBACK_MS },
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_instant(&self) -> bool {
        self.asked.step_ms == 0
    }

    /// Changes how long a sample stands for its series.
    pub fn looking_back(mut self, lookback_ms: i64) -> Self {
        self.asked.lookback_ms = lookback_ms.clamp(1, MAX_DURATION_MS);
        self
    }

    /// The first `count` steps, and the rest. Their results, joined, are the result of the whole.
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let count = count.min(self.count);
        let rest = Self { first_ms: self.time_ms(count), count: self.count - count, ..self };
        (Self { count, ..self }, rest)
    }

    pub(crate) fn step_ms(&self) -> i64 {
        self.step_ms
    }

    pub(crate) fn time_ms(&self, index: usize) -> i64 {
        self.first_ms + index as i64 * self.step_ms
    }

    pub(crate) fn times_ms(self) -> impl Iterator<Item = i64> {
        (0..self.count).map(move |index| self.time_ms(index))
    }

    /// The multiples of `step_ms` in `start_ms..=end_ms`, which may be none.
    pub(crate) fn aligned(self, start_ms: i64, end_ms: i64, step_ms: i64) -> Self {
        let first = (start_ms - 1).div_euclid(step_ms) + 1;
        let count = (end_ms.div_euclid(step_ms) - first + 1).max(0) as usize;
        Self { first_ms: first * step_ms, step_ms, count, ..self }
    }
}

/// The stretches of time that a selector or subquery looks at, one for each step. Each is open at its start.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Frames {
    pub first_end_ms: i64,
    /// Zero when `@` pins every frame to one place.
    pub stride_ms: i64,
    pub width_ms: i64,
    pub count: usize,
}

impl Frames {
    pub fn end_ms(&self, index: usize) -> i64 {
        self.first_end_ms + index as i64 * self.stride_ms
    }

    /// The frames that have any time from `first_ms` to `last_ms`. Pods come and go, so many series meet few.
    pub fn touching(&self, first_ms: i64, last_ms: i64) -> std::ops::Range<usize> {
        if self.stride_ms == 0 {
            return 0..self.count;
        }
        let ending_before = |time_ms: i64| {
            let steps = time_ms.saturating_sub(self.first_end_ms + 1).div_euclid(self.stride_ms);
            steps.saturating_add(1).clamp(0, self.count as i64) as usize
        };
        ending_before(first_ms)..ending_before(last_ms.saturating_add(self.width_ms))
    }

    /// The longest period at whose multiples every frame begins and ends.
    pub fn alignment_ms(&self) -> i64 {
        let stride_ms = if self.count > 1 { self.stride_ms } else { 0 };
        [self.first_end_ms.abs(), stride_ms].into_iter().fold(self.width_ms, |mut a, mut b| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        })
    }

    /// The first and last millisecond of all the frames.
    pub fn extent_ms(&self) -> (i64, i64) {
        (self.first_end_ms - self.width_ms + 1, self.end_ms(self.count.saturating_sub(1)))
    }
}
