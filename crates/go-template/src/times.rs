//! Go's times and durations. In a template a time is the text that Go would print for it.

use gotmpl::Result;
use jiff::Timestamp;

use super::failure;

const PRINTED: &str = "%Y-%m-%d %H:%M:%S%.f %z UTC";

/// The parts of Go's reference time, longer before shorter, with what `strftime` calls them. Times are in UTC.
#[rustfmt::skip]
const LAYOUT: [(&str, &str); 25] = [
    ("January", "%B"), ("Jan", "%b"), ("Monday", "%A"), ("Mon", "%a"), ("MST", "UTC"),
    ("Z07:00", "Z"), ("Z0700", "Z"), ("-07:00", "+00:00"), ("-0700", "+0000"), (".000", "%.3f"),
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
    Ok(time.strftime(PRINTED).to_string())
}

pub(super) fn format(printed: &str, mut layout: &str) -> Result<String> {
    let time = Timestamp::strptime(PRINTED, printed)
        .map_err(|_| failure("Format needs the result of toTime"))?;
    let mut formatted = String::new();
    while let Some(next) = layout.chars().next() {
        let part = LAYOUT.iter().find(|(reference, _)| layout.starts_with(reference));
        formatted +=
            &part.map_or(next.to_string(), |(_, pattern)| time.strftime(pattern).to_string());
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
