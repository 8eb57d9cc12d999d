//! Alerts, deliveries, receivers, routes, silences and rule files, in the control database.

mod acknowledgements;
mod assignments;
pub mod config;
pub mod deliveries;
pub mod delivery_queue;
pub mod maintenance_windows;
mod policy;
pub mod posted;
pub mod purge;
pub mod receivers;
mod retention;
pub mod revision;
mod routing_table;
pub mod rule_files;
pub mod self_service;
pub mod silences;
mod state;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

pub use acknowledgements::{acknowledge_in_pagerduty, set_acknowledged};
pub use assignments::notify_assignee;
pub use policy::{load_policy, why_not_paged};
pub use retention::prune;
pub use state::*;
