//! A length of time as operators write it.

use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use model::duration::{Syntax, parse_ns};
use model::time::{DAY_MS, NS_PER_MS};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_DAYS: i64 = 3650;

/// Milliseconds, written as `30s`, `1h30m` or `2d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, example = "1h30m")]
pub struct Period(pub i64);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_ns(text, Syntax::Words).map(|ns| ns / NS_PER_MS) {
            Ok(ms) if (0..=MAX_DAYS * DAY_MS).contains(&ms) => Ok(Self(ms)),
            _ => Err(format!(
                "{text:?} is not a duration such as 30s, 1h30m or 2d, up to {MAX_DAYS}d"
            )),
        }
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#}", SignedDuration::from_millis(self.0)).replace(' ', ""))
    }
}
