//! PromQL with the semantics of a Prometheus 3 that has no feature flags.
//!
//! A [`Query`] is parsed once. It names the [`Selection`]s that it needs for some [`Steps`], and evaluates over any
//! [`Source`] that holds them.

mod duration;
mod error;
mod eval;
mod format;
pub mod histogram;
mod needs;
mod parse;
mod plan;
mod query;
mod source;
mod steps;
mod sum;
#[cfg(test)]
mod tests;

pub use duration::{format_duration, parse_duration};
pub use error::Error;
pub use format::{format_float, push_float};
pub use parse::{parse_selector, parse_selectors};
pub use query::{EvalLimits, Kind, Outcome, Query, Value};
pub use source::{Selection, SeriesSet, Source, VisitRollups, Windows};
pub use steps::{LOOKBACK_MS, Steps};
