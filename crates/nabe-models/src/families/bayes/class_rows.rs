//! A class with far fewer rows than columns keeps its rows in place of its sums of products. They
//! determine the same covariance, in less memory.

use nabe_core::monitor::Monitor;
use nabe_core::stats::Moments;
use nabe_core::table::Matrix;
use nabe_core::{Error, Result};

/// Up to this many columns, the sums of products are small for any number of rows.
const MAX_NARROW_COLUMNS: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct ClassRows {
    pub weights: Vec<f64>,
    /// The cells in row-major order, with NaN for missing ones.
    pub cells: Vec<f64>,
}

/// Whether this many rows take less memory than their sums of products.
pub(super) fn is_wide(rows: usize, columns: usize) -> bool {
    columns > MAX_NARROW_COLUMNS && 2 * rows <= columns
}

impl ClassRows {
    pub fn of(numbers: &Matrix, rows: &[usize], weight: impl Fn(usize) -> f64) -> Self {
        let cells = numbers.select(rows).block(0..rows.len(), &mut Vec::new()).to_vec();
        Self { weights: rows.iter().map(|&row| weight(row)).collect(), cells }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn has_shape(&self, width: usize) -> bool {
        width > 0 && self.len().checked_mul(width) == Some(self.cells.len())
    }

    pub fn iter(&self, width: usize) -> impl Iterator<Item = (&[f64], f64)> + Clone {
        self.cells.chunks_exact(width).zip(self.weights.iter().copied())
    }

    /// The rows' moments, including the sums of products.
    pub fn moments(&self, width: usize, progress: &dyn Monitor) -> Result<Moments> {
        let numbers = Matrix::owning(self.cells.clone(), self.len(), width);
        let rows = Vec::from_iter(0..self.len());
        Moments::cancellable(&numbers, &rows, &|row| self.weights[row], true, progress)
    }

    /// Each row's √weight · (cell − mean) in one column, and 0 where the cell is missing. The
    /// inner product of two such columns is their sum of products.
    pub fn deviations(&self, moments: &Moments, column: usize) -> impl Iterator<Item = f64> {
        let mean = moments.mean[column];
        self.iter(moments.mean.len()).map(move |(cells, weight)| match cells[column] {
            cell if cell.is_nan() => 0.0,
            cell => weight.sqrt() * (cell - mean),
        })
    }

    pub fn append(&mut self, other: &Self) {
        self.weights.extend(&other.weights);
        self.cells.extend(&other.cells);
    }

    /// Subtracts the weight of each of `other`'s rows from identical rows here.
    pub fn remove(&mut self, other: &Self, width: usize) -> Result<()> {
        let is_same = |(a, b): (&f64, &f64)| a == b || a.is_nan() && b.is_nan();
        let mut remaining = self.weights.clone();
        for (unwanted, weight) in other.iter(width) {
            let mut to_remove = weight;
            for (cells, remaining) in self.cells.chunks_exact(width).zip(&mut remaining) {
                if cells.iter().zip(unwanted).all(is_same) {
                    let taken = to_remove.min(*remaining);
                    (to_remove, *remaining) = (to_remove - taken, *remaining - taken);
                }
            }
            if to_remove > 1e-12 * weight {
                return Err(Error::NotLearned { row: None });
            }
        }
        let mut kept = Self::default();
        for ((cells, before), remaining) in self.iter(width).zip(remaining) {
            if remaining > 1e-12 * before {
                kept.cells.extend(cells);
                kept.weights.push(remaining);
            }
        }
        *self = kept;
        Ok(())
    }
}
