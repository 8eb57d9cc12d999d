//! Drives the real triage and alert routing through random faults, recoveries, reboots, clock errors, late and repeated
//! data, operators' actions, edits and failing receivers, and checks the invariants after each step.
//!
//! `paging-model FIRST LAST` runs those seeds. For one seed, it also prints what happened.

mod invariants;
mod node;
mod pager;
mod world;

use std::process::ExitCode;

use world::World;

const STEPS: usize = 50;

/// An error is the invariant that broke, and what led to it.
fn run(seed: u64) -> Result<World, (String, Vec<String>)> {
    let mut world = World::new(seed);
    for _ in 0..STEPS {
        world.step();
        invariants::check(&mut world).map_err(|broken| (broken, world.log.clone()))?;
    }
    Ok(world)
}

fn main() -> ExitCode {
    let seeds: Option<Vec<u64>> = std::env::args().skip(1).map(|seed| seed.parse().ok()).collect();
    let Some(&[first, last]) = seeds.as_deref() else {
        eprintln!("usage: paging-model FIRST_SEED LAST_SEED");
        return ExitCode::from(2);
    };
    let (mut failed, mut checked) = (0, invariants::Checked::default());
    for seed in first..=last {
        match run(seed) {
            Ok(world) => checked.add(world.checked),
            Err((broken, log)) => {
                log.iter().filter(|_| first == last).for_each(|line| println!("{line}"));
                println!("seed {seed}: {broken}");
                failed += 1;
            }
        }
    }
    println!("{failed} seeds of {first} to {last} failed. {checked:?}");
    ExitCode::from(u8::from(failed > 0))
}

#[test]
fn no_sequence_hides_a_fault_loses_a_page_or_tells_one_customer_of_another() {
    let mut checked = invariants::Checked::default();
    // The last are rare cases that longer runs have found: a clock that is set soon after a boot.
    for seed in (0..300).chain([30476, 47265, 57185, 68071, 76048, 93747]) {
        match run(seed) {
            Ok(world) => checked.add(world.checked),
            Err((broken, log)) => panic!("{}\nseed {seed}: {broken}", log.join("\n")),
        }
    }
    let invariants::Checked { faults, delivered, muted, undelivered, sent_to_customers } = checked;
    let least = [faults, delivered, muted, undelivered, sent_to_customers].into_iter().min();
    assert!(least > Some(100), "the sequences were too tame to prove anything: {checked:?}");
}
