//! What is published, and how it is cut to fit a broker's limit.

use std::mem::take;

use model::ClusterKey;
use model::wire::{FaultSignals, HealthSeries, LogStream, Metrics, Telemetry};

use crate::{BusError, Topic};

#[derive(Debug, Clone)]
pub struct Message {
    pub(crate) topic: Topic,
    pub(crate) cluster: ClusterKey,
    pub(crate) payload: Vec<u8>,
}

impl From<&Telemetry> for Message {
    fn from(telemetry: &Telemetry) -> Self {
        Self::new(Topic::Telemetry, ClusterKey(telemetry.cluster_key), telemetry)
    }
}

impl From<&FaultSignals> for Message {
    fn from(signals: &FaultSignals) -> Self {
        Self::new(Topic::Signals, ClusterKey(signals.cluster_key), signals)
    }
}

impl Message {
    pub(crate) fn new(topic: Topic, cluster: ClusterKey, content: &impl prost::Message) -> Self {
        Self { topic, cluster, payload: content.encode_to_vec() }
    }

    pub fn topic(&self) -> Topic {
        self.topic
    }

    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// Messages that hold the same records in the same order. Each stands alone, so no reader puts pieces together.
    pub(crate) fn split(self, max_bytes: usize) -> Result<Vec<Self>, BusError> {
        let payloads = match self.topic {
            _ if self.payload.len() <= max_bytes => return Ok(vec![self]),
            Topic::Telemetry => pieces::<Telemetry>(&self.payload, max_bytes),
            Topic::Signals => pieces::<FaultSignals>(&self.payload, max_bytes),
            Topic::DeadLetters => None,
        };
        let payloads = payloads.ok_or(BusError::TooLarge { limit: max_bytes })?;
        Ok(payloads.into_iter().map(|payload| Self { payload, ..self }).collect())
    }
}

fn pieces<M: Splittable + prost::Message + Default>(
    payload: &[u8],
    max_bytes: usize,
) -> Option<Vec<Vec<u8>>> {
    let (mut pieces, mut pending) = (Vec::new(), vec![M::decode(payload).ok()?]);
    while let Some(mut message) = pending.pop() {
        match message.records() {
            _ if message.encoded_len() <= max_bytes => pieces.push(message.encode_to_vec()),
            0 | 1 => return None,
            records => {
                let second = message.split_off(&mut (records / 2));
                pending.extend([second, message]);
            }
        }
    }
    Some(pieces)
}

trait Splittable {
    fn records(&self) -> usize;

    /// Keeps the first `keep` records, counting `keep` down as it goes, and returns the rest.
    fn split_off(&mut self, keep: &mut usize) -> Self;
}

fn tail<T>(records: &mut Vec<T>, keep: &mut usize) -> Vec<T> {
    let kept = records.len().min(*keep);
    *keep -= kept;
    records.split_off(kept)
}

fn tail_of_groups<G: Splittable>(groups: &mut Vec<G>, keep: &mut usize) -> Vec<G> {
    let mut rest = Vec::new();
    for mut group in take(groups) {
        if *keep == 0 {
            rest.push(group);
            continue;
        }
        if group.records() > *keep {
            rest.push(group.split_off(keep));
        } else {
            *keep -= group.records();
        }
        groups.push(group);
    }
    rest
}

impl Splittable for Telemetry {
    fn records(&self) -> usize {
        let lines: usize = self.logs.iter().map(Splittable::records).sum();
        self.metrics.as_ref().map_or(0, Splittable::records)
            + lines
            + self.events.len()
            + self.spans.len()
    }

    fn split_off(&mut self, keep: &mut usize) -> Self {
        Self {
            metrics: self.metrics.as_mut().map(|metrics| metrics.split_off(keep)),
            logs: tail_of_groups(&mut self.logs, keep),
            events: tail(&mut self.events, keep),
            spans: tail(&mut self.spans, keep),
            ..*self
        }
    }
}

impl Splittable for Metrics {
    fn records(&self) -> usize {
        self.series.len()
            + self.sample_times_ms.len()
            + self.histograms.len()
            + self.exemplars.len()
            + self.metadata.len()
    }

    fn split_off(&mut self, keep: &mut usize) -> Self {
        let series = tail(&mut self.series, keep);
        let sample_times_ms = tail(&mut self.sample_times_ms, keep);
        let samples = self.sample_times_ms.len();
        Self {
            series,
            sample_times_ms,
            sample_series: tail(
                &mut self.sample_series,
                &mut (samples * size_of::<model::SeriesId>()),
            ),
            sample_value_bits: tail(&mut self.sample_value_bits, &mut { samples }),
            histograms: tail(&mut self.histograms, keep),
            exemplars: tail(&mut self.exemplars, keep),
            metadata: tail(&mut self.metadata, keep),
        }
    }
}

impl Splittable for LogStream {
    fn records(&self) -> usize {
        self.records.len()
    }

    fn split_off(&mut self, keep: &mut usize) -> Self {
        Self {
            labels: self.labels.clone(),
            resource: self.resource.clone(),
            records: tail(&mut self.records, keep),
        }
    }
}

impl Splittable for FaultSignals {
    fn records(&self) -> usize {
        self.kernel_lines.len()
            + self.events.len()
            + self.series.iter().map(Splittable::records).sum::<usize>()
    }

    fn split_off(&mut self, keep: &mut usize) -> Self {
        Self {
            kernel_lines: tail(&mut self.kernel_lines, keep),
            events: tail(&mut self.events, keep),
            series: tail_of_groups(&mut self.series, keep),
            ..*self
        }
    }
}

impl Splittable for HealthSeries {
    fn records(&self) -> usize {
        self.times_ms.len()
    }

    fn split_off(&mut self, keep: &mut usize) -> Self {
        let times_ms = tail(&mut self.times_ms, keep);
        Self {
            labels: self.labels.clone(),
            times_ms,
            values: tail(&mut self.values, &mut self.times_ms.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use model::wire::LogRecord;
    use model::{Labels, Sample, SeriesId};
    use prost::Message as _;

    use super::*;

    fn lines(telemetry: &Telemetry) -> Vec<(String, u64)> {
        telemetry
            .logs
            .iter()
            .flat_map(|stream| stream.records.iter().map(|line| (stream.labels.clone(), line.id)))
            .collect()
    }

    #[test]
    fn pieces_fit_and_hold_every_record_once_in_order() {
        let mut metrics = Metrics::default();
        for number in 0..200 {
            metrics.register_series(
                SeriesId(number),
                &Labels::new([("n", number.to_string())]),
                1,
                false,
            );
            metrics.push_sample(
                SeriesId(number),
                Sample { time_ms: number as i64, value: number as f64 },
            );
        }
        let stream = |size: u64| LogStream {
            labels: format!("stream of {size}"),
            records: (0..size)
                .map(|id| LogRecord { id, body: "x".repeat(40), ..Default::default() })
                .collect(),
            ..Default::default()
        };
        let logs = [1, 90, 3].map(stream).into();
        let whole = Telemetry {
            cluster_key: 7,
            retention_days: 30,
            metrics: Some(metrics.clone()),
            logs,
            ..Default::default()
        };

        for max_bytes in [100, 333, 5000] {
            let mut joined = Telemetry::default();
            for piece in Message::from(&whole).split(max_bytes).unwrap() {
                assert!(piece.payload.len() <= max_bytes);
                let alone = Telemetry::decode(piece.payload.as_slice()).unwrap();
                assert_eq!((alone.cluster_key, alone.retention_days), (7, 30));
                let own = alone.metrics.unwrap();
                assert!(own.samples().all(|(id, sample)| id.0 as f64 == sample.value));
                joined.metrics.get_or_insert_default().sample_times_ms.extend(own.sample_times_ms);
                joined.metrics.get_or_insert_default().series.extend(own.series);
                joined.logs.extend(alone.logs);
            }
            assert_eq!(lines(&joined), lines(&whole));
            let joined = joined.metrics.unwrap();
            assert_eq!(
                (&joined.series, &joined.sample_times_ms),
                (&metrics.series, &metrics.sample_times_ms)
            );
        }
        assert!(matches!(Message::from(&whole).split(50), Err(BusError::TooLarge { limit: 50 })));
    }
}
