//! A HyperLogLog sketch: it counts distinct hashes in 16 KiB, and two merge into the count of their union.

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

#[derive(Clone)]
pub struct HyperLogLog {
    /// Each holds the longest run of leading zeros that it has met, plus one.
    registers: Vec<u8>,
    empty: usize,
    /// Of 2^-value, over the registers that are not empty.
    sum: f64,
    estimate: u64,
}

impl Default for HyperLogLog {
    fn default() -> Self {
        Self { registers: vec![0; REGISTERS], empty: REGISTERS, sum: 0.0, estimate: 0 }
    }
}

impl HyperLogLog {
    /// Whether the sketch changed.
    pub fn insert(&mut self, hash: u64) -> bool {
        let value = (hash | (REGISTERS as u64 - 1)).leading_zeros() as u8 + 1;
        let changed = self.raise(hash as usize % REGISTERS, value);
        if changed {
            self.update_estimate();
        }
        changed
    }

    /// Takes another's [`HyperLogLog::bytes`].
    pub fn merge(&mut self, other: &[u8]) {
        for (index, value) in other.iter().take(REGISTERS).enumerate() {
            self.raise(index, *value);
        }
        self.update_estimate();
    }

    pub fn bytes(&self) -> &[u8] {
        &self.registers
    }

    /// Its standard error is 0.8%.
    pub fn estimate(&self) -> u64 {
        self.estimate
    }

    fn raise(&mut self, index: usize, value: u8) -> bool {
        let old = self.registers[index];
        if value <= old {
            return false;
        }
        self.registers[index] = value;
        self.sum += 0.5f64.powi(value.into());
        match old {
            0 => self.empty -= 1,
            _ => self.sum -= 0.5f64.powi(old.into()),
        }
        true
    }

    /// Ertl's estimator (arXiv:1702.01284), which needs no table of corrections for small counts.
    fn update_estimate(&mut self) {
        if self.empty == REGISTERS {
            return;
        }
        let registers = REGISTERS as f64;
        let mut power = self.empty as f64 / registers;
        let (mut sigma, mut weight) = (power, 1.0);
        while power * weight > f64::EPSILON {
            power *= power;
            sigma += power * weight;
            weight *= 2.0;
        }
        let harmonic_mean = registers / (registers * sigma + self.sum);
        self.estimate = (registers * harmonic_mean / (2.0 * std::f64::consts::LN_2)).round() as u64;
    }
}
