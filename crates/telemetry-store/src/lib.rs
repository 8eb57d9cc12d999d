//! Telemetry in ClickHouse.
//!
//! Inserts may be repeated at will: reads drop repeats. Every read takes the clusters that it may touch.

mod bulk;
mod error;
mod events;
mod export;
mod head_cache;
mod insert;
mod logs;
mod metrics;
mod migrate;
mod native;
mod read;
mod servers;
mod spans;
mod statement;
#[cfg(test)]
mod tests;
mod write_buffer;

use std::sync::Arc;

pub use error::Error;
pub use events::{EventFilter, StoredEvent};
pub use logs::{Direction, LogCursor, LogKey, LogRead, LogSelection, StoredLine, StreamPart, Word};
pub use metrics::{Selection, SeriesRef, SeriesSearch, Windows};
pub use migrate::SCHEMA_VERSION;
pub use read::ReadLimits;
pub use spans::{SpanCount, SpanMatch, SpanSelection, TagNames, TraceMatch};
pub use write_buffer::ask_for_flush;

#[derive(Clone)]
pub struct Store {
    servers: Arc<servers::Servers>,
    scales: Arc<metrics::Scales>,
    head_cache: Option<Arc<head_cache::HeadCache>>,
    write_buffer: Option<Arc<write_buffer::WriteBuffer>>,
}

impl Store {
    /// Takes `http://user:password@host:8123/database`, or a cluster's URLs. Nothing is sent until the first call.
    pub fn connect(url: &str) -> Result<Self, Error> {
        Ok(Self {
            servers: servers::Servers::parse(url)?,
            scales: Arc::default(),
            head_cache: None,
            write_buffer: None,
        })
    }
}
