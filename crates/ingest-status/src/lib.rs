//! What gateways and writers record in the control database: what was accepted and refused, which HA replica is
//! elected, and how far the writers have come.

pub mod ha_tracker;
mod reason;
mod status;
#[cfg(test)]
mod tests;
pub mod watermark;

pub use reason::RefusalReason;
pub use status::*;
