//! Decodes one OTLP record. Collectors forward invalid UTF-8, which prost refuses, so a record that fails is repaired
//! and tried again.

use super::schema::{Kind, Schema};
use crate::limits::NESTING;
use crate::protobuf::{Fields, Value, check_record_size, decode, put_bytes, put_nested};
use crate::refusal::{Refusal, RefusalReason};

/// No protobuf message starts with a zero byte. It marks a record whose JSON was refused.
const REFUSED: u8 = 0;
const REFUSAL_REASONS: [RefusalReason; 3] =
    [RefusalReason::Malformed, RefusalReason::TooDeep, RefusalReason::RecordTooLarge];
/// prost's limit. A level of maps takes three.
const MESSAGE_DEPTH: usize = 100;

/// The record, and whether its text was repaired.
pub fn read<M: prost::Message + Default>(
    record: &[u8],
    schema: &Schema,
) -> Result<(M, bool), Refusal> {
    if let [REFUSED, reason, story @ ..] = record
        && let Some(reason) = REFUSAL_REASONS.get(usize::from(*reason))
        && let Ok(story) = str::from_utf8(story)
        && story.len() < 1000
    {
        return Err(Refusal::new(*reason, story));
    }
    check_record_size(record.len())?;
    if let Ok(message) = M::decode(record) {
        return Ok((message, false));
    }
    let mut repaired = Vec::with_capacity(record.len());
    repair(record, schema, MESSAGE_DEPTH, &mut repaired)?;
    Ok((decode(&repaired)?, true))
}

/// Writes a stand-in for a record, which [`read`] refuses once the record's cluster is known.
pub fn put_refused(out: &mut Vec<u8>, refusal: &Refusal) {
    let reason = REFUSAL_REASONS.iter().position(|reason| *reason == refusal.reason);
    out.extend([REFUSED, reason.unwrap_or_default() as u8]);
    out.extend(refusal.message.bytes());
}

pub fn too_deep() -> Refusal {
    let message = format!(
        "a record nests maps and arrays over {NESTING} deep: flatten it, or send it as text"
    );
    Refusal::new(RefusalReason::TooDeep, message)
}

fn repair(message: &[u8], schema: &Schema, depth: usize, out: &mut Vec<u8>) -> Result<(), Refusal> {
    let mut fields = Fields(message);
    loop {
        let before = fields.0;
        let Some((number, value)) = fields.next().transpose()? else { return Ok(()) };
        match (schema.0.iter().find(|field| field.0 == number).map(|field| field.2), value) {
            (Some(Kind::Text), Value::Bytes(text)) => {
                put_bytes(out, number, String::from_utf8_lossy(text).as_bytes());
            }
            (Some(Kind::Message(inner)), Value::Bytes(nested)) => {
                let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
                put_nested(out, number, |out| repair(nested, inner, depth, out))?;
            }
            _ => out.extend_from_slice(&before[..before.len() - fields.0.len()]),
        }
    }
}
