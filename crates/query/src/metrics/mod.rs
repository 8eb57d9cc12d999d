//! PromQL over the store.
//!
//! Labels, chunks, intermediate results and the answer all count against the query's memory. Steps that do not fit
//! are evaluated in slices.

mod export;
pub(crate) mod reader;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;

use model::{ClusterSet, Labels, Series};
use promql::{Outcome, Query, Steps, Value};
use tokio::runtime::Handle;

pub use self::export::SeriesExport;
use self::reader::Reader;
use crate::{Error, Querier, compute};

/// An answer and its text take about this many times what the answer does.
const PRINTED_SIZE: usize = 4;

impl Querier {
    /// `render` runs on the query's own thread and within its limits, since printing can cost as much as evaluating.
    pub async fn promql<T: Send + 'static>(
        &self,
        clusters: &ClusterSet,
        text: &str,
        steps: Steps,
        render: impl FnOnce(Outcome) -> T + Send + 'static,
    ) -> Result<T, Error> {
        // Dropping this future drops the sender, which ends the reads that the thread is waiting for.
        let (_waiting, abandoned) = tokio::sync::watch::channel(());
        let mut reader = Reader::new(self, clusters.clone(), Handle::current(), abandoned);
        reader.in_label_order = steps.is_instant();
        let (text, querier) = (text.to_owned(), self.clone());
        let answer = compute(move |cancelled| {
            let query = Query::parse(&text)?;
            let mut outcome = evaluate(&query, steps, &reader, cancelled)?;
            reader.memory().charge(PRINTED_SIZE * bytes(&outcome.value))?;
            outcome.warnings.extend(query.selectors().next().and_then(|_| querier.lag_warning()));
            Ok(render(outcome))
        });
        self.run(clusters.scope(), answer).await
    }
}

fn evaluate(
    query: &Query,
    steps: Steps,
    reader: &Reader,
    cancelled: &AtomicBool,
) -> Result<Outcome, Error> {
    let (memory, memory_bytes) = (reader.memory(), reader.memory().limit());
    let limits =
        promql::EvalLimits { max_bytes: memory_bytes / 2, memory: Some(memory), cancelled };
    let mut held = memory.reservation();
    let too_large = || promql::Error::Memory { limit: memory_bytes }.into();
    let mut answer = RangeResult::default();
    let (mut rest, mut length) = (steps, steps.count());
    while rest.count() > 0 {
        let (slice, after) = rest.split_at(length);
        match query.evaluate(slice, reader, &limits) {
            Ok(outcome) if answer.bytes + bytes(&outcome.value) > memory_bytes / PRINTED_SIZE => {
                return Err(too_large());
            }
            Ok(outcome) if slice == steps => return Ok(outcome),
            Ok(outcome) => {
                answer.append(outcome);
                held.grow_to(answer.bytes)?;
                rest = after;
            }
            Err(promql::Error::Memory { .. }) if slice.count() > 1 => {
                length = slice.count().div_ceil(4)
            }
            Err(promql::Error::Memory { .. }) => return Err(too_large()),
            Err(error) => return Err(reader.take_failure().unwrap_or(error.into())),
        }
    }
    Ok(answer.finish())
}

fn bytes(value: &Value) -> usize {
    let (Value::Vector(all) | Value::Matrix(all)) = value else { return 0 };
    all.iter().map(|series| series.labels.encoded().len() + point_bytes(series)).sum()
}

fn point_bytes(series: &Series) -> usize {
    let histograms =
        series.histograms.iter().map(|(_, histogram)| promql::histogram::bytes(histogram));
    size_of_val(series.samples.as_slice()) + histograms.sum::<usize>()
}

/// The slices of a range query, joined.
#[derive(Default)]
struct RangeResult {
    series: BTreeMap<Labels, Series>,
    warnings: BTreeSet<String>,
    infos: BTreeSet<String>,
    bytes: usize,
}

impl RangeResult {
    fn append(&mut self, outcome: Outcome) {
        self.warnings.extend(outcome.warnings);
        self.infos.extend(outcome.infos);
        let Value::Matrix(parts) = outcome.value else { return };
        for part in parts {
            self.bytes += point_bytes(&part);
            let whole = self.series.entry(part.labels).or_insert_with_key(|labels| {
                self.bytes += labels.encoded().len();
                Series { labels: labels.clone(), ..Series::default() }
            });
            whole.samples.extend(part.samples);
            whole.histograms.extend(part.histograms);
        }
    }

    fn finish(self) -> Outcome {
        Outcome {
            value: Value::Matrix(self.series.into_values().collect()),
            warnings: self.warnings.into_iter().collect(),
            infos: self.infos.into_iter().collect(),
        }
    }
}
