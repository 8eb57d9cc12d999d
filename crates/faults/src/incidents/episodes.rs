//! The stretches of time for which an incident's fault was there, and operators' corrections of them.

use std::collections::BTreeMap;

use model::time::{DAY_MS, MINUTE_MS, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Blocked, Incident, TimelineEntry, TimelineEvent};
use crate::verdict::{Blame, Kind};

/// Past this, the shortest gap is closed.
const MAX_EPISODES: usize = 500;
const MAX_REASON_BYTES: usize = 2000;
/// How far a correction may move an incident's start back.
const MAX_EARLIER_MS: i64 = 90 * DAY_MS;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Episode {
    pub began_at: Time,
    /// Null while it lasts.
    pub ended_at: Option<Time>,
    /// How many it kept from work, unless that was the whole node.
    pub gpus: u32,
    pub whole_node: bool,
    /// It is a time for which the node was cordoned for the fault. Those overlap the fault's own.
    pub cordoned: bool,
}

impl Episode {
    pub(crate) fn of_fault(began_ms: i64, ended_ms: Option<i64>, blocks: &Blocked) -> Self {
        let (began_at, ended_at) = (Time(began_ms), ended_ms.map(|ms| Time(ms.max(began_ms))));
        Self {
            began_at,
            ended_at,
            gpus: blocks.gpus,
            whole_node: blocks.whole_node,
            cordoned: false,
        }
    }

    pub(crate) fn of_cordon(began_ms: i64, ended_ms: Option<i64>) -> Self {
        Self {
            whole_node: true,
            cordoned: true,
            ..Self::of_fault(began_ms, ended_ms, &Blocked::default())
        }
    }

    pub fn end_ms(&self) -> i64 {
        self.ended_at.map_or(i64::MAX, |at| at.0)
    }

    pub fn blocks_gpus(&self) -> bool {
        self.gpus > 0 || self.whole_node
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.began_at.0 <= other.end_ms() && other.began_at.0 <= self.end_ms()
    }

    fn absorb(&mut self, later: &Self) {
        self.ended_at = self.ended_at.zip(later.ended_at).map(|(own, other)| own.max(other));
        (self.gpus, self.whole_node) =
            (self.gpus.max(later.gpus), self.whole_node || later.whole_node);
    }

    /// Oldest first, with those of one sort that touch made one.
    pub fn joined(mut all: Vec<Self>) -> Vec<Self> {
        all.sort_by_key(|one| (one.cordoned, one.began_at));
        all.dedup_by(|later, earlier| {
            let touches = later.cordoned == earlier.cordoned && later.overlaps(earlier);
            if touches {
                earlier.absorb(later);
            }
            touches
        });
        while all.len() > MAX_EPISODES {
            let alike = (1..all.len()).filter(|&at| all[at].cordoned == all[at - 1].cordoned);
            let Some(at) = alike.min_by_key(|&at| all[at].began_at.0 - all[at - 1].end_ms()) else {
                break;
            };
            let later = all.remove(at);
            all[at - 1].absorb(&later);
        }
        all.sort_by_key(|one| (one.began_at, one.cordoned));
        all
    }
}

/// An operator's word on an incident, which reports take over triage's. What it leaves out stays as triage has it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub began_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub blame: Option<Blame>,
    /// It was a false alarm.
    #[serde(default)]
    pub void: bool,
    /// The customer reads it in the report.
    pub reason: String,
    /// When it was made. The server sets this and the next.
    #[serde(default)]
    pub at: Time,
    /// The start of the first episode that was known then, and the end of the last. It leaves those outside alone.
    #[serde(default)]
    #[schema(value_type = Option<Vec<Time>>)]
    pub known: Option<(Time, Time)>,
}

impl Correction {
    pub fn check(&self, incident: &Incident) -> Result<(), String> {
        let first =
            incident.episodes.first().map_or(incident.verdict.first_seen_at, |one| one.began_at);
        let (began, ended) =
            (self.began_at.unwrap_or(first), self.ended_at.or(incident.resolved_at));
        let has_times = self.began_at.or(self.ended_at).is_some();
        Err(if self.reason.trim().is_empty() || self.reason.len() > MAX_REASON_BYTES {
            format!(
                "give a reason of at most {MAX_REASON_BYTES} bytes, which the customer will read"
            )
        } else if self.void == (has_times || self.blame.is_some()) {
            "either void the incident, or give its start, its end or its blame".into()
        } else if self.began_at.max(self.ended_at) > Some(self.at) {
            "a correction cannot name a time in the future".into()
        } else if let Some(ended) = ended.filter(|ended| has_times && *ended <= began) {
            format!("its end, {ended}, must be after its start, {began}")
        } else if first.0 - began.0 > MAX_EARLIER_MS {
            format!("{began} is over 90 days before its first sign, {first}")
        } else {
            return Ok(());
        })
    }

    /// Whether it speaks of that episode.
    pub fn covers(&self, episode: &Episode) -> bool {
        self.known.is_some_and(|(from, to)| episode.began_at <= to && episode.end_ms() >= from.0)
    }

    /// As it applies to what is known of that incident now.
    pub fn of(self, incident: &Incident) -> Self {
        let all = || incident.episodes.iter().chain(incident.node_episodes.values().flatten());
        let last = all().map(|one| Time(one.end_ms()).min(self.at).max(one.began_at)).max();
        Self { known: all().map(|one| one.began_at).min().zip(last), ..self }
    }

    pub fn describe(&self) -> String {
        let parts = [
            self.void.then(|| "It was a false alarm.".to_owned()),
            self.began_at.map(|at| format!("It began at {at}.")),
            self.ended_at.map(|at| format!("It ended at {at}.")),
            self.blame.map(|blame| format!("Its blame is {blame}.")),
            Some(self.reason.clone()),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    }
}

/// Takes triage's episodes, and keeps the ended ones that it has forgotten or that a person closed.
fn follow(episodes: &mut Vec<Episode>, new: Vec<Episode>) {
    let is_replaced =
        |old: &Episode| new.iter().any(|one| one.cordoned == old.cordoned && one.overlaps(old));
    episodes.retain(|old| old.ended_at.is_some() && !is_replaced(old));
    *episodes = Episode::joined([std::mem::take(episodes), new].concat());
}

impl Incident {
    pub fn corrected_blame(&self) -> Blame {
        self.correction
            .as_ref()
            .and_then(|correction| correction.blame)
            .unwrap_or(self.verdict.blame)
    }

    /// Empty if it is void, and has not come back since.
    pub fn corrected_episodes(&self) -> Vec<Episode> {
        self.corrected(&self.episodes)
    }

    /// Each node that it stands for by itself, with the corrected episodes there.
    pub fn episodes_by_node(&self) -> Vec<(&String, Vec<Episode>)> {
        let own = self.verdict.node.iter().map(|node| (node, &self.episodes));
        own.chain(&self.node_episodes)
            .map(|(node, episodes)| (node, self.corrected(episodes)))
            .collect()
    }

    fn corrected(&self, episodes: &[Episode]) -> Vec<Episode> {
        let Some(correction) = &self.correction else { return episodes.to_vec() };
        let (mut covered, later): (Vec<Episode>, Vec<_>) =
            episodes.iter().partition(|one| correction.covers(one));
        let Some(first) = covered.first().copied().filter(|_| !correction.void) else {
            return later;
        };
        let last_ms = covered.iter().map(Episode::end_ms).max().unwrap_or_default();
        for one in &mut covered {
            if let Some(at) = correction.began_at.filter(|at| *one == first || one.began_at < *at) {
                one.began_at = at;
            }
            if let Some(at) =
                correction.ended_at.filter(|at| one.end_ms() == last_ms || one.end_ms() > at.0)
            {
                one.ended_at = Some(at);
            }
        }
        covered.retain(|one| one.began_at.0 < one.end_ms());
        if covered.is_empty() {
            let began_at = correction.began_at.unwrap_or(first.began_at);
            covered.push(Episode {
                began_at,
                ended_at: correction.ended_at.or(Some(began_at)),
                ..first
            });
        }
        Episode::joined([covered, later].concat())
    }

    pub(super) fn follow_episodes(&mut self, new: Vec<Episode>) {
        follow(&mut self.episodes, new);
    }

    pub(super) fn follow_node_episodes(&mut self, new: BTreeMap<String, Vec<Episode>>) {
        new.into_iter()
            .for_each(|(node, new)| follow(self.node_episodes.entry(node).or_default(), new));
    }

    /// For a fault that is not read from a node's history, such as a parent's.
    pub(super) fn note_fault(&mut self, since_ms: i64) {
        let since_ms = match self.episodes.pop_if(|last| last.ended_at.is_none()) {
            Some(open) if !self.episodes.is_empty() => open.began_at.0,
            _ => self
                .episodes
                .last()
                .map_or(self.verdict.first_seen_at.0, |last| last.end_ms().max(since_ms)),
        };
        self.episodes.push(Episode::of_fault(since_ms, None, &self.verdict.blocks));
        self.episodes = Episode::joined(std::mem::take(&mut self.episodes));
    }

    pub(super) fn end_episodes(&mut self) {
        for open in self
            .episodes
            .iter_mut()
            .chain(self.node_episodes.values_mut().flatten())
            .filter(|one| one.ended_at.is_none())
        {
            open.ended_at = self.resolved_at.map(|at| at.max(open.began_at));
        }
    }

    /// It was resolved, and the fault was there all along.
    pub(super) fn resume_episode(&mut self) {
        if let Some(last) = self.episodes.iter_mut().rfind(|one| !one.cordoned) {
            last.ended_at = None;
        }
    }

    /// For an incident that was stored without episodes.
    pub fn recover_episodes(&mut self, timeline: &[TimelineEntry]) {
        let (verdict, end_ms) = (&self.verdict, self.resolved_at.map(|at| at.0));
        let of_fault = |began_ms, ended_ms| Episode::of_fault(began_ms, ended_ms, &verdict.blocks);
        let mut episodes = vec![of_fault(verdict.first_seen_at.0, end_ms)];
        let is_one_state = verdict.kind == Kind::Condition
            && verdict.evidence.iter().all(|it| it.rule == verdict.rule);
        let is_whole =
            verdict.evidence.first().is_some_and(|first| first.at <= verdict.first_seen_at);
        if is_one_state && is_whole && verdict.evidence.len() > 1 {
            // Each piece of evidence is one stretch of the condition, up to its last scrape.
            episodes = Vec::from_iter(
                verdict
                    .evidence
                    .iter()
                    .map(|it| of_fault(it.at.0, Some(it.last_at.0 + MINUTE_MS / 2))),
            );
            if let Some(last) = episodes.last_mut().filter(|_| end_ms.is_none()) {
                last.ended_at = None;
            }
        } else {
            let changes = timeline.iter().filter(|entry| {
                matches!(entry.event, TimelineEvent::Resolved | TimelineEvent::Reopened)
            });
            for pair in Vec::from_iter(changes).windows(2) {
                let (resolved, back) = (pair[0], pair[1]);
                let signs = verdict.evidence.iter().map(|it| it.at).filter(|at| *at > resolved.at);
                // A person who reopens it says that it never ended.
                if let Some(last) = episodes
                    .last_mut()
                    .filter(|_| back.event == TimelineEvent::Reopened && back.actor.is_none())
                {
                    last.ended_at = Some(resolved.at.max(last.began_at));
                    episodes.push(of_fault(signs.fold(back.at, Time::min).0, end_ms));
                }
            }
        }
        let cordon = verdict.repair.filter(|_| episodes.iter().any(Episode::blocks_gpus));
        episodes.extend(
            cordon.map(|repair| {
                Episode::of_cordon(repair.since.max(verdict.first_seen_at).0, end_ms)
            }),
        );
        self.episodes = Episode::joined(episodes);
        if verdict.reasons.iter().any(|reason| reason == super::MOST_NODES) {
            let whole = Vec::from_iter(
                self.episodes
                    .iter()
                    .filter(|one| one.blocks_gpus())
                    .map(|one| Episode { whole_node: true, ..*one }),
            );
            self.node_episodes
                .extend(verdict.nodes.iter().map(|node| (node.clone(), whole.clone())));
        }
    }
}
