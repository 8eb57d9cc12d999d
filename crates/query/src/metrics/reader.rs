//! The store as the evaluator's source. It lives on the query's own thread, and blocks it while reading.

use std::cell::Cell;

use futures_util::{StreamExt, TryStreamExt, stream};
use model::time::SECOND_MS;
use model::{ClusterSet, Series};
use promql::{Selection, Source};
use telemetry_store::Store;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::{Error, Querier};

const CONCURRENT_READS: usize = 4;

type Visit<'a> = &'a mut dyn FnMut(&Series) -> Result<(), promql::Error>;

pub struct Reader {
    store: Store,
    clusters: ClusterSet,
    /// For all that is held at once.
    limits: telemetry_store::ReadLimits,
    max_samples: usize,
    runtime: Handle,
    abandoned: watch::Receiver<()>,
    /// The selections that were small enough to read ahead.
    held: Vec<(Selection, Vec<Series>)>,
    samples_read: Cell<usize>,
    failure: Cell<Option<Error>>,
}

impl Reader {
    pub fn new(
        querier: &Querier,
        clusters: ClusterSet,
        runtime: Handle,
        abandoned: watch::Receiver<()>,
    ) -> Self {
        Self {
            store: querier.store.clone(),
            clusters,
            limits: querier.limits.for_store(),
            max_samples: querier.limits.samples,
            runtime,
            abandoned,
            held: Vec::new(),
            samples_read: Cell::new(0),
            failure: Cell::new(None),
        }
    }

    /// Reads the selections together, into half the room. The other half is for those that turn out too large.
    pub fn prefetch(&mut self, selections: Vec<Selection>) -> Result<(), Error> {
        self.held.clear();
        let shares = 2 * selections.len().max(1);
        let limits =
            telemetry_store::ReadLimits { samples: self.limits.samples / shares, ..self.limits };
        let series_held = Cell::new(0);
        let read = async |selection: Selection| {
            if series_held.get() > self.limits.series {
                return Ok(None);
            }
            match self.store.select(&self.clusters, &for_store(&selection), &limits).await {
                Ok(series) => {
                    series_held.set(series_held.get() + series.len());
                    Ok(Some((selection, series)))
                }
                Err(telemetry_store::Error::TooManySamples(_)) => Ok(None),
                Err(error) => Err(error),
            }
        };
        let reads = stream::iter(selections).map(read).buffer_unordered(CONCURRENT_READS);
        let held: Vec<_> =
            self.wait(reads.try_collect::<Vec<_>>())??.into_iter().flatten().collect();
        for (_, series) in &held {
            self.count(series)?;
        }
        self.held = held;
        Ok(())
    }

    /// Why a scan stopped, if the store was the cause.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure.take()
    }

    fn wait<T>(&self, read: impl Future<Output = T>) -> Result<T, Error> {
        let mut abandoned = self.abandoned.clone();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = abandoned.changed() => Err(promql::Error::Cancelled.into()),
                result = read => Ok(result),
            }
        })
    }

    fn count(&self, series: &[Series]) -> Result<usize, Error> {
        let samples = series.iter().map(|one| one.samples.len() + one.histograms.len()).sum();
        self.samples_read.set(self.samples_read.get().saturating_add(samples));
        if self.samples_read.get() > self.max_samples {
            return Err(telemetry_store::Error::TooManySamples(self.max_samples).into());
        }
        Ok(samples)
    }

    /// The outer result is the store's, and the inner the evaluator's.
    fn scan_in_batches(
        &self,
        selection: &Selection,
        visit: Visit,
    ) -> Result<Result<(), promql::Error>, Error> {
        let limits = telemetry_store::ReadLimits {
            samples: (self.limits.samples / 2).max(1),
            ..self.limits
        };
        let selection = for_store(selection);
        let found = self.wait(self.store.find(&self.clusters, &selection, &limits))??;
        // The first batch allows for a sample every second. Later ones go by what was seen.
        let seconds = ((selection.end_ms - selection.start_ms) / SECOND_MS).max(1) as usize;
        let (mut rest, mut size) = (found.as_slice(), limits.samples / seconds);
        let mut series_read = 0;
        while !rest.is_empty() {
            let (batch, after) = rest.split_at(size.clamp(1, rest.len()));
            let series = match self.wait(self.store.select_refs(batch, &selection, &limits))? {
                Err(telemetry_store::Error::TooManySamples(_)) if batch.len() > 1 => {
                    size = batch.len() / 4;
                    continue;
                }
                // One series alone may have all the room.
                Err(telemetry_store::Error::TooManySamples(_)) => {
                    self.wait(self.store.select_refs(batch, &selection, &self.limits))??
                }
                other => other?,
            };
            series_read += series.len();
            if series_read > limits.series {
                return Err(telemetry_store::Error::TooManySeries(limits.series).into());
            }
            let per_series = self.count(&series)? / batch.len() + 1;
            (rest, size) = (after, (limits.samples / 2 / per_series).min(4 * batch.len()));
            if let Err(error) = series.iter().try_for_each(&mut *visit) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}

impl Source for Reader {
    fn scan(&self, selection: &Selection, visit: Visit) -> Result<(), promql::Error> {
        if let Some((_, series)) = self.held.iter().find(|(held, _)| held == selection) {
            return series.iter().try_for_each(visit);
        }
        self.scan_in_batches(selection, visit).unwrap_or_else(|failure| {
            self.failure.set(Some(failure));
            Err(promql::Error::Cancelled)
        })
    }
}

fn for_store(selection: &Selection) -> telemetry_store::Selection<'_> {
    telemetry_store::Selection {
        matchers: &selection.matchers,
        start_ms: selection.start_ms,
        end_ms: selection.end_ms,
        windows: selection.windows.map(|windows| telemetry_store::Windows {
            step_ms: windows.step_ms,
            width_ms: windows.width_ms,
            last_only: windows.latest_only,
        }),
    }
}
