//! What a query reads, and where from.

use std::collections::BTreeMap;

use model::{Labels, METRIC_NAME, MatchOp, Matcher, Rollup, Series};

use crate::Error;
use crate::steps::Frames;

/// The series that one selector needs, with their samples from `start_ms` to `end_ms`, both included.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    pub matchers: Vec<Matcher>,
    pub start_ms: i64,
    pub end_ms: i64,
    /// A hint that fewer samples will do.
    pub windows: Option<Windows>,
}

/// Only samples with `(end_ms - time_ms) % step_ms < width_ms` are looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Windows {
    pub step_ms: i64,
    pub width_ms: i64,
    /// Only the newest sample of each window is looked at, even if it is a stale marker.
    pub latest_only: bool,
}

impl Selection {
    pub(crate) fn new(matchers: &[Matcher], frames: Frames, latest_only: bool) -> Self {
        let (start_ms, end_ms) = frames.extent_ms();
        let single = frames.count <= 1 || frames.stride_ms == 0;
        let step_ms = if single { frames.width_ms } else { frames.stride_ms };
        let windows = (latest_only || frames.width_ms < step_ms).then_some(Windows {
            step_ms,
            width_ms: frames.width_ms.min(step_ms),
            latest_only,
        });
        Self { matchers: matchers.to_vec(), start_ms, end_ms, windows }
    }

    /// The metric, when the selector names exactly one.
    pub fn metric_name(&self) -> Option<&str> {
        metric_name(&self.matchers)
    }
}

pub(crate) fn metric_name(matchers: &[Matcher]) -> Option<&str> {
    let names =
        |matcher: &&Matcher| matcher.name() == METRIC_NAME && matcher.op() == MatchOp::Equal;
    matchers.iter().find(names).map(Matcher::value)
}

pub type VisitRollups<'a> = dyn FnMut(&Series, &[Rollup]) -> Result<(), Error> + 'a;

/// The evaluator keeps nothing of a series after the visit, so a source need not hold them all at once.
pub trait Source {
    /// Visits each matching series once. Samples beyond the selection do no harm.
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// The same, where every window begins and ends at a multiple of `alignment_ms`. In place of its samples, a series
    /// may then come with all of its rollups, in order, of a period that divides that.
    fn scan_rollups(
        &self,
        selection: &Selection,
        _alignment_ms: i64,
        visit: &mut VisitRollups<'_>,
    ) -> Result<(), Error> {
        self.scan(selection, &mut |series| visit(series, &[]))
    }
}

/// Series in memory.
#[derive(Debug, Clone, Default)]
pub struct SeriesSet {
    by_name: BTreeMap<String, BTreeMap<Labels, Series>>,
}

impl SeriesSet {
    /// Merges with the series of the same labels, if there is one. At one millisecond the new sample wins.
    pub fn insert(&mut self, series: Series) {
        let family = self.by_name.entry(series.labels.name().to_owned()).or_default();
        let Some(known) = family.get_mut(&series.labels) else {
            family.insert(series.labels.clone(), series);
            return;
        };
        merge(&mut known.samples, series.samples, |sample| sample.time_ms);
        merge(&mut known.histograms, series.histograms, |(time_ms, _)| *time_ms);
    }
}

fn merge<T>(known: &mut Vec<T>, mut new: Vec<T>, time_ms: impl Fn(&T) -> i64) {
    let Some(first_ms) = new.first().map(&time_ms) else { return };
    new.extend(known.drain(known.partition_point(|point| time_ms(point) < first_ms)..));
    new.sort_by_key(&time_ms);
    new.dedup_by_key(|point| time_ms(point));
    known.append(&mut new);
}

impl FromIterator<Series> for SeriesSet {
    fn from_iter<I: IntoIterator<Item = Series>>(all: I) -> Self {
        let mut set = Self::default();
        all.into_iter().for_each(|series| set.insert(series));
        set
    }
}

impl Source for SeriesSet {
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut scan_family = |family: &BTreeMap<Labels, Series>| {
            let matches =
                |series: &&Series| selection.matchers.iter().all(|m| m.matches(&series.labels));
            family.values().filter(matches).try_for_each(&mut *visit)
        };
        match selection.metric_name() {
            Some(name) => self.by_name.get(name).map_or(Ok(()), scan_family),
            None => self.by_name.values().try_for_each(&mut scan_family),
        }
    }
}
