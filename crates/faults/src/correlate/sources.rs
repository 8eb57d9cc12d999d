//! Warnings about a whole cluster's series: kube-state-metrics has stopped, or a scraper's clock is wrong.

use std::collections::BTreeMap;

use model::time::{MINUTE_MS, SECOND_MS, Time};

use crate::catalog::Cause;
use crate::incidents::{Assessment, Change, Proof, Verdict};
use crate::policy::TriagePolicy;
use crate::state::ClusterHistory;

const KUBE_STATE: &str = "source.kube_state_silent";
const CLOCK_SKEW: &str = "source.clock_skew";

/// Each rule has one case, which reopens. So after a restart nothing need be known of it but its key.
#[derive(Debug, Default)]
pub struct SourceWarnings {
    /// By rule, for those that may be open: when it began, if that has been passed on.
    open: BTreeMap<&'static str, Option<i64>>,
    /// When kube-state-metrics was last seen, and since when by our clock that has been too long ago.
    noticed: Option<(i64, i64)>,
}

impl SourceWarnings {
    pub fn after_restart() -> Self {
        Self { open: [(KUBE_STATE, None), (CLOCK_SKEW, None)].into(), noticed: None }
    }

    pub fn evaluate(
        &mut self,
        state: &ClusterHistory,
        policy: &TriagePolicy,
        now_ms: i64,
    ) -> Vec<Change> {
        let found = [
            (
                KUBE_STATE,
                self.kube_state(state, policy, now_ms),
                "kube-state-metrics reports again.",
            ),
            (
                CLOCK_SKEW,
                clock_skew(state, policy, now_ms),
                "No samples are stamped wrongly any more.",
            ),
        ];
        let mut changes = Vec::new();
        for (rule, warning, over) in found {
            let case = rule.to_owned();
            match warning {
                Some((since_ms, summary)) if self.open.get(rule).copied().flatten().is_none() => {
                    self.open.insert(rule, Some(since_ms));
                    let cause = Cause::new(rule);
                    let mut verdict = Verdict::of(&cause, summary, since_ms, since_ms);
                    verdict.severity = policy.severity_of(&cause).unwrap_or(verdict.severity);
                    changes.push(Assessment::new(case, verdict).into());
                }
                None if self.open.remove(rule).is_some() => {
                    changes.push(Change::Resolve { case, proof: Proof::new(now_ms, over) });
                }
                _ => {}
            }
        }
        changes
    }

    fn kube_state(
        &mut self,
        state: &ClusterHistory,
        policy: &TriagePolicy,
        now_ms: i64,
    ) -> Option<(i64, String)> {
        let noticed = self.noticed.take();
        let listings = &state.reports.listings;
        // A lone sample gives no reason to expect more.
        let last_ms =
            listings.last_ms().filter(|_| listings.overlap_ms(0, i64::MAX) >= MINUTE_MS)?;
        (state.reports.scrapes.overlap_ms(last_ms, i64::MAX) >= policy.silent_ms()).then_some(())?;
        let since_ms =
            noticed.filter(|noticed| noticed.0 == last_ms).map_or(now_ms, |noticed| noticed.1);
        self.noticed = Some((last_ms, since_ms));
        // It may only be late in a backlog.
        let is_believed = self.open.contains_key(KUBE_STATE)
            || now_ms - since_ms >= policy.absence_grace_ms.min(policy.silent_ms());
        let time = Time(last_ms - last_ms % SECOND_MS);
        is_believed.then(|| (last_ms, format!("kube-state-metrics has not reported since {time}")))
    }
}

fn clock_skew(state: &ClusterHistory, policy: &TriagePolicy, now_ms: i64) -> Option<(i64, String)> {
    let skews = state.nodes.iter().flat_map(|(name, node)| {
        let clocks = node.clocks.values();
        clocks.filter_map(move |clock| Some((clock.skew(now_ms - policy.silent_ms())?, name)))
    });
    let ((since_ms, skew_ms), node) = skews.min()?;
    let minutes = (skew_ms.abs() + MINUTE_MS / 2) / MINUTE_MS;
    let way = if skew_ms > 0 { "ahead of" } else { "behind" };
    Some((
        since_ms,
        format!("Samples are stamped {minutes} minutes {way} our clock, such as those of {node}"),
    ))
}
