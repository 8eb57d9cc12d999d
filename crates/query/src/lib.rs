//! The query languages over the store, within limits.

mod error;
mod limits;
mod logs;
mod metrics;
mod querier;
pub mod remote_read;
pub mod rules;
mod slices;
mod traces;

pub use error::Error;
pub use limits::QueryLimits;
pub use logs::{LineSearch, LogExport, TailSlot, Volume};
pub use metrics::SeriesExport;
pub use querier::{Querier, compute};
