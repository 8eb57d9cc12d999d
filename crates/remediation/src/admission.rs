//! Whether a remediation begins, and whether the backend's commands count.

use model::time::{DAY_MS, Time};

use crate::machine::{Decision, Effect, View};
use crate::sync::{Answer, Command, CommandKind};
use crate::{Node, Phase, Remediation, Status};

/// Of one pool. More would only be a backlog.
const MAX_WAITING: usize = 20;

/// Why the command does not count. `open` is the node's remediation, unless that is over.
pub fn refusal(
    view: &View,
    command: &Command,
    open: Option<(&Remediation, &Status)>,
) -> Option<&'static str> {
    let (policy, is_proposal) = (view.policy, matches!(command.kind, CommandKind::Propose { .. }));
    let target = |uid: &str| {
        open.filter(|(remediation, _)| remediation.uid == uid).map(|(_, status)| status)
    };
    let Some(node) = view.node else { return Some("the cluster has no such node") };
    let refusal = match &command.kind {
        _ if !policy.remediates => "the cluster only detects faults",
        _ if is_proposal && !policy.takes_proposals => {
            "the cluster takes no proposals from the backend"
        }
        _ if !is_proposal && !policy.takes_approvals => {
            "the cluster takes no approvals from the backend"
        }
        _ if command.expires_at.0 <= view.now_ms => "it has expired",
        _ if node.marks.is_held => "the node has the hold annotation",
        CommandKind::Propose { .. } if view.pool.is_none() => "the node is in no pool",
        CommandKind::Propose { action, .. } if !policy.actions.contains(action) => {
            "the cluster does not allow that action"
        }
        CommandKind::Propose { boot_id: Some(boot_id), .. } if *boot_id != node.boot_id => {
            "the node has rebooted since"
        }
        CommandKind::Propose { .. } => match open {
            Some((_, status)) if status.phase > Phase::Draining => "a repair is under way",
            None if view.pool.is_some_and(|pool| pool.proposed >= MAX_WAITING) => {
                "too many repairs are waiting"
            }
            _ => return None,
        },
        CommandKind::Approve { uid, attempt, .. } | CommandKind::Reject { uid, attempt } => {
            let waiting = target(uid)
                .filter(|it| (it.phase, it.attempt) == (Phase::AwaitingApproval, *attempt));
            match (waiting, &command.kind) {
                (None, _) => "that attempt is not waiting for approval",
                (Some(status), CommandKind::Approve { action, .. })
                    if status.action != Some(*action) =>
                {
                    "another action is waiting for approval"
                }
                (Some(status), _) if status.is_paused => "the customer has paused the repair",
                _ => return None,
            }
        }
        CommandKind::Pause { uid } | CommandKind::Resume { uid } => match target(uid) {
            None => "the repair is over",
            Some(_) => return None,
        },
    };
    Some(refusal)
}

pub fn answer(command: &Command, refusal: Option<&str>) -> Decision {
    let answer = Answer { command: command.id, refusal: refusal.map(str::to_owned) };
    Decision { answer: Some(answer), ..Decision::default() }
}

/// For a node with no remediation, or with one that is over and has left no marks.
pub fn when_idle(view: &View, last: Option<&Status>) -> Decision {
    let has_cause = match (view.command, view.node, view.pool) {
        (Some(command), ..) if last.is_some_and(|last| command.id <= last.last_command) => {
            return answer(command, None);
        }
        (Some(command), ..) => match refusal(view, command, None) {
            None => true,
            refusal => return answer(command, refusal),
        },
        (None, Some(node), Some(pool)) => {
            view.policy.remediates
                && !node.marks.is_held
                && node.has_fault(view.now_ms)
                && pool.waiting < MAX_WAITING
        }
        _ => false,
    };
    // It is kept for a day, so that people and the backend can see how it ended.
    let is_old = |last: &Status| last.since.is_none_or(|since| view.now_ms - since.0 > DAY_MS);
    match last {
        Some(last) if has_cause || is_old(last) => Effect::Delete.into(),
        None if has_cause => Effect::Create.into(),
        _ => Decision::default(),
    }
}

/// The status of one that was just made. `Pending` cancels it if it finds no fault.
pub fn first_status(view: &View, node: &Node, remediation: &Remediation) -> Status {
    let requested = remediation.spec.action;
    let recent = node.marks.history.iter().filter(|attempt| view.now_ms - attempt.at.0 < DAY_MS);
    let mut status = Status {
        since: Some(Time(view.now_ms)),
        node_uid: node.uid.clone(),
        faulty_boot_id: requested.map(|_| node.boot_id.clone()),
        least_action: requested.unwrap_or_default(),
        gpus: node.gpu_capacity,
        attempt: 1,
        history: recent.copied().collect(),
        ..Status::default()
    };
    if let Some(action) = requested {
        status.log(view.now_ms, format!("The customer asked for {}.", action.in_words()));
    }
    status
}
