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
