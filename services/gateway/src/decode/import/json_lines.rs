//! VictoriaMetrics' JSON lines, and the native histograms that our exports add to them.

use model::{STALE_MARKER, Sample};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::scanner::{Escapes, Scanner, expected};
use super::{LabelPairs, Line, number};
use crate::batch::{Batch, OpenSeries};
use crate::decode::{histogram, json};
use crate::proto::{self, BucketRun};
use crate::protobuf::check_record_size;
use crate::refusal::Refusal;

#[derive(Default)]
pub struct JsonLine<'a> {
    labels: LabelPairs<'a>,
    /// These two without their brackets.
    values: &'a [u8],
    timestamps: &'a [u8],
    histograms: Option<&'a [u8]>,
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| *byte == b',').map(<[u8]>::trim_ascii).take_while(move |_| !list.is_empty())
}

fn count(list: &[u8]) -> usize {
    list.iter().filter(|byte| **byte == b',').count() + usize::from(!list.is_empty())
}

fn inside_brackets(array: &[u8]) -> Result<&[u8], Refusal> {
    match array {
        [b'[', inside @ .., b']'] => Ok(inside.trim_ascii()),
        _ => Err(expected("arrays as `values` and `timestamps`")),
    }
}

fn float(text: &[u8]) -> Result<f64, Refusal> {
    match text {
        b"null" => Ok(STALE_MARKER),
        [b'"', text @ .., b'"'] | text => number(text, "a value"),
    }
}

impl<'a> Line<'a> for JsonLine<'a> {
    fn parse(text: &'a [u8]) -> Result<Option<Self>, Refusal> {
        let (mut scanner, mut line, mut has_values) = (Scanner(text), Self::default(), false);
        scanner.braces(|scanner| {
            let field = scanner.string(Escapes::JsonOrGo)?;
            scanner.require(b':')?;
            match &*field {
                b"metric" => scanner.braces(|scanner| {
                    let name = scanner.string(Escapes::JsonOrGo)?;
                    scanner.require(b':')?;
                    line.labels.push(name, scanner.string(Escapes::JsonOrGo)?)
                })?,
                b"values" => (line.values, has_values) = (inside_brackets(scanner.value()?)?, true),
                b"timestamps" => line.timestamps = inside_brackets(scanner.value()?)?,
                b"histograms" => line.histograms = Some(scanner.value()?),
                _ => _ = scanner.value()?,
            }
            Ok(())
        })?;
        if scanner.peek().is_some() {
            return Err(expected("one object on each line"));
        }
        if !has_values && line.histograms.is_none() {
            return Err(expected("`metric`, `values` and `timestamps`"));
        }
        let [values, timestamps] = [line.values, line.timestamps].map(count);
        if values != timestamps {
            return Err(expected(&format!("{values} timestamps, not {timestamps}")));
        }
        Ok(Some(line))
    }

    fn labels(&self) -> &LabelPairs<'a> {
        &self.labels
    }

    fn points(&self) -> usize {
        let histograms = self.histograms.unwrap_or_default();
        count(self.values) + histograms.iter().filter(|byte| **byte == b'{').count()
    }

    fn store(&self, series: &mut OpenSeries, batch: &mut Batch) -> Result<(), Refusal> {
        batch.set_history(true);
        let histograms = match self.histograms {
            None => Vec::new(),
            Some(array) => json::elements(from_json(array)?, "histograms")?,
        };
        // vmctl prints a stale marker as it does a NaN, without quotes. Prometheus never stores two markers in a row.
        let (mut values, mut follows_nan) = (items(self.values).peekable(), false);
        for time in items(self.timestamps) {
            let value = values.next().unwrap_or_default();
            let is_nan = value == b"NaN";
            let is_marker = is_nan && !follows_nan && values.peek() != Some(&value);
            follows_nan = is_nan;
            batch.record(|batch| {
                let value = if is_marker { STALE_MARKER } else { float(value)? };
                batch.sample(series, Sample { time_ms: number(time, "a timestamp")?, value })
            })?;
        }
        for text in histograms {
            batch.record(|batch| {
                check_record_size(text.get().len())?;
                let point: Histogram = from_json(text.get().as_bytes())?;
                batch.histogram(series, point.timestamp, point.checked()?)
            })?;
        }
        Ok(())
    }
}

fn from_json<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T, Refusal> {
    serde_json::from_slice(text).map_err(histogram::invalid)
}

#[derive(Clone, Copy)]
struct Float(f64);

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        float(text.as_bytes()).map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Deserialize)]
struct Histogram {
    timestamp: i64,
    count: Float,
    sum: Float,
    schema: i32,
    zero_threshold: Float,
    zero_count: Float,
    positive_indexes: Vec<i32>,
    positive_counts: Vec<Float>,
    negative_indexes: Vec<i32>,
    negative_counts: Vec<Float>,
    custom_bounds: Vec<Float>,
    #[serde(default)]
    reset_hint: i32,
}

impl Histogram {
    fn checked(&self) -> Result<model::wire::Histogram, Refusal> {
        let floats = |list: &[Float]| list.iter().map(|float| float.0).collect();
        let runs = |indexes: &[i32]| {
            let ends = [0].into_iter().chain(indexes.iter().map(|index| index.saturating_add(1)));
            let gaps = indexes.iter().zip(ends).map(|(index, end)| index.saturating_sub(end));
            gaps.map(|gap| BucketRun { gap, length: 1 }).collect()
        };
        histogram::from_remote_write(proto::Histogram {
            float_count: self.count.0,
            sum: self.sum.0,
            schema: self.schema,
            zero_threshold: self.zero_threshold.0,
            float_zero_count: self.zero_count.0,
            positive_runs: runs(&self.positive_indexes),
            positive_counts: floats(&self.positive_counts),
            negative_runs: runs(&self.negative_indexes),
            negative_counts: floats(&self.negative_counts),
            custom_bounds: floats(&self.custom_bounds),
            reset_hint: self.reset_hint,
            ..Default::default()
        })
    }
}
