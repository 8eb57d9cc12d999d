//! Lists of label matchers in Alertmanager's syntax.

use std::fmt;

use model::{CLUSTER_LABEL, CUSTOMER_LABEL, Labels, MatchOp, Matcher};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_MATCHERS: usize = 64;

/// All must match. Each is written `severity="critical"`, with `=`, `!=`, `=~` or `!~`; the quotes are optional.
/// One text may hold several, with commas or spaces between them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
#[schema(value_type = Vec<String>, example = json!(["severity=\"critical\""]))]
pub struct Matchers(Vec<Matcher>);

impl Matchers {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|matcher| matcher.matches(labels))
    }

    /// One matcher as text.
    pub fn write(name: &str, op: MatchOp, value: &str) -> String {
        let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        format!("{name}{op}\"{value}\"")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether they match nothing but alerts with this label.
    pub fn require(&self, label: &str, value: &str) -> bool {
        self.0.contains(&Matcher::equal(label, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Matcher> {
        self.0.iter()
    }

    /// The labels that an alert must have.
    pub(crate) fn required(&self) -> impl Iterator<Item = (&str, &str)> {
        let exact = self.iter().filter(|m| m.op() == MatchOp::Equal && !m.value().is_empty());
        exact.map(|matcher| (matcher.name(), matcher.value()))
    }

    /// A warning for each cluster or customer that they name and that does not exist.
    pub fn unknown_names(&self, exists: impl Fn(&str, &str) -> bool) -> Vec<String> {
        let places =
            self.iter().filter(|matcher| [CLUSTER_LABEL, CUSTOMER_LABEL].contains(&matcher.name()));
        let named = places.flat_map(|matcher| {
            let is_exact = matcher.op() == MatchOp::NotEqual;
            let values = matcher.literals().unwrap_or_default().iter().map(String::as_str);
            values.chain(is_exact.then_some(matcher.value())).map(|value| (matcher.name(), value))
        });
        let unknown = named.filter(|(label, value)| !value.is_empty() && !exists(label, value));
        let warn = |(label, value)| {
            format!(
                "{self} names the {label} {value:?}, which is not registered: if your senders set that label, match exported_{label}"
            )
        };
        unknown.map(warn).collect()
    }

    pub(crate) fn mention(&self, label: &str) -> bool {
        self.0.iter().any(|matcher| matcher.name() == label)
    }
}

impl TryFrom<Vec<String>> for Matchers {
    type Error = String;

    fn try_from(texts: Vec<String>) -> Result<Self, String> {
        let mut matchers = Vec::new();
        for text in &texts {
            let text = text.trim();
            let mut rest = text.strip_prefix('{').and_then(|t| t.strip_suffix('}')).unwrap_or(text);
            loop {
                let (name, op, value) = take_matcher(&mut rest).ok_or_else(|| {
                    format!("{text:?} is not a matcher such as severity=\"critical\" or node=~\"gpu-.*\"")
                })?;
                if matchers.len() == MAX_MATCHERS {
                    return Err(format!("a list may hold {MAX_MATCHERS} matchers at most"));
                }
                matchers.push(Matcher::new(name, op, &value).map_err(|error| error.to_string())?);
                if rest.trim().is_empty() {
                    break;
                }
            }
        }
        Ok(Self(matchers))
    }
}

/// Reads one matcher, and the comma or the spaces after it.
fn take_matcher<'a>(rest: &mut &'a str) -> Option<(&'a str, MatchOp, String)> {
    let (name, after) = rest.split_at(rest.find(['=', '!'])?);
    let name = name.trim();
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || "\"'{},".contains(c)) {
        return None;
    }
    let op = ["=~", "!~", "!=", "="].into_iter().find(|op| after.starts_with(op))?;
    let after = after[op.len()..].trim_start();
    let (value, after) = match after.strip_prefix('"') {
        Some(quoted) => take_quoted(quoted)?,
        None => {
            let (value, after) = after.split_at(unquoted_length(after));
            // `a=='b'` and `a='b'` would otherwise match nothing, silently.
            if value.starts_with(['=', '\'']) || value.contains('"') {
                return None;
            }
            (value.trim_end().to_owned(), after)
        }
    };
    let next = after.trim_start();
    let is_apart = after.is_empty() || next.len() < after.len();
    *rest = next.strip_prefix(',').or(is_apart.then_some(next))?;
    Some((name, op.parse().ok()?, value))
}

/// A value without quotes may hold spaces, but not the start of another matcher.
fn unquoted_length(text: &str) -> usize {
    let text = text.split(',').next().unwrap_or_default();
    let starts_matcher = |rest: &str| {
        let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_./-".contains(c));
        let has_operator = ["=", "!=", "!~"].iter().any(|op| after.trim_start().starts_with(op));
        after.len() < rest.len() && has_operator
    };
    let mut spaces = text.match_indices(char::is_whitespace);
    spaces.find(|(at, space)| starts_matcher(&text[at + space.len()..])).map_or(text.len(), |s| s.0)
}

/// Other escapes than `\"`, `\\` and `\n` keep their backslash, so that `"\d+"` means what it seems to.
fn take_quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

fn write(matcher: &Matcher) -> String {
    Matchers::write(matcher.name(), matcher.op(), matcher.value())
}

impl From<Matchers> for Vec<String> {
    fn from(matchers: Matchers) -> Self {
        matchers.0.iter().map(write).collect()
    }
}

impl fmt::Display for Matchers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.0.iter().map(write).collect::<Vec<_>>().join(","))
    }
}
