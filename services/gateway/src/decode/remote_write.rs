//! Prometheus remote-write 1.0 and 2.0. A known series with float samples is taken without allocating.

use model::{CUSTOMER_LABEL, METRIC_NAME, Sample};

use super::histogram;
use crate::admission::Denial;
use crate::batch::{Batch, OpenSeries, put_label};
use crate::limits::{LABELS, RECORD_FLOOR_BYTES};
use crate::proto::{ExemplarV1, ExemplarV2, MetadataV2};
use crate::protobuf::{
    Fields, MalformedProtobuf, Value, check_record_size, decode, repeated, single, varint,
};
use crate::refusal::{Refusal, RefusalReason};
use crate::tagger::{Attributes, check_count};

const KINDS: [&str; 8] =
    ["unknown", "counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset"];

pub fn decode_v1(request: &[u8], batch: &mut Batch) -> Result<(), Denial> {
    batch.admit(repeated(request, 1).flatten().map(claim))?;
    for field in Fields(request) {
        match field.map_err(Refusal::from)? {
            (1, Value::Bytes(series)) => {
                batch.group(|| points(series), |batch| series_v1(series, batch))?;
            }
            (3, Value::Bytes(metadata)) => batch.record(|batch| metadata_v1(metadata, batch))?,
            (4 | 5, Value::Bytes(_)) => {
                return Err(other_version("2.0", "io.prometheus.write.v2.Request"));
            }
            (1 | 3, _) => return Err(Refusal::from(MalformedProtobuf).into()),
            _ => {}
        }
    }
    Ok(())
}

/// vmagent repeats each target's metadata with every scrape, so this too must not allocate.
fn metadata_v1(metadata: &[u8], batch: &mut Batch) -> Result<(), Refusal> {
    check_record_size(metadata.len())?;
    let (mut kind, [mut metric, mut help, mut unit]) = (0, [&[][..]; 3]);
    for field in Fields(metadata) {
        match field? {
            (1, Value::Varint(number)) => kind = number as u32,
            (2, Value::Bytes(text)) => metric = text,
            (4, Value::Bytes(text)) => help = text,
            (5, Value::Bytes(text)) => unit = text,
            (1 | 2 | 4 | 5, _) => return Err(MalformedProtobuf.into()),
            _ => {}
        }
    }
    batch.metadata_for_all(kind_name(kind), [metric, help, unit])
}

fn series_v1(series: &[u8], batch: &mut Batch) -> Result<(), Refusal> {
    // Encoders write the labels first. If points lie between them, that only defeats the cache.
    let mut after_labels = series;
    // Nearly all have a length of one byte.
    while let [0x0a, length @ 0..0x80, rest @ ..] = after_labels
        && let Some(rest) = rest.get(usize::from(*length)..)
    {
        after_labels = rest;
    }
    let (mut fields, mut first_point) = (Fields(after_labels), None);
    loop {
        let before = fields.0;
        match fields.next().transpose()? {
            Some((1, _)) => after_labels = fields.0,
            Some(_) => first_point = first_point.or(Some(before)),
            None => break,
        }
    }
    let raw_labels = &series[..series.len() - after_labels.len()];
    batch.select(|| claim(raw_labels))?;
    let mut open = batch.series(raw_labels, false)?;
    for field in Fields(first_point.unwrap_or_default()) {
        match field? {
            (2, Value::Bytes(point)) => {
                batch.record(|batch| batch.sample(&mut open, sample(point)?))?
            }
            (3, Value::Bytes(point)) => batch.record(|batch| {
                let ExemplarV1 { labels, value, time_ms } = decode(point)?;
                let labels = exemplar_labels(
                    labels.iter().map(|label| [&*label.name, &*label.value]),
                    batch,
                )?;
                batch.exemplar(&mut open, Sample { time_ms, value }, labels)
            })?,
            (4, Value::Bytes(point)) => native_histogram(point, &mut open, batch)?,
            (2..=4, _) => batch.record(|_| Err(MalformedProtobuf.into()))?,
            _ => {}
        }
    }
    Ok(())
}

pub fn decode_v2(request: &[u8], batch: &mut Batch) -> Result<(), Denial> {
    let mut symbols = Symbols(Vec::new());
    for field in Fields(request) {
        match field.map_err(Refusal::from)? {
            (4, Value::Bytes(symbol)) => {
                batch.expand(RECORD_FLOOR_BYTES)?;
                symbols.0.push(symbol);
            }
            (1 | 3, _) => return Err(other_version("1.0", "prometheus.WriteRequest")),
            _ => {}
        }
    }
    if symbols.0.first().is_some_and(|first| !first.is_empty()) {
        return Err(
            Refusal::malformed("the symbol table is damaged", "symbol 0 must be empty").into()
        );
    }
    let mut labels = Vec::new();
    batch.admit(repeated(request, 5).flatten().map(|series| {
        symbols.labels(series, &mut labels).map_or(&[][..], |()| find(&labels, CUSTOMER_LABEL))
    }))?;
    let mut raw_labels = Vec::new();
    for series in repeated(request, 5) {
        let series = series.map_err(Refusal::from)?;
        batch.group(
            || points(series),
            |batch| {
                symbols.labels(series, &mut labels)?;
                batch.select(|| find(&labels, CUSTOMER_LABEL))?;
                check_record_size(labels.as_flattened().iter().map(|text| text.len()).sum())?;
                raw_labels.clear();
                labels.iter().for_each(|[name, value]| put_label(&mut raw_labels, name, value));
                let open = batch.series(&raw_labels, false)?;
                points_v2(series, open, find(&labels, METRIC_NAME), &symbols, batch)
            },
        )?;
    }
    Ok(())
}

fn points_v2(
    series: &[u8],
    mut open: OpenSeries,
    name: &[u8],
    symbols: &Symbols,
    batch: &mut Batch,
) -> Result<(), Refusal> {
    for field in Fields(series) {
        match field? {
            (2, Value::Bytes(point)) => {
                batch.record(|batch| batch.sample(&mut open, sample(point)?))?
            }
            (3, Value::Bytes(point)) => native_histogram(point, &mut open, batch)?,
            (4, Value::Bytes(point)) => batch.record(|batch| {
                let ExemplarV2 { value, time_ms, .. } = decode(point)?;
                let mut labels = Vec::new();
                symbols.labels(point, &mut labels)?;
                let labels = exemplar_labels(labels.into_iter(), batch)?;
                batch.exemplar(&mut open, Sample { time_ms, value }, labels)
            })?,
            (5, Value::Bytes(metadata)) if !metadata.is_empty() => batch.record(|batch| {
                let MetadataV2 { kind, help, unit } = decode(metadata)?;
                let kind = kind_name(kind);
                batch.metadata(
                    kind,
                    [family(name, kind), symbols.get(help.into())?, symbols.get(unit.into())?],
                )
            })?,
            (2..=4, _) => batch.record(|_| Err(MalformedProtobuf.into()))?,
            _ => {}
        }
    }
    Ok(())
}

struct Symbols<'a>(Vec<&'a [u8]>);

impl<'a> Symbols<'a> {
    fn get(&self, index: u64) -> Result<&'a [u8], Refusal> {
        let symbol = usize::try_from(index).ok().and_then(|index| self.0.get(index));
        symbol.copied().ok_or_else(|| {
            let cause = format!("it names symbol {index}, and the table has {}", self.0.len());
            Refusal::malformed("a series is damaged", cause)
        })
    }

    /// The names and values that a series' or an exemplar's first field refers to, packed or not.
    fn labels(&self, message: &[u8], labels: &mut Vec<[&'a [u8]; 2]>) -> Result<(), Refusal> {
        labels.clear();
        let mut name = None;
        let mut push = |index| {
            let symbol = self.get(index)?;
            match name.take() {
                Some(name) => labels.push([name, symbol]),
                None => name = Some(symbol),
            }
            check_count(labels.len(), LABELS)
        };
        for field in Fields(message) {
            match field? {
                (1, Value::Varint(index)) => push(index)?,
                (1, Value::Bytes(mut packed)) => {
                    while !packed.is_empty() {
                        push(varint(&mut packed).ok_or(MalformedProtobuf)?)?;
                    }
                }
                _ => {}
            }
        }
        match name {
            Some(_) => {
                Err(Refusal::malformed("a series is damaged", "its last label has no value"))
            }
            None => Ok(()),
        }
    }
}

#[inline]
fn sample(message: &[u8]) -> Result<Sample, MalformedProtobuf> {
    let mut sample = Sample { time_ms: 0, value: 0.0 };
    for field in Fields(message) {
        match field? {
            (1, Value::Fixed64(bits)) => sample.value = f64::from_bits(bits),
            (2, Value::Varint(time_ms)) => sample.time_ms = time_ms as i64,
            (1 | 2, _) => return Err(MalformedProtobuf),
            _ => {}
        }
    }
    Ok(sample)
}

fn native_histogram(point: &[u8], open: &mut OpenSeries, batch: &mut Batch) -> Result<(), Refusal> {
    batch.record(|batch| {
        let sent: crate::proto::Histogram = decode(point)?;
        batch.histogram(open, sent.time_ms, histogram::from_remote_write(sent)?)
    })
}

fn exemplar_labels<'a>(
    labels: impl Iterator<Item = [&'a [u8]; 2]>,
    batch: &mut Batch,
) -> Result<Attributes, Refusal> {
    let (mut attributes, mut bytes) = (Attributes::new(), 0);
    for [name, value] in labels {
        bytes += name.len() + value.len();
        check_record_size(bytes)?;
        batch.expand(name.len() + value.len())?;
        attributes.insert(batch.text(name).into(), batch.text(value).into());
    }
    Ok(attributes)
}

fn claim(series: &[u8]) -> &[u8] {
    let is_claim =
        |label: &&[u8]| single(label, 1).is_ok_and(|name| name == CUSTOMER_LABEL.as_bytes());
    repeated(series, 1)
        .flatten()
        .find(is_claim)
        .and_then(|label| single(label, 2).ok())
        .unwrap_or_default()
}

fn find<'a>(labels: &[[&'a [u8]; 2]], name: &str) -> &'a [u8] {
    labels.iter().find(|label| label[0] == name.as_bytes()).map_or(&[], |label| label[1])
}

/// How many samples, histograms and exemplars go down with a series.
fn points(series: &[u8]) -> usize {
    Fields(series).flatten().filter(|(number, _)| (2..=4).contains(number)).count()
}

fn kind_name(kind: u32) -> &'static str {
    KINDS.get(kind as usize).unwrap_or(&KINDS[0])
}

/// Metadata belongs to `latency`, not to `latency_bucket`.
fn family<'a>(name: &'a [u8], kind: &str) -> &'a [u8] {
    let suffixes: &[&[u8]] = match kind {
        "histogram" | "summary" => &[b"_bucket", b"_sum", b"_count"],
        "gaugehistogram" => &[b"_bucket", b"_gsum", b"_gcount"],
        _ => &[],
    };
    suffixes.iter().find_map(|suffix| name.strip_suffix(*suffix)).unwrap_or(name)
}

/// Each version reads the other's body as empty, which would acknowledge data and store none.
fn other_version(version: &str, message: &str) -> Denial {
    let message = format!(
        "the body is remote-write {version}: send Content-Type: application/x-protobuf;proto={message}"
    );
    Refusal::new(RefusalReason::UnsupportedFormat, message).into()
}
