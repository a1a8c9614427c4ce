//! Eigenvalues of symmetric matrices, in order and with cancellation.

use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, symmetric_eigen};

use crate::monitor::Monitor;
use crate::{Error, Result};

pub struct Eigen {
    /// The eigenvalues, in descending order.
    pub values: Vec<f64>,
    /// The eigenvectors, as one row of unit length for each eigenvalue.
    pub vectors: Vec<f64>,
}

impl Eigen {
    /// Decomposes a symmetric matrix. `matrix` is row-major, with `size` rows.
    pub fn of(matrix: Vec<f64>, size: usize, progress: &dyn Monitor) -> Result<Self> {
        let (values, vectors) = symmetric_eigen(Isa::current(), matrix, size, || progress.check())?;
        let mut order = Vec::from_iter(0..size);
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        Ok(Self {
            values: order.iter().map(|&at| values[at]).collect(),
            vectors: order.iter().flat_map(|at| &vectors[at * size..][..size]).copied().collect(),
        })
    }

    /// Each eigenvalue with its eigenvector.
    pub fn pairs(&self) -> impl Iterator<Item = (f64, &[f64])> {
        self.values.iter().copied().zip(self.vectors.chunks_exact(self.values.len().max(1)))
    }
}

/// The inverse of a symmetric matrix, which must be positive definite.
pub fn inverse(matrix: &[f64], size: usize, progress: &dyn Monitor) -> Result<Vec<f64>> {
    // With a diagonal of 1, the columns' units cost no precision.
    let roots = Vec::from_iter(matrix.iter().step_by(size + 1).map(|entry| entry.sqrt()));
    let scaled = |(at, entry): (usize, &f64)| entry / roots[at / size] / roots[at % size];
    let rescaled = |matrix: &[f64]| Vec::from_iter(matrix.iter().enumerate().map(scaled));
    let refusal = || Error::Setting("the matrix should be symmetric, positive-definite".into());
    let unit = rescaled(matrix);
    let is_symmetric = |at: usize| (unit[at] - unit[at % size * size + at / size]).abs() < 1e-5;
    if !(0..unit.len()).all(is_symmetric) {
        return Err(refusal());
    }
    let (eigen, mut sums) = (Eigen::of(unit, size, progress)?, vec![0.0; matrix.len()]);
    for (value, vector) in eigen.pairs() {
        (value > 0.0).then_some(()).ok_or_else(refusal)?;
        for (row, entry) in sums.chunks_exact_mut(size).zip(vector) {
            add_scaled(Isa::current(), row, entry / value, vector);
        }
    }
    Ok(rescaled(&sums))
}
