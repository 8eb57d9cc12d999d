//! The first lines that come through a pipeline.
//!
//! When every stored line will pass, the store sorts and stops. Otherwise it sends a slice of time in any order, and
//! the best lines so far are kept here. Either way, memory is bounded by the answer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use logql::{Field, Line, Pipeline};
use model::ClusterSet;
use telemetry_store::{Direction, LogKey, LogRead, LogSelection, StoredLine};

use crate::slices::slices;
use crate::{Error, Querier, compute};

#[derive(Debug, Clone)]
pub struct LineSearch {
    pub selection: LogSelection,
    pub direction: Direction,
    /// Where an earlier page ended.
    pub after: Option<LogKey>,
    pub limit: usize,
}

impl LineSearch {
    pub fn newest(selection: LogSelection, limit: usize) -> Self {
        Self { selection, direction: Direction::Backward, after: None, limit }
    }
}

/// Repeats of a line have one key, so they take one place.
struct TopLines {
    pipeline: Pipeline,
    direction: Direction,
    limit: usize,
    max_bytes: usize,
    lines: BTreeMap<LogKey, Line>,
    bytes: usize,
}

fn weight(line: &Line) -> usize {
    line.text.len()
        + [&line.stream, &line.metadata, &line.parsed]
            .map(|labels| labels.encoded().len())
            .iter()
            .sum::<usize>()
}

pub(super) fn unless_cancelled(cancelled: &AtomicBool) -> Result<(), Error> {
    if cancelled.load(Ordering::Relaxed) { Err(promql::Error::Cancelled.into()) } else { Ok(()) }
}

impl TopLines {
    fn is_full(&self) -> bool {
        self.lines.len() >= self.limit
    }

    fn offer(&mut self, stored: &StoredLine) -> Result<(), Error> {
        let key = stored.key();
        let (worst, too_far) = match self.direction {
            Direction::Forward => {
                (self.lines.keys().next_back().copied(), std::cmp::Ordering::Greater)
            }
            Direction::Backward => (self.lines.keys().next().copied(), std::cmp::Ordering::Less),
        };
        let worst = worst.filter(|_| self.is_full());
        if worst.is_some_and(|worst| key.cmp(&worst) == too_far) || self.lines.contains_key(&key) {
            return Ok(());
        }
        let mut entry = stored.entry();
        if !self.pipeline.apply(&mut entry) {
            return Ok(());
        }
        let line = entry.into_line();
        self.bytes += weight(&line);
        self.bytes -=
            worst.and_then(|worst| self.lines.remove(&worst)).map_or(0, |line| weight(&line));
        self.lines.insert(key, line);
        if self.bytes > self.max_bytes {
            return Err(Error::Execution(format!(
                "the lines take more than {} bytes: lower the limit",
                self.max_bytes
            )));
        }
        Ok(())
    }
}

impl Querier {
    /// In the order of the search's direction.
    pub async fn log_lines(
        &self,
        clusters: &ClusterSet,
        search: LineSearch,
    ) -> Result<Vec<(LogKey, Line)>, Error> {
        self.run(clusters.scope(), self.find_lines(clusters, search)).await
    }

    /// The fields of the lines that a search finds.
    pub async fn log_fields(
        &self,
        clusters: &ClusterSet,
        search: LineSearch,
        max_fields: usize,
    ) -> Result<BTreeMap<String, Field>, Error> {
        let detect = async {
            let lines: Vec<_> = self
                .find_lines(clusters, search)
                .await?
                .into_iter()
                .map(|(_, line)| line)
                .collect();
            compute(move |_| Ok(logql::detect_fields(&lines, max_fields))).await
        };
        self.run(clusters.scope(), detect).await
    }

    async fn find_lines(
        &self,
        clusters: &ClusterSet,
        search: LineSearch,
    ) -> Result<Vec<(LogKey, Line)>, Error> {
        let LineSearch { mut selection, direction, after: mut key, limit } = search;
        let limits = self.read_limits();
        let pipeline = selection.query.pipeline.clone();
        let all_pass = pipeline.passes_everything();
        // The reply is a second copy, and escaping can make it several times larger.
        let max_bytes = self.limits.memory_bytes / 4;
        let mut best =
            TopLines { pipeline, direction, limit, max_bytes, lines: BTreeMap::new(), bytes: 0 };
        let mut period = selection.period.clone();
        match (key, direction) {
            (Some(key), Direction::Forward) => period.start = period.start.max(key.time_ns),
            (Some(key), Direction::Backward) => {
                period.end = period.end.min(key.time_ns.saturating_add(1))
            }
            (None, _) => {}
        }
        let mut read_lines = 0;
        for slice in slices(period, direction) {
            selection.period = slice;
            while !best.is_full() {
                // A few to spare, so that a repeat seldom costs another statement.
                let first = all_pass.then(|| (limit - best.lines.len()) + limit / 8 + 1);
                let mut cursor = self.store.logs(
                    clusters,
                    &selection,
                    LogRead::After { direction, key, first },
                    &limits,
                )?;
                let read_before = read_lines;
                while let Some(batch) = cursor.next_batch().await? {
                    read_lines = self.count_lines(read_lines, &batch)?;
                    if all_pass {
                        key = batch.last().map(StoredLine::key);
                    }
                    best = compute(move |cancelled| {
                        batch.iter().try_for_each(|line| {
                            unless_cancelled(cancelled).and_then(|()| best.offer(line))
                        })?;
                        Ok(best)
                    })
                    .await?;
                }
                if first != Some(read_lines - read_before) {
                    break;
                }
            }
        }
        let mut lines: Vec<_> = best.lines.into_iter().collect();
        if direction == Direction::Backward {
            lines.reverse();
        }
        Ok(lines)
    }

    /// Each line that reaches this process counts as a sample.
    pub(super) fn count_lines(&self, before: usize, batch: &[StoredLine]) -> Result<usize, Error> {
        match before + batch.len() {
            count if count > self.limits.samples => {
                Err(telemetry_store::Error::TooManySamples(self.limits.samples).into())
            }
            count => Ok(count),
        }
    }
}
