//! Prometheus's and Loki's alerting and recording rules.
//!
//! No I/O: time is an argument, and samples come from a `promql::Source`.
//!
//! A [`RuleFile`] is parsed once. An [`Evaluator`] runs it for one cluster, as that cluster's own Prometheus would,
//! or runs its global groups over all clusters.

mod evaluator;
mod expression;
mod file;
mod limits;
mod meta_alerts;
mod outline;
mod places;
pub mod preview;
pub mod report;
mod state;
#[cfg(test)]
mod tests;
mod view;
mod yaml;

pub use evaluator::{Admit, CLOCK_SKEW_MS, Cancelled, EvalTime, Evaluator, Output, Sources};
pub use expression::{Language, LogExpression};
pub use file::{Group, InvalidRules, Rule, RuleFile};
pub use limits::Limits;
pub use outline::{GroupOutline, Outline, RuleKind, RuleOutline};
pub use places::PlaceMatcher;
pub use state::{ActiveAlert, GroupState, RuleState};
pub use view::without_place;

/// Stands for a cluster's key in the state of a global group. No cluster has it.
pub const GLOBAL_KEY: model::ClusterKey = model::ClusterKey(0);

/// Rules for GPU clusters that triage does not already cover. They are installed under [`DEFAULT_PACK_NAME`].
pub const DEFAULT_PACK: &str = include_str!("gpu-defaults.yaml");
pub const DEFAULT_PACK_NAME: &str = "gpu-defaults";
