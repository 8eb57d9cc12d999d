//! Duration expressions: `5m`, `300`, `1h / 2`, `max_of(step(), 1m)`.

use std::sync::Arc;

use super::cursor::Cursor;
use crate::plan::Span;
use crate::{Error, parse_duration};

type Apply = fn(f64, f64) -> f64;

/// With how tightly each binds.
const OPERATORS: [(&str, u8, Apply); 6] = [
    ("+", 1, |a, b| a + b),
    ("-", 1, |a, b| a - b),
    ("*", 2, |a, b| a * b),
    ("/", 2, |a, b| a / b),
    ("%", 2, |a, b| a % b),
    ("^", POWER, f64::powf),
];
const POWER: u8 = 3;

/// What stands between square brackets.
pub fn expression(cursor: &mut Cursor) -> Result<Span, Error> {
    binding_at_least(cursor, 1)
}

/// What follows `offset`. It takes no operator, so `up offset 1m + 2` adds to the series.
pub fn offset(cursor: &mut Cursor) -> Result<Span, Error> {
    signed(cursor, atom)
}

fn binding_at_least(cursor: &mut Cursor, least: u8) -> Result<Span, Error> {
    let mut left = match cursor.peek() {
        Some('+' | '-') => signed(cursor, |cursor| binding_at_least(cursor, POWER))?,
        _ => atom(cursor)?,
    };
    while let Some((_, binds, apply)) =
        OPERATORS.into_iter().find(|(token, binds, _)| *binds >= least && cursor.eat(token))
    {
        cursor.count_operator()?;
        left = combine(apply, left, binding_at_least(cursor, POWER.min(binds + 1))?);
    }
    Ok(left)
}

fn signed(
    cursor: &mut Cursor,
    operand: fn(&mut Cursor) -> Result<Span, Error>,
) -> Result<Span, Error> {
    let negative = cursor.eat("-");
    if negative || cursor.eat("+") {
        cursor.count_operator()?;
    }
    let span = operand(cursor)?;
    Ok(if negative { combine(|a, b| a - b, Span::Fixed(0.0), span) } else { span })
}

fn atom(cursor: &mut Cursor) -> Result<Span, Error> {
    let mut start = cursor.clone();
    if cursor.peek().is_some_and(|c| c.is_ascii_digit() || c == '.') {
        let text = cursor.number();
        // The library panics on an x in a number that does not start with 0.
        if text.contains(['x', 'X']) && !text.starts_with('0') {
            return Err(start.error(format!("{text:.40} is not a duration")));
        }
        let seconds = promql_parser::util::parse_str_radix(&text);
        let seconds = seconds.or_else(|_| parse_duration(&text).map(|ms| ms as f64 / 1e3));
        return seconds.map(Span::Fixed).map_err(|cause| start.error(cause));
    }
    let function = cursor.word().to_ascii_lowercase();
    if !cursor.eat("(") {
        return Err(start.unexpected("a duration"));
    }
    cursor.open()?;
    let span = match function.as_str() {
        "" => expression(cursor)?,
        "step" => Span::Step,
        "range" => Span::Range,
        "min_of" | "max_of" => {
            let first = expression(cursor)?;
            cursor.expect(",")?;
            let apply: Apply = if function == "min_of" { f64::min } else { f64::max };
            combine(apply, first, expression(cursor)?)
        }
        _ => return Err(start.unexpected("a duration")),
    };
    cursor.close();
    cursor.expect(")")?;
    Ok(span)
}

/// Constants are folded, so that a bad one is found when the query is parsed.
fn combine(apply: Apply, left: Span, right: Span) -> Span {
    match (left, right) {
        (Span::Fixed(left), Span::Fixed(right)) => Span::Fixed(apply(left, right)),
        sides => Span::Binary(apply, Arc::new(sides)),
    }
}
