//! Binary operators. Series are matched once, by labels; the rules on uniqueness still hold step by step, since two
//! series with one key are fine as long as they never have a value together.

use foldhash::{HashMap, HashMapExt};
use model::{Labels, is_stale};

use super::Evaluator;
use super::notes::Note;
use super::track::{NewPoint, Point, Track, is_identity, merge_equal, without_names};
use crate::plan::{Binary, Grouping, Join, Operator};
use crate::{Error, Steps, histogram};

type ByKey<'a> = HashMap<Labels, Vec<&'a Track>>;

fn by_key<'a>(tracks: &'a [Track], on: &Grouping) -> ByKey<'a> {
    let mut groups = ByKey::with_capacity(tracks.len());
    for track in tracks {
        groups.entry(on.key(&track.labels)).or_default().push(track);
    }
    groups
}

/// The first two tracks that have a value at one of the steps that count.
fn clash<'a>(tracks: &[&'a Track], counts: impl Fn(usize) -> bool) -> Option<[&'a Track; 2]> {
    let [first, _, ..] = tracks else { return None };
    (0..first.floats.len()).find_map(|step| {
        let mut present = tracks.iter().copied().filter(|track| track.has(step));
        Some([present.next()?, present.next()?]).filter(|_| counts(step))
    })
}

impl Evaluator<'_> {
    pub(super) fn apply_binary(
        &self,
        mut left: Vec<Track>,
        right: Vec<Track>,
        binary: &Binary,
        steps: Steps,
    ) -> Result<Vec<Track>, Error> {
        match binary {
            Binary::And(on) => self.keep_where(left, &right, on, true, steps),
            Binary::Unless(on) => self.keep_where(left, &right, on, false, steps),
            Binary::Or(on) => {
                left.extend(self.keep_where(right, &left, on, false, steps)?);
                merge_equal(left, &self.budget, || Error::DuplicateLabels)
            }
            Binary::Join(join) if join.many_on_right => self.join(&right, &left, join),
            Binary::Join(join) => self.join(&left, &right, join),
        }
    }

    /// Keeps each value of `tracks` according to whether `others` has a match at its step.
    fn keep_where(
        &self,
        mut tracks: Vec<Track>,
        others: &[Track],
        on: &Grouping,
        matched: bool,
        steps: Steps,
    ) -> Result<Vec<Track>, Error> {
        let mut presence = HashMap::with_capacity(others.len());
        for (key, group) in by_key(others, on) {
            self.budget.charge(steps.count())?;
            let present = (0..steps.count()).map(|step| group.iter().any(|other| other.has(step)));
            presence.insert(key, present.collect::<Vec<bool>>());
        }
        for track in &mut tracks {
            let present = presence.get(&on.key(&track.labels));
            for step in 0..steps.count() {
                if present.is_some_and(|present| present[step]) != matched {
                    track.clear(step);
                }
            }
        }
        Ok(tracks)
    }

    pub(super) fn with_scalar(
        &self,
        mut tracks: Vec<Track>,
        operator: Operator,
        scalars: &[f64],
        scalar_first: bool,
        as_bool: bool,
    ) -> Result<Vec<Track>, Error> {
        let filters = operator.compares() && !as_bool;
        for track in &mut tracks {
            self.budget.check_cancelled()?;
            for (step, &scalar) in scalars.iter().enumerate() {
                let Some(own) = track.get(step) else { continue };
                let scalar = Point::Float(scalar);
                let (left, right) = if scalar_first { (scalar, own) } else { (own, scalar) };
                let result = self.operate(operator, left, right, filters.then_some(own));
                track.set(step, result, &self.budget)?;
            }
        }
        if filters { Ok(tracks) } else { without_names(tracks, &self.budget) }
    }

    /// A comparison that filters gives `kept` or nothing.
    #[inline]
    fn operate(
        &self,
        operator: Operator,
        left: Point,
        right: Point,
        kept: Option<Point>,
    ) -> Option<NewPoint> {
        let result = match (left, right) {
            (Point::Float(left), Point::Float(right)) => {
                NewPoint::Float(operator.apply(left, right))
            }
            _ => self.operate_on_histograms(operator, left, right)?,
        };
        match (kept, result) {
            (None, result) => Some(result),
            (Some(kept), NewPoint::Float(1.0)) => Some(kept.into()),
            (Some(_), _) => None,
        }
    }

    fn operate_on_histograms(
        &self,
        operator: Operator,
        left: Point,
        right: Point,
    ) -> Option<NewPoint> {
        use Point::{Float, Histogram};
        let histogram = match (left, operator, right) {
            (Histogram(h), Operator::Multiply, Float(f))
            | (Float(f), Operator::Multiply, Histogram(h)) => histogram::multiply(h, f),
            (Histogram(h), Operator::Divide, Float(f)) => histogram::divide(h, f),
            (Histogram(a), Operator::Add, Histogram(b)) => {
                self.notes.accept(histogram::add(&[(1.0, a), (1.0, b)]), "addition", "")?
            }
            (Histogram(a), Operator::Subtract, Histogram(b)) => {
                self.notes.accept(histogram::add(&[(1.0, a), (-1.0, b)]), "subtraction", "")?
            }
            (Histogram(a), Operator::Equal | Operator::NotEqual, Histogram(b)) => {
                let holds = histogram::equal(a, b) == (operator == Operator::Equal);
                return Some(NewPoint::Float(holds.into()));
            }
            _ => {
                let [left, right] = [left, right]
                    .map(|point| if let Float(_) = point { "float" } else { "histogram" });
                let subject = format!("\"{operator}\": {left} {operator} {right}");
                self.notes.add(Note::IncompatibleTypes, &subject);
                return None;
            }
        };
        Some(histogram.into())
    }

    fn join(&self, many: &[Track], one: &[Track], join: &Join) -> Result<Vec<Track>, Error> {
        let Some(first) = many.first() else { return Ok(Vec::new()) };
        let partners = by_key(one, &join.on);
        let occupied: Vec<bool> =
            (0..first.floats.len()).map(|step| many.iter().any(|track| track.has(step))).collect();
        for (key, group) in &partners {
            if let Some([a, b]) = clash(group, |step| occupied[step]) {
                let side = if join.many_on_right { "left" } else { "right" };
                return Err(Error::Execution(format!(
                    "found duplicate series for the match group {key} on the {side} hand-side of the operation: [{}, {}];many-to-many matching not allowed: matching labels must be unique on one side",
                    a.labels, b.labels
                )));
            }
        }
        let mut results = Vec::with_capacity(many.len());
        let mut claimants = ByKey::new();
        for track in many {
            let key = join.on.key(&track.labels);
            let Some(group) = partners.get(&key) else { continue };
            for partner in group {
                self.keep_unless_blank(self.join_pair(track, partner, join)?, &mut results);
            }
            if join.copied.is_none() {
                claimants.entry(key).or_default().push(track);
            }
        }
        for (key, group) in &claimants {
            if clash(group, |step| partners[key].iter().any(|partner| partner.has(step))).is_some()
            {
                return Err(Error::Execution(
                    "multiple matches for labels: many-to-one matching must be explicit (group_left/group_right)"
                        .to_owned(),
                ));
            }
        }
        merge_equal(results, &self.budget, || {
            Error::Execution(
                "multiple matches for labels: grouping labels must ensure unique matches"
                    .to_owned(),
            )
        })
    }

    fn join_pair(&self, many: &Track, one: &Track, join: &Join) -> Result<Track, Error> {
        let filters = join.operator.compares() && !join.as_bool;
        let mut labels = many.labels.filter(|name| {
            let matched_on = match &join.on {
                Grouping::Only(names) => names.iter().any(|listed| listed == name),
                Grouping::Except(names) => names.iter().all(|listed| listed != name),
            };
            (filters || !is_identity(name)) && (matched_on || join.copied.is_some())
        });
        for name in join.copied.iter().flatten() {
            labels = labels.with(name, one.labels.get(name).unwrap_or_default());
        }
        let mut result = Track::blank(labels, many.floats.len(), &self.budget)?;
        let (left, right) = if join.many_on_right { (one, many) } else { (many, one) };
        if !filters && left.histograms.is_empty() && right.histograms.is_empty() {
            let both = result.floats.iter_mut().zip(left.floats.iter().zip(&right.floats));
            for (slot, (left, right)) in both.filter(|(_, (a, b))| !is_stale(**a) && !is_stale(**b))
            {
                *slot = join.operator.apply(*left, *right);
            }
            return Ok(result);
        }
        for step in 0..many.floats.len() {
            if let (Some(left), Some(right)) = (left.get(step), right.get(step)) {
                let point = self.operate(join.operator, left, right, filters.then_some(left));
                result.set(step, point, &self.budget)?;
            }
        }
        Ok(result)
    }
}
