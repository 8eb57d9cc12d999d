//! One cluster's triage: signals in, changes to incidents out.

mod cases;
mod episodes;
mod grouping;
mod parents;
mod saving;
mod sources;
mod spread;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use model::time::{MINUTE_MS, SECOND_MS};
use model::wire::FaultSignals;
use parents::Parents;
pub use saving::SavedNode;
use sources::SourceWarnings;
pub(crate) use spread::SHARED_CAUSE;
pub(crate) use verdicts::title;

use crate::catalog::Cause;
use crate::findings::silence;
use crate::incidents::{Assessment, Change};
use crate::policy::TriagePolicy;
use crate::state::ClusterHistory;
use crate::state::case::Case;
use crate::state::node::{Node, ReportedRepair};
use crate::watch;

/// Of one node.
const MAX_REPAIRS: usize = 32;
/// One call judges no more nodes than this, and stops once this many must be saved. In a storm, other clusters' pages
/// then wait for a slice of it and not for all.
const MAX_JUDGED: usize = 1_000;
const MAX_SAVED: usize = 100;
/// How often a node is judged for which nothing has come: when it may have fallen silent, and when it has an incident.
const SILENCE_INTERVAL_MS: i64 = 10 * SECOND_MS;
const WAITING_INTERVAL_MS: i64 = MINUTE_MS;

#[derive(Debug, Default)]
pub struct Triage {
    pub(crate) state: ClusterHistory,
    policy: TriagePolicy,
    parents: Parents,
    sources: SourceWarnings,
    /// Nodes whose cases or inventory have changed since they were last saved.
    changed: BTreeSet<String>,
    /// Nodes to save that no page waits for.
    to_save: BTreeSet<String>,
    /// Where the last call stopped, if it left nodes unjudged.
    resume_at: Option<String>,
}

/// A person resolved a case at `at_ms`, knowing of what had happened up to `through_ms`. `None` takes it back.
#[derive(Debug, Clone)]
pub struct ManualResolution {
    pub case: String,
    pub through_ms: Option<i64>,
    pub at_ms: Option<i64>,
}

impl Triage {
    pub fn new(policy: TriagePolicy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn set_policy(&mut self, policy: TriagePolicy) {
        if self.policy == policy {
            return;
        }
        let is_relabelled = self.policy.labels != policy.labels;
        self.policy = policy;
        for node in self.state.nodes.values_mut() {
            node.dirty = true;
            let open = node.cases.iter_mut().filter(|case| is_relabelled && case.is_open());
            open.for_each(Case::force_emit);
        }
    }

    /// Signals may come late, out of order or twice.
    pub fn observe(&mut self, signals: &FaultSignals) {
        self.state.observe(signals, &self.policy.settings);
    }

    pub fn close(&mut self, resolutions: &[ManualResolution]) {
        let by_case: HashMap<_, _> = resolutions.iter().map(|one| (&one.case, one)).collect();
        for node in self.state.nodes.values_mut() {
            for case in &mut node.cases {
                let stand_in = case.spread.as_ref().filter(|_| case.merged);
                let Some(one) = by_case.get(stand_in.unwrap_or(&case.key)) else { continue };
                let closure = (one.through_ms, one.through_ms.and(one.at_ms));
                if (case.closed_through_ms, case.closed_at_ms) != closure {
                    (case.closed_through_ms, case.closed_at_ms) = closure;
                    case.force_emit();
                    node.dirty = true;
                }
            }
        }
    }

    /// An operator said at `at_ms` that the node, or one GPU of it, is gone for good.
    pub fn remove(&mut self, node: &str, gpu: Option<&str>, at_ms: i64) {
        let Some(node) = self.state.nodes.get_mut(node) else { return };
        let removed_ms = match gpu {
            Some(uuid) => node.gpus.get_mut(uuid).map(|gpu| &mut gpu.removed_ms),
            None => Some(&mut node.removed_ms),
        };
        if let Some(removed_ms) = removed_ms.filter(|known| **known < Some(at_ms)) {
            (*removed_ms, node.dirty) = (Some(at_ms), true);
        }
    }

    /// Returns whether the node is known.
    pub fn report_repair(&mut self, node: &str, id: i64, repair: ReportedRepair) -> bool {
        let Some(node) = self.state.nodes.get_mut(node) else { return false };
        node.dirty |= node.repairs.insert(id, repair) != Some(repair);
        if node.repairs.len() > MAX_REPAIRS {
            node.repairs.pop_first();
        }
        true
    }

    /// Whether there are nodes still to be judged or saved, so that the next call should come at once.
    pub fn has_backlog(&self) -> bool {
        self.is_judging() || self.is_saving()
    }

    pub(crate) fn is_judging(&self) -> bool {
        self.resume_at.is_some()
    }

    /// Judges the nodes that have news, or some of them: see [`Triage::has_backlog`].
    pub fn evaluate_changed(&mut self, now_ms: i64) -> Vec<Change> {
        let from = self.resume_at.take().unwrap_or_default();
        let nodes = &self.state.nodes;
        let in_turn = || nodes.range(from.clone()..).chain(nodes.range(..from.clone()));
        let dirty = in_turn().filter(|(_, node)| node.dirty);
        let due = in_turn().filter(|(_, node)| node.is_due && !node.dirty);
        let names: Vec<_> =
            dirty.chain(due).take(MAX_JUDGED + 1).map(|(name, _)| name.clone()).collect();
        let (mut changes, saved_before) = (Vec::new(), self.changed.len());
        let mut judged = BTreeSet::new();
        for name in names {
            if judged.len() == MAX_JUDGED || self.changed.len() - saved_before >= MAX_SAVED {
                self.resume_at = Some(name);
                break;
            }
            changes.extend(self.evaluate_node(&name, now_ms));
            judged.insert(name);
        }

        let mut causes: Vec<Cause> = Vec::new();
        for change in &changes {
            let Change::Assess(assessment) = change else { continue };
            let cause = (assessment.verdict.rule.clone(), assessment.verdict.code.clone()).into();
            if assessment.parent.is_none() && !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        let regrouped: BTreeSet<_> =
            causes.iter().flat_map(|cause| spread::gather(&mut self.state.nodes, cause)).collect();
        let mut again = Vec::new();
        for (at, name) in regrouped.into_iter().enumerate() {
            if at < MAX_SAVED || judged.contains(&name) {
                again.extend(self.evaluate_node(&name, now_ms));
            } else if let Some(node) = self.state.nodes.get_mut(&name) {
                node.dirty = true;
                self.resume_at.get_or_insert(name);
            }
        }
        let superseded: BTreeSet<_> = again.iter().map(Change::case).collect();
        changes.retain(|change| !superseded.contains(change.case()));
        changes.append(&mut again);
        // What is withdrawn must not count against a GPU in the assessments.
        changes.sort_by_key(|change| matches!(change, Change::Assess(_)));
        let mut all = self.parents.assess(&self.state.nodes, now_ms);
        all.append(&mut changes);
        for (id, (node, arrived_ms)) in std::mem::take(&mut self.state.tests) {
            let test = watch::test_fault(&node, arrived_ms);
            all.extend(test.map(|test| Assessment { case: watch::test_case(id), ..test }.into()));
        }
        all
    }

    /// Also judges what only the passing of time, or the lack of a sample, can change.
    pub fn evaluate(&mut self, now_ms: i64) -> Vec<Change> {
        let is_recent = |seen_ms: Option<i64>| seen_ms > Some(now_ms - self.policy.silent_ms() / 2);
        for (name, node) in &mut self.state.nodes {
            // A backlog that has just caught up must not read `unknown` until the next checkpoint.
            if node.unsaved
                && node
                    .seen_ms()
                    .zip(&node.saved_seen_ms)
                    .any(|(now, saved)| is_recent(now) && !is_recent(*saved))
            {
                self.to_save.insert(name.clone());
            }
            let idle_ms = now_ms - node.judged_ms;
            let may_change = |case: &Case| {
                let is_owed = case.emitted.1 == 0 || case.summary.is_held;
                case.is_waiting()
                    && (is_owed || node.has_new_signals || idle_ms >= WAITING_INTERVAL_MS)
            };
            node.is_due |= node.cases.iter().any(may_change)
                || node.has_new_absence()
                || node.has_pending_absence
                || !node.pending_silences.is_empty()
                || idle_ms >= SILENCE_INTERVAL_MS
                    && silence::is_suspected(node, &self.state.reports);
        }
        let mut changes = self.sources.evaluate(&self.state, &self.policy, now_ms);
        changes.extend(self.evaluate_changed(now_ms));
        changes
    }

    fn evaluate_node(&mut self, name: &str, now_ms: i64) -> Vec<Change> {
        let Some(node) = self.state.nodes.get_mut(name) else { return Vec::new() };
        let spreads =
            node.cases.iter().filter_map(|case| Some((case.key.clone(), case.spread.clone()?)));
        let spreads: BTreeMap<_, _> = spreads.collect();
        let open_members = |node: &Node| -> Vec<_> {
            let open = node.cases.iter().filter(|case| case.is_open());
            open.filter_map(|case| case.spread.clone()).collect()
        };
        let were_open = open_members(node);
        node.compact();
        let mut changes =
            cases::evaluate_node(name, node, &self.policy, &self.state.reports, now_ms);
        (node.dirty, node.is_due, node.has_new_signals, node.judged_ms) =
            (false, false, false, now_ms);
        // A member that a person resolved has no change of its own.
        if open_members(node) != were_open {
            self.parents.outdate(were_open);
            self.changed.insert(name.to_owned());
        }
        if node.note_inventory(&self.policy.settings) || !changes.is_empty() {
            self.changed.insert(name.to_owned());
        }
        for change in &mut changes {
            let key = change.case().to_owned();
            self.parents.outdate(spreads.get(&key).cloned());
            match (&mut *change, node.cases.iter().find(|case| case.key == key)) {
                (_, Some(case)) if case.merged => {
                    *change = Change::Withdraw { case: key, into: case.spread.clone() };
                }
                (Change::Assess(assessment), Some(case)) => {
                    assessment.parent.clone_from(&case.spread)
                }
                _ => {}
            }
        }
        changes
    }
}
