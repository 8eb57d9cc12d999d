//! Turns OTLP deltas into running totals.
//!
//! A total starts at the series' oldest kept sample, so it is the same whatever range is asked for. Days before the
//! range are summed from their rollups.

use std::collections::BTreeMap;

use foldhash::HashMap;
use model::time::{DAY_MS, HOUR_MS};
use model::wire::Histogram;
use model::wire::histogram::ResetHint;
use model::{Sample, SeriesId, is_stale};
use tsdb::rollup::RollupDecoder;
use tsdb::{Chunk, ChunkDecoder, Chunks, HeadQuery, Selector, Wanted};

use super::fetch::{BatchMemory, Candidate, Fetch, Rollups};
use super::rollups::{self, RollupRow};
use super::{Key, SeriesRef, date_of, histograms};
use crate::{Error, ReadLimits, Store};

const CUSTOM_BUCKETS: i32 = -53;

/// Where a series' totals stand at the start of a range.
#[derive(Clone, Default)]
pub(super) struct Totals {
    pub float: f64,
    pub histogram: Histogram,
}

/// Merges a series' cumulative samples and its deltas, both in order, into one running total.
///
/// Deltas go on from the last cumulative sample. Where a cumulative sample follows deltas, the two need not share an
/// origin, so the totals before it are moved to meet it: a rate then sees neither a leap nor a reset.
pub(super) fn accumulate(mut total: f64, cumulative: &[Sample], deltas: &[Sample]) -> Vec<Sample> {
    let mut points = Vec::from_iter(
        cumulative.iter().map(|it| (*it, false)).chain(deltas.iter().map(|it| (*it, true))),
    );
    points.sort_by_key(|(sample, is_delta)| (sample.time_ms, is_stale(sample.value), *is_delta));
    points.dedup_by_key(|(sample, _)| sample.time_ms);
    let (mut totals, mut run_start, mut last_delta) =
        (Vec::<Sample>::with_capacity(points.len()), 0, None);
    for (mut sample, is_delta) in points {
        // One NaN would spoil every later total.
        if sample.value.is_finite() && is_delta {
            (total, last_delta) = (total + sample.value, Some(sample.value));
            sample.value = total;
        } else if sample.value.is_finite() {
            if let Some(step) = last_delta.take() {
                let (shift, run) = (sample.value - step - total, &mut totals[run_start..]);
                let leaps = run_start == 0 && shift > 0.0;
                // A total that would fall below zero shows that the counter did start again.
                let falls = sample.value < total
                    && run.iter().all(|it| !it.value.is_finite() || it.value + shift >= 0.0);
                let moved = run.iter_mut().filter(|it| (leaps || falls) && it.value.is_finite());
                moved.for_each(|it| it.value += shift);
            }
            (total, run_start) = (sample.value, totals.len() + 1);
        }
        totals.push(sample);
    }
    totals
}

/// Returns false for one that is to be shown as it is.
pub(super) fn add_histogram(total: &mut Histogram, delta: &Histogram) -> bool {
    if is_stale(delta.sum) {
        return false;
    }
    let is_custom = |histogram: &Histogram| histogram.schema == CUSTOM_BUCKETS;
    let same_buckets =
        is_custom(total) == is_custom(delta) && total.custom_bounds == delta.custom_bounds;
    if total.count == 0.0 || !same_buckets {
        *total = Histogram { reset_hint: ResetHint::Unknown.into(), ..delta.clone() };
        return true;
    }
    // An empty delta's schema says nothing, and must not coarsen the total.
    if delta.count == 0.0 {
        return true;
    }
    let schema = total.schema.min(delta.schema);
    (total.positive_indexes, total.positive_counts) = add_buckets(
        schema,
        [&*total, delta].map(|h| (h.schema, &h.positive_indexes[..], &h.positive_counts[..])),
    );
    (total.negative_indexes, total.negative_counts) = add_buckets(
        schema,
        [&*total, delta].map(|h| (h.schema, &h.negative_indexes[..], &h.negative_counts[..])),
    );
    total.schema = schema;
    total.count += delta.count;
    total.sum += delta.sum;
    total.zero_count += delta.zero_count;
    total.zero_threshold = total.zero_threshold.max(delta.zero_threshold);
    true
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

impl Store {
    /// For series with deltas, of all that came before `start_ms`. They are in order, and with their twins they fit in
    /// one statement.
    pub(super) async fn totals_before(
        &self,
        series: &[&SeriesRef],
        start_ms: i64,
        limits: &ReadLimits,
        memory: &mut BatchMemory,
    ) -> Result<HashMap<Key, Totals>, Error> {
        let mut totals = HashMap::<Key, Totals>::default();
        if series.is_empty() || start_ms == 0 {
            return Ok(totals);
        }
        let mut both = BTreeMap::new();
        for series in series {
            let twin = SeriesRef { id: series.id.twin(), delta: false, ..(*series).clone() };
            both.entry(twin.key()).or_insert(Candidate { series: twin, chunks: Chunks::default() });
            both.insert(
                series.key(),
                Candidate { series: (*series).clone(), chunks: Chunks::default() },
            );
        }
        let mut clusters = Vec::from_iter(series.iter().map(|series| series.cluster));
        clusters.dedup();
        let (selectors, end_ms) =
            (vec![Selector::Ids(both.keys().copied().collect())], start_ms - 1);
        let wanted = Wanted::UnflushedChunks;
        let query =
            HeadQuery { clusters, selectors, start_ms: 0, end_ms, wanted, max_series: usize::MAX };
        let (unflushed, _held) = self.query_heads(&query, limits).await?;
        for found in unflushed.series {
            both.entry((found.cluster, found.id))
                .and_modify(|it| it.chunks.0.extend(found.chunks.0));
        }
        let both = Vec::from_iter(both.into_values());

        let mut versions = self.day_versions(&query.clusters, 0..=date_of(end_ms), limits).await?;
        versions
            .0
            .iter_mut()
            .filter(|((_, day), _)| *day >= date_of(start_ms))
            .for_each(|(_, it)| *it = None);
        let rollups = Rollups { period_ms: HOUR_MS, versions, of_any_series: true };
        let rollups = (!self.has_sample_rows().await?).then_some(&rollups);
        let fetched = Fetch { store: self, series: &both, start_ms: 0, end_ms, rollups, limits }
            .run(memory)
            .await?;

        let (mut decoder, mut rollup_decoder) = (ChunkDecoder::default(), RollupDecoder::default());
        for (pair, fetched) in both.chunks(2).zip(fetched.chunks(2)) {
            let chunks =
                pair.iter().map(|it| &it.chunks).chain(fetched.iter().map(|it| &it.chunks));
            let [mut cumulative, mut deltas] = [Vec::new(), Vec::new()];
            for (is_delta, samples) in [(false, &mut cumulative), (true, &mut deltas)] {
                let own = chunks
                    .clone()
                    .flat_map(Chunks::iter)
                    .filter(|it| it.has(Chunk::DELTA) == is_delta);
                decoder.decode(own, samples)?;
                let mut hours = Vec::new();
                for fetched in fetched {
                    let encoded = if is_delta { &fetched.delta_rollups } else { &fetched.rollups };
                    rollup_decoder.decode(encoded, HOUR_MS, &mut hours)?;
                }
                let hours = hours.iter().filter(|hour| hour.count > 0);
                samples.extend(hours.map(|it| Sample {
                    value: if is_delta { it.sum } else { it.last.value },
                    ..it.last
                }));
                samples.retain(|sample| sample.time_ms < start_ms && sample.value.is_finite());
                samples.sort_by_key(|sample| sample.time_ms);
            }
            let float = accumulate(0.0, &cumulative, &deltas).last().map_or(0.0, |last| last.value);
            totals.extend(
                pair.iter().map(|it| (it.series.key(), Totals { float, ..Totals::default() })),
            );
        }
        let has_histograms =
            |chunks: &Chunks| chunks.iter().any(|chunk| chunk.has(Chunk::HISTOGRAMS));
        let with_histograms = both.iter().zip(&fetched).filter(|(it, _)| it.series.delta);
        let with_histograms = with_histograms
            .filter(|(it, stored)| has_histograms(&it.chunks) || has_histograms(&stored.chunks));
        let with_histograms = Vec::from_iter(with_histograms.map(|(candidate, _)| candidate));
        self.add_histograms_before(&with_histograms, start_ms, rollups, limits, &mut totals)
            .await?;
        Ok(totals)
    }

    /// Takes each day's total up to the first day that has none, and single deltas from there.
    async fn add_histograms_before(
        &self,
        series: &[&Candidate],
        start_ms: i64,
        rollups: Option<&Rollups>,
        limits: &ReadLimits,
        totals: &mut HashMap<Key, Totals>,
    ) -> Result<(), Error> {
        let keys = Vec::from_iter(series.iter().map(|candidate| candidate.series.key()));
        let mut add = |key, delta: &Histogram| {
            totals.entry(key).and_modify(|total| _ = add_histogram(&mut total.histogram, delta));
        };
        let mut first_open_day = 0;
        if let Some(Rollups { versions, .. }) = rollups.filter(|_| !keys.is_empty()) {
            let open = keys
                .iter()
                .filter_map(|(cluster, _)| versions.days(*cluster).find(|(_, is_done)| !is_done));
            let in_heads =
                series.iter().flat_map(|it| it.chunks.iter()).map(|chunk| date_of(chunk.first_ms));
            first_open_day =
                open.map(|(day, _)| day).chain(in_heads).fold(date_of(start_ms), u16::min);
            let rest = format!("day < toDate({first_open_day}) ORDER BY cluster, series, day");
            let query = self.read_series(&rollups::select("histogram_total"), &keys, &rest, limits);
            let (mut rows, mut last) = (query.fetch::<RollupRow>()?, None);
            while let Some(row) = rows.next().await? {
                let key = (row.cluster, SeriesId(row.series));
                if versions.is_current(&row)
                    && last.replace((key, row.day)) != Some((key, row.day))
                    && !row.encoded.is_empty()
                {
                    add(key, &histograms::decode(row.encoded)?);
                }
            }
        }
        let take = |key, _, delta| {
            add(key, &delta);
            Ok(())
        };
        self.scan_histograms(&keys, i64::from(first_open_day) * DAY_MS..=start_ms - 1, limits, take)
            .await
    }
}
