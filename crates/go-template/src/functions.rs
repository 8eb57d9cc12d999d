//! The functions of Prometheus's template reference that depend on their arguments alone.

use std::net::IpAddr;
use std::sync::Arc;

use gotmpl::{FuncMap, Result, Value, ValueFunc};
use regex::Regex;

use super::{MAX_BYTES, budget, failure, numbers, printf, text, times, too_long};

// No template can spell these names.
pub(super) const BOUNDED: &str = "(bounded)";
pub(super) const OR_EMPTY: &str = "(or empty)";
pub(super) const SHOW: &str = "(show)";

pub(super) type Function = fn(&[Value]) -> Result<Value>;

const FUNCTIONS: &[(&str, Function)] = &[
    (BOUNDED, |args| match at(args, 0)? {
        Value::String(text) if text.len() > MAX_BYTES => Err(too_long()),
        value => budget::spend(1 + value.as_str().map_or(0, str::len)).map(|()| value.clone()),
    }),
    ("printf", printf::printf),
    ("(Format)", |args| times::format(text_at(args, 0)?, text_at(args, 1)?).map(text)),
    (OR_EMPTY, |args| at(args, 0).map(or_empty)),
    (SHOW, |args| match at(args, 0)? {
        Value::Float(value) => Ok(text(numbers::shortest(*value))),
        value => Ok(value.clone()),
    }),
    ("index", |args| {
        let start = at(args, 0)?.clone();
        args[1..]
            .iter()
            .try_fold(start, |value, key| value.index(key))
            .map(|value| or_empty(&value))
    }),
    ("first", |args| {
        samples_at(args, 0)?
            .first()
            .cloned()
            .ok_or_else(|| failure("first() called on vector with no elements"))
    }),
    ("label", |args| Ok(text(label_of(at(args, 1)?, text_at(args, 0)?)))),
    ("strvalue", |args| Ok(text(label_of(at(args, 0)?, "__value__")))),
    ("value", |args| {
        at(args, 0)?.field("Value").cloned().ok_or_else(|| failure("value needs a sample"))
    }),
    ("sortByLabel", |args| {
        let (label, mut samples) = (text_at(args, 0)?, samples_at(args, 1)?.to_vec());
        budget::spend(samples.len())?;
        samples.sort_by(|a, b| label_of(a, label).cmp(label_of(b, label)));
        Ok(Value::List(samples.into()))
    }),
    ("args", |args| {
        // Nested in a loop, they would make a value too large to print.
        if args.iter().any(|value| value.field("arg0").is_some()) {
            return Err(failure("args cannot take the result of args"));
        }
        let named = args
            .iter()
            .enumerate()
            .map(|(index, value)| (format!("arg{index}").into(), value.clone()));
        Ok(Value::Map(Arc::new(named.collect())))
    }),
    ("humanize", |args| Ok(text(numbers::humanize(number_at(args, 0)?)))),
    ("humanize1024", |args| Ok(text(numbers::humanize_1024(number_at(args, 0)?)))),
    ("humanizeDuration", |args| Ok(text(numbers::humanize_duration(number_at(args, 0)?)))),
    ("humanizePercentage", |args| {
        Ok(text(numbers::four_digits(number_at(args, 0)? * 100.0) + "%"))
    }),
    ("humanizeTimestamp", |args| match number_at(args, 0)? {
        seconds if seconds.is_finite() => times::time(seconds).map(text),
        other => Ok(text(numbers::four_digits(other))),
    }),
    ("toTime", |args| times::time(number_at(args, 0)?).map(text)),
    ("toDuration", |args| times::duration(number_at(args, 0)?).map(text)),
    ("parseDuration", |args| {
        let written = text_at(args, 0)?;
        let (sign, length) =
            written.strip_prefix('-').map_or((1.0, written), |length| (-1.0, length));
        Ok(Value::Float(sign * promql::parse_duration(length).map_err(failure)? as f64 / 1e3))
    }),
    ("title", |args| Ok(text(title(text_at(args, 0)?)))),
    ("toUpper", |args| Ok(text(text_at(args, 0)?.to_uppercase()))),
    ("toLower", |args| Ok(text(text_at(args, 0)?.to_lowercase()))),
    ("safeHtml", |args| text_at(args, 0).map(text)),
    ("match", |args| {
        Ok(Value::Bool(budget::regex(text_at(args, 0)?)?.is_match(searched_at(args, 1)?)))
    }),
    ("reReplaceAll", |args| {
        let pattern = budget::regex(text_at(args, 0)?)?;
        replace_all(&pattern, text_at(args, 1)?, searched_at(args, 2)?).map(text)
    }),
    ("stripPort", |args| {
        text_at(args, 0).map(|address| text(split_port(address).map_or(address, |(host, _)| host)))
    }),
    ("stripDomain", |args| Ok(text(strip_domain(text_at(args, 0)?)))),
    ("urlQueryEscape", |args| Ok(text(query_escape(text_at(args, 0)?)))),
    ("graphLink", |args| {
        Ok(text(format!("/graph?g0.expr={}&g0.tab=0", query_escape(text_at(args, 0)?))))
    }),
    ("tableLink", |args| {
        Ok(text(format!("/graph?g0.expr={}&g0.tab=1", query_escape(text_at(args, 0)?))))
    }),
];

pub(super) fn exists(name: &str) -> bool {
    FUNCTIONS.iter().any(|(known, _)| *known == name)
}

pub(super) fn all() -> FuncMap {
    FUNCTIONS
        .iter()
        .map(|&(name, function)| (name.to_owned(), Arc::new(function) as ValueFunc))
        .collect()
}

pub(super) fn at(args: &[Value], index: usize) -> Result<&Value> {
    args.get(index).ok_or_else(|| failure(format!("argument {} is missing", index + 1)))
}

pub(super) fn text_at(args: &[Value], index: usize) -> Result<&str> {
    let value = at(args, index)?;
    value.as_str().ok_or_else(|| failure(format!("expected text, got {}", value.type_name())))
}

fn number_at(args: &[Value], index: usize) -> Result<f64> {
    let value = at(args, index)?;
    let number = value.as_float().or_else(|| value.as_str()?.parse().ok());
    // In a template a duration is the text that Go would print for it.
    let number =
        number.or_else(|| Some(model::duration::parse_go_ns(value.as_str()?)? as f64 / 1e9));
    number.ok_or_else(|| failure(format!("cannot convert {:?} to a number", value.to_string())))
}

fn samples_at(args: &[Value], index: usize) -> Result<&[Value]> {
    match at(args, index)? {
        Value::List(samples) => Ok(samples),
        other => Err(failure(format!("expected the result of a query, got {}", other.type_name()))),
    }
}

fn searched_at(args: &[Value], index: usize) -> Result<&str> {
    text_at(args, index).and_then(|text| budget::spend(text.len()).map(|()| text))
}

fn or_empty(value: &Value) -> Value {
    if *value == Value::Nil { text("") } else { value.clone() }
}

fn label_of<'a>(sample: &'a Value, name: &str) -> &'a str {
    sample.field("Labels").and_then(|labels| labels.field(name)?.as_str()).unwrap_or_default()
}

fn replace_all(pattern: &Regex, replacement: &str, source: &str) -> Result<String> {
    let (mut replaced, mut end) = (String::new(), 0);
    for captures in pattern.captures_iter(source) {
        let whole = captures.get_match();
        replaced.push_str(&source[end..whole.start()]);
        // Each reference in the replacement may copy the whole match.
        budget::spend(replacement.len() + replacement.matches('$').count() * whole.len())?;
        captures.expand(replacement, &mut replaced);
        end = whole.end();
        if replaced.len() > MAX_BYTES {
            return Err(too_long());
        }
    }
    Ok(replaced + &source[end..])
}

fn title(words: &str) -> String {
    let (mut titled, mut within_word) = (String::new(), false);
    for letter in words.chars() {
        if within_word {
            titled.extend(letter.to_lowercase());
        } else {
            titled.extend(letter.to_uppercase());
        }
        within_word = letter.is_alphabetic()
            || (within_word && (letter.is_numeric() || "_'.:".contains(letter)));
    }
    titled
}

fn split_port(address: &str) -> Option<(&str, &str)> {
    let (host, port) = address.rsplit_once(':')?;
    match host.strip_prefix('[') {
        Some(bracketed) => Some((bracketed.strip_suffix(']')?, port)),
        None => (!host.contains(':')).then_some((host, port)),
    }
}

fn strip_domain(address: &str) -> String {
    let (host, port) = split_port(address).unwrap_or((address, ""));
    if host.parse::<IpAddr>().is_ok() {
        return address.to_owned();
    }
    let name = host.split('.').next().unwrap_or(host);
    if port.is_empty() { name.to_owned() } else { format!("{name}:{port}") }
}

/// Go differs from HTML forms on two characters.
fn query_escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('*', "%2A")
        .replace("%7E", "~")
}
