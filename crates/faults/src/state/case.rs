//! Faults are worked out anew each time. A case gives one a name that lasts.

use model::Severity;
use serde::{Deserialize, Serialize};

use crate::catalog::Cause;
use crate::incidents::Proof;
use crate::verdict::{Action, Blame};

/// Recognises a finding after later data has changed its times, its GPU or its rule.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FindingId {
    pub what: u64,
    /// By record time, which only ever widens.
    pub from_ms: i64,
    pub to_ms: i64,
}

impl FindingId {
    pub fn is(self, other: Self) -> bool {
        self.what == other.what && self.from_ms <= other.to_ms && other.from_ms <= self.to_ms
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub key: String,
    /// The oldest by record time comes first, and keeps the case if later data splits it.
    #[serde(rename = "anchors")]
    pub finding_ids: Vec<FindingId>,
    #[serde(rename = "gist")]
    pub summary: CaseSummary,
    pub proof: Option<Proof>,
    /// A person resolved it, knowing of what had happened up to this time.
    pub closed_through_ms: Option<i64>,
    /// When they did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_at_ms: Option<i64>,
    /// The case that groups it with its like on other nodes.
    pub spread: Option<String>,
    /// That case stands in for it.
    #[serde(rename = "folded")]
    pub merged: bool,
    pub settled: bool,
    /// Digests of what was last passed on: what matters, and all of it.
    #[serde(rename = "told")]
    pub emitted: (u64, u64),
    #[serde(rename = "told_ms")]
    pub emitted_ms: i64,
}

/// What a case that spans nodes needs to know of its members.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseSummary {
    pub cause: Cause,
    pub blame: Blame,
    pub action: Action,
    pub severity: Severity,
    pub first_ms: i64,
    pub fresh_ms: i64,
    pub last_ms: i64,
    pub gpus: u32,
    /// Its page waits for the end of an import.
    #[serde(default)]
    pub is_held: bool,
    #[serde(default)]
    pub episodes: Vec<crate::Episode>,
}

impl Case {
    pub fn is_open(&self) -> bool {
        self.proof.is_none()
    }

    /// Whether it should be judged again although nothing new is wrong.
    pub fn is_waiting(&self) -> bool {
        !self.settled && (self.is_open() || self.emitted.1 == 0 || self.closed_at_ms.is_some())
    }

    /// Makes the next judgement pass it on.
    pub fn force_emit(&mut self) {
        self.emitted = (0, 0);
    }

    pub fn has(&self, finding: FindingId) -> bool {
        self.finding_ids.iter().any(|id| id.is(finding))
    }
}
