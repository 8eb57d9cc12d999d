//! When a node was out of service, by its cordons, taints and conditions, and by the repairs that we were told of.

use model::TriageSettings;
use model::time::{HOUR_MS, MINUTE_MS, Time};

use crate::incidents::{Repair, RepairState};
use crate::metric::Metric;
use crate::state::node::Node;
use crate::{catalog, pattern};

/// An autoscaler takes a node out of service with these, and then it stops answering.
const SCALING_DOWN: &str = "ToBeDeletedByClusterAutoscaler*|karpenter.sh/disrupt*";
/// A controller may take one mark off a moment before it puts the next one on.
const HANDOVER_MS: i64 = 2 * MINUTE_MS;

#[derive(Debug, Clone, Copy)]
pub struct RepairPeriod {
    pub since_ms: i64,
    pub ended_ms: Option<i64>,
    pub state: RepairState,
}

impl RepairPeriod {
    pub fn contains(&self, time_ms: i64) -> bool {
        self.since_ms <= time_ms && self.ended_ms.is_none_or(|ended_ms| time_ms <= ended_ms)
    }

    pub fn view(&self, settings: &TriageSettings, now_ms: i64) -> Repair {
        let limit_ms = i64::from(settings.repair_limit_hours) * HOUR_MS;
        let overdue = self.ended_ms.unwrap_or(now_ms) - self.since_ms > limit_ms;
        Repair { state: self.state, since: Time(self.since_ms), overdue }
    }
}

/// The stage of repair that a taint or condition stands for.
pub fn stage_of(mark: &str, settings: &TriageSettings) -> Option<RepairState> {
    // Clouds taint every new node until they have set it up.
    if mark.contains("/uninitialized") {
        return None;
    }
    if pattern::matches(SCALING_DOWN, mark) {
        return Some(RepairState::Cordoned);
    }
    let stages = [
        (&settings.validating_marks, RepairState::Validating),
        (&settings.provider_marks, RepairState::WithProvider),
        (&settings.cordon_marks, RepairState::Cordoned),
    ];
    stages.into_iter().find(|(marks, _)| pattern::matches(marks, mark)).map(|(_, stage)| stage)
}

pub fn periods(node: &Node, settings: &TriageSettings) -> Vec<RepairPeriod> {
    let mut marks = Vec::new();
    for track in node.tracks.iter() {
        let stage = match track.metric {
            Metric::Unschedulable => Some(RepairState::Cordoned),
            Metric::Condition if catalog::condition(&track.detail).is_some() => None,
            Metric::Taint | Metric::Condition if track.ever_set() => {
                stage_of(&track.detail, settings)
            }
            _ => None,
        };
        let Some(stage) = stage else { continue };
        marks.extend(
            node.listed_spans(track).into_iter().map(|span| (span.first_ms, span.ended_ms, stage)),
        );
    }
    marks.extend(
        node.repairs.values().map(|repair| (repair.since_ms, repair.ended_ms, repair.state)),
    );
    marks.sort_by_key(|(first_ms, _, stage)| (*first_ms, *stage));
    let mut periods: Vec<RepairPeriod> = Vec::new();
    for (first_ms, ended_ms, stage) in marks {
        let goes_on = |period: &&mut RepairPeriod| {
            period.contains((first_ms - HANDOVER_MS).max(period.since_ms))
        };
        let state = if ended_ms.is_some() { RepairState::Restored } else { stage };
        let Some(period) = periods.last_mut().filter(goes_on) else {
            periods.push(RepairPeriod { since_ms: first_ms, ended_ms, state });
            continue;
        };
        period.ended_ms = period.ended_ms.zip(ended_ms).map(|(a, b)| a.max(b));
        // The latest mark that is still on tells the stage. A plain cordon goes with all of them.
        let says_more = state != RepairState::Cordoned && state != RepairState::Restored;
        if says_more || period.state == RepairState::Restored {
            period.state = state;
        }
    }
    periods
}

/// When the first validation passed that began after `time_ms`.
pub fn validated_after(node: &Node, time_ms: i64) -> Option<i64> {
    let validations = node.repairs.values().filter_map(|repair| repair.validation_ms);
    validations.filter(|(began_ms, _)| *began_ms > time_ms).map(|(_, passed_ms)| passed_ms).min()
}
