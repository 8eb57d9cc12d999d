//! A calendar month in UTC.

use std::ops::Range;
use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use model::time::DAY_MS;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const EPOCH: Date = jiff::civil::date(1970, 1, 1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, example = "2026-01")]
pub struct Month(Date);

impl Month {
    pub fn of(time_ms: i64) -> Self {
        let time = jiff::Timestamp::from_millisecond(time_ms.max(0)).unwrap_or_default();
        Self(TimeZone::UTC.to_datetime(time).date().first_of_month())
    }

    /// As days since 1970.
    pub fn days(self) -> Range<u32> {
        let first = (self.0.duration_since(EPOCH).as_hours() / 24) as u32;
        first..first + self.0.days_in_month() as u32
    }

    pub fn times_ms(self) -> Range<i64> {
        let days = self.days();
        i64::from(days.start) * DAY_MS..i64::from(days.end) * DAY_MS
    }
}

impl FromStr for Month {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let first = Date::strptime("%Y-%m-%d", format!("{}-01", text.trim()))
            .ok()
            .filter(|date| *date >= EPOCH);
        first.map(Self).ok_or_else(|| format!("{text:?} is not a month: write it as 2026-01"))
    }
}

impl TryFrom<String> for Month {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Month> for String {
    fn from(month: Month) -> Self {
        month.to_string()
    }
}

impl std::fmt::Display for Month {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.strftime("%Y-%m").fmt(f)
    }
}
