//! Alertmanager's time intervals, in or outside of which a route is muted.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// It holds while any of its intervals does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedTimeInterval {
    pub name: String,
    #[serde(default)]
    pub time_intervals: Vec<TimeInterval>,
}

/// Each list that is given must have an entry that matches. Entries may be ranges, such as `monday:friday`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TimeInterval {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    times: Vec<TimesOfDay>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    weekdays: Vec<String>,
    /// A negative one counts from the month's end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    days_of_month: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    months: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    years: Vec<String>,
    /// An IANA name: UTC unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TimesOfDay {
    start_time: String,
    /// The first minute left out, up to `24:00`.
    end_time: String,
}

impl NamedTimeInterval {
    /// Every entry is read whatever the time, so this also checks them.
    pub(crate) fn contains(&self, time_ms: i64) -> Result<bool, String> {
        any(&self.time_intervals, |interval| interval.contains(time_ms))
            .map(|holds| holds && !self.time_intervals.is_empty())
            .map_err(|cause| format!("time interval {}: {cause}", self.name))
    }
}

impl TimeInterval {
    fn contains(&self, time_ms: i64) -> Result<bool, String> {
        let zone = match self.location.as_deref() {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(name)
                .map_err(|_| format!("{name:?} is not a known time zone such as Europe/Berlin"))?,
        };
        let now =
            ZonedDateTime::new(Timestamp::from_millisecond(time_ms).unwrap_or_default(), zone);
        let minute = i32::from(now.hour()) * 60 + i32::from(now.minute());
        let last_day = i32::from(now.days_in_month());
        let named = |names: &[&str], first, text: &str| {
            names
                .iter()
                .zip(first..)
                .find(|(name, _)| name.eq_ignore_ascii_case(text))
                .map(|(_, number)| number)
        };
        let number = |text: &str, within: RangeInclusive<i32>| {
            text.parse().ok().filter(|n| within.contains(n))
        };
        let matches = [
            any(&self.times, |TimesOfDay { start_time, end_time }| {
                let minutes = minute_of(start_time)
                    .zip(minute_of(end_time))
                    .filter(|(start, end)| start < end);
                let (start, end) = minutes.ok_or_else(|| {
                    format!("{start_time} to {end_time} is not a part of one day, such as 09:00 to 24:00")
                })?;
                Ok((start..end).contains(&minute))
            }),
            any(&self.weekdays, |text| {
                let days = range(text, "weekdays, from sunday to saturday", |day| {
                    named(&WEEKDAYS, 0, day)
                })?;
                Ok(days.contains(&now.weekday().to_sunday_zero_offset().into()))
            }),
            any(&self.days_of_month, |text| {
                // Days from the end are put after all others, so that `1:-1` is in order.
                let day = |day: &str| {
                    number(day, -31..=31)
                        .filter(|n| *n != 0)
                        .map(|n| if n < 0 { n + 100 } else { n })
                };
                let days = range(text, "days of a month", day)?;
                let [first, last] = [*days.start(), *days.end()]
                    .map(|n| if n > 31 { n - 99 + last_day } else { n });
                Ok((first..=last).contains(&now.day().into()))
            }),
            any(&self.months, |text| {
                let months = range(text, "months", |month| {
                    named(&MONTHS, 1, month).or(number(month, 1..=12))
                })?;
                Ok(months.contains(&now.month().into()))
            }),
            any(&self.years, |text| {
                Ok(range(text, "years", |year| number(year, 0..=9999))?
                    .contains(&now.year().into()))
            }),
        ];
        matches.into_iter().try_fold(true, |all, one| Ok(one? && all))
    }
}

/// True for an empty list.
fn any<T>(items: &[T], test: impl Fn(&T) -> Result<bool, String>) -> Result<bool, String> {
    items.iter().try_fold(items.is_empty(), |found, item| Ok(test(item)? || found))
}

fn range(
    text: &str,
    what: &str,
    read: impl Fn(&str) -> Option<i32>,
) -> Result<RangeInclusive<i32>, String> {
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    let range = read(first.trim()).zip(read(last.trim())).map(|(first, last)| first..=last);
    range
        .filter(|range| !range.is_empty())
        .ok_or_else(|| format!("{text:?} is not a range of {what}"))
}

fn minute_of(text: &str) -> Option<i32> {
    let (hour, minute) = text.split_once(':')?;
    let (hour, minute) =
        (i32::from(hour.parse::<u8>().ok()?), i32::from(minute.parse::<u8>().ok()?));
    Some(hour * 60 + minute).filter(|total| minute < 60 && *total <= 24 * 60)
}
