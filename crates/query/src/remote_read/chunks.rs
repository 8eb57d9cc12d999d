//! Prometheus's own chunks, in which a streamed answer carries samples.

use model::wire::Histogram;
use model::wire::histogram::ResetHint;
use model::{Sample, Series};
use prost::encoding::encode_varint;

use super::messages::Chunk;
use super::spans;

const XOR: i32 = 1;
const FLOAT_HISTOGRAM: i32 = 3;
const CUSTOM_SCHEMA: i32 = -53;
/// As in Prometheus.
const SAMPLES_PER_CHUNK: usize = 120;
/// The widths that a signed number may take, after as many ones as come before it here and then a zero. The last
/// needs no zero.
const TIME_WIDTHS: [u32; 5] = [0, 14, 17, 20, 64];
const VARBIT_WIDTHS: [u32; 9] = [0, 3, 6, 9, 12, 18, 25, 56, 64];

/// In order of time, and without overlaps.
pub fn of(series: &Series) -> Vec<Chunk> {
    let (mut chunks, mut samples) = (Vec::new(), &series.samples[..]);
    for (time_ms, histogram) in &series.histograms {
        let before;
        (before, samples) = samples.split_at(samples.partition_point(|it| it.time_ms < *time_ms));
        chunks.extend(before.chunks(SAMPLES_PER_CHUNK).map(of_floats));
        chunks.push(of_histogram(*time_ms, histogram));
    }
    chunks.extend(samples.chunks(SAMPLES_PER_CHUNK).map(of_floats));
    chunks
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    /// In the last byte.
    free: u32,
}

impl Bits {
    /// The low bits of `value`, the highest first.
    fn put(&mut self, value: u64, mut width: u32) {
        while width > 0 {
            if self.free == 0 {
                self.bytes.push(0);
                self.free = 8;
            }
            let taken = width.min(self.free);
            (width, self.free) = (width - taken, self.free - taken);
            let last = self.bytes.len() - 1;
            self.bytes[last] |= (((value >> width) & ((1 << taken) - 1)) << self.free) as u8;
        }
    }

    fn put_float(&mut self, value: f64) {
        self.put(value.to_bits(), 64);
    }

    /// A number that is not negative reads back the same where it is read as unsigned.
    fn put_signed(&mut self, value: i64, widths: &[u32]) {
        let fits = |width: u32| match width {
            0 => value == 0,
            _ => (1 - (1 << (width - 1))..=1 << (width - 1)).contains(&i128::from(value)),
        };
        let last = widths.len() - 1;
        let place = widths[..last].iter().position(|width| fits(*width)).unwrap_or(last);
        self.put(u64::MAX, place as u32);
        self.put(0, u32::from(place < last));
        self.put(value as u64, widths[place]);
    }

    /// `window` has the leading and trailing zeros that were last written.
    fn put_xor(&mut self, xor: u64, window: &mut Option<(u32, u32)>) {
        self.put(u64::from(xor != 0), 1);
        if xor == 0 {
            return;
        }
        let own = (xor.leading_zeros().min(31), xor.trailing_zeros());
        let reused = window.filter(|(leading, trailing)| own.0 >= *leading && own.1 >= *trailing);
        let (leading, trailing) = *window.insert(reused.unwrap_or(own));
        let width = 64 - leading - trailing;
        self.put(u64::from(reused.is_none()), 1);
        if reused.is_none() {
            self.put(leading.into(), 5);
            // A width of 64 is written as 0.
            self.put(width.into(), 6);
        }
        self.put(xor >> trailing, width);
    }
}

fn of_floats(samples: &[Sample]) -> Chunk {
    let (mut bits, first, last) = (Bits::default(), samples[0], samples[samples.len() - 1]);
    bits.put(samples.len() as u64, 16);
    // A zigzag varint, of a time that is not negative.
    encode_varint(2 * first.time_ms as u64, &mut bits.bytes);
    bits.put_float(first.value);
    let (mut last_step_ms, mut window) = (None, None);
    for [before, sample] in samples.array_windows() {
        let step_ms = sample.time_ms - before.time_ms;
        match last_step_ms.replace(step_ms) {
            None => encode_varint(step_ms as u64, &mut bits.bytes),
            Some(last_ms) => bits.put_signed(step_ms - last_ms, &TIME_WIDTHS),
        }
        bits.put_xor(sample.value.to_bits() ^ before.value.to_bits(), &mut window);
    }
    Chunk { first_ms: first.time_ms, last_ms: last.time_ms, encoding: XOR, data: bits.bytes }
}

/// Each has a chunk to itself. Within one, a reader takes it that the buckets stay and no counter resets.
fn of_histogram(time_ms: i64, histogram: &Histogram) -> Chunk {
    let mut bits = Bits::default();
    bits.put(1, 16);
    let header = match histogram.reset_hint() {
        ResetHint::Unknown => 0,
        ResetHint::No => 0x40,
        ResetHint::Yes => 0x80,
        ResetHint::Gauge => 0xc0,
    };
    bits.put(header, 8);
    // It says that the threshold follows in full.
    bits.put(0xff, 8);
    bits.put_float(histogram.zero_threshold);
    bits.put_signed(histogram.schema.into(), &VARBIT_WIDTHS);
    for spans in [&histogram.positive_indexes, &histogram.negative_indexes].map(|it| spans(it)) {
        bits.put_signed(spans.len() as i64, &VARBIT_WIDTHS);
        for span in spans {
            bits.put_signed(span.length.into(), &VARBIT_WIDTHS);
            bits.put_signed(span.offset.into(), &VARBIT_WIDTHS);
        }
    }
    if histogram.schema == CUSTOM_SCHEMA {
        bits.put_signed(histogram.custom_bounds.len() as i64, &VARBIT_WIDTHS);
        for bound in &histogram.custom_bounds {
            bits.put(0, 1);
            bits.put_float(*bound);
        }
    }
    bits.put_signed(time_ms, &VARBIT_WIDTHS);
    let totals = [histogram.count, histogram.zero_count, histogram.sum];
    let counts = totals.iter().chain(&histogram.positive_counts).chain(&histogram.negative_counts);
    counts.for_each(|count| bits.put_float(*count));
    Chunk { first_ms: time_ms, last_ms: time_ms, encoding: FLOAT_HISTOGRAM, data: bits.bytes }
}
