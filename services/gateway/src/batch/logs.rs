//! Log records, events and spans.

use std::sync::LazyLock;

use model::time::NS_PER_MS;
use model::wire::{Event, LogRecord, LogStream, Span};
use model::{Labels, Signal};
use prost::Message;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Batch;
use crate::refusal::Refusal;
use crate::tagger::{self, Attributes};

const SERVICE_LABEL: &str = "service_name";
/// Where a stream without a service gets one from, as in Loki.
const SERVICE_SOURCES: [&str; 13] = [
    "service",
    "app",
    "application",
    "app_name",
    "name",
    "app_kubernetes_io_name",
    "container",
    "container_name",
    "k8s_container_name",
    "component",
    "workload",
    "job",
    "k8s_job_name",
];

/// The `level` field of a JSON or logfmt line.
fn level_in(line: &str) -> Option<String> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        let field = r#"(?-u)\blevel(?:="?|" ?: ?")(?i:trace|debug|info|warn|warning|error|critical|fatal)\b"#;
        Regex::new(field).expect("the expression is valid")
    });
    let level = FIELD.find(line)?.as_str().rsplit(['=', '"']).next()?.to_ascii_lowercase();
    Some(if level == "warning" { "warn".to_owned() } else { level })
}

pub struct Stream {
    /// Without records.
    head: LogStream,
    head_bytes: usize,
    hash: u64,
}

impl Batch<'_> {
    pub fn stream(
        &mut self,
        mut labels: Attributes,
        resource: Attributes,
    ) -> Result<Stream, Refusal> {
        if !labels.contains_key(SERVICE_LABEL) {
            let service = SERVICE_SOURCES.iter().find_map(|name| labels.get(*name));
            labels.insert(
                SERVICE_LABEL.into(),
                service.map_or("unknown_service", String::as_str).into(),
            );
        }
        let labels = tagger::tagged(Labels::new(labels), self.cluster())?;
        let head = LogStream { labels: labels.encoded().into(), resource, records: Vec::new() };
        let encoded = head.encode_to_vec();
        Ok(Stream { hash: xxh3_64_with_seed(&encoded, 0), head_bytes: encoded.len(), head })
    }

    /// Gives the record its id, and the time of arrival if it has none.
    pub fn log(&mut self, stream: &Stream, mut record: LogRecord) -> Result<(), Refusal> {
        if record.time_ns == 0 {
            record.time_ns = self.now_ms() * NS_PER_MS;
        }
        self.check_time(Signal::Logs, record.time_ns / NS_PER_MS)?;
        tagger::export_stamp_names(&mut record.attributes, self.cluster());
        let encoded = record.encode_to_vec();
        self.check_fits(stream.head_bytes + encoded.len())?;
        let content = xxh3_64_with_seed(&encoded, stream.hash);
        let ordinal = self.occurrences.entry(content).or_default();
        record.id = xxh3_64_with_seed(&ordinal.to_le_bytes(), content);
        *ordinal += 1;
        if record.level.is_empty() {
            record.level = level_in(&record.body).unwrap_or_default();
        }

        self.expand(encoded.len())?;
        let part = self.open(Signal::Logs, encoded.len())?;
        part.count_record(record.time_ns / NS_PER_MS);
        if part.open_stream.replace(stream.hash) != Some(stream.hash) {
            part.open_bytes += stream.head_bytes;
            part.telemetry.logs.push(stream.head.clone());
        }
        if let Some(open) = part.telemetry.logs.last_mut() {
            open.records.push(record);
        }
        Ok(())
    }

    pub fn event(&mut self, event: Event) -> Result<(), Refusal> {
        self.check_time(Signal::Events, event.time_ns / NS_PER_MS)?;
        self.expand(event.encoded_len())?;
        self.check_fits(event.encoded_len())?;
        let part = self.open(Signal::Events, event.encoded_len())?;
        part.count_record(event.time_ns / NS_PER_MS);
        if faults::select::is_node_event(&event) {
            part.signals.events.push(event.clone());
        }
        part.telemetry.events.push(event);
        Ok(())
    }

    pub fn span(&mut self, span: Span) -> Result<(), Refusal> {
        let bytes = span.encoded_len();
        self.expand(bytes)?;
        self.check_fits(bytes)?;
        self.check_time(Signal::Traces, span.start_ns / NS_PER_MS)?;
        let part = self.open(Signal::Traces, bytes)?;
        part.count_record(span.start_ns / NS_PER_MS);
        part.telemetry.spans.push(span);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_field_named_level_gives_a_level() {
        let lines = [
            r#"{"level": "ERROR"}"#,
            "t=1 level=warning",
            "loglevel=info",
            "level=5 error",
            "an error",
        ];
        assert_eq!(
            lines.map(|line| super::level_in(line).unwrap_or_default()),
            ["error", "warn", "", "", ""]
        );
    }
}
