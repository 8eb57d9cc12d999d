use serde_json::json;

use super::timeline::Timeline;
use super::{incident, rule_alert};
use crate::NamedTimeInterval;

#[test]
fn each_field_narrows_an_interval_in_its_own_zone() {
    for (interval, inside, outside) in [
        (
            json!({"times": [{"start_time": "09:00", "end_time": "24:00"}]}),
            "2026-03-01T23:59:59Z",
            "2026-03-01T08:59:59Z",
        ),
        (
            json!({"weekdays": ["Monday:friday"], "location": "Asia/Tokyo"}),
            "2026-03-01T15:00:00Z",
            "2026-03-01T14:59:00Z",
        ),
        (json!({"days_of_month": ["-2:-1"]}), "2028-02-28T00:00:00Z", "2028-02-27T00:00:00Z"),
        (
            json!({"days_of_month": ["30:-1"], "months": ["february:4"]}),
            "2026-04-30T00:00:00Z",
            "2026-02-28T00:00:00Z",
        ),
        (
            json!({"years": ["2020", "2026:2027"], "months": ["12"]}),
            "2027-12-01T00:00:00Z",
            "2025-12-01T00:00:00Z",
        ),
    ] {
        let named: NamedTimeInterval =
            serde_json::from_value(json!({"name": "i", "time_intervals": [interval]})).unwrap();
        let holds = [inside, outside].map(|time| named.contains(model::time::parse(time).unwrap()));
        assert_eq!(holds, [Ok(true), Ok(false)], "{interval}");
    }
    for bad in [
        json!({"weekdays": ["saturday:sunday"]}),
        json!({"days_of_month": ["0"]}),
        json!({"times": [{"start_time": "22:00", "end_time": "06:00"}]}),
    ] {
        let named: NamedTimeInterval =
            serde_json::from_value(json!({"name": "i", "time_intervals": [bad]})).unwrap();
        assert!(named.contains(0).is_err(), "{bad}");
    }
}

#[test]
fn a_route_that_is_muted_pages_when_its_interval_ends_and_says_why_until_then() {
    let mut timeline = Timeline::new(
        "route: {routes: [{receiver: second, mute_time_intervals: [night]}]}\n\
         time_intervals: [{name: night, time_intervals: [{times: [{start_time: 00:00, end_time: 00:10}], days_of_month: [1]}]}]",
    );
    timeline.at("30s", &[&incident("fault", ""), &rule_alert("hot", "")]);
    timeline.expect("9m", &[]);
    for key in ["fault", "hot"] {
        assert_eq!(timeline.tracked(key).muted_by.unwrap(), "time interval night");
    }
    timeline.expect("11m", &["10m second firing: fault", "10m second firing: hot"]);
}
