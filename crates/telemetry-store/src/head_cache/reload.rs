//! Fills the copy from ClickHouse after a start, so that dashboards and rules are not slow for an hour.

use std::sync::RwLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use model::time::{DAY_MS, day_of};

use super::cluster::ClusterHead;
use super::{HeadCache, write};
use crate::insert::date;
use crate::metrics::SERIES_PER_READ;
use crate::{Error, ReadLimits, Selection, SeriesSearch, Store};

/// With its labels and first chunk.
const BYTES_PER_SERIES: usize = 700;
const ROWS_PER_APPEND: usize = 1 << 16;
const TIMEOUT: Duration = Duration::from_secs(600);

impl Store {
    /// Reads back the last two hours, unless their series alone would fill the copy. Inserts and reads may go on
    /// meanwhile. After a failure the copy still answers for what came since the start.
    pub async fn reload_recent_samples(&self) -> Result<(), Error> {
        let Some(head_cache) = &self.head_cache else { return Ok(()) };
        let limits = ReadLimits { timeout: TIMEOUT, ..ReadLimits::default() };
        let (start_ms, end_ms) = (head_cache.first_horizon_ms + 1, head_cache.whole_after_ms());
        if start_ms > end_ms {
            return Ok(());
        }
        let sql = format!(
            "SELECT cluster, uniq(series) FROM series WHERE day >= toDate({}) GROUP BY cluster",
            date(day_of(start_ms))
        );
        let counts: Vec<(u32, u64)> = self.read(&sql, &limits).fetch_all().await?;
        let series: usize = counts.iter().map(|(_, series)| *series as usize).sum();
        if series * BYTES_PER_SERIES > head_cache.budget_bytes {
            return Ok(());
        }
        let selection = Selection { matchers: &[], start_ms, end_ms, windows: None };
        for (key, _) in counts {
            // Taken before reading, so that a purge meanwhile discards what is read.
            let cluster = head_cache.cluster(key);
            self.reload_cluster(head_cache, key, &cluster, &selection, &limits).await?;
        }
        head_cache.whole_after_ms.store(head_cache.first_horizon_ms, Ordering::Release);
        Ok(())
    }

    async fn reload_cluster(
        &self,
        head_cache: &HeadCache,
        key: u32,
        cluster: &RwLock<ClusterHead>,
        selection: &Selection<'_>,
        limits: &ReadLimits,
    ) -> Result<(), Error> {
        let mut registered = Vec::new();
        for day in day_of(selection.start_ms)..=day_of(selection.end_ms) {
            let time_ms = i64::from(day) * DAY_MS;
            let search = SeriesSearch { selectors: &[], start_ms: time_ms, end_ms: time_ms };
            let found = self.find_series(&[key], &search, usize::MAX, limits).await?;
            registered.extend(found.into_iter().map(|found| (found, day)));
        }
        write(cluster).register_series(&registered);

        let mut series: Vec<_> = registered.iter().map(|(found, _)| found).collect();
        series.sort_unstable_by_key(|found| found.id);
        series.dedup_by_key(|found| found.id);
        let mut rows = Vec::new();
        for series in series.chunks(SERIES_PER_READ) {
            self.scan_samples(series, selection, false, limits, |row| {
                rows.push(row);
                if rows.len() == ROWS_PER_APPEND {
                    write(cluster).append(&rows);
                    rows.clear();
                    head_cache.shrink();
                }
                Ok(())
            })
            .await?;
        }
        write(cluster).append(&rows);
        head_cache.shrink();
        Ok(())
    }
}
