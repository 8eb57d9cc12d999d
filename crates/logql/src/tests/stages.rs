use model::{Labels, re2};

use crate::{Entry, Line, detect_fields, parse_log_query, units};

/// Runs a pipeline on a line of the stream {app="api"}, with the metadata pod="p1".
fn run(pipeline: &str, line: &str) -> Option<Line> {
    let query = parse_log_query(&format!("{{app=\"api\"}} {pipeline}")).unwrap();
    let stream = Labels::new([("app", "api")]);
    let mut entry = Entry::new(1_700_000_000_123_000_000, line, &stream, [("pod", "p1")]);
    let passes = query.line_filters.iter().all(|filter| filter.passes(line));
    (passes && query.pipeline.apply(&mut entry)).then(|| entry.into_line())
}

fn parsed(pipeline: &str, line: &str) -> String {
    let labels = run(pipeline, line).unwrap().parsed.filter(|name| name != "__error_details__");
    labels.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn filters_pass_the_lines_that_they_describe() {
    let line = "level=warn took=1.5s size=2KiB status=503 peer=192.0.2.7:443 msg=\"Disk Full\"";
    for (pipeline, expected) in [
        (r#"|= "Disk" != "disk""#, true),
        (r#"|= "nope" or "Full""#, true),
        (r#"!= "nope" or "Full""#, false),
        (r#"|= """#, true),
        (r"|~ `(?i)disk\s+full`", true),
        (r"!~ `status=5\d\d`", false),
        (r#"|> "level=<_> took=<_>""#, true),
        (r#"|> "took=<_>""#, true),
        (r#"|> "<_>level=<_>""#, false),
        (r#"!> "<_> status=200 <_>""#, true),
        (r#"|= ip("192.0.2.0/28")"#, true),
        (r#"|= ip("192.0.2.70")"#, false),
        (r#"| logfmt | peer != ip("192.0.2.1-192.0.2.9")"#, false),
        ("| logfmt | took > 1s and size >= 2048B, status == 503", true),
        ("| logfmt | took > 1m30s", false),
        ("| logfmt | size > 2kb size < 0.003MB", true),
        ("| logfmt | absent > -1", false),
        (r#"| logfmt | absent = """#, true),
        (r#"| logfmt | level =~ "war""#, false),
        (r#"| logfmt | status > 500 or level="x" and took < 1s"#, true),
        (r#"| logfmt | (status > 500 or level="x") and took < 1s"#, false),
        (r#"| logfmt | level > 1 | __error__="LabelFilterErr""#, true),
        (r#"| json | __error__="""#, false),
        (r#"| pod="p1" | app!="x""#, true),
        (r#"| logfmt | line_format "{{.msg}}" |= "warn""#, false),
    ] {
        assert_eq!(run(pipeline, line).is_some(), expected, "{pipeline}");
    }
}

#[test]
fn parsers_find_labels() {
    let json = r#"{"a.b":{"c":"d\n"},"n":1.50,"ok":true,"no":null,"list":[1,{"k":"v"}],"app":"x","9":"y"}"#;
    for (pipeline, line, expected) in [
        ("| json", json, "_9=y a_b_c=d\n app_extracted=x n=1.50 ok=true"),
        (
            r#"| json n, k="list[1].k", c=`["a.b"].c`, l="list", gone="x.y""#,
            json,
            "c=d\n k=v l=[1,{\"k\":\"v\"}] n=1.50",
        ),
        ("| json", "[1]", "__error__=JSONParserErr"),
        ("| json", "", "__error__=JSONParserErr"),
        ("| json | drop __error__", "text", ""),
        (
            "| logfmt",
            r#"a=1 bare b="x \"y\"" =z c=d=e a=2 pod=q e-f=é"#,
            "a=1 b=x \"y\" e_f=é pod_extracted=q",
        ),
        ("| logfmt --strict", "a=1 =z b=2", "__error__=LogfmtParserErr a=1"),
        (r#"| logfmt --keep-empty b, z="e-f""#, "a=1 b=2 e-f=3", "b=2 z=3"),
        (
            r#"| pattern `<ip> - <_> "<method> <path>" <rest>`"#,
            r#"::1 - x "GET /a" 200 5"#,
            "ip=::1 method=GET path=/a rest=200 5",
        ),
        ("| pattern `a<b <x>, <y>`", "a<b 1 2", "x=1 2"),
        ("| pattern `at <x>`", "not at 1", ""),
        (
            r"| regexp `Xid \((?P<pci>\S+)\): (?P<code>\d+)`",
            "NVRM: Xid (PCI:0000:3b:00): 79, pid",
            "code=79 pci=PCI:0000:3b:00",
        ),
        ("| unpack | logfmt", r#"{"_entry":"a=1","box":"b"}"#, "a=1 box=b"),
        (r#"| logfmt | label_format c=a, d="{{.b}}{{.c}}""#, "a=1 b=2", "b=2 c=1 d=21"),
        (r#"| logfmt | drop a, b="3""#, "a=1 b=2", "b=2"),
        (r#"| logfmt | keep a, b=~"3|4""#, "a=1 b=2 c=3", "a=1"),
    ] {
        assert_eq!(parsed(pipeline, line), expected, "{pipeline}");
    }
}

#[test]
fn templates_have_lokis_functions() {
    for (template, expected) in [
        ("{{.a}}-{{.absent}}-{{.pod}}-{{$.app}}", "Hello--p1-api"),
        ("{{__line__ | upper | trunc 3}}", "A=H"),
        ("{{div .ms 1000}} {{divf .ms 1000}} {{add 1 2 .ms}} {{round 1.256 2}}", "2 2.5 2503 1.26"),
        (
            r#"{{if contains "ell" .a}}yes{{else}}no{{end}} {{.absent | default "none"}}"#,
            "yes none",
        ),
        (r#"{{printf "%-6s|%3d" .a (int .ms)}}"#, "Hello |2500"),
        (
            r#"{{alignRight 7 .a}}{{alignLeft 2 .a}}{{substr 1 3 .a}}{{trunc -2 .a}}"#,
            "  HelloHeello",
        ),
        (
            r#"{{regexReplaceAll "(l+)" .a "[${1}]"}} {{count "l" .a}} {{Replace .a "l" "L" 1}}"#,
            "He[ll]o 2 HeLlo",
        ),
        (r#"{{.a | b64enc | b64dec | lower | title}} {{urldecode "a%20b=c&d"}}"#, "Hello a b=c&d"),
        (
            r#"{{duration "1m30s"}} {{bytes "1KiB"}} {{range (fromJson "{\"l\":[1,2]}").l}}{{.}}{{end}}"#,
            "90 1024 12",
        ),
        (
            r#"{{__timestamp__ | date "2006-01-02T15:04:05.000Z07:00"}} {{unixEpoch __timestamp__}}"#,
            "2023-11-14T22:13:20.123Z 1700000000",
        ),
    ] {
        let line = run(&format!("| logfmt | line_format `{template}`"), "a=Hello ms=2500").unwrap();
        assert_eq!((line.text.as_str(), line.parsed.get("__error_details__")), (expected, None));
    }
}

#[test]
fn a_template_that_makes_too_much_fails_its_line_and_leaves_it_whole() {
    let doubling = format!("{{{{$x := .app}}}}{}", "{{$x = print $x $x}}".repeat(60));
    for template in [
        doubling.as_str(),
        "{{repeat 99999999999 .app}}",
        "{{range 999999999}}{{end}}",
        "{{range 900}}{{repeat 900 $.app}}{{end}}",
        r#"{{replace "" (repeat 9000 .app) (repeat 9000 .app)}}"#,
        "{{div 1 0}}",
    ] {
        let line = run(&format!("| line_format `{template}`"), "kept").unwrap();
        assert_eq!(
            (line.text.as_str(), line.parsed.get("__error__")),
            ("kept", Some("TemplateFormatErr"))
        );
    }
}

#[test]
fn stages_share_one_budget_for_a_line() {
    let stored = format!(r#"{{"x":"{}"}}"#, "y".repeat(100_000));
    let labels =
        |value: &str| (0..100).map(|n| format!("a{n}={value}")).collect::<Vec<_>>().join(",");
    let nested: String = (0..100).map(|n| format!("(?P<a{n}>")).collect();
    for stage in [
        format!("| label_format {}", labels("`{{__line__}}`")),
        format!("| json {}", labels("`x`")),
        format!("| line_format `x={{{{substr 6 99999 __line__}}}}` | logfmt {}", labels("`x`")),
        format!("| regexp `{nested}y+{}`", ")".repeat(100)),
    ] {
        let parsed = run(&stage, &stored).unwrap().parsed;
        assert!(parsed.get("__error_details__").unwrap().contains("too much text"), "{stage:.40}");
        assert!(parsed.encoded().len() < 20 * stored.len(), "{stage:.40}");
    }
}

#[test]
fn deep_or_wide_json_yields_a_bounded_set_of_labels() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(5_000), "}".repeat(5_000));
    assert_eq!(parsed("| json", &deep), "");
    assert_eq!(parsed("| json", &format!(r#"{{"{}":{{"a":1}},"b":2}}"#, "k".repeat(600))), "b=2");
}

#[test]
fn colours_are_removed() {
    assert_eq!(run("| decolorize", "\x1b[1;31mred\x1b[0m").unwrap().text, "red");
}

#[test]
fn expressions_mean_what_they_do_in_re2() {
    for (pattern, text, expected) in [
        (r"^\w+$", "é", false),
        (r"\d", "٣", false),
        (r"\bx", "éx", true),
        (r#"{"a":\d{2}}"#, r#"{"a":12}"#, true),
        (r"\Qa.b\E+", "a.bb", true),
        (r"\Qa.b", "axb", false),
        (r"^[\w-.]+$", "a-b.c", true),
        (r"^[a&&b[]+$", "&[a", true),
        (r"^[]x]+[[:digit:]]$", "]x1", true),
        (r"\<a\>", "<a>", true),
        (r"\p{Greek}\x{41}", "αA", true),
        ("a.b", "a\nb", false),
    ] {
        assert_eq!(re2::compile(pattern).unwrap().is_match(text), expected, "{pattern}");
    }
}

#[test]
fn sizes_are_read_with_their_units() {
    assert_eq!(
        ["5 MiB", "3k", "7", "1ib"].map(units::bytes),
        [Some(5_242_880.0), Some(3_000.0), Some(7.0), None]
    );
}

#[test]
fn fields_are_detected_with_their_types_and_parsers() {
    let lines = [r#"{"n":1,"took":"5ms","app":"x"}"#, "n=1.5 size=3KB plain words"]
        .map(|line| run("", line).unwrap());
    let fields = detect_fields(&lines, 10);
    let found: Vec<_> = fields
        .iter()
        .map(|(name, field)| (name.as_str(), field.kind(), field.values.len(), field.parsers.len()))
        .collect();
    let expected = [
        ("app_extracted", "string", 1, 1),
        ("n", "float", 2, 2),
        ("pod", "string", 1, 0),
        ("size", "bytes", 1, 1),
        ("took", "duration", 1, 1),
    ];
    assert_eq!(found, expected);
    assert_eq!(detect_fields(&lines, 2).len(), 2);
}
