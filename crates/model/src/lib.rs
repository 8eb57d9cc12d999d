//! The words and records that every part shares. No I/O: time is an argument.

mod access;
pub mod agent;
mod alert;
mod cardinality;
mod cluster;
pub mod duration;
mod fleet;
mod hinted_map;
mod ids;
mod labels;
mod limits;
mod matcher;
pub mod memory;
pub mod network;
mod page;
mod query_limits;
pub mod re2;
mod relabel;
mod retention;
mod rollup;
mod series;
pub mod time;
mod triage_settings;
mod watermark;
pub mod yaml;

/// The bus messages and the records inside them, from `proto/fleetwatch/v1/bus.proto`.
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/fleetwatch.v1.rs"));
}

pub use access::{Caller, Role, Scope};
pub use alert::{ALERTS_METRIC, Alert, AlertState, STAFF_ONLY_LABEL};
pub use cardinality::{Cardinality, LabelCardinality, MetricCardinality};
pub use cluster::{AddressRange, Cluster, ClusterSpec, ClusterState, Customer};
pub use fleet::{ClusterSet, Fleet};
pub use hinted_map::{Cursor, HintedMap};
pub use ids::{ClusterId, ClusterKey, CustomerId, InvalidId};
pub use labels::{CLUSTER_LABEL, CUSTOMER_LABEL, Labels, METRIC_NAME};
pub use limits::{CustomerLimits, Rate};
pub use matcher::{InvalidRegex, MatchOp, Matcher};
pub use page::{InvalidCursor, Page, PageRequest};
pub use query_limits::CustomerQueryLimits;
pub use relabel::{LabelsTooLong, RelabelAction, RelabelConfig, RelabelRules};
pub use retention::{Retention, RetentionDays, Signal};
pub use rollup::Rollup;
pub use series::{STALE_MARKER, Sample, Series, SeriesId, is_stale};
pub use triage_settings::{Severity, TriageSettings};
pub use watermark::Watermark;
