//! The metrics that a group reads and none of its clusters has. A rule pack names hundreds of them, and each would
//! cost a statement in every round.

use std::collections::BTreeSet;
use std::time::Duration;

use model::time::DAY_MS;
use model::{METRIC_NAME, MatchOp, Matcher};
use telemetry_store::SeriesSearch;

use super::GroupRound;
use crate::Querier;

/// The round can do without the answer.
const TIMEOUT: Duration = Duration::from_secs(5);

impl Querier {
    /// The turns' lists of metrics are minutes old, so they only say what to ask the store about.
    pub(super) async fn absent_metrics(&self, round: &GroupRound) -> BTreeSet<String> {
        let listed: Vec<_> = round
            .evaluations
            .iter()
            .filter_map(|evaluation| evaluation.metric_names.as_deref())
            .collect();
        let is_plain =
            |name: &str| name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_:".contains(&c));
        let read = round.file.groups[round.group].rules.iter().flat_map(|rule| rule.metric_names());
        let unlisted: BTreeSet<_> = read
            .filter(|name| is_plain(name) && !listed.iter().any(|names| names.contains(*name)))
            .collect();
        if listed.is_empty() || unlisted.len() < 2 {
            return BTreeSet::new();
        }
        let pattern = Vec::from_iter(unlisted.iter().copied()).join("|");
        let Ok(matcher) = Matcher::new(METRIC_NAME, MatchOp::Regex, &pattern) else {
            return BTreeSet::new();
        };
        // Of all time, since a selector may have any range and offset.
        let search = SeriesSearch {
            selectors: &[vec![matcher]],
            start_ms: 0,
            end_ms: round.clock_ms + DAY_MS,
        };
        let limits = telemetry_store::ReadLimits { timeout: TIMEOUT, ..self.read_limits() };
        let Ok(stored) =
            self.store.label_values(&round.clusters, METRIC_NAME, &search, &limits).await
        else {
            return BTreeSet::new();
        };
        unlisted.into_iter().map(str::to_owned).filter(|name| !stored.contains(name)).collect()
    }
}
