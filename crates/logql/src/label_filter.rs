//! Filters on an entry's labels, such as `status >= 500 and method != "GET"`.

use model::Matcher;
use query_lexer::Comparison;

use crate::entry::Entry;
use crate::line_filter::Addresses;
use crate::units::Unit;

#[derive(Debug, Clone)]
pub(crate) enum LabelFilter {
    Text(Matcher),
    Quantity { name: String, comparison: Comparison, unit: Unit, value: f64 },
    Address { name: String, negated: bool, addresses: Addresses },
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl LabelFilter {
    /// A value that is not of the filter's unit passes, marked with an error.
    pub fn passes(&self, entry: &mut Entry) -> bool {
        match self {
            Self::Text(matcher) => matcher.matches_value(entry.get(matcher.name())),
            Self::Quantity { name, comparison, unit, value } => {
                let text = entry.get(name);
                match unit.read(text) {
                    Some(found) => comparison.holds(found, *value),
                    None if text.is_empty() => false,
                    None => {
                        entry.fail("LabelFilterErr", unit.complaint(text));
                        true
                    }
                }
            }
            Self::Address { name, negated, addresses } => {
                let text = entry.get(name);
                !text.is_empty() && addresses.occur_in(text) != *negated
            }
            Self::All(filters) => filters.iter().all(|filter| filter.passes(entry)),
            Self::Any(filters) => filters.iter().any(|filter| filter.passes(entry)),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Text(matcher) => vec![matcher.name()],
            Self::Quantity { name, .. } | Self::Address { name, .. } => vec![name],
            Self::All(filters) | Self::Any(filters) => {
                filters.iter().flat_map(Self::names).collect()
            }
        }
    }

    /// The matchers that every passing entry meets.
    pub fn required(&self) -> Vec<&Matcher> {
        match self {
            Self::Text(matcher) => vec![matcher],
            Self::All(filters) => filters.iter().flat_map(Self::required).collect(),
            _ => Vec::new(),
        }
    }
}
