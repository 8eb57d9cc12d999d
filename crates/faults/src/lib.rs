//! Turns kernel lines, health series and events into incidents. No I/O: time is an argument.
//!
//! `state` files signals under their node, by their own time. `findings` reads what is wrong from that history, `correlate`
//! groups findings into faults, and `incidents` carries each through its life. The middle two are functions of the
//! history alone, which is why late data ends in the same incidents as ordered data.

mod catalog;
mod check;
mod correlate;
pub mod coverage;
pub mod dcgm_counters;
pub mod explain;
mod findings;
mod in_memory;
mod incidents;
pub mod inventory;
mod kernel;
pub mod metric;
mod pattern;
mod policy;
pub mod select;
mod state;
#[cfg(test)]
mod tests;
mod verdict;
pub mod versions;
pub mod watch;

pub use catalog::{CATALOG_VERSION, RuleView, bare_condition, check_override, condition, rules};
pub use correlate::{ManualResolution, SavedNode, Triage};
pub use in_memory::InMemoryTriage;
pub use incidents::*;
pub use kernel::{HEARTBEAT, KernelFault};
pub use model::Severity;
pub use policy::TriagePolicy;
pub use state::NodeNames;
pub use state::clock::IMPORTED_MS;
pub use state::node::ReportedRepair;
pub use state::topology::topology_labels;
pub use state::versions::ComponentVersion;
pub use verdict::{Action, Blame, Code, Kind, Pci};
