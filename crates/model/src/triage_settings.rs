//! What an operator can tell triage about one cluster.
//!
//! A pattern is a list of alternatives with `|` between them, in which `*` stands for any text. Case is ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// Only recorded.
    Info,
    /// Waits in the queue.
    Warning,
    /// Pages.
    Critical,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TriageSettings {
    /// The logs that are the kernel's own, in place of the built-in list. Each entry maps labels to patterns, all of
    /// which must match. An empty pattern matches an absent label.
    pub kernel_streams: Option<Vec<BTreeMap<String, String>>>,
    /// Patterns of node conditions that page, whatever the built-in split says.
    pub may_cordon: Vec<String>,
    /// Patterns of node conditions that only wait in the queue. They win over `may_cordon`.
    pub report_only: Vec<String>,
    /// The pattern of taints and conditions that take a node out of service.
    pub cordon_marks: String,
    /// The pattern of taints and conditions that say the hardware provider has the node.
    pub provider_marks: String,
    /// The pattern of taints and conditions that say a repaired node is being tested.
    pub validating_marks: String,
    /// A repair that takes longer escalates.
    pub repair_limit_hours: u32,
    /// A cluster, a node or one kind of signal that sends nothing for this long is an incident.
    pub silent_after_seconds: u32,
    /// The receiver that tells the hardware provider of faults that need hands. Without one, nobody does.
    pub provider_receiver: Option<String>,
    /// The labels that incidents take from their node, each with the pattern of the node label to read it from. These
    /// add to, or replace, the built-in `rack`, `switch`, `pool` and `zone`. An empty pattern turns one off.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_labels: BTreeMap<String, String>,
}

impl Default for TriageSettings {
    fn default() -> Self {
        Self {
            kernel_streams: None,
            may_cordon: Vec::new(),
            report_only: Vec::new(),
            cordon_marks:
                "node.kubernetes.io/unschedulable|*faulty*|*unhealthy=*|*quarantin*|*remediat*"
                    .into(),
            provider_marks: "*/*provider*|*repair*".into(),
            validating_marks: "*validat*".into(),
            repair_limit_hours: 48,
            silent_after_seconds: 300,
            provider_receiver: None,
            node_labels: BTreeMap::new(),
        }
    }
}
