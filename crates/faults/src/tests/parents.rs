//! Parents of racks and switches, and members that outlive their parent.

use model::TriageSettings;

use super::*;
use crate::OperatorAction;

fn port(node: &str, labels: &str, minute: i64) -> FaultSignals {
    let labels = format!("node={node} device=mlx5_0 {labels}");
    sample("node_infiniband_state_id", &labels, minute, if minute < 2 { 4.0 } else { 1.0 })
}

#[test]
fn nodes_that_lose_one_switch_page_once_and_name_it() {
    let mut rig = Rig::default();
    for (node, leaf) in [("n1", "leaf-7"), ("n2", "leaf-7"), ("n3", "leaf-7"), ("far", "leaf-9")] {
        let labels = format!(
            "node={node} rack=of-its-own-pod label_network_topology_nvidia_com_leaf={leaf} label_agentpool=a"
        );
        rig.send([sample("kube_node_labels", &labels, 0, 1.0)]);
    }
    rig.send(
        (0..5).flat_map(|minute| ["n1", "n2", "far", "n3"].map(|node| port(node, "", minute))),
    );
    let mut pages: Vec<_> = rig
        .0
        .pages()
        .iter()
        .map(|page| (page.verdict.labels.to_string(), &page.verdict.summary))
        .collect();
    pages.sort();
    assert_eq!(pages.len(), 2, "{pages:?}");
    assert_eq!(pages[0].0, r#"{pool="a", switch="leaf-7"}"#);
    assert_eq!(pages[0].1, "Fabric port fault on 3 nodes at once, all of them on switch leaf-7");
}

#[test]
fn a_cluster_chooses_which_node_labels_to_carry() {
    let node_labels =
        [("rack", "example.com/cabinet"), ("zone", "")].map(|(a, b)| (a.into(), b.into()));
    let mut rig = Rig(InMemoryTriage::new(TriageSettings {
        node_labels: node_labels.into(),
        ..Default::default()
    }));
    for node in ["n1", "n2", "n3"] {
        rig.send([
            port(node, "example_com_cabinet=c4 rack=other zone=z", 0),
            line(node, 1, &xid(0, 79)),
        ]);
    }
    let parent =
        rig.0.incidents().into_iter().find(|incident| incident.verdict.node.is_none()).unwrap();
    assert_eq!(parent.verdict.labels.to_string(), r#"{rack="c4"}"#);
    assert!(parent.verdict.next_step.contains("rack c4"));
}

/// The parent is incident 1.
fn resolved_parent() -> Rig {
    let mut rig = Rig::default();
    (0..5).for_each(|node| rig.0.observe(&line(&format!("n{node}"), 0, &xid(0, 79))));
    rig.0.evaluate(ms(0));
    rig.0.apply(1, OperatorAction::Resolve(None), ms(1)).unwrap();
    rig.0.evaluate(ms(1));
    assert!(rig.pages() == 1 && rig.0.incidents().iter().all(|it| it.resolved_at.is_some()));
    rig
}

#[track_caller]
fn assert_queued_and_paged(rig: &Rig) {
    let is_queued = |it: &&Incident| it.resolved_at.is_none() && it.parent.is_none();
    assert_eq!(
        (rig.0.incidents().into_iter().filter(is_queued).count(), rig.pages()),
        (1, 2),
        "{:?}",
        rig.incidents()
    );
}

#[test]
fn a_member_that_reopens_under_a_resolved_parent_is_in_the_queue_and_pages() {
    let mut by_hand = resolved_parent();
    by_hand.0.apply(3, OperatorAction::Reopen, ms(2)).unwrap();
    assert_queued_and_paged(&by_hand);

    let mut by_xid = resolved_parent();
    by_xid.send([line("n2", 10, &xid(0, 79))]);
    assert_queued_and_paged(&by_xid);
}

#[test]
fn a_storm_is_judged_in_slices_and_is_one_page() {
    let mut rig = Rig::default();
    (0..1_500).for_each(|node| rig.0.observe(&line(&format!("n{node}"), 0, &xid(0, 79))));
    let mut slice = crate::Triage::default();
    slice.state = rig.0.triage.state.clone();
    assert!(slice.evaluate(ms(0)).len() < 150 && slice.has_backlog());
    rig.0.evaluate(ms(0));
    rig.0.evaluate(ms(1));
    assert_eq!((rig.0.incidents()[0].verdict.nodes.len(), rig.pages()), (1_500, 1));
}

#[test]
fn a_second_switch_pages_again_and_both_are_named() {
    let mut rig = Rig::default();
    for (leaf, minute) in [("leaf0", 1), ("leaf1", 3)] {
        for node in (0..3).map(|at| format!("{leaf}-{at}")) {
            rig.0.observe(&port(&node, &format!("switch={leaf}"), 0));
            rig.0.observe(&line(&node, minute, &xid(0, 79)));
        }
        rig.0.evaluate(ms(minute));
    }
    assert_eq!(rig.pages(), 2);
    assert!(rig.0.pages()[1].verdict.summary.ends_with("all of them on switch leaf0 and leaf1"));
}

#[test]
fn what_was_acknowledged_pages_again_when_it_spreads_or_needs_more() {
    let mut rig = Rig::default();
    (0..5).for_each(|node| rig.0.observe(&line(&format!("n{node}"), 0, &xid(0, 48))));
    rig.0.evaluate(ms(0));
    rig.0.apply(1, OperatorAction::Acknowledge, ms(0)).unwrap();
    rig.send((5..9).map(|node| line(&format!("n{node}"), 1, &xid(0, 48))));
    assert_eq!(rig.pages(), 2);

    let mut rig = Rig::default();
    rig.send([line("n1", 0, &xid(0, 48))]);
    rig.0.apply(1, OperatorAction::Acknowledge, ms(0)).unwrap();
    rig.send([line("n1", 1, &xid(0, 64))]);
    assert_eq!(rig.pages(), 2);
}
