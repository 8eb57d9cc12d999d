//! Instants are milliseconds since 1970 in UTC, unless a name says otherwise.

use jiff::Timestamp;

pub const SECOND_MS: i64 = 1_000;
pub const MINUTE_MS: i64 = 60 * SECOND_MS;
pub const HOUR_MS: i64 = 60 * MINUTE_MS;
pub const DAY_MS: i64 = 24 * HOUR_MS;
pub const NS_PER_MS: i64 = 1_000_000;

/// For services. Pure crates take the time as an argument.
pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Days since 1970.
#[inline]
pub fn day_of(time_ms: i64) -> u32 {
    (time_ms / DAY_MS).clamp(0, u32::MAX.into()) as u32
}

/// RFC 3339, in UTC.
pub fn format(time_ms: i64) -> String {
    let limits = (Timestamp::MIN.as_millisecond(), Timestamp::MAX.as_millisecond());
    Timestamp::from_millisecond(time_ms.clamp(limits.0, limits.1)).unwrap_or_default().to_string()
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a time: use RFC 3339, such as 2026-01-31T09:00:00Z, or seconds since 1970")]
pub struct InvalidTime(String);

/// Reads RFC 3339 or Unix seconds, as Prometheus's API does.
pub fn parse(text: &str) -> Result<i64, InvalidTime> {
    let time = match text.parse::<f64>() {
        Ok(seconds) if seconds.is_finite() => {
            Timestamp::from_millisecond((seconds * 1e3).round() as i64)
        }
        _ => text.parse(),
    };
    time.map(Timestamp::as_millisecond).map_err(|_| InvalidTime(text.to_owned()))
}

/// An instant that JSON shows as RFC 3339.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    utoipa::ToSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

impl From<Time> for String {
    fn from(time: Time) -> Self {
        format(time.0)
    }
}

impl TryFrom<String> for Time {
    type Error = InvalidTime;

    fn try_from(text: String) -> Result<Self, InvalidTime> {
        text.parse()
    }
}

impl std::str::FromStr for Time {
    type Err = InvalidTime;

    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        parse(text).map(Self)
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_rfc_3339_or_unix_seconds() {
        assert_eq!(parse("1970-01-01T01:00:01.5+01:00").unwrap(), 1500);
        assert_eq!(parse("1.5").unwrap(), 1500);
        assert_eq!(format(1500), "1970-01-01T00:00:01.5Z");
        for bad in ["", "NaN", "1e300", "yesterday", "2026-01-01"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
