use model::{Labels, Series};
use proptest::prelude::*;

use super::parsing::metric;
use crate::{Aggregator, Entry, EvalError, Steps};

const SECOND: i64 = 1_000_000_000;
const AT_10: Steps = Steps { start_ns: 10 * SECOND, step_ns: SECOND, count: 1 };

fn aggregate(text: &str, steps: Steps, lines: &[(i64, String)]) -> Result<Vec<Series>, EvalError> {
    let (_, range) = metric(text).ranges.remove(0);
    let stream = Labels::new([("app", "api")]);
    let mut aggregator = Aggregator::new(range, steps, 3, 1_000);
    for (second, line) in lines {
        aggregator.add(Entry::new(second * SECOND, line, &stream, []), None)?;
    }
    aggregator.finish(|| Ok(()))
}

fn at_10(text: &str, lines: &[(i64, &str)]) -> Result<Vec<String>, EvalError> {
    let lines: Vec<_> = lines.iter().map(|(second, line)| (*second, line.to_string())).collect();
    let series = aggregate(text, AT_10, &lines)?;
    Ok(series
        .iter()
        .map(|series| format!("{} {}", series.labels, series.samples[0].value))
        .collect())
}

#[test]
fn each_function_gives_its_worked_value() {
    // The window is (0, 10], so the first and last lines are outside it.
    let lines = [(0, "n=99"), (10, "n=6"), (2, "n=2"), (4, "n=8"), (6, "n=4"), (11, "n=99")];
    for (function, expected) in [
        ("count_over_time({}", 4.0),
        ("rate({}", 0.4),
        ("bytes_over_time({}", 12.0),
        ("bytes_rate({} | line_format `abcde`", 2.0),
        ("rate({} | logfmt | unwrap n", 2.0),
        ("rate_counter({} | logfmt | unwrap n", 1.2),
        ("sum_over_time({} | logfmt | unwrap n", 20.0),
        ("avg_over_time({} | logfmt | unwrap n", 5.0),
        ("min_over_time({} | logfmt | unwrap n", 2.0),
        ("max_over_time({} | logfmt | unwrap n", 8.0),
        ("first_over_time({} | logfmt | unwrap n", 2.0),
        ("last_over_time({} | logfmt | unwrap n", 6.0),
        ("stdvar_over_time({} | logfmt | unwrap n", 5.0),
        ("stddev_over_time({} | logfmt | unwrap n", 5_f64.sqrt()),
        ("quantile_over_time(0.75, {} | logfmt | unwrap n", 6.5),
    ] {
        let found = at_10(&format!("{function} [10s])"), &lines).unwrap().concat();
        let value: f64 = found.strip_prefix("{app=\"api\"} ").unwrap().parse().unwrap();
        assert!((value - expected).abs() < 1e-12, "{function}: {value}");
    }
}

#[test]
fn series_follow_labels_groupings_and_errors() {
    let lines =
        [(1, "k=a t=1s"), (2, "k=a t=500ms"), (3, "k=b t=2s"), (4, "k=b t=soon"), (5, "k=c")];
    let good = r#"{} | logfmt | unwrap duration(t) | __error__="" [10s]"#;
    for (text, expected) in [
        (format!("max_over_time({good}) by (k)"), &[r#"{k="a"} 1"#, r#"{k="b"} 2"#][..]),
        (format!("min_over_time({good}) without (k)"), &[r#"{app="api"} 0.5"#]),
        (format!("sum(sum_over_time({good}))"), &["{} 3.5"]),
        (r#"absent_over_time({a="1", b=~"2"}[1s])"#.to_owned(), &[r#"{a="1"} 1"#]),
        (r#"absent_over_time({a="1"}[6s])"#.to_owned(), &[]),
        ("count_over_time({}[2s] offset 8s)".to_owned(), &[r#"{app="api"} 2"#]),
        (
            "sum by (__error__) (count_over_time({} | json [10s]))".to_owned(),
            &[r#"{__error__="JSONParserErr"} 5"#],
        ),
    ] {
        assert_eq!(at_10(&text, &lines).unwrap(), expected, "{text}");
    }
    let error = at_10("sum_over_time({} | logfmt | unwrap duration(t) [10s])", &lines).unwrap_err();
    assert!(error.to_string().starts_with("pipeline error SampleExtractionErr"), "{error}");
    let error = at_10("rate({} | logfmt [10s])", &lines).unwrap_err();
    assert_eq!(error, EvalError::TooMuchData { what: "series", limit: 3 });
}

proptest! {
    #![proptest_config(super::seeded(200))]

    #[test]
    fn sliding_windows_agree_with_looking_at_each_window(
        points in prop::collection::vec((0..60_i64, -9..9_i64), 0..30),
        range in 1..25_i64,
        step in 1..12_i64,
        count in 1..10_usize,
    ) {
        let steps = Steps { start_ns: 10 * SECOND, step_ns: step * SECOND, count };
        let lines: Vec<_> = points.iter().map(|(second, n)| (*second, format!("n={n}"))).collect();
        for function in ["sum_over_time(", "max_over_time(", "quantile_over_time(1,"] {
            let series = aggregate(&format!("{function} {{}} | logfmt | unwrap n [{range}s])"), steps, &lines).unwrap();
            let found = series.iter().flat_map(|series| &series.samples).map(|sample| (sample.time_ms / 1000, sample.value as i64));
            let expected = (0..count as i64).map(|index| 10 + index * step).filter_map(|end| {
                let inside = points.iter().filter(|(second, _)| end - range < *second && *second <= end).map(|(_, n)| *n);
                Some((end, inside.reduce(|a, b| if function.starts_with("sum") { a + b } else { a.max(b) })?))
            });
            prop_assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }
}
