use model::Labels;
use proptest::prelude::*;

use crate::{Counting, Entry, MetricQuery, Query, parse, parse_log_query};

pub(super) fn metric(text: &str) -> MetricQuery {
    match parse(text).unwrap() {
        Query::Metric(query) => query,
        Query::Logs(_) => panic!("{text} is a log query"),
    }
}

#[test]
fn what_surrounds_range_aggregations_becomes_promql() {
    for (text, promql) in [
        ("vector(1)+vector(1)", "vector(1.0) + vector(1.0)"),
        (r#"SUM(rate({a="b"}[1m])) BY (on, x) # note"#, r#"sum by ("on", "x") (logs_0)"#),
        (
            r#"topk(3, count_over_time(({a="b"} |= "x")[1h] offset 1d))>-1e3"#,
            "topk(3.0, logs_0) > (-1000.0)",
        ),
        (
            r#"rate({a="b"}[1m] | json) / on (a) group_left (rate({a="b"} | json [1m]))"#,
            r#"logs_0 / on ("a") group_left () (logs_1)"#,
        ),
        (
            r#"label_replace(rate({}[1s]), "a", `$1"`, "b", "(.*)") or vector(0)"#,
            r#"label_replace(logs_0, "a", "$1\"", "b", "(.*)") or vector(0.0)"#,
        ),
        (
            r#"quantile_over_time(0.9, {a="b"} | unwrap bytes(n) | __error__="" [5m]) by (a) != bool 1"#,
            "logs_0 != bool (1.0)",
        ),
    ] {
        assert_eq!(metric(text).promql, promql);
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let nested = format!("{}vector(1){}", "(".repeat(10_000), ")".repeat(10_000));
    let chained = format!("1{}", "+1".repeat(10_000));
    let regexes = format!("{{}}{}", r#" |~ "a""#.repeat(65));
    for (text, expected) in [
        ("", "but the query ends"),
        ("{a=\"b\"}\n | json |", "line 2, col 10: expected a stage"),
        (r#"{a=b}"#, "expected a string in double quotes or backticks, found b}"),
        (r#"{a="\d"}"#, "double each backslash"),
        (r#"{a=~"a)|(b"}"#, "invalid regular expression `a)|(b`"),
        (r#"{a="b"} | distinct a"#, "the pipeline stage distinct is not supported"),
        (
            r#"{a="b"} | line_format "{{toDate .a}}""#,
            "the template function toDate is not supported",
        ),
        (
            r#"{a="b"} | line_format "{{printf .a 1}}""#,
            "printf with a computed format is not supported",
        ),
        (r#"{a="b"} | line_format "{{.a""#, "invalid template"),
        (r#"{a="b"} | regexp "(a)""#, "names no group"),
        (r#"{a="b"} | pattern "<a><b>""#, "no text between <b>"),
        (r#"{a="b"} | json a="b..c""#, "is not a JSON path"),
        (r#"{a="b"} | a > "1""#, "expected a number"),
        (r#"{a="b"}[5m]"#, "belong inside a range aggregation"),
        (r#"sum({a="b"})"#, "needs a range aggregation"),
        (r#"count_values(1, rate({a="b"}[1m]))"#, "the function count_values is not supported"),
        (r#"rate({a="b"})"#, "rate needs a range"),
        (r#"rate({a="b"}[0s])"#, "a range between 1ns and 10y"),
        (r#"rate({a="b"}[99999999999999y])"#, "a range between 1ns and 10y"),
        (r#"rate({a="b"}[1m]) by (a)"#, "rate takes no grouping"),
        (r#"sum_over_time({a="b"}[1m])"#, "needs a value"),
        (r#"count_over_time({a="b"} | unwrap n [1m])"#, "takes no unwrap"),
        (&nested, "more than 32 levels of nesting"),
        (&chained, "more than 256 matchers, stages and operands"),
        (&regexes, "more than 64 regular expressions"),
        (&" ".repeat(70_000), "more than 65536 bytes"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text:.80}: {error}");
    }
}

#[test]
fn a_line_filter_goes_to_the_store_until_a_stage_rewrites_the_line() {
    let query =
        parse_log_query(r#"{a="b"} |= "1" | json |~ "2" |> "<_>" | decolorize != "3""#).unwrap();
    assert_eq!((query.line_filters.len(), query.pipeline.0.len()), (2, 4));
    let query =
        parse_log_query(r#"{} | a="1", b!="2" | (c="3" or d="4") | e="" | json | f="5""#).unwrap();
    assert_eq!(query.pipeline.required_labels(), [("a", "1")]);
}

#[test]
fn lines_are_counted_by_the_store_when_no_stage_reads_them() {
    let by = |names: &[&str]| {
        let attributes = Some(names.iter().map(|name| name.to_string()).collect());
        Some(Counting { attributes, bytes: false })
    };
    for (text, expected) in [
        (
            r#"sum by (level) (count_over_time({a="b"} |= "x" | drop __error__ [1m]))"#,
            by(&["__error__", "level"]),
        ),
        (r#"sum(rate({a="b"} | pod="p" [1m]))"#, by(&["pod"])),
        (r#"sum(rate({a="b"} | json [1m]))"#, by(&[])),
        (r#"max(bytes_rate({a="b"}[1m]))"#, Some(Counting { attributes: None, bytes: true })),
        (r#"sum by (x) (rate({a="b"} | json [1m]))"#, None),
        (r#"sum(rate({a="b"} | unwrap n [1m]))"#, None),
    ] {
        assert_eq!(metric(text).ranges[0].1.counting(), expected, "{text}");
    }
}

const PIECES: [&str; 44] = [
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    "|",
    "|=",
    "!~",
    "|>",
    "=",
    ">",
    ",",
    " ",
    ".",
    "-",
    "é",
    "\"",
    "`",
    "\\",
    "a",
    "1",
    "5m",
    "\"a\"",
    "`<a> <b>`",
    "`{{.a}}`",
    "{a=\"b\"}",
    "json",
    "logfmt",
    "pattern",
    "line_format",
    "unwrap",
    "or",
    "by",
    "sum",
    "rate",
    "offset",
    "ip",
    "#",
    "/*",
    "&&",
    "span.",
    "duration",
    "nil",
];

proptest! {
    #![proptest_config(super::seeded(2_000))]

    #[test]
    fn any_text_is_a_query_or_an_error_with_a_message(
        start in prop::sample::select(&["", "{", "{a=\"b\"} |", "rate({} "][..]),
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..10),
    ) {
        let text = format!("{start}{}", pieces.concat());
        let errors = [parse(&text).err(), traceql::parse(&text).err(), traceql::parse_tags(&text).err()];
        prop_assert!(errors.iter().flatten().all(|error| !error.to_string().is_empty()));
        prop_assert!(model::re2::translate(&text).len() <= 8 * text.len());
    }
}

proptest! {
    #![proptest_config(super::seeded(300))]

    #[test]
    fn parsers_leave_any_line_and_its_stream_as_they_were(line in r#"[ab=" \\{}:,\[é1u.]{0,24}"#) {
        let query = parse_log_query("{} | json | json a=`a[0]` | logfmt | pattern `<a>=<b>`").unwrap();
        let stream = Labels::new([("a", "kept")]);
        let mut entry = Entry::new(0, &line, &stream, []);
        prop_assert!(query.pipeline.apply(&mut entry));
        let found = entry.into_line();
        prop_assert_eq!((found.text, found.stream), (line, stream));
    }
}
