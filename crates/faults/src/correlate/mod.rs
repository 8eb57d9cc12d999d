//! One cluster's triage: signals in, changes to incidents out.

mod cases;
mod grouping;
mod saving;
mod spread;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};

use model::wire::FaultSignals;
pub use saving::SavedNode;
pub(crate) use spread::SHARED_CAUSE;
pub(crate) use verdicts::title;

use crate::catalog::Cause;
use crate::incidents::Change;
use crate::policy::TriagePolicy;
use crate::state::ClusterHistory;
use crate::state::case::Case;
use crate::state::node::Node;

#[derive(Debug, Default)]
pub struct Triage {
    pub(crate) state: ClusterHistory,
    policy: TriagePolicy,
    /// Nodes whose cases or inventory have changed since they were last saved.
    changed: BTreeSet<String>,
}

impl Triage {
    pub fn new(policy: TriagePolicy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub fn set_policy(&mut self, policy: TriagePolicy) {
        if self.policy != policy {
            self.policy = policy;
            self.state.nodes.values_mut().for_each(|node| node.dirty = true);
        }
    }

    /// Signals may come late, out of order or twice.
    pub fn observe(&mut self, signals: &FaultSignals) {
        self.state.observe(signals);
    }

    /// A person resolved the case at `at_ms`, knowing of what had happened up to `through_ms`. `None` takes it back.
    pub fn close(&mut self, key: &str, through_ms: Option<i64>, at_ms: Option<i64>) {
        let closure = (through_ms, through_ms.and(at_ms));
        for node in self.state.nodes.values_mut() {
            for case in &mut node.cases {
                let is_it = case.key == key || case.merged && case.spread.as_deref() == Some(key);
                if is_it && (case.closed_through_ms, case.closed_at_ms) != closure {
                    (case.closed_through_ms, case.closed_at_ms) = closure;
                    case.force_emit();
                    node.dirty = true;
                }
            }
        }
    }

    /// Judges the nodes that have news.
    pub fn evaluate_changed(&mut self, now_ms: i64) -> Vec<Change> {
        let dirty = self.state.nodes.iter().filter(|(_, node)| node.dirty);
        let names: Vec<_> = dirty.map(|(name, _)| name.clone()).collect();
        let mut parents = BTreeSet::new();
        let mut changes = self.evaluate_nodes(&names, &mut parents, now_ms);

        let mut causes: Vec<Cause> = Vec::new();
        for (_, change) in &changes {
            let Change::Assess(assessment) = change else { continue };
            let cause = (assessment.verdict.rule.clone(), assessment.verdict.code.clone()).into();
            if assessment.parent.is_none() && !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        let regrouped: BTreeSet<_> =
            causes.iter().flat_map(|cause| spread::gather(&mut self.state.nodes, cause)).collect();
        let again = self.evaluate_nodes(&Vec::from_iter(regrouped), &mut parents, now_ms);
        let superseded: BTreeSet<_> = again.iter().map(|(case, _)| case.clone()).collect();
        changes.retain(|(case, _)| !superseded.contains(case));

        let parents =
            parents.into_iter().map(|key| match spread::assess(&self.state.nodes, &key) {
                Some(assessment) => assessment.into(),
                None => Change::Withdraw { case: key, into: None },
            });
        let mut changes: Vec<_> =
            changes.into_iter().chain(again).map(|(_, change)| change).collect();
        // What is withdrawn must not count against a GPU in the assessments.
        changes.sort_by_key(|change| matches!(change, Change::Assess(_)));
        parents.chain(changes).collect()
    }

    /// Also judges what only the passing of time, or the lack of a sample, can change.
    pub fn evaluate(&mut self, now_ms: i64) -> Vec<Change> {
        let silent_ms =
            i64::from(self.policy.settings.silent_after_seconds) * model::time::SECOND_MS;
        let is_recent = |seen_ms: Option<i64>| seen_ms > Some(now_ms - silent_ms / 2);
        for (name, node) in &mut self.state.nodes {
            // A backlog that has just caught up must not read `unknown` until the next checkpoint.
            if node.unsaved
                && node
                    .seen_ms()
                    .zip(&node.saved_seen_ms)
                    .any(|(now, saved)| is_recent(now) && !is_recent(*saved))
            {
                self.changed.insert(name.clone());
            }
            node.dirty |= node.cases.iter().any(Case::is_waiting)
                || node.has_new_absence()
                || node.has_pending_absence;
        }
        self.evaluate_changed(now_ms)
    }

    /// Each change with its case. `parents` gains the spreads whose members changed.
    fn evaluate_nodes(
        &mut self,
        names: &[String],
        parents: &mut BTreeSet<String>,
        now_ms: i64,
    ) -> Vec<(String, Change)> {
        let mut all = Vec::new();
        for name in names {
            let Some(node) = self.state.nodes.get_mut(name) else { continue };
            let spreads =
                node.cases.iter().filter_map(|case| Some((case.key.clone(), case.spread.clone()?)));
            let spreads: BTreeMap<_, _> = spreads.collect();
            let open_members = |node: &Node| -> Vec<_> {
                node.cases
                    .iter()
                    .filter(|case| case.is_open())
                    .filter_map(|case| case.spread.clone())
                    .collect()
            };
            let were_open = open_members(node);
            node.compact();
            let changes = cases::evaluate_node(name, node, &self.policy, now_ms);
            node.dirty = false;
            // A member that a person resolved has no change of its own.
            if open_members(node) != were_open {
                parents.extend(were_open);
                self.changed.insert(name.clone());
            }
            if node.note_inventory(&self.policy.settings) || !changes.is_empty() {
                self.changed.insert(name.clone());
            }
            for mut change in changes {
                let key = match &change {
                    Change::Assess(assessment) => assessment.case.clone(),
                    Change::Withdraw { case, .. } => case.clone(),
                };
                parents.extend(spreads.get(&key).cloned());
                let case = node.cases.iter().find(|case| case.key == key);
                match (&mut change, case) {
                    (_, Some(case)) if case.merged => {
                        change = Change::Withdraw { case: key.clone(), into: case.spread.clone() };
                    }
                    (Change::Assess(assessment), Some(case)) => {
                        assessment.parent.clone_from(&case.spread)
                    }
                    _ => {}
                }
                all.push((key, change));
            }
        }
        all
    }
}
