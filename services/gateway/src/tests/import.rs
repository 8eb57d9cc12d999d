use std::io::Write;

use axum::body::Body;
use axum::extract::Request;

use super::*;
use crate::compression::Codec;
use crate::server::{Lines, Protocol, Push};

fn import(format: Format, body: &str) -> Outcome {
    Rig::new().send(format, "", body.replace("NOW", &NOW_MS.to_string()).as_bytes()).unwrap()
}

#[test]
fn a_bad_line_or_value_costs_only_itself() {
    let outcome = import(
        Format::ImportJson,
        r#"{"metric":{"__name__":"a","t":"\ud83d\ude00\U0001F600\x41\/"},"other":{"x":["]"]},"timestamps":[NOW],"values":[+Inf]}
           {"metric":{"__name__":"short"},"values":[1,2],"timestamps":[NOW]}
           {"metric":{"__name__":"cut"},"values":[1
           {"error":"an export that broke off ends so"}

           { "metric" : { "__name__" : "b" } , "values" : [ "x" , 2 , 3 ] , "timestamps" : [ NOW , 1 , NOW ] }"#,
    );
    assert_eq!(outcome.lines(), ["a t=😀😀A/ inf", "b 3"]);
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 4), (RefusalReason::TooOld, 1)]);
}

#[test]
fn only_a_line_without_a_time_is_live() {
    let body = "up{instance=\"old\"} 0 NOW\nup{instance=\"seconds\",} 0 1767268800.0\nup 1\nup{ 1";
    let outcome = import(Format::ImportText(None), body);
    assert!(outcome.samples().iter().all(|(_, sample)| sample.time_ms == NOW_MS));
    assert_eq!((outcome.0.used.samples, outcome.0.imported), (3, 2));
    assert_eq!(outcome.signals().series.len(), 1);
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 1)]);
    let dated = import(Format::ImportText(Some(NOW_MS)), "up 1");
    assert!(dated.0.records.is_empty() && dated.signals().series.is_empty());
}

#[test]
fn an_export_names_its_cluster_but_cannot_reach_another_customers() {
    let send = |customer: &str, cluster: &str| {
        let line = format!("m{{customer=\"{customer}\",cluster=\"{cluster}\"}} 1");
        Rig::of(sender("10.0.0.2")).send(Format::ImportText(None), "", line.as_bytes())
    };
    assert_eq!(send("acme", "acme-2").unwrap().telemetry().next().unwrap().cluster_key, 2);
    assert_eq!(reason(send("globex", "globex")), RefusalReason::FalseClaim);
}

#[tokio::test]
async fn a_body_in_any_frames_comes_out_as_whole_lines_in_bounded_memory() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines = (0..20_000).map(|n| format!("{n}{}\n", "x".repeat(random.usize(..600))));
    let plain = (String::from_iter(lines) + "no line break").into_bytes();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&plain).and(zlib.write_all(&plain)).unwrap();
    for (codec, packed, budget) in [
        (None, plain.clone(), 2),
        (Some(Codec::Gzip), gzip.finish().unwrap(), 2),
        (Some(Codec::Zlib), zlib.finish().unwrap(), 2),
        (Some(Codec::Zstd), zstd::encode_all(&plain[..], 1).unwrap(), 10),
    ] {
        for missing in [0, 5].into_iter().take(1 + usize::from(codec.is_some())) {
            let (mut rest, mut frames) = (&packed[..packed.len() - missing], Vec::new());
            while !rest.is_empty() {
                let most = if frames.len() < 20 || rest.len() < 5000 { 3 } else { 4000 };
                let frame = rest.split_off(..random.usize(..most).min(rest.len())).unwrap();
                frames.push(std::io::Result::Ok(frame.to_vec()));
            }
            let body = Body::from_stream(futures_util::stream::iter(frames));
            let mut push = Push::new(Protocol::ImportJson, Request::new(body));
            let memory = Budget::new(2 * budget * MIB).reserve("acme".parse().unwrap());
            let (mut lines, mut read) = (Lines::new(codec, memory).unwrap(), Vec::new());
            let end = loop {
                match lines.next_piece(&mut push).await {
                    Ok(Some(piece)) => read.extend(piece),
                    end => break end.map_err(|refusal| refusal.reason),
                }
                assert!(read.ends_with(b"\n") || read == plain, "{codec:?}");
            };
            let expected = if missing == 0 { Ok(None) } else { Err(RefusalReason::Malformed) };
            assert_eq!((end, read == plain), (expected, missing == 0), "{codec:?}");
        }
    }
}
