use model::Alert;
use model::AlertState::{Acknowledged, Firing, Resolved};
use serde_json::json;

use super::timeline::Timeline;
use super::{incident, rule_alert, with_state};

const ROUTES: &str = "route: {receiver: first, routes: [{matchers: [node=b], receiver: 'null'}, \
    {matchers: [severity=critical], escalate: [{after: 2m, receiver: second}]}]}\n\
    inhibit_rules: [{source_matchers: [severity=critical], target_matchers: [severity=warning]}]";

/// One story is told twice, and only once does the customer do anything.
#[test]
fn nothing_that_a_customer_sets_up_changes_what_staff_are_sent() {
    let mut own_pages = 0;
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [mut quiet, mut busy] = [(); 2].map(|()| Timeline::new(ROUTES));
        for second in (0..600).step_by(20) {
            let (time, node) = (format!("{second}s"), ["a", "b", "c"][random.usize(..3)]);
            let state = [Firing, Firing, Acknowledged, Resolved][random.usize(..4)];
            let ours = with_state(
                state,
                &if random.bool() {
                    incident(node, "")
                } else {
                    rule_alert(&format!("rule/{node}"), "")
                },
            );
            let own = Alert {
                self_service: true,
                ..with_state(state, &rule_alert(&format!("own/{node}"), "severity=critical"))
            };
            match random.u8(..4) {
                0 => busy.add(
                    &format!("acme.{node}"),
                    json!({"customer": "acme", "self_service": true}),
                ),
                1 => {
                    busy.silence("customer=acme", &time, &format!("{}s", second + 30));
                    busy.policy.silences.last_mut().unwrap().customer = "acme".parse().ok();
                }
                2 if busy.policy.receivers.contains_key("acme.a") => {
                    busy.refuse("acme.a", &ours.key, &time)
                }
                _ => {}
            }
            // A refusal takes a step of its own.
            for timeline in [&mut quiet, &mut busy] {
                timeline.at(&time, &[]);
            }
            quiet.at(&time, &[&ours]);
            busy.at(&time, &[&ours, &own]);
        }
        let (theirs, staffs): (Vec<_>, Vec<_>) =
            busy.sent.into_iter().partition(|line| line.contains(" acme."));
        assert_eq!(staffs, quiet.sent, "seed {seed}");
        own_pages += theirs.iter().filter(|line| line.contains("own/")).count();
    }
    assert!(own_pages > 30);
}
