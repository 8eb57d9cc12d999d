//! OTLP metrics as the series that Prometheus would make of them. Deltas are marked and passed on as sent.

use std::collections::BTreeMap;

use model::time::{NS_PER_MS, SECOND_MS};
use model::{CLUSTER_LABEL, CUSTOMER_LABEL, METRIC_NAME, STALE_MARKER, Sample, Signal};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, DataPointFlags, Exemplar, ExponentialHistogramDataPoint,
    HistogramDataPoint, NumberDataPoint, SummaryDataPoint, exemplar, number_data_point,
};
use opentelemetry_proto::tonic::resource::v1::Resource;

use super::metric_names::{metric_name, unit_name};
use super::{CHILDREN, each_scope, logs, read, schema, signed, values};
use crate::batch::{Batch, OpenSeries, put_label};
use crate::decode::histogram;
use crate::protobuf::{Fields, MalformedProtobuf, Value, repeated, single};
use crate::refusal::Refusal;
use crate::tagger::{self, Attributes};

// A metric's fields of data, of which it has one.
const GAUGE: u64 = 5;
const SUM: u64 = 7;
const HISTOGRAM: u64 = 9;
const EXPONENTIAL: u64 = 10;
const SUMMARY: u64 = 11;
const POINTS: u64 = 1;

const IDENTITY: [&str; 3] = ["service.namespace", "service.name", "service.instance.id"];
/// Half of PromQL's lookback, so that `target_info` can be joined to any point.
const TARGET_INFO_MS: i64 = 150 * SECOND_MS;

/// What the metrics of one resource share.
struct Target {
    /// `job`, `instance`, and the sender's `customer` and `cluster`.
    labels: Attributes,
    /// The first time in each period of `target_info` that has a point.
    times_ms: BTreeMap<i64, i64>,
}

/// What the points of one metric share.
struct Metric<'a> {
    name: &'a str,
    delta: bool,
    target: &'a mut Target,
}

/// What the series of one point share.
struct Point<'a> {
    name: &'a str,
    delta: bool,
    labels: Attributes,
    time_ms: i64,
    stale: bool,
}

pub fn decode(envelope: &[u8], resource: &Resource, batch: &mut Batch) -> Result<(), Refusal> {
    let attribute = |key: &str| values::text(values::find(&resource.attributes, key));
    let [namespace, service, instance] = IDENTITY.map(attribute);
    let job = if namespace.is_empty() || service.is_empty() {
        service
    } else {
        format!("{namespace}/{service}")
    };
    let mut target = Target { labels: Attributes::new(), times_ms: BTreeMap::new() };
    let claims = [CUSTOMER_LABEL, CLUSTER_LABEL].map(|name| (name, attribute(name)));
    for (name, value) in [("job", job), ("instance", instance)].into_iter().chain(claims) {
        tagger::add_attribute(&mut target.labels, name, value)?;
    }
    each_scope(envelope, batch, |scope, batch| {
        for metric in repeated(scope, CHILDREN) {
            let metric = metric?;
            batch.group(|| points(metric), |batch| decode_metric(metric, &mut target, batch))?;
        }
        Ok(())
    })?;
    batch.record(|batch| {
        let mut labels = values::labels(
            resource.attributes.iter().filter(|pair| !IDENTITY.contains(&&*pair.key)),
        )?;
        labels.retain(|name, _| !target.labels.contains_key(name));
        if labels.is_empty() {
            return Ok(());
        }
        labels.append(&mut target.labels);
        let mut point =
            Point { name: "target_info", delta: false, labels, time_ms: 0, stale: false };
        for time_ms in target.times_ms.into_values() {
            point.time_ms = time_ms;
            point.sample("", None, 1.0, &[], batch)?;
        }
        Ok(())
    })
}

pub fn points(metric: &[u8]) -> usize {
    data(metric).ok().flatten().map_or(0, |(_, data)| repeated(data, POINTS).count())
}

fn data(metric: &[u8]) -> Result<Option<(u64, &[u8])>, MalformedProtobuf> {
    let mut data = None;
    for field in Fields(metric) {
        if let (kind @ (GAUGE | SUM | HISTOGRAM | EXPONENTIAL | SUMMARY), Value::Bytes(bytes)) =
            field?
        {
            data = Some((kind, bytes));
        }
    }
    Ok(data)
}

fn decode_metric(message: &[u8], target: &mut Target, batch: &mut Batch) -> Result<(), Refusal> {
    let Some((shape, data)) = data(message)? else { return Ok(()) };
    if repeated(data, POINTS).next().is_none() {
        return Ok(());
    }
    let (mut delta, mut monotonic) = (false, false);
    for field in Fields(data) {
        match field? {
            (2, Value::Varint(temporality)) => {
                delta = temporality == AggregationTemporality::Delta as u64
            }
            (3, Value::Varint(flag)) => monotonic = flag != 0,
            _ => {}
        }
    }
    let (name, unit) = (batch.text(single(message, 1)?), batch.text(single(message, 3)?));
    tagger::check_name(&name)?;
    tagger::check_name(&unit)?;
    let (kind, last) = match shape {
        SUM if monotonic => ("counter", Some("total")),
        GAUGE if unit == "1" => ("gauge", Some("ratio")),
        GAUGE | SUM => ("gauge", None),
        SUMMARY => ("summary", None),
        _ => ("histogram", None),
    };
    let name = metric_name(&name, &unit, last);
    batch.metadata(kind, [name.as_bytes(), single(message, 2)?, unit_name(&unit).as_bytes()])?;
    let mut metric = Metric { name: &name, delta: delta && shape != GAUGE, target };
    for point in repeated(data, POINTS) {
        batch.record(|batch| match shape {
            GAUGE | SUM => metric.number(read(point?, &schema::NUMBER_POINT, batch)?, batch),
            HISTOGRAM => metric.histogram(read(point?, &schema::HISTOGRAM_POINT, batch)?, batch),
            EXPONENTIAL => {
                metric.exponential(read(point?, &schema::EXPONENTIAL_POINT, batch)?, batch)
            }
            _ => metric.summary(read(point?, &schema::SUMMARY_POINT, batch)?, batch),
        })?;
    }
    Ok(())
}

impl<'a> Metric<'a> {
    fn point(
        &mut self,
        attributes: &[KeyValue],
        time_ns: u64,
        flags: u32,
        batch: &mut Batch,
    ) -> Result<Point<'a>, Refusal> {
        let time_ms = if time_ns == 0 { batch.now_ms() } else { signed(time_ns) / NS_PER_MS };
        batch.check_time(Signal::Metrics, time_ms)?;
        let mut labels = values::labels(attributes)?;
        labels.remove(METRIC_NAME);
        for (name, value) in &self.target.labels {
            // An application's own `customer` must stay the last word, for the tagger to export it.
            if matches!(name.as_str(), CUSTOMER_LABEL | CLUSTER_LABEL) {
                labels.entry(name.clone()).or_insert_with(|| value.clone());
            } else {
                logs::add_fields(&mut labels, [(name, value.clone())]);
            }
        }
        let first_ms = self.target.times_ms.entry(time_ms / TARGET_INFO_MS).or_insert(time_ms);
        *first_ms = time_ms.min(*first_ms);
        let stale = flags & DataPointFlags::NoRecordedValueMask as u32 != 0;
        Ok(Point { name: self.name, delta: self.delta, labels, time_ms, stale })
    }

    fn number(&mut self, sent: NumberDataPoint, batch: &mut Batch) -> Result<(), Refusal> {
        let point = self.point(&sent.attributes, sent.time_unix_nano, sent.flags, batch)?;
        let value = match sent.value {
            Some(number_data_point::Value::AsDouble(value)) => value,
            Some(number_data_point::Value::AsInt(value)) => value as f64,
            None if point.stale => STALE_MARKER,
            None => return Err(Refusal::malformed("a data point is not valid", "it has no value")),
        };
        point.sample("", None, value, &sent.exemplars, batch)
    }

    fn histogram(
        &mut self,
        mut sent: HistogramDataPoint,
        batch: &mut Batch,
    ) -> Result<(), Refusal> {
        let point = self.point(&sent.attributes, sent.time_unix_nano, sent.flags, batch)?;
        let (bounds, counts) = (&sent.explicit_bounds, &sent.bucket_counts);
        if !point.stale && counts.len() != bounds.len() + 1 && counts.len() + bounds.len() > 0 {
            return Err(histogram::invalid(format!(
                "it has {} bounds and {} counts",
                bounds.len(),
                counts.len()
            )));
        }
        if !bounds.is_sorted_by(|a, b| a < b) {
            return Err(histogram::invalid("its bounds do not ascend"));
        }
        sent.exemplars.sort_by(|a, b| exemplar_value(a).total_cmp(&exemplar_value(b)));
        let (mut exemplars, mut below) = (&sent.exemplars[..], 0.0);
        for (index, bound) in bounds.iter().enumerate().filter(|(_, bound)| **bound < f64::INFINITY)
        {
            below += counts.get(index).map_or(0.0, |count| *count as f64);
            let inside;
            (inside, exemplars) = exemplars
                .split_at(exemplars.partition_point(|sent| exemplar_value(sent) <= *bound));
            point.sample("_bucket", Some(("le", &bound.to_string())), below, inside, batch)?;
        }
        point.sample("_bucket", Some(("le", "+Inf")), sent.count as f64, exemplars, batch)?;
        if let Some(sum) = sent.sum.or(point.stale.then_some(STALE_MARKER)) {
            point.sample("_sum", None, sum, &[], batch)?;
        }
        point.sample("_count", None, sent.count as f64, &[], batch)
    }

    fn exponential(
        &mut self,
        sent: ExponentialHistogramDataPoint,
        batch: &mut Batch,
    ) -> Result<(), Refusal> {
        let point = self.point(&sent.attributes, sent.time_unix_nano, sent.flags, batch)?;
        let histogram = if point.stale { histogram::stale() } else { histogram::from_otlp(&sent)? };
        let raw_labels = point.raw_labels("", None);
        let mut series = batch.series(&raw_labels, point.delta)?;
        batch.histogram(&mut series, point.time_ms, histogram)?;
        point.exemplars(&mut series, &sent.exemplars, batch)
    }

    fn summary(&mut self, sent: SummaryDataPoint, batch: &mut Batch) -> Result<(), Refusal> {
        let point = self.point(&sent.attributes, sent.time_unix_nano, sent.flags, batch)?;
        for quantile in &sent.quantile_values {
            point.sample(
                "",
                Some(("quantile", &quantile.quantile.to_string())),
                quantile.value,
                &[],
                batch,
            )?;
        }
        point.sample("_sum", None, sent.sum, &[], batch)?;
        point.sample("_count", None, sent.count as f64, &[], batch)
    }
}

impl Point<'_> {
    fn raw_labels(&self, suffix: &str, extra: Option<(&str, &str)>) -> Vec<u8> {
        let mut raw_labels = Vec::with_capacity(256);
        if !self.name.is_empty() {
            put_label(
                &mut raw_labels,
                METRIC_NAME.as_bytes(),
                [self.name, suffix].concat().as_bytes(),
            );
        }
        let own = self.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in
            own.filter(|(name, _)| extra.is_none_or(|extra| extra.0 != *name)).chain(extra)
        {
            put_label(&mut raw_labels, name.as_bytes(), value.as_bytes());
        }
        raw_labels
    }

    fn sample(
        &self,
        suffix: &str,
        extra: Option<(&str, &str)>,
        value: f64,
        exemplars: &[Exemplar],
        batch: &mut Batch,
    ) -> Result<(), Refusal> {
        let raw_labels = self.raw_labels(suffix, extra);
        let mut series = batch.series(&raw_labels, self.delta)?;
        let value = if self.stale { STALE_MARKER } else { value };
        batch.sample(&mut series, Sample { time_ms: self.time_ms, value })?;
        self.exemplars(&mut series, exemplars, batch)
    }

    fn exemplars(
        &self,
        series: &mut OpenSeries,
        exemplars: &[Exemplar],
        batch: &mut Batch,
    ) -> Result<(), Refusal> {
        for sent in exemplars {
            batch.record(|batch| {
                let mut labels = values::labels(&sent.filtered_attributes)?;
                let ids =
                    [("span_id", logs::id(&sent.span_id)), ("trace_id", logs::id(&sent.trace_id))];
                logs::add_fields(&mut labels, ids);
                let time_ms = match sent.time_unix_nano {
                    0 => self.time_ms,
                    time_ns => signed(time_ns) / NS_PER_MS,
                };
                batch.exemplar(series, Sample { time_ms, value: exemplar_value(sent) }, labels)
            })?;
        }
        Ok(())
    }
}

fn exemplar_value(sent: &Exemplar) -> f64 {
    match sent.value {
        Some(exemplar::Value::AsDouble(value)) => value,
        Some(exemplar::Value::AsInt(value)) => value as f64,
        None => 0.0,
    }
}
