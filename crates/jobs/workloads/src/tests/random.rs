use std::collections::BTreeMap;

use super::stories::{Ending, JOB, Story};
use super::*;

fn judge(story: &Story) -> Stall {
    let fault = |(node, gpu, first_ms)| KnownFault {
        incident: 1,
        node,
        gpu: Some(gpu),
        whole_node: false,
        is_down: false,
        verdict: StallVerdict::Hardware,
        fatal: true,
        first_ms,
        summary: "Xid 95".into(),
    };
    let namespace = if story.is_slurm { "slurm" } else { "team" };
    ask_with(&story.series(), namespace, JOB, &Vec::from_iter(story.xids().map(fault)))
}

/// With `--nocapture` it prints the table in docs/jobs.md.
#[test]
fn random_stories_name_no_healthy_node_and_nearly_every_culprit() {
    let variable =
        |name, default| std::env::var(name).map_or(default, |count| count.parse().unwrap());
    let (first, mut rows) =
        (variable("FLEETWATCH_STORY_SEED", 0), BTreeMap::<Ending, [usize; 4]>::new());
    for seed in first..first + variable("FLEETWATCH_STORIES", 500) {
        let story = Story::new(seed);
        let stall = judge(&story);
        let is_hit = stall.node.as_ref().is_some_and(|node| story.culprits.contains(node));
        let counts = [true, stall.stalled, is_hit, stall.node.is_some() && !is_hit];
        rows.entry(story.ending)
            .or_default()
            .iter_mut()
            .zip(counts)
            .for_each(|(sum, count)| *sum += usize::from(count));
        if counts[1..] != [story.ending >= Ending::Hang, !story.culprits.is_empty(), false] {
            println!(
                "seed {seed}, {:?}, named {:?}: {}\n  {story:.1?}",
                story.ending, stall.node, stall.summary
            );
        }
        let snippet = stall.exclude_snippet.unwrap_or_default();
        let mut excluded = snippet.split(['"', '=', ',']).filter(|word| word.starts_with("node-"));
        assert!(
            !is_hit || excluded.all(|node| story.culprits.iter().any(|culprit| culprit == node)),
            "seed {seed}: {snippet}"
        );
        assert!(
            !is_hit || snippet.starts_with("--exclude=node-") == story.is_slurm,
            "seed {seed}: {snippet}"
        );
    }
    println!("stories, called stalled or slowed, culprit named, healthy node named\n{rows:?}");
    let sum = |endings: &[Ending], column: usize| {
        endings.iter().map(|ending| rows[ending][column]).sum::<usize>()
    };
    let (faults, hangs, fine) = (
        [Ending::OneFault, Ending::TwoFaults],
        [Ending::Hang, Ending::Preempted],
        [Ending::Healthy, Ending::Checkpoint],
    );
    assert_eq!(rows.values().map(|row| row[3]).sum::<usize>(), 0, "healthy nodes were named");
    assert!(sum(&faults, 2) * 100 >= sum(&faults, 0) * 95, "too few culprits were found");
    assert!(sum(&hangs, 1) * 100 >= sum(&hangs, 0) * 95, "too few hangs were seen");
    assert!(sum(&fine, 1) * 100 <= sum(&fine, 0), "too many false alarms");
}
