//! Series, their ids and their samples.

use std::ops::RangeInclusive;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::wire::{Histogram, Metrics, SeriesDay};
use crate::{ClusterKey, Labels};

/// The NaN with which Prometheus ends a series. Every other NaN is a value.
pub const STALE_MARKER: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

#[inline]
pub fn is_stale(value: f64) -> bool {
    value.to_bits() == STALE_MARKER.to_bits()
}

/// A lasting format. From the top: the low 32 bits of XXH3-64 over the metric name, the low 16 of XXH3-64 over the
/// `instance` label, and the low 80 of XXH3-128 over the encoded labels, seeded with the cluster key. So a metric's
/// series sort together, and within it those of one scrape target, whose equal timestamps then compress.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId(pub u128);

impl SeriesId {
    pub const TARGET_LABEL: &str = "instance";
    const BELOW_METRIC: u128 = (1 << 96) - 1;
    const BELOW_TARGET: u128 = (1 << 80) - 1;

    pub fn of(cluster: ClusterKey, labels: &Labels) -> Self {
        let hash = xxh3_128_with_seed(labels.encoded().as_bytes(), cluster.0.into());
        let target = labels.get(Self::TARGET_LABEL).unwrap_or_default();
        Self(Self::range_of_target(labels.name(), target).start().0 | (hash & Self::BELOW_TARGET))
    }

    /// A series' OTLP deltas have an id beside that of its other samples, so that neither is taken for the other.
    pub fn twin(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The hash of its `instance` label.
    pub fn target(self) -> u16 {
        (self.0 >> 80) as u16
    }

    /// Holds every series of the metric, and rarely those of another.
    pub fn range_of_metric(name: &str) -> RangeInclusive<Self> {
        let first = u128::from(xxh3_64(name.as_bytes()) as u32) << 96;
        Self(first)..=Self(first | Self::BELOW_METRIC)
    }

    /// Holds every series of the metric with this `instance`, and sometimes those of another.
    fn range_of_target(name: &str, instance: &str) -> RangeInclusive<Self> {
        let target = u128::from(xxh3_64(instance.as_bytes()) as u16) << 80;
        let first = Self::range_of_metric(name).start().0 | target;
        Self(first)..=Self(first | Self::BELOW_TARGET)
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(u128::from_le_bytes(bytes.try_into().ok()?)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub time_ms: i64,
    pub value: f64,
}

/// Both lists are in ascending time, with one point a millisecond.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Series {
    pub labels: Labels,
    pub samples: Vec<Sample>,
    pub histograms: Vec<(i64, Histogram)>,
}

impl Metrics {
    /// Tells the writer a series' labels. They must come before its first sample, and again every hour.
    pub fn register_series(&mut self, id: SeriesId, labels: &Labels, day: u32, delta: bool) {
        let labels = labels.encoded().to_owned();
        self.series.push(SeriesDay { series: id.to_bytes().to_vec(), labels, day, delta });
    }

    #[inline]
    pub fn push_sample(&mut self, id: SeriesId, sample: Sample) {
        self.sample_series.extend_from_slice(&id.to_bytes());
        self.sample_times_ms.push(sample.time_ms);
        self.sample_value_bits.push(sample.value.to_bits());
    }

    pub fn samples(&self) -> impl Iterator<Item = (SeriesId, Sample)> {
        let ids =
            self.sample_series.as_chunks().0.iter().map(|id| SeriesId(u128::from_le_bytes(*id)));
        let points = self.sample_times_ms.iter().zip(&self.sample_value_bits);
        ids.zip(points.map(|(&time_ms, &bits)| Sample { time_ms, value: f64::from_bits(bits) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_depends_on_cluster_and_labels_and_sorts_with_its_metric() {
        let labels = Labels::new([("__name__", "up"), ("job", "node")]);
        let id = SeriesId::of(ClusterKey(1), &labels);
        assert_ne!(id, SeriesId::of(ClusterKey(2), &labels));
        assert_ne!(id, SeriesId::of(ClusterKey(1), &labels.with("job", "dcgm")));
        assert!(SeriesId::range_of_metric("up").contains(&id));
        assert!(!SeriesId::range_of_metric("down").contains(&id));
        assert!(SeriesId::range_of_target("up", "").contains(&id));
        assert!(!SeriesId::range_of_target("up", "node-1:9100").contains(&id));
    }
}
