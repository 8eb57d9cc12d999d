//! The grammar of metric queries. Operators keep their order and parentheses on the way to PromQL, whose precedence
//! is the same.

use model::duration::parse_go_ns;
use query_lexer::Scanner;

use super::{MetricQuery, logs};
use crate::pipeline::Stage;
use crate::range::{Grouping, RangeAggregation, RangeFunction, Unwrap};
use crate::units::Unit;
use crate::{LogQuery, ParseError};

const MAX_RANGE_NS: i64 = 10 * 365 * 86_400 * 1_000_000_000;
/// Each is a read of the store.
const MAX_RANGES: usize = 32;
const OPERATORS: [&str; 12] = ["==", "!=", ">=", "<=", ">", "<", "+", "-", "*", "/", "%", "^"];
const AGGREGATIONS: [&str; 11] = [
    "sum",
    "avg",
    "min",
    "max",
    "count",
    "stddev",
    "stdvar",
    "topk",
    "bottomk",
    "sort",
    "sort_desc",
];

/// PromQL text, and whether it is one range aggregation and nothing more.
struct Operand {
    text: String,
    is_range: bool,
}

impl From<String> for Operand {
    fn from(text: String) -> Self {
        Self { text, is_range: false }
    }
}

pub(super) fn query(s: &mut Scanner) -> Result<MetricQuery, ParseError> {
    let mut query = MetricQuery::default();
    query.promql = expression(s, &mut query)?.text;
    Ok(query)
}

fn expression(s: &mut Scanner, query: &mut MetricQuery) -> Result<Operand, ParseError> {
    let mut left = operand(s, query)?;
    while let Some(operator) = operator(s)? {
        left = format!("{} {operator} {}", left.text, operand(s, query)?.text).into();
    }
    Ok(left)
}

fn keyword(s: &mut Scanner, keywords: &[&'static str]) -> Option<&'static str> {
    keywords.iter().copied().find(|keyword| s.eat_keyword(keyword))
}

fn operator(s: &mut Scanner) -> Result<Option<String>, ParseError> {
    let symbol = OPERATORS.into_iter().find(|symbol| s.eat(symbol));
    let Some(operator) = symbol.or_else(|| keyword(s, &["and", "or", "unless"])) else {
        return Ok(None);
    };
    let mut words = vec![operator.to_owned()];
    words.extend(keyword(s, &["bool"]).map(str::to_owned));
    if let Some(matching) = keyword(s, &["on", "ignoring"]) {
        words.push(format!("{matching} {}", promql_names(&names(s)?)));
        if let Some(side) = keyword(s, &["group_left", "group_right"]) {
            let before = s.rest();
            // The parenthesis may open the right operand instead.
            let included = names(s).inspect_err(|_| s.rewind(before)).unwrap_or_default();
            words.push(format!("{side} {}", promql_names(&included)));
        }
    }
    Ok(Some(words.join(" ")))
}

fn names(s: &mut Scanner) -> Result<Vec<String>, ParseError> {
    s.expect("(")?;
    let mut names = Vec::new();
    while !s.eat(")") {
        s.count_term()?;
        names.push(s.word("a label name")?.to_owned());
        if !logs::comma(s) && !s.at(")") {
            return Err(s.expected(", or )"));
        }
    }
    Ok(names)
}

/// JSON's escapes are also PromQL's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Quoted, so that a label may share its name with a keyword.
fn promql_names(names: &[String]) -> String {
    format!("({})", names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", "))
}

fn grouping(s: &mut Scanner) -> Result<Option<Grouping>, ParseError> {
    Ok(match keyword(s, &["by", "without"]) {
        Some("by") => Some(Grouping::By(names(s)?)),
        Some(_) => Some(Grouping::Without(names(s)?)),
        None => None,
    })
}

fn number(s: &mut Scanner) -> Result<f64, ParseError> {
    let sign = s.eat_one_of(&[("-", -1.0), ("+", 1.0)]).unwrap_or(1.0);
    s.quantity("a number", |text| text.parse::<f64>().ok().map(|number| sign * number))
}

fn operand(s: &mut Scanner, query: &mut MetricQuery) -> Result<Operand, ParseError> {
    s.count_term()?;
    if s.at("(") {
        let inner = s.parenthesized(|s| expression(s, query))?;
        return Ok(Operand { text: format!("({})", inner.text), ..inner });
    }
    if s.at("{") {
        return Err(s.error(
            "a log query needs a range aggregation here, such as count_over_time({...}[5m])",
        ));
    }
    if s.rest().starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return Ok(format!("({:?})", number(s)?).into());
    }
    let before = s.rest();
    let name = s.word("a stream selector such as {app=\"x\"}, or a function")?.to_ascii_lowercase();
    if let Ok(function) = name.parse() {
        return range_aggregation(s, function, query);
    }
    let text = match name.as_str() {
        "vector" => format!("vector({:?})", s.parenthesized(number)?),
        "label_replace" => s.parenthesized(|s| label_replace(s, query))?,
        "approx_topk" => vector_aggregation(s, "topk", query)?,
        name if AGGREGATIONS.contains(&name) => vector_aggregation(s, name, query)?,
        name if s.at("(") => {
            return Err(ParseError::Unsupported(format!("the function {name:.64}")));
        }
        _ => {
            s.rewind(before);
            return Err(s.expected("a stream selector such as {app=\"x\"}, or a function"));
        }
    };
    Ok(text.into())
}

fn label_replace(s: &mut Scanner, query: &mut MetricQuery) -> Result<String, ParseError> {
    s.count_regex()?;
    let mut arguments = vec![expression(s, query)?.text];
    for _ in ["destination", "replacement", "source", "expression"] {
        s.expect(",")?;
        arguments.push(quoted(&s.string()?));
    }
    Ok(format!("label_replace({})", arguments.join(", ")))
}

fn vector_aggregation(
    s: &mut Scanner,
    name: &str,
    query: &mut MetricQuery,
) -> Result<String, ParseError> {
    let leading = grouping(s)?;
    let (parameter, inner) = s.parenthesized(|s| {
        let mut parameter = String::new();
        if matches!(name, "topk" | "bottomk") {
            parameter = format!("{:?}, ", number(s)?);
            s.expect(",")?;
        }
        Ok((parameter, expression(s, query)?))
    })?;
    let grouping = if leading.is_some() { leading } else { grouping(s)? };
    let clause = match &grouping {
        Some(_) if name.starts_with("sort") => {
            return Err(s.error(format!("{name} takes no grouping")));
        }
        Some(Grouping::By(names)) => format!(" by {} ", promql_names(names)),
        Some(Grouping::Without(names)) => format!(" without {} ", promql_names(names)),
        None => String::new(),
    };
    if let Some((_, range)) = query.ranges.last_mut().filter(|_| inner.is_range) {
        range.merge_early(name, grouping.unwrap_or(Grouping::By(Vec::new())));
    }
    Ok(format!("{name}{clause}({parameter}{})", inner.text))
}

fn range_aggregation(
    s: &mut Scanner,
    function: RangeFunction,
    query: &mut MetricQuery,
) -> Result<Operand, ParseError> {
    let mut range = RangeAggregation::new(function);
    s.parenthesized(|s| {
        if function == RangeFunction::QuantileOverTime {
            range.quantile = number(s)?;
            s.expect(",")?;
        }
        log_range(s, &mut range)
    })?;
    range.grouping = grouping(s)?;
    range.check().map_err(|cause| s.error(format!("{function} {cause}")))?;
    if query.ranges.len() == MAX_RANGES {
        return Err(ParseError::TooComplex { what: "range aggregations", limit: MAX_RANGES });
    }
    let text = format!("logs_{}", query.ranges.len());
    query.ranges.push((text.clone(), range));
    Ok(Operand { text, is_range: true })
}

/// The range may follow the selector or the whole pipeline, and either may be in parentheses.
fn log_range(s: &mut Scanner, range: &mut RangeAggregation) -> Result<(), ParseError> {
    if s.at("(") {
        s.parenthesized(|s| log_range(s, range))?;
    } else {
        range.query = logs::selector(s)?;
    }
    window(s, range)?;
    if range.unwrap.is_none() {
        logs::stages(s, &mut range.query)?;
        if s.eat("|") && s.eat_keyword("unwrap") {
            range.unwrap = Some(unwrap(s)?);
        }
    }
    window(s, range)
}

fn window(s: &mut Scanner, range: &mut RangeAggregation) -> Result<(), ParseError> {
    if range.range_ns == 0 && s.eat("[") {
        range.range_ns = s.quantity("a range between 1ns and 10y, such as 5m", |text| {
            parse_go_ns(text).filter(|ns| (1..=MAX_RANGE_NS).contains(ns))
        })?;
        s.expect("]")?;
        if s.eat_keyword("offset") {
            range.offset_ns = s.quantity("an offset of at most 10y, such as 1h", |text| {
                parse_go_ns(text).filter(|ns| ns.abs() <= MAX_RANGE_NS)
            })?;
        }
    }
    Ok(())
}

fn unwrap(s: &mut Scanner) -> Result<Unwrap, ParseError> {
    let mut name = s.word("a label name")?;
    let mut unit = Unit::Number;
    if s.at("(") {
        unit = match name {
            "duration" | "duration_seconds" => Unit::Seconds,
            "bytes" => Unit::Bytes,
            _ => return Err(ParseError::Unsupported(format!("the unwrap conversion {name:.64}"))),
        };
        name = s.parenthesized(|s| s.word("a label name"))?;
    }
    let mut after = LogQuery::default();
    while s.eat("|") {
        s.count_term()?;
        after.push(Stage::LabelFilter(logs::label_filter(s)?));
    }
    Ok(Unwrap { name: name.to_owned(), unit, filters: after.pipeline })
}
