//! Decides each step from a node's fault to its return to service. No I/O: time is an argument.
//!
//! [`decide`] is given a node and its stored [`Remediation`], and returns a new status to store, or effects that follow
//! from the stored one. Nothing else is remembered, so the controller can be killed at any point.

mod admission;
mod ladder;
mod machine;
mod marks;
mod node;
mod policy;
mod pool;
pub mod preview;
mod resource;
pub mod simulation;
pub mod sync;
#[cfg(test)]
mod tests;
pub mod validation;

pub use machine::{Decision, Effect, Outcome, View, decide};
pub use marks::Marks;
pub use node::{Condition, Node, Pod, PodEnd, PodKind};
pub use policy::{DrainPolicy, Mode, Policy, Rule, Share};
pub use pool::PoolSummary;
pub use resource::{Action, Attempt, Gpu, Phase, Remediation, Spec, Status, Step};
