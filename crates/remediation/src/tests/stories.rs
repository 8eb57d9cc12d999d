use super::*;
use crate::Action::*;
use crate::Phase::*;

/// Node 0 has the fault.
fn faulty(policy: Policy, condition: &str, mended_by: Action) -> Simulation {
    let mut cluster = cluster(policy, 10);
    node(&mut cluster, 0).set_condition(condition, Some(true));
    node(&mut cluster, 0).mended_by = mended_by;
    cluster
}

/// Of node 0, that many minutes later.
fn after(cluster: &mut Simulation, minutes: i64) -> (Phase, Vec<Action>) {
    run(cluster, minutes);
    let status = node(cluster, 0).status().unwrap();
    (status.phase, status.history.iter().map(|attempt| attempt.action).collect())
}

#[test]
fn the_ladder_is_climbed_as_far_as_it_takes() {
    let all = Policy { has_redfish: true, has_webhook: true, ..in_cluster() };
    let cases: [(_, _, _, _, &[_]); 9] = [
        (all.clone(), "GpuEcc", ResetGpu, Restored, &[ResetGpu]),
        (all.clone(), "GpuEcc", PowerCycle, Restored, &[ResetGpu, Reboot, PowerCycle]),
        (all.clone(), "GpuBus", Provider, WithProvider, &[Reboot, PowerCycle, Provider]),
        (in_cluster(), "GpuBus", Provider, Escalated, &[Reboot]),
        (all.clone(), "RdmaLink", Reboot, Escalated, &[]),
        (all, "GpuRawTemp", Reboot, Escalated, &[Cool]),
        (Policy::default(), "GpuBus", Reboot, WithProvider, &[Provider]),
        (Policy::default(), "RdmaLink", Reboot, WithProvider, &[Provider]),
        (Policy::default(), "KernelModules", Reboot, Escalated, &[]),
    ];
    for (policy, condition, mended_by, phase, actions) in cases {
        let mut cluster = faulty(policy, condition, mended_by);
        assert_eq!(after(&mut cluster, 180), (phase, actions.to_vec()), "{condition}");
        assert_eq!(node(&mut cluster, 0).node.marks.is_cordoned, phase != Restored);
    }
}

#[test]
fn a_provider_gets_the_node_with_its_jobs_and_it_is_validated_once_they_have_ended() {
    let mut cluster = faulty(Policy::default(), "GpuBus", Provider);
    after(&mut cluster, 10);
    node(&mut cluster, 0).set_condition("GpuBus", Some(false));
    assert_eq!(after(&mut cluster, 60).0, WithProvider);
    node(&mut cluster, 0).node.marks.is_repaired = true;
    assert_eq!(after(&mut cluster, 120).0, Holding);
    assert!(node(&mut cluster, 0).pods.pop().unwrap().is_workload());
    assert_eq!(after(&mut cluster, 10).0, Restored);
    assert!(!node(&mut cluster, 0).node.marks.is_repaired);
}

#[test]
fn heat_takes_an_hour_of_cooling_and_a_flapping_link_a_longer_hold() {
    let mut cluster = faulty(Policy::default(), "GpuRawTemp", Cool);
    assert_eq!(after(&mut cluster, 1).0, Draining);
    node(&mut cluster, 0).set_condition("GpuRawTemp", Some(false));
    assert_eq!(after(&mut cluster, 55).0, Cooling);
    assert_eq!(after(&mut cluster, 20), (Restored, vec![Cool]));

    let mut cluster = faulty(in_cluster(), "RdmaLinkFlapping", Reboot);
    assert_eq!(after(&mut cluster, 24).0, Holding);
    for is_true in [true, false] {
        node(&mut cluster, 0).set_condition("RdmaLinkFlapping", Some(is_true));
        after(&mut cluster, 1);
    }
    assert_eq!(after(&mut cluster, 18).0, Holding);
    assert_eq!(after(&mut cluster, 10), (Restored, vec![Reboot]));
}

#[test]
fn a_third_reboot_in_a_day_is_not_made_even_after_the_resource_was_deleted() {
    let mut cluster = faulty(in_cluster(), "GpuBus", Reboot);
    for _ in 0..2 {
        assert_eq!(after(&mut cluster, 30).0, Restored);
        node(&mut cluster, 0).remediation = None;
        node(&mut cluster, 0).set_condition("GpuBus", Some(true));
    }
    assert_eq!(after(&mut cluster, 30), (Escalated, vec![Reboot, Reboot]));
}

#[test]
fn a_validation_that_fails_climbs_and_one_that_cannot_run_does_not() {
    for (exit, actions) in [(1, vec![ResetGpu, Reboot]), (2, vec![ResetGpu]), (137, vec![ResetGpu])]
    {
        let mut cluster = faulty(in_cluster(), "GpuEcc", ResetGpu);
        node(&mut cluster, 0).validation_exit = exit;
        assert_eq!(after(&mut cluster, 120), (Escalated, actions));
    }
}

#[test]
fn drains_wait_for_approval_for_budgets_and_for_jobs_and_none_waits_for_ever() {
    type Obstacle = fn(&mut Simulation);
    let cases: [(Obstacle, _, Obstacle); 4] = [
        (
            |it| it.policy.drain = DrainPolicy::AskApproval,
            AwaitingApproval,
            |it| node(it, 0).remediation.as_mut().unwrap().spec.approved_attempt = 1,
        ),
        (
            |it| node(it, 0).add_pod(PodKind::Ownerless),
            AwaitingApproval,
            |it| node(it, 0).remediation.as_mut().unwrap().spec.approved_attempt = 1,
        ),
        (|it| it.policy.drain = DrainPolicy::Never, Draining, |it| node(it, 0).pods.clear()),
        (
            |it| node(it, 0).refuses_evictions = true,
            Draining,
            |it| node(it, 0).refuses_evictions = false,
        ),
    ];
    for (block, phase, unblock) in cases {
        let mut cluster = faulty(in_cluster(), "GpuBus", Reboot);
        block(&mut cluster);
        assert_eq!(after(&mut cluster, 30), (phase, vec![]));
        assert_eq!(after(&mut cluster.clone(), 24 * 60), (Escalated, vec![]));
        unblock(&mut cluster);
        assert_eq!(after(&mut cluster, 30), (Restored, vec![Reboot]));
    }
}

#[test]
fn the_breaker_starts_nothing_restores_still_and_resumes_one_by_one() {
    let mut cluster =
        faulty(Policy { max_unavailable: Share::Percent(100), ..in_cluster() }, "GpuBus", Reboot);
    after(&mut cluster, 3);
    (1..8).for_each(|number| node(&mut cluster, number).set_condition("GpuPcie", Some(true)));
    assert_eq!((after(&mut cluster, 60).0, cluster.pool().out), (Restored, 0));
    (1..5).for_each(|number| node(&mut cluster, number).set_condition("GpuPcie", Some(false)));
    for out in 1..=3 {
        run(&mut cluster, 5);
        assert_eq!((cluster.pool().out, cluster.pool().waiting), (out, 3 - out));
    }
}

#[test]
fn a_repaired_node_stands_by_until_its_pool_needs_it() {
    let mut cluster = faulty(in_cluster(), "GpuBus", Reboot);
    cluster.desired_healthy = Some(9);
    assert_eq!(after(&mut cluster, 600).0, Standby);
    node(&mut cluster, 1).set_condition("RdmaLink", Some(true));
    assert_eq!(after(&mut cluster, 2).0, Restored);
    assert!(node(&mut cluster, 1).node.marks.is_cordoned);
}

#[test]
fn a_dead_node_is_power_cycled_and_a_stale_condition_starts_nothing() {
    let mut cluster = faulty(Policy { has_redfish: true, ..in_cluster() }, "GpuBus", Reboot);
    (node(&mut cluster, 0).node.is_ready, node(&mut cluster, 0).node.ready_changed_ms) =
        (false, cluster.now_ms);
    assert_eq!(after(&mut cluster, 8), (Draining, vec![]));
    assert_eq!(after(&mut cluster, 30), (Restored, vec![PowerCycle]));

    let stale = Condition {
        is_true: Some(true),
        heartbeat_ms: Some(cluster.now_ms - DAY_MS),
        ..Condition::default()
    };
    node(&mut cluster, 1).node.conditions.insert("GpuBus".into(), stale);
    run(&mut cluster, 5);
    assert_eq!(node(&mut cluster, 1).remediation, None);
}

#[test]
fn the_backend_counts_only_as_far_as_the_policy_says() {
    let refusal =
        |cluster: &Simulation| cluster.answers.last().unwrap().refusal.clone().unwrap_or_default();
    let mut cluster = cluster(in_cluster(), 10);
    send(&mut cluster, 0, proposal(Reboot));
    run(&mut cluster, 1);
    assert!(refusal(&cluster).contains("no proposals") && cluster.reports().is_empty());

    cluster.policy.takes_proposals = true;
    send(&mut cluster, 0, proposal(Reboot));
    assert_eq!(
        (after(&mut cluster, 5).0, &node(&mut cluster, 0).node.marks),
        (AwaitingApproval, &Marks::default())
    );
    let uid = cluster.reports().remove(0).uid;
    for (takes_approvals, attempt, action, why) in [
        (false, 1, Reboot, "no approvals"),
        (true, 2, Reboot, "not waiting"),
        (true, 1, ResetGpu, "another action"),
    ] {
        cluster.policy.takes_approvals = takes_approvals;
        send(&mut cluster, 0, CommandKind::Approve { uid: uid.clone(), attempt, action });
        assert_eq!(after(&mut cluster, 1).0, AwaitingApproval);
        assert!(refusal(&cluster).contains(why), "{why}");
    }
    send(&mut cluster, 0, CommandKind::Approve { uid, attempt: 1, action: Reboot });
    assert_eq!(after(&mut cluster, 30), (Restored, vec![Reboot]));

    cluster.policy.has_webhook = true;
    node(&mut cluster, 0).set_condition("GpuBus", Some(true));
    after(&mut cluster, 1);
    send(&mut cluster, 0, proposal(Provider));
    assert_eq!(after(&mut cluster, 5), (WithProvider, vec![Reboot, Provider]));
}

fn open_to_the_backend() -> Policy {
    Policy { takes_proposals: true, takes_approvals: true, ..in_cluster() }
}

#[test]
fn a_reboot_that_no_condition_asks_for_needs_an_approval_of_its_own() {
    let mut hot = faulty(open_to_the_backend(), "GpuRawTemp", Cool);
    let mut healthy = cluster(open_to_the_backend(), 10);
    send(&mut healthy, 0, proposal(Cool));
    run(&mut healthy, 1);
    node(&mut healthy, 0).remediation.as_mut().unwrap().spec.approved_attempt = 1;
    for cluster in [&mut hot, &mut healthy] {
        node(cluster, 0).refuses_evictions = true;
        assert_eq!(after(cluster, 3).0, Draining);
        node(cluster, 0).refuses_evictions = false;
        send(cluster, 0, proposal(Reboot));
        assert_eq!(after(cluster, 60), (AwaitingApproval, vec![]));
    }
}

#[test]
fn proposals_and_the_backends_pause_hold_up_neither_a_real_fault_nor_a_return() {
    let mut cluster = cluster(open_to_the_backend(), 30);
    (0..25).for_each(|number| send(&mut cluster, number, proposal(Reboot)));
    run(&mut cluster, 1);
    for number in [0, 29] {
        node(&mut cluster, number).refuses_evictions = true;
        node(&mut cluster, number).set_condition("GpuBus", Some(true));
    }
    assert_eq!((after(&mut cluster, 2).0, cluster.pool().out), (Draining, 2));
    let uid = cluster.reports().remove(0).uid;
    send(&mut cluster, 0, CommandKind::Pause { uid });
    run(&mut cluster, 1);
    node(&mut cluster, 0).set_condition("GpuBus", Some(false));
    node(&mut cluster, 0).pods.clear();
    assert_eq!(after(&mut cluster, 20), (Restored, vec![]));
}

#[test]
fn a_backlog_that_is_longer_than_the_queue_also_resumes_one_by_one() {
    let mut cluster = cluster(in_cluster(), 50);
    (0..26).for_each(|number| node(&mut cluster, number).set_condition("GpuPcie", Some(true)));
    run(&mut cluster, 2);
    node(&mut cluster, 0).set_condition("GpuPcie", Some(false));
    run(&mut cluster, 4);
    assert_eq!(cluster.pool().out, 1);
}

#[test]
fn a_pause_takes_back_a_repairs_pod_and_an_impossible_request_cordons_nothing() {
    let mut cluster = faulty(in_cluster(), "GpuEcc", ResetGpu);
    assert_eq!(after(&mut cluster, 3).0, Repairing);
    node(&mut cluster, 0).remediation.as_mut().unwrap().spec.paused = true;
    let spec = Spec { action: Some(PowerCycle), ..Spec::default() };
    node(&mut cluster, 1).remediation =
        Some(Remediation { spec, has_finalizer: true, ..Remediation::default() });
    run(&mut cluster, 2);
    assert_eq!(node(&mut cluster, 0).pods, []);
    assert_eq!(node(&mut cluster, 1).status().unwrap().phase, Cancelled);
}
