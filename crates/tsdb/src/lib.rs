//! Time series in memory and in compressed form: chunks, rollups, and the head that holds a partition's recent samples.
//!
//! No I/O. The encodings of chunks and rollups are lasting formats.

mod chunk;
mod head;
mod integers;
mod open_chunk;
pub mod rollup;
mod value;

pub use chunk::{Chunk, ChunkDecoder, Chunks, MAX_TIME_MS, Point, precedence};
pub use head::{
    Head, HeadAnswer, HeadQuery, HeadSeries, InvalidMessage, QueryError, Selector, Unlabelled,
    Usage, Wanted,
};
pub use value::Packed;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("stored samples are damaged")]
pub struct Damaged;
