//! Each event is filed as a log line too, so that LogQL reads both from one table.

use model::Labels;
use model::wire::{Event, LogRecord, LogStream};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A stream with one line, which reads as `kubectl events` prints it. Its attributes have the names that the
/// Collector's `k8s_events` receiver gives them.
pub fn event_as_line(event: &Event) -> LogStream {
    let labels = Labels::new([
        ("service_name", "kubernetes-events"),
        ("k8s_namespace_name", &event.namespace),
        ("k8s_node_name", &event.node),
    ]);
    let attributes = [
        ("k8s_event_count", &event.count.to_string()),
        ("k8s_event_reason", &event.reason),
        ("k8s_event_source", &event.source),
        ("k8s_event_type", &event.r#type),
        ("k8s_event_uid", &event.uid),
        ("k8s_object_kind", &event.object_kind),
        ("k8s_object_name", &event.object_name),
        ("k8s_object_uid", &event.object_uid),
    ];
    let Event { r#type, reason, object_kind, object_name, message, .. } = event;
    let record = LogRecord {
        id: xxh3_64_with_seed(event.resource_version.as_bytes(), xxh3_64(event.uid.as_bytes())),
        time_ns: event.time_ns,
        body: format!("{type} {reason} {object_kind}/{object_name}: {message}"),
        level: if r#type == "Warning" { "warn" } else { "info" }.to_owned(),
        attributes: attributes
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.clone()))
            .collect(),
    };
    LogStream {
        labels: labels.encoded().to_owned(),
        resource: Default::default(),
        records: vec![record],
    }
}
