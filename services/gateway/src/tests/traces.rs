use opentelemetry_proto::tonic::trace::v1::ResourceSpans;

use super::*;

fn spans(outcome: &Outcome) -> Vec<wire::Span> {
    outcome.telemetry().flat_map(|message| message.spans).collect()
}

#[test]
fn the_specifications_example_is_searchable_and_reads_back_whole() {
    let Some((rig, request)) = example("trace") else { return };
    let span = spans(&rig.json(Signal::Traces, &request)).remove(0);
    assert_eq!(hex::encode(&span.trace_id), "5b8efff798038103d269b633813fc60c");
    assert_eq!((&*span.service, span.kind, span.duration_ns), ("my.service", 2, 1_000_000_000));
    assert_eq!(span.attributes, map([("my.span.attr", "some value")]));
    let whole = ResourceSpans::decode(&span.otlp[..]).unwrap().scope_spans.remove(0);
    assert_eq!(whole.scope.unwrap().name, "my.library");
    assert_eq!(
        (&whole.spans[0].name, &whole.spans[0].parent_span_id),
        (&span.name, &span.parent_span_id)
    );
}

#[test]
fn spans_are_stamped_and_one_without_valid_ids_costs_only_itself() {
    let span = |trace: &str| {
        json!({
            "traceId": trace, "spanId": "01".repeat(8), "parentSpanId": "00".repeat(8), "startTimeUnixNano": NOW_NS,
            "status": {"code": "STATUS_CODE_ERROR"}, "events": [{"name": "retry"}],
        })
    };
    let sent = json!([span(&"00".repeat(16)), span("abcd"), span(&"02".repeat(16))]);
    let resource = json!({"attributes": pairs(json!({"customer": "acme-1", "cluster": "prod"}))});
    let outcome = Rig::new().json(
        Signal::Traces,
        &json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": sent}]}]}),
    );
    assert_eq!(outcome.refused(), [(RefusalReason::Malformed, 2)]);
    let [span] = &spans(&outcome)[..] else { panic!("{outcome:?}") };
    assert_eq!((span.status, span.duration_ns, span.parent_span_id.len()), (2, 0, 0));
    let stamps = [("cluster", "acme-1"), ("customer", "acme"), ("exported_cluster", "prod")];
    assert_eq!(span.resource, map(stamps));
    let whole = ResourceSpans::decode(&span.otlp[..]).unwrap();
    assert_eq!(
        whole.resource.unwrap().attributes,
        stamps.map(|(key, text)| super::otlp_logs::pair(key, text))
    );
    assert_eq!(whole.scope_spans[0].spans[0].events[0].name, "retry");
}
