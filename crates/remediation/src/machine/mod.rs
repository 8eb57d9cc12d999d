//! The state machine. `before` has the phases up to a repair, and `after` those from the repair on.

mod after;
mod before;

use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, Time};

use crate::sync::{Answer, Command, CommandKind};
use crate::{
    Action, Marks, Node, Phase, Pod, PodKind, Policy, PoolSummary, Remediation, Status, admission,
    ladder,
};

/// A fault that comes and goes must not keep a node going round.
const MAX_ATTEMPTS: u32 = 8;

#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    pub policy: &'a Policy,
    /// `None` if it has been deleted.
    pub node: Option<&'a Node>,
    pub pods: &'a [Pod],
    /// `None` if the node is in none.
    pub pool: Option<&'a PoolSummary>,
    /// The oldest for this node that has no answer yet.
    pub command: Option<&'a Command>,
    /// Of the last effect of this attempt that has one.
    pub outcome: Option<&'a Outcome>,
    /// The deciding controller runs on this node.
    pub is_own_node: bool,
    pub now_ms: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Accepted,
    /// Trying again may help.
    Failed(String),
    Refused(String),
}

/// The effects follow only once the status is stored, and the answer once both are done.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Decision {
    pub status: Option<Status>,
    pub effects: Vec<Effect>,
    pub answer: Option<Answer>,
}

/// All but `PowerCycle` can be repeated.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// These four are about the remediation itself. It is made with the finalizer.
    Create,
    Delete,
    AddFinalizer,
    RemoveFinalizer,
    Mark(Marks),
    Evict(Pod),
    /// The pod that the status names, for its phase and action.
    RunPod,
    DeletePod(Pod),
    PowerCycle,
    /// If it is off.
    PowerOn,
    TellProvider,
    StepDown,
}

impl From<Effect> for Decision {
    fn from(effect: Effect) -> Self {
        Self { effects: vec![effect], ..Self::default() }
    }
}

/// Call it again after carrying a decision out.
pub fn decide(view: &View, remediation: Option<&Remediation>) -> Decision {
    let Some(remediation) = remediation else { return admission::when_idle(view, None) };
    let stored = remediation.status.as_ref();
    let node = view.node.filter(|node| stored.is_none_or(|status| status.node_uid == node.uid));
    let is_over = stored.is_some_and(|status| status.phase.is_over());
    match (node, remediation.has_finalizer) {
        (_, false) if remediation.is_deleted => return Decision::default(),
        (_, false) if is_over => return admission::when_idle(view, stored),
        (_, false) => return Effect::AddFinalizer.into(),
        // A reboot that has not begun would hit the node that takes this one's name.
        (None, true) if is_over => {
            let own = view.pods.iter().find(|pod| pod.kind == PodKind::Ours && !pod.is_terminating);
            return own.cloned().map_or(Effect::RemoveFinalizer, Effect::DeletePod).into();
        }
        _ => {}
    }
    let no_node = Node::default();
    let node_or_none = node.unwrap_or(&no_node);
    let status =
        stored.cloned().unwrap_or_else(|| admission::first_status(view, node_or_none, remediation));
    let mut machine = Machine {
        view,
        node: node_or_none,
        remediation,
        status,
        effects: Vec::new(),
        answer: None,
    };
    match node {
        Some(_) => machine.step(),
        None => machine.enter(Phase::Released, "The cluster has no such node any more.".into()),
    }
    let Machine { status, effects, answer, .. } = machine;
    Decision { status: Some(status).filter(|status| Some(status) != stored), effects, answer }
}

struct Machine<'a> {
    view: &'a View<'a>,
    node: &'a Node,
    remediation: &'a Remediation,
    status: Status,
    effects: Vec<Effect>,
    answer: Option<Answer>,
}

impl<'a> Machine<'a> {
    fn step(&mut self) {
        let (phase, now_ms) = (self.status.phase, self.view.now_ms);
        let release = match () {
            _ if self.remediation.is_deleted => Some("Its NodeRemediation was deleted."),
            _ if self.node.marks.is_held => Some("The node has the hold annotation."),
            _ if !self.view.policy.remediates => Some("Remediation was turned off."),
            _ => None,
        };
        let is_marked = self.node.marks.taint.is_some();
        match release {
            Some(why)
                if !phase.is_over()
                    || phase == Phase::Restored && is_marked && self.node.marks.is_held =>
            {
                return self.enter(
                    Phase::Released,
                    format!("{why} A cordon stays until a person lifts it."),
                );
            }
            // The controller may have been down since it decided to restore the node.
            None if phase == Phase::Restored && is_marked && self.node.has_fault(now_ms) => {
                return self.try_again("A fault came just as the node was to return.".into());
            }
            _ => {}
        }
        if self.tidy() {
            return;
        }
        if phase.is_over() {
            return self.effects.push(Effect::RemoveFinalizer);
        }
        let before = self.status.clone();
        self.note_faults();
        self.follow_pause();
        if let Some(command) = self.view.command {
            return self.follow(command);
        }
        // The backend may be out of reach, so its pause blocks no return.
        let would_act = self.is_faulty() || self.status.action == Some(Action::Cool);
        let is_paused = self.status.is_paused
            || self.is_paused_by_backend() && phase <= Phase::Draining && would_act;
        if is_paused || self.status != before && self.remediation.status.is_some() {
            return;
        }
        match phase {
            Phase::Pending => self.pending(),
            Phase::Cordoned => self.cordoned(),
            Phase::AwaitingApproval => self.awaiting_approval(),
            Phase::Draining => self.draining(),
            Phase::Repairing => self.repairing(),
            Phase::Cooling if self.is_overdue() => self.hold("It has cooled down."),
            Phase::WithProvider | Phase::Escalated => self.with_people(),
            Phase::Holding => self.holding(),
            Phase::Validating => self.validating(),
            Phase::Standby => self.standby(),
            Phase::Cooling | Phase::Restored | Phase::Released | Phase::Cancelled => {}
        }
    }

    /// Makes the node's marks and our pods those of the stored status. Returns whether they were not.
    fn tidy(&mut self) -> bool {
        let marks = self
            .node
            .marks
            .wanted(&self.status, self.remediation.is_deleted && self.view.pool.is_some());
        let is_spent = |pod: &&Pod| {
            pod.kind == PodKind::Ours
                && !pod.is_terminating
                && Some(&pod.name) != self.status.pod.as_ref()
        };
        self.effects.extend(self.view.pods.iter().filter(is_spent).cloned().map(Effect::DeletePod));
        self.effects.extend((marks != self.node.marks).then_some(Effect::Mark(marks)));
        !self.effects.is_empty()
    }

    fn note_faults(&mut self) {
        for (name, condition) in self.node.faults(self.view.now_ms) {
            if !self.status.faults.contains(name) {
                self.status.faults.push(name.clone());
                let message = Some(&condition.message).filter(|text| !text.is_empty());
                self.log(format!(
                    "{name} is True{}.",
                    message.map(|text| format!(": {text}")).unwrap_or_default()
                ));
            }
        }
    }

    fn follow_pause(&mut self) {
        let paused = self.remediation.spec.paused;
        if std::mem::replace(&mut self.status.is_paused, paused) != paused {
            self.log(format!("The customer has {} it.", if paused { "paused" } else { "resumed" }));
            self.withdraw_repair_pod();
            self.restart_deadline();
        }
    }

    fn is_paused_by_backend(&self) -> bool {
        self.status.is_paused_by_backend && self.view.policy.takes_approvals
    }

    /// A pod that the status does not name is deleted.
    fn withdraw_repair_pod(&mut self) {
        if self.status.phase == Phase::Repairing
            && self.own_pod().is_none_or(|pod| pod.end.is_none())
        {
            self.status.pod = None;
        }
    }

    fn follow(&mut self, command: &Command) {
        let is_done = command.id <= self.status.last_command;
        let open = Some((self.remediation, &self.status));
        let refusal = admission::refusal(self.view, command, open).filter(|_| !is_done);
        self.answer = admission::answer(command, refusal).answer;
        if is_done || refusal.is_some() {
            return;
        }
        self.status.last_command = command.id;
        match &command.kind {
            CommandKind::Propose { action, gpu, .. } => self.take_proposal(*action, gpu),
            CommandKind::Approve { .. } => {
                self.status.approved_attempt = self.status.attempt;
                self.log("An operator has approved it.".into());
            }
            CommandKind::Reject { .. } => self.give_up("An operator has rejected it.".into()),
            CommandKind::Pause { .. } => {
                self.status.is_paused_by_backend = true;
                self.log("An operator has paused it.".into());
                self.withdraw_repair_pod();
            }
            CommandKind::Resume { .. } => {
                self.status.is_paused_by_backend = false;
                self.log("An operator has resumed it.".into());
                self.restart_deadline();
            }
        }
    }

    fn log(&mut self, text: String) {
        self.status.log(self.view.now_ms, text);
    }

    /// What it waits for.
    fn say(&mut self, message: impl Into<String>) {
        self.status.message = message.into();
    }

    fn enter(&mut self, phase: Phase, text: String) {
        let status = &mut self.status;
        (status.phase, status.message, status.clear_since, status.faulty_since) =
            (phase, text.clone(), None, None);
        let (number, uid) = (status.log(self.view.now_ms, text), &self.remediation.uid);
        let purpose = match (phase, status.action) {
            (Phase::Validating, _) => Some("validate"),
            (Phase::Repairing, Some(Action::ResetGpu)) => Some("reset"),
            (Phase::Repairing, Some(Action::Reboot)) => Some("reboot"),
            _ => None,
        };
        status.pod = purpose.map(|purpose| format!("{purpose}-{uid}-{number}"));
        self.restart_deadline();
    }

    fn restart_deadline(&mut self) {
        let (policy, status) = (self.view.policy, &self.status);
        let limit_ms = match status.phase {
            Phase::Cordoned | Phase::Repairing => Some(30 * MINUTE_MS),
            Phase::AwaitingApproval => Some(DAY_MS),
            Phase::Draining if policy.drain == crate::DrainPolicy::Never => Some(DAY_MS),
            Phase::Draining | Phase::Validating => Some(HOUR_MS),
            Phase::WithProvider => Some(3 * DAY_MS),
            Phase::Cooling => {
                ladder::rules(policy, status).map(|rule| rule.cool_ms).max().or(Some(HOUR_MS))
            }
            Phase::Holding => Some(3 * self.hold_ms() + 30 * MINUTE_MS),
            _ => None,
        };
        self.status.since = Some(Time(self.view.now_ms));
        self.status.deadline = limit_ms.map(|ms| Time(self.view.now_ms + ms));
    }

    fn age_ms(&self) -> i64 {
        self.status.since.map_or(0, |since| self.view.now_ms - since.0)
    }

    fn is_overdue(&self) -> bool {
        self.status.deadline.is_some_and(|deadline| self.view.now_ms >= deadline.0)
    }

    fn is_faulty(&self) -> bool {
        self.node.has_fault(self.view.now_ms)
            || self.status.faulty_boot_id.as_ref() == Some(&self.node.boot_id)
    }

    /// The condition that keeps the node from counting as healthy. A check that was turned off keeps nothing.
    fn unclear(&self) -> Option<String> {
        let mut names = self.status.faults.clone();
        names.retain(|name| self.view.policy.rule(name).is_some());
        self.node
            .unclear(&names, self.status.acted_at.map_or(0, |at| at.0), self.view.now_ms)
            .cloned()
    }

    fn workloads(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.view.pods.iter().filter(|pod| pod.is_workload())
    }

    fn own_pod(&self) -> Option<&'a Pod> {
        self.view
            .pods
            .iter()
            .find(|pod| pod.kind == PodKind::Ours && Some(&pod.name) == self.status.pod.as_ref())
    }

    /// An approval is for one attempt.
    fn next_attempt(&mut self) {
        let status = &mut self.status;
        status.attempt += 1;
        (status.action, status.acted_at, status.is_sent) = (None, None, false);
        (status.validations_not_run, status.validated_at) = (0, None);
    }

    fn try_again(&mut self, why: String) {
        self.next_attempt();
        match self.status.attempt > MAX_ATTEMPTS {
            true => self.give_up(format!("{why} {MAX_ATTEMPTS} attempts have not helped.")),
            false => self.enter(Phase::Cordoned, why),
        }
    }

    /// The node still has a fault. If this attempt has acted, the next one does more.
    fn climb(&mut self, why: String) {
        if let Some(action) = self.status.action.filter(|_| self.status.acted_at.is_some()) {
            self.status.least_action =
                ladder::after(action, self.view.policy, self.node, self.view.now_ms);
        }
        self.status.faulty_boot_id = Some(self.node.boot_id.clone());
        self.try_again(why);
    }

    fn give_up(&mut self, why: String) {
        self.status.boot_id.clone_from(&self.node.boot_id);
        let phase =
            if self.status.cordoned_at.is_some() { Phase::Escalated } else { Phase::Cancelled };
        self.enter(phase, why);
    }
}
