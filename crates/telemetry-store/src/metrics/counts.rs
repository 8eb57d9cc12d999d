//! How many samples each day holds, which shows when late ones have come or old ones have expired.

use std::collections::BTreeMap;
use std::ops::Range;

use model::time::DAY_MS;
use model::{ClusterSet, SeriesId};

use super::split_time;
use crate::{Error, ReadLimits, Store};

impl Store {
    /// Repeats count too. Days without any are left out.
    pub async fn samples_by_day(
        &self,
        clusters: &ClusterSet,
        metrics: &[&str],
        days: Range<u32>,
        limits: &ReadLimits,
    ) -> Result<BTreeMap<u32, u64>, Error> {
        let of_metric = |metric: &&str| {
            let ids = SeriesId::range_of_metric(metric);
            format!(
                "series BETWEEN toUInt128('{}') AND toUInt128('{}')",
                ids.start().0,
                ids.end().0
            )
        };
        let [first, end] = [days.start, days.end].map(|day| split_time(i64::from(day) * DAY_MS).0);
        let sql = format!(
            "SELECT toUInt32(toDate(time)) AS day, count() FROM samples
             WHERE cluster IN {{clusters:Array(UInt32)}} AND ({}) AND time >= {first} AND time < {end} GROUP BY day",
            metrics.iter().map(of_metric).collect::<Vec<_>>().join(" OR ")
        );
        let rows =
            self.read(&sql, limits).param("clusters", clusters.keys()).fetch_all::<(u32, u64)>();
        let read = async {
            self.flush_samples().await?;
            Ok(rows.await?.into_iter().collect())
        };
        limits.in_time(read).await
    }
}
