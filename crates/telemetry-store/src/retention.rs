//! Moves stored rows to the retention that their customer has now. It is part of the partition key, so rows are copied
//! and then deleted. Reads drop the repeats in between.

use std::collections::BTreeMap;

use clickhouse::Client;
use model::time::{day_of, now_ms};
use model::{ClusterKey, ClusterSet, Retention, RetentionDays, Signal};

use crate::{Error, ReadLimits, Store};

const EVENT_STREAM: &str =
    "(labels['service_name'] = 'kubernetes-events' AND NOT mapContains(labels, 'cluster'))";

/// One signal of one cluster, and how long it is to be kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RetentionTarget {
    pub cluster: ClusterKey,
    pub signal: Signal,
    pub days: u32,
    /// Otherwise rows that have a longer retention keep it.
    pub may_shorten: bool,
}

/// Each table of a signal, with the condition for its rows there. Labels come first, so that no row outlives its own.
fn tables(signal: Signal) -> Vec<(&'static str, String)> {
    let whole =
        |names: &[&'static str]| names.iter().map(|name| (*name, "true".to_owned())).collect();
    match signal {
        Signal::Metrics => {
            whole(&["series", "chunks", "histograms", "exemplars", "metadata", "rollups"])
        }
        Signal::Logs => {
            vec![("log_streams", format!("NOT {EVENT_STREAM}")), ("logs", "NOT is_event".into())]
        }
        Signal::Events => vec![
            ("log_streams", EVENT_STREAM.into()),
            ("logs", "is_event".into()),
            ("events", "true".into()),
        ],
        Signal::Traces => whole(&["spans"]),
    }
}

/// The oldest day that a retention still covers.
fn first_day(days: u32) -> u32 {
    day_of(now_ms()).saturating_sub(days)
}

impl Store {
    /// Says what would be deleted now if the customer with these clusters had the retention `new`, unless that is nothing.
    pub async fn retention_loss(
        &self,
        clusters: &ClusterSet,
        old: &Retention,
        new: &Retention,
    ) -> Result<Option<String>, Error> {
        let mut losses = Vec::new();
        for signal in new.shorter_than(old) {
            let (count, days) =
                (self.count_older(clusters, signal, new.days(signal)).await?, new.days(signal));
            losses.extend(
                (count > 0).then(|| format!("{count} {} older than {days} days", signal.records())),
            );
        }
        Ok((!losses.is_empty()).then(|| format!("this deletes {}", losses.join(", and "))))
    }

    /// Repeats that are not merged yet are counted too.
    async fn count_older(
        &self,
        clusters: &ClusterSet,
        signal: Signal,
        days: u32,
    ) -> Result<u64, Error> {
        let (day, ns) = (first_day(days), i64::from(first_day(days)) * 86_400_000_000_000);
        let sql = match signal {
            Signal::Metrics => {
                format!("SELECT sum(samples) FROM chunks WHERE toUInt16(day) < {day}")
            }
            Signal::Logs => {
                format!("SELECT count() FROM logs WHERE time_ns < {ns} AND NOT is_event")
            }
            Signal::Events => format!("SELECT count() FROM events WHERE time_ns < {ns}"),
            Signal::Traces => format!("SELECT count() FROM spans WHERE start_ns < {ns}"),
        };
        let unconverted =
            format!("SELECT count() FROM samples WHERE toUInt16(toDate(time)) < {day}");
        let (limits, mut count) = (ReadLimits::default(), 0);
        for sql in
            [Some(sql), (signal == Signal::Metrics).then_some(unconverted)].into_iter().flatten()
        {
            let query =
                self.read(&format!("{sql} AND cluster IN {{clusters:Array(UInt32)}}"), &limits);
            let query = query
                .param("clusters", Vec::from_iter(clusters.iter().map(|cluster| cluster.key.0)));
            count += limits.in_time(async { Ok(query.fetch_one::<u64>().await?) }).await?;
        }
        Ok(count)
    }

    /// Moves the oldest partition of each table that has rows under another retention. Returns whether there was any.
    pub async fn apply_retention(&self, targets: &[RetentionTarget]) -> Result<bool, Error> {
        let (mut groups, mut has_moved) = (BTreeMap::<_, Vec<u32>>::new(), false);
        for target in targets {
            groups
                .entry((target.signal, target.days, target.may_shorten))
                .or_default()
                .push(target.cluster.0);
        }
        for ((signal, days, may_shorten), clusters) in groups {
            let classes = RetentionDays::CLASSES
                .into_iter()
                .filter(|class| *class < days || may_shorten && *class > days);
            let classes = Vec::from_iter(classes);
            for (table, rows) in tables(signal).into_iter().filter(|_| !classes.is_empty()) {
                let rows =
                    format!("retention_days IN {classes:?} AND cluster IN {clusters:?} AND {rows}");
                for server in self.servers.on_own_tables() {
                    has_moved |= move_partition(&server, table, &rows, days).await?;
                }
            }
        }
        Ok(has_moved)
    }
}

/// It goes by the names of parts, which never change their rows. So a row that arrives meanwhile is not deleted, and
/// a part that is merged meanwhile is found again under its new name.
async fn move_partition(
    server: &Client,
    table: &str,
    rows: &str,
    days: u32,
) -> Result<bool, Error> {
    let oldest = format!(
        "SELECT _partition_id, toString(groupUniqArray(500)(_part)) FROM {table} WHERE {rows} \
         GROUP BY _partition_id ORDER BY splitByChar('-', _partition_id)[2] LIMIT 1"
    );
    let Some((partition, parts)) =
        server.query_raw(&oldest).fetch_optional::<(String, String)>().await?
    else {
        return Ok(false);
    };
    let rows = format!("{rows} AND _part IN {parts}");
    let day = if table == "rollups" { "day" } else { "_partition_value.2" };
    let copy = format!(
        "INSERT INTO {table} SELECT * REPLACE (toUInt16({days}) AS retention_days) \
         FROM (SELECT * FROM {table} WHERE {rows} AND toUInt16({day}) >= {})",
        first_day(days)
    );
    server.query_raw(&copy).with_setting("max_threads", "1").execute().await?;
    let delete = format!("ALTER TABLE {table} DELETE IN PARTITION ID '{partition}' WHERE {rows}");
    server.query_raw(&delete).with_setting("mutations_sync", "2").execute().await?;
    Ok(true)
}
