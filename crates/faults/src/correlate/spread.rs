//! One fault on many nodes at once has one cause: a roll-out, a switch, a job or a wrong check.

use std::collections::{BTreeMap, BTreeSet};

use model::time::{HOUR_MS, MINUTE_MS, Time};

use super::verdicts::title;
use crate::catalog::Cause;
use crate::incidents::{Assessment, Evidence, EvidenceSource, Proof, Verdict};
use crate::state::case::Case;
use crate::state::node::Node;
use crate::verdict::{Action, Blame, Kind};

const MANY_NODES: usize = 5;
/// With fewer, "most" says little.
const FEWEST_OF_MOST: usize = 3;
/// Faults that start this far apart are not "at once".
const STEP_MS: i64 = 5 * MINUTE_MS;
const LONGEST_WAVE_MS: i64 = HOUR_MS;
const NODES_IN_EVIDENCE: usize = 24;

type Nodes = BTreeMap<String, Node>;

/// Groups the cases of this cause. Returns the nodes whose cases it changed.
pub fn gather(nodes: &mut Nodes, cause: &Cause) -> Vec<String> {
    let is_condition = cause.rule.kind == Kind::Condition;
    let name = cause.code.as_ref().map(ToString::to_string).unwrap_or_default();
    let checked = nodes.values().filter(|node| is_condition && node.has_condition(&name)).count();
    let mut alike: Vec<(&String, &mut Case)> = (nodes.iter_mut())
        .flat_map(|(name, node)| node.cases.iter_mut().map(move |case| (name, case)))
        .filter(|(_, case)| case.summary.cause == *cause)
        .collect();
    alike.sort_by_key(|(_, case)| case.summary.first_ms);
    let mut changed = Vec::new();
    for chain in alike.chunk_by_mut(|a, b| b.1.summary.first_ms - a.1.summary.first_ms <= STEP_MS) {
        let start_ms = chain[0].1.summary.first_ms;
        let wave_of = |case: &Case| (case.summary.first_ms - start_ms) / LONGEST_WAVE_MS;
        for wave in chain.chunk_by_mut(|a, b| wave_of(a.1) == wave_of(b.1)) {
            let hit = wave.iter().map(|(name, _)| *name).collect::<BTreeSet<_>>().len();
            let is_most = is_condition && hit >= FEWEST_OF_MOST && hit * 2 > checked;
            if hit < MANY_NODES && !is_most {
                continue;
            }
            let known = wave.iter().find_map(|(_, case)| case.spread.clone());
            let key = known.unwrap_or_else(|| format!("spread/{}", wave[0].1.key));
            for (name, case) in wave {
                if case.spread.is_none() || is_most && !case.merged {
                    case.spread.get_or_insert_with(|| key.clone());
                    case.merged = is_most;
                    case.force_emit();
                    changed.push((*name).clone());
                }
            }
        }
    }
    changed
}

/// `None` once it has no members.
pub fn assess(nodes: &Nodes, key: &str) -> Option<Assessment> {
    let members: Vec<(&String, &Case)> = (nodes.iter())
        .flat_map(|(name, node)| node.cases.iter().map(move |case| (name, case)))
        .filter(|(_, case)| case.spread.as_deref() == Some(key))
        .collect();
    let summaries = || members.iter().map(|(_, case)| &case.summary);
    let worst = summaries().max_by_key(|summary| summary.severity)?;
    let names: BTreeSet<_> = members.iter().map(|(name, _)| (*name).clone()).collect();
    let (first_ms, last_ms) =
        (summaries().map(|g| g.first_ms).min()?, summaries().map(|g| g.last_ms).max()?);
    let summary = format!("{} on {} nodes at once", title(&worst.cause), names.len());
    let mut verdict = Verdict::of(&worst.cause, summary, first_ms, last_ms);
    (verdict.severity, verdict.blame, verdict.action) = (worst.severity, worst.blame, worst.action);
    if members.iter().any(|(_, case)| case.merged) {
        (verdict.blame, verdict.action) = (Blame::Configuration, Action::Inspect);
        verdict.reasons.push("Most nodes have it, and hardware does not fail all at once.".into());
        verdict.next_step =
            "Look at the check itself and at what was last changed, before you drain any node."
                .into();
    } else {
        verdict.reasons.push("The same fault on so many nodes points to one cause.".into());
        verdict.next_step = SHARED_CAUSE.into();
    }
    let proofs: Option<Vec<_>> =
        members.iter().map(|(_, case)| Some(case.proof.as_ref()?.at_ms)).collect();
    let over_ms = proofs.and_then(|times| times.into_iter().max());
    let current = || members.iter().filter(|(_, case)| over_ms.is_some() || case.is_open());
    verdict.blocks.gpus = current().map(|(_, case)| case.summary.gpus).sum();
    verdict.nodes = current().map(|(name, _)| (*name).clone()).collect();
    verdict.nodes.dedup();
    verdict.evidence =
        members.iter().take(NODES_IN_EVIDENCE).map(|(name, case)| evidence(name, case)).collect();
    Some(Assessment {
        fresh_ms: summaries().map(|summary| summary.fresh_ms).max()?,
        proof: over_ms.map(|at_ms| Proof::new(at_ms, "It is over on every node.")),
        ..Assessment::new(key.to_owned(), verdict)
    })
}

pub const SHARED_CAUSE: &str = "Look for what they share before you act on each: a driver roll-out, a switch, power or one job.";

fn evidence(node: &str, case: &Case) -> Evidence {
    let cause = &case.summary.cause;
    let source = match cause.rule.kind {
        Kind::Condition => EvidenceSource::Condition,
        Kind::Event => EvidenceSource::Event,
        Kind::Ecc
        | Kind::Thermal
        | Kind::Pcie
        | Kind::Nvlink
        | Kind::GpuMissing
        | Kind::Infiniband => EvidenceSource::Metric,
        _ => EvidenceSource::Kernel,
    };
    Evidence {
        at: Time(case.summary.first_ms),
        last_at: Time(case.summary.last_ms),
        source,
        rule: cause.rule.id.clone(),
        count: 1,
        text: format!("{} on {node}", title(cause)),
    }
}
