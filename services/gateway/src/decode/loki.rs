//! Loki's push API, as protobuf and as JSON.

use std::collections::BTreeMap;

use model::CUSTOMER_LABEL;
use model::wire::LogRecord;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::admission::Denial;
use crate::batch::{Batch, Stream};
use crate::proto::LokiEntry;
use crate::protobuf::{check_record_size, decode, repeated, single};
use crate::refusal::{Refusal, RefusalReason, quoted};
use crate::tagger::{Attributes, add_attribute};

type Pairs = Vec<(String, String)>;

pub fn decode_protobuf(request: &[u8], batch: &mut Batch) -> Result<(), Denial> {
    batch.admit(repeated(request, 1).flatten().map(|stream| {
        let text = String::from_utf8_lossy(single(stream, 1).unwrap_or_default());
        claim(&parse_labels(&text).unwrap_or_default()).to_owned()
    }))?;
    for stream in repeated(request, 1) {
        let stream = stream.map_err(Refusal::from)?;
        let open =
            |batch: &mut Batch| open_stream(parse_labels(&batch.text(single(stream, 1)?))?, batch);
        let Some(open) = batch.group(|| repeated(stream, 2).count(), open)? else { continue };
        for entry in repeated(stream, 2) {
            batch.record(|batch| {
                let LokiEntry { time, line, metadata } = decode(entry?)?;
                let time = time.unwrap_or_default();
                let time_ns =
                    time.seconds.saturating_mul(1_000_000_000).saturating_add(time.nanos.into());
                let mut attributes = Attributes::new();
                for label in metadata {
                    add_attribute(
                        &mut attributes,
                        &batch.text(&label.name),
                        batch.text(&label.value).into(),
                    )?;
                }
                let record = record(time_ns, batch.text(&line).into(), attributes);
                batch.log(&open, record)
            })?;
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct JsonPush<'a> {
    #[serde(borrow)]
    streams: &'a RawValue,
}

#[derive(Deserialize)]
struct JsonStream<'a> {
    #[serde(borrow)]
    stream: &'a RawValue,
    #[serde(borrow)]
    values: &'a RawValue,
}

#[derive(Deserialize)]
struct JsonEntry<'a>(
    #[serde(borrow)] &'a RawValue,
    #[serde(deserialize_with = "super::json::bytes")] Vec<u8>,
    #[serde(borrow, default)] Option<&'a RawValue>,
);

pub fn decode_json(request: &[u8], batch: &mut Batch) -> Result<(), Denial> {
    let (request, repaired) = super::json::text(request);
    let push: JsonPush = parse(&request, "the body is not a Loki push")?;
    let streams = super::json::elements(push.streams, "streams")?;
    batch.admit(streams.iter().map(|stream| {
        let labels =
            parse(stream.get(), "").and_then(|stream: JsonStream| json_pairs(stream.stream));
        claim(&labels.unwrap_or_default()).to_owned()
    }))?;
    if repaired {
        batch.count_repair();
    }
    for stream in streams {
        let split = |_: &mut Batch| {
            let stream: JsonStream = parse(stream.get(), "a stream is not valid")?;
            Ok((stream.stream, super::json::elements(stream.values, "values")?))
        };
        let Some((labels, entries)) = batch.group(|| 1, split)? else { continue };
        let open = |batch: &mut Batch| open_stream(json_pairs(labels)?, batch);
        let Some(open) = batch.group(|| entries.len(), open)? else { continue };
        for entry in entries {
            batch.record(|batch| {
                check_record_size(entry.get().len())?;
                let what = r#"an entry is not ["<nanoseconds>", "<line>", {metadata}]"#;
                let JsonEntry(time, line, metadata) = parse(entry.get(), what)?;
                let time_ns = time.get().trim_matches('"').parse();
                let time_ns = time_ns.map_err(|error| Refusal::malformed(what, error))?;
                let attributes =
                    normalized(metadata.map(json_pairs).transpose()?.unwrap_or_default())?;
                let record = record(time_ns, batch.text(&line).into(), attributes);
                batch.log(&open, record)
            })?;
        }
    }
    Ok(())
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str, what: &str) -> Result<T, Refusal> {
    serde_json::from_str(json).map_err(|error| Refusal::malformed(what, error))
}

/// A value that is not a string is taken as its JSON.
fn json_pairs(object: &RawValue) -> Result<Pairs, Refusal> {
    check_record_size(object.get().len())?;
    let what = "labels are not a JSON object of strings";
    let object: BTreeMap<String, Option<&RawValue>> = parse(object.get(), what)?;
    let mut pairs = Pairs::new();
    for (name, value) in object {
        match value.map(RawValue::get) {
            Some(json) if json.starts_with('"') => pairs.push((name, parse(json, what)?)),
            Some(json) => pairs.push((name, json.to_owned())),
            None => {}
        }
    }
    Ok(pairs)
}

fn open_stream(labels: Pairs, batch: &mut Batch) -> Result<Stream, Refusal> {
    batch.select(|| claim(&labels))?;
    batch.stream(normalized(labels)?, Attributes::new())
}

fn normalized(pairs: Pairs) -> Result<Attributes, Refusal> {
    let mut attributes = Attributes::new();
    for (name, value) in pairs {
        add_attribute(&mut attributes, &name, value)?;
    }
    Ok(attributes)
}

fn record(time_ns: i64, body: String, attributes: Attributes) -> LogRecord {
    let level =
        ["level", "detected_level", "severity"].iter().find_map(|name| attributes.get(*name));
    let level = level.map(|level| level.to_lowercase()).unwrap_or_default();
    LogRecord { id: 0, time_ns, body, level, attributes }
}

fn claim(labels: &Pairs) -> &str {
    labels.iter().find(|(name, _)| name == CUSTOMER_LABEL).map_or("", |(_, value)| value)
}

/// Reads `{name="value", ...}`, where values, and names that need it, are quoted as Go quotes them.
fn parse_labels(text: &str) -> Result<Pairs, Refusal> {
    check_record_size(text.len())?;
    let read = || {
        let mut rest = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim_start();
        let mut pairs = Pairs::new();
        while !rest.is_empty() {
            let (name, after) = match rest.starts_with('"') {
                true => unquote(rest)?,
                false => {
                    rest.find('=').map(|end| (rest[..end].trim_end().to_owned(), &rest[end..]))?
                }
            };
            let (value, after) = unquote(after.trim_start().strip_prefix('=')?.trim_start())?;
            pairs.push((name, value));
            rest = after.trim_start();
            if !rest.is_empty() {
                rest = rest.strip_prefix(',')?.trim_start();
            }
        }
        Some(pairs)
    };
    read().ok_or_else(|| {
        let message =
            format!(r#"the stream labels {} are not of the form {{name="value"}}"#, quoted(text));
        Refusal::new(RefusalReason::InvalidLabels, message)
    })
}

/// The string that `text` starts with, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('"')?;
    let mut bytes = Vec::new();
    loop {
        let (plain, marked) = rest.split_at(rest.find(['"', '\\'])?);
        bytes.extend_from_slice(plain.as_bytes());
        if let Some(after) = marked.strip_prefix('"') {
            return Some((String::from_utf8_lossy(&bytes).into(), after));
        }
        let (escape, after) = marked[1..].split_at_checked(1)?;
        let digits = match escape {
            "x" => 2,
            "u" => 4,
            "U" => 8,
            _ => 0,
        };
        let (number, after) = after.split_at_checked(digits)?;
        let number = u32::from_str_radix(number, 16);
        match escape {
            "x" => bytes.push(number.ok()? as u8),
            "u" | "U" => bytes.extend(char::from_u32(number.ok()?)?.to_string().bytes()),
            _ => bytes.push(b"\x07\x08\x0c\n\r\t\x0b\\\"'"["abfnrtv\\\"'".find(escape)?]),
        }
        rest = after;
    }
}
