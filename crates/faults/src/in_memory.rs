//! Triage with its incidents in memory: for saved logs, simulations and tests.

use std::collections::HashMap;

use model::wire::FaultSignals;
use model::{Alert, AlertState, Cluster, ClusterId, CustomerId, Severity, TriageSettings};

use crate::correlate::{ManualResolution, Triage};
use crate::incidents::{
    Assessment, Change, Incident, IncidentRecord, InvalidTransition, OFFENCE_WINDOW_MS,
    OperatorAction,
};
use crate::policy::TriagePolicy;

#[derive(Debug, Default)]
pub struct InMemoryTriage {
    pub(crate) triage: Triage,
    /// An incident's id is its place here, from `id_offset` + 1.
    records: Vec<IncidentRecord>,
    by_case: HashMap<String, usize>,
    /// The page number that on-call last got for each incident that still fires.
    paged: HashMap<usize, u32>,
    pages: Vec<Incident>,
    owner: Option<(CustomerId, ClusterId)>,
    id_offset: i64,
    /// What the outbox would hold, for one with an owner.
    alerts: Vec<Alert>,
}

impl InMemoryTriage {
    pub fn new(settings: TriageSettings) -> Self {
        Self::with_policy(TriagePolicy { settings, ..TriagePolicy::default() })
    }

    pub fn with_policy(policy: TriagePolicy) -> Self {
        Self { triage: Triage::new(policy), ..Self::default() }
    }

    /// Its incidents' ids differ from those of other clusters.
    pub fn of_cluster(cluster: &Cluster) -> Self {
        Self {
            owner: Some((cluster.customer.id.clone(), cluster.id().clone())),
            id_offset: i64::from(cluster.key) * 1_000_000,
            ..Self::with_policy(TriagePolicy::of(cluster))
        }
    }

    pub fn take_alerts(&mut self) -> Vec<Alert> {
        std::mem::take(&mut self.alerts)
    }

    pub fn observe(&mut self, signals: &FaultSignals) {
        self.triage.observe(signals);
    }

    pub fn evaluate(&mut self, now_ms: i64) {
        let changes = self.triage.evaluate(now_ms);
        self.store(changes, now_ms);
        while self.triage.is_judging() {
            let changes = self.triage.evaluate_changed(now_ms);
            self.store(changes, now_ms);
        }
    }

    fn store(&mut self, changes: Vec<Change>, now_ms: i64) {
        let has_changes = !changes.is_empty();
        for change in changes {
            let at = match (self.by_case.get(change.case()).copied(), change) {
                (_, Change::Assess(assessment)) => self.assess(*assessment, now_ms),
                (None, _) => continue,
                (Some(at), Change::Withdraw { into, .. }) => {
                    let into = self.id_of(into);
                    self.records[at].withdraw(into, now_ms);
                    at
                }
                (Some(at), Change::Resolve { proof, .. }) => {
                    self.records[at].prove(proof, now_ms);
                    at
                }
            };
            self.next_alert(at);
        }
        if has_changes {
            self.release_members(now_ms);
        }
    }

    fn release_members(&mut self, now_ms: i64) {
        for at in 0..self.records.len() {
            let record = &self.records[at];
            let parent = record.incident.parent.and_then(|id| self.place_of(id));
            if !record.is_resolved() && parent.is_some_and(|at| self.records[at].is_resolved()) {
                self.records[at].leave_parent(now_ms);
                self.next_alert(at);
            }
        }
    }

    fn place_of(&self, id: i64) -> Option<usize> {
        usize::try_from(id - self.id_offset - 1).ok().filter(|at| *at < self.records.len())
    }

    /// Resolved ones too, oldest first.
    pub fn incidents(&self) -> Vec<&Incident> {
        self.records
            .iter()
            .filter(|record| !record.withdrawn)
            .map(|record| &record.incident)
            .collect()
    }

    /// The incident as it stood each time that on-call would have been paged.
    pub fn pages(&self) -> &[Incident] {
        &self.pages
    }

    /// Does what a person would, also to a parent's members. An unknown id changes nothing.
    pub fn apply(
        &mut self,
        id: i64,
        step: OperatorAction,
        now_ms: i64,
    ) -> Result<(), InvalidTransition> {
        let Some(own) = self.place_of(id) else { return Ok(()) };
        let is_member = |record: &IncidentRecord| {
            step.reaches_members() && record.incident.parent == Some(id) && !record.is_resolved()
        };
        let members: Vec<_> =
            (0..self.records.len()).filter(|at| is_member(&self.records[*at])).collect();
        for at in members.into_iter().chain([own]) {
            let record = &mut self.records[at];
            record.apply(step.clone(), "operator", now_ms)?;
            let (through_ms, at_ms) = (record.closed_through_ms, record.overruled_ms);
            self.triage.close(&[ManualResolution { case: record.case.clone(), through_ms, at_ms }]);
            self.next_alert(at);
        }
        self.release_members(now_ms);
        Ok(())
    }

    pub fn remove(&mut self, node: &str, gpu: Option<&str>, at_ms: i64) {
        self.triage.remove(node, gpu, at_ms);
    }

    fn record_of(&self, case: Option<String>) -> Option<&IncidentRecord> {
        Some(&self.records[*self.by_case.get(&case?)?])
    }

    fn id_of(&self, case: Option<String>) -> Option<i64> {
        Some(self.record_of(case)?.incident.id)
    }

    fn assess(&mut self, assessment: Assessment, now_ms: i64) -> usize {
        let verdict = &assessment.verdict;
        let window = verdict.first_seen_at.0 - OFFENCE_WINDOW_MS..verdict.first_seen_at.0;
        let is_earlier = |record: &&IncidentRecord| {
            let other = &record.incident.verdict;
            let counts = !record.withdrawn
                && record.incident.parent.is_none()
                && record.case != assessment.case;
            counts
                && other.is_offence()
                && other.gpu == verdict.gpu
                && window.contains(&other.first_seen_at.0)
        };
        let offences = self.records.iter().filter(is_earlier).count() as u32;
        let parent = self.record_of(assessment.parent.clone());
        let parent = parent.map(|parent| (parent.incident.id, parent.is_resolved()));
        let at = *self.by_case.entry(assessment.case.clone()).or_insert(self.records.len());
        match self.records.get_mut(at) {
            Some(record) => record.assess(assessment, offences, now_ms),
            None => self.records.push(IncidentRecord::open(
                self.id_offset + at as i64 + 1,
                self.owner.clone(),
                assessment,
                offences,
                now_ms,
            )),
        }
        self.records[at].follow_parent(parent, now_ms);
        at
    }

    fn next_alert(&mut self, at: usize) {
        let record = &mut self.records[at];
        record.timeline.clear();
        let Some(alert) = record.next_alert(None) else { return };
        self.alerts.extend(self.owner.as_ref().map(|_| alert.clone()));
        let is_critical = record.incident.verdict.severity == Severity::Critical;
        if alert.state == AlertState::Resolved {
            self.paged.remove(&at);
        } else if is_critical && self.paged.insert(at, alert.page) != Some(alert.page) {
            self.pages.push(record.incident.clone());
        }
    }
}
