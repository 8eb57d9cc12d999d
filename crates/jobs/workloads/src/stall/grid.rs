//! Series on one grid of time, so that nodes scraped at different moments can be compared. NaN is a gap.

use std::ops::Range;

use model::Sample;

use crate::identity::is_reading;

/// A cell holds the step that ends at its time.
#[derive(Debug, Clone, Copy)]
pub struct Grid {
    pub end_ms: i64,
    pub step_ms: i64,
    pub cells: usize,
}

impl Grid {
    pub fn time_of(&self, cell: usize) -> i64 {
        self.end_ms - (self.cells as i64 - 1 - cell as i64) * self.step_ms
    }

    /// The cell that holds the time, or the nearest.
    pub fn cell_of(&self, time_ms: i64) -> usize {
        let back = (self.end_ms - time_ms).max(0) / self.step_ms;
        (self.cells as i64 - 1 - back).max(0) as usize
    }

    /// How many cells a duration takes, at least one.
    pub fn cells_in(&self, duration_ms: i64) -> usize {
        (duration_ms / self.step_ms).max(1) as usize
    }

    pub fn last(&self, duration_ms: i64) -> Range<usize> {
        self.cells.saturating_sub(self.cells_in(duration_ms))..self.cells
    }

    /// The newest reading at each cell. One may stand in for a missed scrape or two.
    pub fn gauge(&self, samples: &[Sample]) -> Vec<f64> {
        let hold_ms = interval_ms(samples).unwrap_or(0).max(self.step_ms) * 5 / 2;
        let mut next = 0;
        let value_at = |cell| {
            let time_ms = self.time_of(cell);
            while next < samples.len() && samples[next].time_ms <= time_ms {
                next += 1;
            }
            match samples[..next].last() {
                Some(last) if time_ms - last.time_ms <= hold_ms && is_reading(last.value) => {
                    last.value
                }
                _ => f64::NAN,
            }
        };
        (0..self.cells).map(value_at).collect()
    }

    /// A counter's growth per second. A fall is a reset.
    pub fn rate(&self, samples: &[Sample]) -> Vec<f64> {
        let mut rates: Vec<Sample> = Vec::with_capacity(samples.len());
        // Scrapes closer than a cell are passed over, so that no growth between cells is missed.
        let mut previous: Option<&Sample> = None;
        for (index, sample) in
            samples.iter().enumerate().filter(|(_, sample)| is_reading(sample.value))
        {
            let shares_cell = |next: &Sample| {
                is_reading(next.value)
                    && next.time_ms <= self.end_ms
                    && self.cell_of(next.time_ms) == self.cell_of(sample.time_ms)
            };
            if samples.get(index + 1).is_some_and(shares_cell) {
                continue;
            }
            if let Some(before) = previous.replace(sample) {
                let growth = if sample.value < before.value {
                    sample.value
                } else {
                    sample.value - before.value
                };
                let seconds = (sample.time_ms - before.time_ms).max(1) as f64 / 1e3;
                rates.push(Sample { time_ms: sample.time_ms, value: growth / seconds });
            }
        }
        self.gauge(&rates)
    }
}

/// The usual time between the newest samples.
pub fn interval_ms(samples: &[Sample]) -> Option<i64> {
    let gaps =
        samples.windows(2).rev().take(7).map(|pair| (pair[1].time_ms - pair[0].time_ms) as f64);
    Some(median(gaps)).filter(|gap| !gap.is_nan()).map(|gap| gap as i64)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    values.sort_unstable_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => (values[count / 2] + values[(count - 1) / 2]) / 2.0,
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let known = values.into_iter().filter(|value| !value.is_nan());
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub fn sum(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().filter(|value| !value.is_nan()).reduce(|a, b| a + b).unwrap_or(f64::NAN)
}

/// Combines lines cell by cell.
pub fn across(
    lines: &[impl AsRef<[f64]>],
    cells: usize,
    combine: impl Fn(Vec<f64>) -> f64,
) -> Vec<f64> {
    (0..cells).map(|cell| combine(lines.iter().map(|line| line.as_ref()[cell]).collect())).collect()
}

/// The last run of cells that pass, bridging up to `gap` cells that do not.
pub fn last_run(cells: usize, gap: usize, passes: impl Fn(usize) -> bool) -> Option<Range<usize>> {
    let mut passing = (0..cells).rev().filter(|&cell| passes(cell));
    let last = passing.next()?;
    let mut first = last;
    while let Some(cell) = passing.next().filter(|cell| first - cell <= gap + 1) {
        first = cell;
    }
    Some(first..last + 1)
}
