//! One cluster's series, with every sample after its horizon.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use model::time::{DAY_MS, MINUTE_MS, day_of};
use model::{Cursor, HintedMap, Labels, METRIC_NAME, Matcher, SeriesId};

use super::chunk::Chunks;
use crate::Error;
use crate::metrics::{Collector, Points, SampleRow, SeriesRef};

/// A shorter history would answer too few queries to be worth its memory.
const MIN_SPAN_MS: i64 = 10 * MINUTE_MS;
/// The map takes the room of three ids, and the B-tree of one. Each is about two thirds full.
const ENTRY_BYTES: usize = size_of::<Entry>() + 4 * size_of::<SeriesId>() * 3 / 2;

#[derive(Default)]
struct Entry {
    /// Absent if they were last registered before this copy began.
    labels: Option<Labels>,
    delta: bool,
    /// Until this day has passed, more samples may come without labels.
    registered_day: u32,
    chunks: Chunks,
}

impl Entry {
    fn bytes(&self) -> usize {
        let labels = self.labels.as_ref().map_or(0, |labels| labels.encoded().len() + 16);
        ENTRY_BYTES + labels + self.chunks.heap_bytes()
    }
}

pub struct ClusterHead {
    horizon_ms: i64,
    oldest_ms: i64,
    newest_ms: i64,
    series: HintedMap<SeriesId, Box<Entry>>,
    place: Cursor,
    /// The keys of `series`, for reading by range.
    ids: BTreeSet<SeriesId>,
    bytes: usize,
}

impl ClusterHead {
    pub fn new(horizon_ms: i64) -> Self {
        Self {
            horizon_ms,
            oldest_ms: i64::MAX,
            newest_ms: horizon_ms,
            series: HintedMap::default(),
            place: Cursor::default(),
            ids: BTreeSet::new(),
            bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn register_series(&mut self, registered: &[(SeriesRef, u32)]) {
        let first_day = day_of(self.horizon_ms + 1);
        for (found, day) in registered.iter().filter(|(_, day)| *day >= first_day) {
            self.change(found.id, |entry| {
                let before = entry.bytes();
                entry.labels.get_or_insert_with(|| found.labels.clone());
                entry.delta |= found.delta;
                entry.registered_day = entry.registered_day.max(*day);
                entry.bytes() - before
            });
        }
    }

    pub fn append(&mut self, rows: &[SampleRow]) {
        let horizon_ms = self.horizon_ms;
        for &SampleRow { series, time_ms, value } in rows {
            if time_ms <= horizon_ms {
                continue;
            }
            self.oldest_ms = self.oldest_ms.min(time_ms);
            self.newest_ms = self.newest_ms.max(time_ms);
            self.change(series, |entry| {
                let before = entry.chunks.heap_bytes();
                entry.chunks.push(time_ms, value);
                entry.chunks.heap_bytes() - before
            });
        }
    }

    /// `change` returns by how many bytes the entry grew.
    #[inline]
    fn change(&mut self, id: SeriesId, change: impl FnOnce(&mut Entry) -> usize) {
        let index = self.place.find(&self.series, &id).unwrap_or_else(|| {
            self.bytes += ENTRY_BYTES;
            self.ids.insert(id);
            self.series.insert_full(id, Box::default()).0
        });
        self.bytes += change(&mut self.series[index]);
    }

    /// Gives up a quarter of the history. With little left it gives up the rest of the day, since the next day's
    /// samples are the first that bring their labels again.
    pub fn forget_oldest(&mut self) {
        let span_ms = self.newest_ms.saturating_sub(self.oldest_ms);
        self.horizon_ms = if span_ms >= MIN_SPAN_MS {
            self.oldest_ms + span_ms / 4
        } else {
            (i64::from(day_of(self.newest_ms.max(self.horizon_ms + 1))) + 1) * DAY_MS - 1
        };
        let (horizon_ms, first_day) = (self.horizon_ms, day_of(self.horizon_ms + 1));
        self.oldest_ms = horizon_ms + 1;
        if span_ms < MIN_SPAN_MS {
            *self = Self::new(horizon_ms);
        }
        self.series.retain(|_, entry| {
            entry.chunks.forget_until(horizon_ms);
            entry.registered_day >= first_day || entry.chunks.touches(horizon_ms + 1, i64::MAX)
        });
        self.ids.retain(|id| self.series.contains_key(id));
        self.bytes = self.series.values().map(|entry| entry.bytes()).sum();
    }

    pub fn select(
        &self,
        cluster: u32,
        matchers: &[Matcher],
        collector: &mut Collector,
    ) -> Option<Result<Vec<(SeriesRef, Points)>, Error>> {
        let (start_ms, end_ms) = (collector.start_ms, collector.end_ms);
        if start_ms <= self.horizon_ms {
            return None;
        }
        let mut matching = Vec::new();
        for &id in ranges(matchers).into_iter().flat_map(|range| self.ids.range(range)) {
            let entry = &**self.series.get(&id)?;
            if !entry.chunks.touches(start_ms, end_ms) {
                continue;
            }
            let labels = entry.labels.as_ref()?;
            if matchers.iter().all(|matcher| matcher.matches(labels)) {
                // A delta's total needs its whole history.
                if entry.delta {
                    return None;
                }
                matching
                    .push((SeriesRef { cluster, id, labels: labels.clone(), delta: false }, entry));
            }
        }
        let read = |(found, entry): (SeriesRef, &Entry)| {
            let mut points = Points::default();
            entry.chunks.read(start_ms, end_ms, |time_ms, value| {
                collector.push(&mut points, time_ms, value)
            })?;
            Ok((found, points))
        };
        Some(matching.into_iter().map(read).collect())
    }
}

/// Disjoint ranges of ids that hold every series that can match.
fn ranges(matchers: &[Matcher]) -> Vec<RangeInclusive<SeriesId>> {
    let values_of = |name| matchers.iter().filter(|m| m.name() == name).find_map(Matcher::literals);
    let mut ranges: Vec<_> = match (values_of(METRIC_NAME), values_of(SeriesId::TARGET_LABEL)) {
        (None, _) => vec![SeriesId(0)..=SeriesId(u128::MAX)],
        (Some(names), Some(targets)) if names.len() == 1 => {
            targets.iter().map(|target| SeriesId::range_of_target(&names[0], target)).collect()
        }
        (Some(names), _) => names.iter().map(|name| SeriesId::range_of_metric(name)).collect(),
    };
    ranges.sort_unstable_by_key(|range| *range.start());
    ranges.dedup();
    ranges
}
