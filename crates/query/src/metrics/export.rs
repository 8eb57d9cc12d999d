//! Exports of series. Each piece is a query of its own, so a client that reads slowly holds no slot.

use model::{ClusterSet, Scope};
use telemetry_store::{Encode, ExportOrder, ReadLimits, SeriesSearch};

use crate::{Error, Querier};

pub struct SeriesExport {
    querier: Querier,
    scope: Scope,
    pieces: telemetry_store::SeriesExport,
}

impl Querier {
    pub fn export_series(
        &self,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        order: ExportOrder,
        encode: Encode,
    ) -> SeriesExport {
        let limits = ReadLimits { samples: self.limits.samples, ..self.read_limits() };
        let pieces = self.store.export_series(clusters, search, order, encode, limits);
        SeriesExport { querier: self.clone(), scope: clusters.scope().clone(), pieces }
    }
}

impl SeriesExport {
    /// A piece may be empty.
    pub async fn next_piece(&mut self) -> Result<Option<Vec<u8>>, Error> {
        self.querier.run(&self.scope, async { Ok(self.pieces.next_piece().await?) }).await
    }
}
