//! The `chunks` table.

use std::collections::BTreeSet;

use clickhouse::Row;
use clickhouse::query::RowCursor;
use model::SeriesId;
use serde::Deserialize;
use tsdb::{Chunk, Chunks};

use super::{Key, date_of};
use crate::{Error, Store, native};

/// ClickHouse holds about three times an insert's size.
const INSERT_BYTES: usize = 32 << 20;
/// What a row takes besides its encoded samples.
const ROW_BYTES: usize = 64;

pub(super) const SELECT: &str = "SELECT cluster, series, retention_days, first_ms, span_ms, samples, flags, times, floats FROM chunks";

#[derive(Row, Deserialize)]
pub(super) struct ChunkRow<'a> {
    cluster: u32,
    series: u128,
    retention_days: u16,
    first_ms: i64,
    span_ms: u32,
    samples: u16,
    flags: u8,
    times: &'a [u8],
    floats: &'a [u8],
}

/// Reads the rows of a statement that begins with [`SELECT`].
pub(super) async fn next_chunk<'a>(
    rows: &'a mut RowCursor<ChunkRow<'static>>,
) -> Result<Option<(Key, Chunk<'a>)>, Error> {
    Ok(rows.next().await?.map(|row| {
        let ChunkRow { retention_days, first_ms, flags, times, floats: values, .. } = row;
        let (last_ms, count) = (first_ms + i64::from(row.span_ms), row.samples.into());
        (
            (row.cluster, SeriesId(row.series)),
            Chunk { first_ms, last_ms, count, retention_days, flags, times, values },
        )
    }))
}

/// A condition for the chunks with a sample in the range.
pub(super) fn touching(start_ms: i64, end_ms: i64) -> String {
    let (first, last) = (date_of(start_ms), date_of(end_ms));
    format!(
        "day BETWEEN toDate({first}) AND toDate({last}) AND first_ms <= {end_ms} AND first_ms + span_ms >= {start_ms}"
    )
}

impl Store {
    /// The labels of these series must be stored already, for each of their days.
    pub(super) async fn insert_chunks(
        &self,
        series: &[(u32, SeriesId, Chunks)],
        partition: u32,
    ) -> Result<(), Error> {
        let (mut rest, mut days) = (series, BTreeSet::new());
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|(_, _, chunks)| {
                bytes += ROW_BYTES + chunks.0.len();
                bytes <= INSERT_BYTES
            });
            let some;
            (some, rest) = rest.split_at(fitting.count().max(1));
            self.insert_block("chunks", block(some, partition as u16, &mut days)).await?;
        }
        // Only now, so that rollups which count this insert have seen its rows.
        self.count_inserts(days.into_iter().collect()).await
    }
}

fn block(
    series: &[(u32, SeriesId, Chunks)],
    partition: u16,
    days: &mut BTreeSet<(u32, u16)>,
) -> Vec<Vec<u8>> {
    let mut columns = [
        ("cluster", "UInt32"),
        ("retention_days", "UInt16"),
        ("day", "Date"),
        ("series", "UInt128"),
        ("first_ms", "Int64"),
        ("span_ms", "UInt32"),
        ("samples", "UInt16"),
        ("flags", "UInt8"),
        ("bus_partition", "UInt16"),
        ("times", "String"),
        ("floats", "String"),
    ]
    .map(|(name, kind)| native::column(name, kind, 0));
    let [clusters, retentions, dates, ids, firsts, spans, counts, flags, partitions, times, floats] =
        &mut columns;
    let mut rows = 0;
    for (cluster, id, chunks) in series {
        for chunk in chunks.iter() {
            let day = date_of(chunk.first_ms);
            days.insert((*cluster, day));
            clusters.extend(cluster.to_le_bytes());
            retentions.extend(chunk.retention_days.to_le_bytes());
            dates.extend(day.to_le_bytes());
            ids.extend(id.to_bytes());
            firsts.extend(chunk.first_ms.to_le_bytes());
            spans.extend(((chunk.last_ms - chunk.first_ms) as u32).to_le_bytes());
            counts.extend((chunk.count as u16).to_le_bytes());
            flags.push(chunk.flags);
            partitions.extend(partition.to_le_bytes());
            native::put_bytes(times, chunk.times);
            native::put_bytes(floats, chunk.values);
            rows += 1;
        }
    }
    native::block(rows, columns)
}
