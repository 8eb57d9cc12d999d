//! Requests through admission and the decoders, without a server. "Pitfall" marks an input that broke another receiver.

mod admission;
mod compression;
mod events;
mod import;
mod limits;
mod loki;
mod otlp_logs;
mod otlp_metrics;
mod remote_write;
mod replies;
mod robustness;
mod traces;

use std::collections::BTreeMap;
use std::sync::Arc;

use bus::Topic;
use model::time::NS_PER_MS;
use model::wire::{self, FaultSignals, Telemetry};
use model::{Cluster, ClusterKey, ClusterSpec, Customer, Fleet, Labels, Signal};
use prost::Message;
use serde_json::{Value, json};

use crate::admission::{Denial, Sender};
use crate::batch::{Accepted, Context};
use crate::decode::{DecompressedBody, Format};
use crate::limits::MIB;
use crate::memory::Budget;
use crate::proto::{Label, Sample, SeriesV1, WriteV1};
use crate::refusal::RefusalReason;
use crate::series_cache::SeriesCache;

/// 2026-01-01T12:00:00Z.
const NOW_MS: i64 = 1_767_268_800_000;
const NOW_NS: i64 = NOW_MS * NS_PER_MS;

/// The keys count from 1 in this order.
fn fleet() -> Arc<Fleet> {
    let specs = json!([
        {"id": "acme-1", "customer": "acme", "allow": ["10.0.0.1", "10.0.0.2", "10.0.0.4"], "accepted_claims": ["CHANGEME"]},
        {"id": "acme-2", "customer": "acme", "allow": ["10.0.0.2"]},
        {"id": "globex", "customer": "globex", "allow": ["10.0.0.3", "2001:db8::/32"]},
        {"id": "acme-locked", "customer": "acme", "allow": ["10.0.0.4"], "require_token": true},
        {"id": "acme-paused", "customer": "acme", "allow": ["10.0.0.4", "10.0.0.5"], "state": "paused"},
        {"id": "acme-old", "customer": "acme", "allow": ["10.0.0.1"], "state": "retired"},
    ]);
    let specs: Vec<ClusterSpec> = serde_json::from_value(specs).unwrap();
    let clusters = specs.into_iter().zip(1..).map(|(spec, key)| Cluster {
        key: ClusterKey(key),
        customer: Customer::new(spec.customer.clone().unwrap()),
        spec,
    });
    Arc::new(Fleet::new(Vec::new(), clusters.collect(), BTreeMap::new()))
}

fn sender(address: &str) -> Sender {
    Sender::at(&fleet(), address.parse().unwrap())
}

/// One sender's run of requests.
struct Rig(Context);

impl Rig {
    fn new() -> Self {
        Self::of(sender("10.0.0.1"))
    }

    fn of(sender: Sender) -> Self {
        let caches = sender.clusters.iter().map(|_| Arc::new(SeriesCache::default())).collect();
        Self(Context {
            sender,
            caches,
            active_series: Arc::default(),
            record_bytes: usize::MAX,
            extra_labels: Vec::new(),
            now_ms: NOW_MS,
        })
    }

    fn send(&self, format: Format, encoding: &str, body: &[u8]) -> Result<Outcome, Denial> {
        let mut memory = Budget::new(512 * MIB).reserve("acme".parse().unwrap());
        memory.grow(body.len())?;
        let plain = DecompressedBody::unpack(
            format,
            crate::compression::Codec::named(encoding)?,
            body.to_vec(),
            &mut memory,
        )?;
        plain.decode(&self.0, &mut memory).map(Outcome)
    }

    fn write(&self, series: Vec<SeriesV1>) -> Result<Outcome, Denial> {
        self.send(
            Format::RemoteWrite1,
            "snappy",
            &snappy(&WriteV1 { series, metadata: Vec::new() }.encode_to_vec()),
        )
    }

    fn json(&self, signal: Signal, body: &Value) -> Outcome {
        self.send(Format::OtlpJson(signal), "", body.to_string().as_bytes()).unwrap()
    }
}

struct Outcome(Accepted);

impl std::fmt::Debug for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "accepted {:?}, refused {:?}", self.0.records, self.0.refused)
    }
}

impl Outcome {
    fn on<M: Message + Default>(&self, topic: Topic) -> impl Iterator<Item = M> {
        let messages = self.0.messages.iter().filter(move |message| message.topic() == topic);
        messages.map(|message| M::decode(message.payload()).unwrap())
    }

    fn telemetry(&self) -> impl Iterator<Item = Telemetry> {
        self.on(Topic::Telemetry)
    }

    /// All messages merged, as protobuf merges them.
    fn all<M: Message + Default>(&self, topic: Topic) -> M {
        let bytes: Vec<u8> =
            self.on::<M>(topic).flat_map(|message| message.encode_to_vec()).collect();
        M::decode(&bytes[..]).unwrap()
    }

    fn signals(&self) -> FaultSignals {
        self.all(Topic::Signals)
    }

    /// Merging would keep only the last message's column of ids.
    fn metrics(&self) -> wire::Metrics {
        let sample_series =
            self.telemetry().flat_map(|message| message.metrics.unwrap().sample_series).collect();
        wire::Metrics {
            sample_series,
            ..self.all::<Telemetry>(Topic::Telemetry).metrics.unwrap_or_default()
        }
    }

    /// Each sample with its labels, which the request must have registered.
    fn samples(&self) -> Vec<(Labels, model::Sample)> {
        let metrics = self.metrics();
        let labels: BTreeMap<_, _> =
            metrics.series.iter().map(|series| (&series.series[..], &series.labels)).collect();
        metrics
            .samples()
            .map(|(id, sample)| (Labels::from_encoded(labels[&id.to_bytes()[..]]), sample))
            .collect()
    }

    /// As `name a=b value`, without the stamps.
    fn lines(&self) -> Vec<String> {
        let line = |(labels, sample): (Labels, model::Sample)| {
            let own = labels
                .iter()
                .filter(|(name, _)| !["__name__", "customer", "cluster"].contains(name));
            let own: String = own.map(|(name, value)| format!(" {name}={value}")).collect();
            format!("{}{own} {}", labels.name(), sample.value)
        };
        self.samples().into_iter().map(line).collect()
    }

    fn streams(&self) -> Vec<wire::LogStream> {
        self.telemetry().flat_map(|message| message.logs).collect()
    }

    fn records(&self) -> Vec<wire::LogRecord> {
        self.streams().into_iter().flat_map(|stream| stream.records).collect()
    }

    fn bodies(&self) -> Vec<String> {
        self.records().into_iter().map(|record| record.body).collect()
    }

    fn refused(&self) -> Vec<(RefusalReason, u64)> {
        self.0.refused.iter().map(|((_, reason), (count, _))| (*reason, *count)).collect()
    }
}

#[track_caller]
fn reason<T>(outcome: Result<T, Denial>) -> RefusalReason {
    outcome.err().expect("a denial").refusal.reason
}

fn snappy(plain: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(plain).unwrap()
}

/// From `name a=b c=d`.
fn series(text: &str, points: &[(i64, f64)]) -> SeriesV1 {
    let pairs = text.split(' ').map(|pair| pair.split_once('=').unwrap_or(("__name__", pair)));
    SeriesV1 {
        labels: pairs
            .map(|(name, value)| Label { name: name.into(), value: value.into() })
            .collect(),
        samples: points
            .iter()
            .map(|&(time_ms, value)| Sample { value: Some(value), time_ms })
            .collect(),
        ..Default::default()
    }
}

fn one(text: &str) -> SeriesV1 {
    series(text, &[(NOW_MS, 1.0)])
}

/// Plain JSON as an OTLP `AnyValue`.
fn any(value: &Value) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Bool(_) => json!({"boolValue": value}),
        Value::Number(number) if number.is_f64() => json!({"doubleValue": value}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        Value::String(_) => json!({"stringValue": value}),
        Value::Array(items) => {
            json!({"arrayValue": {"values": items.iter().map(any).collect::<Value>()}})
        }
        Value::Object(_) => json!({"kvlistValue": {"values": pairs(value.clone())}}),
    }
}

fn pairs(object: Value) -> Value {
    object
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({"key": key, "value": any(value)}))
        .collect()
}

fn logs(resource: Value, records: Value) -> Value {
    json!({"resourceLogs": [{"resource": {"attributes": pairs(resource)}, "scopeLogs": [{"logRecords": records}]}]})
}

fn line(text: &str) -> Value {
    json!({"timeUnixNano": NOW_NS.to_string(), "body": {"stringValue": text}})
}

fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(name, value)| (name.into(), value.into())).into()
}

/// One of OpenTelemetry's example requests, and a rig whose clock fits its times.
fn example(name: &str) -> Option<(Rig, Value)> {
    let text =
        std::fs::read_to_string(fixtures::shared(&format!("data/otlp/{name}.json"))?).unwrap();
    let mut rig = Rig::new();
    rig.0.now_ms = 1_544_712_700_000;
    Some((rig, serde_json::from_str(&text).unwrap()))
}
