use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, KeyValueList};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::resource::v1::Resource;

use super::*;
use crate::limits::{NESTING, RECORD_BYTES};

pub fn pair(key: &str, text: &str) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(Any::StringValue(text.into())) }),
        ..Default::default()
    }
}

fn record(body: Option<AnyValue>) -> LogRecord {
    LogRecord { time_unix_nano: NOW_NS as u64, body, ..Default::default() }
}

fn text(body: &str) -> LogRecord {
    record(pair("", body).value)
}

fn protobuf(log_records: Vec<LogRecord>) -> Vec<u8> {
    let resource =
        Some(Resource { attributes: vec![pair("service.name", "api")], ..Default::default() });
    let scope_logs = vec![ScopeLogs { log_records, ..Default::default() }];
    ExportLogsServiceRequest {
        resource_logs: vec![ResourceLogs { resource, scope_logs, ..Default::default() }],
    }
    .encode_to_vec()
}

fn send(body: &[u8]) -> Outcome {
    Rig::new().send(Format::OtlpProtobuf(Signal::Logs), "", body).unwrap()
}

/// Pitfalls: a `doubleValue` refused, `eventName` dropped, the sender's time overwritten.
#[test]
fn the_specifications_examples_keep_every_field() {
    let Some((rig, request)) = example("logs") else { return };
    let record = rig.json(Signal::Logs, &request).records().remove(0);
    assert_eq!(
        (record.time_ns, &*record.body, &*record.level),
        (1_544_712_660_300_000_000, "Example log record", "info")
    );
    let expected = map([
        ("array_attribute", r#"["many","values"]"#),
        ("boolean_attribute", "true"),
        ("double_attribute", "637.704"),
        ("int_attribute", "10"),
        ("map_attribute_some_map_key", "some value"),
        ("my_scope_attribute", "some scope attribute"),
        ("scope_name", "my.library"),
        ("scope_version", "1.0.0"),
        ("severity_number", "10"),
        ("severity_text", "Information"),
        ("span_id", "eee19b7ec3c1b174"),
        ("string_attribute", "some string"),
        ("trace_id", "5b8efff798038103d269b633813fc60c"),
    ]);
    assert_eq!(record.attributes, expected);
    let Some((rig, request)) = example("events") else { return };
    let record = rig.json(Signal::Logs, &request).records().remove(0);
    assert_eq!(record.attributes["event_name"], "browser.page_view");
    assert_eq!(serde_json::from_str::<Value>(&record.body).unwrap()["type"], 0);
}

#[test]
fn the_installed_kernel_stream_gets_lokis_names_and_is_copied_for_triage() {
    let resource = |namespace| {
        json!({
            "customer": "acme-1", "cluster": "prod", "k8s.node.name": "node-1", "k8s.namespace.name": namespace,
            "k8s.daemonset.name": "dmesg", "k8s.container.name": "dmesg", "k8s.pod.name": "dmesg-x", "k8s.pod.uid": "u",
        })
    };
    let records = json!([{
        "observedTimeUnixNano": NOW_NS, "body": any(&json!("[5.0] NVRM: Xid")),
        "attributes": pairs(json!({"customer": "globex", "log.file.record_offset": 7})),
    }]);
    let outcome = Rig::new().json(Signal::Logs, &logs(resource("dmesg-logging"), records.clone()));
    let stream = outcome.streams().remove(0);
    assert_eq!(
        Labels::from_encoded(&stream.labels).to_string().replace('"', ""),
        "{cluster=acme-1, customer=acme, exported_cluster=prod, k8s_container_name=dmesg, k8s_daemonset_name=dmesg, \
         k8s_namespace_name=dmesg-logging, k8s_node_name=node-1, k8s_pod_name=dmesg-x, service_name=dmesg}"
    );
    assert_eq!(stream.resource, map([("k8s_pod_uid", "u")]));
    assert_eq!(
        stream.records[0].attributes,
        map([("exported_customer", "globex"), ("log_file_record_offset", "7")])
    );
    let [copy] = &outcome.signals().kernel_lines[..] else { panic!() };
    assert_eq!(
        (&*copy.node, &*copy.text, copy.record_id),
        ("node-1", "[5.0] NVRM: Xid", stream.records[0].id)
    );
    assert_eq!(
        Rig::new().json(Signal::Logs, &logs(resource("team"), records)).signals(),
        FaultSignals::default()
    );
}

/// Pitfalls: a record without a time stored in 1970; a retry that lands elsewhere shown twice.
#[test]
fn a_retry_has_the_same_ids_and_equal_lines_have_their_own() {
    let observed = LogRecord {
        time_unix_nano: 0,
        observed_time_unix_nano: NOW_NS as u64 - 5,
        ..text("observed")
    };
    let timeless = LogRecord { time_unix_nano: 0, ..text("timeless") };
    let body = protobuf(vec![text("same"), text("same"), observed, timeless]);
    let first = send(&body).records();
    assert_eq!(
        first.iter().map(|record| NOW_NS - record.time_ns).collect::<Vec<_>>(),
        [0, 0, 5, 0]
    );
    assert_ne!(first[0].id, first[1].id);

    let mut later = Rig::new();
    later.0.now_ms += 1000;
    let retry = later.send(Format::OtlpProtobuf(Signal::Logs), "", &body).unwrap().records();
    assert_eq!(retry[..3], first[..3]);
    assert_ne!(retry[3].id, first[3].id);
    let rebatched = later.json(
        Signal::Logs,
        &logs(json!({"service.name": "api"}), json!([line("new"), line("same")])),
    );
    assert_eq!(rebatched.records()[1], first[0]);
    let elsewhere = later.json(
        Signal::Logs,
        &logs(json!({"service.name": "api", "k8s.pod.uid": "2"}), json!([line("same")])),
    );
    assert_ne!(elsewhere.records()[0].id, first[0].id);
}

/// Pitfalls: invalid UTF-8 fails the batch, is replaced without notice, or breaks later queries.
#[test]
fn invalid_utf8_is_replaced_and_counted() {
    let spoil = |body: Vec<u8>| {
        body.into_iter().map(|byte| if byte == b'~' { 0xff } else { byte }).collect::<Vec<_>>()
    };
    let outcome = send(&spoil(protobuf(vec![
        text("a~b"),
        LogRecord { attributes: vec![pair("k", "~")], ..text("c") },
    ])));
    assert_eq!(outcome.bodies(), ["a\u{fffd}b", "c"]);
    assert_eq!(
        (outcome.refused(), outcome.0.losses()),
        (vec![(RefusalReason::InvalidUtf8, 2)], None)
    );

    let json = logs(json!({}), json!([line("a~b"), line("cut HALF")]))
        .to_string()
        .replace("HALF", r"\ud83d");
    let outcome = Rig::new()
        .send(Format::OtlpJson(Signal::Logs), "", &spoil(format!("\u{feff}{json}").into()))
        .unwrap();
    assert_eq!(outcome.bodies(), ["a\u{fffd}b", "cut \u{fffd}\u{fffd}\u{fffd}"]);
    assert_eq!(outcome.refused(), [(RefusalReason::InvalidUtf8, 2)]);
}

#[test]
fn a_record_that_is_too_deep_or_too_large_costs_only_itself() {
    let nested = |depth| {
        record((0..depth).fold(pair("", "x").value, |value, _| {
            let values = vec![KeyValue { key: "k".into(), value, ..Default::default() }];
            Some(AnyValue { value: Some(Any::KvlistValue(KeyValueList { values })) })
        }))
    };
    let outcome = send(&protobuf(vec![
        nested(NESTING),
        nested(NESTING + 4),
        text(&"x".repeat(RECORD_BYTES)),
        text("ok"),
    ]));
    assert_eq!(outcome.records().len(), 2);
    assert_eq!(
        outcome.refused(),
        [(RefusalReason::RecordTooLarge, 1), (RefusalReason::TooDeep, 1)]
    );

    let nested = |depth| {
        let (open, close) = (r#"{"kvlistValue":{"values":[{"key":"k","value":"#, "}]}}");
        format!(r#"{{"body":{}{{}}{}}}"#, open.repeat(depth), close.repeat(depth))
    };
    let records = [nested(NESTING), nested(10_000), line("ok").to_string()].join(",");
    let body = logs(json!({}), json!(["RECORDS"])).to_string().replace(r#""RECORDS""#, &records);
    let outcome = Rig::new().send(Format::OtlpJson(Signal::Logs), "", body.as_bytes()).unwrap();
    assert_eq!(
        (outcome.records().len(), outcome.refused()),
        (2, vec![(RefusalReason::TooDeep, 1)])
    );
}

#[test]
fn json_is_read_in_all_its_spellings_and_a_wrong_field_costs_only_its_record() {
    let records = json!([
        {"time_unix_nano": NOW_NS, "severityNumber": "SEVERITY_NUMBER_WARN2", "body": {"intValue": -7}, "future": [{}]},
        {"timeUnixNano": NOW_NS as f64, "traceId": "", "attributes": null, "body": {"bytesValue": "__8="}},
        {"severityText": "NOTICE", "body": {"doubleValue": "NaN"}},
        {"timeUnixNano": "soon"},
        {"traceId": "not hex"},
        {"body": "bare"},
        7,
    ]);
    let outcome = Rig::new().json(Signal::Logs, &logs(json!({}), records));
    let kept: Vec<_> = outcome
        .records()
        .iter()
        .map(|record| format!("{} {}", record.level, record.body))
        .collect();
    assert_eq!(kept, ["warn -7", " //8=", "notice NaN"]);
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 4)]);
    assert!(outcome.0.losses().unwrap().1.contains(r#""soon" is not a valid timeUnixNano"#));
    for body in ["{", "[]", r#"{"resourceLogs": 5}"#, "{} {}"] {
        assert_eq!(
            reason(Rig::new().send(Format::OtlpJson(Signal::Logs), "", body.as_bytes())),
            RefusalReason::Malformed
        );
    }
}
