//! Which repair comes next.

use model::time::{DAY_MS, MINUTE_MS};

use crate::{Action, Mode, Node, Policy, Rule, Status};

/// Before this, a node that is not ready may only be rebooting.
const DEAD_MS: i64 = 10 * MINUTE_MS;
/// Of resets, and of spells of cooling, for each node and day.
const MAX_A_DAY: usize = 2;

pub fn is_dead(node: &Node, now_ms: i64) -> bool {
    !node.is_ready && now_ms - node.ready_changed_ms >= DEAD_MS
}

pub fn rules<'a>(policy: &'a Policy, status: &'a Status) -> impl Iterator<Item = Rule> {
    status.faults.iter().filter_map(|name| policy.rule(name))
}

/// The gentlest that may mend all that is wrong now, is allowed, and has not been tried too often.
pub fn next_action(policy: &Policy, node: &Node, status: &Status, now_ms: i64) -> Action {
    let start = |rule: Rule| match rule.action {
        Action::Person if policy.mode == Mode::Provider && !rule.is_configuration => {
            Action::Provider
        }
        action => action,
    };
    let present = node.faults(now_ms).filter_map(|(name, _)| policy.rule(name));
    let least = present.map(start).fold(status.least_action, Action::max);
    let tries = |actions: &[Action]| {
        status
            .history
            .iter()
            .filter(|it| actions.contains(&it.action) && now_ms - it.at.0 < DAY_MS)
            .count()
    };
    let may_reboot = tries(&[Action::Reboot, Action::PowerCycle]) < policy.max_reboots;
    let is_possible = |action: &Action| match action {
        _ if !policy.actions.contains(action) => false,
        _ if action.kills_jobs() && policy.mode == Mode::Provider => false,
        Action::Cool => tries(&[Action::Cool]) < MAX_A_DAY,
        // Nothing else on the ladder makes a node cooler.
        _ if least == Action::Cool => false,
        Action::ResetGpu => {
            node.supports_reset && !is_dead(node, now_ms) && tries(&[Action::ResetGpu]) < MAX_A_DAY
        }
        Action::Reboot => may_reboot && !is_dead(node, now_ms),
        Action::PowerCycle => may_reboot && policy.has_redfish,
        Action::Provider => policy.mode == Mode::Provider || policy.has_webhook,
        Action::Person => true,
    };
    Action::ALL
        .into_iter()
        .filter(|action| *action >= least)
        .find(is_possible)
        .unwrap_or(Action::Person)
}

/// Where the ladder goes on once `failed` has not helped.
pub fn after(failed: Action, policy: &Policy, node: &Node, now_ms: i64) -> Action {
    let is_heat = |name: &str| policy.rule(name).is_some_and(|rule| rule.action == Action::Cool);
    match failed {
        Action::Cool if node.faults(now_ms).any(|(name, _)| is_heat(name)) => Action::Person,
        _ => Action::ALL.into_iter().find(|next| *next > failed).unwrap_or(Action::Person),
    }
}
