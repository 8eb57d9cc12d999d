//! The controller's one call to the backend. It sends all its state, and the reply has what operators have asked.

use model::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Action, Gpu, Phase, Policy, Status, Step};

pub const PATH: &str = "/remediation/v1/sync";
/// For this long the backend holds a call that it has no commands for.
pub const LONG_POLL: std::time::Duration = std::time::Duration::from_secs(20);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The controller's clock in milliseconds, made to grow with each call so that a late one is known.
    pub sequence: i64,
    pub settings: ControllerSettings,
    /// One that is missing has been deleted.
    pub remediations: Vec<Report>,
    pub answers: Vec<Answer>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ControllerSettings {
    pub mode: String,
    pub drain_policy: String,
    pub takes_proposals: bool,
    pub takes_approvals: bool,
    /// What is wrong with its set-up.
    pub warnings: Vec<String>,
}

impl ControllerSettings {
    pub fn of(policy: &Policy, warnings: Vec<String>) -> Self {
        Self {
            mode: if policy.remediates { policy.mode.to_string() } else { "detect".into() },
            drain_policy: policy.drain.to_string(),
            takes_proposals: policy.takes_proposals,
            takes_approvals: policy.takes_approvals,
            warnings,
        }
    }
}

/// One remediation. It names no workload.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairReport)]
pub struct Report {
    pub uid: String,
    pub node: String,
    pub phase: Phase,
    pub message: String,
    pub faults: Vec<String>,
    pub attempt: u32,
    pub action: Option<Action>,
    /// These times are by the controller's clock.
    pub since: Option<Time>,
    pub deadline: Option<Time>,
    pub cordoned_at: Option<Time>,
    /// When the validation began that the node has passed.
    pub validated_at: Option<Time>,
    pub is_paused: bool,
    pub steps: Vec<Step>,
}

impl Report {
    pub fn of(node: &str, uid: &str, status: &Status) -> Self {
        Self {
            uid: uid.to_owned(),
            node: node.to_owned(),
            phase: status.phase,
            message: status.message.clone(),
            faults: status.faults.clone(),
            attempt: status.attempt,
            action: status.action,
            since: status.since,
            deadline: status.deadline,
            cordoned_at: status.cordoned_at,
            validated_at: status.validated_at,
            is_paused: status.is_paused || status.is_paused_by_backend,
            steps: status.steps.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub command: i64,
    /// `None` if it was carried out.
    pub refusal: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// All that have neither been answered nor expired, oldest first.
    pub commands: Vec<Command>,
}

/// It is data: never a command line, an image, a URL or a selector.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairCommand)]
pub struct Command {
    /// It grows with each.
    pub id: i64,
    pub node: String,
    /// Who asked. Staff's names are left out of what a controller is sent.
    pub by: String,
    pub expires_at: Time,
    #[serde(flatten)]
    pub kind: CommandKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schema(as = RepairCommandKind)]
pub enum CommandKind {
    Propose { action: Action, incident: Option<i64>, boot_id: Option<String>, gpu: Option<Gpu> },
    Approve { uid: String, attempt: u32, action: Action },
    Reject { uid: String, attempt: u32 },
    Pause { uid: String },
    Resume { uid: String },
}
