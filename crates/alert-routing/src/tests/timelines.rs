//! Grouping, routes, mutes and escalation, over time.

use std::collections::BTreeMap;

use model::AlertState::{Acknowledged, Resolved};
use model::time::{SECOND_MS, Time};
use model::{Alert, Cluster, ClusterKey, Customer, Fleet};
use serde_json::json;

use super::timeline::Timeline;
use super::{incident, rule_alert, with_state};
use crate::Routing;

#[test]
fn without_routes_each_critical_incident_pages_alone_and_at_once_and_repeats() {
    let mut timeline = Timeline::new("route: {}");
    let one = incident("one", "");
    timeline.at(
        "1s",
        &[&one, &incident("minor", "severity=warning"), &incident("noted", "severity=info")],
    );
    timeline.at("2s", &[&incident("two", ""), &incident("one", "action=rma")]);
    timeline.at("3s", &[&Alert { page: 2, ..one.clone() }]);
    timeline.at("4s", &[&Alert { page: 2, ..with_state(Resolved, &one) }]);
    timeline.expect(
        "1h1m",
        &[
            "1s first firing: one",
            "2s first firing: two",
            "3s first firing: one",
            "4s first resolved: one(resolved)",
            "30m2s first repeat: two",
            "1h2s first repeat: two",
        ],
    );
}

#[test]
fn a_fault_that_came_and_went_while_we_were_down_still_pages() {
    let mut timeline = Timeline::new("route: {}");
    let one = incident("one", "");
    timeline.at("1s", &[&one, &with_state(Resolved, &one)]);
    timeline.expect("1h", &["1s first firing: one", "1s first resolved: one(resolved)"]);
}

#[test]
fn a_group_waits_gathers_repeats_and_resolves() {
    let mut timeline = Timeline::new(
        "route: {group_by: [cluster], group_wait: 30s, group_interval: 5m, repeat_interval: 1h}",
    );
    let [a, b, c] = ["a", "b", "c"].map(|key| rule_alert(key, ""));
    let blip = rule_alert("blip", "cluster=other");
    timeline.at("0s", &[&a, &blip]);
    timeline.at("20s", &[&b, &with_state(Resolved, &blip)]);
    timeline.at("1m", &[&c]);
    timeline.at("1h6m", &[&with_state(Resolved, &a)]);
    timeline.at("1h30m", &[&with_state(Resolved, &b), &with_state(Resolved, &c)]);
    timeline.expect(
        "1d",
        &[
            "30s first firing: a b",
            "5m30s first firing: c a b",
            "1h5m30s first repeat: a b c",
            "1h10m30s first resolved: b c a(resolved)",
            "1h30m first resolved: b(resolved) c(resolved)",
        ],
    );
    assert_eq!(timeline.next_ms, None);
}

#[test]
fn a_hard_fault_skips_the_wait_and_the_interval() {
    let mut timeline =
        Timeline::new("route: {group_by: [cluster], group_wait: 10m, group_interval: 10m}");
    timeline.at("0s", &[&incident("soft", "")]);
    timeline.at("1m", &[&Alert { urgent: true, ..incident("hard", "") }]);
    timeline.at("2m", &[&Alert { urgent: true, ..incident("next", "") }]);
    timeline.expect("30m", &["1m first firing: hard soft", "2m first firing: next hard soft"]);
}

#[test]
fn the_deepest_route_wins_unless_it_continues_and_lesser_incidents_must_be_asked_for() {
    let mut timeline = Timeline::new(
        r#"
route:
  group_wait: 0s
  routes:
    - {matchers: [alertname=Watchdog], receiver: "null"}
    - {matchers: ['severity=~"warning|critical"', kind=ecc], receiver: third, continue: true}
    - matchers: [customer=acme]
      receiver: second
      routes: [{matchers: [cluster=b], receiver: third}]
"#,
    );
    timeline.at(
        "1s",
        &[&rule_alert("dog", "alertname=Watchdog"), &rule_alert("stranger", "customer=zeta")],
    );
    timeline.at(
        "2s",
        &[
            &incident("acme", ""),
            &incident("deep", "cluster=b"),
            &incident("minor", "severity=warning"),
        ],
    );
    timeline.at(
        "3s",
        &[&incident("both", "kind=ecc"), &incident("creep", "kind=ecc severity=warning")],
    );
    timeline.expect(
        "30m",
        &[
            "1s first firing: stranger",
            "2s second firing: acme",
            "2s third firing: deep",
            "3s second firing: both",
            "3s third firing: both",
            "3s third firing: creep",
        ],
    );
}

#[test]
fn a_provider_gets_only_the_copies_it_opted_into_and_a_customer_only_its_own() {
    let mut timeline = Timeline::new("route: {}");
    timeline.add("provider", json!({"matchers": ["blame=hardware", "cluster=a"]}));
    timeline.add("zeta", json!({"default": true, "customer": "zeta"}));
    timeline.at("1s", &[&incident("broken", "blame=hardware")]);
    timeline.at("2s", &[&incident("theirs", "blame=hardware customer=zeta cluster=z")]);
    timeline.expect(
        "1h",
        &[
            "1s first firing: broken",
            "1s provider firing: broken",
            "2s first firing: theirs",
            "2s zeta firing: theirs",
            "30m1s first repeat: broken",
            "30m2s first repeat: theirs",
            "30m2s zeta repeat: theirs",
        ],
    );
}

#[test]
fn editing_the_routes_pages_nobody_twice_and_the_first_receiver_still_hears_the_end() {
    let mut timeline = Timeline::new("route: {}");
    let one = incident("one", "");
    timeline.at("1s", &[&one]);
    timeline.policy.routing =
        Routing::parse("route: {routes: [{matchers: [node=one], group_by: [node]}]}").unwrap();
    timeline.expect("1m", &["1s first firing: one"]);
    timeline.policy.routing = Routing::parse("route: {receiver: 'null'}").unwrap();
    timeline.at("2m", &[&with_state(Resolved, &one)]);
    timeline.expect("1h", &["2m first resolved: one(resolved)"]);
}

#[test]
fn a_silence_holds_a_page_until_it_expires_but_not_a_resolution() {
    let mut timeline = Timeline::new("route: {repeat_interval: 20m}");
    timeline.silence("node=~early|late", "1m", "1h");
    let early = incident("early", "");
    timeline.at("0s", &[&early]);
    timeline.at("2m", &[&incident("late", "")]);
    timeline.at("30m", &[&with_state(Resolved, &early)]);
    timeline.expect(
        "1h10m",
        &["0s first firing: early", "30m first resolved: early(resolved)", "1h first firing: late"],
    );
    assert_eq!(
        timeline.history,
        [
            "0s firing",
            "0s notified first",
            "1m muted silence 7",
            "2m firing",
            "2m muted silence 7",
            "30m resolved",
            "1h unmuted",
            "1h notified first"
        ]
    );
}

#[test]
fn a_maintenance_window_follows_its_weekday_and_zone_across_midnight() {
    let mut timeline = Timeline::new("route: {repeat_interval: 30d}");
    // 1970 began on a Thursday, when New York was five hours behind.
    let window = json!({"name": "w", "matchers": ["cluster=a"], "weekdays": ["Thu"], "start": "22:00",
        "duration": "4h", "time_zone": "America/New_York"});
    timeline.policy.windows.push(serde_json::from_value(window).unwrap());
    timeline.at("26h59m", &[&incident("before", "")]);
    timeline.at("30h", &[&incident("during", ""), &incident("elsewhere", "cluster=b")]);
    timeline.at("54h", &[&incident("friday", "")]);
    timeline.at("198h", &[&incident("next-week", "")]);
    timeline.expect(
        "10d",
        &[
            "26h59m first firing: before",
            "30h first firing: elsewhere",
            "31h first firing: during",
            "54h first firing: friday",
            "199h first firing: next-week",
        ],
    );
}

#[test]
fn a_source_inhibits_within_its_cluster_while_it_fires_and_never_itself() {
    let mut timeline = Timeline::new(
        "route: {group_by: ['...'], group_wait: 10s, group_interval: 0s}
inhibit_rules:
  - {source_matchers: [severity=critical], target_matchers: ['severity=~warning|critical'], equal: [rack]}",
    );
    let source = rule_alert("source", "severity=critical rack=1");
    let others = [
        rule_alert("near", "rack=1"),
        rule_alert("far", "rack=2"),
        rule_alert("twin", "rack=1 cluster=b"),
    ];
    timeline.at("0s", &[&source, &others[0], &others[1], &others[2]]);
    timeline.at("5m", &[&with_state(Resolved, &source)]);
    timeline.expect(
        "1h",
        &[
            "10s first firing: far",
            "10s first firing: source",
            "10s first firing: twin",
            "5m first firing: near",
            "5m first resolved: source(resolved)",
        ],
    );
}

#[test]
fn an_observed_or_paused_cluster_pages_nobody_until_it_goes_live() {
    let fleet = |state: &str| {
        let spec = serde_json::from_value(json!({"id": "a", "state": state})).unwrap();
        let cluster =
            Cluster { key: ClusterKey(1), customer: Customer::new("acme".parse().unwrap()), spec };
        Fleet::new(Vec::new(), vec![cluster], BTreeMap::new())
    };
    let mut timeline = Timeline { fleet: fleet("observing"), ..Timeline::new("route: {}") };
    timeline.at("1s", &[&Alert { urgent: true, ..incident("one", "") }]);
    timeline.expect("1h", &[]);
    timeline.fleet = fleet("paused");
    timeline.expect("90m", &[]);
    timeline.fleet = fleet("live");
    timeline.expect("2h", &["2h first firing: one"]);
}

#[test]
fn escalation_goes_on_until_somebody_acknowledges_and_starts_over_with_a_new_page() {
    let mut timeline = Timeline::new(
        "route: {repeat_interval: 30d, escalate: [{after: 10m, receiver: second}, {after: 30m, receiver: third}]}",
    );
    let one = incident("one", "");
    timeline.at("0s", &[&one]);
    timeline.at("15m", &[&with_state(Acknowledged, &one)]);
    timeline.expect(
        "2h",
        &[
            "0s first firing: one",
            "10m second escalated: one",
            "15m first acknowledged: one(acknowledged)",
            "15m second acknowledged: one(acknowledged)",
        ],
    );
    timeline.at("3h", &[&Alert { page: 2, ..one.clone() }]);
    timeline.expect(
        "1d",
        &["3h first firing: one", "3h10m second escalated: one", "3h30m third escalated: one"],
    );
}

#[test]
fn acknowledging_a_rules_alert_lasts_for_that_spell_only() {
    let mut timeline = Timeline::new("route: {group_wait: 0s, repeat_interval: 1h}");
    let hot = rule_alert("hot", "");
    let again = Alert { starts_at: Time(9 * SECOND_MS), ..hot.clone() };
    timeline.at("0s", &[&hot]);
    timeline.at("1m", &[&with_state(Acknowledged, &hot)]);
    timeline.at("2m", &[&hot]);
    timeline.at("5h", &[&with_state(Resolved, &hot), &with_state(Acknowledged, &hot)]);
    timeline.at("6h", &[&again, &with_state(Acknowledged, &hot)]);
    timeline.expect(
        "7h",
        &[
            "0s first firing: hot",
            "1m first acknowledged: hot(acknowledged)",
            "5h first resolved: hot(resolved)",
            "6h first firing: hot",
            "7h first repeat: hot",
        ],
    );
}

#[test]
fn an_alertmanager_is_kept_fresh_without_a_wait_even_after_acknowledgement() {
    let mut timeline = Timeline::new("route: {group_wait: 1h}");
    timeline.add("first", json!({"kind": "alertmanager", "default": true}));
    let hot = rule_alert("hot", "");
    timeline.at("0s", &[&hot]);
    timeline.at("4m", &[&with_state(Acknowledged, &hot)]);
    timeline.expect(
        "6m",
        &[
            "0s first firing: hot",
            "4m first acknowledged: hot(acknowledged)",
            "5m first repeat: hot(acknowledged)",
        ],
    );
}

#[test]
fn the_routes_share_one_budget_for_regular_expressions() {
    let routes = r"{matchers: ['a=~(?i)\p{Any}{0}\p{Any}{0}']},".repeat(70);
    let error = Routing::parse(&format!("route: {{routes: [{routes}]}}")).unwrap_err();
    assert!(error.contains("takes over 64 MiB"), "{error}");
}
