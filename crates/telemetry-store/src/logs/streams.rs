//! Reads streams and their labels. A stream is known for each UTC day on which it has a line.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use clickhouse::Row;
use model::{CLUSTER_LABEL, CUSTOMER_LABEL, ClusterKey, ClusterSet, Labels, Matcher};
use serde::Deserialize;

use super::filter::{days, selector};
use crate::metrics::clusters_for;
use crate::statement::Statement;
use crate::{Error, ReadLimits, Store};

type Pairs = Vec<(String, String)>;

#[derive(Default)]
pub struct Stream {
    pub labels: Labels,
    pub resource: Labels,
}

/// How much of each stream's labels to read. `customer` and `cluster` always come.
#[derive(Debug, Clone, Copy)]
pub enum StreamPart<'a> {
    Whole,
    /// The names, with values that mean nothing.
    Names,
    Label(&'a str),
}

fn stamped(clusters: &ClusterSet, cluster: u32, labels: &Pairs) -> Labels {
    let stamps = clusters.by_key(ClusterKey(cluster)).into_iter().flat_map(|cluster| {
        [(CUSTOMER_LABEL, cluster.customer.id.as_str()), (CLUSTER_LABEL, cluster.id().as_str())]
    });
    Labels::new(labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(stamps))
}

impl Store {
    pub async fn log_streams(
        &self,
        clusters: &ClusterSet,
        matchers: &[Matcher],
        period: &Range<i64>,
        part: StreamPart<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<Labels>, Error> {
        #[derive(Row, Deserialize)]
        struct SeriesRef {
            cluster: u32,
            pairs: Pairs,
        }
        let mut statement = Statement::new(clusters_for(clusters, matchers));
        let pairs = match part {
            StreamPart::Whole => "labels".to_owned(),
            StreamPart::Names => "arrayMap(name -> (name, '-'), mapKeys(labels))".to_owned(),
            StreamPart::Label(name) => format!("[({0}, labels[{0}])]", statement.text(name)),
        };
        let sql = format!(
            "SELECT DISTINCT cluster, {pairs}::Array(Tuple(String, String)) AS pairs FROM log_streams WHERE {} AND {}",
            days(&statement, period),
            selector(&mut statement, matchers),
        );
        let mut rows = statement.read(self, &sql, limits)?.fetch::<SeriesRef>()?;
        let (mut streams, mut bytes) = (Vec::new(), 0);
        while let Some(SeriesRef { cluster, pairs }) = rows.next().await? {
            let labels = stamped(clusters, cluster, &pairs);
            bytes += labels.encoded().len() as u64;
            streams.push(labels);
            if streams.len() > limits.series {
                return Err(Error::TooManySeries(limits.series));
            }
            if bytes > limits.memory_bytes {
                return Err(Error::TooMuchMemory);
            }
        }
        Ok(streams)
    }

    pub(super) async fn streams_by_id(
        &self,
        clusters: &ClusterSet,
        ids: BTreeSet<(u32, u64)>,
        period: &Range<i64>,
        limits: &ReadLimits,
    ) -> Result<Vec<((u32, u64), Arc<Stream>)>, Error> {
        #[derive(Row, Deserialize)]
        struct SeriesRef {
            cluster: u32,
            stream: u64,
            labels: Pairs,
            resource: Pairs,
        }
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (keys, ids): (BTreeSet<_>, Vec<_>) = ids.into_iter().unzip();
        let statement = Statement::new(keys.into_iter().collect());
        let sql = format!(
            "SELECT cluster, stream, labels, resource FROM log_streams \
             WHERE {} AND stream IN {{ids:Array(UInt64)}} LIMIT 1 BY cluster, stream",
            days(&statement, period),
        );
        let rows: Vec<SeriesRef> =
            statement.read(self, &sql, limits)?.param("ids", ids).fetch_all().await?;
        let streams = rows.into_iter().map(|row| {
            let stream = Stream {
                labels: stamped(clusters, row.cluster, &row.labels),
                resource: Labels::new(row.resource),
            };
            ((row.cluster, row.stream), Arc::new(stream))
        });
        Ok(streams.collect())
    }
}
