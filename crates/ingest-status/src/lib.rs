//! What gateways and writers record in the control database: what was accepted and refused, which HA replica is
//! elected, how far the writers have come, and what agents are asked.

pub mod agent_requests;
pub mod ha_tracker;
mod reason;
mod status;
#[cfg(test)]
mod tests;
pub mod watermark;

pub use reason::RefusalReason;
pub use status::*;
