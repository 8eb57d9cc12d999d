//! LogQL: its parser, its pipeline and its range aggregations.
//!
//! What surrounds a range aggregation (`sum by`, `topk`, binary operators) means the same as in PromQL, so a metric
//! query is parsed into range aggregations and the PromQL that combines them.

mod entry;
mod error;
mod extract;
mod fields;
mod label_filter;
mod line_filter;
mod parse;
mod pattern;
mod pipeline;
mod range;
mod template;
mod units;
mod window;

#[cfg(test)]
mod tests;

pub use entry::{Entry, LEVEL_LABEL, Line};
pub use error::EvalError;
pub use fields::{Field, detect_fields};
pub use line_filter::{LineFilter, LineTest};
pub use parse::{MetricQuery, Query, parse, parse_log_queries, parse_log_query};
pub use pipeline::{LogQuery, Pipeline};
pub use query_lexer::ParseError;
pub use range::{Aggregator, Counting, RangeAggregation};
pub use window::{Steps, Windows};
