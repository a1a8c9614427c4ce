//! Each column's range, mean and deviation, at any magnitude.

use nabe_kernels::Isa;

use crate::parallel::sum_halves;
use crate::table::Matrix;

/// Each column's statistics, over the cells that are present. A column with none has mean 0 and
/// `low` above `high`.
#[derive(Clone, Debug)]
pub struct ColumnStats {
    pub weight: Vec<f64>,
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    pub has_missing: bool,
}

impl ColumnStats {
    pub fn of(numbers: &Matrix, weights: Option<&[f64]>) -> Self {
        // A chunk stays in the second-level cache between its two passes.
        let chunk_rows = ((1 << 15) / numbers.width().max(1)).max(64);
        let leaf = |rows: std::ops::Range<usize>| {
            let weights = weights.map(|weights| &weights[rows.clone()]);
            let mut scratch = Vec::new();
            let cells = numbers.block(rows, &mut scratch);
            let found = Isa::current().vectorise(
                #[inline(always)]
                || Self::of_block(cells, numbers.width(), weights),
            );
            found.without_overflow(cells, weights)
        };
        sum_halves(0..numbers.rows(), chunk_rows, &leaf, &|first, second| first.merge(&second))
    }

    #[inline(always)]
    fn of_block(cells: &[f64], width: usize, weights: Option<&[f64]>) -> Self {
        let [mut weight, mut mean, mut deviation] = [0.0; 3].map(|zero| vec![zero; width]);
        let [mut low, mut high] = [f64::MAX, f64::MIN].map(|start| vec![start; width]);
        let mut total = 0.0;
        for (at, row) in cells.chunks_exact(width.max(1)).enumerate() {
            let count = weights.map_or(1.0, |weights| weights[at]);
            total += count;
            add_row(row, count, [&mut weight, &mut mean, &mut low, &mut high]);
        }
        // Dividing by the range keeps squares from overflowing or vanishing.
        let mut unit = vec![0.0; width];
        for c in (0..width).filter(|&c| weight[c] > 0.0) {
            mean[c] = (mean[c] / weight[c]).max(low[c]).min(high[c]);
            unit[c] = (high[c] - low[c]).max(f64::MIN_POSITIVE).recip();
        }
        for (at, row) in cells.chunks_exact(width.max(1)).enumerate() {
            let count = weights.map_or(1.0, |weights| weights[at]);
            for (((sum, x), mean), unit) in deviation.iter_mut().zip(row).zip(&mean).zip(&unit) {
                let z = (x - mean) * unit;
                *sum += if x.is_nan() { 0.0 } else { count * z * z };
            }
        }
        for c in (0..width).filter(|&c| weight[c] > 0.0) {
            deviation[c] = (deviation[c] / weight[c]).sqrt() * (high[c] - low[c]);
        }
        let has_missing = weight.iter().any(|&weight| weight != total);
        Self { weight, mean, deviation, low, high, has_missing }
    }

    /// Recomputes, at a smaller scale, the columns whose sums or ranges may have overflowed.
    fn without_overflow(mut self, cells: &[f64], weights: Option<&[f64]>) -> Self {
        /// A power of two, so that dividing by it is exact.
        const UNIT: f64 = (1_u128 << 127) as f64;
        let width = self.mean.len();
        for c in (0..width).filter(|&c| self.high[c].max(-self.low[c]) > f64::MAX / UNIT) {
            let column = Vec::from_iter(cells[c..].iter().step_by(width).map(|cell| cell / UNIT));
            let smaller = Self::of_block(&column, 1, weights);
            self.mean[c] = (smaller.mean[0] * UNIT).max(self.low[c]).min(self.high[c]);
            self.deviation[c] = smaller.deviation[0] * UNIT;
        }
        self
    }

    /// The statistics of both sets of rows together.
    pub fn merge(mut self, other: &Self) -> Self {
        for c in (0..self.weight.len()).filter(|&c| other.weight[c] > 0.0) {
            self.weight[c] += other.weight[c];
            let fraction = other.weight[c] / self.weight[c];
            // The means may lie further apart than the largest number.
            let unit = if (other.mean[c] - self.mean[c]).is_finite() { 1.0 } else { 2.0 };
            let step = other.mean[c] / unit - self.mean[c] / unit;
            let (a, b) = ((1.0 - fraction).sqrt(), fraction.sqrt());
            self.deviation[c] =
                (a * self.deviation[c]).hypot(b * other.deviation[c]).hypot(a * b * step * unit);
            self.mean[c] = (self.mean[c] / unit + fraction * step) * unit;
            self.low[c] = self.low[c].min(other.low[c]);
            self.high[c] = self.high[c].max(other.high[c]);
        }
        self.has_missing |= other.has_missing;
        self
    }
}

#[inline(always)]
fn add_row(row: &[f64], count: f64, [weight, sum, low, high]: [&mut [f64]; 4]) {
    for ((((&x, weight), sum), low), high) in row.iter().zip(weight).zip(sum).zip(low).zip(high) {
        *weight += if x.is_nan() { 0.0 } else { count };
        *sum += if x.is_nan() { 0.0 } else { count * x };
        *low = if x < *low { x } else { *low };
        *high = if x > *high { x } else { *high };
    }
}
