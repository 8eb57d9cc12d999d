//! An incident's life: when it pages, resolves and reopens.

use model::time::{DAY_MS, MINUTE_MS, Time};
use model::{ClusterId, CustomerId, Labels, Severity};
use serde::{Deserialize, Serialize};

use super::{
    Assessment, Correction, Episode, Incident, IncidentState, Proof, RepairState, TimelineEntry,
    TimelineEvent, Verdict,
};
use crate::state::topology::{RACK, SWITCH};
use crate::verdict::{Action, Blame};

/// How long a fault counts against its GPU.
pub const OFFENCE_WINDOW_MS: i64 = 30 * DAY_MS;
/// One fault takes this long to show all its signs, so a worse action within it is not news.
const SETTLING_MS: i64 = 15 * MINUTE_MS;
/// One event reaches all its nodes within this time. Another rack or switch after that is news.
const SPREADING_MS: i64 = MINUTE_MS / 2;

/// An incident, with what only triage needs to know of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IncidentRecord {
    pub incident: Incident,
    pub case: String,
    /// Lists leave it out: it was part of another incident, or no fault.
    pub withdrawn: bool,
    /// Its parent is a fleet incident, which customers do not see and which mutes nothing.
    pub in_fleet: bool,
    /// A person resolved it, knowing of what had happened up to this time.
    pub closed_through_ms: Option<i64>,
    /// When a person last resolved or reopened it.
    pub overruled_ms: Option<i64>,
    pub(super) page: u32,
    pub(super) escalations: u32,
    /// A digest of the last alert, until that has resolved.
    #[serde(rename = "announced")]
    pub(super) alert_digest: Option<u64>,
    /// Of a parent, the labels of each node that still has the fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Labels>,
    /// Its page waits for the end of an import.
    #[serde(default)]
    pub is_held: bool,
    paged_ms: i64,
    fresh_ms: i64,
    proof_ms: Option<i64>,
    /// A person reopened it in spite of the proof of this time.
    #[serde(rename = "doubted_proof_ms")]
    rejected_proof_ms: Option<i64>,
    /// Not yet stored.
    #[serde(skip)]
    pub timeline: Vec<TimelineEntry>,
}

/// What a person does to an incident.
#[derive(Debug, Clone)]
pub enum OperatorAction {
    Acknowledge,
    Unacknowledge,
    Assign(Option<String>),
    Note(String),
    Resolve(Option<String>),
    Reopen,
}

impl OperatorAction {
    /// Whether doing it to a parent also does it to the incidents that it groups.
    pub fn reaches_members(&self) -> bool {
        matches!(self, Self::Acknowledge | Self::Unacknowledge | Self::Resolve(_))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("incident {0} {1}")]
pub struct InvalidTransition(i64, &'static str);

impl IncidentRecord {
    /// `offences` counts the GPU's earlier faults within [`OFFENCE_WINDOW_MS`].
    pub fn open(
        id: i64,
        owner: Option<(CustomerId, ClusterId)>,
        assessment: Assessment,
        offences: u32,
        now_ms: i64,
    ) -> Self {
        let (customer, cluster) = owner.unzip();
        let mut record = Self {
            incident: Incident {
                id,
                customer,
                cluster,
                verdict: with_offences(assessment.verdict, offences),
                state: IncidentState::Open,
                opened_at: Time(now_ms),
                acknowledged_at: None,
                acknowledged_by: None,
                assignee: None,
                resolved_at: None,
                resolution: None,
                suspended: false,
                reopened: 0,
                parent: None,
                episodes: Vec::new(),
                node_episodes: assessment.node_episodes,
                correction: None,
            },
            case: assessment.case,
            withdrawn: false,
            in_fleet: false,
            closed_through_ms: None,
            overruled_ms: None,
            page: 1,
            escalations: assessment.escalations,
            alert_digest: None,
            members: assessment.members,
            is_held: assessment.is_held,
            paged_ms: now_ms,
            fresh_ms: assessment.fresh_ms,
            proof_ms: None,
            rejected_proof_ms: None,
            timeline: Vec::new(),
        };
        record.log(now_ms, None, TimelineEvent::Opened, record.incident.verdict.summary.clone());
        record.note_episodes(assessment.episodes, now_ms);
        if let Some(proof) = assessment.proof {
            record.prove(proof, now_ms);
        }
        record
    }

    pub fn is_resolved(&self) -> bool {
        self.incident.state == IncidentState::Resolved
    }

    pub fn assess(&mut self, assessment: Assessment, offences: u32, now_ms: i64) {
        let closed = self.closed_through_ms.filter(|_| self.is_resolved());
        if closed.is_some_and(|through_ms| assessment.fresh_ms <= through_ms) {
            return;
        }
        let mut verdict = with_offences(assessment.verdict, offences);
        let old = &self.incident.verdict;
        // Triage forgets pods long before an incident ends.
        if verdict.blocks.pods.iter().all(|pod| old.blocks.pods.contains(pod)) {
            verdict.blocks.pods.clone_from(&old.blocks.pods);
        }
        let in_repair = verdict.repair.is_some_and(|repair| repair.state != RepairState::Restored);
        // Whoever acknowledged it took on what it was then.
        let is_taken = self.incident.state == IncidentState::Acknowledged;
        let needs_more =
            verdict.action > old.action && (is_taken || now_ms - self.paged_ms > SETTLING_MS);
        let has_left_its_place = [RACK, SWITCH]
            .into_iter()
            .any(|label| old.labels.get(label).is_some() && verdict.labels.get(label).is_none());
        let has_spread = verdict.nodes.iter().any(|node| old.nodes.binary_search(node).is_err())
            && (is_taken || has_left_its_place && now_ms - self.paged_ms > SPREADING_MS);
        let is_worse = verdict.severity > old.severity
            || assessment.escalations > self.escalations
            || verdict.severity == Severity::Critical && (needs_more && !in_repair || has_spread);
        let old = std::mem::replace(&mut self.incident.verdict, verdict);
        self.escalations = self.escalations.max(assessment.escalations);
        (self.fresh_ms, self.withdrawn) = (assessment.fresh_ms, false);
        (self.members, self.is_held) = (assessment.members, assessment.is_held);
        self.log_changes(&old, is_worse, now_ms);

        let was_proven = assessment.proof.is_some();
        let proof = assessment.proof.filter(|proof| Some(proof.at_ms) > self.rejected_proof_ms);
        self.incident.follow_node_episodes(assessment.node_episodes);
        if !assessment.episodes.is_empty() || proof.is_none() {
            self.note_episodes(assessment.episodes, now_ms);
        }
        if was_proven && proof.is_none() {
            self.incident.resume_episode();
        }
        match (proof, self.is_resolved()) {
            (Some(proof), false) => self.prove(proof, now_ms),
            (Some(proof), true) if closed.is_none() => self.set_proof(proof, now_ms),
            (Some(_), true) => self.incident.end_episodes(),
            (None, true) => self.reopen(None, "The fault is back.", now_ms),
            (None, false) if is_worse => self.page_again(now_ms),
            (None, false) => {}
        }
    }

    fn note_episodes(&mut self, episodes: Vec<Episode>, now_ms: i64) {
        if episodes.is_empty() {
            let is_news = self.incident.resolved_at.is_some_and(|at| self.fresh_ms > at.0);
            self.incident.note_fault(if is_news { self.fresh_ms } else { now_ms });
        } else {
            self.incident.follow_episodes(episodes);
        }
    }

    /// `None` withdraws the one that it has.
    pub fn correct(&mut self, correction: Option<Correction>, actor: &str, now_ms: i64) {
        let text = correction
            .as_ref()
            .map_or("The correction was withdrawn.".to_owned(), Correction::describe);
        self.incident.correction = correction.map(|correction| correction.of(&self.incident));
        self.log(now_ms, Some(actor), TimelineEvent::Corrected, text);
    }

    fn log_changes(&mut self, old: &Verdict, is_worse: bool, now_ms: i64) {
        let new = self.incident.verdict.clone();
        if is_worse
            || (&new.rule, new.action, new.severity) != (&old.rule, old.action, old.severity)
        {
            let event = if is_worse { TimelineEvent::Escalated } else { TimelineEvent::Changed };
            let text = format!("Now {}, {}. {}", new.severity, new.action, new.summary);
            self.log(now_ms, None, event, [vec![text], new.reasons].concat().join(" "));
        }
        let state = |repair: Option<super::Repair>| repair.map(|repair| repair.state);
        if let Some(now) = state(new.repair).filter(|now| Some(*now) != state(old.repair)) {
            let text = format!("The node is {}.", now.to_string().replace('_', " the "));
            self.log(now_ms, None, TimelineEvent::Repair, text);
        }
    }

    /// Makes it a member of `parent`, which is an id and whether that has resolved. Nobody looks under a resolved
    /// parent, so an unresolved incident then stands alone.
    pub fn follow_parent(&mut self, parent: Option<(i64, bool)>, now_ms: i64) {
        let parent = parent.filter(|(_, is_resolved)| !is_resolved || self.is_resolved());
        self.group_under(parent.map(|(id, _)| id), false, now_ms);
    }

    /// For one whose parent has resolved before it.
    pub fn leave_parent(&mut self, now_ms: i64) {
        let was_in_fleet = std::mem::take(&mut self.in_fleet);
        if let Some(parent) = self.incident.parent.take().filter(|_| !was_in_fleet) {
            let text = format!("It is no longer grouped, since incident {parent} has resolved.");
            self.log(now_ms, None, TimelineEvent::Grouped, text);
        }
    }

    /// Closes it for a cluster that has been retired.
    pub fn suspend(&mut self, now_ms: i64) {
        if !self.is_resolved() {
            let text = "The cluster was retired, with this fault not repaired.";
            let last_proof_ms = self.proof_ms;
            self.prove(Proof::new(now_ms, text), now_ms);
            (self.incident.suspended, self.proof_ms) = (!self.incident.verdict.test, last_proof_ms);
        }
    }

    pub fn resume(&mut self, now_ms: i64) {
        if self.incident.suspended {
            self.incident.resume_episode();
            self.reopen(None, "The cluster is in use again.", now_ms);
        }
    }

    pub fn group_under(&mut self, parent: Option<i64>, in_fleet: bool, now_ms: i64) {
        // Only the fleet's watch knows of fleet incidents.
        if parent == self.incident.parent || parent.is_none() && self.in_fleet {
            return;
        }
        (self.incident.parent, self.in_fleet) = (parent, in_fleet);
        if let Some(parent) = parent.filter(|_| !in_fleet) {
            self.log(now_ms, None, TimelineEvent::Grouped, format!("Part of incident {parent}."));
        }
    }

    pub fn withdraw(&mut self, into: Option<i64>, now_ms: i64) {
        self.incident.suspended = false;
        if std::mem::replace(&mut self.withdrawn, true) {
            return;
        }
        let text = into.map_or_else(
            || "Later data showed no fault.".to_owned(),
            |id| format!("Merged into incident {id}."),
        );
        self.prove(Proof::new(now_ms, text), now_ms);
    }

    pub fn prove(&mut self, proof: Proof, now_ms: i64) {
        if self.is_resolved() {
            return;
        }
        self.log(now_ms, None, TimelineEvent::Resolved, proof.text.clone());
        self.set_proof(proof, now_ms);
    }

    fn set_proof(&mut self, proof: Proof, now_ms: i64) {
        let incident = &mut self.incident;
        let at_ms = proof.at_ms.min(now_ms).max(incident.verdict.first_seen_at.0);
        (incident.state, incident.resolved_at) = (IncidentState::Resolved, Some(Time(at_ms)));
        (incident.resolution, incident.suspended) = (Some(proof.text), false);
        incident.end_episodes();
        self.members.clear();
        (self.proof_ms, self.closed_through_ms) = (Some(proof.at_ms), None);
    }

    fn reopen(&mut self, actor: Option<&str>, text: &str, now_ms: i64) {
        (self.incident.resolved_at, self.incident.resolution) = (None, None);
        self.incident.suspended = false;
        self.incident.reopened += 1;
        self.page_again(now_ms);
        self.log(now_ms, actor, TimelineEvent::Reopened, text.to_owned());
    }

    /// A new page needs a new acknowledgement.
    fn page_again(&mut self, now_ms: i64) {
        (self.incident.state, self.incident.acknowledged_by) = (IncidentState::Open, None);
        (self.page, self.paged_ms) = (self.page + 1, now_ms);
    }

    pub fn apply(
        &mut self,
        step: OperatorAction,
        actor: &str,
        now_ms: i64,
    ) -> Result<(), InvalidTransition> {
        let (id, state) = (self.incident.id, self.incident.state);
        let incident = &mut self.incident;
        let (event, text) = match (step, state) {
            (OperatorAction::Note(text), _) => (TimelineEvent::Note, text),
            (OperatorAction::Assign(assignee), _) => {
                let text = format!("Assigned to {}.", assignee.as_deref().unwrap_or("nobody"));
                incident.assignee = assignee;
                (TimelineEvent::Assigned, text)
            }
            (OperatorAction::Acknowledge, IncidentState::Open) => {
                incident.state = IncidentState::Acknowledged;
                incident.acknowledged_at.get_or_insert(Time(now_ms));
                incident.acknowledged_by = Some(actor.to_owned());
                (TimelineEvent::Acknowledged, "Acknowledged.".to_owned())
            }
            (OperatorAction::Unacknowledge, IncidentState::Acknowledged) => {
                self.page_again(now_ms);
                (TimelineEvent::Unacknowledged, "The acknowledgement was taken back.".to_owned())
            }
            (
                OperatorAction::Acknowledge | OperatorAction::Unacknowledge,
                IncidentState::Resolved,
            ) => {
                return Err(InvalidTransition(id, "has already resolved"));
            }
            (OperatorAction::Acknowledge | OperatorAction::Unacknowledge, _)
            | (OperatorAction::Resolve(_), IncidentState::Resolved) => return Ok(()),
            (OperatorAction::Resolve(note), _) => {
                let text = note.unwrap_or_else(|| "Resolved by an operator.".to_owned());
                (incident.state, incident.resolved_at) =
                    (IncidentState::Resolved, Some(Time(now_ms)));
                incident.resolution = Some(text.clone());
                incident.end_episodes();
                (self.closed_through_ms, self.overruled_ms) = (Some(self.fresh_ms), Some(now_ms));
                self.members.clear();
                (TimelineEvent::Resolved, text)
            }
            (OperatorAction::Reopen, IncidentState::Resolved) if self.withdrawn => {
                return Err(InvalidTransition(id, "was withdrawn: its resolution says why"));
            }
            (OperatorAction::Reopen, IncidentState::Resolved) => {
                (self.closed_through_ms, self.overruled_ms) = (None, Some(now_ms));
                self.rejected_proof_ms = self.proof_ms;
                self.incident.resume_episode();
                self.reopen(Some(actor), "Reopened.", now_ms);
                return Ok(());
            }
            (OperatorAction::Reopen, _) => return Err(InvalidTransition(id, "is not resolved")),
        };
        self.log(now_ms, Some(actor), event, text);
        Ok(())
    }

    /// A step of a repair, at its own time.
    pub fn log_repair(&mut self, at: Time, text: String) {
        self.log(at.0, None, TimelineEvent::Repair, text);
    }

    fn log(&mut self, now_ms: i64, actor: Option<&str>, event: TimelineEvent, text: String) {
        let actor = actor.map(str::to_owned);
        self.timeline.push(TimelineEntry { at: Time(now_ms), actor, event, text });
    }
}

/// Reset, then inspect, then replace. A fault that may be the software's gets one more reset first.
fn with_offences(mut verdict: Verdict, offences: u32) -> Verdict {
    let (action, next_step) = match offences
        .saturating_sub(u32::from(verdict.blame != Blame::Hardware))
    {
        0 => return verdict,
        1 => (Action::Inspect, "Drain the node and have the GPU inspected: a reset did not hold."),
        _ => (
            Action::Rma,
            "Keep the GPU out of service as an RMA candidate, and export the evidence.",
        ),
    };
    if verdict.is_offence() && action > verdict.action {
        (verdict.action, verdict.blame) = (action, Blame::Hardware);
        verdict.next_step = next_step.to_owned();
        verdict
            .reasons
            .push(format!("This is the GPU's fault number {} in 30 days.", offences + 1));
    }
    verdict
}
