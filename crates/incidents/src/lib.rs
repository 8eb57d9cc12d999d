//! Incidents, the inventory of nodes and GPUs, and triage's saved state, in the control database.

mod actions;
pub mod history;
pub mod inventory;
pub mod overrides;
mod read;
mod retirement;
mod sql;
#[cfg(test)]
mod tests;
pub mod triage_state;
mod write;

pub use actions::{apply_action, send_test_fault};
pub use read::{
    IncidentDetail, IncidentFilter, Order, StateFilter, detail, get, list, revision, unresolved,
};
pub use retirement::follow_retirements;
pub use write::{IncidentTx, prune};
