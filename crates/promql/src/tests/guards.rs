use std::sync::atomic::{AtomicBool, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Selection, Source};

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn what_is_too_deep_too_long_or_unsupported_is_refused_by_name() {
    let many = |matcher: &str, count| format!("up{{{}}}", matcher.repeat(count));
    for (text, cause) in [
        (nested("(", "up", ")", 100_000), "nested more than 128"),
        (nested("sum(", "up", ")", 129), "nested more than 128"),
        (format!("up[{}]", nested("(", "1m", ")", 10_000)), "nested more than 128"),
        (nested("-", "up", "", 100_000), "more than 512 operators"),
        (nested("up or ", "up", "", 513), "more than 512 operators"),
        (format!("up[{}]", nested("1^", "1", "", 10_000)), "more than 512 operators"),
        (" ".repeat(300_000), "the limit is 262144"),
        (many(r"a=~`(?i)\p{Any}{0}\p{Any}{0}`,", 70), "takes over 64 MiB"),
        ("up[1e300]".into(), "292 years"),
        ("up[99999999999999999999y]".into(), "292 years"),
        ("up offset 293y".into(), "292 years"),
        ("up offset (1/0)".into(), "292 years"),
        ("up[2x]".into(), "2x is not a duration"),
        ("up offset .X".into(), ".X is not a duration"),
        ("up[0s]".into(), "greater than 0"),
        ("up[1m:1m-2m]".into(), "greater than 0"),
        ("up @ 1e300".into(), "out of bounds"),
        ("up + offset 1e300".into(), "a selector before offset"),
        (r#"{a=~".*"}"#.into(), "non-empty matcher"),
        (r#"up{a="b" or c="d"}"#.into(), r#"expected ",", found "or"#),
        (r#"up{a=~"("}"#.into(), "invalid regular expression"),
        (r#"up{a=~"\d"}"#.into(), "double each backslash"),
        (r#"up{a="\\é\\\é"}"#.into(), "double each backslash"),
        (r"up{'\é'='a'}".into(), "\\é"),
        ("exp(Inf)".into(), "expected type instant vector"),
        ("limitk(1, up)".into(), "limitk is experimental"),
        ("mad_over_time(up[1m])".into(), "mad_over_time is experimental"),
        ("up </ 1".into(), "not supported on native histograms"),
    ] {
        let error = Query::parse(&text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text:.40}: {error}");
    }
}

#[test]
fn a_bad_query_is_told_where_and_what_was_expected() {
    for (text, expected) in [
        ("", "line 1, col 1: expected a metric"),
        (
            "sum(",
            "col 5: expected a metric, a selector, a number, a function or \"(\", found the end",
        ),
        ("up >\n  > 1", "line 2, col 3: expected a metric"),
        ("up up", "col 4: expected an operator or the end of the query, found \"up\""),
        ("up = 1", "col 4: expected an operator"),
        (r#"{app="é"} |= "x""#, "col 11: expected an operator"),
        ("sum(up", "col 7: expected an operator, \",\" or \")\""),
        ("sum by job (up)", "col 8: expected \"(\""),
        ("sum by (a b) (up)", "col 11: expected \",\" or \")\""),
        ("a / group_left b", "col 5: expected a metric"),
        ("up > 1.2.3", "col 6: expected a number"),
        ("up @ noon", "col 6: expected a time"),
        ("up[5x]", "col 4: 5x is not a duration"),
        ("up{job=node}", "col 8: expected a quoted string"),
        ("up{job='a}", "col 8: the string has no closing '"),
        ("1 + sum(rat(up[5m]))", "col 9: unknown function 'rat'"),
        (
            "1 + sum(rate(up))",
            "col 9: expected type range vector in call to function 'rate', got instant vector",
        ),
        ("up or 1 > 2", "col 7: comparisons between scalars need bool"),
        (&nested("-", "(", "", 512), "col 514: expected a metric"),
    ] {
        let error = Query::parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text:.40}: {error}");
    }
}

#[test]
fn the_deepest_query_that_is_allowed_fits_a_threads_stack() {
    for chain in
        [nested("up + ", "up", "", 512), nested("up ^ ", "up", "", 512), nested("-", "up", "", 512)]
    {
        for (open, close) in [("sum(", ")"), ("max_over_time(", "[1m:])"), ("vector(scalar(", "))")]
        {
            let inner = format!("({chain})");
            let text = nested(open, &inner, close, 127 / open.matches('(').count());
            assert!(
                matches!(instant(&text), Ok(Value::Vector(all)) if all.len() == 1),
                "{text:.40}"
            );
        }
    }
}

#[test]
fn a_small_query_cannot_ask_for_unbounded_memory() {
    let doubling = r#", "job", "", "job", "job")"#;
    let multiplying = r#", "job", "$1$1$1$1$1$1$1$1", "job", "(.*)")"#;
    for text in [
        "count_over_time(vector(1)[100y:1ms])".to_owned(),
        "count_over_time(up[100y:1ms])".to_owned(),
        "count_over_time(absent(none)[100y:1ms])".to_owned(),
        "count_over_time(count_values(\"v\", vector(time()))[10m:1s])".to_owned(),
        nested("label_join(", "up", doubling, 100),
        nested("label_replace(", "up", multiplying, 100),
    ] {
        assert_eq!(instant(&text), Err(Error::Memory { limit: 1 << 20 }), "{text:.40}");
    }
}

#[test]
fn cancellation_stops_a_query_at_the_next_series() {
    struct Endless<'a>(&'a AtomicBool);

    impl Source for Endless<'_> {
        fn scan(
            &self,
            _: &Selection,
            visit: &mut dyn FnMut(&Series) -> Result<(), Error>,
        ) -> Result<(), Error> {
            visit(&series("a", [(0, 1.0)]))?;
            self.0.store(true, Ordering::Relaxed);
            visit(&series("b", [(0, 1.0)]))?;
            panic!("the evaluator took another series");
        }
    }

    for text in ["up", "rate(up[5m])", "up[5m]"] {
        let cancelled = AtomicBool::new(false);
        let limits = EvalLimits { cancelled: &cancelled, ..EvalLimits::default() };
        let outcome =
            Query::parse(text).unwrap().evaluate(Steps::instant(0), &Endless(&cancelled), &limits);
        assert_eq!(outcome, Err(Error::Cancelled));
    }
}

#[rustfmt::skip]
const PIECES: [&str; 36] = [
    "up", "up", "(", ")", "[", "]", "{", "}", ":", ",", "-", "^", "==", "=~", "@", "offset", "offset", "or", "by", "bool",
    "1m", "1e300", "0", ".", "Inf", "step()", "start()", "sum", "rate", "topk", "\"a\"", "`\\`", "'", "#", "é", "fill",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

    #[test]
    fn any_text_gets_an_answer_or_an_error_with_a_cause(
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..7),
        separator in " ?",
    ) {
        if let Err(error) = instant(&format!("up {}", pieces.join(&separator))) {
            let error = error.to_string();
            prop_assert!(error.len() > 15 && !error.contains("invalid promql"), "{error}");
            prop_assert!(!error.starts_with("parse error:"), "{error}");
        }
    }
}
