//! A repair as operators see it.

use model::time::{DAY_MS, MINUTE_MS, Time};
use model::{ClusterId, CustomerId};
use remediation::Phase;
use remediation::sync::Report;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// For its turn, or for approval.
const WAIT_MS: i64 = 30 * MINUTE_MS;
/// The controller moves on by itself at a deadline.
const LATE_MS: i64 = 5 * MINUTE_MS;
pub(crate) const SILENT_MS: i64 = 10 * MINUTE_MS;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum RepairStatus {
    Stuck,
    Waiting,
    Running,
    Done,
}

/// Why a repair pages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RepairAttention)]
pub enum Attention {
    Escalated,
    NeedsApproval,
    /// It has long waited for the budget or the circuit breaker.
    NotStarted,
    Overdue,
    ControllerSilent,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = NodeRepair)]
pub struct Repair {
    pub id: i64,
    pub customer: CustomerId,
    pub cluster: ClusterId,
    pub status: RepairStatus,
    pub attention: Option<Attention>,
    pub incident: Option<i64>,
    /// Only one that an operator has marked has one.
    pub ticket: Option<String>,
    #[serde(flatten)]
    pub report: Report,
}

/// `seen_ms` is when its controller last called, and `None` for one that an operator has marked.
pub(crate) fn assess(
    report: &Report,
    seen_ms: Option<i64>,
    now_ms: i64,
) -> (RepairStatus, Option<Attention>) {
    let is_past = |time: Option<Time>, ms| time.is_some_and(|time| now_ms - time.0 > ms);
    let attention = match report.phase {
        phase if phase.is_over() => return (RepairStatus::Done, None),
        Phase::Escalated => Some(Attention::Escalated),
        _ if is_past(seen_ms.map(Time), SILENT_MS) => Some(Attention::ControllerSilent),
        _ if report.is_paused => {
            is_past(report.steps.last().map(|step| step.at), DAY_MS).then_some(Attention::Overdue)
        }
        Phase::AwaitingApproval if is_past(report.since, WAIT_MS) => Some(Attention::NeedsApproval),
        Phase::Pending if is_past(report.since, WAIT_MS) => Some(Attention::NotStarted),
        _ => is_past(report.deadline, LATE_MS).then_some(Attention::Overdue),
    };
    let status = match (attention, report.phase) {
        (None | Some(Attention::NeedsApproval), Phase::AwaitingApproval) => RepairStatus::Waiting,
        (Some(_), _) => RepairStatus::Stuck,
        (_, Phase::Pending | Phase::Standby) => RepairStatus::Waiting,
        _ if report.is_paused => RepairStatus::Waiting,
        _ => RepairStatus::Running,
    };
    (status, attention)
}
