//! Puts recorded series and `ALERTS` on the bus, from where they are stored like any sample.

use std::collections::HashSet;

use bus::{Bus, Message};
use model::time::{HOUR_MS, day_of};
use model::wire::{HistogramSample, Metrics, Telemetry};
use model::{Cluster, Series, SeriesId, Signal};

#[derive(Default)]
pub(super) struct Recorder {
    /// The series, day and retention class for which labels have been sent.
    registered: HashSet<(SeriesId, u32, u32)>,
    cleared_ms: i64,
    messages: Vec<Message>,
}

impl Recorder {
    pub fn add(&mut self, cluster: &Cluster, made: Vec<Series>, now_ms: i64) {
        if made.is_empty() {
            return;
        }
        let (mut metrics, retention_days) =
            (Metrics::default(), cluster.customer.retention.days(Signal::Metrics));
        for Series { labels, samples, histograms } in made {
            let id = SeriesId::of(cluster.key, &labels);
            let times_ms = samples
                .iter()
                .map(|sample| sample.time_ms)
                .chain(histograms.iter().map(|point| point.0));
            for day in times_ms
                .map(day_of)
                .filter(|day| self.registered.insert((id, *day, retention_days)))
            {
                metrics.register_series(id, &labels, day, false);
            }
            samples.into_iter().for_each(|sample| metrics.push_sample(id, sample));
            metrics.histograms.extend(histograms.into_iter().map(|(time_ms, histogram)| {
                HistogramSample {
                    series: id.to_bytes().to_vec(),
                    time_ms,
                    histogram: Some(histogram),
                }
            }));
        }
        let (cluster_key, metrics) = (cluster.key.0, Some(metrics));
        let telemetry = Telemetry {
            cluster_key,
            received_ms: now_ms,
            retention_days,
            metrics,
            ..Telemetry::default()
        };
        self.messages.push(Message::from(&telemetry));
    }

    /// A failure leaves a gap in the series, as a missed round would.
    pub async fn publish(&mut self, bus: &Bus, now_ms: i64) {
        let messages = std::mem::take(&mut self.messages);
        let published = if messages.is_empty() { Ok(()) } else { bus.publish(messages).await };
        if let Err(error) = &published {
            metrics::counter!("fleetwatch_rule_rounds_unrecorded_total").increment(1);
            tracing::warn!(%error, "cannot store what rules recorded");
        }
        if published.is_err() || now_ms - self.cleared_ms > HOUR_MS {
            (self.registered, self.cleared_ms) = (HashSet::new(), now_ms);
        }
    }
}
