//! Reads of traces.

use std::cmp::Reverse;

use model::ClusterSet;
use telemetry_store::{Direction, SpanSelection, TagNames, TraceMatch};
use traceql::Field;

use crate::slices::slices;
use crate::{Error, Querier};

impl Querier {
    /// Each span as an OTLP `ResourceSpans` of its own. None if there is no such trace.
    pub async fn trace(&self, clusters: &ClusterSet, id: [u8; 16]) -> Result<Vec<Vec<u8>>, Error> {
        let read = async { Ok(self.store.trace(clusters, id, &self.read_limits()).await?) };
        self.run(clusters.scope(), read).await
    }

    /// The `limit` traces with the newest selected spans, latest start first. Each has up to `spans` of those, with
    /// their values of `shown`.
    pub async fn search_traces(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        shown: &[&Field],
        limit: usize,
        spans: usize,
    ) -> Result<Vec<TraceMatch>, Error> {
        let limits = self.read_limits();
        let search = async {
            let mut ids = Vec::new();
            for period in slices(selection.period.clone(), Direction::Backward) {
                let slice = SpanSelection { period, ..selection.clone() };
                let mut found = self.store.trace_ids(clusters, &slice, limit, &limits).await?;
                // A trace can have spans on both sides of a cut.
                found.retain(|id| !ids.contains(id));
                ids.extend(found.into_iter().take(limit - ids.len()));
                if ids.len() == limit {
                    break;
                }
            }
            let mut traces = self
                .store
                .describe_traces(clusters, selection, &ids, (shown, spans), &limits)
                .await?;
            traces.sort_by_key(|trace| Reverse(trace.start_ns));
            Ok(traces)
        };
        self.run(clusters.scope(), search).await
    }

    pub async fn tag_names(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        limit: usize,
    ) -> Result<TagNames, Error> {
        let read = async {
            Ok(self.store.tag_names(clusters, selection, limit, &self.read_limits()).await?)
        };
        self.run(clusters.scope(), read).await
    }

    pub async fn tag_values(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        field: &Field,
        limit: usize,
    ) -> Result<Vec<String>, Error> {
        let limits = self.read_limits();
        let read =
            async { Ok(self.store.tag_values(clusters, selection, field, limit, &limits).await?) };
        self.run(clusters.scope(), read).await
    }
}
