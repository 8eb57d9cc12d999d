//! How much YAML is read. The parser's own limits refuse ordinary files, in words meant for programmers.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Options};

/// These two count an alias as all that it stands for, which bounds its expansion.
const MAX_NODES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 32 << 20;
/// What is read may be stored as JSON, whose reader stops at 128.
const MAX_DEPTH: usize = 100;

pub fn options() -> Options {
    let max_events = 4 * MAX_NODES;
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            max_depth: MAX_DEPTH,
            max_events: max_events,
            max_documents: MAX_NODES,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: max_events },
    }
}

/// In plain words, if the error is that a limit was passed.
pub fn breach(error: &Error) -> Option<String> {
    let cause = match error.original_error() {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("maps and lists are nested more than {MAX_DEPTH} deep")
        }
        Error::Budget { breach: BudgetBreach::SequenceUnbalanced, .. } => {
            "a map or a list is not closed".to_owned()
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
            "with its aliases written out, the file passes the limit of {MAX_NODES} keys and \
             values or {} MiB of text",
            MAX_TEXT_BYTES >> 20
        ),
        _ => return None,
    };
    Some(format!("line {}: {cause}", error.location().map_or(1, |place| place.line())))
}

/// Quotes no lines, which may hold secrets.
pub fn describe(error: &Error) -> String {
    breach(error).unwrap_or_else(|| {
        error
            .without_snippet()
            .to_string()
            .replace(", set DuplicateKeyPolicy in Options if acceptable", "")
    })
}
