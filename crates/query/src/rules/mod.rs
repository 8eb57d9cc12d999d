//! Rules over the store.
//!
//! Each cluster has its own evaluator, but a statement costs ClickHouse milliseconds whatever it reads. So a rule is
//! run for all clusters in a row, and they share each read.

mod absent;
mod global;
mod logs;
mod preview;
mod reads;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use model::time::MINUTE_MS;
use model::{ClusterKey, ClusterSet, METRIC_NAME, Signal};
use rules::{EvalTime, Evaluator, RuleFile, Sources};
use telemetry_store::SeriesSearch;
use tokio::runtime::Handle;
use tokio::sync::watch;

use self::global::GlobalSource;
use self::reads::Reads;
use crate::{Error, Querier};

/// Clusters whose newest samples are this close in time share their reads.
const SHARED_WITHIN_MS: i64 = 2 * MINUTE_MS;
/// A rule that runs out of time in this many clusters is not tried in the rest.
const MAX_TIMEOUTS: usize = 2;

/// One cluster's part in a round, or all of a global group's.
pub struct ClusterEvaluation {
    pub evaluator: Evaluator,
    /// Up to when each signal is stored. Rules on any other are paused.
    pub newest_ms: BTreeMap<Signal, i64>,
    pub metric_names: Option<Arc<BTreeSet<String>>>,
}

/// One evaluation of a group.
pub struct GroupRound {
    pub file: Arc<RuleFile>,
    pub group: usize,
    pub clock_ms: i64,
    pub clusters: ClusterSet,
    pub evaluations: Vec<ClusterEvaluation>,
    /// What a global group must not read, since it is not stored up to the group's time.
    pub left_out: BTreeSet<(Signal, ClusterKey)>,
    /// The rules that have not started by then fail.
    pub time_limit: Option<Duration>,
    /// Why the store could not be read. The rules that need it then stood still.
    pub outage: Option<Error>,
}

/// Where a round has got to.
#[derive(Default)]
struct RoundPosition {
    rule: usize,
    evaluation: usize,
    timeouts: usize,
}

impl Querier {
    /// A rule may take the query time limit. It fails only if the evaluation panics.
    pub async fn evaluate_rules(&self, mut round: GroupRound) -> Result<GroupRound, Error> {
        round
            .evaluations
            .sort_by_key(|evaluation| evaluation.newest_ms.get(&Signal::Metrics).copied());
        let started = Instant::now();
        let (mut position, absent) = (RoundPosition::default(), self.absent_metrics(&round).await);
        loop {
            // Dropping this future drops the sender, which ends the reads that the thread is waiting for.
            let (waiting, abandoned) = watch::channel(());
            let reads = Reads::new(
                self,
                round.clusters.clone(),
                SHARED_WITHIN_MS,
                Handle::current(),
                abandoned,
            )
            .without(absent.clone());
            let (cancelled, (beat, mut beats)) =
                (Arc::new(AtomicBool::new(false)), watch::channel(()));
            let (flag, max_bytes) = (cancelled.clone(), self.limits.memory_bytes / 2);
            let work = tokio::task::spawn_blocking(move || {
                let limits = promql::EvalLimits { max_bytes, memory: None, cancelled: &flag };
                let finished =
                    round.run(&mut position, reads, limits, started, || beat.send(()).is_ok());
                (round, position, finished)
            });
            while let Ok(Ok(())) = tokio::time::timeout(self.limits.timeout, beats.changed()).await
            {
            }
            cancelled.store(true, Ordering::Relaxed);
            drop(waiting);
            let finished;
            (round, position, finished) =
                work.await.map_err(|cause| Error::Unavailable(cause.to_string()))?;
            if finished {
                return Ok(round);
            }
            round.time_out(&mut position, &Error::Timeout(self.limits.timeout));
        }
    }

    /// Of the series that these clusters had on the UTC days that the range touches.
    pub async fn metric_names(
        &self,
        clusters: &ClusterSet,
        start_ms: i64,
        end_ms: i64,
    ) -> Result<BTreeSet<String>, Error> {
        let search = SeriesSearch { selectors: &[], start_ms, end_ms };
        let names =
            self.store.label_values(clusters, METRIC_NAME, &search, &self.read_limits()).await?;
        Ok(names.into_iter().collect())
    }
}

impl GroupRound {
    /// False if it was cancelled at `place`. `wanted` is asked before each rule.
    fn run(
        &mut self,
        position: &mut RoundPosition,
        mut reads: Reads,
        limits: promql::EvalLimits,
        started: Instant,
        wanted: impl Fn() -> bool,
    ) -> bool {
        let group = &self.file.groups[self.group];
        let read_ms = |evaluation: &ClusterEvaluation| {
            let newest_ms = evaluation.newest_ms.get(&Signal::Metrics).copied();
            EvalTime { clock_ms: self.clock_ms, newest_ms }.read_ms(group)
        };
        let order: Vec<(ClusterKey, i64)> = self
            .evaluations
            .iter()
            .filter_map(|evaluation| Some((evaluation.evaluator.key(), read_ms(evaluation)?)))
            .collect();
        let waiting = self.evaluations.len() - order.len();
        while let Some(rule) = group.rules.get(position.rule).filter(|_| wanted()) {
            reads.make_room();
            let signal = rule.signal.unwrap_or(Signal::Metrics);
            while let Some(evaluation) = self.evaluations.get_mut(position.evaluation) {
                if let Some(limit) = self.time_limit.filter(|limit| started.elapsed() > *limit) {
                    let cause = format!(
                        "its group ran out of time after {limit:?}: simplify the group's rules"
                    );
                    evaluation.evaluator.fail(group, rule, cause, self.clock_ms);
                    position.evaluation += 1;
                    continue;
                }
                let newest_ms = evaluation.newest_ms.get(&signal).copied();
                let time = EvalTime {
                    clock_ms: self.clock_ms,
                    newest_ms: newest_ms.filter(|_| self.outage.is_none()),
                };
                let key = evaluation.evaluator.key();
                let clusters = || {
                    self.clusters.filter(|cluster| match group.global {
                        true => !self.left_out.contains(&(signal, cluster.key)),
                        false => cluster.key == key,
                    })
                };
                let queue =
                    position.evaluation.checked_sub(waiting).map_or(&[][..], |at| &order[at..]);
                let all = group.global.then(clusters);
                let (own, global) = (
                    reads.source(key, queue),
                    all.as_ref().map(|clusters| GlobalSource { reads: &reads, clusters }),
                );
                let left_out = all.as_ref().map(|read| global::left_out(&self.clusters, read));
                let sources = Sources {
                    stored: match &global {
                        Some(global) => global,
                        None => &own,
                    },
                    logs: &|expression, time_ms| reads.logs(&clusters(), expression, time_ms),
                    left_out: left_out.as_deref().unwrap_or_default(),
                    metric_names: evaluation.metric_names.as_deref(),
                    limits,
                };
                if evaluation.evaluator.evaluate(group, rule, time, &sources).is_err() {
                    match reads.take_outage() {
                        Some(outage) => self.outage = Some(outage),
                        None => return false,
                    }
                }
                position.evaluation += 1;
            }
            *position = RoundPosition { rule: position.rule + 1, ..RoundPosition::default() };
        }
        true
    }

    fn time_out(&mut self, position: &mut RoundPosition, error: &Error) {
        let group = &self.file.groups[self.group];
        position.timeouts += 1;
        let end = if position.timeouts < MAX_TIMEOUTS {
            position.evaluation + 1
        } else {
            self.evaluations.len()
        };
        for evaluation in &mut self.evaluations[position.evaluation..end] {
            evaluation.evaluator.fail(
                group,
                &group.rules[position.rule],
                error.to_string(),
                self.clock_ms,
            );
        }
        position.evaluation = end;
    }
}
