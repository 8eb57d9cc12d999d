//! Reads of logs and events.

mod export;
mod lines;
mod series;
mod tails;

use std::collections::BTreeSet;
use std::ops::Range;

pub use export::LogExport;
pub use lines::LineSearch;
use logql::{Counting, LogQuery, Windows};
use model::{ClusterSet, Labels};
pub use tails::TailSlot;
pub(crate) use tails::Tails;
use telemetry_store::{EventFilter, LogRead, LogSelection, StoredEvent, StreamPart};

use crate::{Error, Querier};

/// Some of a stream's lines, from the step that ends at `end_ns`.
#[derive(Debug, Clone)]
pub struct Volume {
    pub stream: Labels,
    pub end_ns: i64,
    pub lines: u64,
    pub bytes: u64,
}

impl Querier {
    pub async fn events(
        &self,
        clusters: &ClusterSet,
        filter: &EventFilter<'_>,
    ) -> Result<Vec<StoredEvent>, Error> {
        let read = async { Ok(self.store.events(clusters, filter, &self.read_limits()).await?) };
        self.run(clusters.scope(), read).await
    }

    /// The streams that any of the selectors matches.
    pub async fn log_streams(
        &self,
        clusters: &ClusterSet,
        queries: &[LogQuery],
        period: &Range<i64>,
        part: StreamPart<'_>,
    ) -> Result<BTreeSet<Labels>, Error> {
        let limits = self.read_limits();
        let read = async {
            let mut streams = BTreeSet::new();
            for query in queries {
                streams.extend(
                    self.store
                        .log_streams(clusters, &query.selector, period, part, &limits)
                        .await?,
                );
                if streams.len() > limits.series {
                    return Err(telemetry_store::Error::TooManySeries(limits.series).into());
                }
            }
            Ok(streams)
        };
        self.run(clusters.scope(), read).await
    }

    /// The sizes of streams, in steps from the start of the selection's period.
    pub async fn log_volumes(
        &self,
        clusters: &ClusterSet,
        selection: LogSelection,
        step_ns: i64,
    ) -> Result<Vec<Volume>, Error> {
        let Range { start: start_ns, end: end_ns } = selection.period;
        let windows = Windows {
            start_ns,
            step_ns,
            length_ns: step_ns,
            count: ((end_ns - start_ns) / step_ns + 1) as usize,
        };
        let counting = Counting { attributes: Some(Vec::new()), bytes: true };
        let limits = self.read_limits();
        let max_volumes = limits.samples / size_of::<Volume>().div_ceil(size_of::<model::Sample>());
        let read = async {
            let mut counts = self.store.logs(
                clusters,
                &selection,
                LogRead::Counts(windows, &counting),
                &limits,
            )?;
            let mut volumes = Vec::new();
            while let Some(batch) = counts.next_batch().await? {
                volumes.extend(batch.iter().map(|count| Volume {
                    stream: count.stream().clone(),
                    end_ns:
                        end_ns.min(
                            start_ns + ((count.key().time_ns - start_ns) / step_ns + 1) * step_ns,
                        ),
                    lines: count.lines(),
                    bytes: count.bytes(),
                }));
                if volumes.len() > max_volumes {
                    return Err(telemetry_store::Error::TooManySamples(max_volumes).into());
                }
            }
            Ok(volumes)
        };
        self.run(clusters.scope(), read).await
    }
}
