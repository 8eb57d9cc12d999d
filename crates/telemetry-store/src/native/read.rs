//! Reads `Native` blocks whose columns have fixed widths. The client's own reader decodes a cell at a time, which took
//! half of a long query's time in this process.

use clickhouse::query::{BytesCursor, Query};
use futures_util::{Stream, StreamExt};
use prost::encoding::decode_varint;

use super::column;
use crate::Error;

/// A column's name, type and width in bytes.
pub type Fixed = (&'static str, &'static str, usize);

pub struct FixedBlocks<B, const N: usize> {
    body: B,
    layout: Layout<N>,
    received: Vec<u8>,
    /// Of `received`, in blocks that have been handed out.
    used: usize,
}

impl<const N: usize> FixedBlocks<BytesCursor, N> {
    pub fn fetch(query: Query, columns: [Fixed; N]) -> Result<Self, Error> {
        Ok(Self::new(query.fetch_bytes("Native")?, columns))
    }
}

impl<B: Stream<Item = Result<D, E>> + Unpin, D: AsRef<[u8]>, E, const N: usize> FixedBlocks<B, N>
where
    Error: From<E>,
{
    pub fn new(body: B, columns: [Fixed; N]) -> Self {
        Self { body, layout: Layout::of(columns), received: Vec::new(), used: 0 }
    }

    /// The bytes of each column's values.
    pub async fn next(&mut self) -> Result<Option<[&[u8]; N]>, Error> {
        while self.layout.split(&self.received[self.used..])?.is_none() {
            self.received.drain(..std::mem::take(&mut self.used));
            match self.body.next().await.transpose()? {
                Some(chunk) => self.received.extend_from_slice(chunk.as_ref()),
                None if self.received.is_empty() => return Ok(None),
                None => return Err(clickhouse::error::Error::NotEnoughData.into()),
            }
        }
        Ok(self.layout.split(&self.received[self.used..])?.map(|(columns, bytes)| {
            self.used += bytes;
            columns
        }))
    }
}

/// Each column's heading and width.
struct Layout<const N: usize>([(Vec<u8>, usize); N]);

type Split<'a, const N: usize> = ([&'a [u8]; N], usize);

impl<const N: usize> Layout<N> {
    fn of(columns: [Fixed; N]) -> Self {
        Self(columns.map(|(name, kind, width)| (column(name, kind, 0), width)))
    }

    /// The first block's columns and length, once all of it is there.
    fn split<'a>(&self, bytes: &'a [u8]) -> Result<Option<Split<'a, N>>, Error> {
        let mut rest = bytes;
        // Anything else is the start of an exception, which the client reports once its end has come.
        let (Ok(count), Ok(rows)) = (decode_varint(&mut rest), decode_varint(&mut rest)) else {
            return Ok(None);
        };
        if count != N as u64 {
            return Ok(None);
        }
        let mut columns = [&[][..]; N];
        for ((heading, width), values) in self.0.iter().zip(&mut columns) {
            let length = (rows as usize).saturating_mul(*width).saturating_add(heading.len());
            let Some((whole, after)) = rest.split_at_checked(length) else { return Ok(None) };
            let unexpected =
                || Error::Refused("it returned a column that was not asked for".into());
            (*values, rest) =
                (whole.strip_prefix(heading.as_slice()).ok_or_else(unexpected)?, after);
        }
        Ok(Some((columns, bytes.len() - rest.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ReadLimits, Store};

    const COLUMNS: [Fixed; 2] = [("whole", "UInt64", 8), ("low", "UInt8", 1)];

    async fn read(whole: &str, columns: [Fixed; 2]) -> Result<Vec<(u64, u8)>, Error> {
        let store = Store::connect(&embedded_clickhouse::testing::database_url()).unwrap();
        store.migrate().await.unwrap();
        let sql = format!(
            "SELECT {whole} AS whole, toUInt8(number) AS low FROM numbers(300000)
             SETTINGS max_block_size = 7001, max_threads = 1"
        );
        let mut blocks = FixedBlocks::fetch(store.read(&sql, &ReadLimits::default()), columns)?;
        let mut rows = Vec::new();
        while let Some([wholes, lows]) = blocks.next().await? {
            let wholes = wholes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
            rows.extend(wholes.zip(lows.iter().copied()));
        }
        Ok(rows)
    }

    #[tokio::test]
    async fn blocks_are_read_whole_or_the_read_fails_with_its_cause() {
        let rows = read("number", COLUMNS).await.unwrap();
        assert!(rows.into_iter().eq((0..300_000).map(|number| (number, number as u8))));

        let late = read("number + throwIf(number = 299000, 'broken late')", COLUMNS).await;
        assert!(late.unwrap_err().to_string().contains("broken late"));
        let other = read("toInt64(number)", COLUMNS).await;
        assert!(other.unwrap_err().to_string().contains("not asked for"));
    }

    #[test]
    fn no_part_of_a_block_is_taken_for_all_of_it() {
        let columns = COLUMNS
            .map(|(name, kind, width)| [column(name, kind, 0), vec![7; 200 * width]].concat());
        let (block, layout) = (crate::native::block(200, columns).concat(), Layout::of(COLUMNS));
        assert!((0..block.len()).all(|length| layout.split(&block[..length]) == Ok(None)));
        assert_eq!(layout.split(&block), Ok(Some(([&[7; 1600][..], &[7; 200]], block.len()))));
    }
}
