use super::compression::gzip;
use super::*;
use crate::proto::{LokiEntry, LokiPush, LokiStream, LokiTime};

fn stream(labels: &str) -> LokiStream {
    let time = Some(LokiTime { seconds: NOW_MS / 1000, nanos: 7 });
    let entry =
        LokiEntry { time, line: "step 1".into(), metadata: one("trace-id=ab level=WARN").labels };
    LokiStream { labels: labels.into(), entries: vec![entry] }
}

fn push(streams: Vec<LokiStream>) -> Vec<u8> {
    snappy(&LokiPush { streams }.encode_to_vec())
}

/// Pitfall: a label name with `-` that no query can spell.
#[test]
fn protobuf_and_json_give_the_same_records_under_names_that_queries_can_use() {
    let body = push(vec![stream(
        r#"{ app-name="a\"b\\\n\u00e9\xc3\xa9,}", "k8s.pod"="p",customer = "acme-1", job="j", }"#,
    )]);
    let labels =
        json!({"app-name": "a\"b\\\néé,}", "k8s.pod": "p", "customer": "acme-1", "job": "j"});
    let entry = json!([(NOW_NS + 7).to_string(), "step 1", {"trace-id": "ab", "level": "WARN"}]);
    let json = json!({"streams": [{"stream": labels, "values": [entry]}]}).to_string();
    let streams = Rig::new().send(Format::LokiJson, "", json.as_bytes()).unwrap().streams();
    let labels = Labels::from_encoded(&streams[0].labels);
    assert_eq!(
        labels.iter().map(|label| label.0).collect::<Vec<_>>(),
        ["app_name", "cluster", "customer", "job", "k8s_pod", "service_name"]
    );
    assert_eq!(
        (&*streams[0].records[0].level, &*streams[0].records[0].attributes["trace_id"]),
        ("warn", "ab")
    );

    let mut deflate = flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut deflate, &body).unwrap();
    for (encoding, body) in [
        ("gzip", gzip(&body)),
        ("deflate", deflate.finish().unwrap()),
        ("snappy", body.clone()),
        ("", body),
    ] {
        assert_eq!(
            Rig::new().send(Format::LokiProtobuf, encoding, &body).unwrap().streams(),
            streams,
            "{encoding}"
        );
    }
}

#[test]
fn a_bad_stream_or_entry_costs_only_itself_and_a_false_claim_costs_all() {
    let mut latin1 = stream(r#"{job="j"}"#);
    latin1.entries[0].line = b"\xff".into();
    let outcome = Rig::new()
        .send(Format::LokiProtobuf, "", &push(vec![stream("job=j"), stream(r#"{a="\"}"#), latin1]))
        .unwrap();
    assert_eq!(outcome.bodies(), ["\u{fffd}"]);
    assert_eq!(
        outcome.refused(),
        [(RefusalReason::InvalidLabels, 2), (RefusalReason::InvalidUtf8, 1)]
    );

    let values = json!([["soon", "a"], [NOW_NS.to_string()], ["1", "old"], [NOW_NS, "ok", null], [NOW_NS, "ok too", {"n": 1}]]);
    let json = json!({"streams": [{"stream": 5, "values": [[], []]}, {"stream": {"job": "j"}, "values": values}]}).to_string();
    let outcome = Rig::new().send(Format::LokiJson, "", json.as_bytes()).unwrap();
    assert_eq!(outcome.bodies(), ["ok", "ok too"]);
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 4), (RefusalReason::TooOld, 1)]);

    assert_eq!(
        reason(Rig::new().send(
            Format::LokiProtobuf,
            "",
            &push(vec![stream(r#"{customer="globex"}"#)])
        )),
        RefusalReason::FalseClaim
    );
    let json = json!({"streams": [{"stream": {"customer": "globex"}, "values": []}]}).to_string();
    assert_eq!(
        reason(Rig::new().send(Format::LokiJson, "", json.as_bytes())),
        RefusalReason::FalseClaim
    );
}
