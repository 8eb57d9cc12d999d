//! What customers' receivers get, and what a node's silence mutes.

use model::Alert;
use serde_json::json;

use super::timeline::Timeline;
use super::{incident, labels, rule_alert};

#[test]
fn what_is_for_staff_reaches_no_receiver_of_a_customer() {
    let mut timeline = Timeline::new(
        "route: {group_wait: 0s, routes: [{matchers: [node=routed], receiver: third}]}",
    );
    timeline.add("copy", json!({"matchers": ["customer=acme"]}));
    timeline.add("third", json!({"customer": "acme"}));
    let for_staff = |alert| Alert { staff_only: true, ..alert };
    timeline.at("0s", &[&for_staff(incident("test", "")), &for_staff(rule_alert("routed", ""))]);
    timeline.at("1m", &[&incident("real", "")]);
    timeline.expect(
        "2m",
        &[
            "0s first firing: test",
            "5s first firing: routed",
            "1m copy firing: real",
            "1m first firing: real",
        ],
    );
}

#[test]
fn staff_who_also_take_a_copy_of_one_customer_still_get_everything() {
    let mut timeline = Timeline::new("route: {receiver: second}");
    timeline.add("second", json!({"matchers": ["customer=zeta"]}));
    timeline.at("0s", &[&Alert { staff_only: true, ..incident("test", "") }]);
    timeline.expect("1m", &["0s second firing: test"]);
}

#[test]
fn an_alert_is_muted_while_all_its_nodes_are() {
    let mut timeline = Timeline::new("route: {}");
    timeline.silence("cluster=a node=n1", "0s", "1h");
    timeline.silence("rack=r2", "0s", "10m");
    let members = vec![labels("node=n1 rack=r1"), labels("node=n2 rack=r2")];
    timeline.at("0s", &[&Alert { members, ..incident("parent", "node=") }]);
    timeline.at(
        "1m",
        &[&Alert { members: vec![labels("node=n1")], ..rule_alert("hot", "node= Hostname=n1") }],
    );
    timeline.expect("20m", &["10m first firing: parent"]);
}

fn parent_of_two_pools() -> Alert {
    Alert {
        members: vec![labels("node=n1 pool=dev"), labels("node=n2 pool=prod")],
        ..incident("parent", "node=")
    }
}

#[test]
fn a_silence_that_leaves_out_one_of_its_nodes_does_not_mute_a_parent() {
    for matchers in ["cluster=a pool!=prod", "cluster=a node!=n2"] {
        let mut timeline = Timeline::new("route: {}");
        timeline.silence(matchers, "0s", "1h");
        timeline.at("0s", &[&parent_of_two_pools()]);
        timeline.expect("1m", &["0s first firing: parent"]);
    }
}

#[test]
fn a_parent_goes_wherever_its_members_would() {
    for (route, sent) in [
        (
            "{matchers: [pool=prod], receiver: second}",
            &["0s first firing: parent", "0s second firing: parent"][..],
        ),
        ("{matchers: [pool!=prod], receiver: 'null'}", &["0s first firing: parent"]),
    ] {
        let mut timeline = Timeline::new(&format!("route: {{routes: [{route}]}}"));
        timeline.at("0s", &[&parent_of_two_pools()]);
        timeline.expect("1m", sent);
    }
}
