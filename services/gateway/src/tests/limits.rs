use std::num::NonZeroU64;

use model::CustomerLimits;
use model::time::HOUR_MS;
use quotas::usage::Counts;

use super::*;
use crate::tenant_quotas::TenantQuotas;

const XID: &str = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.";
const ECC: &str = "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL gpu=0 UUID=GPU-1 Hostname=node-1";

fn limited(limits: Value) -> Rig {
    let mut rig = Rig::new();
    let limits: CustomerLimits = serde_json::from_value(limits).unwrap();
    Arc::make_mut(&mut rig.0.sender.clusters[0]).customer.limits = limits;
    rig
}

fn numbered(name: &str, numbers: std::ops::Range<u32>) -> Vec<SeriesV1> {
    numbers.map(|number| one(&format!("{name} n={number}"))).collect()
}

#[test]
fn at_the_limit_of_series_known_ones_go_on_and_new_gpus_are_still_watched() {
    let mut rig = limited(json!({"active_series": 5}));
    // Neither request is remembered, as when the publish fails.
    for _ in 0..2 {
        let outcome = rig.write(numbered("up", 0..9)).unwrap();
        assert_eq!(
            (outcome.lines().len(), outcome.refused()),
            (5, vec![(RefusalReason::TooManySeries, 4)])
        );
    }
    assert_eq!(rig.write(numbered(ECC, 0..9)).unwrap().signals().series.len(), 5);

    rig.0.now_ms += HOUR_MS;
    let outcome = rig.write([numbered("up", 0..2), numbered("new", 0..9)].concat()).unwrap();
    assert_eq!(outcome.lines(), ["up n=0 1", "up n=1 1", "new n=0 1", "new n=1 1", "new n=2 1"]);
}

#[test]
fn a_throttled_request_keeps_its_signals_unless_they_are_the_flood() {
    let rig = limited(json!({"log_bytes_per_second": 1, "kernel_lines_per_second": 1}));
    let mut customer = rig.0.sender.clusters[0].customer.clone();
    let tenant_quotas = TenantQuotas::new(1);
    let push = |customer: &Customer, lines: usize| {
        let request = logs(json!({"service.name": "dmesg"}), json!(vec![line(XID); lines]));
        let mut accepted = rig.json(Signal::Logs, &request).0;
        let expected =
            Counts { log_records: lines as u64, kernel_lines: lines as u64, ..accepted.used };
        assert!(accepted.used == expected && expected.log_bytes > (lines * XID.len()) as u64);
        let refusal = tenant_quotas.throttle(customer, &mut accepted, NOW_MS).err();
        let topics: Vec<_> = accepted.messages.iter().map(bus::Message::topic).collect();
        (refusal.map(|refusal| refusal.reason), topics)
    };
    assert_eq!(push(&customer, 1), (None, vec![Topic::Telemetry, Topic::Signals]));
    assert_eq!(push(&customer, 9), (Some(RefusalReason::RateLimited), vec![Topic::Signals]));
    assert_eq!(push(&customer, 1), (Some(RefusalReason::RateLimited), vec![]));
    customer.limits.kernel_lines_per_second = NonZeroU64::MAX;
    customer.limits.log_bytes_per_second = None;
    assert_eq!(push(&customer, 1).0, None);
}

#[test]
fn a_record_that_the_bus_cannot_carry_costs_only_itself() {
    let mut rig = Rig::new();
    rig.0.record_bytes = 1000;
    let (half, long) = ("x".repeat(600), "x".repeat(1001));
    let event = json!({"type": "ADDED", "object": {"kind": "Event", "metadata": {"uid": "u"}, "regarding": {}, "note": long}});
    let records = json!([line(&long), line(&half), {"body": any(&event)}, line("short")]);
    let outcome = rig.json(Signal::Logs, &logs(json!({"shared": half}), records));
    assert_eq!(
        (outcome.bodies(), outcome.refused()),
        (vec!["short".into()], vec![(RefusalReason::RecordTooLarge, 3)])
    );

    let outcome = rig.write(vec![one(&format!("wide a={long}")), one("up")]).unwrap();
    assert_eq!(
        (outcome.lines(), outcome.refused()),
        (vec!["up 1".into()], vec![(RefusalReason::RecordTooLarge, 1)])
    );

    let span = json!({"traceId": "01".repeat(16), "spanId": "01".repeat(8), "name": long, "startTimeUnixNano": NOW_NS});
    let spans = json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]});
    assert_eq!(rig.json(Signal::Traces, &spans).refused(), [(RefusalReason::RecordTooLarge, 1)]);
}
