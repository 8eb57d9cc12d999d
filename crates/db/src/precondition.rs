//! Optimistic locking: a change may say which version it was made from, as HTTP's `If-Match` does.

use serde::Serialize;

use crate::{Error, Result};

/// Differs whenever the value does. Its readers could test guesses against it, so the value must hold no secret.
pub fn etag(value: &impl Serialize) -> Result<String> {
    Ok(format!("\"{:016x}\"", xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(value)?)))
}

#[derive(Debug, Clone, Default)]
pub enum Precondition {
    #[default]
    None,
    /// It has one of these tags. `*` is any.
    Matches(Vec<String>),
    Absent,
}

impl Precondition {
    /// Call it in the transaction that makes the change, after taking the lock. `current` is what [`etag`] is given.
    pub fn check(&self, what: &str, current: Option<&impl Serialize>) -> Result<()> {
        let cause = match (self, current.map(etag).transpose()?) {
            (Self::Absent, Some(_)) => "already exists",
            (Self::Matches(_), None) => "has been deleted since you read it",
            (Self::Matches(tags), Some(own))
                if !tags.iter().any(|tag| tag == "*" || *tag == own) =>
            {
                "has been changed since you read it: read it again"
            }
            _ => return Ok(()),
        };
        Err(Error::Stale(format!("{what} {cause}")))
    }
}
