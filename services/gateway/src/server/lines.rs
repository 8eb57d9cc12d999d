//! A body of any length, decompressed as it arrives and cut into pieces of whole lines.

use std::io::{self, BufRead, ErrorKind, Read};

use axum::body::Bytes;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use tokio::time::Instant;

use super::Push;
use crate::compression::Codec;
use crate::limits::{BODY_BYTES, IMPORT_PAUSE, KIB, MIB};
use crate::memory::Reservation;
use crate::refusal::{Refusal, RefusalReason};

const PIECE_BYTES: usize = MIB;
const STEP_BYTES: usize = 64 * KIB;
/// 8 MiB, which zstd's levels up to 19 stay within.
const ZSTD_WINDOW_LOG: u32 = 23;

/// What has arrived. A read of more fails with `WouldBlock`, after which each decoder can go on.
#[derive(Default)]
struct Arrived {
    bytes: Bytes,
    has_ended: bool,
}

impl BufRead for Arrived {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.bytes.is_empty() && !self.has_ended {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(&self.bytes)
    }

    fn consume(&mut self, count: usize) {
        self.bytes = self.bytes.slice(count..);
    }
}

impl Read for Arrived {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

enum Decoder {
    Plain(Arrived),
    Gzip(Box<MultiGzDecoder<Arrived>>),
    Zlib(ZlibDecoder<Arrived>),
    Zstd(zstd::Decoder<'static, Arrived>),
}

impl Decoder {
    fn reader(&mut self) -> &mut dyn Read {
        match self {
            Self::Plain(reader) => reader,
            Self::Gzip(reader) => reader,
            Self::Zlib(reader) => reader,
            Self::Zstd(reader) => reader,
        }
    }

    fn input(&mut self) -> &mut Arrived {
        match self {
            Self::Plain(input) => input,
            Self::Gzip(reader) => reader.get_mut(),
            Self::Zlib(reader) => reader.get_mut(),
            Self::Zstd(reader) => reader.get_mut(),
        }
    }
}

pub struct Lines {
    decoder: Decoder,
    buffer: Vec<u8>,
    /// How much of the buffer is whole lines.
    whole: usize,
    has_ended: bool,
    /// For the decoder, the buffer, and the last piece.
    memory: Reservation,
    decoder_bytes: usize,
}

fn damaged(error: io::Error) -> Refusal {
    Refusal::malformed("the body does not decompress as its Content-Encoding says", error)
}

impl Lines {
    pub fn new(codec: Option<Codec>, mut memory: Reservation) -> Result<Self, Refusal> {
        let input = Arrived::default();
        let decoder = match codec {
            None => Decoder::Plain(input),
            Some(Codec::Gzip) => Decoder::Gzip(Box::new(MultiGzDecoder::new(input))),
            Some(Codec::Zlib) => Decoder::Zlib(ZlibDecoder::new(input)),
            Some(Codec::Zstd) => {
                memory.grow(1 << ZSTD_WINDOW_LOG)?;
                let mut reader = zstd::Decoder::with_buffer(input).map_err(damaged)?;
                reader.window_log_max(ZSTD_WINDOW_LOG).map_err(damaged)?;
                Decoder::Zstd(reader)
            }
            Some(_) => {
                let message = "an import's Content-Encoding must be gzip, zstd or deflate";
                return Err(Refusal::new(RefusalReason::UnsupportedFormat, message));
            }
        };
        memory.grow(2 * STEP_BYTES)?;
        let decoder_bytes = memory.bytes();
        Ok(Self { decoder, buffer: Vec::new(), whole: 0, has_ended: false, memory, decoder_bytes })
    }

    pub async fn next_piece(&mut self, push: &mut Push) -> Result<Option<Vec<u8>>, Refusal> {
        self.memory.shrink(self.memory.bytes() - self.decoder_bytes - self.buffer.len());
        let mut step = vec![0; STEP_BYTES];
        while !self.has_ended && (self.whole == 0 || self.buffer.len() < PIECE_BYTES) {
            match self.decoder.reader().read(&mut step) {
                Ok(0) => (self.has_ended, self.whole) = (true, self.buffer.len()),
                Ok(count) => self.append(&step[..count])?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let chunk = push.chunk(Instant::now() + IMPORT_PAUSE).await?;
                    let has_ended = chunk.is_none();
                    *self.decoder.input() = Arrived { bytes: chunk.unwrap_or_default(), has_ended };
                    push.keep_connection();
                }
                Err(error) => return Err(damaged(error)),
            }
            tokio::task::coop::consume_budget().await;
        }
        let rest = self.buffer.split_off(std::mem::take(&mut self.whole));
        Ok(Some(std::mem::replace(&mut self.buffer, rest)).filter(|piece| !piece.is_empty()))
    }

    fn append(&mut self, text: &[u8]) -> Result<(), Refusal> {
        if let Some(last) = text.iter().rposition(|byte| *byte == b'\n') {
            self.whole = self.buffer.len() + last + 1;
        } else if self.buffer.len() + text.len() > BODY_BYTES {
            let message = format!(
                "a line is over {} MiB: export shorter periods, as with vmctl's --vm-native-step-interval",
                BODY_BYTES / MIB
            );
            return Err(Refusal::new(RefusalReason::TooLarge, message));
        }
        self.memory.grow(text.len())?;
        self.buffer.extend_from_slice(text);
        Ok(())
    }
}
