//! All of a cluster's telemetry as JSON lines, for a customer who leaves.

use clickhouse::query::BytesCursor;
use model::{ClusterSet, Signal};

use crate::{Error, ExportOrder, ReadLimits, SeriesExport, SeriesSearch, Store, json_lines};

const LOGS: &str = "
    SELECT fromUnixTimestamp64Nano(time_ns, 'UTC') AS time, labels, resource, level, body, attributes
    FROM (SELECT * FROM logs FINAL WHERE cluster = {cluster:UInt32}) AS lines
    ANY LEFT JOIN (SELECT stream, labels, resource FROM log_streams WHERE cluster = {cluster:UInt32}) AS streams
    USING stream";
const EVENTS: &str = "
    SELECT fromUnixTimestamp64Nano(time_ns, 'UTC') AS time, * EXCEPT (cluster, retention_days, time_ns)
    FROM events FINAL WHERE cluster = {cluster:UInt32}";
const SPANS: &str = "
    SELECT fromUnixTimestamp64Nano(start_ns, 'UTC') AS time, * EXCEPT (cluster, retention_days, start_ns) REPLACE (
        lower(hex(trace_id)) AS trace_id, lower(hex(span_id)) AS span_id, lower(hex(parent_span_id)) AS parent_span_id,
        base64Encode(otlp) AS otlp)
    FROM spans FINAL WHERE cluster = {cluster:UInt32}";

pub struct SignalExport(Source);

enum Source {
    Series(Box<SeriesExport>),
    /// A statement for each cluster, which starts when it is first read.
    Rows(Vec<BytesCursor>),
}

impl Store {
    /// Of `limits`, those on memory hold and those on counts do not.
    pub fn export(
        &self,
        clusters: &ClusterSet,
        signal: Signal,
        limits: ReadLimits,
    ) -> Result<SignalExport, Error> {
        let sql = match signal {
            Signal::Metrics => {
                let all = SeriesSearch { selectors: &[], start_ms: 0, end_ms: i64::MAX };
                let limits = ReadLimits { series: usize::MAX, samples: usize::MAX, ..limits };
                let encode = json_lines(usize::MAX);
                let series = self.export_series(clusters, &all, ExportOrder::ByDay, encode, limits);
                return Ok(SignalExport(Source::Series(Box::new(series))));
            }
            Signal::Logs => LOGS,
            Signal::Events => EVENTS,
            Signal::Traces => SPANS,
        };
        let rows = clusters.keys().into_iter().map(|cluster| {
            (self.servers.current().query_raw(sql).param("cluster", cluster))
                .with_setting("date_time_output_format", "iso")
                .with_setting("output_format_json_escape_forward_slashes", "0")
                // Keeps rows in their stored order, and leaves the other cores to the service.
                .with_setting("max_threads", "1")
                .fetch_bytes("JSONEachRow")
        });
        Ok(SignalExport(Source::Rows(rows.collect::<Result<_, _>>()?)))
    }
}

impl SignalExport {
    /// A piece may be empty, and may end within a line.
    pub async fn next_piece(&mut self) -> Result<Option<Vec<u8>>, Error> {
        match &mut self.0 {
            Source::Series(series) => series.next_piece().await,
            Source::Rows(statements) => {
                let Some(rows) = statements.last_mut() else { return Ok(None) };
                let piece = rows.next().await?;
                statements.pop_if(|_| piece.is_none());
                Ok(Some(piece.unwrap_or_default().into()))
            }
        }
    }
}
