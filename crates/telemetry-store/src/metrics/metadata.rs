//! The `metadata` table: each metric's type, help and unit.

use std::collections::BTreeSet;

use clickhouse::Row;
use model::ClusterSet;
use model::time::day_of;
use model::wire::{Metadata, Telemetry};
use serde::Serialize;

use crate::insert::date;
use crate::{Error, ReadLimits, Store};

#[derive(Row, Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct MetadataRow<'a> {
    cluster: u32,
    retention_days: u16,
    day: u16,
    metric: &'a str,
    kind: &'a str,
    help: &'a str,
    unit: &'a str,
}

impl Store {
    pub(crate) async fn insert_metadata(&self, messages: &[Telemetry]) -> Result<(), Error> {
        let mut rows = BTreeSet::new();
        for message in messages {
            for metadata in message.metrics.iter().flat_map(|metrics| &metrics.metadata) {
                rows.insert(MetadataRow {
                    cluster: message.cluster_key,
                    retention_days: message.retention_days as u16,
                    day: date(day_of(message.received_ms)),
                    metric: &metadata.metric,
                    kind: &metadata.kind,
                    help: &metadata.help,
                    unit: &metadata.unit,
                });
            }
        }
        self.insert_rows::<MetadataRow>("metadata", &Vec::from_iter(rows)).await
    }

    /// Of one metric or of all, distinct and in order.
    pub async fn metadata(
        &self,
        clusters: &ClusterSet,
        metric: Option<&str>,
        limits: &ReadLimits,
    ) -> Result<Vec<Metadata>, Error> {
        let sql = format!(
            "SELECT DISTINCT metric, kind, help, unit FROM metadata
             WHERE cluster IN {{clusters:Array(UInt32)}} {} ORDER BY ALL LIMIT {}",
            if metric.is_some() { "AND metric IN {metric:Array(String)}" } else { "" },
            limits.series.saturating_add(1)
        );
        let query = self.read(&sql, limits).param("clusters", clusters.keys());
        let query = query.param("metric", metric.as_slice());
        let rows = limits
            .in_time(async { Ok(query.fetch_all::<(String, String, String, String)>().await?) })
            .await?;
        if rows.len() > limits.series {
            return Err(Error::TooManySeries(limits.series));
        }
        Ok(rows
            .into_iter()
            .map(|(metric, kind, help, unit)| Metadata { metric, kind, help, unit })
            .collect())
    }
}
