//! What triage remembers of a cluster's signals.
//!
//! Everything here is sorted by the signal's own time and unchanged by repeats, so that the order of arrival does not
//! matter. All of it is bounded.

pub mod boots;
pub mod case;
mod cluster;
pub mod gpu;
pub mod kernel_log;
mod naming;
pub mod node;
pub mod presence;
mod series;
pub mod track;

pub use cluster::{ClusterHistory, MAX_NODES};
pub use series::is_good_when_true;
