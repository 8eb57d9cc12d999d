//! From a fault to the start of a repair.

use model::time::{MINUTE_MS, SECOND_MS, Time};

use super::{Effect, Machine, Outcome};
use crate::{Action, Attempt, DrainPolicy, Gpu, Phase, PodKind, ladder};

/// Between the nodes that the circuit breaker has held back.
const RESUME_MS: i64 = 5 * MINUTE_MS;
/// The backend knows a GPU's history, and gets this long to propose more than a reboot.
const PROPOSAL_MS: i64 = 10 * SECOND_MS;

const UNCONFIRMED: &str = "No condition agrees with the proposal";

impl Machine<'_> {
    pub(super) fn pending(&mut self) {
        let now_ms = self.view.now_ms;
        let Some(pool) = self.view.pool else {
            return self.give_up("The node is in no pool.".into());
        };
        if !self.is_faulty() {
            return self.give_up("No condition shows a fault, and no action was asked for.".into());
        }
        let requested = self.status.least_action;
        if !self.node.has_fault(now_ms) && !self.is_approved() && self.next_action() != requested {
            return self.give_up(format!(
                "The settings, the hardware or the day's limit rule out {}.",
                requested.in_words()
            ));
        }
        self.status.held_by_breaker |= pool.is_resuming;
        let budget = self.view.policy.max_unavailable.of(pool.nodes);
        if let Some((condition, _)) = &pool.widespread {
            self.status.held_by_breaker = true;
            self.say(format!("Most of the pool has {condition}, so no node is taken out."));
        } else if pool.out >= budget {
            self.say(format!("The pool may have only {budget} of its nodes out at once."));
        } else if self.status.held_by_breaker && pool.last_cordon_ms > Some(now_ms - RESUME_MS) {
            self.say(
                "After a fault that most of the pool had, its nodes are taken out one by one.",
            );
        } else {
            self.status.cordoned_at = Some(Time(now_ms));
            self.enter(Phase::Cordoned, "The node is cordoned.".into());
        }
    }

    pub(super) fn take_proposal(&mut self, action: Action, gpu: &Option<Gpu>) {
        self.log(format!("The backend proposes {}.", action.in_words()));
        self.status.gpu = gpu.clone().or(self.status.gpu.take());
        if self.is_faulty() && action <= self.next_action() {
            return;
        }
        // Any pod in the cluster can forge what the backend saw.
        self.status.is_unconfirmed |= !self.agrees_with(action);
        self.status.least_action = self.status.least_action.max(action);
        if !self.is_faulty() && self.status.phase == Phase::Pending {
            self.status.faulty_boot_id = Some(self.node.boot_id.clone());
            self.status.action = Some(self.next_action());
            self.ask(UNCONFIRMED);
        }
    }

    /// Heat or a loose cable is no reason for a reboot.
    fn agrees_with(&self, action: Action) -> bool {
        let mut rules =
            self.node.faults(self.view.now_ms).filter_map(|(name, _)| self.view.policy.rule(name));
        rules.any(|rule| rule.action.kills_jobs() || !action.kills_jobs())
    }

    fn next_action(&self) -> Action {
        ladder::next_action(self.view.policy, self.node, &self.status, self.view.now_ms)
    }

    fn is_approved(&self) -> bool {
        [self.status.approved_attempt, self.remediation.spec.approved_attempt]
            .contains(&self.status.attempt)
    }

    fn ask(&mut self, why: &str) {
        let (action, attempt) =
            (self.status.action.unwrap_or_default().in_words(), self.status.attempt);
        self.enter(
            Phase::AwaitingApproval,
            format!("{why}, so attempt {attempt}, {action}, needs approval."),
        );
    }

    /// Returns whether the fault is there, and the planned action still the right one. If not, it has dealt with that.
    fn is_plan_current(&mut self) -> bool {
        // A node that cools down because its jobs were evicted is no better for it.
        if (self.status.phase, self.status.action) == (Phase::Draining, Some(Action::Cool))
            && !self.is_faulty()
        {
            return true;
        }
        if !self.is_faulty() {
            match self.unclear() {
                _ if self.status.cordoned_at.is_none() => {
                    self.give_up("The node has rebooted since.".into())
                }
                None => self.hold("The fault has ended by itself."),
                Some(name) if self.is_overdue() => {
                    self.give_up(format!("{name} has stayed unknown."))
                }
                Some(name) => self.say(format!("{name} is unknown, so nothing is done.")),
            }
            return false;
        }
        let action = self.next_action();
        if self.status.action.is_none_or(|planned| planned == action) {
            return true;
        }
        if self.status.cordoned_at.is_some() {
            self.try_again(format!("The node now needs {}.", action.in_words()));
        } else {
            self.next_attempt();
            self.status.action = Some(action);
            self.ask("The plan has changed");
        }
        false
    }

    pub(super) fn cordoned(&mut self) {
        let policy = self.view.policy;
        let may_be_proposed =
            policy.takes_proposals && self.status.last_command == 0 && self.status.attempt == 1;
        if may_be_proposed && self.age_ms() < PROPOSAL_MS || !self.is_plan_current() {
            return;
        }
        let action = self.next_action();
        self.status.action = Some(action);
        match action {
            Action::Person => {
                self.give_up("No repair that the controller may try would fix it.".into())
            }
            _ if self.status.is_unconfirmed && !self.is_approved() => self.ask(UNCONFIRMED),
            Action::Provider if !ladder::rules(policy, &self.status).any(|rule| rule.drain) => {
                self.act()
            }
            _ if policy.drain == DrainPolicy::AskApproval && !self.is_approved() => {
                self.ask("The drain policy asks first")
            }
            _ => self.enter(
                Phase::Draining,
                format!("The node is being drained for {}.", action.in_words()),
            ),
        }
    }

    pub(super) fn awaiting_approval(&mut self) {
        // A fault does not wait behind a proposal.
        if self.status.cordoned_at.is_none() && self.node.has_fault(self.view.now_ms) {
            if !self.agrees_with(self.status.least_action) {
                self.status.least_action = Action::default();
            }
            (self.status.is_unconfirmed, self.status.faulty_boot_id) = (false, None);
            self.next_attempt();
            return self.enter(
                Phase::Pending,
                "A condition now shows a fault, which takes the place of the proposal.".into(),
            );
        }
        if !self.is_plan_current() {
            return;
        }
        if self.is_approved() {
            let phase =
                if self.status.cordoned_at.is_some() { Phase::Cordoned } else { Phase::Pending };
            self.enter(phase, format!("Attempt {} is approved.", self.status.attempt));
        } else if self.is_overdue() {
            self.give_up("Nobody approved it in time.".into());
        }
    }

    pub(super) fn draining(&mut self) {
        if !self.is_plan_current() {
            return;
        }
        let (is_dead, evicts) = (
            ladder::is_dead(self.node, self.view.now_ms),
            self.view.policy.drain != DrainPolicy::Never,
        );
        // A dead node's evicted pods stay until its kubelet is back.
        let left: Vec<_> =
            self.workloads().filter(|pod| !(is_dead && pod.is_terminating)).collect();
        let has_ownerless =
            left.iter().any(|pod| pod.kind == PodKind::Ownerless && !pod.is_terminating);
        if left.is_empty() && !self.view.is_own_node && (self.node.is_ready || is_dead) {
            self.act();
        } else if let Some(Outcome::Refused(why)) = self.view.outcome {
            self.give_up(format!("A pod cannot be evicted: {why}."));
        } else if self.is_overdue() {
            self.give_up(format!("The drain has not ended in time. {}", self.status.message));
        } else if self.view.is_own_node {
            self.say(
                "The controller runs on this node, and waits for a replica elsewhere to take over.",
            );
            self.effects.push(Effect::StepDown);
        } else if evicts && has_ownerless && !self.is_approved() {
            self.ask("Nothing would start one of its pods again");
        } else {
            match self.view.outcome {
                _ if left.is_empty() => self.say("The node is not ready, and may be rebooting."),
                Some(Outcome::Failed(why)) => {
                    self.say(format!("Pods left: {}. An eviction was refused: {why}.", left.len()))
                }
                _ => self.say(format!("Pods left: {}.", left.len())),
            }
            let due = left.into_iter().filter(|pod| evicts && !pod.is_terminating);
            self.effects.extend(due.cloned().map(Effect::Evict));
        }
    }

    /// The attempt counts from here, whether or not the controller lives to carry it out.
    fn act(&mut self) {
        let (action, now) = (self.status.action.unwrap_or_default(), Time(self.view.now_ms));
        self.status.history.push(Attempt { action, at: now });
        (self.status.acted_at, self.status.boot_id) = (Some(now), self.node.boot_id.clone());
        match action {
            Action::Cool => self.enter(Phase::Cooling, "The node is empty, and cools down.".into()),
            Action::Provider => {
                self.enter(Phase::WithProvider, "The node is with the provider.".into())
            }
            _ => self.enter(
                Phase::Repairing,
                format!("The node is empty, and gets {}.", action.in_words()),
            ),
        }
    }
}
