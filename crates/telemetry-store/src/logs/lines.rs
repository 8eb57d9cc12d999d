//! Reads lines, or counts of them, a batch at a time.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use clickhouse::Row;
use clickhouse::query::RowCursor;
use logql::{Counting, Entry, LEVEL_LABEL, Windows};
use model::{ClusterSet, InvalidCursor, Labels};
use serde::Deserialize;

use super::filter::LogSelection;
use super::streams::Stream;
use crate::metrics::clusters_for;
use crate::statement::Statement;
use crate::{Error, ReadLimits, Store};

/// A batch's new streams are looked up by one URL.
const BATCH_LINES: usize = 2_000;
const BATCH_BYTES: usize = 4 << 20;
const REMEMBERED_STREAMS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Direction {
    Forward,
    Backward,
}

/// Orders lines or events, and is the same for the repeats of one. As text it is a page's cursor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogKey {
    pub time_ns: i64,
    pub(crate) stream: u64,
    pub(crate) id: u64,
}

impl fmt::Display for LogKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:x}-{:x}", self.time_ns, self.stream, self.id)
    }
}

impl FromStr for LogKey {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let mut parts = text.splitn(3, '-');
        let mut part = |radix| {
            parts.next().and_then(|part| u64::from_str_radix(part, radix).ok()).ok_or(InvalidCursor)
        };
        let time_ns = part(10)?.try_into().map_err(|_| InvalidCursor)?;
        Ok(Self { time_ns, stream: part(16)?, id: part(16)? })
    }
}

impl Direction {
    /// For rows with the columns of a [`LogKey`]: a condition for those after `key`, and their order.
    pub(crate) fn sql(self, key: Option<LogKey>) -> (String, String) {
        let (comparison, order) = match self {
            Self::Forward => (">", "ASC"),
            Self::Backward => ("<", "DESC"),
        };
        let after = key.map_or("true".to_owned(), |LogKey { time_ns, stream, id }| {
            format!("time_ns {comparison}= {time_ns} AND (time_ns, stream, id) {comparison} (toInt64({time_ns}), toUInt64({stream}), toUInt64({id}))")
        });
        (after, format!("ORDER BY time_ns {order}, stream {order}, id {order}"))
    }
}

#[derive(Row, Deserialize)]
struct LineRow {
    cluster: u32,
    stream: u64,
    time: i64,
    record: u64,
    level: String,
    text: String,
    pairs: Vec<(String, String)>,
    lines: u64,
    bytes: u64,
}

const LINE_COLUMNS: &str = "cluster, stream, time_ns AS time, id AS record, level, body AS text, \
    attributes::Array(Tuple(String, String)) AS pairs, toUInt64(1) AS lines, toUInt64(length(body)) AS bytes";

/// A line, or with no text, several that were counted together.
pub struct StoredLine {
    row: LineRow,
    stream: Arc<Stream>,
}

impl StoredLine {
    pub fn key(&self) -> LogKey {
        LogKey { time_ns: self.row.time, stream: self.row.stream, id: self.row.record }
    }

    pub fn stream(&self) -> &Labels {
        &self.stream.labels
    }

    pub fn lines(&self) -> u64 {
        self.row.lines
    }

    /// Zero in a count that did not ask for it.
    pub fn bytes(&self) -> u64 {
        self.row.bytes
    }

    pub fn entry(&self) -> Entry<'_> {
        let attributes = self.row.pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let metadata = self
            .stream
            .resource
            .iter()
            .chain([(LEVEL_LABEL, self.row.level.as_str())])
            .chain(attributes);
        Entry::new(self.row.time, &self.row.text, &self.stream.labels, metadata)
    }
}

/// Dropping it cancels the read.
pub struct LogCursor<'a> {
    store: &'a Store,
    clusters: &'a ClusterSet,
    limits: &'a ReadLimits,
    period: Range<i64>,
    rows: Option<RowCursor<LineRow>>,
    streams: HashMap<(u32, u64), Arc<Stream>>,
}

impl LogCursor<'_> {
    pub async fn next_batch(&mut self) -> Result<Option<Vec<StoredLine>>, Error> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < BATCH_LINES
            && bytes < BATCH_BYTES
            && let Some(cursor) = &mut self.rows
        {
            let Some(row) = cursor.next().await? else {
                self.rows = None;
                break;
            };
            bytes += row.text.len()
                + row.pairs.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
            rows.push(row);
        }
        if self.streams.len() > REMEMBERED_STREAMS {
            self.streams.clear();
        }
        let keys = rows.iter().map(|row| (row.cluster, row.stream));
        let unknown = keys.filter(|key| !self.streams.contains_key(key)).collect();
        self.streams.extend(
            self.store.streams_by_id(self.clusters, unknown, &self.period, self.limits).await?,
        );
        let with_stream = |row: LineRow| {
            let stream = self.streams.get(&(row.cluster, row.stream)).cloned().unwrap_or_default();
            StoredLine { row, stream }
        };
        Ok((!rows.is_empty()).then(|| rows.into_iter().map(with_stream).collect()))
    }
}

/// What to make of the lines that a [`LogSelection`] covers.
pub enum LogRead<'a> {
    /// Each line once, in no order.
    Distinct,
    /// The lines after a key, repeats included. With `first`, only that many, in order.
    After { direction: Direction, key: Option<LogKey>, first: Option<usize> },
    /// Counts of distinct lines. Those counted together lie in the same windows, and have the time of the earliest.
    Counts(Windows, &'a Counting),
}

impl Store {
    pub fn logs<'a>(
        &'a self,
        clusters: &'a ClusterSet,
        selection: &LogSelection,
        read: LogRead<'_>,
        limits: &'a ReadLimits,
    ) -> Result<LogCursor<'a>, Error> {
        let mut statement = Statement::new(clusters_for(clusters, &selection.query.selector));
        let condition = selection.condition(&mut statement);
        let sql = match read {
            LogRead::Distinct => {
                format!("SELECT {LINE_COLUMNS} FROM logs FINAL PREWHERE {condition}")
            }
            LogRead::After { direction, key, first } => {
                let (after, order) = direction.sql(key);
                let first = first.map(|count| format!("{order} LIMIT {count}")).unwrap_or_default();
                format!("SELECT {LINE_COLUMNS} FROM logs WHERE {condition} AND {after} {first}")
            }
            LogRead::Counts(windows, counting) => {
                counts(&mut statement, &condition, windows, counting)
            }
        };
        let rows = Some(statement.read(self, &sql, limits)?.fetch()?);
        Ok(LogCursor {
            store: self,
            clusters,
            limits,
            period: selection.period.clone(),
            rows,
            streams: HashMap::new(),
        })
    }
}

fn counts(
    statement: &mut Statement,
    condition: &str,
    windows: Windows,
    counting: &Counting,
) -> String {
    let pairs = match &counting.attributes {
        None => "attributes".to_owned(),
        Some(names) => {
            let pair = |name: &String| format!("({0}, attributes[{0}])", statement.text(name));
            format!("[{}]", names.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
    };
    let bytes = if counting.bytes { "sum(length(body))" } else { "toUInt64(0)" };
    let Windows { start_ns, step_ns, length_ns, .. } = windows;
    // How many windows have begun, and, less a constant, how many have ended.
    let begun = format!("intDiv(time_ns - ({start_ns}), {step_ns})");
    let ended =
        format!("intDiv(time_ns - ({start_ns}) + {}, {step_ns})", step_ns - length_ns % step_ns);
    format!(
        "SELECT cluster, stream, min(time_ns) AS time, toUInt64(0) AS record, level, '' AS text, \
         {pairs}::Array(Tuple(String, String)) AS pairs, count() AS lines, {bytes} AS bytes \
         FROM logs FINAL PREWHERE {condition} GROUP BY cluster, stream, level, pairs, {begun}, {ended}"
    )
}
