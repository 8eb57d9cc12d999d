//! How much a counter or gauge changed in a window.

use model::wire::Histogram;
use model::wire::histogram::ResetHint;

use super::notes::Note;
use super::over_time::Window;
use super::track::{NewPoint, Point};
use crate::histogram::{self, is_gauge, is_reset};
use crate::plan::OverTime;

impl Window<'_> {
    /// `rate`, `increase` and `delta`.
    #[inline]
    pub fn extrapolated(&self, function: OverTime) -> Option<NewPoint> {
        self.refuse_mixed()?;
        let counter = function != OverTime::Delta;
        let per = if function == OverTime::Rate { self.width_ms as f64 / 1e3 } else { 1.0 };
        if let [first, .., last] = self.floats {
            let mut change = last.value - first.value;
            let later =
                &self.drops[self.drops.partition_point(|drop| drop.time_ms <= first.time_ms)..];
            for drop in later.iter().take_while(|drop| drop.time_ms <= last.time_ms) {
                change += drop.value;
            }
            let growth = counter.then_some((first.value, change));
            let factor = reach(
                (self.end_ms, self.width_ms),
                first.time_ms,
                last.time_ms,
                self.floats.len(),
                growth,
            ) / per;
            return Some(NewPoint::Float(change * factor));
        }
        let [(first_ms, first), .., (last_ms, last)] = self.histograms else { return None };
        let change = self.histogram_change(first, last, counter)?;
        let growth = counter.then_some((first.count, change.count));
        let factor =
            reach((self.end_ms, self.width_ms), *first_ms, *last_ms, self.histograms.len(), growth)
                / per;
        Some(histogram::multiply(&change, factor).into())
    }

    fn histogram_change(
        &self,
        first: &Histogram,
        last: &Histogram,
        counter: bool,
    ) -> Option<Histogram> {
        let mut terms = vec![(1.0, last), (-1.0, first)];
        if counter {
            self.check_kind(self.histograms.iter().map(|(_, histogram)| histogram), true);
            for (index, pair) in self.histograms.windows(2).enumerate() {
                match (is_reset(&pair[0].1, &pair[1].1), index) {
                    // Taken away and added back, the first sample need not even have a layout that fits.
                    (true, 0) => terms.truncate(1),
                    (true, _) => terms.push((1.0, &pair[0].1)),
                    (false, _) => {}
                }
            }
        } else {
            self.check_kind([first, last].into_iter(), false);
        }
        let mut change = self.notes.accept(histogram::add(&terms), "subtraction", self.metric)?;
        change.set_reset_hint(ResetHint::Gauge);
        Some(change)
    }

    fn check_kind<'h>(&self, mut histograms: impl Iterator<Item = &'h Histogram>, counter: bool) {
        if histograms.any(|histogram| is_gauge(histogram) == counter) {
            self.notes.add(if counter { Note::NotCounter } else { Note::NotGauge }, self.metric);
        }
    }

    /// `irate` of a counter, or `idelta`.
    pub fn last_change(&self, counter: bool) -> Option<NewPoint> {
        let tail = self.tail(2);
        let ((before_ms, before), (last_ms, last)) =
            tail.points().zip(tail.points().skip(1)).last()?;
        let per = if counter { (last_ms - before_ms) as f64 / 1e3 } else { 1.0 };
        match (before, last) {
            (Point::Float(before), Point::Float(last)) => {
                let change = if counter && last < before { last } else { last - before };
                Some(NewPoint::Float(change / per))
            }
            (Point::Histogram(before), Point::Histogram(last)) => {
                self.check_kind([before, last].into_iter(), counter);
                let terms = [(1.0, last), (-1.0, before)];
                let terms = if counter && is_reset(before, last) { &terms[..1] } else { &terms };
                let mut change =
                    self.notes.accept(histogram::add(terms), "subtraction", self.metric)?;
                change.set_reset_hint(ResetHint::Gauge);
                Some(histogram::divide(&change, per).into())
            }
            _ => {
                self.notes.add(Note::MixedTypes, self.metric);
                None
            }
        }
    }
}

/// How much longer the series ran in a window than from its first sample to its last.
///
/// It reaches an edge that is about a scrape away, and otherwise half a scrape beyond its sample. A counter, given
/// as its first value and its growth, reaches back no further than to where it would have been zero.
#[inline]
pub(super) fn reach(
    (end_ms, width_ms): (i64, i64),
    first_ms: i64,
    last_ms: i64,
    samples: usize,
    counter: Option<(f64, f64)>,
) -> f64 {
    let sampled = (last_ms - first_ms) as f64 / 1e3;
    let scrape = sampled / (samples - 1) as f64;
    let beyond = |gap_ms: i64| match gap_ms as f64 / 1e3 {
        gap if gap < scrape * 1.1 => gap,
        _ => scrape / 2.0,
    };
    let mut before = beyond(first_ms - (end_ms - width_ms));
    if let Some((first, growth)) = counter
        && growth > 0.0
        && first >= 0.0
    {
        before = before.min(sampled * (first / growth));
    }
    (sampled + before + beyond(end_ms - last_ms)) / sampled
}
