//! Repairs, and the commands for clusters' controllers, in the control database.

pub mod commands;
pub mod controllers;
pub mod manual;
mod preview;
mod repair;
mod store;
#[cfg(test)]
mod tests;
pub mod timeline;

pub use preview::{PreviewSettings, preview};
pub use repair::{Attention, Repair, RepairStatus};
pub use store::{for_triage, get, list, prune};
