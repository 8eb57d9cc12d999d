//! Prometheus's alerting and recording rules. No I/O: time is an argument, and samples come from a `promql::Source`.
//!
//! A [`RuleFile`] is parsed once. An [`Evaluator`] runs it for one cluster, as that cluster's own Prometheus would.

mod evaluator;
mod file;
mod meta_alerts;
mod outline;
pub mod preview;
pub mod report;
mod state;
#[cfg(test)]
mod tests;
mod view;
mod yaml;

pub use evaluator::{CLOCK_SKEW_MS, Cancelled, EvalTime, Evaluator, Output, Sources};
pub use file::{Group, InvalidRules, Rule, RuleFile};
pub use outline::{GroupOutline, Outline, RuleKind, RuleOutline};
pub use state::{ActiveAlert, GroupState, RuleState};
pub use view::without_place;

/// Rules for GPU clusters that triage does not already cover. They are installed under [`DEFAULT_PACK_NAME`].
pub const DEFAULT_PACK: &str = include_str!("gpu-defaults.yaml");
pub const DEFAULT_PACK_NAME: &str = "gpu-defaults";
