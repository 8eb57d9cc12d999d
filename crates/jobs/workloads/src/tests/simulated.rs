use model::time::MINUTE_MS;
use simulator::{ClusterPlan, Exporters, Scenario, ScenarioRun};

use super::*;

fn play(scenario: Scenario, seed: u64, exporters: Exporters) -> ScenarioRun {
    let plan = ClusterPlan { exporters, ..ClusterPlan::new("a", 4, seed, NOW_MS - 30 * MINUTE_MS) };
    scenario.play(plan.scraped_every([60_000, 30_000][seed as usize % 2]), NOW_MS)
}

fn answer(story: &ScenarioRun) -> Stall {
    ask(&story.batch.series, Scenario::NAMESPACE, Scenario::JOB)
}

#[test]
fn each_story_gets_its_verdict_node_and_start_whichever_optional_exporters_run() {
    let defaults = Exporters { dcgm_health: false, kube_state: false, ..Exporters::ALL };
    for scenario in Scenario::ALL {
        for seed in 0..4 {
            let all = seed < 2 || scenario == Scenario::MissingExporters;
            let story = play(scenario, seed, if all { Exporters::ALL } else { defaults });
            let stall = answer(&story);
            assert_eq!(
                (stall.stalled, &*stall.verdict.to_string(), &stall.node),
                (story.began_ms.is_some(), scenario.verdict(), &story.culprit),
                "{scenario:?} with seed {seed}: {stall:#?}"
            );
            let error_ms =
                stall.began_at.zip(story.began_ms).map_or(0, |(said, truth)| said.0 - truth);
            assert!(error_ms.abs() <= 3 * MINUTE_MS, "{scenario:?} with seed {seed}: {stall:#?}");
        }
    }
}

#[test]
fn a_hang_loses_all_its_gpu_hours_and_a_straggler_a_share() {
    for (scenario, lost_share) in [(Scenario::Hang, 1.0), (Scenario::ThermalStraggler, 0.45)] {
        let story = play(scenario, 1, Exporters::ALL);
        let stall = answer(&story);
        let expected = 32.0 * lost_share * (NOW_MS - story.began_ms.unwrap()) as f64 / 3.6e6;
        assert!((stall.lost_gpu_hours / expected - 1.0).abs() < 0.2, "{expected}: {stall:#?}");
        assert_eq!(
            stall.stragglers.first().map(|straggler| &straggler.node),
            story.culprit.as_ref()
        );
        let snippet =
            story.culprit.map(|node| format!("NotIn\n              values: [\"{node}\"]\n"));
        assert_eq!(
            stall.exclude_snippet.zip(snippet).is_some_and(|(got, end)| got.ends_with(&end)),
            lost_share < 1.0
        );
    }
}

#[test]
fn without_node_exporter_a_stall_is_seen_but_the_infrastructure_is_not_cleared() {
    let stall = answer(&play(Scenario::SlowNfs, 1, Exporters { node: false, ..Exporters::ALL }));
    assert_eq!((stall.stalled, stall.verdict), (true, StallVerdict::TooLittleData), "{stall:#?}");
    assert!(stall.missing.iter().any(|gap| gap.contains("--collector.mountstats")));
}

#[test]
fn a_pulse_changes_when_the_job_does_and_only_a_lasting_change_earns_a_verdict() {
    let activity = |scenario| {
        let series = play(scenario, 1, Exporters::ALL).batch.series;
        ActivitySnapshot::of_all(&all_workloads(&series), &series, &NodeNames::default())[0]
    };
    let healthy = activity(Scenario::Healthy);
    assert!(!healthy.differs_from(&healthy));
    assert!(activity(Scenario::Hang).differs_from(&healthy));
    assert!(activity(Scenario::ThermalStraggler).differs_from(&healthy));

    // One look a minute. The job dips at minute 5, and hangs from minute 40.
    let (hung, mut schedule) = (activity(Scenario::Hang), StallCheckSchedule::default());
    let is_judged = |minute: &i64| {
        let (activity, now_ms) = (
            if *minute == 5 || *minute >= 40 { hung } else { healthy },
            NOW_MS + minute * MINUTE_MS,
        );
        let state = match minute {
            ..40 => JobState::Running,
            40..44 => JobState::Paused,
            _ => JobState::Stalled,
        };
        schedule
            .needs_verdict(activity, now_ms)
            .then(|| schedule.record_verdict(state, activity, now_ms))
            .is_some()
    };
    assert_eq!((0..55).filter(is_judged).collect::<Vec<_>>(), [0, 30, 41, 42, 43, 44, 49, 54]);
}
