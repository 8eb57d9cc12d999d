//! Go's times and durations. In a template a time is the text that Go would print for it.

use gotmpl::Result;
use jiff::{Timestamp, ZonedDateTime};

use super::failure;

/// The zone's abbreviation follows.
const PRINTED: &str = "%Y-%m-%d %H:%M:%S%.f %z";

/// The parts of Go's reference time, longer before shorter, with what `strftime` calls them.
#[rustfmt::skip]
const LAYOUT: [(&str, &str); 25] = [
    ("January", "%B"), ("Jan", "%b"), ("Monday", "%A"), ("Mon", "%a"), ("MST", ""),
    ("Z07:00", "%:z"), ("Z0700", "%z"), ("-07:00", "%:z"), ("-0700", "%z"), (".000", "%.3f"),
    ("2006", "%Y"), ("01", "%m"), ("02", "%d"), ("_2", "%e"), ("03", "%I"), ("04", "%M"), ("05", "%S"), ("06", "%y"),
    ("15", "%H"), ("PM", "%p"), ("1", "%-m"), ("2", "%-d"), ("3", "%-I"), ("4", "%-M"), ("5", "%-S"),
];

fn nanoseconds(seconds: f64) -> Result<i64> {
    let nanoseconds = seconds * 1e9;
    if nanoseconds.abs() < i64::MAX as f64 {
        return Ok(nanoseconds as i64);
    }
    Err(failure(format!("{seconds} seconds is not within 292 years")))
}

pub(super) fn time(seconds: f64) -> Result<String> {
    let time = Timestamp::from_millisecond(nanoseconds(seconds)? / 1_000_000).map_err(failure)?;
    Ok(format!("{} UTC", time.strftime(PRINTED)))
}

/// With its zone's abbreviation.
pub(super) fn parse(printed: &str) -> Result<(ZonedDateTime, &str)> {
    let parsed = printed
        .rsplit_once(' ')
        .and_then(|(time, zone)| Some((ZonedDateTime::strptime(PRINTED, time).ok()?, zone)));
    parsed.ok_or_else(|| failure("expected a time, such as the result of toTime"))
}

pub(super) fn add(printed: &str, seconds: f64) -> Result<String> {
    let (time, zone) = parse(printed)?;
    let later = time
        .checked_add(jiff::SignedDuration::from_nanos(nanoseconds(seconds)?))
        .map_err(failure)?;
    Ok(format!("{} {zone}", later.strftime(PRINTED)))
}

pub(super) fn in_zone(printed: &str, zone: &str) -> Result<String> {
    let time = parse(printed)?.0.in_tz(zone).map_err(failure)?;
    Ok(format!("{} {}", time.strftime(PRINTED), time.strftime("%Z")))
}

pub(super) fn format(printed: &str, mut layout: &str) -> Result<String> {
    let (time, zone) = parse(printed)?;
    let mut formatted = String::new();
    while let Some(next) = layout.chars().next() {
        let part = LAYOUT.iter().find(|(reference, _)| layout.starts_with(reference));
        formatted += &match part {
            None => next.to_string(),
            Some(("MST", _)) => zone.to_owned(),
            Some(_) if next == 'Z' && time.offset().is_zero() => "Z".to_owned(),
            Some((_, pattern)) => time.strftime(pattern).to_string(),
        };
        layout = &layout[part.map_or(next.len_utf8(), |(reference, _)| reference.len())..];
    }
    Ok(formatted)
}

pub(super) fn duration(seconds: f64) -> Result<String> {
    let (sign, ns) = (if seconds < 0.0 { "-" } else { "" }, nanoseconds(seconds)?.abs());
    let (minutes, rest) = (ns / 60_000_000_000, (ns % 60_000_000_000) as f64 / 1e9);
    Ok(match ns {
        0 => "0s".to_owned(),
        ..1_000 => format!("{sign}{ns}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", ns as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", ns as f64 / 1e6),
        _ if minutes == 0 => format!("{sign}{rest}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{rest}s"),
        _ => format!("{sign}{}h{}m{rest}s", minutes / 60, minutes % 60),
    })
}
