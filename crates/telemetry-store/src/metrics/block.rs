//! Samples as one block in ClickHouse's `Native` format. It is in the table's order, which spares ClickHouse a slower
//! sort.

use std::sync::Arc;

use model::{Cursor, HintedMap, SeriesId};

use super::{ClusterSamples, Packed, split_time};
use crate::native;

const COLUMNS: [native::Fixed; 7] = [
    ("cluster", "UInt32", 4),
    ("retention_days", "UInt16", 2),
    ("series", "UInt128", 16),
    ("time", "DateTime('UTC')", 4),
    ("millis", "UInt16", 2),
    ("mantissa", "Int64", 8),
    ("scale", "UInt8", 1),
];

pub fn block(mut groups: Vec<Arc<ClusterSamples>>) -> Vec<Vec<u8>> {
    let rows: usize = groups.iter().map(|group| group.rows.len()).sum();
    let mut columns = COLUMNS.map(|(name, kind, width)| native::column(name, kind, rows * width));

    let [clusters, retentions, ids, times, millis, mantissas, scales] = &mut columns;
    let key = |group: &Arc<ClusterSamples>| (group.cluster, group.retention_days);
    groups.sort_by_key(key);
    for groups in groups.chunk_by(|a, b| key(a) == key(b)) {
        let ((cluster, retention_days), (series, mut points)) =
            (key(&groups[0]), by_series(groups));
        let mut rest = points.as_mut_slice();
        for (id, count) in series {
            let own;
            (own, rest) = rest.split_at_mut(count as usize);
            own.sort_unstable_by_key(|point| point.0);
            for &mut (time_ms, value) in own {
                let (second, millisecond) = split_time(time_ms);
                clusters.extend_from_slice(&cluster.to_le_bytes());
                retentions.extend_from_slice(&retention_days.to_le_bytes());
                ids.extend_from_slice(&id.to_bytes());
                times.extend_from_slice(&second.to_le_bytes());
                millis.extend_from_slice(&millisecond.to_le_bytes());
                mantissas.extend_from_slice(&{ value.mantissa }.to_le_bytes());
                scales.push(value.scale);
            }
        }
    }
    native::block(rows, columns)
}

type Point = (i64, Packed);

/// The series in order, each with its number of points, and the points in that order. It is a counting sort, since
/// there are far fewer series than points.
fn by_series(groups: &[Arc<ClusterSamples>]) -> (Vec<(SeriesId, u32)>, Vec<Point>) {
    let rows = || groups.iter().flat_map(|group| &group.rows);
    // Series are numbered as they first appear.
    let (mut counts, mut place) = (HintedMap::<SeriesId, u32>::default(), Cursor::default());
    let mut number_of_row = Vec::with_capacity(groups.iter().map(|group| group.rows.len()).sum());
    for row in rows() {
        let id = row.series;
        let number = place.find(&counts, &id).unwrap_or_else(|| counts.insert_full(id, 0).0);
        counts[number] += 1;
        number_of_row.push(number as u32);
    }
    let mut series: Vec<(SeriesId, u32)> = counts.keys().copied().zip(0..).collect();
    series.sort_unstable_by_key(|(id, _)| *id);

    let (mut places, mut total) = (counts.into_values().collect::<Vec<_>>(), 0);
    for (_, number) in &mut series {
        let count = std::mem::replace(&mut places[*number as usize], total);
        (*number, total) = (count, total + count);
    }
    let mut points = vec![(0, Packed::default()); number_of_row.len()];
    for (row, number) in rows().zip(number_of_row) {
        let place = &mut places[number as usize];
        points[*place as usize] = (row.time_ms, row.value);
        *place += 1;
    }
    (series, points)
}
