//! An incident as people see it, and what triage says to change one.

mod alert;
mod episodes;
mod record;

use std::collections::BTreeMap;
use std::fmt;

pub use episodes::{Correction, Episode};
use model::time::Time;
use model::{ClusterId, CustomerId, Labels, Severity};
pub use record::{IncidentRecord, InvalidTransition, OFFENCE_WINDOW_MS, OperatorAction};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::Cause;
use crate::verdict::{Action, Blame, Code, Kind, Pci, words};

words!(IncidentState { Open, Acknowledged, Resolved });
words!(RepairState { Cordoned, WithProvider, Validating, Restored });
words!(EvidenceSource { Kernel, Metric, Condition, Event, Ingest });
words!(TimelineEvent {
    Opened,
    Changed,
    Escalated,
    Grouped,
    Repair,
    Acknowledged,
    Unacknowledged,
    Assigned,
    Note,
    Resolved,
    Reopened,
    Corrected,
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    pub id: i64,
    /// Null for a fleet incident, which only staff see.
    pub customer: Option<CustomerId>,
    pub cluster: Option<ClusterId>,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub state: IncidentState,
    pub opened_at: Time,
    pub acknowledged_at: Option<Time>,
    pub acknowledged_by: Option<String>,
    pub assignee: Option<String>,
    pub resolved_at: Option<Time>,
    pub resolution: Option<String>,
    /// It was closed unrepaired because its cluster was retired, and reopens if that is used again.
    #[serde(default)]
    #[schema(required)]
    pub suspended: bool,
    /// How many times.
    pub reopened: u32,
    /// The incident that groups it with others.
    pub parent: Option<i64>,
    /// When its fault was there, oldest first. One that comes back has several.
    #[serde(default)]
    #[schema(required)]
    pub episodes: Vec<Episode>,
    /// The same by node, for one that most nodes have at once, and that groups no incidents of theirs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_episodes: BTreeMap<String, Vec<Episode>>,
    pub correction: Option<Correction>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = IncidentVerdict)]
pub struct Verdict {
    pub node: Option<String>,
    /// Its UUID.
    pub gpu: Option<String>,
    pub pci: Option<Pci>,
    /// A port, link, drive or memory module.
    pub part: Option<String>,
    /// Every GPU or part that has failed with it, that one first.
    #[serde(default)]
    #[schema(required)]
    pub parts: Vec<String>,
    /// Its cluster's labels and its node's, such as `rack`. A parent has those that all its nodes share.
    #[serde(default)]
    #[schema(required)]
    pub labels: Labels,
    pub hardware: Option<Hardware>,
    pub kind: Kind,
    pub code: Option<Code>,
    pub blame: Blame,
    pub action: Action,
    pub severity: Severity,
    /// The rule that decided it.
    pub rule: String,
    pub summary: String,
    pub explanation: String,
    pub next_step: String,
    /// Why the verdict differs from its rule's.
    pub reasons: Vec<String>,
    pub first_seen_at: Time,
    pub last_seen_at: Time,
    pub blocks: Blocked,
    pub repair: Option<Repair>,
    /// Of an incident that spans nodes.
    pub nodes: Vec<String>,
    pub trend: Option<Trend>,
    /// Somebody sent it to try the paging.
    pub test: bool,
    pub evidence: Vec<Evidence>,
}

impl Verdict {
    /// What the rule says by itself.
    pub(crate) fn of(cause: &Cause, summary: String, first_ms: i64, last_ms: i64) -> Self {
        let rule = cause.rule;
        Self {
            node: None,
            gpu: None,
            pci: None,
            part: None,
            parts: Vec::new(),
            labels: Labels::default(),
            hardware: None,
            kind: rule.kind,
            code: cause.code.clone(),
            blame: rule.blame,
            action: rule.action,
            severity: rule.severity.unwrap_or(Severity::Info),
            rule: rule.id.clone(),
            summary,
            explanation: cause.explanation().to_owned(),
            next_step: rule.next_step.clone(),
            reasons: Vec::new(),
            first_seen_at: Time(first_ms),
            last_seen_at: Time(last_ms),
            blocks: Blocked::default(),
            repair: None,
            nodes: Vec::new(),
            trend: None,
            test: false,
            evidence: Vec::new(),
        }
    }

    /// Whether it counts against its GPU's record.
    pub fn is_offence(&self) -> bool {
        self.severity == Severity::Critical
            && !self.test
            && self.gpu.is_some()
            && self.action >= Action::ResetGpu
            && !matches!(self.blame, Blame::Application | Blame::Configuration)
            && self.kind != Kind::Thermal
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hardware {
    pub index: Option<String>,
    pub model: Option<String>,
    pub driver: Option<String>,
    pub serial: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = PodName)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Blocked {
    /// Those that cannot work until somebody acts.
    pub gpus: u32,
    pub whole_node: bool,
    /// Those that had the affected GPUs when it began.
    pub pods: Vec<Pod>,
}

#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Repair {
    pub state: RepairState,
    /// When the node left service.
    pub since: Time,
    pub overdue: bool,
}

/// A counter's growth in the last 1, 7 and 30 days, across resets, and its value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trend {
    pub day: u64,
    pub week: u64,
    pub month: u64,
    pub total: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = IncidentEvidence)]
pub struct Evidence {
    pub at: Time,
    pub last_at: Time,
    pub source: EvidenceSource,
    pub rule: String,
    pub count: u64,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimelineEntry {
    pub at: Time,
    /// Null when triage did it.
    pub actor: Option<String>,
    pub event: TimelineEvent,
    pub text: String,
}

/// What shows that a fault is over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub at_ms: i64,
    pub text: String,
}

impl Proof {
    pub fn new(at_ms: i64, text: impl Into<String>) -> Self {
        Self { at_ms, text: text.into() }
    }

    pub fn validation(at_ms: i64) -> Self {
        Self::new(at_ms, "The node passed its validation.")
    }
}

/// A fault as it now stands. Applying one twice changes nothing.
#[derive(Debug, Clone, PartialEq)]
pub struct Assessment {
    /// Names the fault within its cluster.
    pub case: String,
    pub verdict: Verdict,
    /// When something last happened, as opposed to going on.
    pub fresh_ms: i64,
    pub proof: Option<Proof>,
    /// Empty unless they are read from a node's history.
    pub episodes: Vec<Episode>,
    pub node_episodes: BTreeMap<String, Vec<Episode>>,
    /// The case that groups it. That one is assessed first.
    pub parent: Option<String>,
    /// Repairs that failed or are overdue. Each pages.
    pub escalations: u32,
    /// Of a parent, the labels of each node that still has the fault.
    pub members: Vec<Labels>,
    /// It is from history that is still being imported, which may yet show that it is over.
    pub is_held: bool,
}

impl Assessment {
    pub(crate) fn new(case: String, verdict: Verdict) -> Self {
        let fresh_ms = verdict.first_seen_at.0;
        Self {
            case,
            verdict,
            fresh_ms,
            proof: None,
            episodes: Vec::new(),
            node_episodes: BTreeMap::new(),
            parent: None,
            escalations: 0,
            members: Vec::new(),
            is_held: false,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Assess(Box<Assessment>),
    /// Later data showed that the case is part of another, or was no fault.
    Withdraw {
        case: String,
        into: Option<String>,
    },
    /// The case is over, if it has an incident.
    Resolve {
        case: String,
        proof: Proof,
    },
}

impl Change {
    pub fn case(&self) -> &str {
        match self {
            Self::Assess(assessment) => &assessment.case,
            Self::Withdraw { case, .. } | Self::Resolve { case, .. } => case,
        }
    }
}

impl From<Assessment> for Change {
    fn from(assessment: Assessment) -> Self {
        Self::Assess(Box::new(assessment))
    }
}

pub(crate) const MOST_NODES: &str = "Most nodes have it, and hardware does not fail all at once.";
