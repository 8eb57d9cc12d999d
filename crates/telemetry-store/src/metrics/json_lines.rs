//! Series in the line format that VictoriaMetrics exports and imports, with native histograms beside it.

use model::wire::Histogram;
use model::{Labels, Series, is_stale};
use serde::{Serialize, Serializer};

use super::Encode;

/// As in VictoriaMetrics, a stale marker is `null`.
struct Float(f64);

impl Serialize for Float {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (value, whole) = (self.0, self.0 as i32);
        match value {
            f64::INFINITY => out.serialize_str("Infinity"),
            f64::NEG_INFINITY => out.serialize_str("-Infinity"),
            _ if is_stale(value) => out.serialize_none(),
            _ if value.is_nan() => out.serialize_str("NaN"),
            _ if f64::from(whole).to_bits() == value.to_bits() => out.serialize_i32(whole),
            _ => out.serialize_f64(value),
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    metric: &'a Labels,
    values: Vec<Float>,
    timestamps: Vec<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    histograms: Vec<HistogramPoint<'a>>,
}

#[derive(Serialize)]
struct HistogramPoint<'a> {
    timestamp: i64,
    count: Float,
    sum: Float,
    schema: i32,
    zero_threshold: Float,
    zero_count: Float,
    positive_indexes: &'a [i32],
    positive_counts: Vec<Float>,
    negative_indexes: &'a [i32],
    negative_counts: Vec<Float>,
    custom_bounds: Vec<Float>,
    reset_hint: i32,
}

fn histogram_point((time_ms, histogram): &(i64, Histogram)) -> HistogramPoint<'_> {
    let floats = |list: &[f64]| list.iter().copied().map(Float).collect();
    HistogramPoint {
        timestamp: *time_ms,
        count: Float(histogram.count),
        sum: Float(histogram.sum),
        schema: histogram.schema,
        zero_threshold: Float(histogram.zero_threshold),
        zero_count: Float(histogram.zero_count),
        positive_indexes: &histogram.positive_indexes,
        positive_counts: floats(&histogram.positive_counts),
        negative_indexes: &histogram.negative_indexes,
        negative_counts: floats(&histogram.negative_counts),
        custom_bounds: floats(&histogram.custom_bounds),
        reset_hint: histogram.reset_hint,
    }
}

/// Histograms are far longer than floats, and a line must stay short enough to be imported.
const HISTOGRAMS_PER_LINE: usize = 1000;

pub fn json_lines(points_per_line: usize) -> Encode {
    Box::new(move |Series { labels, samples, histograms }, out| {
        let points = points_per_line.max(1);
        let floats = samples.chunks(points).map(|samples| (samples, &[][..]));
        let histograms = histograms.chunks(points.min(HISTOGRAMS_PER_LINE));
        for (samples, histograms) in floats.chain(histograms.map(|some| (&[][..], some))) {
            let line = Line {
                metric: labels,
                values: samples.iter().map(|sample| Float(sample.value)).collect(),
                timestamps: samples.iter().map(|sample| sample.time_ms).collect(),
                histograms: histograms.iter().map(histogram_point).collect(),
            };
            // Neither a vector nor these fields can fail.
            let _ = serde_json::to_writer(&mut *out, &line);
            out.push(b'\n');
        }
    })
}
