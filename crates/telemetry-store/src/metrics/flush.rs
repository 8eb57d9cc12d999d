//! Moves samples from a head to ClickHouse, and back into a new head.

use std::collections::BTreeSet;

use foldhash::HashMap;
use model::SeriesId;
use tsdb::{Chunk, Chunks, Head, MAX_TIME_MS, Unlabelled};

use super::chunks::{self, ChunkRow, next_chunk};
use super::series::{SeriesDay, SeriesRefRow};
use super::{SERIES_PER_READ, date_of};
use crate::native::FixedBlocks;
use crate::{Error, ReadLimits, Store};

/// A reload makes room after this many chunks.
const CHUNKS_PER_CHECK: usize = 1 << 17;

impl Store {
    /// Stores what [`Head::seal`] gave, or the part of it that some clusters have.
    pub async fn flush_sealed(
        &self,
        head: &Head,
        sealed: &[(u32, SeriesId, Chunks)],
        partition: u32,
    ) -> Result<(), Error> {
        let limits = ReadLimits::for_labels();
        self.insert_series(head, limits.in_time(self.missing_labels(sealed, &limits)).await?)
            .await?;
        self.insert_chunks(sealed, partition).await?;
        tasks::block_in_place(|| head.mark_flushed(sealed));
        Ok(())
    }

    #[cfg(any(test, feature = "testing"))]
    pub async fn flush(&self, head: &Head, partition: u32) -> Result<(), Error> {
        self.flush_sealed(head, &head.seal(), partition).await
    }

    /// Stores messages whole, as a writer does in the end.
    #[cfg(any(test, feature = "testing"))]
    pub async fn insert_and_flush(&self, messages: &[model::wire::Telemetry]) -> Result<(), Error> {
        let head = Head::default();
        messages.iter().for_each(|message| head.append(message));
        self.insert(messages).await?;
        self.flush(&head, 0).await
    }

    /// ClickHouse is asked each time, since it may have been restored or replaced.
    async fn missing_labels(
        &self,
        series: &[(u32, SeriesId, Chunks)],
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesDay>, Error> {
        let (mut missing, mut days) = (HashMap::default(), BTreeSet::new());
        for (cluster, id, chunks) in series {
            for chunk in chunks.iter() {
                let day = date_of(chunk.first_ms);
                days.insert((*cluster, day));
                missing.insert((*cluster, chunk.retention_days, day, *id), chunk.has(Chunk::DELTA));
            }
        }
        // A list of the pairs could pass the limit on a statement's length.
        let (clusters, days): (BTreeSet<_>, BTreeSet<_>) = days.into_iter().unzip();
        if !missing.is_empty() {
            let sql = "SELECT cluster, retention_days, day, series FROM series
                       WHERE cluster IN {clusters:Array(UInt32)} AND toUInt16(day) IN {days:Array(UInt16)}";
            let query = self.read(sql, limits);
            let query = query
                .param("clusters", Vec::from_iter(clusters))
                .param("days", Vec::from_iter(days));
            let columns = [
                ("cluster", "UInt32", 4),
                ("retention_days", "UInt16", 2),
                ("day", "Date", 2),
                ("series", "UInt128", 16),
            ];
            let mut blocks = FixedBlocks::fetch(query, columns)?;
            while let Some([clusters, retentions, days, ids]) = blocks.next().await? {
                for (row, id) in ids.as_chunks().0.iter().enumerate() {
                    let [retention, day] =
                        [retentions, days].map(|it| u16::from_le_bytes(it.as_chunks().0[row]));
                    let cluster = u32::from_le_bytes(clusters.as_chunks().0[row]);
                    missing.remove(&(cluster, retention, day, SeriesId(u128::from_le_bytes(*id))));
                }
            }
        }
        let row = |((cluster, retention_days, day, id), is_delta)| SeriesDay {
            retention_days,
            day,
            cluster,
            id,
            is_delta,
        };
        let mut missing: Vec<_> = missing.into_iter().map(row).collect();
        missing.sort_unstable();
        Ok(missing)
    }

    /// Gives a head the labels that ClickHouse has for series whose samples came without.
    pub async fn find_labels(&self, head: &Head, unlabelled: &[Unlabelled]) -> Result<(), Error> {
        for Unlabelled { cluster, ids, oldest_ms } in unlabelled {
            let ids =
                Vec::from_iter(ids.iter().map(|id| id.0).filter(|_| ids.len() <= SERIES_PER_READ));
            let sql = format!(
                "SELECT cluster, series, labels, delta FROM series WHERE cluster = {cluster} AND day >= toDate({}) {}",
                date_of(*oldest_ms).saturating_sub(1),
                if ids.is_empty() { "" } else { "AND series IN {series:Array(UInt128)}" }
            );
            let limits = ReadLimits::for_labels();
            let mut rows = self.read(&sql, &limits).param("series", ids).fetch::<SeriesRefRow>()?;
            while let Some(found) =
                limits.in_time(async { Ok(rows.next().await?) }).await?.map(SeriesRefRow::into_ref)
            {
                head.set_labels(found.cluster, found.id, &found.labels, found.delta);
            }
        }
        Ok(())
    }

    /// Reads back what a partition has flushed from `from_ms` on, so that dashboards and rules need no statement.
    /// Returns false, and does nothing, while some of that time is still in the `samples` table.
    pub async fn reload(
        &self,
        head: &Head,
        (partition, partitions): (u32, u32),
        from_ms: i64,
        make_room: impl Fn(),
    ) -> Result<bool, Error> {
        if self.newest_sample_row_ms().await?.is_some_and(|newest_ms| newest_ms >= from_ms) {
            return Ok(false);
        }
        head.begin_reload();
        // By where they were flushed from, which differs from where they would go now if the partitions have changed.
        let sql = format!(
            "{} WHERE {} AND bus_partition % {partitions} = {partition}",
            chunks::SELECT,
            chunks::touching(from_ms, MAX_TIME_MS)
        );
        let query = self.read(&sql, &ReadLimits::for_bulk_work()).with_setting("max_threads", "1");
        let (mut rows, mut count) =
            (query.with_setting("select_sequential_consistency", "1").fetch::<ChunkRow>()?, 0);
        while let Some(((cluster, id), chunk)) = next_chunk(&mut rows).await? {
            head.reload(cluster, id, chunk);
            count += 1;
            if count % CHUNKS_PER_CHECK == 0 {
                make_room();
            }
        }
        self.find_labels(head, &head.unlabelled()).await?;
        head.finish_reload(from_ms);
        Ok(true)
    }
}
