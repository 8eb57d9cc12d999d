//! Kubernetes events.

mod as_line;
mod read;

pub use as_line::event_as_line;
use clickhouse::Row;
use model::wire::Telemetry;
pub use read::{EventFilter, StoredEvent};
use serde::Serialize;

use crate::{Error, Store};

#[derive(Row, Serialize)]
struct EventRow<'a> {
    cluster: u32,
    retention_days: u16,
    time_ns: i64,
    uid: &'a str,
    resource_version: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    reason: &'a str,
    message: &'a str,
    count: u64,
    namespace: &'a str,
    object_kind: &'a str,
    object_name: &'a str,
    object_uid: &'a str,
    node: &'a str,
    source: &'a str,
}

impl Store {
    pub(crate) async fn insert_events(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let mut rows = Vec::new();
        for message in messages {
            rows.extend(message.events.iter().map(|event| EventRow {
                cluster: message.cluster_key,
                retention_days: message.retention_days as u16,
                time_ns: event.time_ns,
                uid: &event.uid,
                resource_version: &event.resource_version,
                kind: &event.r#type,
                reason: &event.reason,
                message: &event.message,
                count: event.count,
                namespace: &event.namespace,
                object_kind: &event.object_kind,
                object_name: &event.object_name,
                object_uid: &event.object_uid,
                node: &event.node,
                source: &event.source,
            }));
        }
        self.insert_rows::<EventRow>("events", &rows).await
    }
}
