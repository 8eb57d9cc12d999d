//! Seeded runs in which faults, people, the backend and kills of the controller come at random.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

const NODES: usize = 6;
const CONDITIONS: [&str; 5] = ["GpuEcc", "GpuBus", "GpuRawTemp", "RdmaLink", "RdmaLinkFlapping"];

struct Run {
    cluster: Simulation,
    random: Rng,
    /// What the test knows, apart from the controller's own records.
    cordoned_by_person: BTreeSet<String>,
    reboots_ms: BTreeMap<String, Vec<i64>>,
    acted: BTreeSet<(String, u32, Option<String>)>,
    killed_in: BTreeSet<Phase>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let policy = Policy {
            mode: if random.u8(..4) == 0 { Mode::Provider } else { Mode::InCluster },
            drain: random
                .choice([DrainPolicy::Auto, DrainPolicy::AskApproval, DrainPolicy::Never])
                .unwrap(),
            has_redfish: random.bool(),
            has_webhook: random.bool(),
            max_unavailable: Share::Nodes(random.usize(1..4)),
            takes_proposals: random.bool(),
            takes_approvals: random.bool(),
            ..Policy::default()
        };
        let mut cluster = cluster(policy, NODES);
        cluster.desired_healthy = random.bool().then_some(NODES - 2);
        let (cordoned_by_person, reboots_ms, acted, killed_in) = Default::default();
        Self { cluster, random, cordoned_by_person, reboots_ms, acted, killed_in }
    }

    fn disturb(&mut self) {
        let (random, now_ms) = (&mut self.random, self.cluster.now_ms);
        let (number, condition) = (random.usize(..NODES), random.choice(CONDITIONS).unwrap());
        let one = node(&mut self.cluster, number);
        let (status, name) = (one.status().cloned().unwrap_or_default(), one.node.name.clone());
        let uid = one.remediation.as_ref().map(|it| it.uid.clone()).unwrap_or_default();
        let mut spare = Remediation::default();
        let remediation = one.remediation.as_mut().unwrap_or(&mut spare);
        match random.u8(..60) {
            0..3 => {
                one.set_condition(condition, Some(true));
                one.mended_by = random.choice(Action::ALL).unwrap();
            }
            3..6 => one.set_condition(condition, random.bool().then_some(false)),
            // A cordon on a cordon leaves no trace.
            6 if !one.node.marks.is_cordoned && !one.node.marks.owns_cordon => {
                one.node.marks.is_cordoned = true;
                self.cordoned_by_person.insert(name);
            }
            7 => {
                one.node.marks.is_cordoned = false;
                self.cordoned_by_person.remove(&name);
            }
            8 => one.node.marks.is_held = random.u8(..4) == 0,
            9 if remediation.has_finalizer && random.u8(..4) == 0 => remediation.is_deleted = true,
            10 => remediation.spec.paused = random.u8(..3) == 0,
            11..16 => remediation.spec.approved_attempt = status.attempt,
            16 => one.add_pod(random.choice([PodKind::Workload, PodKind::Ownerless]).unwrap()),
            17..22 => one.pods.retain(|pod| pod.kind == PodKind::Ours),
            22 => one.refuses_evictions = random.bool(),
            23 => one.validation_exit = random.i32(-2..3).max(0),
            24 => (one.node.is_ready, one.node.ready_changed_ms) = (false, now_ms),
            25..28 => one.undergo(Action::Person, now_ms),
            28 => one.node.marks.is_repaired = true,
            29 if random.u8(..4) == 0 => {
                *one = cluster(Policy::default(), NODES)
                    .nodes
                    .remove(&name)
                    .map(|mut new| {
                        (new.node.uid, new.remediation) =
                            (now_ms.to_string(), one.remediation.take());
                        new.pods.extend(one.pods.drain(..).filter(|pod| pod.kind == PodKind::Ours));
                        new
                    })
                    .unwrap();
                self.cordoned_by_person.remove(&name);
                self.reboots_ms.remove(&name);
            }
            30 => send(&mut self.cluster, number, proposal(random.choice(Action::ALL).unwrap())),
            31..34 => {
                let action = status.action.unwrap_or_default();
                send(
                    &mut self.cluster,
                    number,
                    CommandKind::Approve { uid, attempt: status.attempt, action },
                )
            }
            34 => send(
                &mut self.cluster,
                number,
                CommandKind::Reject { uid, attempt: status.attempt },
            ),
            35 => send(&mut self.cluster, number, CommandKind::Pause { uid }),
            36..39 => send(&mut self.cluster, number, CommandKind::Resume { uid }),
            39 if random.u8(..8) == 0 => (0..NODES)
                .for_each(|it| node(&mut self.cluster, it).set_condition(condition, Some(true))),
            _ => {}
        }
    }

    /// Returns whether there was anything to do.
    fn reconcile(&mut self, name: &str, may_kill: bool) -> bool {
        let (decision, before, pool) =
            (self.cluster.decide(name), self.cluster.nodes[name].clone(), self.cluster.pool());
        if decision == Decision::default() {
            return false;
        }
        let writes =
            if may_kill && self.random.u8(..4) == 0 { self.random.usize(..2) } else { usize::MAX };
        self.killed_in.extend(before.status().filter(|_| writes < 2).map(|status| status.phase));
        for effect in self.cluster.carry_out(name, decision, writes) {
            self.check_effect(&before, &effect);
        }
        let was_in = before.status().is_none_or(|status| status.cordoned_at.is_none());
        if was_in && self.cluster.nodes[name].status().is_some_and(Status::is_out) {
            assert!(pool.out < self.cluster.policy.max_unavailable.of(NODES), "over its budget");
            let shared = |condition: &str| {
                self.cluster
                    .nodes
                    .values()
                    .filter(|it| {
                        it.node.conditions.get(condition).is_some_and(|it| it.is_true == Some(true))
                    })
                    .count()
            };
            assert!(
                CONDITIONS.into_iter().all(|condition| shared(condition) <= NODES / 2),
                "past the breaker"
            );
        }
        true
    }

    fn check_effect(&mut self, before: &SimulatedNode, effect: &Effect) {
        let (policy, now_ms, node) = (&self.cluster.policy, self.cluster.now_ms, &before.node);
        let (status, remediation) = (
            before.status().cloned().unwrap_or_default(),
            before.remediation.clone().unwrap_or_default(),
        );
        let is_approved = remediation.spec.approved_attempt == status.attempt
            || policy.takes_approvals && status.approved_attempt == status.attempt;
        let is_repair = matches!(effect, Effect::RunPod | Effect::PowerCycle)
            && status.phase != Phase::Validating;
        if is_repair || matches!(effect, Effect::Evict(_)) {
            assert!(
                node.marks.is_cordoned && status.node_uid == node.uid,
                "it is not the cordoned node"
            );
            assert!(
                !node.marks.is_held && !remediation.spec.paused && !remediation.is_deleted,
                "against the customer"
            );
            assert!(
                !status.is_paused_by_backend
                    && (is_approved || policy.drain != DrainPolicy::AskApproval),
                "not approved"
            );
            let is_faulty =
                node.has_fault(now_ms) || status.faulty_boot_id.as_ref() == Some(&node.boot_id);
            let has_evidence = node.has_fault(now_ms) || !status.faults.is_empty();
            assert!(has_evidence || is_approved, "on the backend's word alone");
            assert!(is_faulty || status.action == Some(Action::Cool), "it has no fault");
        }
        match effect {
            Effect::Evict(pod) => {
                assert!(
                    policy.drain != DrainPolicy::Never
                        && (pod.kind == PodKind::Workload || is_approved)
                );
                assert!(
                    policy.mode == Mode::InCluster
                        || status.faults.contains(&"GpuRawTemp".into())
                        || status.action == Some(Action::Cool)
                );
            }
            _ if is_repair => {
                assert_eq!((policy.mode, status.phase), (Mode::InCluster, Phase::Repairing));
                assert!(
                    before
                        .pods
                        .iter()
                        .all(|pod| !pod.is_workload() || pod.is_terminating && !node.is_ready),
                    "not drained"
                );
                assert!(
                    self.acted.insert((remediation.uid, status.attempt, status.pod.clone())),
                    "one attempt acted twice"
                );
                let reboots = self.reboots_ms.entry(node.name.clone()).or_default();
                reboots.extend((status.action > Some(Action::ResetGpu)).then_some(now_ms));
                // An attempt counts from a little before it is carried out.
                assert!(
                    reboots.iter().filter(|ms| now_ms - **ms < DAY_MS - 30 * MINUTE_MS).count()
                        <= 2,
                    "a reboot loop"
                );
            }
            Effect::DeletePod(pod) => assert_eq!(pod.kind, PodKind::Ours),
            Effect::Mark(marks) if node.marks.is_cordoned && !marks.is_cordoned => {
                assert!(
                    !self.cordoned_by_person.contains(&node.name),
                    "it lifted a person's cordon"
                );
                assert!(
                    status.validated_at.is_some() && !node.has_fault(now_ms) && !node.marks.is_held,
                    "not validated"
                );
            }
            Effect::Mark(marks) => {
                assert!(status.cordoned_at.is_some() || marks.is_cordoned == node.marks.is_cordoned)
            }
            _ => {}
        }
    }

    fn pass(&mut self, minutes: i64, is_stormy: bool) {
        self.cluster.pass_time(self.cluster.now_ms + minutes * MINUTE_MS);
        for number in 0..NODES {
            for writes in 0.. {
                if is_stormy && self.random.u8(..8) == 0 {
                    self.disturb();
                }
                if writes == 4 || !self.reconcile(&number.to_string(), is_stormy) {
                    break;
                }
            }
        }
    }

    /// With people gone, each wait ends, and then nothing is written.
    fn settle(&mut self) {
        for number in 0..NODES {
            let one = node(&mut self.cluster, number);
            one.remediation.iter_mut().for_each(|it| it.spec.paused = false);
            let uid = one.remediation.as_ref().map(|it| it.uid.clone()).unwrap_or_default();
            send(&mut self.cluster, number, CommandKind::Resume { uid });
        }
        (0..20).for_each(|_| self.pass(1, false));
        (0..150).for_each(|_| self.pass(6 * 60, false));
        for (name, one) in &self.cluster.nodes {
            assert_eq!(self.cluster.decide(name), Decision::default());
            let (phase, marks) = (one.status().map(|status| status.phase), &one.node.marks);
            assert!(
                matches!(phase, None | Some(Phase::Pending | Phase::Standby | Phase::Escalated))
                    || phase.unwrap().is_over(),
                "{one:#?}"
            );
            let is_out = matches!(phase, Some(Phase::Standby | Phase::Escalated));
            assert_eq!((marks.taint.is_some(), marks.releases_driver), (is_out, false), "{one:#?}");
            assert!(
                is_out == (marks.is_cordoned && is_out) && (is_out || !marks.owns_cordon),
                "{one:#?}"
            );
            assert!(
                one.pods.iter().all(|pod| pod.kind != PodKind::Ours || pod.is_terminating),
                "{one:#?}"
            );
        }
        assert_eq!(self.cluster.commands, []);
    }
}

#[test]
fn every_invariant_holds_whenever_the_controller_is_killed() {
    let seeds =
        std::env::var("FLEETWATCH_REMEDIATION_SEEDS").map_or(150, |count| count.parse().unwrap());
    let (mut killed_in, mut repairs) = (BTreeSet::new(), 0);
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut run = Run::new(seed);
        (0..400).for_each(|_| run.pass(2, true));
        run.settle();
        killed_in.append(&mut run.killed_in);
        repairs += run.acted.len() as u64;
    }
    assert!(killed_in.len() == 14 && repairs > seeds, "{repairs} repairs, killed in {killed_in:?}");
}
