//! Missing cells under a Gaussian with a full covariance.
//!
//! Split a row into its present cells o and its missing cells m. The density of the present cells
//! is exactly `N(x_o; μ_o, Σ_oo)`. Factoring `Σ_oo` for each pattern of missing cells costs the
//! cube of the columns. So with 16 columns or more, of which at most a quarter are missing, this
//! module keeps the one factor Σ = L Lᵀ. Put any values in the missing cells, and let
//!
//! ```text
//! z = L⁻¹ (x − μ)           Q R = the columns m of L⁻¹
//! ```
//!
//! Changing a missing cell moves the whitened row z only within the span of Q, and the marginal's
//! Mahalanobis length is the least over those cells. It is what remains when that span is projected
//! away. With `RᵀR = (Σ⁻¹)_mm`:
//!
//! ```text
//! (x_o − μ_o)ᵀ Σ_oo⁻¹ (x_o − μ_o) = ‖z − Q Qᵀ z‖²
//! ln det Σ_oo                     = ln det Σ + 2 Σ_a ln R_aa
//! conditional mean of x_m         = the values put in − R⁻¹ Qᵀ z
//! conditional covariance of x_m   = R⁻¹ R⁻ᵀ
//! ```
//!
//! This is the Schur complement of the precision matrix. No large squares are subtracted, so none
//! of these suffers cancellation.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, add_scaled, dot};

pub(crate) fn has_missing(cells: &[f64]) -> bool {
    nabe_core::parallel::any(cells, f64::is_nan)
}

/// Rows that lack the same columns.
#[derive(Clone)]
pub(crate) struct Pattern {
    /// The missing columns' positions in the list of columns, in ascending order.
    pub missing: Vec<usize>,
    pub rows: Vec<usize>,
}

pub(super) fn patterns(cells: &[f64], width: usize, columns: &[usize]) -> Vec<Pattern> {
    let (mut patterns, mut complete) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (row, cells) in cells.chunks_exact(width).enumerate() {
        let missing = (0..columns.len()).filter(|&at| cells[columns[at]].is_nan());
        // Most rows are complete, and looking each up took a third of a mixture's fit.
        match missing.clone().next() {
            None => complete.push(row),
            Some(_) => patterns.entry(missing.collect()).or_default().push(row),
        }
    }
    patterns.extend((!complete.is_empty()).then(|| (Vec::new(), complete)));
    patterns.into_iter().map(|(missing, rows)| Pattern { missing, rows }).collect()
}

impl Pattern {
    /// Returns the positions of the present columns among `size` columns.
    pub fn present(&self, size: usize) -> Vec<usize> {
        let mut missing = self.missing.iter().peekable();
        (0..size).filter(|at| missing.next_if_eq(&at).is_none()).collect()
    }

    /// Whether projecting costs less than factoring. The number of rows plays no part, so that a
    /// row's answer does not depend on its batch.
    pub fn suits_projection(&self, size: usize) -> bool {
        size >= 16 && (1..=size / 4).contains(&self.missing.len())
    }
}

/// The factor L, with the columns of L⁻¹ computed as they are needed.
pub(super) struct Factor {
    pub cholesky: Cholesky,
    size: usize,
    inverse: Vec<OnceLock<Vec<f64>>>,
}

impl Factor {
    pub fn new(cholesky: Cholesky, size: usize) -> Self {
        Self { cholesky, size, inverse: vec![OnceLock::new(); size.div_ceil(LANES)] }
    }

    fn inverse_column(&self, column: usize) -> &[f64] {
        let (group, lane) = (column / LANES, column % LANES);
        let columns = self.inverse[group]
            .get_or_init(|| self.cholesky.inverse_columns(Isa::current(), group * LANES));
        &columns[lane * self.size..][..self.size]
    }
}

/// The QR factorisation of the columns of L⁻¹ that belong to missing cells.
#[derive(Clone, Default)]
pub(super) struct Projection {
    pub missing: Vec<usize>,
    /// The columns of Q, one after another.
    basis: Vec<f64>,
    /// The entries of R, indexed by column and row.
    triangle: Vec<f64>,
    /// The log determinant of the present columns' covariance, less that of Σ.
    pub log_determinant: f64,
}

impl Projection {
    /// Makes this the projection for these columns, by modified Gram–Schmidt.
    pub fn set(&mut self, isa: Isa, factor: &Factor, missing: &[usize]) {
        if self.missing == missing {
            return;
        }
        let (size, count) = (factor.size, missing.len());
        missing.clone_into(&mut self.missing);
        self.basis.resize(count * size, 0.0);
        self.triangle.resize(count * count, 0.0);
        self.log_determinant = 0.0;
        for (at, &column) in missing.iter().enumerate() {
            let (earlier, vector) = self.basis[..(at + 1) * size].split_at_mut(at * size);
            let entries = &mut self.triangle[at * count..];
            vector.copy_from_slice(factor.inverse_column(column));
            orthogonalise(isa, earlier, vector, |row, coefficient| entries[row] = coefficient);
            entries[at] = dot(isa, vector, vector).sqrt();
            let unit = entries[at].recip();
            vector.iter_mut().for_each(|entry| *entry *= unit);
            self.log_determinant += 2.0 * entries[at].ln();
        }
    }

    /// The squared Mahalanobis length of a whitened row's present cells. It overwrites the row.
    pub fn squared_length(&self, isa: Isa, whitened: &mut [f64]) -> f64 {
        orthogonalise(isa, &self.basis, whitened, |_, _| {});
        dot(isa, whitened, whitened)
    }

    /// How far each value that was put in a missing cell lies above its conditional mean.
    pub fn excess(&self, isa: Isa, whitened: &mut [f64]) -> Vec<f64> {
        let mut coefficient = Vec::new();
        orthogonalise(isa, &self.basis, whitened, |_, entry| coefficient.push(entry));
        self.back_substitute(coefficient)
    }

    /// The conditional covariance of the missing cells, R⁻¹R⁻ᵀ, by rows.
    pub fn covariance(&self, isa: Isa) -> Vec<f64> {
        let count = self.missing.len();
        let mut covariance = vec![0.0; count * count];
        for j in 0..count {
            let column = self.back_substitute((0..=j).map(|i| f64::from(i == j)).collect());
            for (row, &entry) in covariance.chunks_exact_mut(count).zip(&column) {
                add_scaled(isa, row, entry, &column);
            }
        }
        covariance
    }

    /// Solves against the leading block of R that is as large as `values`.
    fn back_substitute(&self, mut values: Vec<f64>) -> Vec<f64> {
        for j in (0..values.len()).rev() {
            let column = &self.triangle[j * self.missing.len()..];
            values[j] /= column[j];
            (0..j).for_each(|i| values[i] -= column[i] * values[j]);
        }
        values
    }
}

/// Removes each basis vector's part from `vector`, and tells `removed` its position and size.
fn orthogonalise(isa: Isa, basis: &[f64], vector: &mut [f64], mut removed: impl FnMut(usize, f64)) {
    for (at, direction) in basis.chunks_exact(vector.len()).enumerate() {
        let coefficient = dot(isa, direction, vector);
        add_scaled(isa, vector, -coefficient, direction);
        removed(at, coefficient);
    }
}
