//! What incidents and rules hand to the alerting pipeline, through the outbox.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Labels;
use crate::time::Time;

/// The series that record which rules' alerts are pending or firing.
pub const ALERTS_METRIC: &str = "ALERTS";
/// It is `true` on the [`ALERTS_METRIC`] series that customers' queries leave out.
pub const STAFF_ONLY_LABEL: &str = "fleetwatch_staff_only";

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AlertState {
    Firing,
    Acknowledged,
    Resolved,
}

/// An alert as it now stands. A later one with the same key replaces it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    /// Stable for the alert's life, such as `incident/17`. Receivers deduplicate on it.
    pub key: String,
    pub state: AlertState,
    /// Has `alertname` and `severity`, and `customer` and `cluster` unless it is about the whole fleet.
    pub labels: Labels,
    /// An incident's has `summary`, `description`, `blocks` and `next_step`.
    pub annotations: BTreeMap<String, String>,
    pub starts_at: Time,
    pub ends_at: Option<Time>,
    /// A hard fault, which skips the grouping wait.
    pub urgent: bool,
    /// Goes up when the alert should page again: it escalated or reopened. Other changes page nobody.
    pub page: u32,
    /// The incident behind it, if a rule is not.
    pub incident: Option<i64>,
    /// Where to read more, below the external URL.
    pub path: String,
    /// Customers neither see it nor get it on their receivers.
    #[serde(default)]
    pub staff_only: bool,
    /// It comes from a rule that the customer manages. It goes to the customer's own receivers, and never to staff.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_service: bool,
    /// What it is about beyond its labels, such as each node of a parent incident. It is muted when all of them are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Labels>,
}
