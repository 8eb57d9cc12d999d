//! Sums and moments that keep their precision.

/// Neumaier's compensated sum. Past the largest float it carries on in a smaller scale, so that the mean stays finite.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sum {
    sum: f64,
    lost: f64,
    count: usize,
    /// Zero, or the infinity that the plain sum reached.
    overflow: f64,
}

/// A power of two, so scaling is exact.
const SMALLER_SCALE: f64 = 1.0 / (1u128 << 64) as f64;

impl Sum {
    #[inline]
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        // Knuth's two-sum loses the same as `add`, and has no branch. Only an overflow needs more.
        let mut quick = Self::default();
        for value in values.clone() {
            let next = quick.sum + value;
            let taken = next - quick.sum;
            quick.lost += (quick.sum - (next - taken)) + (value - taken);
            (quick.sum, quick.count) = (next, quick.count + 1);
        }
        if quick.lost.is_finite() {
            return quick;
        }
        let mut sum = Self::default();
        values.for_each(|value| sum.add(value));
        sum
    }

    #[inline]
    pub fn add(&mut self, mut value: f64) {
        self.count += 1;
        if self.overflow != 0.0 {
            value *= SMALLER_SCALE;
        }
        let mut next = self.sum + value;
        if !next.is_finite() {
            if !self.sum.is_finite() || !value.is_finite() {
                (self.sum, self.lost) = (next, 0.0);
                return;
            }
            self.overflow = next;
            self.sum *= SMALLER_SCALE;
            self.lost *= SMALLER_SCALE;
            value *= SMALLER_SCALE;
            next = self.sum + value;
        }
        let (large, small) =
            if self.sum.abs() >= value.abs() { (self.sum, value) } else { (value, self.sum) };
        self.lost += (large - next) + small;
        self.sum = next;
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn total(&self) -> f64 {
        self.sum + self.lost + self.overflow
    }

    pub fn mean(&self) -> f64 {
        self.divided_by(self.count as f64)
    }

    pub fn divided_by(&self, divisor: f64) -> f64 {
        let quotient = self.sum / divisor + self.lost / divisor;
        if self.overflow == 0.0 { quotient } else { quotient / SMALLER_SCALE }
    }
}

/// Welford's running variance of a population.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Variance {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Variance {
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let distance = value - self.mean;
        self.mean += distance / self.count;
        self.squares += distance * (value - self.mean);
    }

    pub fn value(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.squares / self.count)
    }
}

/// The answer to a quantile outside 0..=1.
pub(crate) fn quantile_out_of_range(quantile: f64) -> Option<f64> {
    (!(0.0..=1.0).contains(&quantile)).then_some(quantile * f64::INFINITY)
}

/// Interpolates between the two nearest ranks. NaN counts as the smallest value.
pub(crate) fn quantile(quantile: f64, values: &mut [f64]) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    if let Some(answer) = quantile_out_of_range(quantile) {
        return Some(answer);
    }
    let order = |a: &f64, b: &f64| a.partial_cmp(b).unwrap_or_else(|| b.is_nan().cmp(&a.is_nan()));
    let rank = quantile * last as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, order);
    let high = above.iter().copied().min_by(order).unwrap_or(low);
    Some(low * (1.0 - rank.fract()) + high * rank.fract())
}
