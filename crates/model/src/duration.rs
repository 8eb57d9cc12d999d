//! Reads durations such as `1h30m`.

use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS, NS_PER_MS, SECOND_MS};

/// What each language allows beyond whole numbers with the units `y` to `ms`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Each unit comes at most once, the larger first.
    Prometheus,
    /// A sign, fractions, `us` and `ns`, in any order.
    Go,
    /// Go's, with spaces and units in words: `1 hour 30 min`.
    Words,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InvalidDuration {
    Malformed,
    /// Beyond 292 years, which is 64 bits of nanoseconds.
    OutOfRange,
}

/// The larger first: symbols, words in the singular, and nanoseconds.
const UNITS: [(&[&str], &[&str], i64); 9] = [
    (&["y"], &["year"], 365 * DAY_MS * NS_PER_MS),
    (&["w"], &["week", "wk"], 7 * DAY_MS * NS_PER_MS),
    (&["d"], &["day"], DAY_MS * NS_PER_MS),
    (&["h"], &["hour", "hr"], HOUR_MS * NS_PER_MS),
    (&["m"], &["minute", "min"], MINUTE_MS * NS_PER_MS),
    (&["s"], &["second", "sec"], SECOND_MS * NS_PER_MS),
    (&["ms"], &["millisecond", "msec"], NS_PER_MS),
    (&["us", "µs", "μs"], &[], 1_000),
    (&["ns"], &[], 1),
];

/// Nanoseconds. `0` needs no unit.
pub fn parse_ns(text: &str, syntax: Syntax) -> Result<i64, InvalidDuration> {
    use InvalidDuration::{Malformed, OutOfRange};
    let is_strict = syntax == Syntax::Prometheus;
    let is_number = |c: char| c.is_ascii_digit() || c == '.' && !is_strict;
    let mut rest = text.strip_prefix(['-', '+']).filter(|_| !is_strict).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let (mut total, mut previous_ns) = (0_i64, i64::MAX);
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c)).ok_or(Malformed)?);
        let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let unit_ns = unit_ns(unit, syntax).ok_or(Malformed)?;
        if is_strict && !(NS_PER_MS..previous_ns).contains(&unit_ns) {
            return Err(Malformed);
        }
        let number: f64 = number.parse().map_err(|_| Malformed)?;
        let fraction = (number.fract() * unit_ns as f64).round() as i64;
        let term =
            (number as i64).checked_mul(unit_ns).and_then(|whole| whole.checked_add(fraction));
        total = term.and_then(|term| total.checked_add(term)).ok_or(OutOfRange)?;
        if after.is_empty() {
            return Ok(if text.starts_with('-') { -total } else { total });
        }
        (rest, previous_ns) = (after, unit_ns);
    }
}

/// As LogQL, TraceQL and their APIs write it.
pub fn parse_go_ns(text: &str) -> Option<i64> {
    parse_ns(text, Syntax::Go).ok()
}

fn unit_ns(unit: &str, syntax: Syntax) -> Option<i64> {
    let allows_words = syntax == Syntax::Words;
    let unit = if allows_words { unit.trim_matches([' ', ',']) } else { unit };
    let singular = unit.strip_suffix('s').unwrap_or(unit);
    let found = UNITS.iter().find(|(symbols, words, _)| {
        symbols.contains(&unit) || allows_words && words.contains(&singular)
    });
    Some(found?.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_syntax_takes_all_that_the_one_before_it_does() {
        let syntaxes = [Syntax::Prometheus, Syntax::Go, Syntax::Words];
        for (text, first_to_take_it, ns) in [
            ("1h30m", 0, 5_400_000_000_000),
            ("0", 0, 0),
            ("-1.5ms", 1, -1_500_000),
            ("2µs", 1, 2_000),
            ("30m1h", 1, 5_400_000_000_000),
            ("1 hour, 30 mins", 2, 5_400_000_000_000),
        ] {
            for (at, syntax) in syntaxes.into_iter().enumerate() {
                let expected = (at >= first_to_take_it).then_some(ns);
                assert_eq!(parse_ns(text, syntax).ok(), expected, "{text} as {syntax:?}");
            }
        }
        for text in ["", "5", "m", "1x", "1..2s", "999999y"] {
            assert!(syntaxes.iter().all(|syntax| parse_ns(text, *syntax).is_err()), "{text}");
        }
    }
}
