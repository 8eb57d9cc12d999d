//! Reads traces: one by its id, those that a search finds, and the tags to search by.

use std::collections::BTreeMap;

use clickhouse::Row;
use model::ClusterSet;
use serde::Deserialize;
use traceql::Field;

use super::filter::{SpanSelection, text};
use crate::statement::Statement;
use crate::{Error, ReadLimits, Store};

const MAX_TRACE_BYTES: usize = 64 << 20;
/// As many ids as fit in a URL beside a query's strings.
const TRACES_PER_READ: usize = 250;
/// Longer values, such as statements and stack traces, are no use in a list to choose from.
const MAX_LISTED_VALUE_BYTES: usize = 1 << 10;
const STATUS_ERROR: u32 = 2;

#[derive(Debug, Default)]
pub struct TraceMatch {
    /// In hexadecimal, like a span's.
    pub id: String,
    /// The service and name of the span that has no parent.
    pub root: Option<(String, String)>,
    pub start_ns: i64,
    pub end_ns: i64,
    pub services: BTreeMap<String, SpanCount>,
    /// How many spans meet the condition, and the earliest of them.
    pub matched: usize,
    pub spans: Vec<SpanMatch>,
}

#[derive(Debug, Default)]
pub struct SpanCount {
    pub spans: usize,
    pub errors: usize,
}

#[derive(Debug, Row, Deserialize)]
pub struct SpanMatch {
    trace: String,
    pub id: String,
    is_root: bool,
    service: String,
    pub name: String,
    pub start_ns: i64,
    pub duration_ns: u64,
    status: u32,
    matched: bool,
    /// Those of the fields to show. Empty where the span has none.
    pub values: Vec<String>,
}

#[derive(Debug, Default)]
pub struct TagNames {
    pub span: Vec<String>,
    pub resource: Vec<String>,
}

impl TraceMatch {
    fn add(&mut self, span: SpanMatch, spans_shown: usize) {
        self.start_ns = self.start_ns.min(span.start_ns);
        self.end_ns = self.end_ns.max(span.start_ns.saturating_add_unsigned(span.duration_ns));
        if span.is_root {
            self.root = Some((span.service.clone(), span.name.clone()));
        }
        let count = self.services.entry(span.service.clone()).or_default();
        count.spans += 1;
        count.errors += usize::from(span.status == STATUS_ERROR);
        if span.matched {
            self.matched += 1;
            let place = self.spans.partition_point(|earlier| {
                (earlier.start_ns, &earlier.id) < (span.start_ns, &span.id)
            });
            self.spans.insert(place, span);
            self.spans.truncate(spans_shown);
        }
    }
}

impl Store {
    /// Each span of a trace, earliest first, as an OTLP `ResourceSpans` of its own.
    pub async fn trace(
        &self,
        clusters: &ClusterSet,
        id: [u8; 16],
        limits: &ReadLimits,
    ) -> Result<Vec<Vec<u8>>, Error> {
        #[derive(Row, Deserialize)]
        struct Stored<'a> {
            otlp: &'a [u8],
        }
        let mut statement = Statement::new(clusters.keys());
        let sql = format!(
            "SELECT otlp FROM spans WHERE {} AND trace_id = unhex({}) ORDER BY start_ns, span_id LIMIT 1 BY cluster, span_id",
            statement.in_clusters(),
            statement.text(&format!("{:032x}", u128::from_be_bytes(id))),
        );
        let mut rows = statement.read(self, &sql, limits)?.fetch::<Stored>()?;
        let (mut spans, mut bytes) = (Vec::new(), 0);
        while let Some(Stored { otlp }) = rows.next().await? {
            bytes += otlp.len();
            if bytes > MAX_TRACE_BYTES {
                return Err(Error::BadQuery(format!(
                    "the trace is larger than {MAX_TRACE_BYTES} bytes: search for its spans"
                )));
            }
            spans.push(otlp.to_vec());
        }
        Ok(spans)
    }

    /// The traces with the newest selected spans.
    pub async fn trace_ids(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        limit: usize,
        limits: &ReadLimits,
    ) -> Result<Vec<String>, Error> {
        let mut statement = Statement::new(clusters.keys());
        let sql = format!(
            "SELECT lower(hex(trace_id)) FROM spans WHERE {} GROUP BY trace_id ORDER BY max(start_ns) DESC, trace_id LIMIT {limit}",
            selection.condition(&mut statement),
        );
        Ok(statement.read(self, &sql, limits)?.fetch_all().await?)
    }

    /// Sums up traces that `selection` has found.
    pub async fn describe_traces(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        ids: &[String],
        (shown, spans_shown): (&[&Field], usize),
        limits: &ReadLimits,
    ) -> Result<Vec<TraceMatch>, Error> {
        let mut traces = BTreeMap::new();
        for ids in ids.chunks(TRACES_PER_READ) {
            let mut statement = Statement::new(clusters.keys());
            let values = shown.iter().map(|field| {
                text(&mut statement, field)
                    .filter(|_| !field.is_of_trace() && **field != Field::Name)
            });
            let values: Vec<_> =
                values.map(|value| value.unwrap_or_else(|| "''".to_owned())).collect();
            let sql = format!(
                "SELECT lower(hex(trace_id)) AS trace, lower(hex(span_id)) AS id, toBool(parent_span_id = '') AS is_root, \
                 service, name, start_ns, duration_ns, status, toBool({}) AS matched, \
                 arrayMap(value -> leftUTF8(value, {MAX_LISTED_VALUE_BYTES}), [{}]::Array(String)) AS `values` \
                 FROM spans WHERE {} AND trace_id IN (SELECT unhex(arrayJoin({{ids:Array(String)}}))) \
                 LIMIT 1 BY cluster, trace_id, span_id",
                selection.sql(&mut statement, &selection.condition),
                values.join(", "),
                selection.surroundings(&statement),
            );
            let mut spans =
                statement.read(self, &sql, limits)?.param("ids", ids).fetch::<SpanMatch>()?;
            while let Some(span) = spans.next().await? {
                let new = |id: &String| TraceMatch {
                    id: id.clone(),
                    start_ns: i64::MAX,
                    ..TraceMatch::default()
                };
                traces.entry(span.trace.clone()).or_insert_with_key(new).add(span, spans_shown);
            }
        }
        Ok(traces.into_values().collect())
    }

    pub async fn tag_names(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        limit: usize,
        limits: &ReadLimits,
    ) -> Result<TagNames, Error> {
        let names = |map| {
            let statement = Statement::new(clusters.keys());
            self.distinct(
                statement,
                format!("arrayJoin(mapKeys({map}))::String"),
                selection,
                limit,
                limits,
            )
        };
        Ok(TagNames { span: names("attributes").await?, resource: names("resource").await? })
    }

    pub async fn tag_values(
        &self,
        clusters: &ClusterSet,
        selection: &SpanSelection,
        field: &Field,
        limit: usize,
        limits: &ReadLimits,
    ) -> Result<Vec<String>, Error> {
        let mut statement = Statement::new(clusters.keys());
        let Some(value) = text(&mut statement, field) else { return Ok(Vec::new()) };
        self.distinct(statement, value, selection, limit, limits).await
    }

    /// The first `limit` that are met, sorted.
    async fn distinct(
        &self,
        mut statement: Statement,
        value: String,
        selection: &SpanSelection,
        limit: usize,
        limits: &ReadLimits,
    ) -> Result<Vec<String>, Error> {
        let sql = format!(
            "SELECT DISTINCT {value} AS value FROM spans WHERE {} AND length(value) BETWEEN 1 AND {MAX_LISTED_VALUE_BYTES} LIMIT {limit}",
            selection.condition(&mut statement),
        );
        let mut values: Vec<String> = statement.read(self, &sql, limits)?.fetch_all().await?;
        values.sort_unstable();
        Ok(values)
    }
}
