//! Divides a message's series among the partitions of the telemetry topic.

use model::SeriesId;
use model::wire::{Metrics, Telemetry};
use prost::Message as _;

use crate::{Message, Topic};

impl Message {
    /// `None` if it has no metrics. The series of one scrape target stay together, since they compress together.
    pub(crate) fn by_series(&self, partitions: u32) -> Option<Vec<(u32, Self)>> {
        if self.topic != Topic::Telemetry {
            return None;
        }
        let mut whole = Telemetry::decode(self.payload.as_slice()).ok()?;
        let metrics = whole.metrics.take()?;
        let of_id = |id: SeriesId| {
            (u32::from(id.target()).wrapping_add(self.cluster.0) % partitions) as usize
        };
        let of_bytes = |id: &[u8]| SeriesId::from_bytes(id).map_or(0, of_id);

        let mut parts = vec![Metrics::default(); partitions as usize];
        metrics.samples().for_each(|(id, sample)| parts[of_id(id)].push_sample(id, sample));
        metrics.series.into_iter().for_each(|it| parts[of_bytes(&it.series)].series.push(it));
        metrics
            .histograms
            .into_iter()
            .for_each(|it| parts[of_bytes(&it.series)].histograms.push(it));
        metrics.exemplars.into_iter().for_each(|it| parts[of_bytes(&it.series)].exemplars.push(it));
        parts[of_id(SeriesId(0))].metadata = metrics.metadata;

        let Telemetry { cluster_key, received_ms, retention_days, .. } = whole;
        let empty = Telemetry { cluster_key, received_ms, retention_days, ..Telemetry::default() };
        // Any other records go with the first part.
        let mut others = Some(whole).filter(|rest| *rest != empty);
        let parts = (0..).zip(parts).filter_map(|(partition, metrics)| {
            let rest =
                others.take().or_else(|| (metrics != Metrics::default()).then(|| empty.clone()))?;
            Some((partition, Self::from(&Telemetry { metrics: Some(metrics), ..rest })))
        });
        Some(parts.collect())
    }
}

#[cfg(test)]
mod tests {
    use model::{ClusterKey, Labels, Sample};

    use super::*;

    #[test]
    fn a_series_and_its_labels_always_go_to_one_partition_and_a_cluster_to_all() {
        let placed = |nodes: std::ops::Range<i64>| {
            let mut metrics = Metrics::default();
            for node in nodes {
                let labels = Labels::new([("__name__", "up"), ("instance", &node.to_string())]);
                let id = SeriesId::of(ClusterKey(7), &labels);
                metrics.register_series(id, &labels, 1, false);
                metrics.push_sample(id, Sample { time_ms: node, value: 1.0 });
            }
            let whole =
                Telemetry { cluster_key: 7, metrics: Some(metrics), ..Telemetry::default() };
            let mut placed = Vec::new();
            for (partition, part) in Message::from(&whole).by_series(4).unwrap() {
                let own = Telemetry::decode(part.payload()).unwrap().metrics.unwrap();
                assert_eq!(
                    Vec::from_iter(own.series.iter().flat_map(|it| it.series.clone())),
                    own.sample_series
                );
                placed.extend(own.sample_times_ms.into_iter().map(|node| (node, partition)));
            }
            placed.sort_unstable();
            placed
        };
        let all = placed(0..40);
        assert_eq!((all.len(), &all[17..20]), (40, &placed(17..20)[..]));
        assert!((0..4).all(|partition| all.iter().any(|(_, own)| *own == partition)));
    }
}
