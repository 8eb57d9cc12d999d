//! Series and their points. Every protocol presents a series as remote-write 1.0 label fields, whose hash finds it in
//! the cache; only a new series, or a new hour or day, has its labels parsed.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use model::time::day_of;
use model::wire::{Exemplar, HealthSeries, Histogram, HistogramSample, Metadata, Metrics};
use model::{CUSTOMER_LABEL, Cluster, Labels, Sample, SeriesId, Signal};
use prost::Message;
use prost::encoding::{encode_varint, encoded_len_varint};
use xxhash_rust::xxh3::{Xxh3, xxh3_128, xxh3_128_with_seed};

use super::{Batch, Part};
use crate::health::Health;
use crate::limits::LABELS;
use crate::protobuf::{put_bytes, put_key, repeated, single};
use crate::refusal::{Refusal, RefusalReason, quoted};
use crate::series_cache::{CachedSeries, Key};
use crate::tagger::{self, Attributes};

const SAMPLE_BYTES: usize = 32;
/// Labels are sent again each hour, so that a writer may forget a series that has been idle for longer.
const LABEL_PERIODS: u32 = 4;

/// What remote-write 2.0 reports back. A standby's points count, or its Prometheus would report failure.
#[derive(Debug, Default, PartialEq)]
pub struct Written {
    pub samples: u64,
    pub histograms: u64,
    pub exemplars: u64,
}

pub struct OpenSeries<'r> {
    raw_labels: &'r [u8],
    delta: bool,
    key: Key,
    known: CachedSeries,
    /// Present once they have been parsed.
    labels: Option<Labels>,
    /// Its points are acknowledged and not stored: it is a standby's, or a rule drops it.
    is_left_out: bool,
    /// Whether the open `FaultSignals` ends with this series.
    copied: bool,
}

/// Appends one label in the form that [`Batch::series`] takes.
pub fn put_label(raw_labels: &mut Vec<u8>, name: &[u8], value: &[u8]) {
    let field_length = |text: &[u8]| 1 + encoded_len_varint(text.len() as u64) + text.len();
    put_key(raw_labels, 1, 2);
    encode_varint((field_length(name) + field_length(value)) as u64, raw_labels);
    put_bytes(raw_labels, 1, name);
    put_bytes(raw_labels, 2, value);
}

pub(super) fn seed(
    cluster: &Cluster,
    extra_labels: &[(String, String)],
    keeps_replica_labels: bool,
) -> u64 {
    let mut hasher = Xxh3::new();
    // Labels expire with their retention class, so a new class needs them registered anew.
    (cluster.customer.retention.metrics.get(), extra_labels, keeps_replica_labels)
        .hash(&mut hasher);
    hasher.finish()
}

impl Part {
    fn metrics(&mut self) -> &mut Metrics {
        self.telemetry.metrics.get_or_insert_default()
    }

    #[inline]
    fn recall(&mut self, key: Key) -> Option<CachedSeries> {
        self.learned.get(&key).cloned().or_else(|| self.cache.get(key, &mut self.places))
    }
}

impl Batch<'_> {
    #[inline]
    pub fn series<'r>(
        &mut self,
        raw_labels: &'r [u8],
        delta: bool,
    ) -> Result<OpenSeries<'r>, Refusal> {
        self.expand(raw_labels.len())?;
        let part = &mut self.parts[self.current];
        // A seeded hash of a long input first derives a secret, which takes as long again.
        let key = xxh3_128(raw_labels) ^ Key::from(part.seed ^ u64::from(delta)) << 64;
        let revision = part.rules_revision;
        let (known, labels) = match part.recall(key) {
            Some(known) if known.rules_revision == revision && known.counted >= self.period => {
                (known, None)
            }
            Some(known) if known.rules_revision == revision => {
                if !known.is_dropped {
                    self.context.active_series.renew(known.id, self.period);
                }
                (self.note_counted(key, known), None)
            }
            outdated => {
                let (known, labels) = self.identify(raw_labels, delta)?;
                self.count_active(&known, &labels, outdated.is_none_or(|old| old.is_dropped))?;
                (self.note_counted(key, known), Some(labels))
            }
        };
        let mut is_left_out = known.is_dropped;
        if let Some(replica) = &known.replica {
            let elected = replica.is_elected(self.now_ms());
            is_left_out |= elected != Some(true);
            let (cluster, undecided) = (self.cluster().key, &mut self.accepted.undecided);
            if elected.is_none() && !undecided.iter().any(|(_, other)| Arc::ptr_eq(other, replica))
            {
                undecided.push((cluster, replica.clone()));
            }
        }
        Ok(OpenSeries { raw_labels, delta, key, known, labels, is_left_out, copied: false })
    }

    #[cold]
    fn count_active(
        &self,
        known: &CachedSeries,
        labels: &Labels,
        is_new: bool,
    ) -> Result<(), Refusal> {
        if known.is_dropped {
            return Ok(());
        }
        let limit = self.cluster().customer.limits.active_series.get();
        // A GPU that joins during an explosion of other series must still be watched.
        let allowed = if known.health.as_ref().is_some_and(|health| health.has_headroom()) {
            limit.saturating_mul(2)
        } else {
            limit
        };
        if !is_new {
            self.context.active_series.renew(known.id, self.period);
        } else if !self.context.active_series.admit(known.id, allowed, self.period) {
            let message = format!(
                "the customer has reached its limit of {limit} active_series, so new ones are refused, such as one of {}{}",
                quoted(labels.name()),
                self.context.active_series.largest_metrics()
            );
            return Err(Refusal::new(RefusalReason::TooManySeries, message));
        }
        Ok(())
    }

    /// Runs once a period for each series. The cache is told at once: were the request to fail, its retry must not
    /// find the limit filled by its own series.
    #[cold]
    fn note_counted(&mut self, key: Key, mut known: CachedSeries) -> CachedSeries {
        if known.counted / LABEL_PERIODS != self.period / LABEL_PERIODS {
            known.days = CachedSeries::new(known.id).days;
        }
        known.counted = self.period;
        self.parts[self.current].cache.put(key, known.clone());
        known
    }

    fn learn(&mut self, key: Key, known: &CachedSeries) -> Result<(), Refusal> {
        if self.parts[self.current].learned.insert(key, known.clone()).is_none() {
            self.memory.grow(size_of::<(Key, CachedSeries)>())?;
        }
        Ok(())
    }

    fn identify(
        &mut self,
        raw_labels: &[u8],
        delta: bool,
    ) -> Result<(CachedSeries, Labels), Refusal> {
        let invalid = |message: String| Err(Refusal::new(RefusalReason::InvalidLabels, message));
        let mut pairs = Vec::with_capacity(32);
        for label in repeated(raw_labels, 1) {
            let label = label?;
            pairs.push((self.text(single(label, 1)?), self.text(single(label, 2)?)));
            tagger::check_count(pairs.len(), LABELS)?;
        }
        pairs.retain(|(_, value)| !value.is_empty());
        pairs.sort_unstable();
        pairs.dedup();
        if let Some([(name, _), _]) = pairs.array_windows().find(|[a, b]| a.0 == b.0) {
            return invalid(format!(
                "a series has two values for the label {}: keep one",
                quoted(name)
            ));
        }
        if pairs.first().is_some_and(|(name, _)| name.is_empty()) {
            return invalid("a series has a label without a name: drop it".into());
        }
        // An extra `customer` names the cluster. In place of a series' own, it would merge series that differ only there.
        let has_customer = pairs.iter().any(|(name, _)| name == CUSTOMER_LABEL);
        let extra = (self.context.extra_labels.iter())
            .filter(|(name, _)| !(has_customer && name == CUSTOMER_LABEL))
            .map(|(name, value)| (name.into(), value.into()));
        let labels = Labels::new(pairs.into_iter().chain(extra));
        if labels.name().is_empty() {
            return invalid("a series has no metric name: set __name__".into());
        }
        let part = &self.parts[self.current];
        let (labels, replica) = match self.keeps_replica_labels {
            true => (labels, None),
            false => part.cache.replicas.split(labels),
        };
        let mut labels = tagger::tagged(labels, &part.cluster)?;
        // Decided before the rules, so that they can neither blind triage nor feed it.
        let health = Health::of(&labels, &mut self.health_labels).map(Arc::new);
        let mut is_dropped = false;
        if health.is_none() && !part.cluster.customer.metric_relabel_configs.is_empty() {
            match tagger::relabelled(&labels, &part.cluster)? {
                Some(relabelled) => labels = relabelled,
                None => is_dropped = true,
            }
        }
        let id = SeriesId::of(part.cluster.key, &labels);
        Ok((
            CachedSeries {
                health,
                replica,
                rules_revision: part.rules_revision,
                is_dropped,
                ..CachedSeries::new(if delta { id.twin() } else { id })
            },
            labels,
        ))
    }

    /// Checks a point's time, and sees to it that the store has the labels for its day.
    #[inline]
    fn prepare(&mut self, series: &mut OpenSeries, time_ms: i64) -> Result<(), Refusal> {
        if series.known.is_dropped {
            self.accepted.dropped += 1;
            return Ok(());
        }
        self.check_time(Signal::Metrics, time_ms)?;
        let day = day_of(time_ms);
        if series.is_left_out || series.known.days.contains(&day) {
            return Ok(());
        }
        self.register_series(series, day)
    }

    fn register_series(&mut self, series: &mut OpenSeries, day: u32) -> Result<(), Refusal> {
        let labels = match series.labels.take() {
            Some(labels) => labels,
            None => {
                let (known, labels) = self.identify(series.raw_labels, series.delta)?;
                // The same, unless the limit of replicas has since been passed or left.
                if known.id != series.known.id {
                    series.known = CachedSeries { counted: self.period, ..known };
                }
                labels
            }
        };
        self.check_fits(labels.encoded().len())?;
        let part = self.open(Signal::Metrics, SAMPLE_BYTES + labels.encoded().len())?;
        part.metrics().register_series(series.known.id, &labels, day, series.delta);
        series.labels = Some(labels);
        series.known.mark(day);
        self.learn(series.key, &series.known)
    }

    #[inline]
    pub fn sample(&mut self, series: &mut OpenSeries, sample: Sample) -> Result<(), Refusal> {
        self.prepare(series, sample.time_ms)?;
        self.accepted.written.samples += 1;
        if series.is_left_out {
            return Ok(());
        }
        let part = self.open(Signal::Metrics, SAMPLE_BYTES)?;
        part.count_record(sample.time_ms);
        part.metrics().push_sample(series.known.id, sample);
        let health = series.known.health.as_ref().filter(|_| !series.delta && !part.is_history);
        let Some(health) = health.filter(|health| health.is_news(sample.time_ms, sample.value))
        else {
            return Ok(());
        };
        if !std::mem::replace(&mut series.copied, true) || part.signals.series.is_empty() {
            let labels = health.encoded_labels();
            part.open_bytes += labels.len();
            part.signals.series.push(HealthSeries { labels, ..Default::default() });
        }
        if let Some(copy) = part.signals.series.last_mut() {
            copy.times_ms.push(sample.time_ms);
            copy.values.push(sample.value);
        }
        Ok(())
    }

    pub fn histogram(
        &mut self,
        series: &mut OpenSeries,
        time_ms: i64,
        histogram: Histogram,
    ) -> Result<(), Refusal> {
        self.prepare(series, time_ms)?;
        self.check_fits(histogram.encoded_len())?;
        self.accepted.written.histograms += 1;
        if series.is_left_out {
            return Ok(());
        }
        let series = series.known.id.to_bytes().to_vec();
        let point = HistogramSample { series, time_ms, histogram: Some(histogram) };
        let part = self.open(Signal::Metrics, point.encoded_len())?;
        part.count_record(time_ms);
        part.metrics().histograms.push(point);
        Ok(())
    }

    /// An exemplar's time is optional, and is then that of its arrival.
    pub fn exemplar(
        &mut self,
        series: &mut OpenSeries,
        sample: Sample,
        labels: Attributes,
    ) -> Result<(), Refusal> {
        let time_ms = if sample.time_ms == 0 { self.now_ms() } else { sample.time_ms };
        tagger::check_count(labels.len(), LABELS)?;
        self.prepare(series, time_ms)?;
        self.check_fits(labels.iter().map(|(name, value)| name.len() + value.len() + 16).sum())?;
        self.accepted.written.exemplars += 1;
        if series.is_left_out {
            return Ok(());
        }
        let series = series.known.id.to_bytes().to_vec();
        let exemplar = Exemplar { series, time_ms, value: sample.value, labels };
        self.open(Signal::Metrics, exemplar.encoded_len())?.metrics().exemplars.push(exemplar);
        Ok(())
    }

    /// Senders repeat metadata with every scrape or sample. It goes to the bus once a day.
    pub fn metadata(
        &mut self,
        kind: &str,
        [metric, help, unit]: [&[u8]; 3],
    ) -> Result<(), Refusal> {
        let bytes = metric.len() + help.len() + unit.len();
        crate::protobuf::check_record_size(bytes)?;
        self.expand(bytes)?;
        let (today, part) = (day_of(self.now_ms()), &mut self.parts[self.current]);
        let key = [kind.as_bytes(), metric, help, unit]
            .iter()
            .fold(Key::from(part.seed), |key, text| xxh3_128_with_seed(text, key as u64));
        if metric.is_empty() || part.recall(key).is_some_and(|known| known.days.contains(&today)) {
            return Ok(());
        }
        let [metric, help, unit] = [metric, help, unit].map(|text| self.text(text).into_owned());
        let metadata = Metadata { metric, kind: kind.into(), help, unit };
        self.check_fits(metadata.encoded_len())?;
        self.open(Signal::Metrics, bytes)?.metrics().metadata.push(metadata);
        self.learn(key, &CachedSeries { days: [today; 2], ..CachedSeries::new(SeriesId(0)) })
    }

    /// For remote-write 1.0, whose metadata names no cluster. The admitted clusters have one customer.
    pub fn metadata_for_all(&mut self, kind: &str, texts: [&[u8]; 3]) -> Result<(), Refusal> {
        for index in 0..self.parts.len() {
            self.current = index;
            self.metadata(kind, texts)?;
        }
        Ok(())
    }
}
