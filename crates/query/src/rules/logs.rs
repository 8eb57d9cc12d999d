//! LogQL for rules. A live round reads one instant, and a preview many steps at once.

use std::cell::RefCell;
use std::collections::HashMap;

use model::time::NS_PER_MS;
use model::{ClusterSet, Sample, Series};
use promql::Value;
use rules::LogExpression;

use super::reads::Reads;

const STEPS_AHEAD: i64 = 480;

impl Reads {
    pub fn logs(
        &self,
        clusters: &ClusterSet,
        expression: &LogExpression,
        time_ms: i64,
    ) -> Result<Vec<Series>, promql::Error> {
        // One window has no step, and a long one keeps its lines in few counts.
        self.log_steps(
            clusters,
            expression,
            promql::Steps::instant(time_ms),
            (time_ms, time_ms.max(1)),
        )
    }

    fn log_steps(
        &self,
        clusters: &ClusterSet,
        expression: &LogExpression,
        outer: promql::Steps,
        (start_ms, step_ms): (i64, i64),
    ) -> Result<Vec<Series>, promql::Error> {
        // Lines have nanoseconds, and the newest lies anywhere in its millisecond.
        let start_ns = (start_ms + 1).saturating_mul(NS_PER_MS) - 1;
        let steps = logql::Steps {
            start_ns,
            step_ns: step_ms.saturating_mul(NS_PER_MS),
            count: outer.count(),
        };
        let read = self.querier.evaluate_logql(clusters, expression.query.clone(), steps, outer);
        match self.wait(read)?.map_err(|error| self.fail(error))? {
            Value::Vector(all) | Value::Matrix(all) => Ok(all),
            Value::Scalar(_) | Value::Text(_) => Ok(Vec::new()),
        }
    }
}

pub(super) struct LogHistory<'a> {
    reads: &'a Reads,
    clusters: &'a ClusterSet,
    /// By expression and step.
    held: RefCell<HashMap<(String, i64), HeldSteps>>,
}

struct HeldSteps {
    start_ms: i64,
    /// None if they could not be read together.
    series: Option<Vec<Series>>,
}

impl<'a> LogHistory<'a> {
    pub fn new(reads: &'a Reads, clusters: &'a ClusterSet) -> Self {
        Self { reads, clusters, held: RefCell::default() }
    }

    /// Also reads the steps that follow.
    pub fn at(
        &self,
        expression: &LogExpression,
        time_ms: i64,
        step_ms: i64,
    ) -> Result<Vec<Series>, promql::Error> {
        let (mut all, key) = (self.held.borrow_mut(), (expression.text.clone(), step_ms));
        let covers = |held: &HeldSteps| {
            let since_ms = time_ms - held.start_ms;
            (0..STEPS_AHEAD * step_ms).contains(&since_ms) && since_ms % step_ms == 0
        };
        let held = match all.remove(&key).filter(covers) {
            Some(held) => held,
            None => {
                let others = all.values().flat_map(|held| held.series.iter().flatten());
                let room = self.reads.querier.limits.samples_held().saturating_sub(size(others));
                let series = self.read_ahead(expression, time_ms, step_ms)?;
                HeldSteps {
                    start_ms: time_ms,
                    series: series.filter(|all| size(all.iter()) <= room),
                }
            }
        };
        let Some(series) = &all.entry(key).or_insert(held).series else {
            return self.reads.logs(self.clusters, expression, time_ms);
        };
        let at_step = series.iter().filter_map(|series| {
            let index = series.samples.binary_search_by_key(&time_ms, |sample| sample.time_ms);
            let samples = vec![series.samples[index.ok()?]];
            Some(Series { labels: series.labels.clone(), samples, histograms: Vec::new() })
        });
        Ok(at_step.collect())
    }

    /// A limit, or a line that fails the pipeline, must fail only the steps that meet it.
    fn read_ahead(
        &self,
        expression: &LogExpression,
        start_ms: i64,
        step_ms: i64,
    ) -> Result<Option<Vec<Series>>, promql::Error> {
        let steps =
            promql::Steps::range(start_ms, start_ms + (STEPS_AHEAD - 1) * step_ms, step_ms)?;
        match self.reads.log_steps(self.clusters, expression, steps, (start_ms, step_ms)) {
            Err(promql::Error::Execution(_)) => Ok(None),
            read => read.map(Some),
        }
    }
}

/// In samples.
fn size<'a>(all: impl Iterator<Item = &'a Series>) -> usize {
    all.map(|one| one.samples.len() + one.labels.encoded().len() / size_of::<Sample>()).sum()
}
