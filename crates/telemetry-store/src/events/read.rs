//! Lists events, newest first.

use std::ops::Range;
use std::sync::Arc;

use clickhouse::Row;
use model::wire::Event;
use model::{Cluster, ClusterKey, ClusterSet};
use serde::Deserialize;

use crate::statement::{Statement, all};
use crate::{Direction, Error, LogKey, ReadLimits, Store};

/// An event with no time of its own is filed under each time that it is seen. This many rows beyond a page are read
/// to drop such repeats.
const SPARE_ROWS: usize = 10_000;

#[derive(Debug, Clone, Default)]
pub struct EventFilter<'a> {
    /// In nanoseconds.
    pub period: Range<i64>,
    /// Text in the message, the reason or the object's name.
    pub contains: &'a str,
    pub namespace: Option<&'a str>,
    pub node: Option<&'a str>,
    pub r#type: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub object_kind: Option<&'a str>,
    pub object_name: Option<&'a str>,
    pub before: Option<LogKey>,
    pub limit: usize,
}

#[derive(Debug, Clone)]
pub struct StoredEvent {
    pub key: LogKey,
    pub cluster: Arc<Cluster>,
    pub event: Event,
}

#[derive(Row, Deserialize)]
struct EventRow {
    cluster: u32,
    stream: u64,
    id: u64,
    time_ns: i64,
    uid: String,
    resource_version: String,
    #[serde(rename = "type")]
    kind: String,
    reason: String,
    message: String,
    count: u64,
    namespace: String,
    object_kind: String,
    object_name: String,
    object_uid: String,
    node: String,
    source: String,
}

impl EventFilter<'_> {
    fn condition(&self, statement: &mut Statement) -> String {
        let mut conditions = vec![statement.within("time_ns", &self.period)];
        if !self.contains.is_empty() {
            let text = statement.text(self.contains);
            conditions.push(format!("position(message, {text}) + position(reason, {text}) + position(object_name, {text}) > 0"));
        }
        let equal = [
            ("namespace", self.namespace),
            ("node", self.node),
            ("type", self.r#type),
            ("reason", self.reason),
            ("object_kind", self.object_kind),
            ("object_name", self.object_name),
        ];
        for (column, value) in equal {
            conditions.extend(value.map(|value| format!("{column} = {}", statement.text(value))));
        }
        all(conditions)
    }
}

impl Store {
    pub async fn events(
        &self,
        clusters: &ClusterSet,
        filter: &EventFilter<'_>,
        limits: &ReadLimits,
    ) -> Result<Vec<StoredEvent>, Error> {
        let mut statement = Statement::new(clusters.keys());
        let condition = filter.condition(&mut statement);
        let (before, order) = Direction::Backward.sql(filter.before);
        let sql = format!(
            "SELECT * FROM (SELECT cluster, sipHash64(cluster, uid) AS stream, sipHash64(resource_version) AS id, \
             time_ns, uid, resource_version, type, reason, message, count, namespace, object_kind, object_name, \
             object_uid, node, source FROM events FINAL WHERE {condition} AND {before} {order} LIMIT {}) \
             {order} LIMIT 1 BY stream, id LIMIT {}",
            filter.limit + SPARE_ROWS,
            filter.limit,
        );
        let rows: Vec<EventRow> = statement.read(self, &sql, limits)?.fetch_all().await?;
        let found = rows.into_iter().filter_map(|row| {
            Some(StoredEvent {
                key: LogKey { time_ns: row.time_ns, stream: row.stream, id: row.id },
                cluster: clusters.by_key(ClusterKey(row.cluster))?.clone(),
                event: Event {
                    uid: row.uid,
                    resource_version: row.resource_version,
                    time_ns: row.time_ns,
                    r#type: row.kind,
                    reason: row.reason,
                    message: row.message,
                    count: row.count,
                    namespace: row.namespace,
                    object_kind: row.object_kind,
                    object_name: row.object_name,
                    object_uid: row.object_uid,
                    node: row.node,
                    source: row.source,
                },
            })
        });
        Ok(found.collect())
    }
}
