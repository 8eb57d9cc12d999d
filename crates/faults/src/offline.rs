//! Triage with its incidents in memory: for saved logs, simulations and tests.

use std::collections::HashMap;

use model::wire::Signals;
use model::{AlertState, Severity, TriageSettings};

use crate::incidents::{Assessment, Change, Incident, OFFENCE_WINDOW_MS, Record, Refused, Step};
use crate::judge::{Policy, Triage};

#[derive(Debug, Default)]
pub struct Offline {
    pub(crate) triage: Triage,
    /// An incident's id is its place here, from 1.
    records: Vec<Record>,
    by_case: HashMap<String, usize>,
    /// The page number that on-call last got for each incident that still fires.
    paged: HashMap<usize, u32>,
    pages: Vec<Incident>,
}

impl Offline {
    pub fn new(settings: TriageSettings) -> Self {
        Self::with_policy(Policy { settings, ..Policy::default() })
    }

    pub fn with_policy(policy: Policy) -> Self {
        Self { triage: Triage::new(policy), ..Self::default() }
    }

    pub fn observe(&mut self, signals: &Signals) {
        self.triage.observe(signals);
    }

    pub fn judge(&mut self, now_ms: i64) {
        for change in self.triage.judge(now_ms) {
            let at = match change {
                Change::Assess(assessment) => self.assess(*assessment, now_ms),
                Change::Withdraw { case, into } => {
                    let Some(&at) = self.by_case.get(&case) else { continue };
                    let into = self.id_of(into);
                    self.records[at].withdraw(into, now_ms);
                    at
                }
            };
            self.announce(at);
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
    pub fn take(&mut self, id: i64, step: Step, now_ms: i64) -> Result<(), Refused> {
        let Some(at) = self.records.iter().position(|record| record.incident.id == id) else {
            return Ok(());
        };
        let record = &mut self.records[at];
        record.take(step, "operator", now_ms)?;
        self.triage.close(&record.case, record.closed_through_ms, record.overruled_ms);
        self.announce(at);
        Ok(())
    }

    fn id_of(&self, case: Option<String>) -> Option<i64> {
        Some(*self.by_case.get(&case?)? as i64 + 1)
    }

    fn assess(&mut self, assessment: Assessment, now_ms: i64) -> usize {
        let verdict = &assessment.verdict;
        let window = verdict.first_seen_at.0 - OFFENCE_WINDOW_MS..verdict.first_seen_at.0;
        let is_earlier = |record: &&Record| {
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
            None => {
                self.records.push(Record::open(at as i64 + 1, None, assessment, offences, now_ms))
            }
        }
        self.records[at].group_under(parent, false, now_ms);
        at
    }

    fn announce(&mut self, at: usize) {
        let record = &mut self.records[at];
        record.timeline.clear();
        let Some(alert) = record.announce(None) else { return };
        let is_critical = record.incident.verdict.severity == Severity::Critical;
        if alert.state == AlertState::Resolved {
            self.paged.remove(&at);
        } else if is_critical && self.paged.insert(at, alert.page) != Some(alert.page) {
            self.pages.push(record.incident.clone());
        }
    }
}
