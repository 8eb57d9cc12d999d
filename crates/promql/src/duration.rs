//! Durations such as `1h30m`.

use model::duration::{InvalidDuration, Syntax, parse_ns};
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, NS_PER_MS, SECOND_MS};

use crate::Error;

/// About 292 years: Prometheus counts nanoseconds in 64 bits.
pub(crate) const MAX_DURATION_MS: i64 = i64::MAX / 1_000_000;

const UNITS: [(&str, i64); 7] = [
    ("y", 365 * DAY_MS),
    ("w", 7 * DAY_MS),
    ("d", DAY_MS),
    ("h", HOUR_MS),
    ("m", MINUTE_MS),
    ("s", SECOND_MS),
    ("ms", 1),
];

/// Milliseconds.
pub fn parse_duration(text: &str) -> Result<i64, Error> {
    match parse_ns(text, Syntax::Prometheus) {
        Ok(ns) => Ok(ns / NS_PER_MS),
        Err(InvalidDuration::OutOfRange) => Err(Error::Invalid(format!(
            "duration out of range: {text:.64} is not within 292 years"
        ))),
        Err(InvalidDuration::Malformed) => Err(Error::Invalid(format!(
            "{text:?} is not a duration: write whole numbers with the units y, w, d, h, m, s and ms, such as 1h30m"
        ))),
    }
}

pub(crate) fn checked_ms(ms: f64) -> Result<i64, Error> {
    if ms.abs() <= MAX_DURATION_MS as f64 {
        return Ok(ms.round() as i64);
    }
    Err(Error::Invalid(format!("duration out of range: {:e} s is not within 292 years", ms / 1e3)))
}

/// The inverse of [`parse_duration`]. Years and weeks are used only when exact: `90d`, not `12w6d`.
pub fn format_duration(ms: i64) -> String {
    if ms == 0 {
        return "0s".to_owned();
    }
    let mut text = String::from(if ms < 0 { "-" } else { "" });
    let mut rest = ms.unsigned_abs();
    for (unit, unit_ms) in UNITS.map(|(unit, unit_ms)| (unit, unit_ms.unsigned_abs())) {
        if rest >= unit_ms && (!matches!(unit, "y" | "w") || rest.is_multiple_of(unit_ms)) {
            text += &format!("{}{unit}", rest / unit_ms);
            rest %= unit_ms;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_and_print_as_in_prometheus() {
        for (text, ms) in [("0s", 0), ("1h30m", 5_400_000), ("1s5ms", 1005), ("90d", 90 * DAY_MS)] {
            assert_eq!(parse_duration(text), Ok(ms));
            assert_eq!(format_duration(ms), text);
        }
        assert_eq!(format_duration(14 * DAY_MS), "2w");
        for bad in ["", "5", "m", "1m1h", "1m1m", "1.5h", "-1m", "1 m", "293y", "1é"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }
}
