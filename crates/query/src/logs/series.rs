//! LogQL's metric queries: range aggregations over the store, combined by the PromQL evaluator.

use std::collections::HashMap;

use logql::{Aggregator, MetricQuery, RangeAggregation, Steps};
use model::time::NS_PER_MS;
use model::{ClusterSet, STALE_MARKER, Sample, Series};
use promql::{Selection, Source, Value};
use telemetry_store::{LogRead, LogSelection};

use super::lines::unless_cancelled;
use crate::{Error, Querier, compute};

/// What a series costs while it is gathered, with room to spare.
const BYTES_PER_SERIES: usize = 8 << 10;

/// The results of a query's range aggregations, by the names that its PromQL has for them.
struct Ranges(HashMap<String, Vec<Series>>);

impl Source for Ranges {
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), promql::Error>,
    ) -> Result<(), promql::Error> {
        selection
            .metric_name()
            .and_then(|name| self.0.get(name))
            .into_iter()
            .flatten()
            .try_for_each(visit)
    }
}

/// PromQL would carry a sample forward into the steps that have none.
fn mark_gaps(series: &mut Series, step_ms: i64) {
    let mut samples = std::mem::take(&mut series.samples).into_iter().peekable();
    while let Some(sample) = samples.next() {
        let time_ms = sample.time_ms + step_ms;
        series.samples.push(sample);
        if samples.peek().is_none_or(|next| next.time_ms != time_ms) {
            series.samples.push(Sample { time_ms, value: STALE_MARKER });
        }
    }
}

/// What is left for a query's other range aggregations.
struct Budget {
    series: usize,
    samples: usize,
    read_lines: usize,
}

impl Querier {
    pub async fn log_instant(
        &self,
        clusters: &ClusterSet,
        query: MetricQuery,
        time_ns: i64,
    ) -> Result<Value, Error> {
        // One window has no step, and a long one keeps its lines in few counts.
        let steps = Steps { start_ns: time_ns, step_ns: time_ns.max(NS_PER_MS), count: 1 };
        let outer = promql::Steps::instant(time_ns / NS_PER_MS);
        self.run(clusters.scope(), self.evaluate_logql(clusters, query, steps, outer)).await
    }

    /// The step is a whole number of milliseconds.
    pub async fn log_range(
        &self,
        clusters: &ClusterSet,
        query: MetricQuery,
        steps: Steps,
    ) -> Result<Value, Error> {
        let (start_ms, step_ms) = (steps.start_ns / NS_PER_MS, steps.step_ns / NS_PER_MS);
        let outer =
            promql::Steps::range(start_ms, start_ms + step_ms * (steps.count as i64 - 1), step_ms)?;
        self.run(clusters.scope(), self.evaluate_logql(clusters, query, steps, outer)).await
    }

    pub(crate) async fn evaluate_logql(
        &self,
        clusters: &ClusterSet,
        query: MetricQuery,
        steps: Steps,
        outer: promql::Steps,
    ) -> Result<Value, Error> {
        let combination = promql::Query::parse(&query.promql)?;
        let series = self.limits.series.min(self.limits.memory_bytes / BYTES_PER_SERIES);
        let mut budget = Budget { series, samples: self.limits.samples_held(), read_lines: 0 };
        let mut ranges = Ranges(HashMap::new());
        for (name, range) in query.ranges {
            ranges.0.insert(name, self.aggregate(clusters, range, steps, &mut budget).await?);
        }
        let limit = self.limits.memory_bytes;
        compute(move |cancelled| {
            ranges
                .0
                .values_mut()
                .flatten()
                .for_each(|series| mark_gaps(series, steps.step_ns / NS_PER_MS));
            let limits = promql::EvalLimits { max_bytes: limit / 2, memory: None, cancelled };
            match combination.evaluate(outer, &ranges, &limits) {
                Err(promql::Error::Memory { .. }) => Err(promql::Error::Memory { limit }.into()),
                outcome => Ok(outcome?.value),
            }
        })
        .await
    }

    async fn aggregate(
        &self,
        clusters: &ClusterSet,
        range: RangeAggregation,
        steps: Steps,
        budget: &mut Budget,
    ) -> Result<Vec<Series>, Error> {
        let (windows, counting) = (range.windows(steps), range.counting());
        let selection = LogSelection::new(range.query.clone(), windows.start_ns..windows.end_ns());
        let read = counting
            .as_ref()
            .map_or(LogRead::Distinct, |counting| LogRead::Counts(windows, counting));
        let limits = self.read_limits();
        let mut cursor = self.store.logs(clusters, &selection, read, &limits)?;
        let counts_bytes = counting.map(|counting| counting.bytes);
        let mut aggregator = Aggregator::new(range, steps, budget.series, budget.samples);
        while let Some(batch) = cursor.next_batch().await? {
            budget.read_lines = self.count_lines(budget.read_lines, &batch)?;
            aggregator = compute(move |cancelled| {
                for line in &batch {
                    unless_cancelled(cancelled)?;
                    let counted = counts_bytes
                        .map(|bytes| if bytes { line.bytes() } else { line.lines() } as f64);
                    aggregator.add(line.entry(), counted)?;
                }
                Ok(aggregator)
            })
            .await?;
        }
        let series =
            compute(move |cancelled| aggregator.finish(|| unless_cancelled(cancelled))).await?;
        budget.series = budget.series.saturating_sub(series.len());
        budget.samples =
            budget.samples.saturating_sub(series.iter().map(|series| series.samples.len()).sum());
        Ok(series)
    }
}
