//! Deletes a period of some series from every table. Each step can be repeated.

use std::collections::BTreeSet;

use clickhouse::Client;
use model::time::DAY_MS;
use model::wire::Telemetry;
use model::{ClusterSet, SeriesId};
use tsdb::{ChunkDecoder, Chunks, MAX_TIME_MS};

use super::chunks::{self, ChunkRow, next_chunk};
use super::{SeriesRef, SeriesSearch, date_of};
use crate::{Error, ReadLimits, Store};

/// As text, that many ids stay under ClickHouse's limit on a statement.
const SERIES_PER_STATEMENT: usize = 5000;

/// Of one cluster, from `start_ms` to `end_ms` inclusive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Deletion {
    pub cluster: u32,
    /// In order.
    pub series: Vec<SeriesId>,
    pub start_ms: i64,
    pub end_ms: i64,
    /// What arrives later is kept.
    pub requested_ms: i64,
}

impl Deletion {
    /// Takes from a message what the deletion covers, as when it is replayed.
    pub fn apply(&self, message: &mut Telemetry) {
        let is_covered =
            message.cluster_key == self.cluster && message.received_ms <= self.requested_ms;
        let Some(metrics) = message.metrics.as_mut().filter(|_| is_covered) else { return };
        let keeps = |id: Option<SeriesId>, time_ms| {
            !(self.start_ms..=self.end_ms).contains(&time_ms)
                || id.is_none_or(|id| self.series.binary_search(&id).is_err())
        };
        metrics.histograms.retain(|it| keeps(SeriesId::from_bytes(&it.series), it.time_ms));
        metrics.exemplars.retain(|it| keeps(SeriesId::from_bytes(&it.series), it.time_ms));
        let kept =
            Vec::from_iter(metrics.samples().filter(|(id, it)| keeps(Some(*id), it.time_ms)));
        metrics.sample_series.clear();
        metrics.sample_times_ms.clear();
        metrics.sample_value_bits.clear();
        kept.into_iter().for_each(|(id, sample)| metrics.push_sample(id, sample));
    }

    fn rows_of(&self, series: impl IntoIterator<Item = SeriesId>) -> String {
        let ids = Vec::from_iter(series.into_iter().map(|id| id.0.to_string())).join(",");
        // A literal of more than 64 bits would be read as a float.
        format!("cluster = {} AND series IN CAST('[{ids}]', 'Array(UInt128)')", self.cluster)
    }
}

impl Store {
    /// The series that match, on the UTC days that the range touches, in order of cluster and id.
    pub async fn find_matching(
        &self,
        clusters: &ClusterSet,
        search: &SeriesSearch<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<SeriesRef>, Error> {
        let search = &SeriesSearch { selectors: &search.selectors_within(clusters), ..*search };
        let clusters = search.clusters(clusters);
        limits.in_time(self.find_series(&clusters, search, limits.series, limits)).await
    }

    /// The heads must have flushed before, and must reload afterwards.
    pub async fn delete_series(&self, deletion: &Deletion) -> Result<(), Error> {
        let (start_ms, end_ms) = (deletion.start_ms.max(0), deletion.end_ms.min(MAX_TIME_MS));
        if start_ms > end_ms {
            return Ok(());
        }
        let (first_day, last_day) = (date_of(start_ms), date_of(end_ms));
        let days = format!("day BETWEEN toDate({first_day}) AND toDate({last_day})");
        let cut_days = [(start_ms, first_day), (end_ms + 1, last_day)].into_iter();
        let cut_days =
            cut_days.filter(|(edge_ms, _)| *edge_ms <= MAX_TIME_MS && edge_ms % DAY_MS != 0);
        let cut_days = BTreeSet::from_iter(cut_days.map(|(_, day)| day));
        // What is left of these days is read from chunks until it has rollups again.
        self.count_inserts(cut_days.iter().map(|day| (deletion.cluster, *day)).collect()).await?;
        for series in deletion.series.chunks(SERIES_PER_STATEMENT) {
            let rows = deletion.rows_of(series.iter().copied());
            let points = format!("toInt64(time) * 1000 + millis BETWEEN {start_ms} AND {end_ms}");
            self.delete_rows("rollups", &format!("{rows} AND {days}")).await?;
            self.delete_rows("samples", &format!("{rows} AND {points}")).await?;
            for server in self.servers.on_own_tables() {
                while self.cut_chunks(&server, &rows, start_ms, end_ms).await? {}
            }
            for table in ["histograms", "exemplars"] {
                self.delete_rows(table, &format!("{rows} AND {points}")).await?;
            }
            let not_cut =
                String::from_iter(cut_days.iter().map(|day| format!(" AND day != toDate({day})")));
            self.delete_rows("series", &format!("{rows} AND {days}{not_cut}")).await?;
            for day in &cut_days {
                let mut emptied = BTreeSet::from_iter(series.iter().copied());
                for (table, date) in [("chunks", "day"), ("samples", "toDate(time)")] {
                    let sql = format!(
                        "SELECT DISTINCT series FROM {table} WHERE {rows} AND {date} = toDate({day})"
                    );
                    let left = self.read(&sql, &ReadLimits::for_labels()).fetch_all::<u128>();
                    left.await?.into_iter().for_each(|id| _ = emptied.remove(&SeriesId(id)));
                }
                let emptied = format!("{} AND day = toDate({day})", deletion.rows_of(emptied));
                self.delete_rows("series", &emptied).await?;
            }
        }
        Ok(())
    }

    /// Stores anew what the chunks that touch the range hold outside it, and deletes those chunks. It goes by the names
    /// of parts, so that it deletes none that was flushed meanwhile. Returns whether there were any.
    async fn cut_chunks(
        &self,
        server: &Client,
        rows: &str,
        start_ms: i64,
        end_ms: i64,
    ) -> Result<bool, Error> {
        let rows = format!("{rows} AND {}", chunks::touching(start_ms, end_ms));
        let parts = format!(
            "SELECT count(), toString(groupUniqArray(500)(_part)) FROM chunks WHERE {rows}"
        );
        let (count, parts) = server.query_raw(&parts).fetch_one::<(u64, String)>().await?;
        if count == 0 {
            return Ok(false);
        }
        let sql = format!(
            "{} WHERE {rows} AND (first_ms < {start_ms} OR first_ms + span_ms > {end_ms})",
            chunks::SELECT
        );
        let mut stored = server.query_raw(&sql).fetch::<ChunkRow>()?;
        let (mut decoder, mut kept) = (ChunkDecoder::default(), Vec::new());
        while let Some(((cluster, id), chunk)) = next_chunk(&mut stored).await? {
            let mut outside = Chunks::default();
            decoder.keep_outside(chunk, start_ms, end_ms, &mut outside)?;
            kept.push((cluster, id, outside));
        }
        self.insert_chunks(&kept, 0).await?;
        mutate(server, "chunks", &format!("{rows} AND _part IN {parts}")).await?;
        Ok(true)
    }

    async fn delete_rows(&self, table: &str, rows: &str) -> Result<(), Error> {
        for server in self.servers.on_own_tables() {
            let count = server.query_raw(&format!("SELECT count() FROM {table} WHERE {rows}"));
            if count.fetch_one::<u64>().await? > 0 {
                mutate(&server, table, rows).await?;
            }
        }
        Ok(())
    }
}

async fn mutate(server: &Client, table: &str, rows: &str) -> Result<(), Error> {
    let delete = server.query_raw(&format!("ALTER TABLE {table} DELETE WHERE {rows}"));
    Ok(delete.with_setting("mutations_sync", "2").execute().await?)
}
