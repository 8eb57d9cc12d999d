use std::io::Write;

use flate2::Compression;

use super::*;
use crate::admission::claims_in;
use crate::compression::Codec;
use crate::limits::{BODY_BYTES, KIB};

const LOGS: Format = Format::OtlpJson(Signal::Logs);

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn every_encoding(plain: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), Compression::fast());
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    let mut framed = snap::write::FrameEncoder::new(Vec::new());
    for encoder in [&mut zlib as &mut dyn Write, &mut lz4, &mut framed] {
        encoder.write_all(plain).unwrap();
    }
    let (first, second) = plain.split_at(plain.len() / 2);
    let frame = |plain| zstd::bulk::compress(plain, 1).unwrap();
    vec![
        ("GZIP", [gzip(first), gzip(second)].concat()),
        ("zstd", frame(plain)),
        ("zstd", [frame(first), zstd::encode_all(second, 1).unwrap()].concat()),
        ("deflate", zlib.finish().unwrap()),
        ("lz4", lz4.finish().unwrap()),
        ("snappy", snappy(plain)),
        ("snappy", framed.into_inner().unwrap()),
    ]
}

/// Pitfalls: a compressed body parsed as it is; only the first gzip member read.
#[test]
fn every_encoding_of_the_collector_is_read_whole_and_a_cut_body_is_refused() {
    let text = "x".repeat(300 * KIB);
    for (name, body) in every_encoding(logs(json!({}), json!([line(&text)])).to_string().as_bytes())
    {
        assert!(Rig::new().send(LOGS, name, &body).unwrap().bodies() == [text.clone()], "{name}");
        assert_eq!(
            reason(Rig::new().send(LOGS, name, &body[..body.len() - 12])),
            RefusalReason::Malformed,
            "{name}"
        );
    }
    assert_eq!(reason(Rig::new().send(LOGS, "br", b"{}")), RefusalReason::UnsupportedFormat);
}

/// Pitfalls: vmagent mislabels queued blocks, and snappy ones follow a zstd handshake.
#[test]
fn remote_write_picks_the_codec_from_each_body() {
    let plain = WriteV1 { series: vec![one("up")], metadata: Vec::new() }.encode_to_vec();
    let rig = Rig::new();
    for declared in ["zstd", "snappy", ""] {
        for body in [zstd::bulk::compress(&plain, 1).unwrap(), snappy(&plain)] {
            assert_eq!(rig.send(Format::RemoteWrite1, declared, &body).unwrap().lines(), ["up 1"]);
        }
    }
}

#[test]
fn expansion_stops_at_the_limit() {
    let zeros = vec![0; MIB];
    let times = BODY_BYTES / MIB + 1;
    let mut stated = Vec::new();
    prost::encoding::encode_varint(u32::MAX.into(), &mut stated);
    for (name, body) in [
        ("gzip", gzip(&zeros).repeat(times)),
        ("zstd", zstd::encode_all(&zeros[..], 1).unwrap().repeat(times)),
        ("snappy", stated),
    ] {
        assert_eq!(reason(Rig::new().send(LOGS, name, &body)), RefusalReason::TooLarge, "{name}");
    }
}

#[test]
fn the_start_of_a_refused_body_shows_its_claim_in_every_format() {
    let otlp =
        logs(json!({"customer_id": "7", "customer": "acme-1"}), json!([line("x")])).to_string();
    let protobuf = opentelemetry_proto::tonic::resource::v1::Resource {
        attributes: vec![super::otlp_logs::pair("customer", "acme-1")],
        ..Default::default()
    };
    let v2 = crate::proto::WriteV2 {
        symbols: ["", "customer", "acme-1"].map(Vec::from).into(),
        series: Vec::new(),
    };
    let filler: String = (0..60_000u64).map(|number| (number * number).to_string()).collect();
    for start in [
        one("customer_orders exported_customer=x customer=acme-1").encode_to_vec(),
        v2.encode_to_vec(),
        protobuf.encode_to_vec(),
        otlp.into(),
        br#"{app="a", customer="acme-1"}"#.into(),
        br#"{"stream": {"customer": "acme-1"}}"#.into(),
    ] {
        assert_eq!(claims_in(&start), ["acme-1"]);
    }
    for (name, body) in every_encoding(format!(r#"{{customer="acme-1"}}{filler}"#).as_bytes()) {
        let start = Codec::named(name)
            .unwrap()
            .unwrap()
            .decompress_start(&body[..body.len() * 3 / 4], 256 * KIB);
        // An lz4 block may be megabytes long, and only whole ones can be read.
        assert!(claims_in(&start) == ["acme-1"] || name == "lz4", "{name}");
    }
}
