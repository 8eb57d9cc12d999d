//! Many nodes, and many clusters.

use model::AlertState;

use super::*;
use crate::watch::{ClusterActivity, SilentClusters, TEST_LASTS_MS, silence, test_fault};
use crate::{Blame, IncidentRecord, Proof};

#[test]
fn a_condition_that_reaches_most_nodes_one_by_one_ends_as_one_incident() {
    let mut rig = Rig::default();
    let all = |minute, bad: usize| {
        (0..10).map(move |node| {
            condition(&format!("n{node}"), "trainy.ai/RoceMtu", minute, f64::from(node < bad))
        })
    };
    rig.send(all(0, 0).chain(all(1, 8)));
    assert_eq!(
        (rig.only().verdict.blame, rig.only().verdict.nodes.len()),
        (Blame::Configuration, 8)
    );
    rig.send(all(2, 1));
    assert_eq!((rig.is_resolved(), rig.only().verdict.nodes.len()), (false, 1));
    rig.send(all(3, 0));
    assert!(rig.is_resolved());
}

#[test]
fn a_roll_out_stops_paging_at_the_fifth_node_and_a_later_fault_pages_again() {
    let mut rig = Rig::default();
    rig.send((0..40).map(|node| line(&format!("n{node}"), node / 4, &xid(0, 119))));
    assert_eq!(rig.0.incidents().iter().filter(|incident| incident.parent.is_none()).count(), 1);
    assert_eq!(rig.pages(), 5);
    rig.send([line("other", 60, &xid(0, 119))]);
    assert_eq!(rig.pages(), 6);
}

#[test]
fn silence_is_the_customers_only_when_we_could_have_heard_them() {
    let clusters = [cluster(1, "acme"), cluster(2, "zeta")];
    let judge = |last: [i64; 2], listening, turned_away| {
        let sender = |(cluster, last)| ClusterActivity {
            cluster,
            last_ms: ms(last),
            known_silent: false,
            turned_away,
        };
        silence(&clusters.iter().zip(last).map(sender).collect::<Vec<_>>(), ms(listening), ms(10))
    };
    let ours = SilentClusters { clusters: Vec::new(), outage_ms: Some(ms(4)) };
    assert_eq!(
        judge([4, 10], 0, false),
        SilentClusters { clusters: vec![ClusterKey(1)], outage_ms: None }
    );
    assert_eq!(judge([6, 10], 0, false), SilentClusters::default());
    assert_eq!(judge([4, 10], 8, false), SilentClusters::default());
    assert_eq!(judge([4, 5], 0, false), ours);
    assert_eq!(judge([4, 10], 0, true), ours);
}

#[test]
fn a_parent_resolves_when_people_have_resolved_all_its_members() {
    let mut rig = Rig::default();
    rig.send((0..5).map(|node| line(&format!("n{node}"), 0, &xid(0, 119))));
    let members: Vec<_> =
        rig.0.incidents().iter().filter(|one| one.parent.is_some()).map(|one| one.id).collect();
    members
        .into_iter()
        .for_each(|id| rig.0.apply(id, crate::OperatorAction::Resolve(None), ms(1)).unwrap());
    rig.0.evaluate(ms(2));
    assert_eq!(rig.incidents(), ["xid.firmware critical reset_gpu resolved"; 6]);
}

#[test]
fn a_test_fault_pages_with_its_label_and_its_end_resolves_that_page() {
    let open = |minute| {
        IncidentRecord::open(1, None, test_fault("n1", ms(minute)).unwrap(), 0, ms(minute))
    };
    let mut record = open(0);
    let page = record.next_alert(Some("provider")).unwrap();
    assert_eq!((page.state, page.urgent), (AlertState::Firing, true));
    assert_eq!((page.labels.get("test"), page.labels.get("provider")), (Some("true"), None));

    let end_ms = ms(0) + TEST_LASTS_MS;
    record.prove(Proof::new(end_ms, "The test is over."), end_ms);
    let end = record.next_alert(Some("provider")).unwrap();
    assert_eq!((end.state, end.key, end.labels), (AlertState::Resolved, page.key, page.labels));
    assert_eq!(end.ends_at.map(|at| at.0), Some(ms(5)));
    // The next test is an incident of its own.
    assert_ne!(open(6).case, record.case);
}
