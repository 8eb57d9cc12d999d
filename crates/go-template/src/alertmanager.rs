//! The functions and methods that Alertmanager's templates have beyond Prometheus's.

use std::sync::Arc;

use gotmpl::{Result, Value};

use crate::functions::{Function, at, text_at};
use crate::{MAX_BYTES, budget, failure, text, times, too_long};

/// Each turns into a call of the function of its name in brackets, with its receiver first.
pub(crate) const METHODS: [&str; 11] = [
    "Firing",
    "Hours",
    "Local",
    "Minutes",
    "Names",
    "Resolved",
    "Seconds",
    "SortedPairs",
    "UTC",
    "Unix",
    "Values",
];
/// The same for those that take an argument.
pub(crate) const METHODS_WITH_ARGUMENT: [&str; 6] =
    ["Add", "After", "Before", "Remove", "Round", "Sub"];
/// Makes text safe for the message's markup. Each rendering brings its own.
pub(crate) const ESCAPE: &str = "(escape)";
/// Templates may call each other, so each call is paid for.
pub(crate) const CALL: &str = "(call)";
const CALL_BYTES: usize = 256;

pub(crate) const FUNCTIONS: &[(&str, Function)] = &[
    (CALL, |args| budget::spend(CALL_BYTES).and(at(args, 0).cloned())),
    ("(Firing)", |args| with_status(args, "firing")),
    ("(Resolved)", |args| with_status(args, "resolved")),
    ("(Names)", |args| Ok(list(pairs(at(args, 0)?)?.into_iter().map(|(name, _)| name)))),
    ("(Values)", |args| Ok(list(pairs(at(args, 0)?)?.into_iter().map(|(_, value)| value)))),
    ("(SortedPairs)", |args| {
        let pair =
            |(name, value)| Value::from_entries([("Name".into(), name), ("Value".into(), value)]);
        Ok(list(pairs(at(args, 0)?)?.into_iter().map(pair)))
    }),
    ("(Add)", |args| times::add(text_at(args, 0)?, duration_at(args, 1)?).map(text)),
    ("(Sub)", |args| times::duration(time_at(args, 0)? - time_at(args, 1)?).map(text)),
    ("(After)", |args| Ok(Value::Bool(time_at(args, 0)? > time_at(args, 1)?))),
    ("(Before)", |args| Ok(Value::Bool(time_at(args, 0)? < time_at(args, 1)?))),
    ("(Round)", |args| {
        let unit = duration_at(args, 1)?.max(1e-9);
        times::duration((duration_at(args, 0)? / unit).round() * unit).map(text)
    }),
    ("(Seconds)", |args| duration_at(args, 0).map(Value::Float)),
    ("(Minutes)", |args| Ok(Value::Float(duration_at(args, 0)? / 60.0))),
    ("(Hours)", |args| Ok(Value::Float(duration_at(args, 0)? / 3600.0))),
    ("(Remove)", |args| {
        let (names, all) = (list_at(args, 1)?, pairs(at(args, 0)?)?);
        budget::spend(names.len() * all.len())?;
        let kept = all.into_iter().filter(|(name, _)| !names.contains(name));
        Ok(Value::Map(Arc::new(
            kept.map(|(name, value)| (name.to_string().into(), value)).collect(),
        )))
    }),
    ("(Local)", |args| times::in_zone(text_at(args, 0)?, "UTC").map(text)),
    ("(UTC)", |args| times::in_zone(text_at(args, 0)?, "UTC").map(text)),
    ("(Unix)", |args| Ok(Value::Int(times::parse(text_at(args, 0)?)?.0.timestamp().as_second()))),
    ("date", |args| times::format(text_at(args, 1)?, text_at(args, 0)?).map(text)),
    ("tz", |args| times::in_zone(text_at(args, 1)?, text_at(args, 0)?).map(text)),
    ("join", |args| {
        let (separator, mut joined) = (text_at(args, 0)?, String::new());
        for (index, item) in list_at(args, 1)?.iter().enumerate() {
            joined.extend([if index > 0 { separator } else { "" }, &item.to_string()]);
            if joined.len() > MAX_BYTES {
                return Err(too_long());
            }
        }
        Ok(text(joined))
    }),
    ("stringSlice", |args| {
        (0..args.len())
            .map(|index| text_at(args, index).map(text))
            .collect::<Result<_>>()
            .map(Value::List)
    }),
    ("trimSpace", |args| Ok(text(text_at(args, 0)?.trim()))),
    ("safeUrl", |args| text_at(args, 0).map(text)),
    ("toJson", |args| Ok(text(to_json(at(args, 0)?)?.to_string()))),
];

/// In seconds since 1970.
pub(crate) fn time_at(args: &[Value], index: usize) -> Result<f64> {
    Ok(times::parse(text_at(args, index)?)?.0.timestamp().as_millisecond() as f64 / 1e3)
}

/// In seconds. As in Go, a number is nanoseconds.
fn duration_at(args: &[Value], index: usize) -> Result<f64> {
    let value = at(args, index)?;
    let nanoseconds =
        value.as_float().or_else(|| Some(model::duration::parse_go_ns(value.as_str()?)? as f64));
    nanoseconds.map(|ns| ns / 1e9).ok_or_else(|| failure("expected a duration"))
}

fn list(items: impl Iterator<Item = Value>) -> Value {
    Value::List(items.collect())
}

fn list_at(args: &[Value], index: usize) -> Result<&[Value]> {
    match at(args, index)? {
        Value::List(items) => budget::spend(items.len()).map(|()| &items[..]),
        other => Err(failure(format!("expected a list, got {}", other.type_name()))),
    }
}

fn with_status(args: &[Value], status: &str) -> Result<Value> {
    let has_it = |alert: &&Value| alert.field("Status").and_then(Value::as_str) == Some(status);
    Ok(list(list_at(args, 0)?.iter().filter(has_it).cloned()))
}

/// Of labels, with `alertname` first, or of what `SortedPairs` gave.
fn pairs(value: &Value) -> Result<Vec<(Value, Value)>> {
    budget::spend(value.len().unwrap_or(0))?;
    match value {
        Value::Map(labels) => {
            let mut pairs =
                Vec::from_iter(labels.iter().map(|(name, value)| (text(name), value.clone())));
            pairs.sort_by_key(|(name, _)| name.as_str() != Some("alertname"));
            Ok(pairs)
        }
        Value::List(items) => Ok(items
            .iter()
            .filter_map(|pair| Some((pair.field("Name")?.clone(), pair.field("Value")?.clone())))
            .collect()),
        other => Err(failure(format!("expected labels, got {}", other.type_name()))),
    }
}

fn to_json(value: &Value) -> Result<serde_json::Value> {
    budget::spend(1 + value.as_str().map_or(0, str::len))?;
    Ok(match value {
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::List(items) => items.iter().map(to_json).collect::<Result<_>>()?,
        Value::Map(fields) => {
            let fields = fields.iter().map(|(name, value)| Ok((name.to_string(), to_json(value)?)));
            fields.collect::<Result<_>>()?
        }
        other => other.to_string().into(),
    })
}
