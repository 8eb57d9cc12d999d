//! Telemetry in ClickHouse.
//!
//! Inserts may be repeated at will: reads drop repeats. Every read takes the clusters that it may touch.

mod bulk;
mod error;
mod events;
mod export;
mod insert;
mod logs;
mod metrics;
mod migrate;
mod native;
mod read;
mod replicas;
mod retention;
mod servers;
mod spans;
mod statement;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64};

pub use error::Error;
pub use events::{EventFilter, StoredEvent};
pub use export::SignalExport;
pub use logs::{Direction, LogCursor, LogKey, LogRead, LogSelection, StoredLine, StreamPart, Word};
pub use metrics::{
    Batch, CountRequest, Deletion, Encode, ExportOrder, Heads, LabelCounts, Largest, PendingDay,
    Scan, Selection, SeriesCounts, SeriesExport, SeriesRef, SeriesSearch, Windows, json_lines,
};
pub use migrate::SCHEMA_VERSION;
pub use read::ReadLimits;
pub use retention::RetentionTarget;
pub use spans::{SpanCount, SpanMatch, SpanSelection, TagNames, TraceMatch};

#[derive(Clone)]
pub struct Store {
    servers: Arc<servers::Servers>,
    heads: Option<Arc<dyn Heads>>,
    /// By how much the heads trailed the bus, for the clusters that were asked about.
    lag_ms: Arc<AtomicI64>,
    /// Set once the `samples` table has been seen empty.
    is_converted: Arc<AtomicBool>,
}

impl Store {
    /// Takes `http://user:password@host:8123/database`, or a cluster's URLs. Nothing is sent until the first call.
    pub fn connect(url: &str) -> Result<Self, Error> {
        Ok(Self {
            servers: servers::Servers::parse(url)?,
            heads: None,
            lag_ms: Arc::default(),
            is_converted: Arc::default(),
        })
    }
}
