//! Incidents, the inventory of nodes and GPUs, and triage's saved state, in the control database.

mod actions;
pub mod episodes;
mod handover;
pub mod history;
pub mod inventory;
mod manual;
pub mod overrides;
mod read;
mod retirement;
mod sql;
mod test_fault;
#[cfg(test)]
mod tests;
pub mod triage_state;
mod write;

pub use actions::{apply_action, editable};
pub use handover::{Handover, handover};
pub use manual::{NewIncident, check_node_name, open_by_hand};
pub use read::{
    IncidentDetail, IncidentFilter, Order, StateFilter, detail, get, list, revision, unresolved,
};
pub use retirement::follow_retirements;
pub use sql::key_list;
pub use test_fault::{send_test_fault, send_test_fault_through_agent};
pub use write::{IncidentTx, prune};
