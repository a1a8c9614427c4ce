//! Weighted statistics of columns with missing cells.

mod clusters;
mod column_stats;
mod eigen;
mod moments;
mod ranks;
mod rounding;
mod sums;

pub use clusters::{agreement_within, correlation_within, effective_size, sum_of_squared_totals};
pub use column_stats::ColumnStats;
pub use eigen::{Eigen, inverse};
pub use moments::{Moments, Overlap};
pub use ranks::Ranks;
pub(crate) use rounding::significant;
pub use rounding::{rounded, rounded_to};
pub use sums::{dot, magnitude, moments};

/// The position of the first largest value.
#[inline]
pub fn argmax(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}

/// Divides by the sum, unless that is 0.
#[inline]
pub fn normalise(values: &mut [f64]) {
    let sum: f64 = values.iter().sum();
    if sum > 0.0 {
        values.iter_mut().for_each(|value| *value /= sum);
    }
}

/// Multiplies each row of probabilities by `ratios`, and divides it by its sum.
pub fn reweigh(rows: &mut [f64], ratios: &[f64]) {
    for row in rows.chunks_exact_mut(ratios.len()) {
        row.iter_mut().zip(ratios).for_each(|(p, ratio)| *p *= ratio);
        normalise(row);
    }
}

pub fn proportions(weights: &[f64]) -> Vec<f64> {
    let mut values = weights.to_vec();
    normalise(&mut values);
    values
}

/// The logarithm of the sum of the exponentials.
#[inline]
pub fn log_sum(logs: &[f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
}

/// The mean and the sample variance (divided by n − 1).
pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0))
}

/// The index at which the fraction `uniform` of the total weight is passed.
pub fn pick(weights: &[f64], uniform: f64) -> usize {
    let mut remaining = uniform * weights.iter().sum::<f64>();
    let drawn = weights.iter().position(|weight| {
        remaining -= weight;
        remaining < 0.0
    });
    drawn.unwrap_or_else(|| argmax(weights))
}

/// The weighted median of (value, weight) pairs. Between two middle values it is their mean.
pub fn median(cells: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut cells = Vec::from_iter(cells);
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let half = cells.iter().map(|cell| cell.1).sum::<f64>() / 2.0;
    let reaching = |weight: f64| {
        let mut below = 0.0;
        let found = cells.iter().find(|cell| {
            below += cell.1;
            below >= weight
        });
        found.map_or(0.0, |cell| cell.0)
    };
    reaching(half * (1.0 - 1e-9)).midpoint(reaching(half * (1.0 + 1e-9)))
}

/// The entropy, in nats, of the distribution proportional to these weights.
pub fn entropy(weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    let present = weights.iter().filter(|&&weight| weight > 0.0);
    present.map(|weight| weight / total * (total / weight).ln()).sum()
}

/// Whether the largest class has at least five times the weight of the smallest non-empty one.
pub fn is_imbalanced(totals: &[f64]) -> bool {
    let present = totals.iter().copied().filter(|&total| total > 0.0);
    present.clone().fold(0.0, f64::max) >= 5.0 * present.fold(f64::MAX, f64::min)
}
