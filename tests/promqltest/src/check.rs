//! Compares an answer with what a case expects.

use anyhow::{Context, Result, bail, ensure};
use model::Series;
use model::wire::Histogram;
use model::wire::histogram::ResetHint;
use promql::histogram::buckets;
use promql::{Error, Outcome, Value};

use crate::script::{Annotations, Eval};
use crate::series::Item;

/// The suite's own relative tolerance.
const TOLERANCE: f64 = 1e-6;

pub fn check(eval: &Eval, answer: &Result<Outcome, Error>) -> Result<()> {
    let outcome = match answer {
        Ok(outcome) => outcome,
        Err(error) if eval.failure.patterns.is_empty() => bail!("{error}"),
        Err(error) => return check_annotations("error", &eval.failure, &[error.to_string()]),
    };
    check_annotations("error", &eval.failure, &[])?;
    check_value(eval, &outcome.value)?;
    check_annotations("warning", &eval.warnings, &outcome.warnings)?;
    check_annotations("info", &eval.infos, &outcome.infos)
}

fn check_annotations(kind: &str, expected: &Annotations, found: &[String]) -> Result<()> {
    for pattern in &expected.patterns {
        let matched = found.iter().any(|annotation| pattern.is_match(annotation));
        ensure!(matched, "expected {kind} /{pattern}/, found {found:?}");
    }
    if expected.forbidden || !expected.patterns.is_empty() {
        for annotation in found {
            let matched = expected.patterns.iter().any(|pattern| pattern.is_match(annotation));
            ensure!(matched, "unexpected {kind} {annotation:?}");
        }
    }
    Ok(())
}

pub fn check_value(eval: &Eval, value: &Value) -> Result<()> {
    let found = match value {
        Value::Text(text) => {
            ensure!(eval.text.as_ref() == Some(text), "expected {:?}, found {text:?}", eval.text);
            return Ok(());
        }
        Value::Scalar(value) => {
            let expected = match eval.series.as_slice() {
                [(labels, items)] if labels.is_empty() => match items.as_slice() {
                    [Item::Float(expected)] => Some(*expected),
                    _ => None,
                },
                _ => eval.scalar,
            };
            ensure!(
                expected.is_some_and(|e| close(e, *value)),
                "expected {expected:?}, found {value}"
            );
            return Ok(());
        }
        Value::Vector(found) | Value::Matrix(found) => found,
    };
    ensure!(eval.text.is_none(), "expected a string, found {found:?}");
    let scalar = eval.scalar.map(|value| (model::Labels::default(), vec![Item::Float(value)]));
    let expected: Vec<_> = eval.series.iter().chain(&scalar).collect();
    for (place, (labels, items)) in expected.iter().enumerate() {
        let found_at = found.iter().position(|series| series.labels == *labels);
        let found_at = found_at.with_context(|| format!("{labels} is missing from {found:?}"))?;
        ensure!(!eval.ordered || found_at == place, "{labels} is at {found_at}, not at {place}");
        check_points(eval, items, &found[found_at]).with_context(|| labels.to_string())?;
    }
    ensure!(found.len() == expected.len(), "expected {} series, found {found:?}", expected.len());
    Ok(())
}

fn check_points(eval: &Eval, items: &[Item], series: &Series) -> Result<()> {
    let (mut floats, mut histograms) = (series.samples.iter(), series.histograms.iter());
    for (index, item) in (0..).zip(items) {
        let time_ms = eval.first_ms + index * eval.step_ms;
        match item {
            Item::Missing => {}
            Item::Float(expected) => {
                let found = floats.next();
                let same = found.is_some_and(|f| f.time_ms == time_ms && close(*expected, f.value));
                ensure!(same, "expected {expected} at {time_ms} ms, found {found:?}");
            }
            Item::Histogram(expected, hinted) => {
                let found = histograms.next();
                let same = found.is_some_and(|f| f.0 == time_ms && alike(expected, &f.1, *hinted));
                ensure!(same, "expected {expected:?} at {time_ms} ms, found {found:?}");
            }
        }
    }
    ensure!(floats.len() + histograms.len() == 0, "unexpected points in {series:?}");
    Ok(())
}

fn close(a: f64, b: f64) -> bool {
    let size = (a.abs() + b.abs()).clamp(f64::MIN_POSITIVE, f64::MAX);
    a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() / size < TOLERANCE
}

/// Of a reset hint, only "gauge" is compared. The others describe chunks of Prometheus's own storage.
fn alike(a: &Histogram, b: &Histogram, hinted: bool) -> bool {
    let is_gauge = |histogram: &Histogram| histogram.reset_hint() == ResetHint::Gauge;
    (a.schema, a.zero_threshold, &a.custom_bounds) == (b.schema, b.zero_threshold, &b.custom_bounds)
        && (!hinted || is_gauge(a) == is_gauge(b))
        && close(a.count, b.count)
        && close(a.sum, b.sum)
        && buckets(a).count() == buckets(b).count()
        && buckets(a).zip(buckets(b)).all(|(a, b)| a.upper == b.upper && close(a.count, b.count))
}
