//! The `samples` table, in which earlier releases stored one row for each sample. Its days are converted to chunks one
//! at a time, and reads take its rows until then.

use std::io::Read;
use std::sync::atomic::Ordering;

use foldhash::HashSet;
use futures_util::{Stream, stream};
use model::time::SECOND_MS;
use model::{ClusterKey, RetentionDays, SeriesId};
use tsdb::{Chunks, Packed, Point};

use super::{Key, date_of, join_time, time_between};
use crate::native::{Fixed, FixedBlocks};
use crate::{Error, ReadLimits, Store};

/// As a statement or a backup gives them.
const COLUMNS: [Fixed; 7] = [
    ("cluster", "UInt32", 4),
    ("retention_days", "UInt16", 2),
    ("series", "UInt128", 16),
    ("time", "DateTime", 4),
    ("millis", "UInt16", 2),
    ("mantissa", "Int64", 8),
    ("scale", "UInt8", 1),
];
const SELECT: &str =
    "SELECT cluster, retention_days, series, time, millis, mantissa, scale FROM samples";
const INSERT_BYTES: usize = 16 << 20;

/// Rows that follow each other and have one series, retention and day.
#[derive(Default)]
struct Run {
    key: Option<(Key, u16, u16)>,
    points: Vec<Point>,
}

impl Run {
    /// Hands over the runs that end in this block. `None` ends the last.
    fn push(
        &mut self,
        block: Option<[&[u8]; 7]>,
        is_delta: impl Fn(Key, u16) -> bool,
        mut take: impl FnMut(Key, Chunks),
    ) {
        let mut switch = |run: &mut Self, next| {
            if let Some((key, retention_days, day)) = std::mem::replace(&mut run.key, next) {
                let mut chunks = Chunks::default();
                chunks.seal(&mut run.points, retention_days, is_delta(key, day));
                run.points.clear();
                take(key, chunks);
            }
        };
        let Some([clusters, retentions, ids, seconds, millis, mantissas, scales]) = block else {
            return switch(self, None);
        };
        for (row, &scale) in scales.iter().enumerate() {
            let [cluster, second] =
                [clusters, seconds].map(|it| u32::from_le_bytes(it.as_chunks().0[row]));
            let [retention, millis] =
                [retentions, millis].map(|it| u16::from_le_bytes(it.as_chunks().0[row]));
            let (id, time_ms) =
                (SeriesId(u128::from_le_bytes(ids.as_chunks().0[row])), join_time(second, millis));
            let key = Some(((cluster, id), retention, date_of(time_ms)));
            if key != self.key {
                switch(self, key);
            }
            let mantissa = i64::from_le_bytes(mantissas.as_chunks().0[row]);
            self.points.push((time_ms, Packed { mantissa, scale }));
        }
    }
}

impl Store {
    pub async fn has_sample_rows(&self) -> Result<bool, Error> {
        Ok(self.newest_sample_row_ms().await?.is_some())
    }

    pub(super) async fn newest_sample_row_ms(&self) -> Result<Option<i64>, Error> {
        if self.is_converted.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let newest = self.read("SELECT count(), max(time) FROM samples", &ReadLimits::default());
        let (rows, second) = newest.fetch_one::<(u64, u32)>().await?;
        self.is_converted.store(rows == 0, Ordering::Relaxed);
        Ok((rows > 0).then(|| (i64::from(second) + 1) * SECOND_MS - 1))
    }

    /// Hands over the rows of these series as chunks. Call it before reading `chunks`, to which they move.
    pub(super) async fn read_sample_rows(
        &self,
        series: &[Key],
        (start_ms, end_ms): (i64, i64),
        is_delta: impl Fn(Key) -> bool,
        limits: &ReadLimits,
        mut take: impl FnMut(Key, &Chunks) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let query = self.read_series(SELECT, series, &time_between(start_ms, end_ms), limits);
        let (mut blocks, mut run, mut more) =
            (FixedBlocks::fetch(query, COLUMNS)?, Run::default(), true);
        while more {
            let (block, mut ended) = (blocks.next().await?, Vec::new());
            more = block.is_some();
            run.push(block, |key, _| is_delta(key), |key, chunks| ended.push((key, chunks)));
            ended.iter().try_for_each(|(key, chunks)| take(*key, chunks))?;
        }
        Ok(())
    }

    /// Converts the newest day, and returns whether there was one. Its rows are dropped last, so after a kill it is
    /// only done again. Nothing may insert into `samples` meanwhile.
    pub async fn convert_sample_rows(&self) -> Result<bool, Error> {
        let Some(day) = self.newest_sample_row_ms().await?.map(date_of) else { return Ok(false) };
        let sql =
            format!("{SELECT} WHERE toDate(time) = toDate({day}) ORDER BY cluster, series, time");
        let query = self.read(&sql, &ReadLimits::for_bulk_work()).with_setting("max_threads", "1");
        let blocks =
            FixedBlocks::fetch(query.with_setting("select_sequential_consistency", "1"), COLUMNS)?;
        self.convert(blocks, &format!("day = toDate({day})")).await?;
        for server in self.servers.on_own_tables() {
            for class in RetentionDays::CLASSES {
                let drop =
                    format!("ALTER TABLE samples DROP PARTITION tuple({class}, toDate({day}))");
                server
                    .query_raw(&drop)
                    .with_setting("max_partition_size_to_drop", "0")
                    .execute()
                    .await?;
            }
        }
        Ok(true)
    }

    /// Takes the table from a backup.
    pub(crate) async fn convert_dump(
        &self,
        cluster: ClusterKey,
        mut dump: impl Read,
    ) -> Result<(), Error> {
        let pieces = std::iter::from_fn(|| {
            let mut piece = Vec::new();
            let read = dump.by_ref().take(1 << 20).read_to_end(&mut piece);
            read.map(|bytes| (bytes > 0).then_some(piece)).transpose()
        });
        self.convert(
            FixedBlocks::new(stream::iter(pieces), COLUMNS),
            &format!("cluster = {}", cluster.0),
        )
        .await
    }

    /// `within` is a condition on `series` that holds for all of the rows.
    async fn convert<B: Stream<Item = Result<D, E>> + Unpin, D: AsRef<[u8]>, E>(
        &self,
        mut blocks: FixedBlocks<B, 7>,
        within: &str,
    ) -> Result<(), Error>
    where
        Error: From<E>,
    {
        let deltas = format!("SELECT cluster, series, day FROM series WHERE delta AND {within}");
        let deltas =
            self.read(&deltas, &ReadLimits::for_bulk_work()).fetch_all::<(u32, u128, u16)>();
        let deltas = HashSet::from_iter(deltas.await?);
        let (mut run, mut converted, mut bytes, mut more) = (Run::default(), Vec::new(), 0, true);
        while more {
            let block = blocks.next().await?;
            more = block.is_some();
            run.push(
                block,
                |(cluster, id), day| deltas.contains(&(cluster, id.0, day)),
                |(cluster, id), chunks| {
                    bytes += size_of::<(Key, Chunks)>() + chunks.0.len();
                    converted.push((cluster, id, chunks));
                },
            );
            if bytes >= INSERT_BYTES || !more {
                self.insert_chunks(&std::mem::take(&mut converted), 0).await?;
                bytes = 0;
            }
        }
        Ok(())
    }
}
