//! From stored samples to steps.

use std::borrow::Cow;

use model::wire::Histogram;
use model::wire::histogram::ResetHint;
use model::{Sample, Series, is_stale};

use super::Evaluator;
use super::track::{NewPoint, Point, Track, without_names};
use crate::plan::{Range, Selector, Timing};
use crate::steps::Frames;
use crate::{Error, Selection, Steps, histogram};

pub trait Timed: Clone {
    fn time_ms(&self) -> i64;
    fn is_stale(&self) -> bool;
}

impl Timed for Sample {
    fn time_ms(&self) -> i64 {
        self.time_ms
    }

    fn is_stale(&self) -> bool {
        is_stale(self.value)
    }
}

impl Timed for (i64, Histogram) {
    fn time_ms(&self) -> i64 {
        self.0
    }

    fn is_stale(&self) -> bool {
        is_stale(self.1.sum)
    }
}

/// Cuts frames, in ascending order, out of a list of points.
pub struct Slider<'a, T> {
    points: &'a [T],
    start: usize,
    end: usize,
}

impl<'a, T: Timed> Slider<'a, T> {
    pub fn new(points: &'a [T]) -> Self {
        Self { points, start: 0, end: 0 }
    }

    #[inline(always)]
    pub fn frame(&mut self, end_ms: i64, width_ms: i64) -> &'a [T] {
        self.start = self.first_after(self.start, end_ms - width_ms);
        self.end = self.first_after(self.end, end_ms);
        &self.points[self.start..self.end]
    }

    /// The last point up to this time.
    #[inline(always)]
    fn newest(&mut self, end_ms: i64) -> Option<&'a T> {
        self.end = self.first_after(self.end, end_ms);
        self.points[..self.end].last()
    }

    /// A frame usually moves by a sample or two, which is found faster by walking than by halving.
    #[inline(always)]
    fn first_after(&self, mut place: usize, time_ms: i64) -> usize {
        for _ in 0..4 {
            match self.points.get(place) {
                Some(point) if point.time_ms() <= time_ms => place += 1,
                _ => return place,
            }
        }
        place + self.points[place..].partition_point(|point| point.time_ms() <= time_ms)
    }
}

/// Outside these steps, the series has no point in the frame.
pub fn steps_of(series: &Series, frames: Frames) -> std::ops::Range<usize> {
    match (&series.samples[..], &series.histograms[..]) {
        ([first, .., last], []) => frames.touching(first.time_ms, last.time_ms),
        _ => 0..frames.count,
    }
}

/// The points inside the frames' extent, without stale markers.
pub fn live<T: Timed>(points: &[T], frames: Frames) -> Cow<'_, [T]> {
    let (start_ms, end_ms) = frames.extent_ms();
    let points = Slider::new(points).frame(end_ms, end_ms - start_ms + 1);
    if points.iter().any(T::is_stale) {
        return points.iter().filter(|point| !point.is_stale()).cloned().collect();
    }
    Cow::Borrowed(points)
}

impl Range {
    pub(super) fn timing(&self) -> &Timing {
        match self {
            Self::Selector(selector) => &selector.timing,
            Self::Subquery(_, subquery) => &subquery.timing,
        }
    }
}

impl Evaluator<'_> {
    /// The newest sample at each step, or its time, unless it is a stale marker.
    pub(super) fn latest(
        &self,
        selector: &Selector,
        steps: Steps,
        as_time: bool,
    ) -> Result<Vec<Track>, Error> {
        let frames = selector.timing.frames(steps)?;
        let mut tracks = Vec::new();
        self.source.scan(&Selection::new(&selector.matchers, frames, true), &mut |series| {
            let track = self.latest_of(series, frames, as_time)?;
            self.keep_unless_blank(track, &mut tracks);
            Ok(())
        })?;
        if as_time { without_names(tracks, &self.budget) } else { Ok(tracks) }
    }

    fn latest_of(&self, series: &Series, frames: Frames, as_time: bool) -> Result<Track, Error> {
        let mut track = Track::blank(series.labels.clone(), frames.count, &self.budget)?;
        let mut floats = Slider::new(&series.samples);
        if series.histograms.is_empty() && !as_time {
            for step in steps_of(series, frames) {
                let end_ms = frames.end_ms(step);
                // A stale marker is how a track says "absent", so it is simply copied.
                if let Some(sample) =
                    floats.newest(end_ms).filter(|it| it.time_ms > end_ms - frames.width_ms)
                {
                    track.floats[step] = sample.value;
                }
            }
            return Ok(track);
        }
        let mut histograms = Slider::new(&series.histograms);
        for step in 0..frames.count {
            let end_ms = frames.end_ms(step);
            let float = floats.frame(end_ms, frames.width_ms).last();
            let float = float.map(|s| (s.time_ms, !s.is_stale(), Point::Float(s.value)));
            let histogram = histograms.frame(end_ms, frames.width_ms).last();
            let histogram = histogram.map(|h| (h.0, !h.is_stale(), Point::Histogram(&h.1)));
            let newest =
                float.into_iter().chain(histogram).max_by_key(|(ms, live, _)| (*ms, *live));
            if let Some((time_ms, true, point)) = newest {
                let point =
                    if as_time { NewPoint::Float(time_ms as f64 / 1e3) } else { point.into() };
                track.set(step, Some(point), &self.budget)?;
            }
        }
        Ok(track)
    }

    pub(super) fn keep_unless_blank(&self, track: Track, tracks: &mut Vec<Track>) {
        if track.is_blank() { self.budget.release(track.bytes()) } else { tracks.push(track) }
    }

    /// Visits the series of a range vector, which a subquery first has to compute.
    pub(super) fn scan(
        &self,
        range: &Range,
        steps: Steps,
        visit: &mut dyn FnMut(&Series) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (inner, subquery) = match range {
            Range::Selector(selector) => {
                let frames = selector.timing.frames(steps)?;
                return self.source.scan(&Selection::new(&selector.matchers, frames, false), visit);
            }
            Range::Subquery(inner, subquery) => (inner, subquery),
        };
        let inner_steps = subquery.inner_steps(steps)?;
        if inner_steps.count() == 0 {
            return Ok(());
        }
        for track in self.vector(inner, inner_steps)? {
            self.budget.admit(inner_steps.count() * size_of::<Sample>())?;
            let bytes = track.bytes();
            let mut series = track.into_series(inner_steps);
            // A hint is about the sample before it, and steps repeat some samples and skip others.
            for (_, point) in
                series.histograms.iter_mut().filter(|(_, it)| !histogram::is_gauge(it))
            {
                point.set_reset_hint(ResetHint::Unknown);
            }
            visit(&series)?;
            self.budget.release(bytes);
        }
        Ok(())
    }

    /// A range vector as the answer to an instant query.
    pub(super) fn raw_samples(&self, range: &Range, steps: Steps) -> Result<Vec<Series>, Error> {
        let frames = range.timing().frames(steps)?;
        let mut all = Vec::new();
        self.scan(range, steps, &mut |series| {
            let samples = live(&series.samples, frames);
            let histograms = live(&series.histograms, frames);
            if !samples.is_empty() || !histograms.is_empty() {
                let bytes: usize = histograms.iter().map(|(_, h)| histogram::bytes(h)).sum();
                self.budget
                    .charge(bytes + size_of_val(&*samples) + series.labels.encoded().len())?;
                let (samples, histograms) = (samples.into_owned(), histograms.into_owned());
                all.push(Series { labels: series.labels.clone(), samples, histograms });
            }
            Ok(())
        })?;
        Ok(all)
    }
}
