//! How many samples each day holds, which shows when late ones have come or old ones have expired.

use std::collections::BTreeMap;
use std::ops::Range;

use model::time::{DAY_MS, day_of};
use model::{ClusterSet, METRIC_NAME, Matcher, SeriesId};
use tsdb::{ChunkDecoder, HeadQuery, Selector, Wanted};

use super::{chunks, time_between};
use crate::{Error, ReadLimits, Store};

impl Store {
    /// Repeats may count too. Days without any are left out.
    pub async fn samples_by_day(
        &self,
        clusters: &ClusterSet,
        metrics: &[&str],
        days: Range<u32>,
        limits: &ReadLimits,
    ) -> Result<BTreeMap<u32, u64>, Error> {
        let (start_ms, end_ms) = (i64::from(days.start) * DAY_MS, i64::from(days.end) * DAY_MS - 1);
        let selectors =
            metrics.iter().map(|name| Selector::Matchers(vec![Matcher::equal(METRIC_NAME, name)]));
        let (clusters, selectors, wanted) =
            (clusters.keys(), selectors.collect(), Wanted::UnflushedChunks);
        let unflushed =
            HeadQuery { clusters, selectors, start_ms, end_ms, wanted, max_series: usize::MAX };
        let of_metric = |metric: &&str| {
            let ids = SeriesId::range_of_metric(metric);
            format!(
                "series BETWEEN toUInt128('{}') AND toUInt128('{}')",
                ids.start().0,
                ids.end().0
            )
        };
        let of_metrics = Vec::from_iter(metrics.iter().map(of_metric)).join(" OR ");
        let read = async {
            let (mut counts, mut decoder, mut samples) =
                (BTreeMap::new(), ChunkDecoder::default(), Vec::new());
            for series in self.query_heads(&unflushed, limits).await?.0.series {
                decoder.decode(series.chunks.iter(), &mut samples)?;
                for day in samples.chunk_by(|a, b| day_of(a.time_ms) == day_of(b.time_ms)) {
                    *counts.entry(day_of(day[0].time_ms)).or_default() += day.len() as u64;
                }
            }
            let rows = (
                "toUInt32(toDate(time)) AS d, count() FROM samples",
                time_between(start_ms, end_ms),
            );
            let chunks = (
                "toUInt32(day) AS d, sum(samples) FROM chunks",
                chunks::touching(start_ms, end_ms),
            );
            for (select, range) in
                self.has_sample_rows().await?.then_some(rows).into_iter().chain([chunks])
            {
                let sql = format!(
                    "SELECT {select} WHERE cluster IN {{clusters:Array(UInt32)}} AND ({of_metrics}) AND {range} GROUP BY d"
                );
                let query = self.read(&sql, limits).param("clusters", &unflushed.clusters);
                for (day, count) in query.fetch_all::<(u32, u64)>().await? {
                    *counts.entry(day).or_default() += count;
                }
            }
            counts.retain(|day, _| days.contains(day));
            Ok(counts)
        };
        limits.in_time(read).await
    }
}
