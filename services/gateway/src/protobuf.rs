//! Walks protobuf's wire format without allocating, so that a request can be taken apart record by record.

use crate::limits::{MIB, RECORD_BYTES};
use crate::refusal::{Refusal, RefusalReason};

/// The framing is broken, so nothing after this point of the message can be found.
#[derive(Debug, Clone, Copy)]
pub struct MalformedProtobuf;

impl From<MalformedProtobuf> for Refusal {
    #[cold]
    fn from(_: MalformedProtobuf) -> Self {
        let message =
            "the protobuf is cut short or damaged: check Content-Type and Content-Encoding";
        Self::new(RefusalReason::Malformed, message)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32,
    Bytes(&'a [u8]),
}

/// The fields of a message, by number. It ends after the first error.
#[derive(Clone)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn read(&mut self) -> Option<(u64, Value<'a>)> {
        let key = varint(&mut self.0)?;
        let value = match key & 7 {
            2 => {
                let length = usize::try_from(varint(&mut self.0)?).ok()?;
                Value::Bytes(self.0.split_off(..length)?)
            }
            0 => Value::Varint(varint(&mut self.0)?),
            1 => Value::Fixed64(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?)),
            5 => self.0.split_off(..4).map(|_| Value::Fixed32)?,
            _ => return None,
        };
        (key >= 8).then_some((key >> 3, value))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<(u64, Value<'a>), MalformedProtobuf>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        let field = self.read();
        if field.is_none() {
            self.0 = &[];
        }
        Some(field.ok_or(MalformedProtobuf))
    }
}

#[inline(always)]
pub fn varint(data: &mut &[u8]) -> Option<u64> {
    if let [byte @ 0..0x80, rest @ ..] = *data {
        *data = rest;
        return Some((*byte).into());
    }
    let mut value = 0;
    for (index, byte) in data.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            *data = &data[index + 1..];
            return Some(value);
        }
    }
    None
}

/// Each occurrence of a message, string or bytes field.
pub fn repeated(
    message: &[u8],
    number: u64,
) -> impl Iterator<Item = Result<&[u8], MalformedProtobuf>> {
    Fields(message).filter_map(move |field| match field {
        Ok((found, Value::Bytes(bytes))) if found == number => Some(Ok(bytes)),
        Ok((found, _)) if found != number => None,
        _ => Some(Err(MalformedProtobuf)),
    })
}

/// A message, string or bytes field, which is empty when absent.
pub fn single(message: &[u8], number: u64) -> Result<&[u8], MalformedProtobuf> {
    repeated(message, number).last().unwrap_or(Ok(&[]))
}

pub fn check_record_size(bytes: usize) -> Result<(), Refusal> {
    if bytes <= RECORD_BYTES {
        return Ok(());
    }
    let limit = RECORD_BYTES / MIB;
    let message = format!("a record of {bytes} bytes is over {limit} MiB: shorten or split it");
    Err(Refusal::new(RefusalReason::RecordTooLarge, message))
}

pub fn decode<M: prost::Message + Default>(record: &[u8]) -> Result<M, Refusal> {
    check_record_size(record.len())?;
    M::decode(record).map_err(|error| Refusal::malformed("a record is damaged", error))
}

pub fn put_key(out: &mut Vec<u8>, number: u64, wire_type: u64) {
    prost::encoding::encode_varint(number << 3 | wire_type, out);
}

pub fn put_bytes(out: &mut Vec<u8>, number: u64, bytes: &[u8]) {
    put_key(out, number, 2);
    prost::encoding::encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// Writes a field whose length is not known in advance. The length is a varint padded to five bytes.
pub fn put_nested<T>(out: &mut Vec<u8>, number: u64, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    put_key(out, number, 2);
    out.extend_from_slice(&[0x80, 0x80, 0x80, 0x80, 0]);
    let start = out.len();
    let result = write(out);
    let length = out.len() - start;
    for (index, byte) in out[start - 5..start].iter_mut().enumerate() {
        *byte |= (length >> (7 * index)) as u8 & 0x7f;
    }
    result
}
