//! All of a cluster's telemetry as JSON lines, for a customer who leaves.

use std::collections::BTreeMap;
use std::io::Write;

use clickhouse::query::Query;
use model::time::DAY_MS;
use model::{Cluster, ClusterSet, Series, Signal, is_stale};
use serde_json::{Value, json};

use crate::bulk::copy;
use crate::{Error, ReadLimits, Selection, Store};

/// A day of these at one sample a second is 280 MB.
const SERIES_PER_READ: usize = 200;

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

impl Store {
    pub async fn export(
        &self,
        clusters: &ClusterSet,
        signal: Signal,
        out: &mut impl Write,
    ) -> Result<(), Error> {
        for cluster in clusters.iter() {
            let sql = match signal {
                Signal::Metrics => {
                    self.export_metrics(
                        &clusters.filter(|other| other.key == cluster.key),
                        cluster,
                        out,
                    )
                    .await?;
                    continue;
                }
                Signal::Logs => LOGS,
                Signal::Events => EVENTS,
                Signal::Traces => SPANS,
            };
            let query =
                self.of_cluster(sql, cluster).with_setting("date_time_output_format", "iso");
            copy(
                query.with_setting("output_format_json_escape_forward_slashes", "0"),
                "JSONEachRow",
                out,
            )
            .await?;
        }
        Ok(())
    }

    fn of_cluster(&self, sql: &str, cluster: &Cluster) -> Query {
        self.servers.current().query_raw(sql).param("cluster", cluster.key.0)
    }

    async fn export_metrics(
        &self,
        only: &ClusterSet,
        cluster: &Cluster,
        out: &mut impl Write,
    ) -> Result<(), Error> {
        let days = "SELECT DISTINCT day FROM series WHERE cluster = {cluster:UInt32} ORDER BY day";
        for day in self.of_cluster(days, cluster).fetch_all::<u16>().await? {
            let limits = ReadLimits::for_bulk_work();
            let start_ms = i64::from(day) * DAY_MS;
            let day =
                Selection { matchers: &[], start_ms, end_ms: start_ms + DAY_MS - 1, windows: None };
            for found in self.find(only, &day, &limits).await?.chunks(SERIES_PER_READ) {
                for series in self.select_refs(found, &day, &limits).await? {
                    writeln!(out, "{}", series_line(&series))?;
                }
            }
        }
        Ok(())
    }
}

/// The line format that VictoriaMetrics imports, with native histograms beside it.
fn series_line(series: &Series) -> Value {
    let samples = || series.samples.iter().filter(|sample| !is_stale(sample.value));
    let mut line = json!({
        "metric": series.labels.iter().collect::<BTreeMap<_, _>>(),
        "values": samples().map(|sample| number(sample.value)).collect::<Value>(),
        "timestamps": samples().map(|sample| sample.time_ms).collect::<Value>(),
    });
    if !series.histograms.is_empty() {
        let histograms = series.histograms.iter().filter(|(_, histogram)| !is_stale(histogram.sum));
        let histograms = histograms.map(|(time_ms, histogram)| {
            json!({
                "timestamp": time_ms, "count": number(histogram.count), "sum": number(histogram.sum),
                "schema": histogram.schema, "custom_bounds": histogram.custom_bounds,
                "zero_threshold": histogram.zero_threshold, "zero_count": histogram.zero_count,
                "positive_indexes": histogram.positive_indexes, "positive_counts": histogram.positive_counts,
                "negative_indexes": histogram.negative_indexes, "negative_counts": histogram.negative_counts,
            })
        });
        line["histograms"] = histograms.collect();
    }
    line
}

fn number(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}
