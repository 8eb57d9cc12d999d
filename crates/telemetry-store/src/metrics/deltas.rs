//! Turns OTLP deltas into running totals.
//!
//! A total starts at the series' oldest kept sample, so it is the same whatever range is asked for. The history is
//! streamed in order, and only the points in range are held.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use model::wire::Histogram;
use model::wire::histogram::ResetHint;
use model::{SeriesId, is_stale};

use super::points::{histogram_precedence, precedence};
use super::select::PointsById;
use super::{Collector, Packed, Selection, SeriesRef};
use crate::{Error, ReadLimits, Store};

const CUSTOM_BUCKETS: i32 = -53;

trait Delta: Default {
    fn precedence(&self, other: &Self) -> Ordering;
    /// Adds a delta, unless it is to be shown as it is.
    fn add(&mut self, delta: &Self) -> bool;
}

impl Delta for f64 {
    fn precedence(&self, other: &Self) -> Ordering {
        precedence(*self, *other)
    }

    fn add(&mut self, delta: &Self) -> bool {
        // One NaN would spoil every later total.
        if delta.is_finite() {
            *self += delta;
        }
        delta.is_finite()
    }
}

impl Delta for Histogram {
    fn precedence(&self, other: &Self) -> Ordering {
        histogram_precedence(self, other)
    }

    fn add(&mut self, delta: &Self) -> bool {
        if is_stale(delta.sum) {
            return false;
        }
        let is_custom = |histogram: &Self| histogram.schema == CUSTOM_BUCKETS;
        let same_buckets =
            is_custom(self) == is_custom(delta) && self.custom_bounds == delta.custom_bounds;
        if self.count == 0.0 || !same_buckets {
            *self = Self { reset_hint: ResetHint::Unknown.into(), ..delta.clone() };
            return true;
        }
        // An empty delta's schema says nothing, and must not coarsen the total.
        if delta.count == 0.0 {
            return true;
        }
        let schema = self.schema.min(delta.schema);
        (self.positive_indexes, self.positive_counts) = add_buckets(
            schema,
            [&*self, delta].map(|h| (h.schema, &h.positive_indexes[..], &h.positive_counts[..])),
        );
        (self.negative_indexes, self.negative_counts) = add_buckets(
            schema,
            [&*self, delta].map(|h| (h.schema, &h.negative_indexes[..], &h.negative_counts[..])),
        );
        self.schema = schema;
        self.count += delta.count;
        self.sum += delta.sum;
        self.zero_count += delta.zero_count;
        self.zero_threshold = self.zero_threshold.max(delta.zero_threshold);
        true
    }
}

/// Each step down in schema joins the buckets 2i - 1 and 2i as i.
fn add_buckets(schema: i32, sides: [(i32, &[i32], &[f64]); 2]) -> (Vec<i32>, Vec<f64>) {
    let mut buckets = BTreeMap::<i32, f64>::new();
    for (own_schema, indexes, counts) in sides {
        let steps = own_schema.abs_diff(schema).min(32);
        for (&index, count) in indexes.iter().zip(counts) {
            *buckets.entry((((i64::from(index) - 1) >> steps) + 1) as i32).or_default() += count;
        }
    }
    buckets.into_iter().unzip()
}

/// Takes rows in order of series and time. A row is held until the next shows that it has no repeat.
#[derive(Default)]
struct Totals<T> {
    total: T,
    write_buffer: Option<(SeriesId, i64, T)>,
}

impl<T: Delta> Totals<T> {
    /// `None` ends the rows.
    fn push(
        &mut self,
        row: Option<(SeriesId, i64, T)>,
        mut emit: impl FnMut(SeriesId, i64, &T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some((series, time_ms, delta)) = std::mem::replace(&mut self.write_buffer, row) else {
            return Ok(());
        };
        if let Some((next_series, next_ms, next)) = &mut self.write_buffer
            && (*next_series, *next_ms) == (series, time_ms)
        {
            if delta.precedence(next).is_gt() {
                *next = delta;
            }
            return Ok(());
        }
        let added = self.total.add(&delta);
        emit(series, time_ms, if added { &self.total } else { &delta })?;
        if self.write_buffer.as_ref().is_none_or(|next| next.0 != series) {
            self.total = T::default();
        }
        Ok(())
    }
}

impl Store {
    pub(super) async fn accumulate_deltas(
        &self,
        series: &[&SeriesRef],
        selection: &Selection<'_>,
        limits: &ReadLimits,
        collector: &mut Collector,
        points: &mut PointsById,
    ) -> Result<(), Error> {
        let history = Selection { start_ms: 0, windows: None, ..*selection };
        let (mut totals, mut has_histograms) = (Totals::default(), false);
        let mut emit =
            |id, time_ms, total: &f64| collector.push(points.of(id)?, time_ms, Packed::raw(*total));
        self.scan_samples(series, &history, true, limits, |row| {
            let Some(delta) = row.value.float() else {
                has_histograms = true;
                return Ok(());
            };
            totals.push(Some((row.series, row.time_ms, delta)), &mut emit)
        })
        .await?;
        totals.push(None, emit)?;
        if !has_histograms {
            return Ok(());
        }

        let mut totals = Totals::default();
        let mut emit = |id, time_ms, total: &Histogram| {
            collector.push_histogram(points.of(id)?, time_ms, total)
        };
        self.scan_histograms(series, &history, true, limits, |id, time_ms, delta| {
            totals.push(Some((id, time_ms, delta)), &mut emit)
        })
        .await?;
        totals.push(None, emit)
    }
}
