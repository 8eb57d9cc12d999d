//! A series' newest samples in about three bytes each, in order of arrival.
//!
//! A sample is two zigzag varints: the change in the interval plus one, and the change in the mantissa. A zero before
//! them is followed by a new scale.

use crate::chunk::{Chunk, Point, flags};
use crate::integers::{put_signed, put_varint, take_signed, take_varint, unzigzag, zigzag};
use crate::{Damaged, Packed};

const MAX_SAMPLE_BYTES: usize = 20;

#[derive(Default)]
pub struct OpenChunk {
    bytes: Vec<u8>,
    min_ms: i64,
    max_ms: i64,
    /// The next sample is written against these four.
    time_ms: i64,
    interval_ms: i64,
    mantissa: i64,
    scale: u8,
    /// The scale that its decimals last needed.
    usual_scale: u8,
    has_histograms: bool,
    count: u16,
}

impl OpenChunk {
    /// `None` stands for a native histogram.
    #[inline]
    pub fn push(&mut self, time_ms: i64, value: Option<f64>) {
        self.has_histograms |= value.is_none();
        let value = value.map_or(Packed::HISTOGRAM, |value| Packed::new(value, self.usual_scale));
        if value.is_decimal() {
            self.usual_scale = value.scale;
        }
        if self.bytes.capacity() - self.bytes.len() < MAX_SAMPLE_BYTES {
            self.bytes.reserve_exact(self.bytes.len() / 2 + 96);
        }
        let is_first = self.count == 0;
        self.min_ms = if is_first { time_ms } else { self.min_ms.min(time_ms) };
        self.max_ms = self.max_ms.max(time_ms);
        if value.scale != self.scale {
            self.bytes.extend([0, value.scale]);
        }
        let interval_ms = time_ms - self.time_ms;
        put_varint(&mut self.bytes, zigzag(interval_ms - self.interval_ms) + 1);
        put_signed(&mut self.bytes, value.mantissa.wrapping_sub(self.mantissa));
        (self.time_ms, self.interval_ms) = (time_ms, if is_first { 0 } else { interval_ms });
        (self.mantissa, self.scale) = (value.mantissa, value.scale);
        self.count += 1;
    }

    pub fn count(&self) -> usize {
        self.count.into()
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn as_chunk(&self, retention_days: u16, is_delta: bool) -> Option<Chunk<'_>> {
        (self.count > 0).then(|| Chunk {
            first_ms: self.min_ms,
            last_ms: self.max_ms,
            count: self.count.into(),
            retention_days,
            flags: flags(is_delta, self.has_histograms) | Chunk::OPEN,
            times: &[],
            values: &self.bytes,
        })
    }

    /// Empties it.
    pub fn take(&mut self) -> Vec<Point> {
        let mut points = Vec::with_capacity(self.count());
        read(&self.bytes, |point| points.push(point)).expect("it reads what it wrote");
        *self = Self { usual_scale: self.usual_scale, ..Self::default() };
        points
    }
}

#[inline]
pub fn read(mut bytes: &[u8], mut take: impl FnMut(Point)) -> Result<(), Damaged> {
    let (mut time_ms, mut interval_ms, mut value, mut is_first) = (0, 0, Packed::default(), true);
    while !bytes.is_empty() {
        let Some(change) = take_varint(&mut bytes)?.checked_sub(1) else {
            value.scale = *bytes.split_off_first().ok_or(Damaged)?;
            continue;
        };
        interval_ms += unzigzag(change);
        time_ms += interval_ms;
        if std::mem::take(&mut is_first) {
            interval_ms = 0;
        }
        value.mantissa = value.mantissa.wrapping_add(take_signed(&mut bytes)?);
        take((time_ms, value));
    }
    Ok(())
}
