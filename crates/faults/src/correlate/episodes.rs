//! When a group's fault was there, by its findings.

use super::verdicts::NodeContext;
use crate::findings::Finding;
use crate::incidents::{Episode, Verdict};
use crate::state::node::Node;

/// `holding` are the findings that hold it open. The weeks of a warning are no part of the fault that it grew into.
pub fn of_fault(
    verdict: &Verdict,
    root: &Finding,
    holding: &[&Finding],
    group: &[&Finding],
    node: &Node,
) -> Vec<Episode> {
    let is_as_grave = |finding: &&&Finding| finding.severity >= Some(verdict.severity);
    // One that has passed, such as the first of two bursts of a line, holds nothing open and is an episode all the same.
    let end_of = |finding: &Finding| {
        let holds = holding.iter().any(|other| std::ptr::eq(*other, finding));
        let proofs = [finding, root].map(|it| it.proof.as_ref().map(|proof| proof.at_ms));
        if holds { proofs[0] } else { proofs.into_iter().flatten().min() }
    };
    let mut grave = Vec::from_iter(
        group.iter().filter(is_as_grave).map(|finding| (finding.shown_ms(node), *finding)),
    );
    if grave.is_empty() {
        // It took them all together to make it so grave.
        let began_ms = holding.iter().map(|finding| finding.first_ms).fold(root.first_ms, i64::max);
        grave.extend(holding.iter().chain([&root]).map(|finding| (began_ms, *finding)));
    }
    // The incident knows when a person resolved one.
    let known = grave.into_iter().filter(|(_, finding)| !finding.closed);
    Episode::joined(
        known
            .map(|(began_ms, finding)| {
                Episode::of_fault(began_ms, end_of(finding), &verdict.blocks)
            })
            .collect(),
    )
}

/// The node's times out of service that began during one of `faults`, or that one of them began in.
pub fn of_cordons(faults: &[Episode], context: &NodeContext) -> Vec<Episode> {
    let cordons = context.repairs.iter().filter_map(|repair| {
        let whole = Episode::of_cordon(repair.since_ms, repair.ended_ms);
        let first = faults.iter().find(|fault| fault.overlaps(&whole))?;
        Some(Episode { began_at: whole.began_at.max(first.began_at), ..whole })
    });
    cordons.collect()
}
