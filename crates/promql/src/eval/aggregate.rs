//! Aggregation across series.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use model::{Labels, METRIC_NAME, is_stale};

use super::Evaluator;
use super::elementwise::nan_last;
use super::notes::Note;
use super::track::{ABSENT, NewPoint, Point, Track};
use crate::plan::{Aggregation, Grouping};
use crate::sum::{Sum, Variance, quantile};
use crate::{Error, Steps, format_float, histogram};

impl Grouping {
    pub(super) fn key(&self, labels: &Labels) -> Labels {
        let listed = |names: &[String], name: &str| names.iter().any(|listed| listed == name);
        match self {
            Self::Only(names) if names.is_empty() => Labels::default(),
            Self::Only(names) => labels.filter(|name| listed(names, name)),
            Self::Except(names) => {
                labels.filter(|name| name != METRIC_NAME && !listed(names, name))
            }
        }
    }
}

/// Groups keep the order of their first members.
pub fn group_by<T>(items: Vec<T>, key: impl Fn(&T) -> Labels) -> Vec<(Labels, Vec<T>)> {
    let mut places = HashMap::new();
    let mut groups: Vec<(Labels, Vec<T>)> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(item);
    }
    groups
}

impl Evaluator<'_> {
    pub(super) fn aggregate(
        &self,
        tracks: Vec<Track>,
        aggregation: &Aggregation,
        grouping: &Grouping,
        steps: Steps,
    ) -> Result<Vec<Track>, Error> {
        let parameters = self.parameters(aggregation, steps)?;
        if let Some(name) = floats_only(aggregation)
            && tracks.iter().any(Track::has_histograms)
        {
            self.notes.add(Note::IgnoredInAggregation, name);
        }
        let groups = group_by(tracks, |track| match aggregation {
            Aggregation::CountValues(label) => grouping.key(&track.labels).with(label, ""),
            _ => grouping.key(&track.labels),
        });
        let mut results = Vec::with_capacity(groups.len());
        for (labels, members) in groups {
            match aggregation {
                Aggregation::Top(_) => results.extend(self.best(members, &parameters, true)?),
                Aggregation::Bottom(_) => results.extend(self.best(members, &parameters, false)?),
                Aggregation::CountValues(label) => {
                    results.extend(self.count_values(&members, &labels, label, steps)?);
                }
                _ => {
                    let mut result = Track::blank(labels, steps.count(), &self.budget)?;
                    self.reduce(&members, aggregation, &parameters, &mut result)?;
                    self.budget.release(members.iter().map(Track::bytes).sum());
                    results.push(result);
                }
            }
        }
        Ok(results)
    }

    fn parameters(&self, aggregation: &Aggregation, steps: Steps) -> Result<Vec<f64>, Error> {
        match aggregation {
            Aggregation::Quantile(quantile) => {
                self.scalar(quantile, steps).inspect(|values| self.notes.check_quantiles(values))
            }
            Aggregation::Top(count) | Aggregation::Bottom(count) => {
                let counts = self.scalar(count, steps)?;
                match counts.iter().find(|count| count.is_nan() || **count >= i64::MAX as f64) {
                    None => Ok(counts),
                    Some(bad) => Err(Error::Execution(if bad.is_nan() {
                        "Parameter value is NaN".to_owned()
                    } else {
                        format!("Scalar value {} overflows int64", format_float(*bad))
                    })),
                }
            }
            _ => Ok(Vec::new()),
        }
    }

    fn reduce(
        &self,
        members: &[Track],
        aggregation: &Aggregation,
        parameters: &[f64],
        result: &mut Track,
    ) -> Result<(), Error> {
        let out = &mut result.floats;
        match aggregation {
            Aggregation::Sum | Aggregation::Avg => {
                let as_mean = matches!(aggregation, Aggregation::Avg);
                let finish = if as_mean { Sum::mean } else { Sum::total };
                self.fold(members, out, Sum::add, |sum| (!sum.is_empty()).then(|| finish(sum)))?;
                if members.iter().any(Track::has_histograms) {
                    self.total_histograms(members, as_mean, result)?;
                }
            }
            Aggregation::Min => self.extreme(members, out, f64::min)?,
            Aggregation::Max => self.extreme(members, out, f64::max)?,
            Aggregation::Stdvar => self.fold(members, out, Variance::add, Variance::value)?,
            Aggregation::Stddev => {
                self.fold(members, out, Variance::add, |variance| variance.value().map(f64::sqrt))?;
            }
            Aggregation::Quantile(_) => {
                // Several steps at a time, since each visit to a member misses the processor's cache.
                let mut columns: [Vec<f64>; 16] = Default::default();
                for first in (0..out.len()).step_by(columns.len()) {
                    self.budget.admit(members.len() * columns.len().min(out.len()) * 8)?;
                    for member in members {
                        let values = columns.iter_mut().zip(&member.floats[first..]);
                        values
                            .filter(|(_, value)| !is_stale(**value))
                            .for_each(|(column, value)| column.push(*value));
                    }
                    for (step, column) in (first..out.len()).zip(&mut columns) {
                        out[step] = quantile(parameters[step], column).unwrap_or(ABSENT);
                        column.clear();
                    }
                }
            }
            _ => {
                let counts = matches!(aggregation, Aggregation::Count);
                for member in members {
                    for (_, slot) in
                        out.iter_mut().enumerate().filter(|(step, _)| member.has(*step))
                    {
                        *slot = if counts && !is_stale(*slot) { *slot + 1.0 } else { 1.0 };
                    }
                }
            }
        }
        Ok(())
    }

    /// Keeps a state for each step, so that every member is read straight through.
    fn fold<S: Default + Clone>(
        &self,
        members: &[Track],
        out: &mut [f64],
        add: impl Fn(&mut S, f64),
        finish: impl Fn(&S) -> Option<f64>,
    ) -> Result<(), Error> {
        self.budget.admit(out.len() * size_of::<S>())?;
        let mut states = vec![S::default(); out.len()];
        for member in members {
            for (state, &value) in states.iter_mut().zip(&member.floats) {
                if !is_stale(value) {
                    add(state, value);
                }
            }
        }
        out.iter_mut()
            .zip(&states)
            .for_each(|(slot, state)| *slot = finish(state).unwrap_or(ABSENT));
        Ok(())
    }

    fn extreme(
        &self,
        members: &[Track],
        out: &mut [f64],
        pick: impl Fn(f64, f64) -> f64,
    ) -> Result<(), Error> {
        let add =
            |best: &mut Option<f64>, value| *best = Some(best.map_or(value, |b| pick(b, value)));
        self.fold(members, out, add, |best| *best)
    }

    fn total_histograms(
        &self,
        members: &[Track],
        as_mean: bool,
        result: &mut Track,
    ) -> Result<(), Error> {
        let metric = members.first().map_or("", |member| member.labels.name());
        for step in 0..result.floats.len() {
            let terms: Vec<_> =
                members.iter().filter_map(|m| Some((1.0, m.histogram(step)?))).collect();
            if terms.is_empty() {
                continue;
            }
            let total = if result.has(step) {
                self.notes.add(Note::MixedTypesInAggregation, "");
                None
            } else {
                let combined =
                    if as_mean { histogram::mean(&terms) } else { histogram::add(&terms) };
                self.notes.accept(combined, "aggregation", metric)
            };
            result.set(step, total.map(NewPoint::from), &self.budget)?;
        }
        Ok(())
    }

    /// `topk` and `bottomk`. Of equal values, the earlier series wins.
    fn best(
        &self,
        mut members: Vec<Track>,
        counts: &[f64],
        top: bool,
    ) -> Result<Vec<Track>, Error> {
        members.iter_mut().for_each(|member| member.histograms = Vec::new());
        let mut ranked: Vec<(usize, f64)> = Vec::new();
        for (step, &count) in counts.iter().enumerate() {
            self.budget.check_cancelled()?;
            ranked.clear();
            ranked.extend(
                members.iter().enumerate().filter_map(|(at, m)| Some((at, m.float(step)?))),
            );
            let count = count as usize;
            if count < ranked.len() {
                ranked.select_nth_unstable_by(count, |a, b| {
                    nan_last(a.1, b.1, top).then(a.0.cmp(&b.0))
                });
                ranked[count..].iter().for_each(|(at, _)| members[*at].clear(step));
            }
        }
        if counts.len() == 1 {
            members.sort_by(|a, b| nan_last(a.floats[0], b.floats[0], top));
        }
        Ok(members)
    }

    fn count_values(
        &self,
        members: &[Track],
        group: &Labels,
        label: &str,
        steps: Steps,
    ) -> Result<Vec<Track>, Error> {
        let mut by_value: BTreeMap<String, Track> = BTreeMap::new();
        for member in members {
            self.budget.check_cancelled()?;
            for step in 0..steps.count() {
                let text = match member.get(step) {
                    None => continue,
                    Some(Point::Float(value)) => format_float(value),
                    Some(Point::Histogram(histogram)) => histogram::describe(histogram),
                };
                if let Some(track) = by_value.get_mut(&text) {
                    track.floats[step] = track.float(step).unwrap_or_default() + 1.0;
                } else {
                    let mut track =
                        Track::blank(group.with(label, &text), steps.count(), &self.budget)?;
                    track.floats[step] = 1.0;
                    by_value.insert(text, track);
                }
            }
        }
        Ok(by_value.into_values().collect())
    }
}

/// The name of an aggregation that passes over histograms.
fn floats_only(aggregation: &Aggregation) -> Option<&'static str> {
    match aggregation {
        Aggregation::Min => Some("min"),
        Aggregation::Max => Some("max"),
        Aggregation::Stddev => Some("stddev"),
        Aggregation::Stdvar => Some("stdvar"),
        Aggregation::Quantile(_) => Some("quantile"),
        Aggregation::Top(_) => Some("topk"),
        Aggregation::Bottom(_) => Some("bottomk"),
        _ => None,
    }
}
