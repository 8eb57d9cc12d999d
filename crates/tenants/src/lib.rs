//! Customers, clusters and tokens in the control database, and their offboarding.

mod clusters;
mod fleet;
mod fleet_tx;
pub mod offboard;
pub mod offboarding;
pub mod purge;
mod signing_key;
mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod token_use;
mod tokens;

pub use clusters::FleetFile;
pub use fleet::{cluster_exists, require_customer};
pub use signing_key::{BadToken, KeyRotation};
pub use store::Tenants;
pub use tokens::{AuthError, Grant, IssuedToken, Token};
