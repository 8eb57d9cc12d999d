//! The period that a read of logs, events or traces covers, in nanoseconds since 1970.

use std::ops::Range;

use jiff::Timestamp;
use model::time::{DAY_MS, HOUR_MS, NS_PER_MS, now_ms};

use crate::error::{ApiError, Result};
use crate::params::Params;

pub(crate) const SECOND_NS: i64 = 1_000_000_000;
pub(crate) const HOUR_NS: i64 = HOUR_MS * NS_PER_MS;
/// In 2100. Later times are read as this, which leaves room for arithmetic.
const LATEST_NS: i64 = 4_102_444_800 * SECOND_NS;
const A_TIME: &str = "a time: use RFC 3339, or seconds or nanoseconds since 1970";

pub(crate) fn now_ns() -> i64 {
    now_ms() * NS_PER_MS
}

/// Past any time that a sender whose clock runs ahead may give.
pub(crate) fn open_end_ns() -> i64 {
    now_ns() + DAY_MS * NS_PER_MS
}

/// RFC 3339, in UTC.
pub(crate) fn format_ns(time_ns: i64) -> String {
    Timestamp::from_nanosecond(time_ns.into()).unwrap_or_default().to_string()
}

/// As in Loki, a whole number of more than ten digits is nanoseconds. But thirteen would be a time in the first
/// hours of 1970, so they are milliseconds.
fn parse_ns(text: &str) -> Option<i64> {
    let time_ns = match text.parse::<i128>() {
        Ok(time_ms) if text.len() == 13 => time_ms * i128::from(NS_PER_MS),
        Ok(time_ns) if text.len() > 10 => time_ns,
        _ => match text.parse::<f64>() {
            Ok(seconds) if seconds.is_finite() => {
                ((seconds * 1e6).round() as i128).saturating_mul(1_000)
            }
            _ => text.parse::<Timestamp>().ok()?.as_nanosecond(),
        },
    };
    Some(time_ns.clamp(0, LATEST_NS.into()) as i64)
}

impl Params {
    pub fn time_ns(&self, name: &str) -> Result<Option<i64>> {
        self.read(name, A_TIME, parse_ns)
    }

    pub fn duration_ns(&self, name: &str) -> Result<Option<i64>> {
        self.read(name, "a duration such as 30s, or a number of seconds", |text| {
            let seconds = text.parse::<f64>().ok().filter(|seconds| seconds.is_finite());
            let duration_ns = seconds.map(|seconds| (seconds * 1e9).round() as i64);
            duration_ns
                .or(model::duration::parse_go_ns(text))
                .filter(|ns| (0..LATEST_NS).contains(ns))
        })
    }

    /// From `start`, or else `since` before the end, up to `end`.
    pub fn period(&self, default_end_ns: i64, default_since_ns: i64) -> Result<Range<i64>> {
        let end_ns = self.time_ns("end")?.unwrap_or(default_end_ns);
        let since_ns = self.duration_ns("since")?.unwrap_or(default_since_ns);
        let start_ns = self.time_ns("start")?.unwrap_or((end_ns.min(now_ns()) - since_ns).max(0));
        if start_ns > end_ns {
            let (start, end) = (format_ns(start_ns), format_ns(end_ns));
            return Err(ApiError::bad_request(format!(
                "the start, {start}, is after the end, {end}"
            )));
        }
        Ok(start_ns..end_ns)
    }

    /// A count from 1 to `max`. Clients send 0 for the default.
    pub fn count(&self, name: &str, default: usize, max: usize) -> Result<usize> {
        let expected = format!("a whole number up to {max}");
        let count =
            self.read(name, &expected, |text| text.parse().ok().filter(|count| *count <= max))?;
        Ok(count.filter(|count| *count > 0).unwrap_or(default))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_seconds_nanoseconds_or_rfc_3339() {
        for (text, expected) in [
            ("1700000000", Some(1_700_000_000_000_000_000)),
            ("1700000000250", Some(1_700_000_000_250_000_000)),
            ("1700000000.25", Some(1_700_000_000_250_000_000)),
            ("1700000000000000001", Some(1_700_000_000_000_000_001)),
            ("2023-11-14T23:13:20.000000001+01:00", Some(1_700_000_000_000_000_001)),
            ("-5", Some(0)),
            ("1e300", Some(LATEST_NS)),
            ("NaN", None),
            ("noon", None),
        ] {
            assert_eq!(parse_ns(text), expected, "{text}");
        }
    }
}
