//! One series' samples in about three bytes each, in order of arrival.
//!
//! A sample is two zigzag varints: the change in the interval plus one, and the change in the mantissa. A zero before
//! them is followed by a new scale.

use crate::metrics::Packed;

/// A read decodes whole chunks, and memory is freed by the chunk.
const CHUNK_BYTES: usize = 256;
const MAX_SAMPLE_BYTES: usize = 22;

/// What the next sample is written against.
#[derive(Default)]
struct Previous {
    time_ms: i64,
    interval_ms: i64,
    value: Packed,
}

#[derive(Default)]
struct Chunk {
    min_ms: i64,
    max_ms: i64,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Chunks {
    full: Vec<Chunk>,
    open: Chunk,
    previous: Previous,
}

impl Chunks {
    pub fn push(&mut self, time_ms: i64, value: Packed) {
        if self.open.bytes.len() + MAX_SAMPLE_BYTES > CHUNK_BYTES {
            let next = Chunk { bytes: Vec::with_capacity(CHUNK_BYTES), ..Chunk::default() };
            self.full.push(std::mem::replace(&mut self.open, next));
        }
        let Self { open, previous, .. } = self;
        let first = open.bytes.is_empty();
        if first {
            (open.min_ms, open.max_ms, *previous) = (time_ms, time_ms, Previous::default());
        }
        (open.min_ms, open.max_ms) = (open.min_ms.min(time_ms), open.max_ms.max(time_ms));

        if value.scale != previous.value.scale {
            open.bytes.extend([0, value.scale]);
        }
        let interval_ms = time_ms - previous.time_ms;
        put(&mut open.bytes, zigzag(interval_ms - previous.interval_ms) + 1);
        put(&mut open.bytes, zigzag(value.mantissa.wrapping_sub(previous.value.mantissa)));
        *previous = Previous { time_ms, interval_ms: if first { 0 } else { interval_ms }, value };
    }

    /// Hands over the samples in the range, and others that share a chunk with them.
    #[inline]
    pub fn read<E>(
        &self,
        start_ms: i64,
        end_ms: i64,
        mut take: impl FnMut(i64, Packed) -> Result<(), E>,
    ) -> Result<(), E> {
        for chunk in self.touching(start_ms, end_ms) {
            let (mut bytes, mut at, mut first) = (chunk.bytes.iter(), Previous::default(), true);
            while let Some(change) = get(&mut bytes) {
                if change == 0 {
                    at.value.scale = bytes.next().copied().unwrap_or_default();
                    continue;
                }
                at.interval_ms += unzigzag(change - 1);
                at.time_ms += at.interval_ms;
                if std::mem::take(&mut first) {
                    at.interval_ms = 0;
                }
                let growth = unzigzag(get(&mut bytes).unwrap_or_default());
                at.value.mantissa = at.value.mantissa.wrapping_add(growth);
                take(at.time_ms, at.value)?;
            }
        }
        Ok(())
    }

    pub fn touches(&self, start_ms: i64, end_ms: i64) -> bool {
        self.touching(start_ms, end_ms).next().is_some()
    }

    fn touching(&self, start_ms: i64, end_ms: i64) -> impl Iterator<Item = &Chunk> {
        let all = self.full.iter().chain([&self.open]);
        all.filter(move |c| !c.bytes.is_empty() && c.min_ms <= end_ms && start_ms <= c.max_ms)
    }

    /// Drops the chunks that hold nothing after `horizon_ms`.
    pub fn forget_until(&mut self, horizon_ms: i64) {
        self.full.retain(|chunk| chunk.max_ms > horizon_ms);
        self.full.shrink_to_fit();
        if self.open.max_ms <= horizon_ms {
            self.open = Chunk::default();
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let full = self.full.capacity() * size_of::<Chunk>() + self.full.len() * CHUNK_BYTES;
        full + self.open.bytes.capacity()
    }
}

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
fn get(bytes: &mut std::slice::Iter<'_, u8>) -> Option<u64> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.next()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn samples_in_any_order_come_back_unless_they_are_behind_the_horizon(
            samples in prop::collection::vec((0..1i64 << 42, any::<i64>(), 0..3u8), 0..200),
            horizon_ms in 0..1i64 << 42,
        ) {
            let mut chunks = Chunks::default();
            for (index, &(time_ms, mantissa, scale)) in samples.iter().enumerate() {
                chunks.push(time_ms, Packed { mantissa, scale });
                if index % 30 == 0 {
                    chunks.forget_until(horizon_ms);
                }
            }
            let mut read = Vec::new();
            let _ = chunks.read(horizon_ms + 1, i64::MAX, |time_ms, value| {
                read.push((time_ms, value.mantissa, value.scale));
                Ok::<_, ()>(())
            });
            let kept = |sample: &&(i64, i64, u8)| sample.0 > horizon_ms;
            prop_assert!(read.iter().filter(kept).eq(samples.iter().filter(kept)));
        }
    }
}
