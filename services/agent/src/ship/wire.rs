//! The bodies of remote-write 1.0 and of Loki's push: protobuf in snappy.

use model::Labels;
use model::time::NS_PER_MS;
use prost::Message;

const NS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Debug, Clone, Copy)]
pub enum Format {
    RemoteWrite,
    LokiPush,
}

pub struct Line {
    pub time_ns: i64,
    pub text: String,
}

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<Series>,
}

#[derive(Message)]
struct Series {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, required, tag = "2")]
    sample: Sample,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    time_ms: i64,
}

#[derive(Message)]
struct PushRequest {
    #[prost(message, required, tag = "1")]
    stream: Stream,
}

#[derive(Message)]
struct Stream {
    #[prost(string, tag = "1")]
    labels: String,
    #[prost(message, repeated, tag = "2")]
    entries: Vec<LogEntry>,
}

#[derive(Message)]
struct LogEntry {
    #[prost(message, required, tag = "1")]
    time: Timestamp,
    #[prost(string, tag = "2")]
    line: String,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int64, tag = "2")]
    nanos: i64,
}

fn pack(message: &impl Message) -> Vec<u8> {
    snap::raw::Encoder::new()
        .compress_vec(&message.encode_to_vec())
        .expect("snappy takes up to 4 GiB")
}

pub fn samples(values: &[(Labels, f64)], time_ms: i64) -> Vec<u8> {
    let series = |(labels, value): &(Labels, f64)| Series {
        labels: labels
            .iter()
            .map(|(name, value)| Label { name: name.into(), value: value.into() })
            .collect(),
        sample: Sample { value: *value, time_ms },
    };
    pack(&WriteRequest { series: values.iter().map(series).collect() })
}

fn timestamp(time_ns: i64) -> Timestamp {
    Timestamp {
        seconds: time_ns.div_euclid(NS_PER_SECOND),
        nanos: time_ns.rem_euclid(NS_PER_SECOND),
    }
}

/// `k8s_node_name` is the label that the console and the dashboards find a node's logs by.
pub fn lines(node: &str, lines: &[Line]) -> Vec<u8> {
    let labels = format!(
        r#"{{job="{}", transport="kernel", node={node:?}, k8s_node_name={node:?}}}"#,
        model::agent::JOB
    );
    let entries = lines
        .iter()
        .map(|line| LogEntry { time: timestamp(line.time_ns), line: line.text.clone() });
    pack(&PushRequest { stream: Stream { labels, entries: entries.collect() } })
}

impl Format {
    pub fn path(self) -> &'static str {
        match self {
            Self::RemoteWrite => "api/v1/write",
            Self::LokiPush => "loki/api/v1/push",
        }
    }

    /// The same body with every time moved. `None` if it is damaged.
    pub fn shifted(self, body: &[u8], shift_ms: i64) -> Option<Vec<u8>> {
        let plain = snap::raw::Decoder::new().decompress_vec(body).ok()?;
        Some(match self {
            Self::RemoteWrite => {
                let mut request = WriteRequest::decode(&*plain).ok()?;
                request.series.iter_mut().for_each(|series| series.sample.time_ms += shift_ms);
                pack(&request)
            }
            Self::LokiPush => {
                let mut request = PushRequest::decode(&*plain).ok()?;
                for LogEntry { time, .. } in &mut request.stream.entries {
                    *time =
                        timestamp(time.seconds * NS_PER_SECOND + time.nanos + shift_ms * NS_PER_MS);
                }
                pack(&request)
            }
        })
    }
}
