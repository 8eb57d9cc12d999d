//! Numbers as Go prints them, and as Prometheus's `humanize` functions do.

const LARGE: [&str; 8] = ["k", "M", "G", "T", "P", "E", "Z", "Y"];
const BINARY: [&str; 8] = ["ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"];
const SMALL: [&str; 8] = ["m", "u", "n", "p", "f", "a", "z", "y"];

/// Go's `%v`.
pub(super) fn shortest(value: f64) -> String {
    general(value, &format!("{value:e}"), 6)
}

/// Go's `%.4g`.
pub(super) fn four_digits(value: f64) -> String {
    general(value, &format!("{value:.3e}"), 4)
}

/// `scientific` is the value rounded to the digits that are wanted.
fn general(value: f64, scientific: &str, exponent_from: i32) -> String {
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return promql::format_float(value);
    };
    let exponent: i32 = exponent.parse().unwrap_or(0);
    if (-4..exponent_from).contains(&exponent) {
        return promql::format_float(scientific.parse().unwrap_or(value));
    }
    let digits = if digits.contains('.') {
        digits.trim_end_matches('0').trim_end_matches('.')
    } else {
        digits
    };
    format!("{digits}e{exponent:+03}")
}

fn scaled(mut value: f64, prefixes: [&str; 8], next: impl Fn(f64) -> Option<f64>) -> String {
    let mut chosen = "";
    for prefix in prefixes {
        let Some(rescaled) = next(value).filter(|_| value.is_finite() && value != 0.0) else {
            break;
        };
        (value, chosen) = (rescaled, prefix);
    }
    four_digits(value) + chosen
}

pub(super) fn humanize(value: f64) -> String {
    if value.abs() >= 1.0 {
        scaled(value, LARGE, |value| (value.abs() >= 1e3).then_some(value / 1e3))
    } else {
        scaled(value, SMALL, |value| (value.abs() < 1.0).then_some(value * 1e3))
    }
}

pub(super) fn humanize_1024(value: f64) -> String {
    scaled(value, BINARY, |value| (value.abs() >= 1024.0).then_some(value / 1024.0))
}

pub(super) fn humanize_duration(seconds: f64) -> String {
    if !seconds.is_finite() {
        return four_digits(seconds);
    }
    if seconds.abs() < 60.0 {
        return humanize(seconds) + "s";
    }
    let whole = seconds.abs() as i64;
    let parts = [
        (whole / 86_400, "d"),
        (whole / 3_600 % 24, "h"),
        (whole / 60 % 60, "m"),
        (whole % 60, "s"),
    ];
    let parts = parts
        .iter()
        .skip_while(|(count, _)| *count == 0)
        .map(|(count, unit)| format!("{count}{unit}"));
    format!("{}{}", if seconds < 0.0 { "-" } else { "" }, parts.collect::<Vec<_>>().join(" "))
}
