//! What triage remembers of a cluster's signals.
//!
//! Everything here is sorted by the signal's own time, set right where its sender's clock is wrong, and unchanged by repeats, so that the order of arrival does not
//! matter. All of it is bounded.

mod agent;
pub mod boots;
pub mod case;
pub mod clock;
mod cluster;
mod events;
pub mod gpu;
pub mod kernel_log;
mod naming;
pub mod node;
pub mod presence;
mod reports;
mod scrapes;
mod series;
pub mod targets;
pub mod topology;
pub mod track;
pub mod versions;

pub use cluster::{ClusterHistory, MAX_NODES, NodeNames};
pub use reports::ClusterReports;
pub use series::is_good_when_true;
