#![no_main]

use model::{Labels, METRIC_NAME, Sample, Series};
use promql::{EvalLimits, Query, SeriesSet, Steps};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Ok(query) = Query::parse(input) else { return };
    let series = [("1", 1.0), ("+Inf", f64::NAN)].map(|(bound, value)| Series {
        labels: Labels::new([(METRIC_NAME, "a"), ("le", bound)]),
        samples: vec![Sample { time_ms: 0, value: 0.0 }, Sample { time_ms: 60_000, value }],
        histograms: Vec::new(),
    });
    let source: SeriesSet = series.into_iter().collect();
    let limits = EvalLimits { max_bytes: 1 << 20, ..EvalLimits::default() };
    for steps in [Steps::instant(60_000), Steps::range(0, 120_000, 60_000).unwrap()] {
        drop(query.selections(steps));
        drop(query.evaluate(steps, &source, &limits));
    }
});
