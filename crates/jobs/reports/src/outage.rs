//! The stretches for which incidents kept GPUs from work.

use std::ops::Range;

use faults::{Episode, Incident, Severity, Verdict};
use model::time::MINUTE_MS;
use serde::Serialize;

use crate::DaySummary;

/// A scrape just after a fault can still tell of the work before it.
const SETTLING_MS: i64 = MINUTE_MS;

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
    pub to_ms: i64,
    /// An operator set its times, so it stands even where a GPU seemed to work.
    pub(crate) is_corrected: bool,
    /// The GPUs that failed, and the fault's last sign. It is over once they have all worked after that.
    #[serde(skip)]
    pub(crate) failed: Option<(Vec<String>, i64)>,
}

impl Outage {
    /// In the order of the incidents, with each one's own GPUs before those that its cordon adds.
    pub fn of_all(incidents: &[Incident], now_ms: i64) -> Vec<Self> {
        let mut outages = Vec::new();
        for incident in
            incidents.iter().filter(|incident| incident.verdict.severity == Severity::Critical)
        {
            let Incident { verdict, correction, .. } = incident;
            let Some(node) = &verdict.node else { continue };
            let indexes = Vec::from_iter(
                verdict.parts.iter().filter_map(|part| Some(part.strip_prefix("GPU ")?.to_owned())),
            );
            let indexes = if indexes.is_empty() {
                verdict.hardware.iter().flat_map(|it| it.index.clone()).collect()
            } else {
                indexes
            };
            let times = correction.as_ref().filter(|it| it.began_at.or(it.ended_at).is_some());
            for episode in incident.corrected_episodes().into_iter().filter(Episode::blocks_gpus) {
                let known = &indexes[..indexes.len().min(episode.gpus as usize)];
                let gpus = if episode.whole_node {
                    Gpus::All
                } else {
                    Gpus::Some(known.to_vec(), episode.gpus as usize - known.len())
                };
                let is_corrected = times.is_some_and(|correction| correction.covers(&episode));
                let has_own_end = episode.cordoned
                    || is_corrected && times.is_some_and(|it| it.ended_at.is_some());
                let may_end = !has_own_end && !indexes.is_empty();
                let (began_ms, ended_ms) = (episode.began_at.0, episode.end_ms().min(now_ms));
                let signs = if may_end {
                    bursts(verdict, began_ms..ended_ms)
                } else {
                    vec![(began_ms, began_ms)]
                };
                let ends = signs.iter().skip(1).map(|next| next.0).chain([ended_ms]);
                outages.extend(signs.iter().zip(ends).map(|(&(from_ms, last_ms), to_ms)| Self {
                    incident: incident.id,
                    node: node.clone(),
                    gpus: gpus.clone(),
                    from_ms,
                    to_ms,
                    is_corrected,
                    failed: may_end.then(|| (indexes.clone(), last_ms)),
                }));
            }
        }
        outages
    }

    /// The part that lies in the range.
    pub fn within(&self, start_ms: i64, end_ms: i64) -> Option<Self> {
        let (from_ms, to_ms) = (self.from_ms.max(start_ms), self.to_ms.min(end_ms));
        (from_ms < to_ms).then(|| Self { from_ms, to_ms, ..self.clone() })
    }

    /// From when work on its GPUs would end it, if it lasts past its fault's last sign.
    pub fn may_end_from_ms(&self) -> Option<i64> {
        self.failed.as_ref().map(|(_, last_ms)| *last_ms).filter(|last_ms| *last_ms < self.to_ms)
    }

    /// An incident stays open for want of proof, such as a boot time. A GPU that works again is no longer lost, even
    /// when it is idle later. Days must come in order.
    pub fn end_by_work(&mut self, day: &DaySummary) {
        let (Some((waiting, last_ms)), Some(node)) = (&mut self.failed, day.nodes.get(&self.node))
        else {
            return;
        };
        let mut mended_ms = None;
        waiting.retain(|gpu| {
            let work = node
                .working
                .get(gpu)
                .and_then(|all| all.iter().find(|(_, to_ms)| *to_ms > *last_ms + SETTLING_MS));
            mended_ms = mended_ms.max(work.map(|(from_ms, _)| *from_ms.max(last_ms)));
            work.is_none()
        });
        if let Some(mended_ms) = mended_ms.filter(|_| waiting.is_empty()) {
            (self.to_ms, self.failed) = (self.to_ms.min(mended_ms), None);
        }
    }
}

/// The first and last sign of each time that the fault showed in an episode. Its GPU may have worked between two.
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
