//! The functions of a range vector.

use model::wire::Histogram;
use model::{Rollup, Sample, Series};

use super::Evaluator;
use super::notes::{Note, Notes};
use super::select::{Slider, live, steps_of};
use super::track::{NewPoint, Point, Track, without_names};
use crate::plan::{OverTime, Range, Scalar};
use crate::steps::Frames;
use crate::sum::{Sum, Variance, quantile};
use crate::{Error, Selection, Steps, histogram};

/// One series' samples in one frame. There is at least one.
pub struct Window<'a> {
    pub floats: &'a [Sample],
    pub histograms: &'a [(i64, Histogram)],
    /// Each time in the whole series that a float fell, with the value that it fell from.
    pub drops: &'a [Sample],
    pub end_ms: i64,
    pub width_ms: i64,
    pub metric: &'a str,
    pub notes: &'a Notes,
}

impl Evaluator<'_> {
    pub(super) fn over_time(
        &self,
        function: OverTime,
        range: &Range,
        parameter: Option<&Scalar>,
        steps: Steps,
    ) -> Result<Vec<Track>, Error> {
        let parameters = parameter.map(|scalar| self.scalar(scalar, steps)).transpose()?;
        let parameters = parameters.unwrap_or_default();
        let frames = range.timing().frames(steps)?;
        let mut tracks = Vec::new();
        let mut visit = |series: &Series, rollups: &[Rollup]| {
            let track = match rollups {
                [] => self.slide(function, series, frames, &parameters, steps)?,
                _ => self.slide_over_rollups(function, series, rollups, frames)?,
            };
            self.keep_unless_blank(track, &mut tracks);
            Ok(())
        };
        match range {
            Range::Selector(selector) if function.takes_rollups() => {
                let selection = Selection::new(&selector.matchers, frames, false);
                self.source.scan_rollups(&selection, frames.alignment_ms(), &mut visit)?;
            }
            _ => self.scan(range, steps, &mut |series| visit(series, &[]))?,
        }
        match function {
            OverTime::First | OverTime::Last => return Ok(tracks),
            OverTime::Quantile if !tracks.is_empty() => self.notes.check_quantiles(&parameters),
            OverTime::Rate | OverTime::Increase => self.check_counter_name(&tracks),
            _ => {}
        }
        without_names(tracks, &self.budget)
    }

    fn check_counter_name(&self, tracks: &[Track]) {
        let Some(track) = tracks.first().filter(|track| !track.has_histograms()) else { return };
        let name = track.labels.name();
        let suffixes = ["_total", "_sum", "_count", "_bucket"];
        if !name.is_empty() && !suffixes.iter().any(|suffix| name.ends_with(suffix)) {
            self.notes.add(Note::MaybeNotCounter, name);
        }
    }

    fn slide(
        &self,
        function: OverTime,
        series: &Series,
        frames: Frames,
        parameters: &[f64],
        steps: Steps,
    ) -> Result<Track, Error> {
        let mut track = Track::blank(series.labels.clone(), frames.count, &self.budget)?;
        let (floats, histograms) =
            (live(&series.samples, frames), live(&series.histograms, frames));
        let mut drops = Vec::new();
        if matches!(function, OverTime::Rate | OverTime::Increase) {
            let falls = floats.windows(2).filter(|pair| pair[1].value < pair[0].value);
            drops.extend(
                falls.map(|pair| Sample { time_ms: pair[1].time_ms, value: pair[0].value }),
            );
        }
        let (mut floats, mut histograms) = (Slider::new(&floats), Slider::new(&histograms));
        let mut window = Window {
            floats: &[],
            histograms: &[],
            drops: &drops,
            end_ms: 0,
            width_ms: frames.width_ms,
            metric: series.labels.name(),
            notes: &self.notes,
        };
        for step in steps_of(series, frames) {
            self.budget.check_cancelled()?;
            if step > 0 && frames.stride_ms == 0 && parameters.is_empty() {
                track.set(step, track.get(0).map(NewPoint::from), &self.budget)?;
                continue;
            }
            window.end_ms = frames.end_ms(step);
            window.floats = floats.frame(window.end_ms, frames.width_ms);
            window.histograms = histograms.frame(window.end_ms, frames.width_ms);
            if !window.floats.is_empty() || !window.histograms.is_empty() {
                let parameter = parameters.get(step).copied().unwrap_or_default();
                let point = window.apply(function, parameter, steps.time_ms(step));
                track.set(step, point, &self.budget)?;
            }
        }
        Ok(track)
    }
}

impl<'a> Window<'a> {
    #[inline]
    fn apply(&self, function: OverTime, parameter: f64, now_ms: i64) -> Option<NewPoint> {
        let float = match function {
            OverTime::Rate | OverTime::Increase | OverTime::Delta => {
                return self.extrapolated(function);
            }
            OverTime::Irate => return self.last_change(true),
            OverTime::Idelta => return self.last_change(false),
            OverTime::Sum => return self.total(false),
            OverTime::Avg => return self.total(true),
            OverTime::First => return self.points().next().map(|(_, point)| point.into()),
            OverTime::Last => return self.tail(1).points().last().map(|(_, point)| point.into()),
            OverTime::Count => (self.floats.len() + self.histograms.len()) as f64,
            OverTime::Present => 1.0,
            OverTime::Changes => self.count_pairs(
                |a, b| a != b && !(a.is_nan() && b.is_nan()),
                |a, b| !histogram::equal(a, b),
            ),
            OverTime::Resets => self.count_pairs(|a, b| b < a, histogram::is_reset),
            OverTime::Min => self.values().reduce(f64::min)?,
            OverTime::Max => self.values().reduce(f64::max)?,
            OverTime::Stdvar => self.variance()?,
            OverTime::Stddev => self.variance()?.sqrt(),
            OverTime::Quantile => quantile(parameter, &mut self.values().collect::<Vec<_>>())?,
            OverTime::Deriv => self.line(self.floats.first()?.time_ms)?.0,
            OverTime::PredictLinear => {
                let (slope, value_now) = self.line(now_ms)?;
                slope * parameter + value_now
            }
        };
        Some(NewPoint::Float(float))
    }

    /// The floats, for a function that has no use for histograms.
    fn values(&self) -> impl Iterator<Item = f64> + Clone {
        if !self.histograms.is_empty() && !self.floats.is_empty() {
            self.notes.add(Note::IgnoredInRange, self.metric);
        }
        self.floats.iter().map(|sample| sample.value)
    }

    /// Floats and histograms together, in order of time.
    pub fn points(&self) -> impl Iterator<Item = (i64, Point<'a>)> + use<'a> {
        let (mut floats, mut histograms) =
            (self.floats.iter().peekable(), self.histograms.iter().peekable());
        std::iter::from_fn(move || {
            let next_histogram_ms = histograms.peek().map_or(i64::MAX, |(time_ms, _)| *time_ms);
            match floats.next_if(|sample| sample.time_ms <= next_histogram_ms) {
                Some(sample) => Some((sample.time_ms, Point::Float(sample.value))),
                None => histograms.next().map(|(time_ms, h)| (*time_ms, Point::Histogram(h))),
            }
        })
    }

    /// Holds at least the last `count` points.
    pub fn tail(&self, count: usize) -> Self {
        Self {
            floats: &self.floats[self.floats.len().saturating_sub(count)..],
            histograms: &self.histograms[self.histograms.len().saturating_sub(count)..],
            ..*self
        }
    }

    /// Says so, if floats and histograms are both present.
    pub fn refuse_mixed(&self) -> Option<()> {
        if self.floats.is_empty() || self.histograms.is_empty() {
            return Some(());
        }
        self.notes.add(Note::MixedTypes, self.metric);
        None
    }

    fn total(&self, as_mean: bool) -> Option<NewPoint> {
        self.refuse_mixed()?;
        if self.histograms.is_empty() {
            let sum = Sum::of(self.values());
            return Some(NewPoint::Float(if as_mean { sum.mean() } else { sum.total() }));
        }
        let terms: Vec<_> = self.histograms.iter().map(|(_, histogram)| (1.0, histogram)).collect();
        let combined = if as_mean { histogram::mean(&terms) } else { histogram::add(&terms) };
        self.notes.accept(combined, "aggregation", self.metric).map(NewPoint::from)
    }

    /// Counts the neighbours that pass a test. A change of type always counts.
    fn count_pairs(
        &self,
        floats: fn(f64, f64) -> bool,
        histograms: fn(&Histogram, &Histogram) -> bool,
    ) -> f64 {
        let pairs = self.points().zip(self.points().skip(1));
        let passing = pairs.filter(|((_, before), (_, after))| match (*before, *after) {
            (Point::Float(before), Point::Float(after)) => floats(before, after),
            (Point::Histogram(before), Point::Histogram(after)) => histograms(before, after),
            _ => true,
        });
        passing.count() as f64
    }

    fn variance(&self) -> Option<f64> {
        let mut variance = Variance::default();
        self.values().for_each(|value| variance.add(value));
        variance.value()
    }

    /// The least-squares line: its slope a second, and its value at `origin_ms`.
    fn line(&self, origin_ms: i64) -> Option<(f64, f64)> {
        let values = self.values();
        let [first, _, ..] = self.floats else { return None };
        if values.clone().all(|value| value == first.value) {
            return Some(if first.value.is_finite() {
                (0.0, first.value)
            } else {
                (f64::NAN, f64::NAN)
            });
        }
        let seconds = self.floats.iter().map(|sample| (sample.time_ms - origin_ms) as f64 / 1e3);
        let (mean_time, mean_value) =
            (Sum::of(seconds.clone()).mean(), Sum::of(values.clone()).mean());
        let centred = seconds.map(|time| time - mean_time);
        let covariance = Sum::of(centred.clone().zip(values).map(|(t, v)| t * (v - mean_value)));
        let slope = covariance.total() / Sum::of(centred.map(|time| time * time)).total();
        Some((slope, mean_value - slope * mean_time))
    }
}
