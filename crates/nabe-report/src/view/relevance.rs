//! How relevant one or two columns are to the target.
//!
//! Rows are put in bins, and each is predicted by the other rows of its bin. That takes one pass,
//! treats numbers, categories and missing cells alike, and sees classes that no straight line
//! separates.

use nabe::Dataset;

use super::projection::dot;

/// The targets of some rows, as centred vectors: a regression value, or an indicator for each
/// class.
pub struct Relevance {
    targets: Vec<f64>,
    width: usize,
    bins: usize,
}

impl Relevance {
    pub fn new(data: &Dataset, rows: &[usize]) -> Self {
        let width = data.classes().len().max(1);
        let mut targets = vec![0.0; rows.len() * width];
        for (target, &row) in targets.chunks_exact_mut(width).zip(rows) {
            match data.targets()[row] {
                amount if data.classes().is_empty() => target[0] = amount,
                class => target[class as usize] = 1.0,
            }
        }
        for part in 0..width {
            let mean = targets.iter().skip(part).step_by(width).sum::<f64>() / rows.len() as f64;
            targets.iter_mut().skip(part).step_by(width).for_each(|target| *target -= mean);
        }
        Self { targets, width, bins: ((rows.len() as f64).cbrt() as usize).clamp(2, 20) }
    }

    /// Bins of about equal counts, with one more for missing cells. Few values get a bin each.
    pub fn bin(&self, values: &[f64]) -> Vec<usize> {
        let sorted = super::sorted(values);
        let mut cuts = sorted.clone();
        cuts.dedup();
        if cuts.len() > self.bins {
            cuts = (0..self.bins).map(|at| sorted[at * sorted.len() / self.bins]).collect();
        }
        values.iter().map(|value| cuts.partition_point(|cut| cut <= value)).collect()
    }

    /// The fall in squared error when each row is predicted by the others in its cell. They are
    /// joined by one more with the mean target, so that a lone row gains nothing.
    pub fn gain(&self, across: &[usize], up: &[usize]) -> f64 {
        let (side, stride) = (self.bins + 1, self.width + 2);
        let mut cells = vec![0.0; side * side * stride];
        for ((x, y), target) in across.iter().zip(up).zip(self.targets.chunks_exact(self.width)) {
            let cell = &mut cells[(x * side + y) * stride..][..stride];
            cell[0] += 1.0;
            cell[1] += dot(target, target);
            cell[2..].iter_mut().zip(target).for_each(|(sum, part)| *sum += part);
        }
        // Row i is predicted as (sum − yᵢ) / n, and Σ |yᵢ|² − |yᵢ − prediction|² comes to this.
        let gain = |cell: &[f64]| {
            let (n, squares, sum) = (cell[0], cell[1], dot(&cell[2..], &cell[2..]));
            2.0 * (sum - squares) / n - ((n - 2.0) * sum + squares) / (n * n)
        };
        cells.chunks_exact(stride).filter(|cell| cell[0] > 0.0).map(gain).sum()
    }
}
