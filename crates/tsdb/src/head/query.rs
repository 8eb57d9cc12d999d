//! What a head is asked, and how it answers.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use model::memory::{OutOfMemory, Reservation};
use model::time::day_of;
use model::{Labels, Matcher, SeriesId};

use super::cluster::{ClusterHead, MemSeries};
use super::{Head, read};
use crate::{Chunk, Chunks};

/// What a series takes in an answer and in the read that follows, besides its labels and chunks.
const SERIES_BYTES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    /// A series must pass every matcher.
    Matchers(Vec<Matcher>),
    /// Each with its cluster.
    Ids(Vec<(u32, SeriesId)>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wanted {
    Chunks,
    /// This and the rest are only of what ClickHouse does not have yet.
    UnflushedChunks,
    Series,
    LabelNames,
    LabelValues(String),
    /// Days since 1970, as text. One between two others may have no samples.
    Days,
    /// One page of the series that are not known to have flushed any sample in the range. The low 32 bits of an id
    /// choose its page.
    NewSeries {
        page: u32,
        pages: u32,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeadQuery {
    /// No other cluster is read.
    pub clusters: Vec<u32>,
    /// A series may match any.
    pub selectors: Vec<Selector>,
    pub start_ms: i64,
    pub end_ms: i64,
    pub wanted: Wanted,
    pub max_series: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeadSeries {
    pub cluster: u32,
    pub id: SeriesId,
    pub labels: Labels,
    pub is_delta: bool,
    pub chunks: Chunks,
}

/// Of one head or of several. Two may have the same series.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HeadAnswer {
    pub series: Vec<HeadSeries>,
    pub texts: BTreeSet<String>,
    /// The clusters for which ClickHouse may have more, each with the time that all of that is before.
    pub incomplete: Vec<(u32, i64)>,
    /// By how much the heads trail the bus, for the clusters that were asked about.
    pub lag_ms: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("too many series")]
    TooManySeries,
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
}

impl HeadAnswer {
    /// Says that ClickHouse must be asked for all of the query.
    pub fn leave_to_clickhouse(&mut self, query: &HeadQuery) {
        self.incomplete.extend(query.clusters.iter().map(|cluster| (*cluster, i64::MAX)));
    }

    pub fn add_series(
        &mut self,
        series: HeadSeries,
        memory: &mut Reservation,
    ) -> Result<(), OutOfMemory> {
        memory.grow(SERIES_BYTES + series.labels.encoded().len() + series.chunks.0.capacity())?;
        self.series.push(series);
        Ok(())
    }

    pub fn add_text(&mut self, text: &str, memory: &mut Reservation) -> Result<(), OutOfMemory> {
        if !self.texts.contains(text) {
            memory.grow(2 * size_of::<String>() + text.len())?;
            self.texts.insert(text.to_owned());
        }
        Ok(())
    }
}

impl Head {
    /// Adds to `answer`.
    pub fn query(
        &self,
        query: &HeadQuery,
        answer: &mut HeadAnswer,
        memory: &mut Reservation,
    ) -> Result<(), QueryError> {
        for &key in &query.clusters {
            // Read before and after, so that a reload which begins or ends meanwhile counts as under way.
            let mut complete_from_ms = self.reloaded_from_ms.load(Ordering::SeqCst);
            if let Some(cluster) = self.existing(key) {
                let cluster = read(&cluster);
                cluster.answer(key, query, answer, memory)?;
                complete_from_ms = complete_from_ms.max(cluster.evicted_before_ms);
                complete_from_ms =
                    complete_from_ms.max(self.reloaded_from_ms.load(Ordering::SeqCst));
            }
            answer
                .incomplete
                .extend((complete_from_ms > query.start_ms).then_some((key, complete_from_ms)));
        }
        Ok(())
    }
}

impl ClusterHead {
    fn answer(
        &self,
        cluster: u32,
        query: &HeadQuery,
        answer: &mut HeadAnswer,
        memory: &mut Reservation,
    ) -> Result<(), QueryError> {
        let in_range = |chunk: &Chunk| chunk.touches(query.start_ms, query.end_ms);
        let matching = self.matching(cluster, &query.selectors).into_iter();
        let matching = matching.filter_map(|slot| self.series.get_index(slot as usize));
        let is_unflushed = |series: &MemSeries| series.unflushed().any(|chunk| in_range(&chunk));
        if let Wanted::LabelNames | Wanted::LabelValues(_) = query.wanted {
            let mut is_used = vec![false; self.index.all_labels().len()];
            for (_, series) in matching.filter(|(_, series)| is_unflushed(series)) {
                series.labels.iter().for_each(|label| is_used[*label as usize] = true);
            }
            for (label, _) in self.index.all_labels().zip(is_used).filter(|(_, is_used)| *is_used) {
                match (Labels::first_of_encoded(label), &query.wanted) {
                    ((name, _), Wanted::LabelNames) => answer.add_text(name, memory)?,
                    ((name, value), Wanted::LabelValues(of)) if name == of => {
                        answer.add_text(value, memory)?
                    }
                    _ => {}
                }
            }
            return Ok(());
        }
        if query.wanted == Wanted::Days {
            let chunks = matching.flat_map(|(_, series)| series.unflushed()).filter(in_range);
            let mut days = BTreeSet::new();
            chunks.for_each(|chunk| days.extend(day_of(chunk.first_ms)..=day_of(chunk.last_ms)));
            return Ok(days
                .iter()
                .try_for_each(|day| answer.add_text(&day.to_string(), memory))?);
        }
        let (mut text, mut chunks) = (String::new(), Chunks::default());
        for (&id, series) in matching {
            chunks.0.clear();
            match query.wanted {
                Wanted::Chunks => series.chunks().filter(in_range).for_each(|it| chunks.push(it)),
                Wanted::UnflushedChunks => {
                    series.unflushed().filter(in_range).for_each(|it| chunks.push(it))
                }
                _ => {}
            }
            let is_wanted = match query.wanted {
                Wanted::Series => is_unflushed(series),
                Wanted::NewSeries { page, pages } => {
                    (id.0 as u32).checked_rem(pages) == Some(page)
                        && is_unflushed(series)
                        && !series.flushed().any(|chunk| in_range(&chunk))
                }
                _ => !chunks.is_empty(),
            };
            if !is_wanted {
                continue;
            }
            let (labels, is_delta) =
                (self.index.labels(&series.labels, &mut text), series.is_delta);
            answer.add_series(
                HeadSeries { cluster, id, labels, is_delta, chunks: chunks.clone() },
                memory,
            )?;
            if answer.series.len() > query.max_series {
                return Err(QueryError::TooManySeries);
            }
        }
        Ok(())
    }

    /// Slots, each once.
    fn matching(&self, cluster: u32, selectors: &[Selector]) -> Vec<u32> {
        let mut slots = Vec::new();
        for selector in selectors {
            match selector {
                Selector::Ids(ids) => {
                    let own = ids.iter().filter(|(key, _)| *key == cluster);
                    slots.extend(
                        own.filter_map(|(_, id)| Some(self.series.get_index_of(id)? as u32)),
                    );
                }
                Selector::Matchers(matchers) => {
                    let mut passes = self.index.filter(matchers);
                    let matches = |slot: &u32| {
                        let labels = &self.series[*slot as usize].labels;
                        !labels.is_empty() && passes(labels)
                    };
                    match self.index.candidates(matchers, self.series.len()) {
                        Some(lists) => {
                            slots.extend(lists.into_iter().flatten().copied().filter(matches))
                        }
                        None => slots.extend((0..self.series.len() as u32).filter(matches)),
                    }
                }
            }
            slots.sort_unstable();
            slots.dedup();
        }
        slots
    }
}
