//! A float as a decimal mantissa and scale, a lasting format.
//!
//! Exporters print short decimals, whose mantissas differ little from one scrape to the next and so compress far
//! better than their bits. What does not come back exactly is stored as raw bits.

use model::{STALE_MARKER, is_stale};

use crate::{Damaged, integers};

/// The powers of ten that a float holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// A fraction with more digits is no smaller than its bits.
const MAX_FRACTION_MANTISSA: f64 = 1e15;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Packed {
    pub mantissa: i64,
    pub scale: u8,
}

impl Packed {
    const RAW: u8 = 255;
    const STALE: Self = Self { mantissa: 0, scale: 254 };
    /// Stands for a row of `histograms`, so that a read of floats never has to look there.
    pub const HISTOGRAM: Self = Self { mantissa: 0, scale: 253 };

    fn raw(value: f64) -> Self {
        Self { mantissa: value.to_bits() as i64, scale: Self::RAW }
    }

    /// Uses `preferred_scale` if it is exact, or else the least scale that is.
    #[inline]
    pub fn new(value: f64, preferred_scale: u8) -> Self {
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

    pub fn is_decimal(self) -> bool {
        usize::from(self.scale) < POWERS.len()
    }

    /// The decimal of this scale that is nearest to a sum, if they differ only by the rounding of its terms.
    pub(crate) fn rounded_sum(sum: f64, scale: u8) -> f64 {
        let power = POWERS[usize::from(scale)];
        let rounded = (sum * power).round() / power;
        if (rounded - sum).abs() <= 2.0 * f64::EPSILON * sum.abs() { rounded } else { sum }
    }

    /// `None` for a histogram.
    #[inline]
    pub fn float(self) -> Option<f64> {
        match POWERS.get(usize::from(self.scale)) {
            Some(power) => Some(self.mantissa as f64 / power),
            None if self.scale == Self::RAW => Some(f64::from_bits(self.mantissa as u64)),
            None => (self.scale == Self::STALE.scale).then_some(STALE_MARKER),
        }
    }
}

/// The greatest scale among the decimals.
pub(crate) fn common_scale(values: impl Iterator<Item = Packed>) -> u8 {
    values.filter(|value| value.is_decimal()).map(|value| value.scale).max().unwrap_or(0)
}

/// Writes the scales, then the mantissas. One scale for all makes 12.3 follow 12.29 as 1230, not 123.
pub(crate) fn encode(values: impl Iterator<Item = Packed> + Clone, out: &mut Vec<u8>) {
    let (scale, mut previous) = (common_scale(values.clone()), 0);
    let rescaled = values.map(|value| {
        let value = match value.is_decimal() && value.scale != scale {
            true => value.float().map_or(value, |float| Packed::new(float, scale)),
            false => value,
        };
        // A marker's mantissa is never read, so it takes the one that costs least.
        if value.is_decimal() || value.scale == Packed::RAW {
            previous = value.mantissa;
        }
        (i64::from(value.scale), previous)
    });
    let (scales, mantissas): (Vec<_>, Vec<_>) = rescaled.unzip();
    integers::encode(&scales, out);
    integers::encode(&mantissas, out);
}

/// Reads what [`encode`] wrote, and keeps its buffers for the next.
#[derive(Default)]
pub(crate) struct ValueDecoder {
    scales: Vec<i64>,
    mantissas: Vec<i64>,
}

impl ValueDecoder {
    /// A histogram's marker is `None`.
    #[inline]
    pub fn decode(
        &mut self,
        bytes: &mut &[u8],
        count: usize,
    ) -> Result<impl Iterator<Item = Option<f64>> + use<'_>, Damaged> {
        integers::decode(bytes, count, &mut self.scales)?;
        integers::decode(bytes, count, &mut self.mantissas)?;
        let values = self.scales.iter().zip(&self.mantissas);
        Ok(values.map(|(&scale, &mantissa)| Packed { mantissa, scale: scale as u8 }.float()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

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
