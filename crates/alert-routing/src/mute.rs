//! Silences and maintenance windows: times when matching alerts page nobody.

use jiff::Timestamp;
use jiff::civil::Time as TimeOfDay;
use jiff::tz::TimeZone;
use model::time::{DAY_MS, MINUTE_MS, Time};
use model::{CustomerId, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Matchers, Period, check_name};

const MAX_WINDOW_DAYS: i64 = 7;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Silence {
    pub id: i64,
    pub matchers: Matchers,
    pub starts_at: Time,
    pub ends_at: Time,
    pub owner: String,
    pub comment: String,
    /// The customer that made it. It then mutes only that customer's own rules and receivers.
    #[serde(default)]
    pub customer: Option<CustomerId>,
    #[serde(default)]
    pub updated_at: Option<Time>,
}

impl Silence {
    pub fn check(&self, now_ms: i64) -> Result<(), String> {
        check_selective(&self.matchers)?;
        if self.ends_at.0 <= self.starts_at.0.max(now_ms) {
            return Err(format!(
                "the silence ends at {}, before it starts or in the past",
                self.ends_at
            ));
        }
        Ok(())
    }

    pub fn is_active(&self, now_ms: i64) -> bool {
        (self.starts_at.0..self.ends_at.0).contains(&now_ms)
    }
}

/// A slip such as `node=""` or `node=~".*"` would mute the whole fleet.
fn check_selective(matchers: &Matchers) -> Result<(), String> {
    if matchers.matches(&Labels::default()) {
        return Err(format!(
            "the matchers {matchers} would also match an alert with no labels: add one such as cluster=\"name\""
        ));
    }
    Ok(())
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(ascii_case_insensitive)]
pub enum Weekday {
    #[strum(serialize = "monday", serialize = "mon")]
    Monday,
    #[strum(serialize = "tuesday", serialize = "tue")]
    Tuesday,
    #[strum(serialize = "wednesday", serialize = "wed")]
    Wednesday,
    #[strum(serialize = "thursday", serialize = "thu")]
    Thursday,
    #[strum(serialize = "friday", serialize = "fri")]
    Friday,
    #[strum(serialize = "saturday", serialize = "sat")]
    Saturday,
    #[strum(serialize = "sunday", serialize = "sun")]
    Sunday,
}

impl TryFrom<String> for Weekday {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|_| format!("{text:?} is not a weekday such as monday or mon"))
    }
}

/// A silence that comes back every week. For a single occasion, use a silence that starts later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MaintenanceWindow {
    pub name: String,
    pub matchers: Matchers,
    /// The days on which it starts: every day if empty.
    #[serde(default)]
    pub weekdays: Vec<Weekday>,
    /// The local time of day.
    #[schema(example = "22:00")]
    pub start: String,
    pub duration: Period,
    /// An IANA name: UTC unless set.
    pub time_zone: Option<String>,
    /// The caller unless set.
    pub owner: Option<String>,
}

impl MaintenanceWindow {
    pub fn check(&self) -> Result<(), String> {
        check_name("maintenance window", &self.name)?;
        check_selective(&self.matchers)?;
        if !(MINUTE_MS..=MAX_WINDOW_DAYS * DAY_MS).contains(&self.duration.0) {
            return Err(format!(
                "duration {} is not between 1m and {MAX_WINDOW_DAYS}d",
                self.duration
            ));
        }
        self.clock().map(drop)
    }

    fn clock(&self) -> Result<(TimeOfDay, TimeZone), String> {
        let start = TimeOfDay::strptime("%H:%M", &self.start)
            .map_err(|_| format!("start {:?} is not a time of day such as 22:00", self.start))?;
        let Some(name) = &self.time_zone else { return Ok((start, TimeZone::UTC)) };
        let zone = TimeZone::get(name)
            .map_err(|_| format!("{name:?} is not a known time zone such as Europe/Berlin"))?;
        Ok((start, zone))
    }

    /// The start and end of each occasion from a week before `now_ms` to a week after.
    pub(crate) fn occasions(&self, now_ms: i64) -> Vec<std::ops::Range<i64>> {
        let (Ok((start, zone)), Ok(now)) = (self.clock(), Timestamp::from_millisecond(now_ms))
        else {
            return Vec::new();
        };
        let today = zone.to_datetime(now).date();
        (-MAX_WINDOW_DAYS..=MAX_WINDOW_DAYS)
            .filter_map(|days| today.checked_add(jiff::Span::new().days(days)).ok())
            .filter(|date| {
                let day = date.weekday().to_monday_zero_offset();
                self.weekdays.is_empty() || self.weekdays.iter().any(|chosen| *chosen as i8 == day)
            })
            .filter_map(|date| zone.to_timestamp(date.to_datetime(start)).ok())
            .map(|opens| opens.as_millisecond()..opens.as_millisecond() + self.duration.0)
            .collect()
    }
}
