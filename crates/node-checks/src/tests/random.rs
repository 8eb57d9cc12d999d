//! Seeded sequences of faults, repairs, unreadable sources and restarts.

use super::timelines::{LASTING, vendor_of};
use super::*;

fn blinded(readings: &Readings) -> Readings {
    fn fail<T>(reading: &Reading<T>) -> Reading<T> {
        if matches!(reading, Reading::Absent) {
            Reading::Absent
        } else {
            Reading::Unreadable("no".into())
        }
    }
    Readings {
        nvidia: fail(&readings.nvidia),
        amd: fail(&readings.amd),
        kfd_topology: fail(&readings.kfd_topology),
        pci: fail(&readings.pci),
        ports: fail(&readings.ports),
        interfaces: fail(&readings.interfaces),
        modules: fail(&readings.modules),
        tasks: fail(&readings.tasks),
        ..readings.clone()
    }
}

#[test]
fn only_a_cause_raises_a_fault_only_a_reading_ends_it_and_restarts_change_nothing() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (name, minutes, change) = LASTING[seed as usize % LASTING.len()];
        let (vendor, variables) = (vendor_of(name), [("ENABLED_CHECKS", name)]);
        let (mut rig, mut restarted) = (Rig::new(vendor, &variables), Rig::new(vendor, &variables));
        let (mut broken_ms, mut was_true) = (None, false);
        for step in 0..150 {
            if random.u8(..25) == 0 {
                broken_ms = broken_ms.xor(Some(rig.now_ms + LOOK_MS));
            }
            rig.readings = healthy(vendor);
            broken_ms.inspect(|_| change(&mut rig.readings));
            // The look at which a cause begins or ends is a whole one, so that the times below are exact.
            let is_blind = random.u8(..5) == 0 && broken_ms.is_some_and(|ms| ms <= rig.now_ms);
            if is_blind {
                rig.readings = blinded(&rig.readings);
            }
            if random.bool() {
                let saved = serde_json::to_string(&restarted.checker.state).unwrap();
                let state =
                    serde_json::from_str::<State>(&saved).unwrap().resume("machine", "boot");
                restarted.checker = Checker::new(settings(&variables), state);
            }
            restarted.readings = rig.readings.clone();
            let (conditions, context) = (rig.look(), format!("{name}, seed {seed}, step {step}"));
            assert_eq!(conditions, restarted.look(), "{context}");
            assert_eq!(
                conditions,
                restarted.checker.evaluate(&rig.readings, rig.now_ms),
                "{context}"
            );

            let faults = Vec::from_iter(conditions.iter().filter(|it| it.status == Status::True));
            assert!(faults.iter().all(|it| it.name.ends_with(name)), "{context}: {faults:?}");
            let has_lasted = broken_ms.is_some_and(|ms| rig.now_ms - ms >= minutes * 2 * LOOK_MS);
            if !is_blind || was_true || !has_lasted {
                assert_eq!(!faults.is_empty(), has_lasted, "{context}");
            }
            was_true = !faults.is_empty();
        }
    }
}
