//! Points as plain numbers: the number columns, an indicator for each category value, and then the
//! sparse columns.

use super::{Layout, Points};
use crate::table::Matrix;
use crate::{Result, memory};

impl Layout {
    pub fn flat_width(&self) -> usize {
        self.numbers() + self.cardinalities.iter().sum::<usize>() + self.terms.len()
    }

    /// The cells that a row stores, each with its flat column. Any other cell is 0.
    pub fn flat_cells(&self, points: &Points, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let numbers = (0..self.numbers()).map(move |at| (at, points.numbers.get(row, at)));
        let mut end = self.numbers();
        let indicator = move |(&code, &count): (&u32, &usize)| {
            end += count;
            ((code as usize) < count).then(|| (end - count + code as usize, 1.0))
        };
        let indicators = points.codes_of(row).iter().zip(&self.cardinalities).filter_map(indicator);
        let first = self.flat_width() - self.terms.len();
        let terms = points.entries(row).map(move |(at, value)| (first + at as usize, value));
        numbers.chain(indicators).chain(terms)
    }

    /// All the flat cells, with `means` in place of missing numbers.
    pub fn flattened(&self, points: &Points, means: &[f64]) -> Result<Matrix> {
        let width = self.flat_width();
        memory::require_per_row("a dense copy of", points.rows(), 24 * width)?;
        Ok(Matrix::filled(points.rows(), width, |first, block| {
            for (row, cells) in (first..).zip(block.chunks_exact_mut(width)) {
                for (at, value) in self.flat_cells(points, row) {
                    cells[at] = if value.is_nan() { *means.get(at).unwrap_or(&0.0) } else { value };
                }
            }
        }))
    }
}
