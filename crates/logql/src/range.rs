//! Range aggregations: log lines in, series out.
//!
//! Lines may come in any order. Memory grows with series and steps, not with lines, except for the two functions
//! that need every value.

use std::collections::{BTreeMap, HashMap};

use model::time::NS_PER_MS;
use model::{Labels, MatchOp, Sample, Series};

use crate::EvalError;
use crate::entry::{COLLISION_SUFFIX, ERROR_DETAILS_LABEL, ERROR_LABEL, Entry};
use crate::pipeline::{LogQuery, Pipeline};
use crate::units::Unit;
use crate::window::{SlidingSummary, Steps, Summary, Windows};

/// What a series' labels may weigh on average, within the limit on series.
const LABEL_BYTES_PER_SERIES: usize = 2 << 10;

#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RangeFunction {
    Rate,
    CountOverTime,
    BytesRate,
    BytesOverTime,
    AbsentOverTime,
    RateCounter,
    SumOverTime,
    AvgOverTime,
    MinOverTime,
    MaxOverTime,
    FirstOverTime,
    LastOverTime,
    StdvarOverTime,
    StddevOverTime,
    QuantileOverTime,
}

use RangeFunction::*;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Grouping {
    By(Vec<String>),
    Without(Vec<String>),
}

#[derive(Debug, Clone)]
pub(crate) struct Unwrap {
    pub name: String,
    pub unit: Unit,
    pub filters: Pipeline,
}

#[derive(Debug, Clone)]
pub struct RangeAggregation {
    pub query: LogQuery,
    function: RangeFunction,
    pub(crate) quantile: f64,
    pub(crate) range_ns: i64,
    pub(crate) offset_ns: i64,
    pub(crate) unwrap: Option<Unwrap>,
    pub(crate) grouping: Option<Grouping>,
}

/// How a store may count lines in place of sending them.
#[derive(Debug, PartialEq)]
pub struct Counting {
    /// Lines that differ in these attributes must be counted apart. `None` is every attribute.
    pub attributes: Option<Vec<String>>,
    /// Add up the lines' lengths instead.
    pub bytes: bool,
}

impl RangeAggregation {
    pub(crate) fn new(function: RangeFunction) -> Self {
        let grouping = None;
        Self {
            query: LogQuery::default(),
            function,
            quantile: 0.0,
            range_ns: 0,
            offset_ns: 0,
            unwrap: None,
            grouping,
        }
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let of_lines = matches!(self.function, CountOverTime | BytesRate | BytesOverTime);
        let of_either = matches!(self.function, Rate | AbsentOverTime);
        if self.range_ns == 0 {
            Err("needs a range, such as [5m]")
        } else if of_lines && self.unwrap.is_some() {
            Err("takes no unwrap")
        } else if !of_lines && !of_either && self.unwrap.is_none() {
            Err("needs a value: end the pipeline with | unwrap and a label")
        } else if self.grouping.is_some()
            && (of_lines || of_either || matches!(self.function, SumOverTime | RateCounter))
        {
            Err("takes no grouping: put it inside sum by (...)")
        } else {
            Ok(())
        }
    }

    /// Takes on the grouping of the vector aggregation around it, where the answer stays the same. The series
    /// before that grouping, often one a line, then never exist.
    pub(crate) fn merge_early(&mut self, outer: &str, grouping: Grouping) {
        let same = matches!(
            (outer, self.function),
            ("sum", Rate | CountOverTime | BytesRate | BytesOverTime | SumOverTime)
                | ("min", MinOverTime)
                | ("max", MaxOverTime)
        );
        if !same || self.grouping.is_some() {
            return;
        }
        let pipeline = &mut self.query.pipeline;
        let needs_labels = grouping != Grouping::By(Vec::new()) || self.unwrap.is_some();
        // As in Loki, a parser whose labels nothing reads is not run, and so cannot fail.
        if !needs_labels && pipeline.passes_everything() && !pipeline.rewrites_line() {
            pipeline.0.clear();
        }
        self.grouping = Some(grouping);
    }

    /// `None` when the pipeline has to see each line.
    pub fn counting(&self) -> Option<Counting> {
        let inputs = self.query.pipeline.inputs().filter(|_| self.unwrap.is_none())?;
        let kept = match &self.grouping {
            Some(Grouping::By(names)) => Some(&names[..]),
            _ => (self.function == AbsentOverTime).then_some(&[][..]),
        };
        let attributes = kept.map(|kept| {
            let names = inputs.into_iter().chain(kept.iter().map(String::as_str));
            let stored = names.flat_map(|name| [Some(name), name.strip_suffix(COLLISION_SUFFIX)]);
            stored.flatten().map(str::to_owned).collect()
        });
        Some(Counting { attributes, bytes: matches!(self.function, BytesRate | BytesOverTime) })
    }

    /// A step's window ends at its time, and includes it.
    pub fn windows(&self, steps: Steps) -> Windows {
        Windows {
            start_ns: steps.start_ns.saturating_sub(self.offset_ns + self.range_ns - 1),
            step_ns: steps.step_ns,
            length_ns: self.range_ns,
            count: steps.count,
        }
    }

    fn series_of(&self, entry: &Entry) -> Result<Labels, EvalError> {
        let unwrapped = |name: &str| self.unwrap.as_ref().is_some_and(|unwrap| unwrap.name == name);
        let listed = |names: &[String], name: &str| names.iter().any(|listed| listed == name);
        let kind = entry.get(ERROR_LABEL);
        let asked_for =
            matches!(&self.grouping, Some(Grouping::By(names)) if listed(names, ERROR_LABEL));
        if !kind.is_empty() && !asked_for {
            let series = entry.labels(|name, _| name != ERROR_LABEL);
            return Err(EvalError::Pipeline { kind: kind.to_owned(), series });
        }
        Ok(entry.labels(|name, _| match &self.grouping {
            _ if self.function == AbsentOverTime => false,
            Some(Grouping::By(names)) => listed(names, name),
            Some(Grouping::Without(names)) if listed(names, name) => false,
            _ => !unwrapped(name) && name != ERROR_DETAILS_LABEL,
        }))
    }

    fn of_summary(&self, summary: Summary) -> f64 {
        match self.function {
            Rate | BytesRate => summary.sum / (self.range_ns as f64 / 1e9),
            AvgOverTime => summary.sum / summary.count,
            MinOverTime => summary.min,
            MaxOverTime => summary.max,
            FirstOverTime => summary.first.1,
            LastOverTime => summary.last.1,
            StdvarOverTime => summary.spread / summary.count,
            StddevOverTime => (summary.spread / summary.count).sqrt(),
            _ => summary.sum,
        }
    }

    /// The labels that the selector gives one value.
    fn absent_labels(&self) -> Labels {
        let matchers = || self.query.selector.iter();
        let fixed = matchers().filter(|matcher| {
            matcher.op() == MatchOp::Equal
                && matchers().filter(|other| other.name() == matcher.name()).count() == 1
        });
        Labels::new(fixed.map(|matcher| (matcher.name(), matcher.value())))
    }
}

#[derive(Default)]
struct Gathered {
    /// By first and last window.
    summaries: BTreeMap<(usize, usize), Summary>,
    values: Vec<(i64, f64)>,
}

/// Works out one range aggregation.
pub struct Aggregator {
    range: RangeAggregation,
    steps: Steps,
    windows: Windows,
    series: HashMap<Labels, Gathered>,
    max_series: usize,
    max_samples: usize,
    label_bytes: usize,
    /// In samples of 16 bytes.
    held: usize,
}

impl Aggregator {
    pub fn new(
        range: RangeAggregation,
        steps: Steps,
        max_series: usize,
        max_samples: usize,
    ) -> Self {
        let windows = range.windows(steps);
        Self {
            range,
            steps,
            windows,
            series: HashMap::new(),
            max_series,
            max_samples,
            label_bytes: 0,
            held: 0,
        }
    }

    /// Takes a line that has met the selector and the line filters. Or, with `counted`, an entry that stands for
    /// several as [`Counting`] allows, and their total.
    pub fn add(&mut self, mut entry: Entry, counted: Option<f64>) -> Result<(), EvalError> {
        let Some(windows) = self.windows.holding(entry.time_ns) else { return Ok(()) };
        if !self.range.query.pipeline.apply(&mut entry) {
            return Ok(());
        }
        let Some(value) = counted.or_else(|| self.value_of(&mut entry)) else { return Ok(()) };
        let labels = self.range.series_of(&entry)?;
        let gathered = self.series.entry(labels).or_insert_with_key(|labels| {
            self.label_bytes += labels.encoded().len();
            Gathered::default()
        });
        let summary = Summary::of(entry.time_ns, value);
        if matches!(self.range.function, QuantileOverTime | RateCounter) {
            gathered.values.push((entry.time_ns, value));
            self.held += 1;
        } else if let Some(earlier) = gathered.summaries.get_mut(&windows) {
            *earlier = earlier.merge(summary);
        } else {
            gathered.summaries.insert(windows, summary);
            self.held += size_of::<Summary>().div_ceil(size_of::<Sample>());
        }
        self.check_limits()
    }

    fn value_of(&self, entry: &mut Entry) -> Option<f64> {
        let Some(unwrap) = &self.range.unwrap else {
            let of_bytes = matches!(self.range.function, BytesRate | BytesOverTime);
            return Some(if of_bytes { entry.line.len() as f64 } else { 1.0 });
        };
        let text = Some(entry.get(&unwrap.name)).filter(|text| !text.is_empty())?;
        let value = unwrap.unit.read(text);
        if value.is_none() {
            entry.fail("SampleExtractionErr", unwrap.unit.complaint(text));
        }
        unwrap.filters.apply(entry).then_some(value.unwrap_or_default())
    }

    fn check_limits(&self) -> Result<(), EvalError> {
        let max_label_bytes = self.max_series.saturating_mul(LABEL_BYTES_PER_SERIES);
        let usage = [
            ("series", self.series.len(), self.max_series),
            ("samples", self.held, self.max_samples),
            ("bytes of labels", self.label_bytes, max_label_bytes),
        ];
        match usage.into_iter().find(|(_, used, limit)| used > limit) {
            Some((what, _, limit)) => Err(EvalError::TooMuchData { what, limit }),
            None => Ok(()),
        }
    }

    /// A series has a sample at each step whose window holds something of it. `proceed` is asked now and then
    /// whether the answer is still wanted.
    pub fn finish<E: From<EvalError>>(
        mut self,
        proceed: impl Fn() -> Result<(), E>,
    ) -> Result<Vec<Series>, E> {
        let absent = self.range.function == AbsentOverTime;
        if absent {
            self.series.entry(Labels::default()).or_default();
        }
        let mut all = Vec::new();
        for (labels, mut gathered) in std::mem::take(&mut self.series) {
            proceed()?;
            gathered.values.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let mut summaries = gathered.summaries.into_iter().peekable();
            let mut sliding = SlidingSummary::default();
            let mut samples = Vec::new();
            for step in 0..self.steps.count {
                while let Some(((_, last), summary)) =
                    summaries.next_if(|((first, _), _)| *first <= step)
                {
                    sliding.push(last, summary);
                }
                let value = match sliding.at(step) {
                    found if absent => found.is_none().then_some(1.0),
                    Some(summary) => Some(self.range.of_summary(summary)),
                    None if gathered.values.is_empty() => None,
                    None => proceed().map(|()| self.of_values(&gathered.values, step))?,
                };
                let time_ms =
                    (self.steps.start_ns + self.steps.step_ns * step as i64).div_euclid(NS_PER_MS);
                samples.extend(value.map(|value| Sample { time_ms, value }));
            }
            self.held += samples.len();
            self.check_limits()?;
            let labels = if absent { self.range.absent_labels() } else { labels };
            all.push(Series { labels, samples, histograms: Vec::new() });
        }
        all.retain(|series| !series.samples.is_empty());
        all.sort_unstable_by(|a, b| a.labels.cmp(&b.labels));
        Ok(all)
    }

    fn of_values(&self, values: &[(i64, f64)], step: usize) -> Option<f64> {
        let start_ns = self.windows.start_ns + self.windows.step_ns * step as i64;
        let values = &values[values.partition_point(|(time_ns, _)| *time_ns < start_ns)..];
        let values = &values
            [..values.partition_point(|(time_ns, _)| time_ns - start_ns < self.windows.length_ns)];
        let values: Vec<f64> = values.iter().map(|(_, value)| *value).collect();
        if values.is_empty() {
            return None;
        }
        if self.range.function == QuantileOverTime {
            return Some(quantile(self.range.quantile, values));
        }
        let rises = values
            .windows(2)
            .map(|pair| if pair[1] < pair[0] { pair[1] } else { pair[1] - pair[0] });
        Some(rises.fold(0.0, |total, rise| total + rise) / (self.range.range_ns as f64 / 1e9))
    }
}

/// Interpolates between the two nearest ranks.
fn quantile(fraction: f64, mut values: Vec<f64>) -> f64 {
    if !(0.0..=1.0).contains(&fraction) {
        return fraction * f64::INFINITY;
    }
    let rank = fraction * (values.len() - 1) as f64;
    let (_, lower, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    match above.iter().copied().min_by(f64::total_cmp) {
        Some(upper) if rank.fract() > 0.0 => *lower * (1.0 - rank.fract()) + upper * rank.fract(),
        _ => *lower,
    }
}
