//! A `NodeRemediation`: one node's way from a fault back to service.

use model::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_STEPS: usize = 48;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
)]
#[schema(as = RepairPhase)]
pub enum Phase {
    /// It waits for its turn, and the node is still in service.
    #[default]
    Pending,
    Cordoned,
    AwaitingApproval,
    Draining,
    Repairing,
    WithProvider,
    Cooling,
    /// The conditions must stay clear for a while.
    Holding,
    Validating,
    /// It has passed, and its pool has enough nodes without it.
    Standby,
    /// It stays cordoned until a person has repaired it.
    Escalated,
    Restored,
    /// A person has taken over. The cordon is theirs to lift.
    Released,
    /// The node never left service.
    Cancelled,
}

impl Phase {
    pub fn is_over(self) -> bool {
        self >= Self::Restored
    }

    /// Whether it goes by the node's pods, which are not watched.
    pub fn needs_pods(self) -> bool {
        matches!(self, Self::Draining | Self::Repairing | Self::Holding | Self::Validating)
    }
}

/// In the order of the ladder.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
)]
#[schema(as = RepairAction)]
pub enum Action {
    #[default]
    Cool,
    ResetGpu,
    Reboot,
    PowerCycle,
    Provider,
    Person,
}

impl Action {
    pub const ALL: [Self; 6] =
        [Self::Cool, Self::ResetGpu, Self::Reboot, Self::PowerCycle, Self::Provider, Self::Person];

    pub fn kills_jobs(self) -> bool {
        (Self::ResetGpu..=Self::PowerCycle).contains(&self)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Cool => "cooling down",
            Self::ResetGpu => "a GPU reset",
            Self::Reboot => "a reboot",
            Self::PowerCycle => "a power cycle",
            Self::Provider => "repair by the provider",
            Self::Person => "a person",
        }
    }
}

impl std::str::FromStr for Action {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_it =
            |action: &Self| action.to_string().eq_ignore_ascii_case(&text.replace(['-', '_'], ""));
        Self::ALL
            .into_iter()
            .find(is_it)
            .ok_or("the actions are cool, reset-gpu, reboot, power-cycle, provider and person")
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Remediation {
    pub uid: String,
    pub spec: Spec,
    /// `None` until the controller has seen it.
    pub status: Option<Status>,
    /// While it has ours, its node may have our marks.
    pub has_finalizer: bool,
    pub is_deleted: bool,
}

/// What the customer says.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// In one that a person makes: the repair to start with, whatever the conditions say.
    pub action: Option<Action>,
    pub approved_attempt: u32,
    pub paused: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairGpu)]
pub struct Gpu {
    pub uuid: String,
    pub serial: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub action: Action,
    pub at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RepairStep)]
pub struct Step {
    /// From 1. Only the latest steps are kept.
    pub number: u32,
    pub at: Time,
    pub phase: Phase,
    pub text: String,
}

/// Every field is always written, so that a merge patch replaces all of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    pub message: String,
    pub since: Option<Time>,
    /// When the phase ends at the latest.
    pub deadline: Option<Time>,
    pub node_uid: String,
    /// The conditions that have been True, without their prefix.
    pub faults: Vec<String>,
    /// The boot in which a request, or a failed repair or validation, has shown a fault.
    pub faulty_boot_id: Option<String>,
    /// From a proposal.
    pub gpu: Option<Gpu>,
    /// How many GPUs the node had when this began.
    pub gpus: u32,
    /// When the node was taken out of service.
    pub cordoned_at: Option<Time>,
    pub held_by_breaker: bool,

    pub attempt: u32,
    /// How far the ladder has been climbed.
    pub least_action: Action,
    pub action: Option<Action>,
    pub approved_attempt: u32,
    /// It rests on a proposal that no condition agrees with, so each attempt needs approval.
    pub is_unconfirmed: bool,
    /// When this attempt's action began, and in which boot.
    pub acted_at: Option<Time>,
    pub boot_id: String,
    /// The BMC has been asked, or the provider has answered.
    pub is_sent: bool,
    /// Ours, for this phase.
    pub pod: Option<String>,
    /// The node's of the last day, with those of earlier remediations.
    pub history: Vec<Attempt>,
    pub gpus_reset_at: Option<Time>,

    /// In `Holding`, since when the conditions have been clear, or a fault has been True.
    pub clear_since: Option<Time>,
    pub faulty_since: Option<Time>,
    pub validations_not_run: u32,
    /// When the validation began that the node has passed.
    pub validated_at: Option<Time>,

    /// By the spec.
    pub is_paused: bool,
    pub is_paused_by_backend: bool,
    pub last_command: i64,
    pub steps: Vec<Step>,
}

impl Status {
    /// How many GPUs a validation must find.
    pub fn gpus_to_validate(&self, node: &crate::Node) -> u32 {
        self.gpus.max(node.gpu_capacity).max(1)
    }

    /// Whether it counts against its pool's budget.
    pub fn is_out(&self) -> bool {
        self.cordoned_at.is_some() && !self.phase.is_over() && self.phase != Phase::Standby
    }

    pub(crate) fn log(&mut self, now_ms: i64, text: String) -> u32 {
        let number = self.steps.last().map_or(1, |last| last.number + 1);
        self.steps.drain(..(self.steps.len() + 1).saturating_sub(MAX_STEPS));
        self.steps.push(Step { number, at: Time(now_ms), phase: self.phase, text });
        number
    }
}
