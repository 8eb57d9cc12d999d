//! Gathers a read's points as they arrive, in any order and with repeats, into series.

use std::cmp::Ordering;

use model::wire::Histogram;
use model::{Labels, Sample, Series, is_stale};
use prost::Message;

use super::{Packed, Selection, Windows};
use crate::{Error, ReadLimits};

/// Decides between two values of one millisecond: the greater stays. It does not depend on which came first, so a
/// retry changes nothing.
pub fn precedence(a: f64, b: f64) -> Ordering {
    is_stale(b).cmp(&is_stale(a)).then(a.total_cmp(&b))
}

pub fn histogram_precedence(a: &Histogram, b: &Histogram) -> Ordering {
    (is_stale(b.sum).cmp(&is_stale(a.sum)))
        .then(a.count.total_cmp(&b.count))
        .then_with(|| a.encode_to_vec().cmp(&b.encode_to_vec()))
}

/// One series' points so far.
#[derive(Default)]
pub struct Points {
    samples: Vec<Sample>,
    histograms: Vec<(i64, Histogram)>,
    /// The `histograms` table has rows for it that the read needs.
    pub has_histograms: bool,
}

impl Points {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty() && !self.has_histograms
    }

    pub fn into_series(self, labels: Labels) -> Series {
        let Self { mut samples, mut histograms, .. } = self;
        if !samples.is_sorted_by(|a, b| a.time_ms < b.time_ms) {
            samples.sort_by(|a, b| {
                a.time_ms.cmp(&b.time_ms).then_with(|| precedence(b.value, a.value))
            });
            samples.dedup_by_key(|sample| sample.time_ms);
        }
        if !histograms.is_empty() {
            histograms.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| histogram_precedence(&b.1, &a.1)));
            histograms.dedup_by_key(|(time_ms, _)| *time_ms);
            histograms.retain(|(time_ms, _)| {
                let float = samples.binary_search_by_key(time_ms, |sample| sample.time_ms);
                float.ok().is_none_or(|index| is_stale(samples[index].value))
            });
            samples.retain(|sample| {
                histograms.binary_search_by_key(&sample.time_ms, |h| h.0).is_err()
            });
        }
        Series { labels, samples, histograms }
    }
}

/// Keeps the points that a selection asks for, and holds the read to its limits.
pub struct Collector {
    pub start_ms: i64,
    pub end_ms: i64,
    windows: Option<Windows>,
    limits: ReadLimits,
    series: usize,
    samples: usize,
}

impl Collector {
    pub fn new(selection: &Selection<'_>, limits: &ReadLimits) -> Self {
        let Selection { start_ms, end_ms, windows, .. } = *selection;
        Self { start_ms, end_ms, windows, limits: *limits, series: 0, samples: 0 }
    }

    #[inline]
    pub fn push(&mut self, points: &mut Points, time_ms: i64, value: Packed) -> Result<(), Error> {
        if !self.wants(time_ms) {
            return Ok(());
        }
        if points.is_empty() {
            self.count_series()?;
        }
        let Some(value) = value.float() else {
            points.has_histograms = true;
            return Ok(());
        };
        let sample = Sample { time_ms, value };
        match points.samples.last_mut() {
            Some(last) if self.only_one_of(last.time_ms, time_ms) => {
                if time_ms.cmp(&last.time_ms).then_with(|| precedence(value, last.value)).is_gt() {
                    *last = sample;
                }
                Ok(())
            }
            _ => {
                points.samples.push(sample);
                self.count_samples(1)
            }
        }
    }

    pub fn push_histogram(
        &mut self,
        points: &mut Points,
        time_ms: i64,
        histogram: &Histogram,
    ) -> Result<(), Error> {
        if !self.wants(time_ms) {
            return Ok(());
        }
        self.push(points, time_ms, Packed::HISTOGRAM)?;
        match points.histograms.last_mut() {
            Some(last) if self.only_one_of(last.0, time_ms) => {
                if time_ms
                    .cmp(&last.0)
                    .then_with(|| histogram_precedence(histogram, &last.1))
                    .is_gt()
                {
                    *last = (time_ms, histogram.clone());
                }
                Ok(())
            }
            _ => {
                points.histograms.push((time_ms, histogram.clone()));
                // It counts as the floats that would take as much memory.
                let buckets = histogram.positive_counts.len() + histogram.negative_counts.len();
                self.count_samples(size_of::<Histogram>() / size_of::<Sample>() + buckets)
            }
        }
    }

    #[inline]
    fn wants(&self, time_ms: i64) -> bool {
        (self.start_ms..=self.end_ms).contains(&time_ms)
            && self.windows.is_none_or(|Windows { step_ms, width_ms, .. }| {
                width_ms >= step_ms || (self.end_ms - time_ms) % step_ms < width_ms
            })
    }

    #[inline]
    fn only_one_of(&self, a_ms: i64, b_ms: i64) -> bool {
        match self.windows {
            Some(Windows { step_ms, last_only: true, .. }) => {
                (a_ms - b_ms).abs() < step_ms
                    && (self.end_ms - a_ms) / step_ms == (self.end_ms - b_ms) / step_ms
            }
            _ => a_ms == b_ms,
        }
    }

    fn count_series(&mut self) -> Result<(), Error> {
        self.series += 1;
        if self.series > self.limits.series {
            return Err(Error::TooManySeries(self.limits.series));
        }
        Ok(())
    }

    #[inline]
    fn count_samples(&mut self, count: usize) -> Result<(), Error> {
        self.samples += count;
        if self.samples > self.limits.samples {
            return Err(Error::TooManySamples(self.limits.samples));
        }
        Ok(())
    }
}
