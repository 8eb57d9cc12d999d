//! One series of an intermediate result, and the memory that such results may take.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashMapExt};
use model::memory::Reservation;
use model::wire::Histogram;
use model::{Labels, METRIC_NAME, STALE_MARKER, Sample, Series, is_stale};

use crate::{Error, EvalLimits, Steps, histogram};

/// Marks a step without a float. No input can be mistaken for it: stale markers are never values, and arithmetic
/// never gives this signalling NaN.
pub const ABSENT: f64 = STALE_MARKER;

pub struct Budget<'a> {
    limits: EvalLimits<'a>,
    pub held: Cell<usize>,
    /// The most that has been held.
    reserved: Option<RefCell<Reservation>>,
}

impl<'a> Budget<'a> {
    pub fn new(limits: EvalLimits<'a>) -> Self {
        Self {
            limits,
            held: Cell::new(0),
            reserved: limits.memory.map(|memory| memory.reservation().into()),
        }
    }

    #[inline]
    pub fn check_cancelled(&self) -> Result<(), Error> {
        if self.limits.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Whether that much more would fit.
    pub fn admit(&self, bytes: usize) -> Result<(), Error> {
        if self.held.get().saturating_add(bytes) > self.limits.max_bytes {
            return Err(Error::Memory { limit: self.limits.max_bytes });
        }
        if let Some(reserved) = &self.reserved {
            reserved.borrow_mut().grow_to(self.held.get() + bytes)?;
        }
        self.check_cancelled()
    }

    pub fn charge(&self, bytes: usize) -> Result<(), Error> {
        self.admit(bytes)?;
        self.held.set(self.held.get() + bytes);
        Ok(())
    }

    pub fn release(&self, bytes: usize) {
        self.held.set(self.held.get().saturating_sub(bytes));
    }

    pub fn filled<T: Clone>(&self, value: T, count: usize) -> Result<Vec<T>, Error> {
        self.charge(count.saturating_mul(size_of::<T>()))?;
        Ok(vec![value; count])
    }
}

#[derive(Clone, Copy)]
pub enum Point<'a> {
    Float(f64),
    Histogram(&'a Histogram),
}

pub enum NewPoint {
    Float(f64),
    Histogram(Box<Histogram>),
}

impl From<Point<'_>> for NewPoint {
    fn from(point: Point) -> Self {
        match point {
            Point::Float(value) => Self::Float(value),
            Point::Histogram(histogram) => histogram.clone().into(),
        }
    }
}

impl From<Histogram> for NewPoint {
    fn from(histogram: Histogram) -> Self {
        Self::Histogram(Box::new(histogram))
    }
}

/// A value or none for every step. Labels are then worked on once a series, and not once a step.
pub struct Track {
    pub labels: Labels,
    pub floats: Vec<f64>,
    /// Empty until the first histogram is set.
    pub histograms: Vec<Option<Box<Histogram>>>,
}

impl Track {
    pub fn blank(labels: Labels, steps: usize, budget: &Budget) -> Result<Self, Error> {
        budget.charge(size_of::<Self>() + labels.encoded().len())?;
        Ok(Self { labels, floats: budget.filled(ABSENT, steps)?, histograms: Vec::new() })
    }

    pub fn bytes(&self) -> usize {
        let histograms: usize = self.histograms.iter().flatten().map(|h| histogram::bytes(h)).sum();
        let slots = 8 * (self.floats.len() + self.histograms.len());
        size_of::<Self>() + self.labels.encoded().len() + slots + histograms
    }

    #[inline]
    pub fn float(&self, step: usize) -> Option<f64> {
        Some(self.floats[step]).filter(|value| !is_stale(*value))
    }

    #[inline]
    pub fn histogram(&self, step: usize) -> Option<&Histogram> {
        self.histograms.get(step)?.as_deref()
    }

    #[inline]
    pub fn get(&self, step: usize) -> Option<Point<'_>> {
        self.float(step).map(Point::Float).or_else(|| self.histogram(step).map(Point::Histogram))
    }

    #[inline]
    pub fn has(&self, step: usize) -> bool {
        self.get(step).is_some()
    }

    pub fn has_histograms(&self) -> bool {
        self.histograms.iter().any(Option::is_some)
    }

    pub fn is_blank(&self) -> bool {
        self.floats.iter().all(|value| is_stale(*value)) && !self.has_histograms()
    }

    #[inline]
    pub fn clear(&mut self, step: usize) {
        self.floats[step] = ABSENT;
        if let Some(slot) = self.histograms.get_mut(step) {
            *slot = None;
        }
    }

    #[inline]
    pub fn set(
        &mut self,
        step: usize,
        point: Option<NewPoint>,
        budget: &Budget,
    ) -> Result<(), Error> {
        self.clear(step);
        match point {
            None => {}
            Some(NewPoint::Float(value)) => self.floats[step] = value,
            Some(NewPoint::Histogram(histogram)) => {
                if self.histograms.is_empty() {
                    self.histograms = budget.filled(None, self.floats.len())?;
                }
                budget.charge(histogram::bytes(&histogram))?;
                self.histograms[step] = Some(histogram);
            }
        }
        Ok(())
    }

    pub fn into_series(self, steps: Steps) -> Series {
        let mut samples = Vec::with_capacity(self.floats.iter().filter(|v| !is_stale(**v)).count());
        let floats = steps.times_ms().zip(self.floats).filter(|(_, value)| !is_stale(*value));
        samples.extend(floats.map(|(time_ms, value)| Sample { time_ms, value }));
        let histograms = steps.times_ms().zip(self.histograms);
        let histograms = histograms.filter_map(|(time_ms, slot)| Some((time_ms, *slot?))).collect();
        Series { labels: self.labels, samples, histograms }
    }
}

/// The labels that say what a value is, and so go when it is changed into something else.
pub fn is_identity(name: &str) -> bool {
    matches!(name, METRIC_NAME | "__type__" | "__unit__")
}

pub fn without_names(mut tracks: Vec<Track>, budget: &Budget) -> Result<Vec<Track>, Error> {
    tracks.retain(|track| !track.is_blank());
    // Series that lose the same labels stay distinct, which saves hashing them.
    fn identity(track: &Track) -> impl Iterator<Item = (&str, &str)> {
        let early = track.labels.iter().take_while(|(name, _)| *name < "_`");
        early.filter(|(name, _)| is_identity(name))
    }
    let distinct = tracks.windows(2).all(|pair| identity(&pair[0]).eq(identity(&pair[1])));
    for track in &mut tracks {
        if identity(track).next().is_some() {
            track.labels = track.labels.filter(|name| !is_identity(name));
        }
    }
    if distinct { Ok(tracks) } else { merge_equal(tracks, budget, || Error::DuplicateLabels) }
}

/// Joins tracks with the same labels. It is an error for two to have a value at the same step.
pub fn merge_equal(
    tracks: Vec<Track>,
    budget: &Budget,
    clash: fn() -> Error,
) -> Result<Vec<Track>, Error> {
    let mut places = HashMap::with_capacity(tracks.len());
    let mut merged: Vec<Track> = Vec::with_capacity(tracks.len());
    for track in tracks.into_iter().filter(|track| !track.is_blank()) {
        match places.entry(track.labels.clone()) {
            Entry::Vacant(place) => {
                place.insert(merged.len());
                merged.push(track);
            }
            Entry::Occupied(place) => {
                let first = &mut merged[*place.get()];
                for step in (0..track.floats.len()).filter(|step| track.has(*step)) {
                    if first.has(step) {
                        return Err(clash());
                    }
                    first.set(step, track.get(step).map(NewPoint::from), budget)?;
                }
            }
        }
    }
    Ok(merged)
}
