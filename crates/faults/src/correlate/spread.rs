//! One fault on many nodes at once has one cause: a roll-out, a switch, a job or a wrong check.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use model::Labels;
use model::time::{HOUR_MS, MINUTE_MS, Time};

use super::cases::HELD;
use super::verdicts::title;
use crate::catalog::{Area, Cause};
use crate::incidents::{Assessment, Evidence, EvidenceSource, Proof, Verdict};
use crate::state::case::Case;
use crate::state::node::Node;
use crate::state::topology::{RACK, SWITCH};
use crate::verdict::{Action, Blame, Kind};

const MANY_NODES: usize = 5;
/// With fewer, "most" says little.
const FEWEST_OF_MOST: usize = 3;
/// So many in one rack or on one switch are enough.
const NEIGHBOURS: usize = 3;
/// Or so many, if their fault is in the network and they are on one switch.
const SWITCH_NEIGHBOURS: usize = 2;
/// Faults that start this far apart are not "at once".
const STEP_MS: i64 = 5 * MINUTE_MS;
const LONGEST_WAVE_MS: i64 = HOUR_MS;
const PLACES_NAMED: usize = 3;
const NODES_IN_EVIDENCE: usize = 24;

type Nodes = BTreeMap<String, Node>;
/// A node's name and labels, and one of its cases.
type Candidate<'a> = (&'a String, &'a Labels, &'a mut Case);

/// Groups the cases of this cause. Returns the nodes whose cases it changed.
pub fn gather(nodes: &mut Nodes, cause: &Cause) -> Vec<String> {
    let is_condition = cause.rule.kind == Kind::Condition;
    let name = cause.code.as_ref().map(ToString::to_string).unwrap_or_default();
    let checked = nodes.values().filter(|node| is_condition && node.has_condition(&name)).count();
    let mut alike: Vec<Candidate> = (nodes.iter_mut())
        .flat_map(|(name, Node { labels, cases, .. })| {
            let labels = &*labels;
            cases.iter_mut().map(move |case| (name, labels, case))
        })
        .filter(|(.., case)| case.summary.cause == *cause)
        .collect();
    alike.sort_by_key(|(.., case)| case.summary.first_ms);
    let mut changed = Vec::new();
    for chain in alike.chunk_by_mut(|a, b| b.2.summary.first_ms - a.2.summary.first_ms <= STEP_MS) {
        let start_ms = chain[0].2.summary.first_ms;
        let wave_of = |case: &Case| (case.summary.first_ms - start_ms) / LONGEST_WAVE_MS;
        for wave in chain.chunk_by_mut(|a, b| wave_of(a.2) == wave_of(b.2)) {
            let hit = count_nodes(wave);
            let is_most = is_condition && hit >= FEWEST_OF_MOST && hit * 2 > checked;
            if hit >= MANY_NODES || is_most {
                join(wave, is_most, &mut changed);
                continue;
            }
            for (label, fewest) in shared_labels(cause) {
                wave.sort_by_key(|(_, labels, _)| labels.get(label));
                for together in wave.chunk_by_mut(|a, b| a.1.get(label) == b.1.get(label)) {
                    if together[0].1.get(label).is_some() && count_nodes(together) >= fewest {
                        join(together, false, &mut changed);
                    }
                }
            }
        }
    }
    changed
}

/// The labels that can explain a fault on several nodes, the likelier first, and how many nodes it takes.
fn shared_labels(cause: &Cause) -> [(&'static str, usize); 2] {
    match cause.rule.area {
        Area::Network => [(SWITCH, SWITCH_NEIGHBOURS), (RACK, NEIGHBOURS)],
        _ => [(RACK, NEIGHBOURS), (SWITCH, NEIGHBOURS)],
    }
}

fn count_nodes(cases: &[Candidate]) -> usize {
    cases.iter().map(|(name, ..)| *name).collect::<BTreeSet<_>>().len()
}

fn join(cases: &mut [Candidate], is_most: bool, changed: &mut Vec<String>) {
    let known = cases.iter().find_map(|(.., case)| case.spread.clone());
    let key = known.unwrap_or_else(|| format!("spread/{}", cases[0].2.key));
    for (name, _, case) in cases {
        if case.spread.is_none() || is_most && !case.merged {
            case.spread.get_or_insert_with(|| key.clone());
            case.merged = is_most;
            case.force_emit();
            changed.push((*name).clone());
        }
    }
}

/// The few racks or switches that most of the nodes share: their label, their names, and how many nodes they have.
fn shared_place(cause: &Cause, nodes: &[&Labels]) -> Option<(&'static str, String, usize)> {
    let places = shared_labels(cause).into_iter().filter_map(|(label, fewest)| {
        let mut counts = BTreeMap::<_, usize>::new();
        for value in nodes.iter().filter_map(|labels| labels.get(label)) {
            *counts.entry(value).or_default() += 1;
        }
        counts.retain(|_, count| *count >= fewest);
        let total: usize = counts.values().sum();
        (counts.len() <= PLACES_NAMED && total * 2 > nodes.len()).then_some((label, counts, total))
    });
    let (label, counts, total) =
        places.min_by_key(|(_, counts, total)| (Reverse(*total), counts.len()))?;
    Some((label, Vec::from_iter(counts.into_keys()).join(" and "), total))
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
    let labels: Vec<_> = names.iter().map(|name| &nodes[name].labels).collect();
    let place = shared_place(&worst.cause, &labels);
    let mut summary = format!("{} on {} nodes at once", title(&worst.cause), names.len());
    if let Some((label, value, count)) = place.clone() {
        let how_many = if count == names.len() { "all".to_owned() } else { count.to_string() };
        summary += &format!(", {how_many} of them on {label} {value}");
    }
    let mut verdict = Verdict::of(&worst.cause, summary, first_ms, last_ms);
    (verdict.severity, verdict.blame, verdict.action) = (worst.severity, worst.blame, worst.action);
    if members.iter().any(|(_, case)| case.merged) {
        (verdict.blame, verdict.action) = (Blame::Configuration, Action::Inspect);
        verdict.reasons.push(crate::incidents::MOST_NODES.into());
        verdict.next_step =
            "Look at the check itself and at what was last changed, before you drain any node."
                .into();
    } else {
        verdict.reasons.push("The same fault on so many nodes points to one cause.".into());
        verdict.next_step = place.map_or(SHARED_CAUSE.into(), |(label, value, _)| {
            format!("Check {label} {value} before you act on each node.")
        });
    }
    verdict.labels =
        labels[0].filter(|name| labels.iter().all(|other| other.get(name) == labels[0].get(name)));
    let proofs: Option<Vec<_>> =
        members.iter().map(|(_, case)| Some(case.proof.as_ref()?.at_ms)).collect();
    let over_ms = proofs.and_then(|times| times.into_iter().max());
    let current = || members.iter().filter(|(_, case)| over_ms.is_some() || case.is_open());
    verdict.blocks.gpus = current().map(|(_, case)| case.summary.gpus).sum();
    verdict.nodes = current().map(|(name, _)| (*name).clone()).collect();
    verdict.nodes.dedup();
    verdict.evidence =
        members.iter().take(NODES_IN_EVIDENCE).map(|(name, case)| evidence(name, case)).collect();
    let is_held = over_ms.is_none() && current().all(|(_, case)| case.summary.is_held);
    verdict.reasons.extend(is_held.then(|| HELD.to_owned()));
    let mut node_episodes = BTreeMap::<_, Vec<_>>::new();
    for (name, case) in members.iter().filter(|(_, case)| case.merged) {
        node_episodes.entry((*name).clone()).or_default().extend(&case.summary.episodes);
    }
    Some(Assessment {
        members: verdict.nodes.iter().map(|name| nodes[name].labels.with("node", name)).collect(),
        is_held,
        node_episodes,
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
        | Kind::DcgmHealth
        | Kind::Silent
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
