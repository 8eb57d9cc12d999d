use serde_json::json;

use super::{labels, receiver};
use crate::{MaintenanceWindow, Matchers, Period, Routing};

#[test]
fn matchers_read_as_alertmanager_writes_them_and_round_trip() {
    for (text, written) in [
        (" severity = critical ", r#"{severity="critical"}"#),
        (r#"{a!="x,y", b=~"\d+\"",}"#, r#"{a!="x,y",b=~"\\d+\""}"#),
        ("node!~gpu-(1|2), pod=", r#"{node!~"gpu-(1|2)",pod=""}"#),
        ("cluster=a node=b", r#"{cluster="a",node="b"}"#),
        (r#"a="b" c !~ d  e=f"#, r#"{a="b",c!~"d",e="f"}"#),
        ("model=NVIDIA H100 80GB", r#"{model="NVIDIA H100 80GB"}"#),
    ] {
        let matchers = Matchers::try_from(vec![text.to_owned()]).unwrap();
        assert_eq!(matchers.to_string(), written);
        assert_eq!(Matchers::try_from(Vec::from(matchers.clone())).unwrap(), matchers);
    }
    assert!(Matchers::try_from(vec![r#"gpu=~"\d""#.to_owned()]).unwrap().matches(&labels("gpu=3")));
    for bad in ["", "critical", "a==b", "a='b'", "a=\"b", "a=\"b\"c=d", "=b", "a=~(", "a!b"] {
        assert!(Matchers::try_from(vec![bad.to_owned()]).is_err(), "{bad}");
    }
}

#[test]
fn durations_need_a_unit_and_round_trip() {
    for (text, ms) in
        [("0s", 0), ("250ms", 250), ("1h30m", 5_400_000), ("2d", 172_800_000), ("1w", 604_800_000)]
    {
        assert_eq!(text.parse(), Ok(Period(ms)));
        assert_eq!(Period(ms).to_string().parse(), Ok(Period(ms)));
    }
    for bad in ["", "5", "-1m", "soon", "9999d"] {
        assert!(bad.parse::<Period>().is_err(), "{bad}");
    }
}

#[test]
fn bad_routes_are_refused_with_the_cause() {
    for (text, cause) in [
        ("", "has no route"),
        ("route:\n  reciever: a", "route.reciever is not a known field"),
        ("route: {receiver: b}", "no receiver named \"b\""),
        ("route: {routes: [{escalate: [{after: 5m, receiver: c}]}]}", "no receiver named \"c\""),
        ("route: {matchers: [a=b]}", "root route"),
        ("route: {repeat_interval: 0s}", "below 1s"),
        ("route: {group_wait: soon}", "not a duration"),
    ] {
        let error =
            Routing::parse(text).and_then(|routing| routing.check(|name| name == "a")).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
    let whole_file = Routing::parse("route: {}\nglobal: {slack_url: hush}").unwrap_err();
    assert!(whole_file.contains("global") && !whole_file.contains("hush"), "{whole_file}");
}

#[test]
fn bad_receivers_are_refused_without_quoting_a_secret() {
    for (settings, cause) in [
        (json!({"url": "ftp://hush"}), "http://"),
        (json!({"url": "hush"}), "url is invalid"),
        (json!({"url": null}), "needs a url"),
        (json!({"kind": "pagerduty"}), "routing_key"),
        (json!({"kind": "slack", "secret": "hush"}), "takes no secret"),
        (json!({"bearer_token": "hush\n"}), "line break"),
        (json!({"kind": "heartbeat", "default": true}), "takes no default"),
        (json!({"name": "null"}), "nobody"),
        (json!({"name": "a/b"}), "cannot name"),
    ] {
        let error = receiver("r", settings).check().unwrap_err();
        assert!(error.contains(cause) && !error.contains("hush"), "{error}");
    }
    let good = receiver(
        "r",
        json!({"url": "https://me:hush@receiver.invalid:8443/hush?hush", "secret": "hush"}),
    );
    assert_eq!(good.view().origin, "https://receiver.invalid:8443");
    assert!(!format!("{good:?} {:?}", good.view()).contains("hush"));
}

#[test]
fn a_window_that_is_unclear_or_would_mute_everything_is_refused() {
    for (field, value, cause) in [
        ("matchers", json!(["node=~.*"]), "an alert with no labels"),
        ("start", json!("10pm"), "time of day"),
        ("duration", json!("8d"), "between 1m and 7d"),
        ("time_zone", json!("Mars/Olympus"), "time zone"),
    ] {
        let mut window =
            json!({"name": "w", "matchers": ["a=b"], "start": "22:00", "duration": "1h"});
        window[field] = value;
        let error =
            serde_json::from_value::<MaintenanceWindow>(window).unwrap().check().unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn routes_nest_as_deep_as_can_be_stored() {
    let nested = |depth| {
        let (open, close) = ("{matchers: [a = b], routes: [".repeat(depth), "]}".repeat(depth));
        Routing::parse(&format!("route: {{routes: [{open}{close}]}}"))
    };
    let deep = nested(48).unwrap();
    assert_eq!(
        serde_json::from_str::<Routing>(&serde_json::to_string(&deep).unwrap()).unwrap(),
        deep
    );
    assert_eq!(nested(60).unwrap_err(), "line 1: maps and lists are nested more than 100 deep");
}
