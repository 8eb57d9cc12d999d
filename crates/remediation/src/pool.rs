//! What one node's remediation must know of the others in its pool.

use std::collections::BTreeMap;

use crate::{Node, Phase, Remediation};

const LEAST_WIDESPREAD: usize = 3;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PoolSummary {
    pub nodes: usize,
    /// These count against the budget.
    pub out: usize,
    /// Those that wait for their turn.
    pub waiting: usize,
    /// Those that are still in service, and wait for approval of a proposal.
    pub proposed: usize,
    /// Some that the circuit breaker has held back still wait.
    pub is_resuming: bool,
    pub healthy: usize,
    pub desired_healthy: Option<usize>,
    /// A condition that most nodes have, and how many. It trips the circuit breaker: the check is likelier at fault.
    pub widespread: Option<(String, usize)>,
    pub last_cordon_ms: Option<i64>,
}

impl PoolSummary {
    pub fn of<'a>(
        members: impl Iterator<Item = (&'a Node, Option<&'a Remediation>)>,
        desired_healthy: Option<usize>,
        now_ms: i64,
    ) -> Self {
        let (mut pool, mut faults) =
            (Self { desired_healthy, ..Self::default() }, BTreeMap::<_, usize>::new());
        for (node, remediation) in members {
            let status = remediation
                .and_then(|it| it.status.as_ref())
                .filter(|status| status.node_uid == node.uid);
            let is_open = remediation
                .is_some_and(|it| it.status.as_ref().is_none_or(|status| !status.phase.is_over()));
            let is_returning =
                status.is_some_and(|it| it.phase == Phase::Restored) && node.marks.owns_cordon;
            let cordoned_at = status.and_then(|status| status.cordoned_at);
            pool.nodes += 1;
            pool.out += usize::from(status.is_some_and(|status| status.is_out()) || is_returning);
            let is_proposed = cordoned_at.is_none()
                && status.is_some_and(|it| it.phase == Phase::AwaitingApproval);
            pool.proposed += usize::from(is_proposed);
            pool.waiting += usize::from(is_open && cordoned_at.is_none() && !is_proposed);
            pool.is_resuming |=
                status.is_some_and(|it| it.phase == Phase::Pending && it.held_by_breaker);
            let is_in_service = !node.marks.is_cordoned && !is_open || is_returning;
            pool.healthy += usize::from(is_in_service && node.is_ready && !node.has_fault(now_ms));
            pool.last_cordon_ms = pool.last_cordon_ms.max(cordoned_at.map(|at| at.0));
            node.faults(now_ms).for_each(|(name, _)| *faults.entry(name).or_default() += 1);
        }
        let mut shared = faults
            .into_iter()
            .filter(|(_, count)| *count >= LEAST_WIDESPREAD && 2 * count > pool.nodes);
        pool.widespread = shared.next().map(|(name, count)| (name.clone(), count));
        pool
    }
}
