//! A TraceQL condition as SQL.

use std::ops::Range;

use model::time::{HOUR_MS, NS_PER_MS};
use traceql::{Condition, Field, Test};

use crate::statement::{Statement, all, any, not_if};

/// How far from a span the rest of its trace is looked for.
const TRACE_REACH_NS: i64 = HOUR_MS * NS_PER_MS;

/// The spans that meet a condition and start within a period, in nanoseconds.
#[derive(Debug, Clone)]
pub struct SpanSelection {
    pub condition: Condition,
    pub period: Range<i64>,
}

impl SpanSelection {
    pub(super) fn condition(&self, statement: &mut Statement) -> String {
        all([statement.within("start_ns", &self.period), self.sql(statement, &self.condition)])
    }

    /// Where the other spans of the selected traces are.
    pub(super) fn surroundings(&self, statement: &Statement) -> String {
        statement.within(
            "start_ns",
            &(self.period.start - TRACE_REACH_NS..self.period.end + TRACE_REACH_NS),
        )
    }

    pub(super) fn sql(&self, statement: &mut Statement, condition: &Condition) -> String {
        let of_trace = match condition {
            Condition::All(parts) => {
                return all(parts.iter().map(|part| self.sql(statement, part)));
            }
            Condition::Any(parts) => {
                return any(parts.iter().map(|part| self.sql(statement, part)));
            }
            Condition::Not(part) => return not_if(true, self.sql(statement, part)),
            Condition::Field(field, test) if !field.is_of_trace() => {
                return passes(statement, field, test);
            }
            Condition::Field(field @ Field::TraceDuration, test) => {
                format!("GROUP BY trace_id HAVING {}", passes(statement, field, test))
            }
            Condition::Field(field, test) => format!("AND {}", passes(statement, field, test)),
            Condition::InTraceWith(part) => format!("AND {}", self.sql(statement, part)),
        };
        format!(
            "trace_id IN (SELECT trace_id FROM spans WHERE {} {of_trace})",
            self.surroundings(statement)
        )
    }
}

/// A field's value, and whether a span has it.
pub fn column(statement: &mut Statement, field: &Field) -> (String, String) {
    let (value, present) = match field {
        Field::Name => ("name", "true"),
        Field::Status => ("status", "true"),
        Field::StatusMessage => ("status_message", "true"),
        Field::Kind => ("kind", "true"),
        Field::Duration => ("duration_ns", "true"),
        Field::SpanId => ("lower(hex(span_id))", "true"),
        Field::ParentId => ("lower(hex(parent_span_id))", "parent_span_id != ''"),
        Field::TraceId => ("lower(hex(trace_id))", "true"),
        Field::TraceDuration => ("max(start_ns + toInt64(duration_ns)) - min(start_ns)", "true"),
        Field::RootName => ("name", "parent_span_id = ''"),
        Field::RootService => ("service", "parent_span_id = ''"),
        Field::Resource(name) if name == "service.name" => ("service", "true"),
        Field::Resource(name) => return entry(statement, "resource", name),
        Field::Span(name) => return entry(statement, "attributes", name),
        Field::Attribute(name) => {
            let (own, has_own) = column(statement, &Field::Span(name.clone()));
            let (shared, has_shared) = column(statement, &Field::Resource(name.clone()));
            return (format!("if({has_own}, {own}, {shared})"), any([has_own, has_shared]));
        }
    };
    (value.to_owned(), present.to_owned())
}

fn entry(statement: &mut Statement, map: &str, name: &str) -> (String, String) {
    let name = statement.text(name);
    (format!("{map}[{name}]"), format!("mapContains({map}, {name})"))
}

/// A field's value as TraceQL writes it, for the fields that are worth listing or showing.
pub fn text(statement: &mut Statement, field: &Field) -> Option<String> {
    if matches!(
        field,
        Field::Duration | Field::TraceDuration | Field::SpanId | Field::ParentId | Field::TraceId
    ) {
        return None;
    }
    let (value, present) = column(statement, field);
    let value = match field.keywords() {
        Some(words) => format!("['{}'][{value} + 1]", words.join("', '")),
        None => value,
    };
    Some(format!("if({present}, {value}::String, '')"))
}

fn passes(statement: &mut Statement, field: &Field, test: &Test) -> String {
    let (value, present) = column(statement, field);
    let compare = |left: &str, comparison, right: String| {
        format!("{left} {} {right}", <&str>::from(comparison))
    };
    let test = match (test, field) {
        (Test::Exists(wanted), _) => return not_if(!wanted, present),
        (Test::Regex { negated, pattern }, _) => {
            not_if(*negated, statement.matches(&format!("toString({value})"), pattern))
        }
        // An id may be written in either case, and without its leading zeros.
        (Test::Text(comparison, id), Field::TraceId | Field::SpanId | Field::ParentId) => {
            let digits = if *field == Field::TraceId { 32 } else { 16 };
            compare(
                &value,
                comparison,
                statement.text(&format!("{:0>digits$}", id.to_ascii_lowercase())),
            )
        }
        (Test::Text(comparison, text), _) => compare(&value, comparison, statement.text(text)),
        (
            Test::Number(comparison, number),
            Field::Span(_) | Field::Resource(_) | Field::Attribute(_),
        ) => {
            format!(
                "ifNull({}, false)",
                compare(&format!("toFloat64OrNull({value})"), comparison, format!("{number:?}"))
            )
        }
        (Test::Number(comparison, number), _) => compare(&value, comparison, format!("{number:?}")),
    };
    all([present, test])
}
