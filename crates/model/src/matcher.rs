//! Label matchers, as PromQL, LogQL and alert routes write them.

use std::fmt;
use std::sync::Arc;

use regex::Regex;

use crate::{Labels, re2};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
pub enum MatchOp {
    #[strum(serialize = "=")]
    Equal,
    #[strum(serialize = "!=")]
    NotEqual,
    #[strum(serialize = "=~")]
    Regex,
    #[strum(serialize = "!~")]
    NotRegex,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("label {name}: {cause}")]
pub struct InvalidRegex {
    name: String,
    cause: String,
}

#[derive(Debug, Clone)]
pub struct Matcher {
    name: String,
    op: MatchOp,
    value: String,
    test: Test,
}

#[derive(Debug, Clone)]
enum Test {
    Same,
    /// In order. A dashboard's "All" lists thousands, which need no compiling.
    OneOf(Arc<[String]>),
    Regex(Regex),
}

impl Matcher {
    /// A regular expression is written for RE2 and must match the whole value.
    pub fn new(name: &str, op: MatchOp, value: &str) -> Result<Self, InvalidRegex> {
        let test = match op {
            MatchOp::Equal | MatchOp::NotEqual => Test::Same,
            MatchOp::Regex | MatchOp::NotRegex => match re2::literals(value) {
                Some(values) => Test::OneOf(values.into()),
                None => Test::Regex(
                    re2::compile_anchored(value)
                        .map_err(|cause| InvalidRegex { name: name.to_owned(), cause })?,
                ),
            },
        };
        Ok(Self { name: name.to_owned(), op, value: value.to_owned(), test })
    }

    pub fn equal(name: &str, value: &str) -> Self {
        Self {
            name: name.to_owned(),
            op: MatchOp::Equal,
            value: value.to_owned(),
            test: Test::Same,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn op(&self) -> MatchOp {
        self.op
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// Every value that passes, if the matcher spells them out.
    pub fn literals(&self) -> Option<&[String]> {
        match (self.op, &self.test) {
            (MatchOp::Equal, _) => Some(std::slice::from_ref(&self.value)),
            (MatchOp::Regex, Test::OneOf(values)) => Some(values),
            _ => None,
        }
    }

    /// An absent label is the empty value.
    pub fn matches_value(&self, value: &str) -> bool {
        let hit = match &self.test {
            Test::Same => self.value == value,
            Test::OneOf(values) => values.binary_search_by(|one| one.as_str().cmp(value)).is_ok(),
            Test::Regex(regex) => regex.is_match(value),
        };
        hit == matches!(self.op, MatchOp::Equal | MatchOp::Regex)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_value(labels.get(&self.name).unwrap_or_default())
    }
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.op, &self.value) == (&other.name, other.op, &other.value)
    }
}

impl Eq for Matcher {}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{:?}", self.name, self.op, self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matchers_are_anchored_and_read_an_absent_label_as_empty() {
        let labels = Labels::new([("node", "gpu-1\n")]);
        for (name, op, value, expected) in [
            ("node", "=~", "gpu", false),
            ("node", "=~", "x|gpu.*", true),
            ("node", "!~", "gpu.*", false),
            ("pod", "=", "", true),
            ("pod", "!=", "a", true),
            ("pod", "=~", ".+", false),
        ] {
            let matcher = Matcher::new(name, op.parse().unwrap(), value).unwrap();
            assert_eq!(matcher.matches(&labels), expected, "{matcher}");
        }
    }
}
