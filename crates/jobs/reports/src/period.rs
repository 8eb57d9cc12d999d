//! The days that a report is about, in UTC.

use std::ops::Range;
use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use model::time::{DAY_MS, day_of};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const EPOCH: Date = jiff::civil::date(1970, 1, 1);
const MAX_DAYS: u32 = 732;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, example = "2026-01")]
pub struct Month(Date);

impl Month {
    fn of(time_ms: i64) -> Self {
        let time = jiff::Timestamp::from_millisecond(time_ms.max(0)).unwrap_or_default();
        Self(TimeZone::UTC.to_datetime(time).date().first_of_month())
    }

    fn days(self) -> Range<u32> {
        let first = Day::of(self.0).0;
        first..first + self.0.days_in_month() as u32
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

/// In days since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, example = "2026-01-31")]
pub struct Day(pub(crate) u32);

impl Day {
    fn of(date: Date) -> Self {
        Self((date.duration_since(EPOCH).as_hours() / 24) as u32)
    }
}

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let date = Date::strptime("%Y-%m-%d", text.trim()).ok().filter(|date| *date >= EPOCH);
        date.map(Self::of).ok_or_else(|| format!("{text:?} is not a date: write it as 2026-01-31"))
    }
}

impl TryFrom<String> for Day {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Day> for String {
    fn from(day: Day) -> Self {
        day.to_string()
    }
}

impl std::fmt::Display for Day {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        EPOCH.saturating_add(jiff::SignedDuration::from_hours(i64::from(self.0) * 24)).fmt(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    first: u32,
    last: u32,
}

impl Period {
    /// This month, unless a month or a first day is given. The last day is today by default.
    pub fn new(
        month: Option<Month>,
        from: Option<Day>,
        to: Option<Day>,
        now_ms: i64,
    ) -> Result<Self, String> {
        let (first, last) = match (month, from, to) {
            (month, None, None) => {
                let days = month.unwrap_or(Month::of(now_ms)).days();
                (days.start, days.end - 1)
            }
            (None, Some(from), to) => (from.0, to.map_or(day_of(now_ms), |to| to.0)),
            (None, None, Some(_)) => return Err("give the first day too, with `from`".into()),
            (Some(_), ..) => return Err("give either a month, or `from` and `to`".into()),
        };
        match last.checked_sub(first) {
            None => {
                Err(format!("the last day, {}, is before the first, {}", Day(last), Day(first)))
            }
            Some(MAX_DAYS..) => Err(format!("a report covers at most {MAX_DAYS} days")),
            _ => Ok(Self { first, last }),
        }
    }

    /// As days since 1970.
    pub fn days(self) -> Range<u32> {
        self.first..self.last + 1
    }

    pub fn times_ms(self) -> Range<i64> {
        i64::from(self.first) * DAY_MS..i64::from(self.last + 1) * DAY_MS
    }

    pub(crate) fn month(self) -> Option<Month> {
        Some(Month::of(self.times_ms().start)).filter(|month| month.days() == self.days())
    }
}
