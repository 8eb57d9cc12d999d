//! Triage with its incidents in memory: for saved logs, simulations and tests.

use std::collections::HashMap;

use model::wire::FaultSignals;
use model::{AlertState, Severity, TriageSettings};

use crate::correlate::Triage;
use crate::incidents::{
    Assessment, Change, Incident, IncidentRecord, InvalidTransition, OFFENCE_WINDOW_MS,
    OperatorAction,
};
use crate::policy::TriagePolicy;

#[derive(Debug, Default)]
pub struct InMemoryTriage {
    pub(crate) triage: Triage,
    /// An incident's id is its place here, from 1.
    records: Vec<IncidentRecord>,
    by_case: HashMap<String, usize>,
    /// The page number that on-call last got for each incident that still fires.
    paged: HashMap<usize, u32>,
    pages: Vec<Incident>,
}

impl InMemoryTriage {
    pub fn new(settings: TriageSettings) -> Self {
        Self::with_policy(TriagePolicy { settings, ..TriagePolicy::default() })
    }

    pub fn with_policy(policy: TriagePolicy) -> Self {
        Self { triage: Triage::new(policy), ..Self::default() }
    }

    pub fn observe(&mut self, signals: &FaultSignals) {
        self.triage.observe(signals);
    }

    pub fn evaluate(&mut self, now_ms: i64) {
        for change in self.triage.evaluate(now_ms) {
            let at = match change {
                Change::Assess(assessment) => self.assess(*assessment, now_ms),
                Change::Withdraw { case, into } => {
                    let Some(&at) = self.by_case.get(&case) else { continue };
                    let into = self.id_of(into);
                    self.records[at].withdraw(into, now_ms);
                    at
                }
            };
            self.next_alert(at);
        }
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

    /// Does what a person would. An unknown id changes nothing.
    pub fn apply(
        &mut self,
        id: i64,
        step: OperatorAction,
        now_ms: i64,
    ) -> Result<(), InvalidTransition> {
        let Some(at) = self.records.iter().position(|record| record.incident.id == id) else {
            return Ok(());
        };
        let record = &mut self.records[at];
        record.apply(step, "operator", now_ms)?;
        self.triage.close(&record.case, record.closed_through_ms, record.overruled_ms);
        self.next_alert(at);
        Ok(())
    }

    fn id_of(&self, case: Option<String>) -> Option<i64> {
        Some(*self.by_case.get(&case?)? as i64 + 1)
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
        let parent = self.id_of(assessment.parent.clone());
        let at = *self.by_case.entry(assessment.case.clone()).or_insert(self.records.len());
        match self.records.get_mut(at) {
            Some(record) => record.assess(assessment, offences, now_ms),
            None => self.records.push(IncidentRecord::open(
                at as i64 + 1,
                None,
                assessment,
                offences,
                now_ms,
            )),
        }
        self.records[at].group_under(parent, false, now_ms);
        at
    }

    fn next_alert(&mut self, at: usize) {
        let record = &mut self.records[at];
        record.timeline.clear();
        let Some(alert) = record.next_alert(None) else { return };
        let is_critical = record.incident.verdict.severity == Severity::Critical;
        if alert.state == AlertState::Resolved {
            self.paged.remove(&at);
        } else if is_critical && self.paged.insert(at, alert.page) != Some(alert.page) {
            self.pages.push(record.incident.clone());
        }
    }
}
