//! Durations and sizes, as queries and log lines write them.

use model::duration::parse_go_ns;

pub(crate) fn duration_seconds(text: &str) -> Option<f64> {
    parse_go_ns(text).map(|ns| ns as f64 / 1e9)
}

/// `42`, `3k`, `1.5 MiB`, in any letter case.
pub(crate) fn bytes(text: &str) -> Option<f64> {
    let end = text.find(|c| !is_decimal(c) && c != ',').unwrap_or(text.len());
    let number: f64 = text[..end].replace(',', "").parse().ok()?;
    let unit = text[end..].trim().to_ascii_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, base) = match unit.strip_suffix('i') {
        Some(prefix) if !prefix.is_empty() => (prefix, 1024_f64),
        _ => (unit, 1000_f64),
    };
    let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|known| *known == prefix)?;
    Some((number * base.powi(power as i32)).trunc())
}

fn is_decimal(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// How a label's text becomes a number.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Number,
    Seconds,
    Bytes,
}

impl Unit {
    pub fn read(self, text: &str) -> Option<f64> {
        match self {
            Self::Number => text.parse().ok(),
            Self::Seconds => duration_seconds(text),
            Self::Bytes => bytes(text),
        }
    }

    pub fn complaint(self, text: &str) -> String {
        let kind = match self {
            Self::Number => "a number",
            Self::Seconds => "a duration",
            Self::Bytes => "a size",
        };
        format!("\"{text:.64}\" is not {kind}")
    }
}
