//! The spans of traces.

mod filter;
mod search;

use std::collections::BTreeMap;

use clickhouse::Row;
pub use filter::SpanSelection;
use model::wire::Telemetry;
pub use search::{SpanCount, SpanMatch, TagNames, TraceMatch};
use serde::Serialize;

use crate::insert::as_string;
use crate::{Error, Store};

#[derive(Row, Serialize)]
struct SpanRow<'a> {
    cluster: u32,
    retention_days: u16,
    service: &'a str,
    name: &'a str,
    start_ns: i64,
    duration_ns: u64,
    #[serde(serialize_with = "as_string")]
    trace_id: &'a [u8],
    #[serde(serialize_with = "as_string")]
    span_id: &'a [u8],
    #[serde(serialize_with = "as_string")]
    parent_span_id: &'a [u8],
    kind: u32,
    status: u32,
    status_message: &'a str,
    resource: &'a BTreeMap<String, String>,
    attributes: &'a BTreeMap<String, String>,
    #[serde(serialize_with = "as_string")]
    otlp: &'a [u8],
}

impl Store {
    pub(crate) async fn insert_spans(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let mut rows = Vec::new();
        for message in messages {
            rows.extend(message.spans.iter().map(|span| SpanRow {
                cluster: message.cluster_key,
                retention_days: message.retention_days as u16,
                service: &span.service,
                name: &span.name,
                start_ns: span.start_ns,
                duration_ns: span.duration_ns,
                trace_id: &span.trace_id,
                span_id: &span.span_id,
                parent_span_id: &span.parent_span_id,
                kind: span.kind,
                status: span.status,
                status_message: &span.status_message,
                resource: &span.resource,
                attributes: &span.attributes,
                otlp: &span.otlp,
            }));
        }
        self.insert_rows::<SpanRow>("spans", &rows).await
    }
}
