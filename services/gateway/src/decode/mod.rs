//! From a request's bytes to bus messages. Nothing here waits or does I/O.

mod histogram;
mod import;
mod json;
mod loki;
mod otlp;
mod remote_write;

use model::Signal;
pub use otlp::json_to_protobuf;

use crate::admission::Denial;
use crate::batch::{Accepted, Batch, Context};
use crate::compression::Codec;
use crate::memory::Reservation;
use crate::refusal::Refusal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    RemoteWrite1,
    RemoteWrite2,
    ImportJson,
    /// With the time of the lines that have none.
    ImportText(Option<i64>),
    OtlpProtobuf(Signal),
    OtlpJson(Signal),
    LokiProtobuf,
    LokiJson,
}

impl Format {
    /// The layers of compression to undo, outermost first, given the one that the request declares.
    pub fn codecs(self, declared: Option<Codec>, body: &[u8]) -> Vec<Codec> {
        let has_zlib_header = body
            .first_chunk()
            .is_some_and(|pair| pair[0] == 0x78 && u16::from_be_bytes(*pair) % 31 == 0);
        let outer = match (self, declared) {
            _ if body.is_empty() => return Vec::new(),
            (Self::RemoteWrite1 | Self::RemoteWrite2, _) => Some(Codec::of_block(body)),
            (Self::LokiProtobuf | Self::LokiJson, Some(Codec::Zlib)) if !has_zlib_header => {
                Some(Codec::RawDeflate)
            }
            // Promtail declares nothing, and Alloy declares the snappy that is there in any case.
            (Self::LokiProtobuf, Some(Codec::Snappy)) => None,
            _ => declared,
        };
        outer.into_iter().chain((self == Self::LokiProtobuf).then_some(Codec::Snappy)).collect()
    }
}

/// A body that is ready to decode, as often as an election needs.
pub struct DecompressedBody {
    format: Format,
    bytes: Vec<u8>,
    repaired: bool,
}

impl DecompressedBody {
    /// `body` must already be charged to `memory`, which is left holding the result in its place.
    pub fn unpack(
        format: Format,
        declared: Option<Codec>,
        mut bytes: Vec<u8>,
        memory: &mut Reservation,
    ) -> Result<Self, Refusal> {
        for codec in format.codecs(declared, &bytes) {
            let packed_bytes = bytes.len();
            bytes = codec.decompress(&bytes, memory)?;
            memory.shrink(packed_bytes);
        }
        let mut repaired = false;
        if let Format::OtlpJson(signal) = format
            && !bytes.is_empty()
        {
            let text;
            (text, repaired) = json::text(&bytes);
            let protobuf = json_to_protobuf(&text, signal)?;
            memory.shrink(bytes.len());
            memory.grow(protobuf.len())?;
            bytes = protobuf;
        }
        Ok(Self { format, bytes, repaired })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn decode(&self, context: &Context, memory: &mut Reservation) -> Result<Accepted, Denial> {
        let mut batch = Batch::new(context, memory);
        match self.format {
            Format::RemoteWrite1 => remote_write::decode_v1(&self.bytes, &mut batch),
            Format::RemoteWrite2 => remote_write::decode_v2(&self.bytes, &mut batch),
            Format::ImportJson => import::decode_json(&self.bytes, &mut batch),
            Format::ImportText(time_ms) => import::decode_text(&self.bytes, time_ms, &mut batch),
            Format::OtlpProtobuf(signal) | Format::OtlpJson(signal) => {
                otlp::decode(&self.bytes, signal, &mut batch)
            }
            Format::LokiJson if !self.bytes.is_empty() => {
                loki::decode_json(&self.bytes, &mut batch)
            }
            Format::LokiJson | Format::LokiProtobuf => {
                loki::decode_protobuf(&self.bytes, &mut batch)
            }
        }?;
        if self.repaired {
            batch.count_repair();
        }
        Ok(batch.finish()?)
    }
}
