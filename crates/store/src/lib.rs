//! Telemetry in ClickHouse.
//!
//! Inserts may be repeated at will: reads drop repeats. Every read takes the clusters that it may touch.

mod bulk;
mod error;
mod events;
mod export;
mod held;
mod insert;
mod logs;
mod metrics;
mod migrate;
mod native;
mod read;
mod recent;
mod servers;
mod spans;
mod statement;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use error::Error;
pub use events::{EventFilter, FoundEvent};
pub use held::ask_for_flush;
pub use logs::{Direction, LogCursor, LogKey, LogRead, LogSelection, StoredLine, StreamPart, Word};
pub use metrics::{Found, Selection, SeriesSearch, Windows};
pub use migrate::SCHEMA_VERSION;
pub use read::Limits;
pub use spans::{FoundSpan, FoundTrace, SpanCount, SpanSelection, TagNames};

#[derive(Clone)]
pub struct Store {
    servers: Arc<servers::Servers>,
    scales: Arc<metrics::Scales>,
    recent: Option<Arc<recent::Recent>>,
    held: Option<Arc<held::Held>>,
}

impl Store {
    /// Takes `http://user:password@host:8123/database`, or a cluster's URLs. Nothing is sent until the first call.
    pub fn connect(url: &str) -> Result<Self, Error> {
        Ok(Self {
            servers: servers::Servers::parse(url)?,
            scales: Arc::default(),
            recent: None,
            held: None,
        })
    }
}
