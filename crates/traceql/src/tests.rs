use crate::{Comparison, Condition, Field, Test, parse, parse_tags};

fn equals(field: Field, text: &str) -> Condition {
    Condition::Field(field, Test::Text(Comparison::Equal, text.to_owned()))
}

#[test]
fn the_search_builders_forms_are_conditions_on_a_span() {
    let service = || Field::Resource("service.name".to_owned());
    let text = r#"{(resource.service.name="a" || resource.service.name="b") && span:name!~"GET.*" && status=error
        && duration>=1.5ms && span."odd key"<-2 && .cached=true && .user!=nil} | select(kind) with (most_recent=true)"#;
    let search = parse(text).unwrap();
    let expected = Condition::All(vec![
        Condition::Any(vec![equals(service(), "a"), equals(service(), "b")]),
        Condition::Field(Field::Name, Test::Regex { negated: true, pattern: "GET.*".to_owned() }),
        Condition::Field(Field::Status, Test::Number(Comparison::Equal, 2.0)),
        Condition::Field(Field::Duration, Test::Number(Comparison::AtLeast, 1_500_000.0)),
        Condition::Field(Field::Span("odd key".to_owned()), Test::Number(Comparison::Less, -2.0)),
        equals(Field::Attribute("cached".to_owned()), "true"),
        Condition::Field(Field::Attribute("user".to_owned()), Test::Exists(true)),
    ]);
    assert_eq!(search.condition, expected);
    let shown: Vec<_> = search.shown().into_iter().map(Field::key).collect();
    assert_eq!(
        shown,
        ["service.name", "name", "status", "duration", "odd key", "cached", "user", "kind"]
    );
    assert_eq!(parse(" { } ").unwrap().condition, Condition::All(Vec::new()));
}

#[test]
fn older_tag_searches_are_substrings_in_any_case() {
    let pattern = r"(?i).*a b\..*".to_owned();
    let expected = [
        Condition::Field(
            Field::Attribute("db.name".to_owned()),
            Test::Regex { negated: false, pattern },
        ),
        Condition::Field(Field::Status, Test::Number(Comparison::Equal, 2.0)),
    ];
    assert_eq!(parse_tags(r#"db.name="a b." status=error"#).unwrap(), expected);
}

#[test]
fn what_is_not_supported_is_named() {
    let nested = format!("{{{}true{}}}", "(".repeat(999), ")".repeat(999));
    let wide = format!("{}{{}}{}", "({} && ".repeat(30), ")".repeat(30));
    for (text, expected) in [
        ("{} >> {}", "the structural operator >> is not supported"),
        ("{} | count() > 2", "the TraceQL function count is not supported"),
        ("{} | rate()", "the TraceQL function rate is not supported"),
        (r#"{event.name="x"}"#, "the attribute scope event is not supported"),
        (r#"{event:name="x"}"#, "the field event:name"),
        ("{.a + 1 > 2}", "the arithmetic operator + is not supported"),
        ("{.a = span.b}", "comparing two fields is not supported"),
        ("{status=bad}", "expected one of unset, ok, error"),
        (r#"{duration>"1s"}"#, "expected a duration"),
        (r#"{name=~"("}"#, "invalid regular expression"),
        (&nested, "levels of nesting"),
        (&wide, "more than 8 conditions on whole traces"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text:.60}: {error}");
    }
}
