//! Reads the `rollups` table, and the `day_versions` that say when it is up to date.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use clickhouse::Row;
use serde::Deserialize;

use crate::{Error, ReadLimits, Store};

/// In the order of [`tsdb::rollup::PERIODS_MS`].
const PERIOD_COLUMNS: [&str; 2] = ["hours", "five_minutes"];

/// The days on which clusters have chunks. One whose rollups hold them all has the version of those.
#[derive(Default)]
pub(super) struct DayVersions(pub BTreeMap<(u32, u16), Option<u64>>);

#[derive(Row, Deserialize)]
pub(super) struct RollupRow<'a> {
    pub cluster: u32,
    pub series: u128,
    pub day: u16,
    pub version: u64,
    pub flags: u8,
    pub encoded: &'a [u8],
}

pub(super) fn select_period(period_ms: i64) -> String {
    let index = tsdb::rollup::PERIODS_MS.iter().position(|known| *known == period_ms);
    select(PERIOD_COLUMNS[index.unwrap_or_default()])
}

pub(super) fn select(column: &str) -> String {
    format!("SELECT cluster, series, day, version, flags, {column} AS encoded FROM rollups")
}

impl DayVersions {
    /// A later version has replaced the one that was current, and holds all that it did.
    pub fn is_current(&self, row: &RollupRow) -> bool {
        self.of(row.cluster, row.day).is_some_and(|version| row.version >= version)
    }

    pub fn of(&self, cluster: u32, day: u16) -> Option<u64> {
        *self.0.get(&(cluster, day))?
    }

    /// The days of a cluster, each with whether it is rolled up.
    pub fn days(&self, cluster: u32) -> impl Iterator<Item = (u16, bool)> {
        self.0
            .range((cluster, 0)..=(cluster, u16::MAX))
            .map(|((_, day), version)| (*day, version.is_some()))
    }
}

impl Store {
    /// Call it after inserting chunks. It outdates the rollups of these clusters and days.
    pub(crate) async fn count_inserts(&self, days: Vec<(u32, u16)>) -> Result<(), Error> {
        let now = (model::time::now_ms() / 1000) as u32;
        self.insert_versions(days.into_iter().map(|(cluster, day)| (cluster, day, 1, now, 0))).await
    }

    pub(super) async fn insert_versions(
        &self,
        rows: impl Iterator<Item = (u32, u16, u64, u32, u64)>,
    ) -> Result<(), Error> {
        let mut body = Vec::new();
        for (cluster, day, inserts, at, rolled_up) in rows {
            let fields: [&[u8]; 5] = [
                &cluster.to_le_bytes(),
                &day.to_le_bytes(),
                &inserts.to_le_bytes(),
                &at.to_le_bytes(),
                &rolled_up.to_le_bytes(),
            ];
            body.extend(fields.concat());
        }
        if body.is_empty() {
            Ok(())
        } else {
            self.insert_formatted("day_versions", "RowBinary", vec![body]).await
        }
    }

    pub(super) async fn day_versions(
        &self,
        clusters: &[u32],
        days: RangeInclusive<u16>,
        limits: &ReadLimits,
    ) -> Result<DayVersions, Error> {
        let sql = format!(
            "SELECT cluster, day, toUInt64(sum(inserts)), toUInt64(max(rolled_up)) FROM day_versions
             WHERE cluster IN {{clusters:Array(UInt32)}} AND day BETWEEN toDate({}) AND toDate({}) GROUP BY cluster, day",
            days.start(),
            days.end()
        );
        let query =
            self.read(&sql, limits).with_setting("max_threads", "1").param("clusters", clusters);
        let rows = query.fetch_all::<(u32, u16, u64, u64)>().await?.into_iter();
        let entry =
            |(cluster, day, inserts, built)| ((cluster, day), (inserts == built).then_some(built));
        Ok(DayVersions(rows.map(entry).collect()))
    }
}
