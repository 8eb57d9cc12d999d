//! Finds the rules that name a cluster or a customer that does not exist.

use std::collections::BTreeSet;

use model::{CLUSTER_LABEL, ClusterSet, MatchOp, Matcher};
use serde::{Deserialize, Serialize};

use crate::view::is_place;

/// These bound what a status costs, since it compiles the patterns.
const MAX_MATCHERS: usize = 8;
const MAX_VALUE_BYTES: usize = 1 << 10;
const MAX_SUGGESTIONS: usize = 5;

/// A selector's matcher on `cluster` or `customer`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlaceMatcher {
    label: String,
    op: String,
    value: String,
}

impl PlaceMatcher {
    pub(crate) fn among<'a>(matchers: impl Iterator<Item = &'a Matcher>) -> Vec<Self> {
        let found = matchers
            .filter(|matcher| is_place(matcher.name()) && matcher.value().len() <= MAX_VALUE_BYTES)
            .map(|matcher| Self {
                label: matcher.name().to_owned(),
                op: matcher.op().to_string(),
                value: matcher.value().to_owned(),
            });
        BTreeSet::from_iter(found).into_iter().take(MAX_MATCHERS).collect()
    }

    /// What it names that none of these clusters has, and the fix.
    pub(crate) fn unknown(&self, clusters: &ClusterSet) -> Option<(String, String)> {
        let Self { label, op, value } = self;
        let known = clusters.iter().map(|cluster| match label.as_str() {
            CLUSTER_LABEL => cluster.id().as_str(),
            _ => cluster.customer.id.as_str(),
        });
        let known: BTreeSet<_> = known.collect();
        let positive = if op.contains('~') { MatchOp::Regex } else { MatchOp::Equal };
        let matcher = Matcher::new(label, positive, value).ok()?;
        let unknown = match matcher.literals() {
            Some(names) => {
                names.iter().find(|name| !name.is_empty() && !known.contains(name.as_str()))?
            }
            None if known.is_empty() || matcher.matches_value("") => return None,
            None if known.iter().any(|name| matcher.matches_value(name)) => return None,
            None => value,
        };
        let mut names: Vec<_> = known.iter().copied().take(MAX_SUGGESTIONS).collect();
        names.extend((known.len() > MAX_SUGGESTIONS).then_some("..."));
        let otherwise = match names.is_empty() {
            true => "register it".to_owned(),
            false => format!("use one of {}", names.join(", ")),
        };
        let fix = format!(
            "there is no {label} {unknown:?}. A sender's own {label} label is stored as exported_{label}: \
             for that, write exported_{label}{op}{value:?}; otherwise {otherwise}"
        );
        Some((unknown.clone(), fix))
    }
}
