//! Evaluates a plan one operation at a time, each over all the steps.

mod aggregate;
mod binary;
mod buckets;
mod elementwise;
mod notes;
mod over_time;
mod rate;
mod rollups;
mod select;
mod track;

use model::Labels;

use self::notes::Notes;
use self::track::{Budget, Track};
use crate::plan::{Binary, Root, Scalar, Unary, Vector};
use crate::{Error, EvalLimits, Outcome, Source, Steps, Value};

struct Evaluator<'a> {
    source: &'a dyn Source,
    budget: Budget<'a>,
    notes: Notes,
}

pub(crate) fn evaluate(
    root: &Root,
    steps: Steps,
    source: &dyn Source,
    limits: &EvalLimits,
) -> Result<Outcome, Error> {
    let evaluator = Evaluator { source, budget: Budget::new(*limits), notes: Notes::default() };
    let mut value = match (root, steps.is_instant()) {
        (Root::Text(text), true) => Value::Text(text.clone()),
        (Root::Scalar(scalar), true) => Value::Scalar(evaluator.scalar(scalar, steps)?[0]),
        (Root::Range(range), true) => Value::Matrix(evaluator.raw_samples(range, steps)?),
        (Root::Vector(vector), true) => {
            Value::Vector(evaluator.finish(evaluator.vector(vector, steps)?, steps)?)
        }
        (Root::Vector(vector), false) => {
            Value::Matrix(evaluator.finish(evaluator.vector(vector, steps)?, steps)?)
        }
        (Root::Scalar(scalar), false) => {
            Value::Matrix(evaluator.finish(evaluator.unlabelled(scalar, steps)?, steps)?)
        }
        (Root::Text(_) | Root::Range(_), false) => {
            return Err(Error::invalid(
                "invalid expression type for a range query: it must be a scalar or an instant vector",
            ));
        }
    };
    if let Value::Matrix(series) = &mut value {
        series.sort_by(|a, b| a.labels.cmp(&b.labels));
    }
    let (warnings, infos) = evaluator.notes.into_warnings_and_infos();
    Ok(Outcome { value, warnings, infos })
}

// The functions that recurse are kept small, since a query may be hundreds of operators deep.
impl Evaluator<'_> {
    /// No track of the result is blank, and no two have the same labels.
    fn vector(&self, vector: &Vector, steps: Steps) -> Result<Vec<Track>, Error> {
        let held = self.budget.held.get();
        let tracks = match vector {
            Vector::Latest(selector) => self.latest(selector, steps, false),
            Vector::LatestTime(selector) => self.latest(selector, steps, true),
            Vector::FromScalar(scalar) => self.unlabelled(scalar, steps),
            Vector::OverTime(function, range, parameter) => {
                self.over_time(*function, range, parameter.as_ref(), steps)
            }
            Vector::Unary(input, unary) => self.unary(input, unary, steps),
            Vector::Binary(left, right, binary) => self.binary(left, right, binary, steps),
        };
        self.settle(held, tracks)
    }

    /// Of all that an operation took, only its result is still held.
    fn settle(&self, held: usize, tracks: Result<Vec<Track>, Error>) -> Result<Vec<Track>, Error> {
        let mut tracks = tracks?;
        tracks.retain(|track| !track.is_blank());
        self.budget.held.set(held);
        self.budget.charge(tracks.iter().map(Track::bytes).sum())?;
        Ok(tracks)
    }

    fn unary(&self, input: &Vector, unary: &Unary, steps: Steps) -> Result<Vec<Track>, Error> {
        self.apply_unary(self.vector(input, steps)?, unary, steps)
    }

    fn binary(
        &self,
        left: &Vector,
        right: &Vector,
        binary: &Binary,
        steps: Steps,
    ) -> Result<Vec<Track>, Error> {
        self.apply_binary(self.vector(left, steps)?, self.vector(right, steps)?, binary, steps)
    }

    /// One value for each step.
    fn scalar(&self, scalar: &Scalar, steps: Steps) -> Result<Vec<f64>, Error> {
        match scalar {
            Scalar::Number(number) => self.budget.filled(*number, steps.count()),
            Scalar::Time => self.times(steps),
            Scalar::OnlyElement(vector) => self.only_element(vector, steps),
            Scalar::Binary(operator, left, right) => {
                let (mut left, right) = (self.scalar(left, steps)?, self.scalar(right, steps)?);
                self.budget.release(8 * right.len());
                left.iter_mut().zip(right).for_each(|(a, b)| *a = operator.apply(*a, b));
                Ok(left)
            }
        }
    }

    fn times(&self, steps: Steps) -> Result<Vec<f64>, Error> {
        self.budget.charge(steps.count().saturating_mul(8))?;
        Ok(steps.times_ms().map(|time_ms| time_ms as f64 / 1e3).collect())
    }

    fn only_element(&self, vector: &Vector, steps: Steps) -> Result<Vec<f64>, Error> {
        let mut values = self.budget.filled(f64::NAN, steps.count())?;
        let tracks = self.vector(vector, steps)?;
        for (step, value) in values.iter_mut().enumerate() {
            let mut floats = tracks.iter().filter_map(|track| track.float(step));
            if let (Some(only), None) = (floats.next(), floats.next()) {
                *value = only;
            }
        }
        self.budget.release(tracks.iter().map(Track::bytes).sum());
        Ok(values)
    }

    fn unlabelled(&self, scalar: &Scalar, steps: Steps) -> Result<Vec<Track>, Error> {
        let floats = self.scalar(scalar, steps)?;
        Ok(vec![Track { labels: Labels::default(), floats, histograms: Vec::new() }])
    }

    fn finish(&self, tracks: Vec<Track>, steps: Steps) -> Result<Vec<model::Series>, Error> {
        // A sample carries its time, which a track does not.
        self.budget.charge(tracks.len() * steps.count() * 8)?;
        Ok(tracks.into_iter().map(|track| track.into_series(steps)).collect())
    }
}
