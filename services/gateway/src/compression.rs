//! Decompression that stops at the body limit and is charged to the request as it goes.

use std::io::{self, Read};

use crate::limits::{BODY_BYTES, KIB};
use crate::memory::Reservation;
use crate::refusal::{Refusal, RefusalReason, quoted};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const FRAMED_SNAPPY_MAGIC: &[u8] = b"\xff\x06\0\0sNaPpY";
const STEP_BYTES: usize = 256 * KIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zlib,
    /// Loki's meaning of `deflate`: no zlib wrapper.
    RawDeflate,
    Zstd,
    Lz4,
    /// Block or framed: Collectors have called both `snappy`.
    Snappy,
}

impl Codec {
    /// Reads a `Content-Encoding` or `grpc-encoding`.
    pub fn named(name: &str) -> Result<Option<Self>, Refusal> {
        Ok(Some(match name.trim().to_ascii_lowercase().as_str() {
            "" | "identity" | "none" => return Ok(None),
            "gzip" | "x-gzip" => Self::Gzip,
            "deflate" | "zlib" => Self::Zlib,
            "zstd" => Self::Zstd,
            "lz4" => Self::Lz4,
            "snappy" | "x-snappy-framed" => Self::Snappy,
            _ => {
                let message = format!(
                    "the encoding {} is not supported: use gzip, zstd, snappy, deflate or lz4",
                    quoted(name)
                );
                return Err(Refusal::new(RefusalReason::UnsupportedFormat, message));
            }
        }))
    }

    /// For remote-write, where vmagent mislabels the blocks that it queued before a restart. No valid snappy block
    /// starts with either magic.
    pub fn of_block(data: &[u8]) -> Self {
        match data {
            _ if data.starts_with(ZSTD_MAGIC) => Self::Zstd,
            _ if data.starts_with(GZIP_MAGIC) => Self::Gzip,
            _ => Self::Snappy,
        }
    }

    pub fn decompress(self, data: &[u8], memory: &mut Reservation) -> Result<Vec<u8>, Refusal> {
        let damaged = |error: io::Error| {
            Refusal::malformed(&format!("the body is not valid {self:?}").to_lowercase(), error)
        };
        let too_large = || Refusal::too_large("the decompressed body", BODY_BYTES);
        if let Some(length) = self.stated_length(data).map_err(damaged)? {
            if length > BODY_BYTES {
                return Err(too_large());
            }
            memory.grow(length)?;
            let plain = match self {
                Self::Zstd => zstd::bulk::decompress(data, length),
                _ => snap::raw::Decoder::new().decompress_vec(data).map_err(io::Error::other),
            };
            return plain.map_err(damaged);
        }
        let mut reader = self.reader(data).map_err(damaged)?;
        let mut plain = Vec::new();
        loop {
            let step = reader.by_ref().take(STEP_BYTES as u64).read_to_end(&mut plain);
            let read = step.map_err(damaged)?;
            if plain.len() > BODY_BYTES {
                return Err(too_large());
            }
            memory.grow(read)?;
            if read < STEP_BYTES {
                return Ok(plain);
            }
        }
    }

    /// As much of the first `limit` bytes as the start of a body yields.
    pub fn decompress_start(self, start: &[u8], limit: usize) -> Vec<u8> {
        let mut plain = Vec::new();
        // Both ways end in an error when the input is cut short, and leave what came before it in `plain`.
        if self.is_snappy_block(start) {
            // The decoder wants room for the stated length, so state a smaller one.
            let stated = start.iter().take_while(|byte| **byte >= 0x80).count() + 1;
            let mut block = Vec::new();
            prost::encoding::encode_varint(limit as u64, &mut block);
            block.extend_from_slice(start.get(stated..).unwrap_or_default());
            plain.resize(limit, 0);
            let _ = snap::raw::Decoder::new().decompress(&block, &mut plain);
        } else if let Ok(reader) = self.reader(start) {
            let _ = reader.take(limit as u64).read_to_end(&mut plain);
        }
        plain
    }

    fn is_snappy_block(self, data: &[u8]) -> bool {
        self == Self::Snappy && !data.starts_with(FRAMED_SNAPPY_MAGIC)
    }

    /// Known for a snappy block and for one zstd frame such as vmagent's, which then need no second buffer.
    fn stated_length(self, data: &[u8]) -> io::Result<Option<usize>> {
        use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};
        if self.is_snappy_block(data) {
            return Ok(Some(snap::raw::decompress_len(data)?));
        }
        if self != Self::Zstd || find_frame_compressed_size(data) != Ok(data.len()) {
            return Ok(None);
        }
        let length = get_frame_content_size(data).ok().flatten();
        Ok(length.map(|length| length.try_into().unwrap_or(usize::MAX)))
    }

    fn reader(self, data: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(data)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(data)),
            Self::RawDeflate => Box::new(flate2::bufread::DeflateDecoder::new(data)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(data)?),
            Self::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(data)),
            Self::Snappy => Box::new(snap::read::FrameDecoder::new(data)),
        })
    }
}
