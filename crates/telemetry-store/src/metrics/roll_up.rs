//! Builds the rollups of a closed day from its chunks, and builds them again after late samples.

use clickhouse::Row;
use foldhash::HashMap;
use model::Sample;
use model::time::{DAY_MS, HOUR_MS, SECOND_MS};
use model::wire::Histogram;
use prost::Message;
use serde::{Deserialize, Serialize};
use tsdb::rollup::{self, PERIODS_MS};
use tsdb::{Chunk, ChunkDecoder, Chunks};

use super::chunks::{self, ChunkRow, next_chunk};
use super::deltas::add_histogram;
use super::{Key, SERIES_PER_READ, date_of};
use crate::insert::as_string;
use crate::{Error, ReadLimits, Store};

/// By then the heads have flushed the day's last samples.
const CLOSED_AFTER_MS: i64 = HOUR_MS;
/// A day that has had its rollups waits this long after an insert, in case an import is still adding to it.
const QUIET_MS: i64 = 30 * SECOND_MS;
/// With fewer samples than this in a period, its rollup is hardly quicker to read than they are.
const MIN_SAMPLES: [usize; 2] = [12, 30];
const INSERT_BYTES: usize = 16 << 20;

/// A cluster's day whose rollups are missing or out of date.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Row, Deserialize)]
pub struct PendingDay {
    cluster: u32,
    day: u16,
    version: u64,
    /// It may be built from then on.
    pub due_ms: i64,
}

#[derive(Row, Serialize)]
struct NewRow {
    cluster: u32,
    retention_days: u16,
    day: u16,
    series: u128,
    version: u64,
    flags: u8,
    #[serde(serialize_with = "as_string")]
    hours: Vec<u8>,
    #[serde(serialize_with = "as_string")]
    five_minutes: Vec<u8>,
    #[serde(serialize_with = "as_string")]
    histogram_total: Vec<u8>,
}

impl Store {
    /// Of the days that were closed at `now_ms`, the newest first.
    pub async fn pending_rollups(&self, now_ms: i64) -> Result<Vec<PendingDay>, Error> {
        let sql = format!(
            "SELECT cluster, day, toUInt64(sum(inserts)) AS version,
                    if(max(rolled_up) = 0, 0, toInt64(max(inserted_at)) * 1000 + {QUIET_MS}) AS due_ms
             FROM day_versions WHERE day < toDate({}) GROUP BY cluster, day HAVING version > max(rolled_up)
             ORDER BY day DESC, cluster",
            date_of(now_ms - CLOSED_AFTER_MS)
        );
        Ok(self
            .read(&sql, &ReadLimits::default())
            .with_setting("max_threads", "1")
            .fetch_all()
            .await?)
    }

    /// Call it only once the `samples` table is empty. Reads use the rollups once all of them are stored.
    pub async fn roll_up(&self, pending: &PendingDay) -> Result<(), Error> {
        let PendingDay { cluster, day, version, .. } = *pending;
        let sql = format!(
            "{} WHERE cluster = {cluster} AND day = toDate({day}) ORDER BY cluster, series",
            chunks::SELECT
        );
        let query = self.read(&sql, &ReadLimits::for_bulk_work()).with_setting("max_threads", "1");
        let query = query
            .with_setting("select_sequential_consistency", "1")
            .with_setting("max_block_size", "8192");
        let mut stored = query.fetch::<ChunkRow>()?;
        let (mut decoder, mut samples) = (ChunkDecoder::default(), Vec::new());
        let (mut open, mut chunks, mut rows, mut bytes) = (None, Chunks::default(), Vec::new(), 0);
        loop {
            let next = next_chunk(&mut stored).await?;
            let key = next.map(|(key, _)| key);
            if let Some(ended) =
                std::mem::replace(&mut open, key).filter(|ended| Some(*ended) != key)
            {
                decoder.decode(chunks.iter(), &mut samples)?;
                let row = rows.push_mut(row_of(pending, ended, &chunks, &samples));
                bytes += size_of::<NewRow>() + row.hours.len() + row.five_minutes.len();
                chunks.0.clear();
            }
            next.into_iter().for_each(|(_, chunk)| chunks.push(chunk));
            if bytes >= INSERT_BYTES || key.is_none() {
                self.add_histogram_totals(&mut rows, day).await?;
                self.insert_rows::<NewRow>("rollups", &std::mem::take(&mut rows)).await?;
                bytes = 0;
            }
            if key.is_none() {
                return self.insert_versions([(cluster, day, 0, 0, version)].into_iter()).await;
            }
        }
    }

    /// So that the running total of a delta histogram needs only a row for each earlier day.
    async fn add_histogram_totals(&self, rows: &mut [NewRow], day: u16) -> Result<(), Error> {
        let key = |row: &NewRow| (row.cluster, model::SeriesId(row.series));
        let deltas = rows.iter().filter(|row| row.flags == Chunk::DELTA | Chunk::HISTOGRAMS);
        let (start_ms, mut totals) =
            (i64::from(day) * DAY_MS, HashMap::<Key, Histogram>::default());
        for series in Vec::from_iter(deltas.map(key)).chunks(SERIES_PER_READ) {
            let add = |key, _, delta| {
                add_histogram(totals.entry(key).or_default(), &delta);
                Ok(())
            };
            self.scan_histograms(
                series,
                start_ms..=start_ms + DAY_MS - 1,
                &ReadLimits::for_bulk_work(),
                add,
            )
            .await?;
        }
        for row in rows {
            row.histogram_total =
                totals.get(&key(row)).map(Message::encode_to_vec).unwrap_or_default();
        }
        Ok(())
    }
}

fn row_of(pending: &PendingDay, (cluster, id): Key, chunks: &Chunks, samples: &[Sample]) -> NewRow {
    let flags = chunks.iter().fold(0, |flags, chunk| flags | chunk.flags);
    let retention_days = chunks.iter().map(|chunk| chunk.retention_days).max().unwrap_or_default();
    let is_uniform =
        chunks.iter().all(|chunk| (chunk.flags, chunk.retention_days) == (flags, retention_days));
    let can_summarize =
        is_uniform && flags & Chunk::HISTOGRAMS == 0 && rollup::can_summarize(samples);
    let [hours, five_minutes] = [0, 1].map(|index| {
        let mut rollups = Vec::new();
        // Deltas are only ever summed by the hour, and then however few they are.
        let min_samples = match (flags & Chunk::DELTA, index) {
            (0, _) => MIN_SAMPLES[index],
            (_, 0) => 0,
            _ => return Vec::new(),
        };
        if can_summarize {
            rollup::summarize(samples, PERIODS_MS[index], &mut rollups);
        }
        match !rollups.is_empty() && samples.len() >= min_samples * rollups.len() {
            true => rollup::encode(&rollups, PERIODS_MS[index]),
            false => Vec::new(),
        }
    });
    let PendingDay { day, version, .. } = *pending;
    NewRow {
        cluster,
        retention_days,
        day,
        series: id.0,
        version,
        flags,
        hours,
        five_minutes,
        histogram_total: Vec::new(),
    }
}
