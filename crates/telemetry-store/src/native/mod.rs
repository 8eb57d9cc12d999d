//! Writes ClickHouse's `Native` format, which it takes without parsing.

mod read;

use foldhash::HashMap;
use prost::encoding::encode_varint;
pub use read::{Fixed, FixedBlocks};

/// Each block has its own dictionary.
const DICTIONARY_VERSION: u64 = 1;
/// The indexes are `UInt32`, and the dictionary follows and replaces any earlier one.
const DICTIONARY_FLAGS: u64 = 2 | 1 << 9 | 1 << 10;

/// The block in pieces, to be sent in order.
pub fn block<const N: usize>(rows: usize, columns: [Vec<u8>; N]) -> Vec<Vec<u8>> {
    let mut head = Vec::new();
    encode_varint(N as u64, &mut head);
    encode_varint(rows as u64, &mut head);
    [head].into_iter().chain(columns).collect()
}

/// A column's heading, with room for `bytes` of values.
pub fn column(name: &str, kind: &str, bytes: usize) -> Vec<u8> {
    let mut column = Vec::with_capacity(2 + name.len() + kind.len() + bytes);
    put_text(&mut column, name);
    put_text(&mut column, kind);
    column
}

pub fn numbers<const WIDTH: usize>(
    name: &str,
    kind: &str,
    values: impl ExactSizeIterator<Item = [u8; WIDTH]>,
) -> Vec<u8> {
    let mut column = column(name, kind, values.len() * WIDTH);
    values.for_each(|value| column.extend_from_slice(&value));
    column
}

#[inline]
pub fn put_text(out: &mut Vec<u8>, text: &str) {
    put_bytes(out, text.as_bytes());
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// The values of a `LowCardinality(String)`.
#[derive(Default)]
pub struct Dictionary<'a> {
    numbers: HashMap<&'a str, u32>,
    keys: Vec<u8>,
    indexes: Vec<u8>,
}

impl<'a> Dictionary<'a> {
    #[inline]
    pub fn push(&mut self, text: &'a str) {
        let next = self.numbers.len() as u32;
        let number = self.numbers.entry(text).or_insert_with(|| {
            put_text(&mut self.keys, text);
            next
        });
        self.indexes.extend_from_slice(&number.to_le_bytes());
    }

    pub fn count(&self) -> u64 {
        (self.indexes.len() / size_of::<u32>()) as u64
    }

    pub fn column(self, name: &str) -> Vec<u8> {
        let mut column = column(name, "LowCardinality(String)", self.indexes.len());
        column.extend(DICTIONARY_VERSION.to_le_bytes());
        self.put(&mut column);
        column
    }

    /// Without values it takes no bytes at all.
    fn put(&self, out: &mut Vec<u8>) {
        if self.count() > 0 {
            out.extend(DICTIONARY_FLAGS.to_le_bytes());
            out.extend((self.numbers.len() as u64).to_le_bytes());
            out.extend_from_slice(&self.keys);
            out.extend(self.count().to_le_bytes());
            out.extend_from_slice(&self.indexes);
        }
    }
}

/// The values of a `Map(LowCardinality(String), String)`.
#[derive(Default)]
pub struct Maps<'a> {
    ends: Vec<u8>,
    names: Dictionary<'a>,
    values: Vec<u8>,
}

impl<'a> Maps<'a> {
    #[inline]
    pub fn push<T: AsRef<str> + ?Sized + 'a>(
        &mut self,
        pairs: impl IntoIterator<Item = (&'a T, &'a T)>,
    ) {
        for (name, value) in pairs {
            self.names.push(name.as_ref());
            put_text(&mut self.values, value.as_ref());
        }
        self.ends.extend_from_slice(&self.names.count().to_le_bytes());
    }

    pub fn column(self, name: &str) -> Vec<u8> {
        let bytes = self.ends.len() + self.names.indexes.len() + self.values.len();
        let mut column = column(name, "Map(LowCardinality(String), String)", bytes + 1024);
        column.extend(DICTIONARY_VERSION.to_le_bytes());
        column.extend_from_slice(&self.ends);
        self.names.put(&mut column);
        column.extend_from_slice(&self.values);
        column
    }
}
