//! The history of one series, as the samples at which it changed and those just before.

use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use serde::{Deserialize, Serialize};

use crate::metric::Metric;

const MAX_POINTS: usize = 128;
const MAX_TRACKS: usize = 1024;
/// The longest window of any rule, and the calm that ends it.
const RISES_KEPT_MS: i64 = 40 * DAY_MS;

/// Of a condition that comes straight from the agent. kube-state-metrics repeats it under 0.
pub const AGENT_SOURCE: u32 = 1;

/// A time and a value.
pub type Point = (i64, f64);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Track {
    pub metric: Metric,
    /// Tells apart the jobs, MIG instances and fields that report one thing. They are never added up.
    source: u32,
    /// A port, a condition, a taint or an Xid.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    points: Vec<Point>,
    /// A counter's growth before `points`, by hour.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    old_rises: Vec<Point>,
    /// The least time between two samples.
    step_ms: i64,
    /// Where late samples fell among normal ones that were already thinned out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    patched_ms: Option<(i64, i64)>,
}

/// A stretch of abnormal samples.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub first_ms: i64,
    pub last_ms: i64,
    /// The first normal sample after it.
    pub ended_ms: Option<i64>,
    pub value: f64,
    /// A normal sample came before it.
    pub is_change: bool,
}

impl Span {
    pub fn at(time_ms: i64) -> Self {
        Self { first_ms: time_ms, last_ms: time_ms, ended_ms: None, value: 0.0, is_change: true }
    }

    pub fn length_ms(&self) -> i64 {
        self.last_ms - self.first_ms
    }
}

impl Track {
    pub fn is_from_agent(&self) -> bool {
        self.metric == Metric::Condition && self.source == AGENT_SOURCE
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// `None` once a counter's start has been thinned out.
    pub fn first(&self) -> Option<Point> {
        self.points.first().copied().filter(|_| self.old_rises.is_empty())
    }

    pub fn last(&self) -> Point {
        self.points.last().copied().unwrap_or_default()
    }

    /// Returns whether the sample may change a verdict.
    pub fn insert(&mut self, (time_ms, value): Point) -> bool {
        let counter = self.metric.is_counter();
        let at = self.points.partition_point(|point| point.0 < time_ms);
        if at == 0 && !self.old_rises.is_empty() {
            return false;
        }
        match self.points.get_mut(at) {
            Some(point) if point.0 == time_ms && point.1 >= value => return false,
            Some(point) if point.0 == time_ms => point.1 = value,
            _ => self.points.insert(at, (time_ms, value)),
        }
        let (before, after) =
            (at.checked_sub(1).map(|at| self.points[at]), self.points.get(at + 1).copied());
        let steps = before.into_iter().chain(after).map(|point| (point.0 - time_ms).abs());
        self.step_ms = steps.fold(self.step_ms, i64::min);
        if let Some((until_ms, _)) = after.filter(|after| after.1 == 0.0 && value != 0.0) {
            let (from_ms, to_ms) = self.patched_ms.unwrap_or((time_ms, until_ms));
            self.patched_ms = Some((from_ms.min(time_ms), to_ms.max(until_ms)));
        }
        // An abnormal gauge keeps its samples, so that a late normal one can split it.
        let may_thin = value == 0.0 || counter || self.metric.is_level();
        let repeats = at > 0 && self.points[at - 1].1 == value;
        // A narrow or slow link is a fault only once it has lasted, so its repeats matter.
        let falls_short = matches!(self.metric, Metric::PcieWidth | Metric::PortRate)
            && value > 0.0
            && self.points[..at].iter().any(|point| point.1 > value);
        let is_news = !may_thin || !repeats || falls_short || at + 1 < self.points.len();
        if may_thin {
            for middle in (at.max(2) - 1..=at + 1).rev() {
                if self.is_flat_at(middle) && self.points[middle].1 == value {
                    self.points.remove(middle);
                }
            }
        }
        is_news
    }

    fn is_flat_at(&self, middle: usize) -> bool {
        let three = self.points.get(middle - 1..middle + 2);
        three.is_some_and(|three| three[0].1 == three[1].1 && three[1].1 == three[2].1)
    }

    /// Coarsens the older half once there are too many points.
    pub fn compact(&mut self) {
        if self.points.len() <= MAX_POINTS {
            return;
        }
        let old = self.points.len() - MAX_POINTS / 2;
        if self.metric.is_counter() {
            for (time_ms, amount) in rises(&self.points[..=old]) {
                match self.old_rises.last_mut() {
                    Some(hour) if time_ms - hour.0 < HOUR_MS => hour.1 += amount,
                    _ => self.old_rises.push((time_ms, amount)),
                }
            }
            self.points.drain(..old);
            let horizon = self.points[0].0 - RISES_KEPT_MS;
            self.old_rises.retain(|rise| rise.0 >= horizon);
            return;
        }
        // Keep the ends of each span, and let blips go before anything that a rule has seen.
        let points = std::mem::take(&mut self.points);
        for run in points[..old].chunk_by(|a, b| (a.1 == 0.0) == (b.1 == 0.0)) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let is_blip = first.1 != 0.0 && last.0 - first.0 < MINUTE_MS;
            if !(is_blip && self.metric.needs_to_last() && last.0 != points[old - 1].0) {
                self.points.extend([first, last]);
            }
        }
        self.points.dedup();
        self.points.drain(..self.points.len().saturating_sub(MAX_POINTS * 3 / 8));
        self.points.extend(&points[old..]);
    }

    /// When a counter grew, and by how much. Its first sample is history.
    pub fn rises(&self) -> Vec<Point> {
        self.old_rises.iter().copied().chain(rises(&self.points)).collect()
    }

    /// The times of the samples before and after the value went back to zero.
    pub fn resets(&self) -> impl Iterator<Item = (i64, i64)> {
        self.points
            .windows(2)
            .filter(|pair| pair[0].1 > 0.0 && pair[1].1 == 0.0)
            .map(|pair| (pair[0].0, pair[1].0))
    }

    pub fn ever_set(&self) -> bool {
        self.points.iter().any(|point| point.1 > 0.0)
    }

    pub fn spans(&self, abnormal: impl Fn(f64) -> bool) -> Vec<Span> {
        self.spans_with_unknowns(|value| Some(abnormal(value)))
    }

    /// A sample that is neither abnormal nor normal starts nothing and ends nothing.
    pub fn spans_with_unknowns(&self, mut abnormal: impl FnMut(f64) -> Option<bool>) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        let mut is_change = false;
        for &(time_ms, value) in &self.points {
            match (abnormal(value), spans.last_mut().filter(|span| span.ended_ms.is_none())) {
                (Some(true), Some(span)) => span.last_ms = time_ms,
                (Some(true), None) => {
                    let (first_ms, last_ms) = (time_ms, time_ms);
                    spans.push(Span { first_ms, last_ms, ended_ms: None, value, is_change });
                }
                (Some(false), Some(span)) => {
                    let is_patched = self
                        .patched_ms
                        .is_some_and(|(from, to)| (from..to).contains(&span.last_ms));
                    let next_ms =
                        if is_patched { time_ms.min(span.last_ms + self.step_ms) } else { time_ms };
                    (span.ended_ms, is_change) = (Some(next_ms), true);
                }
                (Some(false), None) => is_change = true,
                (None, _) => {}
            }
        }
        spans
    }

    /// Where the value is below its earlier best, and not zero.
    pub fn shortfalls(&self) -> Vec<Span> {
        let mut best = 0.0_f64;
        self.spans_with_unknowns(|value| {
            best = best.max(value);
            (value > 0.0).then_some(value < best)
        })
    }
}

/// A fall to half or less is a reset, after which all of the new value is growth. A smaller fall is a correction.
fn rises(points: &[Point]) -> impl Iterator<Item = Point> {
    points.windows(2).filter_map(|pair| {
        let (before, (time_ms, now)) = (pair[0].1, pair[1]);
        let amount = if now <= before / 2.0 { now } else { now - before };
        (amount > 0.0).then_some((time_ms, amount))
    })
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tracks(Vec<Track>);

impl Tracks {
    /// `None` once there are too many.
    pub fn entry(&mut self, metric: Metric, source: u32, detail: &str) -> Option<&mut Track> {
        let is_it = |track: &Track| {
            track.metric == metric && track.source == source && track.detail == detail
        };
        let at = self.0.iter().position(is_it).unwrap_or(self.0.len());
        if at == self.0.len() && at < MAX_TRACKS {
            let (points, old_rises, patched_ms) = Default::default();
            let (detail, step_ms) = (detail.to_owned(), DAY_MS);
            self.0.push(Track { metric, source, detail, points, old_rises, step_ms, patched_ms });
        }
        self.0.get_mut(at)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Track> {
        self.0.iter()
    }

    pub fn of(&self, metric: Metric) -> impl Iterator<Item = &Track> {
        self.0.iter().filter(move |track| track.metric == metric)
    }

    pub fn of_mut(&mut self, metric: Metric) -> impl Iterator<Item = &mut Track> {
        self.0.iter_mut().filter(move |track| track.metric == metric)
    }

    pub fn compact(&mut self) {
        self.0.iter_mut().for_each(Track::compact);
    }

    pub fn absorb(&mut self, other: Self) {
        for track in other.0 {
            let Some(own) = self.entry(track.metric, track.source, &track.detail) else { continue };
            for point in track.points {
                own.insert(point);
            }
        }
    }
}
