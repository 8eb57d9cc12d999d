//! From the start of a repair to the node's return.

use model::time::{DAY_MS, MINUTE_MS, Time};

use super::{Effect, Machine, Outcome};
use crate::validation::FAILED;
use crate::{Action, Phase, PodEnd, PodKind, ladder};

const WEBHOOK_MS: i64 = 30 * MINUTE_MS;
const MAX_VALIDATIONS_NOT_RUN: u32 = 3;

impl Machine<'_> {
    fn has_rebooted(&self) -> bool {
        self.node.boot_id != self.status.boot_id
    }

    pub(super) fn repairing(&mut self) {
        let (action, pod) = (self.status.action.unwrap_or_default(), self.own_pod());
        let has_begun = pod.is_some() || self.status.is_sent;
        let is_dead = ladder::is_dead(self.node, self.view.now_ms);
        match (
            pod.and_then(|pod| pod.end.as_ref()).filter(|_| action == Action::ResetGpu),
            self.view.outcome,
        ) {
            _ if self.has_rebooted() && self.node.is_ready => self.hold("The node has rebooted."),
            (Some(PodEnd { exit_code: Some(0), .. }), _) => {
                self.status.gpus_reset_at = self.status.acted_at;
                self.hold("The GPUs were reset.");
            }
            (Some(PodEnd { message, .. }), _) => self.climb(format!("The reset failed: {message}")),
            (_, Some(Outcome::Refused(why))) => {
                self.climb(format!("It could not get {}: {why}.", action.in_words()))
            }
            _ if self.is_overdue() => {
                self.climb(format!("It has not come back from {} in time.", action.in_words()))
            }
            _ if self.has_rebooted() => self.say("The node has rebooted, and is not ready yet."),
            _ if has_begun => self.effects.extend(self.status.is_sent.then_some(Effect::PowerOn)),
            // What follows is the last look before the node's jobs would die.
            _ if !self.is_faulty() && self.unclear().is_none() => {
                self.hold("The fault has ended by itself.")
            }
            _ if !self.is_faulty() => {
                self.say("The fault is no longer certain, so nothing is done.")
            }
            _ if self.workloads().any(|pod| !(is_dead && pod.is_terminating)) => {
                self.status.history.pop();
                self.status.acted_at = None;
                self.enter(Phase::Draining, "A new pod started on the cordoned node.".into());
            }
            _ if self.is_paused_by_backend() => {}
            _ if self.view.is_own_node => self.effects.push(Effect::StepDown),
            _ if self.node.is_upgrading_driver => self.say("The driver is being upgraded."),
            _ if action == Action::PowerCycle => {
                // Stored first, so that it is never sent twice.
                self.status.is_sent = true;
                self.effects.push(Effect::PowerCycle);
            }
            _ if action == Action::ResetGpu
                && self.view.pods.iter().any(|pod| pod.kind == PodKind::DriverClient) =>
            {
                self.say("The GPU Operator's pods still hold the driver.");
            }
            _ if !self.node.is_ready => self.say("The node is not ready, and may be rebooting."),
            _ if self.status.pod.is_none() => {
                self.enter(Phase::Repairing, "The repair goes on.".into())
            }
            _ => self.effects.push(Effect::RunPod),
        }
    }

    /// With the provider, or escalated to a person.
    pub(super) fn with_people(&mut self) {
        if self.node.marks.is_repaired {
            return self.hold("It was marked as repaired.");
        }
        if self.has_rebooted() && self.node.is_ready && self.unclear().is_none() {
            return self.hold("The node has rebooted, and its conditions are clear.");
        }
        if self.status.phase == Phase::Escalated {
            return;
        }
        let is_unsent = self.view.policy.has_webhook && !self.status.is_sent;
        match self.view.outcome {
            _ if self.is_overdue() => {
                self.give_up("The provider has not repaired it in time.".into())
            }
            _ if !is_unsent => {}
            Some(Outcome::Accepted) => {
                self.status.is_sent = true;
                self.log("The provider has received the request.".into());
                self.say("The node is with the provider.");
            }
            Some(Outcome::Failed(why) | Outcome::Refused(why)) if self.age_ms() >= WEBHOOK_MS => {
                self.give_up(format!("The provider's webhook keeps failing: {why}."))
            }
            outcome => {
                if let Some(Outcome::Failed(why) | Outcome::Refused(why)) = outcome {
                    self.say(format!("The provider has not been told yet: {why}."));
                }
                self.effects.push(Effect::TellProvider);
            }
        }
    }

    pub(super) fn hold_ms(&self) -> i64 {
        let rules = ladder::rules(self.view.policy, &self.status);
        let after_reboot =
            rules.filter(|_| self.has_rebooted()).map(|rule| rule.hold_after_reboot_ms);
        after_reboot.fold(self.view.policy.hold_ms, i64::max)
    }

    pub(super) fn hold(&mut self, why: &str) {
        self.status.faulty_boot_id = None;
        self.enter(Phase::Holding, why.to_owned());
    }

    pub(super) fn holding(&mut self) {
        let (now, node, unclear) = (Time(self.view.now_ms), self.node, self.unclear());
        let fault = node.faults(now.0).next().map(|(name, _)| name);
        let status = &mut self.status;
        status.clear_since =
            (unclear.is_none() && node.is_ready).then(|| status.clear_since.unwrap_or(now));
        status.faulty_since = fault.map(|_| status.faulty_since.unwrap_or(now));
        let has_lasted = |since: Option<Time>, ms| since.is_some_and(|since| now.0 - since.0 >= ms);
        // Checks take a look or two to catch up with a repair.
        let has_failed =
            has_lasted(self.status.faulty_since, self.view.policy.hold_ms.max(2 * MINUTE_MS));
        if let Some(name) = fault.filter(|_| has_failed || self.is_overdue()) {
            return self.climb(format!("{name} is still True."));
        }
        let (gpus, is_occupied) = (
            self.status.gpus_to_validate(self.node),
            self.view.pods.iter().any(|pod| pod.holds_gpus && pod.end.is_none()),
        );
        let obstacle = match unclear {
            _ if !node.is_ready => "The node is not ready.".to_owned(),
            Some(name) => format!("{name} has not been reported as False since the repair."),
            None if !has_lasted(self.status.clear_since, self.hold_ms()) => {
                "Its conditions must stay clear for a while.".into()
            }
            None if node.allocatable_gpus < gpus => {
                format!("{} of its {gpus} GPUs are allocatable.", node.allocatable_gpus)
            }
            // Jobs that were never evicted may run for long.
            None if is_occupied && self.age_ms() < DAY_MS => {
                self.status.deadline = self.status.since.map(|since| Time(since.0 + DAY_MS));
                return self.say("Pods still hold its GPUs.");
            }
            None if is_occupied => "Pods still hold its GPUs.".into(),
            None => return self.enter(Phase::Validating, "The node is being validated.".into()),
        };
        match self.is_overdue() {
            true => self.give_up(format!("It cannot be validated. {obstacle}")),
            false => self.say(obstacle),
        }
    }

    pub(super) fn validating(&mut self) {
        if let Some((name, _)) = self.node.faults(self.view.now_ms).next() {
            return self.climb(format!("Validation failed: {name} turned True."));
        }
        let pod = self.own_pod();
        let why_not = match (pod.and_then(|pod| pod.end.as_ref()), self.view.outcome) {
            (Some(PodEnd { exit_code: Some(0), message }), _) => {
                self.status.validated_at = self.status.since;
                return self.enter(
                    Phase::Standby,
                    format!("Validation passed. {message}").trim_end().to_owned(),
                );
            }
            (Some(PodEnd { exit_code: Some(FAILED), message }), _) => {
                return self.climb(format!("Validation failed: {message}"));
            }
            (Some(PodEnd { message, .. }), _) | (_, Some(Outcome::Refused(message))) => {
                message.as_str()
            }
            _ if self.is_overdue() => "it has not ended in time",
            _ => return self.effects.extend(pod.is_none().then_some(Effect::RunPod)),
        };
        self.status.validations_not_run += 1;
        let why = format!("Validation could not run: {why_not}");
        match self.status.validations_not_run < MAX_VALIDATIONS_NOT_RUN {
            true => self.hold(&why),
            false => self.give_up(why),
        }
    }

    pub(super) fn standby(&mut self) {
        if let Some((name, _)) = self.node.faults(self.view.now_ms).next() {
            self.status.least_action = Action::default();
            return self.try_again(format!("{name} turned True after its validation."));
        }
        let enough = self
            .view
            .pool
            .and_then(|pool| pool.desired_healthy.filter(|desired| pool.healthy >= *desired));
        match enough {
            Some(desired) => {
                self.say(format!("The pool has the {desired} healthy nodes that it needs."))
            }
            None if !self.node.is_ready || self.unclear().is_some() => {
                self.hold("Its health is no longer certain.")
            }
            None if self.node.marks.owns_cordon => {
                self.enter(Phase::Restored, "The node is back in service.".into())
            }
            None => self.enter(
                Phase::Restored,
                "The node is healthy, and keeps the cordon that it had before.".into(),
            ),
        }
    }
}
