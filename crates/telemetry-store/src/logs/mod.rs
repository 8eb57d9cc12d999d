//! Log lines, and the streams that they belong to.

mod block;
mod filter;
mod lines;
mod streams;

use std::collections::BTreeMap;

use clickhouse::Row;
pub use filter::{LogSelection, Word};
pub use lines::{Direction, LogCursor, LogKey, LogRead, StoredLine};
use model::Labels;
use model::time::{NS_PER_MS, day_of, now_ms};
use model::wire::{LogStream, Telemetry};
use serde::Serialize;
pub use streams::StreamPart;
use xxhash_rust::xxh3::Xxh3;

use self::block::{Line, block};
use crate::events::event_as_line;
use crate::insert::date;
use crate::{Error, Store};

#[derive(Row, Serialize)]
struct StreamRow<'a> {
    cluster: u32,
    retention_days: u16,
    day: u16,
    stream: u64,
    labels: BTreeMap<String, String>,
    resource: &'a BTreeMap<String, String>,
}

/// A lasting format.
fn stream_id(cluster: u32, stream: &LogStream) -> u64 {
    let mut hash = Xxh3::with_seed(cluster.into());
    let resource = stream.resource.iter().flat_map(|(name, value)| [name, value]);
    for text in [&stream.labels].into_iter().chain(resource) {
        hash.update(&(text.len() as u64).to_le_bytes());
        hash.update(text.as_bytes());
    }
    hash.digest()
}

/// `events` has those of each message, as lines.
fn rows<'a>(
    messages: &'a [Telemetry],
    events: &'a [Vec<LogStream>],
) -> (Vec<StreamRow<'a>>, Vec<Line<'a>>) {
    let (mut streams, mut lines) = (BTreeMap::new(), Vec::new());
    for (message, events) in messages.iter().zip(events) {
        let (cluster, retention_days) = (message.cluster_key, message.retention_days as u16);
        let logs = message.logs.iter().map(|source| (source, false));
        for (source, is_event) in logs.chain(events.iter().map(|source| (source, true))) {
            let stream = stream_id(cluster, source);
            for record in &source.records {
                let day = date(day_of(record.time_ns / NS_PER_MS));
                streams.entry((cluster, stream, retention_days, day)).or_insert_with(|| {
                    let labels = Labels::from_encoded(&source.labels);
                    let labels = labels.iter().map(|(n, v)| (n.to_owned(), v.to_owned())).collect();
                    let resource = &source.resource;
                    StreamRow { cluster, retention_days, day, stream, labels, resource }
                });
                lines.push(Line { cluster, retention_days, stream, is_event, record });
            }
        }
    }
    (streams.into_values().collect(), lines)
}

impl Store {
    pub(crate) async fn insert_logs(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let as_lines = |message: &Telemetry| message.events.iter().map(event_as_line).collect();
        let events: Vec<_> = messages.iter().map(as_lines).collect();
        if messages.iter().all(|message| message.logs.is_empty() && message.events.is_empty()) {
            return Ok(());
        }
        let (streams, block) = tasks::block_in_place(|| {
            let (streams, lines) = rows(messages, &events);
            (streams, block(lines, now_ms()))
        });
        // Streams first, so that a reader never meets a line without its labels.
        self.insert_rows::<StreamRow>("log_streams", &streams).await?;
        self.insert_block("logs", block).await
    }
}
