//! A list of integers whose length the reader knows, as Golomb-Rice codes of their distance from a prediction.
//!
//! The first value is a zigzag varint. If more follow, so does a mode byte. Each is then predicted as a base plus the
//! first value, or plus the one before it; the misses are divided by their common factor.

use crate::Damaged;

/// In the mode byte, above the Rice parameter.
const FROM_PREVIOUS: u8 = 0x40;
const HAS_FACTOR: u8 = 0x80;
/// In place of a Rice parameter: every prediction is right, and no codes follow.
const EXACT: u8 = 0x3f;
/// A quotient this long is replaced by the miss's length in six bits, and then all of its bits.
const ESCAPE: u32 = 12;

pub fn encode(values: &[i64], out: &mut Vec<u8>) {
    let [first, rest @ ..] = values else { return };
    put_signed(out, *first);
    if rest.is_empty() {
        return;
    }
    let changes = || values.array_windows().map(|[before, after]| after.wrapping_sub(*before));
    let step = rest[0].wrapping_sub(*first);
    if changes().all(|change| change == step) {
        out.push(EXACT | FROM_PREVIOUS);
        return put_signed(out, step);
    }
    let from_previous = Prediction::of(changes().collect(), FROM_PREVIOUS);
    let from_first =
        Prediction::of(rest.iter().map(|value| value.wrapping_sub(*first)).collect(), 0);
    if from_first.bits < from_previous.bits { from_first } else { from_previous }.write(out);
}

struct Prediction {
    mode: u8,
    base: i64,
    factor: i64,
    /// Zigzag coded.
    misses: Vec<i64>,
    /// About how long its codes are.
    bits: u64,
}

impl Prediction {
    fn of(mut misses: Vec<i64>, mode: u8) -> Self {
        let base = rough_median(&misses);
        let mut factor = 0;
        for miss in &mut misses {
            *miss = miss.wrapping_sub(base);
            if factor != 1 && *miss != 0 {
                factor = gcd(miss.unsigned_abs(), factor);
            }
        }
        let factor = i64::try_from(factor).unwrap_or(1).max(1);
        let mut lengths = [0u32; 65];
        for miss in &mut misses {
            *miss = zigzag(if factor == 1 { *miss } else { *miss / factor }) as i64;
            lengths[64 - miss.leading_zeros() as usize] += 1;
        }
        let (bits, parameter) = best_parameter(&lengths, misses.len());
        let mode = mode | parameter as u8 | if factor == 1 { 0 } else { HAS_FACTOR };
        Self { mode, base, factor, misses, bits }
    }

    fn write(self, out: &mut Vec<u8>) {
        out.push(self.mode);
        put_signed(out, self.base);
        if self.factor != 1 {
            put_signed(out, self.factor);
        }
        let (parameter, mut writer) =
            (u32::from(self.mode & EXACT), BitWriter { out, word: 0, used: 0 });
        for miss in self.misses.into_iter().map(|miss| miss as u64) {
            let quotient = miss >> parameter;
            if quotient < ESCAPE.into() {
                writer.put(1 << quotient, quotient as u32 + 1);
                writer.put(miss & low_bits(parameter), parameter);
            } else {
                let length = 64 - miss.leading_zeros();
                writer.put(u64::from(length - 1) << ESCAPE, ESCAPE + 6);
                writer.put(miss, length);
            }
        }
        writer.finish();
    }
}

/// Of up to 15 that are spread over the list.
fn rough_median(values: &[i64]) -> i64 {
    let (mut picked, count) = ([0; 15], values.len().min(15));
    for (index, slot) in picked[..count].iter_mut().enumerate() {
        *slot = values[index * values.len() / count];
    }
    *picked[..count].select_nth_unstable(count / 2).1
}

/// `lengths` counts the misses by their length in bits. Returns the bits that they take, and the Rice parameter.
fn best_parameter(lengths: &[u32; 65], count: usize) -> (u64, u32) {
    let longest = lengths.iter().rposition(|count| *count > 0).unwrap_or(0);
    let mut seen = 0;
    let median = lengths.iter().position(|own| {
        seen += *own as usize;
        2 * seen >= count
    });
    let half_bits = |parameter: u32| -> u64 {
        let each = |length: u32| match length.saturating_sub(parameter) {
            0 => 2 * (parameter + 1),
            over @ 1..=3 => 2 * (parameter + 1) + (3 << (over - 1)) - 1,
            _ => 2 * (ESCAPE + 6 + length),
        };
        (0..).zip(&lengths[..=longest]).map(|(length, count)| u64::from(each(length) * count)).sum()
    };
    let median = median.unwrap_or(0) as u32;
    let candidates =
        (median.saturating_sub(1)..=median + 1).chain([(longest as u32).saturating_sub(2)]);
    let costs = candidates.map(|parameter| parameter.min(62)).map(|k| (half_bits(k) / 2, k));
    costs.min().unwrap_or_default()
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Replaces `values`, and moves `bytes` past them.
pub fn decode(bytes: &mut &[u8], count: usize, values: &mut Vec<i64>) -> Result<(), Damaged> {
    values.clear();
    if count == 0 {
        return Ok(());
    }
    let first = take_signed(bytes)?;
    values.push(first);
    if count == 1 {
        return Ok(());
    }
    let mode = *bytes.split_off_first().ok_or(Damaged)?;
    let base = take_signed(bytes)?;
    if mode & EXACT == EXACT {
        values.extend((1..count as i64).map(|index| first.wrapping_add(index.wrapping_mul(base))));
        return Ok(());
    }
    let factor = if mode & HAS_FACTOR == 0 { 1 } else { take_signed(bytes)? };
    let (parameter, mut reader) = (u32::from(mode & EXACT), BitReader::new(bytes));
    let (mut origin, moves) = (first, mode & FROM_PREVIOUS != 0);
    values.resize(count, 0);
    for value in &mut values[1..] {
        let miss = unzigzag(reader.code(parameter)).wrapping_mul(factor);
        *value = origin.wrapping_add(base).wrapping_add(miss);
        origin = if moves { *value } else { first };
    }
    *bytes = bytes.get(reader.position.div_ceil(8)..).ok_or(Damaged)?;
    Ok(())
}

/// Low bits first.
struct BitWriter<'a> {
    out: &'a mut Vec<u8>,
    word: u64,
    used: u32,
}

impl BitWriter<'_> {
    #[inline]
    fn put(&mut self, bits: u64, length: u32) {
        self.word |= bits << self.used;
        let free = 64 - self.used;
        if length < free {
            self.used += length;
            return;
        }
        self.out.extend_from_slice(&self.word.to_le_bytes());
        (self.word, self.used) = (bits.unbounded_shr(free), length - free);
    }

    fn finish(self) {
        self.out.extend_from_slice(&self.word.to_le_bytes()[..self.used.div_ceil(8) as usize]);
    }
}

/// Past the end it reads zeros.
struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The next bits, of which `ready` are valid.
    word: u64,
    ready: u32,
}

impl<'a> BitReader<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, word: 0, ready: 0 }
    }

    #[inline]
    fn refill(&mut self) {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        (self.word, self.ready) = (word >> (self.position % 8), 56);
    }

    #[inline]
    fn code(&mut self, parameter: u32) -> u64 {
        if self.ready < ESCAPE + parameter {
            self.refill();
        }
        let quotient = self.word.trailing_zeros();
        if quotient >= ESCAPE || parameter > 56 - ESCAPE {
            return self.long_code(quotient, parameter);
        }
        let (rest, length) = (self.word >> (quotient + 1), quotient + 1 + parameter);
        (self.word, self.ready) = (rest >> parameter, self.ready - length);
        self.position += length as usize;
        u64::from(quotient) << parameter | rest & low_bits(parameter)
    }

    #[inline(always)]
    fn long_code(&mut self, quotient: u32, parameter: u32) -> u64 {
        self.position += (quotient + 1).min(ESCAPE) as usize;
        if quotient < ESCAPE {
            return u64::from(quotient) << parameter | self.take(parameter);
        }
        let length = self.take(6) as u32 + 1;
        self.take(length)
    }

    #[inline(always)]
    fn take(&mut self, length: u32) -> u64 {
        let [low, high] = [length / 2, length - length / 2].map(|length| {
            self.refill();
            self.position += length as usize;
            self.word & low_bits(length)
        });
        self.ready = 0;
        low | high << (length / 2)
    }
}

#[inline]
fn low_bits(length: u32) -> u64 {
    (1 << length) - 1
}

#[inline]
pub fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn take_varint(bytes: &mut &[u8]) -> Result<u64, Damaged> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first().ok_or(Damaged)?;
        number |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            return Ok(number);
        }
        shift = shift.wrapping_add(7);
    }
}

#[inline]
pub fn put_signed(out: &mut Vec<u8>, number: i64) {
    put_varint(out, zigzag(number));
}

#[inline]
pub fn take_signed(bytes: &mut &[u8]) -> Result<i64, Damaged> {
    take_varint(bytes).map(unzigzag)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encoded(values: &[i64]) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode(values, &mut bytes);
        bytes
    }

    #[test]
    fn the_encoding_is_the_stored_one() {
        assert_eq!(encoded(&[5; 1000]), [10, 0x7f, 0]);
        assert_eq!(encoded(&[0, 30, 70, 100]), [0, 0xc0, 60, 20, 0b11001]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn any_list_comes_back_and_a_cut_one_is_refused(
            noise in prop::collection::vec((any::<i64>(), 0..20u32), 1..80),
            shift in 0..64u32,
            factor in prop::sample::select(vec![1, 1000, i64::MIN]),
            slope in -2..2i64,
        ) {
            let value = |(index, (bits, odds)): (i64, &(i64, u32))| {
                if *odds == 0 { *bits } else { (bits >> shift).wrapping_mul(factor).wrapping_add(index * slope) }
            };
            let values: Vec<_> = (0..).zip(&noise).map(value).collect();
            let (bytes, mut read) = ([encoded(&values), vec![7]].concat(), Vec::new());
            let mut rest = &bytes[..];
            decode(&mut rest, values.len(), &mut read).unwrap();
            prop_assert_eq!((&read, rest), (&values, &[7][..]));
            prop_assert_eq!(decode(&mut &bytes[..bytes.len() - 2], values.len(), &mut read), Err(Damaged));
        }
    }
}
