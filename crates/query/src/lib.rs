//! The query languages over the store, within limits.

mod error;
mod limits;
mod logs;
mod metrics;
mod querier;
pub mod rules;
mod slices;
mod traces;

pub use error::Error;
pub use limits::QueryLimits;
pub use logs::{LineSearch, TailSlot, Volume};
pub use querier::{Querier, compute};
