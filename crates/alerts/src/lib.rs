//! Alerts, deliveries, receivers, routes, silences and rule files, in the control database.

pub mod deliveries;
pub mod delivery_queue;
pub mod maintenance_windows;
mod policy;
pub mod purge;
pub mod receivers;
mod retention;
pub mod revision;
pub mod routes;
mod routing_table;
pub mod rule_files;
pub mod self_service;
pub mod silences;
mod state;
#[cfg(test)]
mod tests;

pub use policy::{load_policy, why_not_paged};
pub use retention::prune;
pub use state::*;
