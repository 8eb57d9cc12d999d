//! What Prometheus's own test files leave out. Those run in `tests/promqltest`.

mod guards;
mod selections;

use model::{Labels, Sample, Series};

use crate::{Error, EvalLimits, Query, SeriesSet, Steps, Value};

fn series(selector: &str, samples: impl IntoIterator<Item = (i64, f64)>) -> Series {
    let matchers = crate::parse_selector(selector).unwrap();
    Series {
        labels: Labels::new(matchers.iter().map(|matcher| (matcher.name(), matcher.value()))),
        samples: samples.into_iter().map(|(time_ms, value)| Sample { time_ms, value }).collect(),
        histograms: Vec::new(),
    }
}

/// Over one series, `up{job="a"}`, which is 1 at time 0.
fn instant(text: &str) -> Result<Value, Error> {
    let data = SeriesSet::from_iter([series(r#"up{job="a"}"#, [(0, 1.0)])]);
    let limits = EvalLimits { max_bytes: 1 << 20, ..EvalLimits::default() };
    Ok(Query::parse(text)?.evaluate(Steps::instant(0), &data, &limits)?.value)
}

#[test]
fn a_subquery_that_repeats_a_histogram_with_a_reset_hint_counts_one_reset() {
    use model::wire::Histogram;
    use model::wire::histogram::ResetHint;

    let counts = (0..10).map(|minute| (minute * 60_000, (minute % 6 * 3 + 1) as f64));
    let histogram = |(time_ms, count): (i64, f64)| {
        let hint = if count == 1.0 { ResetHint::Yes } else { ResetHint::No };
        (
            time_ms,
            Histogram { count, zero_count: count, reset_hint: hint.into(), ..Default::default() },
        )
    };
    let histograms =
        Series { histograms: counts.clone().map(histogram).collect(), ..series("h", []) };
    let data = SeriesSet::from_iter([histograms, series("f", counts)]);
    let query = Query::parse("histogram_count(increase(h[9m:15s])) - increase(f[9m:15s])").unwrap();
    let outcome = query.evaluate(Steps::instant(570_000), &data, &EvalLimits::default()).unwrap();
    let Value::Vector(difference) = outcome.value else { panic!() };
    assert!(difference[0].samples[0].value.abs() < 1e-9, "{difference:?}");
}
