//! The times and the host that dmesg, the journal and syslog put before a message.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

const PREFIX_BYTES: usize = 160;
/// For dates without a year. It has a 29 February.
const LEAP_YEAR: i16 = 2024;

/// What a line's own stamp counts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Clock {
    Uptime,
    /// A date in an unknown time zone.
    Wall,
    /// The line has no stamp, and the record's time stands in.
    Record,
}

/// A replay keeps a line's stamp and makes its record time fresh.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LineTime {
    pub clock: Clock,
    pub stamp_us: i64,
    pub recorded_us: i64,
}

impl LineTime {
    pub fn of(line: &str, recorded_us: i64) -> Self {
        let (clock, stamp_us) = uptime_us(line)
            .map(|us| (Clock::Uptime, us))
            .or_else(|| Some((Clock::Wall, wall_us(line)?)))
            .unwrap_or((Clock::Record, recorded_us));
        Self { clock, stamp_us, recorded_us }
    }

    pub fn unstamped(recorded_us: i64) -> Self {
        Self { clock: Clock::Record, stamp_us: recorded_us, recorded_us }
    }
}

fn head(line: &str) -> &str {
    &line[..line.floor_char_boundary(PREFIX_BYTES)]
}

fn bracketed(line: &str) -> impl Iterator<Item = &str> {
    head(line).split('[').skip(1).filter_map(|rest| rest.split([']', '<']).next()).map(str::trim)
}

fn seconds_us(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once(['.', ','])?;
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    (digits(whole) && digits(fraction))
        .then(|| Some(i64::from(whole.parse::<u32>().ok()?) * 1_000_000 + fraction_us(fraction)))?
}

fn fraction_us(digits: &str) -> i64 {
    digits.bytes().chain([b'0'; 6]).take(6).fold(0, |us, digit| us * 10 + i64::from(digit - b'0'))
}

/// `[  123.456789]`, or the third field of /dev/kmsg's `6,4102,188204307,-;`.
pub fn uptime_us(line: &str) -> Option<i64> {
    bracketed(line).find_map(seconds_us).or_else(|| {
        let mut fields = head(line).split_once(';')?.0.split(',').map(str::parse::<u64>);
        let (_level, _sequence) = (fields.next()?.ok()?, fields.next()?.ok()?);
        let us = fields.next()?.ok()?;
        (us < 1 << 52).then_some(us as i64)
    })
}

/// `[  +0.000844]`: the time since the line before.
pub fn delta_us(line: &str) -> Option<i64> {
    bracketed(line).find_map(|inside| seconds_us(inside.strip_prefix('+')?.trim_start()))
}

/// The host that syslog and the journal name just before `kernel:`, or that starts the line.
pub fn host(line: &str) -> Option<&str> {
    let head = head(line);
    let in_syslog = || head[..head.to_ascii_lowercase().find(" kernel:")?].rsplit(' ').next();
    let has_letter = |word: &&str| word.contains(|c: char| c.is_ascii_alphabetic());
    in_syslog().filter(is_host_name).filter(has_letter).or_else(|| Some(split_host(line)?.0))
}

fn is_host_name(word: &&str) -> bool {
    !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

/// pdsh, clush and talosctl put `HOST: ` before each line. Drivers name themselves in the same way, so what follows
/// must look like the start of a line.
fn split_host(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.split_once(": ").filter(|(word, _)| is_host_name(word))?;
    let rest = rest.trim_start();
    let start = &rest[..rest.floor_char_boundary(48)];
    let is_stamped =
        start.starts_with('[') && uptime_us(start).is_some() || wall_us(start).is_some();
    let is_line =
        is_stamped || ["kern:", "kern ", "kernel:", "NVRM:"].iter().any(|s| rest.starts_with(s));
    let is_facility = ["kernel", "kern", "dmesg", "user", "daemon"].contains(&word);
    (is_line && !is_facility).then_some((word, rest))
}

/// The line without its host and its times.
pub fn message(line: &str) -> &str {
    let line = split_host(line).map_or(line, |(_, rest)| rest);
    let mut rest = head(line).find("kernel:").map_or(line, |at| &line[at + "kernel:".len()..]);
    while let Some((_, after)) = rest.trim_start().strip_prefix('[').and_then(|r| r.split_once(']'))
    {
        rest = after;
    }
    rest.trim()
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?: (?<iso_year>[0-9]{4})-(?<iso_month>[0-9]{2})-(?<iso_day>[0-9]{2})[Tt\x20]
          | (?<month>[^\x20\[]+?)\x20*(?<day>[0-9]{1,2})\x20
          | (?<day_first>[0-9]{1,2})\x20(?<month_last>[^\x200-9]+)\x20 )
        (?<hour>[0-9]{2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?
        (?:(?<zone>[+-][0-9]{2}):?(?<zone_minutes>[0-9]{2})|\x20(?<year>[0-9]{4})\]|[\x20\],Zz\x22\t]|$)";
    Regex::new(pattern).expect("the pattern is fixed and tested")
});

pub fn wall_us(line: &str) -> Option<i64> {
    let found = DATE.captures(head(line))?;
    let named = || Some(month(found.name("month").or(found.name("month_last"))?.as_str()));
    let date = DateTime::new(
        number(&found, &["iso_year", "year"]).unwrap_or(LEAP_YEAR),
        number(&found, &["iso_month"]).or_else(named)?,
        number(&found, &["iso_day", "day", "day_first"])?,
        number(&found, &["hour"])?,
        number(&found, &["minute"])?,
        number(&found, &["second"]).unwrap_or(0),
        0,
    );
    let hours: i32 = number(&found, &["zone"]).unwrap_or(0);
    let minutes: i32 = number(&found, &["zone_minutes"]).unwrap_or(0);
    let zone = Offset::from_seconds(hours * 3600 + hours.signum() * minutes * 60).ok()?;
    let fraction = found.name("fraction").map_or(0, |digits| fraction_us(digits.as_str()));
    Some(zone.to_timestamp(date.ok()?).ok()?.as_microsecond() + fraction)
}

fn number<T: std::str::FromStr>(found: &Captures, names: &[&str]) -> Option<T> {
    names.iter().find_map(|name| found.name(name))?.as_str().parse().ok()
}

/// Only the time between lines matters, so a month in another language may read as January, which has every day.
fn month(name: &str) -> i8 {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let name = name.to_ascii_lowercase();
    (1..).zip(MONTHS).find(|(_, month)| name.contains(month)).map_or(1, |(number, _)| number)
}
