//! The way into the decoders for `fuzz/`, and for the test that replays its seeds.

use std::sync::Arc;

use bus::Topic;
use model::wire::{FaultSignals, Telemetry};
use model::{Cluster, ClusterKey, ClusterSpec, Customer, Fleet, Labels, Signal};
use prost::Message;

use crate::admission::{Sender, claims_in};
use crate::batch::Context;
use crate::compression::Codec;
use crate::decode::{DecompressedBody, Format};
use crate::limits::{KIB, MIB};
use crate::memory::Budget;

/// An input's first byte chooses among these, counting from `0`.
pub(crate) const FORMATS: [Format; 12] = [
    Format::RemoteWrite1,
    Format::RemoteWrite2,
    Format::LokiProtobuf,
    Format::LokiJson,
    Format::OtlpProtobuf(Signal::Logs),
    Format::OtlpJson(Signal::Logs),
    Format::OtlpProtobuf(Signal::Metrics),
    Format::OtlpJson(Signal::Metrics),
    Format::OtlpProtobuf(Signal::Traces),
    Format::OtlpJson(Signal::Traces),
    Format::ImportJson,
    Format::ImportText(None),
];
/// 2026-01-01T12:00:00Z, which the seeds' times fit.
const NOW_MS: i64 = 1_767_268_800_000;
const ADDRESS: [u8; 4] = [10, 0, 0, 2];

/// Decodes the rest of the input as an uncompressed body, and returns how many messages it made. It panics if one
/// could not be read back, or is filed or stamped outside the sender's customer.
pub fn push(input: &[u8]) -> usize {
    let Some((choice, body)) = input.split_first() else { return 0 };
    let format = FORMATS[usize::from(choice.wrapping_sub(b'0')) % FORMATS.len()];
    claims_in(&Codec::Snappy.decompress_start(body, KIB));
    claims_in(body);

    let sender = Sender::at(&fleet(), ADDRESS.into());
    let mut memory = Budget::new(64 * MIB).reserve(sender.clusters[0].customer.id.clone());
    let context = Context {
        caches: sender.clusters.iter().map(|_| Arc::default()).collect(),
        sender,
        active_series: Arc::default(),
        record_bytes: KIB,
        extra_labels: Vec::new(),
        now_ms: NOW_MS,
    };
    let body = match format.codecs(None, body)[..] {
        [] => body.to_vec(),
        _ => snap::raw::Encoder::new().compress_vec(body).expect("the input is small"),
    };
    let Ok(plain) = DecompressedBody::unpack(format, None, body, &mut memory) else { return 0 };
    let Ok(accepted) = plain.decode(&context, &mut memory) else { return 0 };
    for message in &accepted.messages {
        match message.topic() {
            Topic::Signals => {
                drop(FaultSignals::decode(message.payload()).expect("readable signals"))
            }
            _ => check(&Telemetry::decode(message.payload()).expect("readable telemetry")),
        }
    }
    accepted.messages.len()
}

fn check(telemetry: &Telemetry) {
    let cluster = format!("acme-{}", telemetry.cluster_key);
    let metrics = telemetry.metrics.clone().unwrap_or_default();
    assert_eq!(metrics.samples().count(), metrics.sample_times_ms.len());
    let streams = telemetry.logs.iter().map(|stream| &stream.labels);
    for labels in streams.chain(metrics.series.iter().map(|series| &series.labels)) {
        let labels = Labels::from_encoded(labels);
        let stamps = labels.iter().filter(|(name, _)| ["cluster", "customer"].contains(name));
        assert_eq!(stamps.map(|(_, value)| value).collect::<Vec<_>>(), [&cluster, "acme"]);
    }
}

fn fleet() -> Arc<Fleet> {
    let clusters = [("acme-1", "acme", 2), ("acme-2", "acme", 2), ("globex", "globex", 3)];
    let clusters = clusters.into_iter().zip(1..).map(|((id, customer, host), key)| {
        let spec = serde_json::json!({"id": id, "allow": [format!("10.0.0.{host}")]});
        let spec: ClusterSpec = serde_json::from_value(spec).expect("a valid cluster");
        let customer = Customer::new(customer.parse().expect("a valid id"));
        Cluster { key: ClusterKey(key), customer, spec }
    });
    Arc::new(Fleet::new(Vec::new(), clusters.collect(), Default::default()))
}
