//! Regular expressions are written for RE2, which Prometheus, Loki and ClickHouse run. The `regex` crate reads a few of them
//! differently, so they are rewritten: a filter must give one answer wherever it runs.

mod cost;

use std::sync::LazyLock;

pub use cost::{QUERY_BUDGET_BYTES, within_budget};
use regex::{Regex, RegexBuilder};

/// The characters that do not stand for themselves.
pub const SPECIAL: &[char] =
    &['\\', '.', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$'];

static REPETITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\{[0-9]+(,[0-9]*)?\}").expect("a valid expression"));
static NAMED_CLASS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\[:\^?[a-z]+:\]").expect("a valid expression"));

pub fn compile(pattern: &str) -> Result<Regex, String> {
    build(pattern, "", "")
}

/// Matches whole values only, and `.` matches a line break, as in Prometheus 3.
pub fn compile_anchored(pattern: &str) -> Result<Regex, String> {
    build(pattern, "^(?s:", ")$")
}

fn build(pattern: &str, before: &str, after: &str) -> Result<Regex, String> {
    let invalid = |cause: &str| format!("invalid regular expression `{pattern:.80}`: {cause}");
    let translated = translate(pattern);
    // This also parses it alone: `a)|(b` is valid once it has been wrapped.
    cost::charge(&translated).map_err(|cause| invalid(&cause))?;
    let whole = [before, &translated, after].concat();
    RegexBuilder::new(&whole).size_limit(QUERY_BUDGET_BYTES).build().map_err(|error| {
        // The lines before the last quote the rewritten expression, which the user has not seen.
        invalid(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

/// Every whole value that matches, in order, if the pattern spells them out as Grafana's `(a|b\.c)` does.
pub fn literals(pattern: &str) -> Option<Vec<String>> {
    let pattern = pattern.strip_prefix('^').and_then(|p| p.strip_suffix('$')).unwrap_or(pattern);
    let pattern = pattern.strip_prefix('(').and_then(|p| p.strip_suffix(')')).unwrap_or(pattern);
    let (mut values, mut value, mut characters) = (Vec::new(), String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '|' => values.push(std::mem::take(&mut value)),
            '\\' => {
                value.push(characters.next().filter(|c| SPECIAL.contains(c) || "-/".contains(*c))?)
            }
            special if SPECIAL.contains(&special) => return None,
            plain => value.push(plain),
        }
    }
    values.push(value);
    values.sort_unstable();
    values.dedup();
    Some(values)
}

/// In RE2, `\d`, `\s`, `\w` and `\b` are ASCII, `\Q...\E` quotes, a brace that starts no repetition is itself, and a
/// class has no nesting and no operators.
pub fn translate(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(c) = rest.chars().next() {
        let verbatim = match c {
            '{' if !in_class => REPETITION.find(rest).map(|found| found.len()),
            '[' if in_class => NAMED_CLASS.find(rest).map(|found| found.len()),
            '[' => {
                in_class = true;
                ["[^]", "[]", "["].into_iter().find(|open| rest.starts_with(open)).map(str::len)
            }
            ']' if in_class => {
                in_class = false;
                Some(1)
            }
            '\\' => {
                rest = escape(&rest[1..], &mut out);
                continue;
            }
            '&' | '~' => None,
            // After a class such as \w, a hyphen is itself.
            '-' if in_class
                && (out.ends_with(']') && !out.ends_with("\\]") || out.ends_with('-')) =>
            {
                None
            }
            _ => Some(c.len_utf8()),
        };
        if verbatim.is_none() {
            out.push('\\');
        }
        let (text, after) = rest.split_at(verbatim.unwrap_or(1));
        out.push_str(text);
        rest = after;
    }
    out
}

fn escape<'a>(rest: &'a str, out: &mut String) -> &'a str {
    let mut chars = rest.chars();
    let escaped = chars.next();
    let after = chars.as_str();
    match escaped {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some('B') => out.push_str(r"(?-u:\B)"),
        Some(c @ ('<' | '>')) => out.push(c),
        Some('Q') => {
            let (quoted, after) = after.split_once(r"\E").unwrap_or((after, ""));
            out.push_str(&regex::escape(quoted));
            return after;
        }
        Some('p' | 'P' | 'x') if after.starts_with('{') => {
            let (whole, after) = rest.split_at(rest.find('}').map_or(rest.len(), |end| end + 1));
            out.push('\\');
            out.push_str(whole);
            return after;
        }
        other => out.extend(['\\'].into_iter().chain(other)),
    }
    after
}
