//! A float as a decimal mantissa and scale, a lasting format.
//!
//! Exporters print short decimals, whose mantissas differ little from one scrape to the next and so compress far
//! better than their bits. What does not come back exactly is stored as raw bits.

use std::sync::Mutex;

use foldhash::HashMap;
use model::{STALE_MARKER, SeriesId, is_stale};

/// The powers of ten that a float holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// A fraction with more digits is no smaller than its bits.
const MAX_FRACTION_MANTISSA: f64 = 1e15;
const MAX_REMEMBERED_SCALES: usize = 3 << 20;

/// Without padding, since millions are held at a time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, packed)]
pub struct Packed {
    pub mantissa: i64,
    pub scale: u8,
}

impl Packed {
    const RAW: u8 = 255;
    const STALE: Self = Self { mantissa: 0, scale: 254 };
    /// Stands for a row of `histograms`, so that a read of floats never has to look there.
    pub const HISTOGRAM: Self = Self { mantissa: 0, scale: 253 };

    pub fn raw(value: f64) -> Self {
        Self { mantissa: value.to_bits() as i64, scale: Self::RAW }
    }

    /// Uses `preferred_scale` if it is exact, or else the least scale that is.
    fn new(value: f64, preferred_scale: u8) -> Self {
        if is_stale(value) {
            return Self::STALE;
        }
        let fits = |&scale: &u8| {
            scale == 0 || (value * POWERS[scale as usize]).abs() < MAX_FRACTION_MANTISSA
        };
        let exact = |scale: u8| {
            // `round` is a library call on x86-64. A tie rounded either way fails the check below.
            let scaled = value * POWERS[scale as usize];
            let mantissa = (scaled + if scale == 0 { 0.0 } else { 0.5f64.copysign(scaled) }) as i64;
            let packed = Self { mantissa, scale };
            (packed.float()?.to_bits() == value.to_bits()).then_some(packed)
        };
        Some(preferred_scale)
            .filter(fits)
            .and_then(exact)
            .or_else(|| (0..POWERS.len() as u8).take_while(fits).find_map(exact))
            .unwrap_or(Self::raw(value))
    }

    /// `None` for a histogram.
    #[inline]
    pub fn float(self) -> Option<f64> {
        match POWERS.get(usize::from(self.scale)) {
            Some(power) => Some(self.mantissa as f64 / power),
            None if self.scale == Self::RAW => Some(f64::from_bits(self.mantissa as u64)),
            None => (self == Self::STALE).then_some(STALE_MARKER),
        }
    }
}

/// The scale that each series with fractions last needed. Keeping to it makes 12.3 follow 12.29 as 1230, not 123.
/// Forgetting costs only bytes, so two writers need not agree.
#[derive(Default)]
pub struct Scales(Mutex<HashMap<u32, u8>>);

impl Scales {
    /// Turns raw values into decimals where that is exact.
    pub fn pack<'a>(&self, values: impl Iterator<Item = (SeriesId, &'a mut Packed)>) {
        let mut scales = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if scales.len() > MAX_REMEMBERED_SCALES {
            scales.clear();
        }
        for (series, packed) in values {
            let Some(value) = packed.float() else { continue };
            let key = series.0 as u32;
            let usual = scales.get(&key).copied().unwrap_or(0);
            *packed = Packed::new(value, usual);
            if packed.scale != usual && usize::from(packed.scale) < POWERS.len() {
                scales.insert(key, packed.scale);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_series_keeps_the_scale_that_it_has_needed() {
        let mut values = [12.0, 12.29, 12.3, STALE_MARKER, 0.1 + 0.2, 13.0].map(Packed::raw);
        Scales::default().pack(values.iter_mut().map(|value| (SeriesId(1), value)));
        let decimal = |mantissa, scale| Packed { mantissa, scale };
        let (stale, raw) = (Packed::STALE, Packed::raw(0.1 + 0.2));
        assert_eq!(
            values,
            [decimal(12, 0), decimal(1229, 2), decimal(1230, 2), stale, raw, decimal(1300, 2)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bits_come_back(bits: u64, scale in 0..23u8) {
            let packed = Packed::new(f64::from_bits(bits), scale);
            prop_assert_eq!(packed.float().map(f64::to_bits), Some(bits));
        }

        #[test]
        fn a_printed_decimal_is_never_stored_raw(digits in -99_999_999_999_999..=99_999_999_999_999i64, places in 0..23u8) {
            let value: f64 = format!("{digits}e-{places}").parse().unwrap();
            let packed = Packed::new(value, 0);
            prop_assert!(packed.scale <= places);
            prop_assert_eq!(packed.float(), Some(value));
        }
    }
}
