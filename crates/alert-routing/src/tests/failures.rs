//! Pages that do not arrive, or have nowhere to go.

use model::AlertState::Resolved;
use serde_json::json;

use super::timeline::Timeline;
use super::{incident, rule_alert, with_state};

#[test]
fn after_a_minute_of_failure_another_receiver_is_told_and_an_alert_is_raised() {
    let mut timeline = Timeline::new("route: {}");
    timeline.at("0s", &[&incident("one", "")]);
    timeline.refuse("first", "one", "1s");
    assert_eq!(timeline.tracked("one").undelivered[0].to_string(), "first: answered 404");
    timeline.expect("1m", &["0s first firing: one"]);
    timeline.expect("2m", &["1m1s second firing: receiver/first", "1m1s second firing: one"]);

    timeline.refuse("second", "one", "2m");
    timeline.expect("4m", &["3m first firing: receiver/second", "3m third firing: one"]);

    timeline.queue.clear();
    timeline.at("5m", &[&with_state(Resolved, &incident("other", ""))]);
    assert_eq!(timeline.tracked("one").undelivered, []);
    assert!(timeline.tracked("receiver/first").is_resolved());
    for line in ["1s not_delivered first: answered 404", "5m delivered first"] {
        assert!(timeline.history.iter().any(|event| event == line), "{:?}", timeline.history);
    }
}

#[test]
fn a_warning_that_does_not_arrive_wakes_nobody_else() {
    let mut timeline = Timeline::new("route: {receiver: second, group_wait: 0s}");
    timeline.at("0s", &[&rule_alert("hot", "")]);
    timeline.refuse("second", "hot", "0s");
    timeline.expect("2m", &["0s second firing: hot", "1m first firing: receiver/second"]);
}

#[test]
fn no_receiver_of_a_customer_or_an_outsider_stands_in() {
    let mut timeline =
        Timeline::new("route: {routes: [{matchers: [customer=zeta], receiver: second}]}");
    timeline.add("third", json!({"matchers": ["blame=hardware"]}));
    timeline.add("acme", json!({"customer": "acme"}));
    timeline.at("0s", &[&incident("one", "")]);
    timeline.refuse("first", "one", "0s");
    timeline.expect("10m", &["0s first firing: one"]);
    assert_eq!(timeline.tracked("one").undelivered.len(), 1);
}

#[test]
fn a_critical_incident_that_the_routes_lose_goes_to_staff_or_says_that_it_cannot() {
    let mut timeline = Timeline::new("route: {}");
    timeline.add("first", json!({"default": true, "customer": "zeta"}));
    timeline.at("0s", &[&incident("one", "")]);
    timeline.expect("1m", &["0s second firing: one"]);

    timeline.policy.receivers.retain(|name, _| name == "first");
    timeline.expect("2m", &[]);
    assert!(timeline.tracked("one").undelivered[0].cause.contains("no receiver takes it"));

    timeline.add("new", json!({"default": true}));
    timeline.expect("3m", &["3m new firing: one"]);
    assert_eq!(timeline.tracked("one").undelivered, []);
}

#[test]
fn a_route_to_null_is_shown_as_what_mutes_an_incident() {
    let mut timeline =
        Timeline::new("route: {routes: [{matchers: [cluster=a], receiver: 'null'}]}");
    timeline.at("0s", &[&incident("one", "")]);
    timeline.expect("1h", &[]);
    assert_eq!(timeline.tracked("one").muted_by.unwrap(), r#"route {}/{cluster="a"}, to "null""#);
}
