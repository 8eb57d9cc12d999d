//! The stretches for which incidents kept GPUs from work.

use std::ops::Range;

use faults::{Episode, Evidence, EvidenceSource, Incident, Kind, Severity, Verdict};
use model::time::{MINUTE_MS, Time};
use serde::Serialize;

use crate::day::{DaySummary, NodeDay};

/// A scrape just after a fault can still tell of the work before it.
const SETTLING_MS: i64 = MINUTE_MS;
/// The rules whose faults are over once the GPUs report.
const ABSENCES: [&str; 3] = ["gpu.missing", "node.silent", "condition.not_ready"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Gpus {
    All,
    /// The indexes that are known, and how many more there are.
    Some(Vec<String>, usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Outage {
    pub(crate) incident: i64,
    pub node: String,
    pub(crate) gpus: Gpus,
    pub from_ms: i64,
    /// `i64::MAX` while it lasts.
    pub to_ms: i64,
    pub(crate) cordoned: bool,
    /// The GPUs that failed. Empty if the node did.
    pub(crate) failed: Vec<String>,
    /// An operator set its times, so it stands even where a failed GPU seemed to work.
    pub(crate) is_corrected: bool,
    #[serde(skip)]
    pub(crate) recovery: Option<Recovery>,
}

/// An incident stays open for want of proof, such as a boot time. The GPUs' own series can show that its outage is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Recovery {
    last_sign_ms: i64,
    /// Its sign is renewed at each scrape, so it is enough that they report after the last. Otherwise they must work.
    by_reporting: bool,
    /// Those of the failed GPUs that have not yet.
    waiting: Vec<String>,
}

impl Outage {
    /// In the order of the incidents, with each one's own GPUs before those that its cordon adds.
    pub fn of_all(incidents: &[Incident]) -> Vec<Self> {
        let mut outages = Vec::new();
        for incident in
            incidents.iter().filter(|incident| incident.verdict.severity == Severity::Critical)
        {
            for (node, episodes) in incident.episodes_by_node() {
                outages.extend(
                    episodes
                        .iter()
                        .filter(|it| it.blocks_gpus())
                        .flat_map(|episode| Self::of_episode(incident, node, episode)),
                );
            }
        }
        outages
    }

    /// One for each time that the fault showed in it, since its GPU may have worked between two.
    fn of_episode(
        Incident { id, verdict, correction, .. }: &Incident,
        node: &str,
        episode: &Episode,
    ) -> Vec<Self> {
        let mut failed = Vec::from_iter(
            verdict.parts.iter().filter_map(|part| Some(part.strip_prefix("GPU ")?.to_owned())),
        );
        if failed.is_empty() {
            failed.extend(verdict.hardware.iter().flat_map(|it| it.index.clone()));
        }
        let known = &failed[..failed.len().min(episode.gpus as usize)];
        let gpus = if episode.whole_node {
            Gpus::All
        } else {
            Gpus::Some(known.to_vec(), episode.gpus as usize - known.len())
        };
        let correction = correction.as_ref();
        let has_set_start = correction.is_some_and(|it| it.began_at == Some(episode.began_at));
        let has_set_end =
            correction.is_some_and(|it| it.ended_at.is_some() && it.ended_at == episode.ended_at);
        let times_ms = episode.began_at.0..episode.end_ms();
        let mut signs = bursts(verdict, times_ms.clone());
        signs.truncate(if episode.cordoned || verdict.node.is_none() { 1 } else { usize::MAX });
        let ends = signs.iter().skip(1).map(|next| next.0).chain([times_ms.end]);
        let outage = |(&(from_ms, last_sign_ms), to_ms): (&(i64, i64), i64)| {
            let is_sampled = |it: &Evidence| {
                let is_condition = verdict.kind == Kind::Condition
                    && it.source == EvidenceSource::Condition
                    && it.last_at > it.at;
                (is_condition || ABSENCES.contains(&&*it.rule))
                    && (it.last_at.0 - last_sign_ms).abs() <= SETTLING_MS
            };
            let (by_reporting, ends_as_set) =
                (verdict.evidence.iter().any(is_sampled), has_set_end && to_ms == times_ms.end);
            let may_recover = !episode.cordoned
                && !ends_as_set
                && verdict.node.is_some()
                && (by_reporting || !failed.is_empty());
            Self {
                incident: *id,
                node: node.to_owned(),
                gpus: gpus.clone(),
                from_ms,
                to_ms,
                cordoned: episode.cordoned,
                failed: failed.clone(),
                is_corrected: ends_as_set || has_set_start && from_ms == times_ms.start,
                recovery: may_recover.then(|| Recovery {
                    last_sign_ms,
                    by_reporting,
                    waiting: failed.clone(),
                }),
            }
        };
        signs.iter().zip(ends).map(outage).collect()
    }

    pub(crate) fn episode(&self) -> Episode {
        Episode {
            began_at: Time(self.from_ms),
            ended_at: (self.to_ms < i64::MAX).then_some(Time(self.to_ms)),
            gpus: if let Gpus::Some(known, more) = &self.gpus {
                (known.len() + more) as u32
            } else {
                0
            },
            whole_node: self.gpus == Gpus::All,
            cordoned: self.cordoned,
        }
    }

    /// The part that lies in the range.
    pub fn within(&self, start_ms: i64, end_ms: i64) -> Option<Self> {
        let (from_ms, to_ms) = (self.from_ms.max(start_ms), self.to_ms.min(end_ms));
        (from_ms < to_ms).then(|| Self { from_ms, to_ms, ..self.clone() })
    }

    /// From when its GPUs could end it, if it lasts past its fault's last sign.
    pub fn may_end_from_ms(&self) -> Option<i64> {
        self.recovery.as_ref().map(|it| it.last_sign_ms).filter(|last_ms| *last_ms < self.to_ms)
    }

    /// A GPU that has recovered is no longer lost, even when it is idle later. Days must come in order.
    pub fn end_if_recovered(&mut self, day: &DaySummary) {
        let (Some(recovery), Some(node)) = (&mut self.recovery, day.nodes.get(&self.node)) else {
            return;
        };
        let waiting = std::mem::take(&mut recovery.waiting);
        let mut recovered_ms = waiting.is_empty().then(|| recovery.time_of(node, None)).flatten();
        for gpu in waiting {
            match recovery.time_of(node, Some(&gpu)) {
                None => recovery.waiting.push(gpu),
                time_ms => recovered_ms = recovered_ms.max(time_ms),
            }
        }
        if let Some(recovered_ms) = recovered_ms.filter(|_| recovery.waiting.is_empty()) {
            // An end that triage found at about that time is the more exact.
            if self.to_ms > recovered_ms + 2 * crate::SLOT_MS {
                self.to_ms = recovered_ms;
            }
            self.recovery = None;
        }
    }
}

impl Recovery {
    /// Of that GPU, or of any.
    fn time_of(&self, node: &NodeDay, gpu: Option<&String>) -> Option<i64> {
        let work = gpu.and_then(|gpu| node.working.get(gpu)).into_iter().flatten();
        let worked_ms = work
            .filter(|(_, to_ms)| *to_ms > self.last_sign_ms + SETTLING_MS)
            .map(|(from_ms, _)| *from_ms)
            .next();
        // A slot says only that it reported at some time in it, and an incident's last sign is saved a little late.
        let reports = node
            .presence
            .iter()
            .filter(|it| self.by_reporting && it.to_ms > self.last_sign_ms + 2 * crate::SLOT_MS);
        let mut reports = reports
            .filter(|it| gpu.map_or(!it.reporting.is_empty(), |gpu| it.reporting.contains(gpu)));
        let reported_ms = reports.next().map(|it| it.from_ms);
        // Work is known to the scrape, so it has the last word within the slot.
        let first_ms = worked_ms
            .filter(|ms| {
                reported_ms
                    .is_none_or(|from_ms| *ms <= from_ms.max(self.last_sign_ms) + crate::SLOT_MS)
            })
            .or(reported_ms)?;
        Some(first_ms.max(self.last_sign_ms))
    }
}

/// The first and last sign of each time that the fault showed in an episode.
fn bursts(verdict: &Verdict, times_ms: Range<i64>) -> Vec<(i64, i64)> {
    let first = (times_ms.start, times_ms.start.max(verdict.first_seen_at.0));
    let all = verdict
        .evidence
        .iter()
        .map(|it| (it.at.0, it.last_at.0))
        .chain([first, (verdict.last_seen_at.0, verdict.last_seen_at.0)]);
    let within = all.filter(|(at_ms, last_ms)| {
        *at_ms < times_ms.end.max(times_ms.start + 1) && *last_ms >= times_ms.start
    });
    let mut signs =
        Vec::from_iter(within.map(|(at_ms, last_ms)| (at_ms.max(times_ms.start), last_ms)));
    signs.sort_unstable();
    signs.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1 + SETTLING_MS;
        if touches {
            earlier.1 = earlier.1.max(later.1);
        }
        touches
    });
    signs
}
