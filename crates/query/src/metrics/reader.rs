//! The store as the evaluator's source. It lives on the query's own thread, and blocks it while reading.

use std::cell::Cell;

use model::memory::{OutOfMemory, QueryMemory};
use model::{ClusterSet, Series};
use promql::{Selection, Source, VisitRollups};
use telemetry_store::{ReadLimits, Store};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::{Error, Querier};

pub struct Reader {
    store: Store,
    clusters: ClusterSet,
    limits: ReadLimits,
    runtime: Handle,
    abandoned: watch::Receiver<()>,
    /// A range query needs no order, since its answer is sorted in the end.
    pub in_label_order: bool,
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
        // A scan holds one series' samples at a time.
        let limits = ReadLimits { samples: querier.limits.samples, ..querier.read_limits() };
        let (store, (samples_read, failure)) = (querier.store.clone(), Default::default());
        Self {
            store,
            clusters,
            limits,
            runtime,
            abandoned,
            in_label_order: true,
            samples_read,
            failure,
        }
    }

    pub fn memory(&self) -> &QueryMemory {
        &self.limits.memory
    }

    /// Why a scan was cancelled, if the store was the cause.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure.take()
    }

    fn fail(&self, error: telemetry_store::Error) -> promql::Error {
        match error {
            // Fewer steps at a time may fit.
            telemetry_store::Error::OutOfMemory(cause @ OutOfMemory::Query(_)) => cause.into(),
            other => {
                self.failure.set(Some(other.into()));
                promql::Error::Cancelled
            }
        }
    }

    fn wait<T>(
        &self,
        read: impl Future<Output = Result<T, telemetry_store::Error>>,
    ) -> Result<T, promql::Error> {
        let mut abandoned = self.abandoned.clone();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = abandoned.changed() => Err(promql::Error::Cancelled),
                result = read => result.map_err(|error| self.fail(error)),
            }
        })
    }

    fn read(
        &self,
        selection: &Selection,
        alignment_ms: Option<i64>,
        visit: &mut VisitRollups,
    ) -> Result<(), promql::Error> {
        use telemetry_store::Error::{TooManySamples, TooManySeries};
        let (selection, limits) = (for_store(selection), &self.limits);
        let mut scan =
            self.wait(self.store.scan(&self.clusters, &selection, alignment_ms, limits))?;
        let mut series_read = 0;
        while let Some(mut batch) = self.wait(scan.next_batch())? {
            if self.in_label_order {
                batch.sort_by_labels();
            }
            while let Some((series, rollups)) =
                batch.next_series().map_err(|error| self.fail(error))?
            {
                series_read += 1;
                self.samples_read.update(|read| {
                    read + series.samples.len() + series.histograms.len() + rollups.len()
                });
                if series_read > limits.series {
                    return Err(self.fail(TooManySeries(limits.series)));
                }
                if self.samples_read.get() > limits.samples {
                    return Err(self.fail(TooManySamples(limits.samples)));
                }
                visit(series, rollups)?;
            }
        }
        Ok(())
    }
}

impl Source for Reader {
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), promql::Error>,
    ) -> Result<(), promql::Error> {
        self.read(selection, None, &mut |series, _| visit(series))
    }

    fn scan_rollups(
        &self,
        selection: &Selection,
        alignment_ms: i64,
        visit: &mut VisitRollups,
    ) -> Result<(), promql::Error> {
        self.read(selection, Some(alignment_ms), visit)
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
