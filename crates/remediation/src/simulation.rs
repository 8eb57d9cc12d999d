//! A cluster in memory under the real state machine, for the preview, the demo and the tests.

use std::collections::BTreeMap;

use model::time::MINUTE_MS;

use crate::sync::{Answer, Command, Report};
use crate::*;

#[derive(Debug, Clone, Default)]
pub struct SimulatedNode {
    pub node: Node,
    pub pods: Vec<Pod>,
    pub remediation: Option<Remediation>,
    /// The gentlest repair that mends its faults.
    pub mended_by: Action,
    /// How validations end. 0 is a pass.
    pub validation_exit: i32,
    /// Its workloads' disruption budget is spent.
    pub refuses_evictions: bool,
    /// The repair under way, and when that ends.
    pub busy: Option<(Action, i64)>,
    outcome: Option<(u32, Outcome)>,
    validation_ends_ms: i64,
}

impl SimulatedNode {
    pub fn set_condition(&mut self, name: &str, is_true: Option<bool>) {
        self.node.conditions.insert(name.to_owned(), Condition { is_true, ..Condition::default() });
    }

    pub fn add_pod(&mut self, kind: PodKind) {
        let name = format!("pod-{}", self.pods.len());
        self.pods.push(Pod { uid: name.clone(), name, kind, holds_gpus: true, ..Pod::default() });
    }

    pub fn status(&self) -> Option<&Status> {
        self.remediation.as_ref()?.status.as_ref()
    }

    /// What `action` does to the node, once it has ended.
    pub fn undergo(&mut self, action: Action, now_ms: i64) {
        if action >= self.mended_by {
            self.node.conditions.values_mut().for_each(|condition| condition.is_true = Some(false));
        }
        if action > Action::ResetGpu {
            self.node.boot_id = format!("{now_ms}");
            (self.node.is_ready, self.node.ready_changed_ms) = (true, now_ms);
        }
    }

    fn pass_time(&mut self, now_ms: i64) {
        let is_ready = self.node.is_ready;
        self.pods.retain(|pod| !(pod.is_terminating && is_ready));
        let end =
            |exit_code| Some(PodEnd { exit_code: Some(exit_code), message: "(Simulated.)".into() });
        for pod in self.pods.iter_mut().filter(|pod| pod.kind == PodKind::Ours && pod.end.is_none())
        {
            match pod.holds_gpus {
                true if now_ms >= self.validation_ends_ms => pod.end = end(self.validation_exit),
                false if self.busy.is_some_and(|(_, ends_ms)| now_ms >= ends_ms) => {
                    pod.end = end(0)
                }
                _ => {}
            }
        }
        if let Some((action, _)) = self.busy.take_if(|(_, ends_ms)| now_ms >= *ends_ms) {
            self.undergo(action, now_ms);
        }
    }
}

#[derive(Debug, Clone)]
pub struct Simulation {
    pub policy: Policy,
    pub nodes: BTreeMap<String, SimulatedNode>,
    pub desired_healthy: Option<usize>,
    pub commands: Vec<Command>,
    pub answers: Vec<Answer>,
    /// How long each repair and validation takes.
    pub repair_ms: i64,
    pub now_ms: i64,
    remediations_made: u32,
}

impl Simulation {
    /// Its nodes are healthy, with 8 GPUs each.
    pub fn new(policy: Policy, names: impl IntoIterator<Item = String>, now_ms: i64) -> Self {
        let simulated = |name: String| {
            let (uid, boot_id) = (name.clone(), "first".to_owned());
            let node = Node {
                name: name.clone(),
                uid,
                boot_id,
                is_ready: true,
                supports_reset: true,
                ..Node::default()
            };
            (
                name,
                SimulatedNode {
                    node: Node { gpu_capacity: 8, allocatable_gpus: 8, ..node },
                    ..SimulatedNode::default()
                },
            )
        };
        let (nodes, commands, answers) =
            (names.into_iter().map(simulated).collect(), Vec::new(), Vec::new());
        Self {
            policy,
            nodes,
            desired_healthy: None,
            commands,
            answers,
            repair_ms: 5 * MINUTE_MS,
            now_ms,
            remediations_made: 0,
        }
    }

    pub fn reports(&self) -> Vec<Report> {
        let report = |one: &SimulatedNode| {
            Some(Report::of(&one.node.name, &one.remediation.as_ref()?.uid, one.status()?))
        };
        self.nodes.values().filter_map(report).collect()
    }

    pub fn pool(&self) -> PoolSummary {
        let members = self.nodes.values().map(|one| (&one.node, one.remediation.as_ref()));
        PoolSummary::of(members, self.desired_healthy, self.now_ms)
    }

    pub fn pass_time(&mut self, now_ms: i64) {
        self.now_ms = now_ms;
        self.nodes.values_mut().for_each(|one| one.pass_time(now_ms));
    }

    /// The controller does all that it can at that time.
    pub fn run_at(&mut self, now_ms: i64) {
        self.pass_time(now_ms);
        let is_asked = |name: &str| self.commands.iter().any(|command| command.node == name);
        let is_open =
            |one: &SimulatedNode| one.remediation.as_ref().is_some_and(|it| it.has_finalizer);
        let busy = self
            .nodes
            .iter()
            .filter(|(name, one)| is_open(one) || one.node.has_fault(now_ms) || is_asked(name));
        for name in Vec::from_iter(busy.map(|(name, _)| name.clone())) {
            let mut last = Decision::default();
            loop {
                let decision = self.decide(&name);
                if decision == last || decision == Decision::default() {
                    break;
                }
                self.carry_out(&name, decision.clone(), usize::MAX);
                last = decision;
            }
        }
    }

    pub fn decide(&self, name: &str) -> Decision {
        let one = &self.nodes[name];
        let step = one.status().and_then(|status| status.steps.last()).map(|step| step.number);
        let view = View {
            policy: &self.policy,
            node: Some(&one.node),
            pods: &one.pods,
            pool: Some(&self.pool()),
            command: self.commands.iter().find(|command| command.node == name),
            outcome: one
                .outcome
                .as_ref()
                .filter(|(at, _)| Some(*at) == step)
                .map(|(_, outcome)| outcome),
            is_own_node: false,
            now_ms: self.now_ms,
        };
        decide(&view, one.remediation.as_ref())
    }

    /// The controller dies after that many writes. Returns the effects that it has had.
    pub fn carry_out(
        &mut self,
        name: &str,
        Decision { status, mut effects, answer }: Decision,
        writes: usize,
    ) -> Vec<Effect> {
        let (Some(one), Some(left)) =
            (self.nodes.get_mut(name), writes.checked_sub(usize::from(status.is_some())))
        else {
            return Vec::new();
        };
        if let Some((remediation, status)) = one.remediation.as_mut().zip(status) {
            remediation.status = Some(status);
        }
        if left <= effects.len() {
            (effects, one.outcome) = (effects[..left].to_vec(), None);
        } else if let Some(answer) = answer {
            self.commands.retain(|command| command.id != answer.command);
            self.answers.push(answer);
        }
        effects.iter().for_each(|effect| self.apply(name, effect));
        effects
    }

    fn apply(&mut self, name: &str, effect: &Effect) {
        let (Some(one), ends_ms) = (self.nodes.get_mut(name), self.now_ms + self.repair_ms) else {
            return;
        };
        let status = one.status().cloned().unwrap_or_default();
        let step = status.steps.last().map_or(0, |step| step.number);
        match effect {
            Effect::Create => {
                self.remediations_made += 1;
                let uid = format!("{}-{}", self.now_ms, self.remediations_made);
                (one.remediation, one.outcome) = (
                    Some(Remediation { uid, has_finalizer: true, ..Remediation::default() }),
                    None,
                );
            }
            Effect::Delete => one.remediation = None,
            Effect::AddFinalizer | Effect::RemoveFinalizer => {
                one.remediation
                    .iter_mut()
                    .for_each(|it| it.has_finalizer = *effect == Effect::AddFinalizer);
                one.remediation.take_if(|it| it.is_deleted && !it.has_finalizer);
            }
            Effect::Mark(marks) => one.node.marks = marks.clone(),
            Effect::Evict(_) if one.refuses_evictions => {
                one.outcome = Some((step, Outcome::Failed("a disruption budget".into())))
            }
            Effect::Evict(pod) | Effect::DeletePod(pod) => {
                one.pods.iter_mut().filter(|it| *it == pod).for_each(|it| it.is_terminating = true)
            }
            Effect::RunPod | Effect::PowerCycle => {
                let (action, holds_gpus) =
                    (status.action.unwrap_or_default(), status.phase == Phase::Validating);
                one.pods.extend(status.pod.map(|name| Pod {
                    name,
                    kind: PodKind::Ours,
                    holds_gpus,
                    ..Pod::default()
                }));
                match holds_gpus {
                    true => one.validation_ends_ms = ends_ms,
                    false => one.busy = Some((action, ends_ms)),
                }
                if !holds_gpus && action > Action::ResetGpu && one.node.is_ready {
                    (one.node.is_ready, one.node.ready_changed_ms) = (false, self.now_ms);
                }
            }
            Effect::TellProvider => one.outcome = Some((step, Outcome::Accepted)),
            Effect::PowerOn | Effect::StepDown => {}
        }
    }
}
