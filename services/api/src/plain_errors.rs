//! Puts serde's and axum's complaints about a value into words for the person who typed it.

use serde::de::DeserializeOwned;

/// Rust's names for types, and its words for a number that it cannot read.
const WORDS: [(&str, &str); 22] = [
    ("a nonzero u16", "a whole number from 1 to 65535"),
    ("a nonzero u32", "a whole number above 0"),
    ("a nonzero u64", "a whole number above 0"),
    ("a nonzero usize", "a whole number above 0"),
    ("expected u16", "expected a whole number up to 65535"),
    ("expected u32", "expected a whole number, 0 or more"),
    ("expected u64", "expected a whole number, 0 or more"),
    ("expected usize", "expected a whole number, 0 or more"),
    ("expected i64", "expected a whole number"),
    ("expected f64", "expected a number"),
    ("expected a sequence", "expected a list"),
    ("invalid digit found in string", "it must be a whole number"),
    ("cannot parse integer from empty string", "it must be a whole number"),
    ("number too large to fit in target type", "the number is too large"),
    ("provided string was not `true` or `false`", "it must be true or false"),
    ("to a `i64`", "as a whole number"),
    ("Cannot parse", "cannot read"),
    ("unknown variant", "unknown value"),
    ("invalid type: ", "got "),
    ("invalid value: ", "got "),
    ("Failed to deserialize query string: ", "parameter "),
    ("Invalid URL: ", "in the path: "),
];

pub(crate) fn plain(message: &str) -> String {
    WORDS.iter().fold(message.to_owned(), |message, (theirs, ours)| message.replace(theirs, ours))
}

/// An error names the field.
pub(crate) fn from_value<T: DeserializeOwned>(value: serde_json::Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| plain(&error.to_string()))
}
