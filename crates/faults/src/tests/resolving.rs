//! What follows when a person resolves a fault that is not over.

use super::*;
use crate::OperatorAction;

/// Each gives a minute's signals, with the fault or without.
const STATES: [fn(i64, bool) -> Vec<FaultSignals>; 6] = [
    |minute, bad| vec![gpu("GPU_TEMP", 0, minute, if bad { 95.0 } else { 50.0 })],
    |minute, bad| vec![gpu("PCIE_LINK_WIDTH", 0, minute, if bad { 4.0 } else { 16.0 })],
    |minute, bad| vec![condition("n1", "KernelDeadlock", minute, f64::from(bad))],
    |minute, bad| (0..2 - u8::from(bad)).map(|index| gpu("GPU_UTIL", index, minute, 9.0)).collect(),
    |minute, bad| {
        let state = if bad { 1.0 } else { 4.0 };
        vec![sample("node_infiniband_state_id", "node=n1 device=mlx5_0 port=1", minute, state)]
    },
    // On most nodes, which is one incident.
    |minute, bad| {
        ["a", "b", "c"].map(|node| condition(node, "KernelDeadlock", minute, f64::from(bad))).into()
    },
];

fn resolve(rig: &mut Rig, minute: i64) {
    rig.0.apply(rig.only().id, OperatorAction::Resolve(None), ms(minute)).unwrap();
}

#[test]
fn a_state_that_fresh_data_still_shows_reopens_each_time_until_it_ends() {
    for (index, state) in STATES.into_iter().enumerate() {
        let mut rig = Rig::default();
        rig.send((0..30).flat_map(|minute| state(minute, minute >= 20)));
        assert_eq!(rig.incidents().len(), 1, "state {index}");
        for (reopened, from) in [(1, 30), (2, 200)] {
            resolve(&mut rig, from);
            rig.send((20..=from + 1).flat_map(|minute| state(minute, true)));
            assert!(rig.is_resolved(), "state {index} reopened on old data");
            rig.send((from + 2..from + 5).flat_map(|minute| state(minute, true)));
            assert_eq!((rig.is_resolved(), rig.only().reopened), (false, reopened), "{index}");
        }
        rig.send((205..210).flat_map(|minute| state(minute, false)));
        assert!(rig.is_resolved(), "state {index} did not end");
    }
}

#[test]
fn a_state_that_ends_just_after_stays_resolved() {
    for state in STATES {
        let mut rig = Rig::default();
        rig.send((0..30).flat_map(|minute| state(minute, minute >= 20)));
        resolve(&mut rig, 30);
        rig.send((30..40).flat_map(|minute| state(minute, minute < 31)));
        assert_eq!((rig.is_resolved(), rig.only().reopened), (true, 0));
    }
}

#[test]
fn the_last_xid_does_not_reopen() {
    let mut rig = Rig::default();
    rig.send([gpu("XID_ERRORS", 0, 0, 0.0), gpu("XID_ERRORS", 0, 1, 79.0)]);
    resolve(&mut rig, 2);
    rig.send((2..20).map(|minute| gpu("XID_ERRORS", 0, minute, 79.0)));
    assert!(rig.is_resolved());
}
