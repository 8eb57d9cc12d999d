//! Log lines as one `Native` block. It is in the table's order, which spares ClickHouse a slower sort.

use model::wire::LogRecord;

use crate::native::{self, Dictionary, Maps, numbers};

/// The period in the table's sorting key.
const PERIOD_NS: i64 = 600_000_000_000;

pub struct Line<'a> {
    pub cluster: u32,
    pub retention_days: u16,
    pub stream: u64,
    pub is_event: bool,
    pub record: &'a LogRecord,
}

pub fn block(mut lines: Vec<Line>, stored_ms: i64) -> Vec<Vec<u8>> {
    // A stable sort merges the runs that streams arrive in.
    lines.sort_by_key(|&Line { cluster, stream, record, .. }| {
        (cluster, record.time_ns / PERIOD_NS, stream, record.time_ns, record.id)
    });
    let body_bytes = lines.iter().map(|line| line.record.body.len() + 2).sum();
    let mut bodies = native::column("body", "String", body_bytes);
    let (mut levels, mut attributes) = (Dictionary::default(), Maps::default());
    for Line { record, .. } in &lines {
        native::put_text(&mut bodies, &record.body);
        levels.push(&record.level);
        attributes.push(&record.attributes);
    }
    let each = || lines.iter();
    let columns = [
        numbers("cluster", "UInt32", each().map(|line| line.cluster.to_le_bytes())),
        numbers("retention_days", "UInt16", each().map(|line| line.retention_days.to_le_bytes())),
        numbers("stream", "UInt64", each().map(|line| line.stream.to_le_bytes())),
        numbers("time_ns", "Int64", each().map(|line| line.record.time_ns.to_le_bytes())),
        numbers("id", "UInt64", each().map(|line| line.record.id.to_le_bytes())),
        levels.column("level"),
        bodies,
        attributes.column("attributes"),
        numbers("stored_ms", "Int64", each().map(|_| stored_ms.to_le_bytes())),
        numbers("is_event", "Bool", each().map(|line| [line.is_event.into()])),
    ];
    native::block(lines.len(), columns)
}
