//! A mixture's parameters as named arrays, in the shapes that scikit-learn has.

use nabe_core::features::Layout;
use nabe_core::table::Arrays;
use nabe_core::{Error, Result};
use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, add_scaled};

use super::{CovarianceType, MixtureParameters};

pub(super) const NAMES: [&str; 4] = ["weights", "means", "covariances", "probabilities"];

/// Returns the shape of each of [`NAMES`]. A component's probabilities are those of all categories,
/// in a row.
pub(super) fn shapes(count: usize, form: CovarianceType, layout: &Layout) -> [Vec<usize>; 4] {
    let width = layout.numbers();
    let covariances = match form {
        CovarianceType::Full => vec![count, width, width],
        CovarianceType::Tied => vec![width, width],
        CovarianceType::Diag => vec![count, width],
        CovarianceType::Spherical => vec![count],
    };
    [vec![count], vec![count, width], covariances, vec![count, layout.cardinalities.iter().sum()]]
}

fn split(values: &[f64], parts: usize) -> Vec<Vec<f64>> {
    (0..parts)
        .map(|at| values[at * values.len() / parts..][..values.len() / parts].to_vec())
        .collect()
}

impl MixtureParameters {
    pub(super) fn of(
        arrays: &Arrays,
        covariance_type: CovarianceType,
        layout: &Layout,
    ) -> Result<Self> {
        let count = arrays.rows("weights").max(1);
        let shapes = shapes(count, covariance_type, layout);
        let read = |at: usize| arrays.required(NAMES[at], &shapes[at]);
        let by_column = |all: Vec<f64>| {
            let mut all = all.into_iter();
            layout.cardinalities.iter().map(|&values| all.by_ref().take(values).collect()).collect()
        };
        Ok(Self {
            covariance_type,
            weights: read(0)?.to_vec(),
            means: split(read(1)?, count),
            covariances: split(
                read(2)?,
                if covariance_type == CovarianceType::Tied { 1 } else { count },
            ),
            probabilities: split(read(3)?, count).into_iter().map(by_column).collect(),
        })
    }

    pub(super) fn arrays(&self, layout: &Layout) -> Arrays {
        let shapes = shapes(self.weights.len(), self.covariance_type, layout);
        let values = [
            self.weights.clone(),
            self.means.concat(),
            self.covariances.concat(),
            self.probabilities.concat().concat(),
        ];
        (0..)
            .zip(values)
            .fold(Arrays::default(), |all, (at, it)| all.with(NAMES[at], &shapes[at], it))
    }

    /// Returns the array `factors`: lower triangles F with FᵀF the inverse of each covariance, or
    /// inverse deviations.
    pub(super) fn factors(&self, layout: &Layout) -> Result<Arrays> {
        let (isa, width, mut factors) = (Isa::current(), layout.numbers(), Vec::new());
        let refusal = || {
            Error::Setting(
                "a component has an ill-defined empirical covariance, since its rows lie flat; use \
                 fewer components, add more to every variance, or scale the columns".into(),
            )
        };
        for covariance in &self.covariances {
            if !self.covariance_type.is_full() {
                let is_positive = width == 0 || covariance.iter().all(|&variance| variance > 0.0);
                is_positive.then_some(()).ok_or_else(refusal)?;
                factors.extend(covariance.iter().map(|variance| variance.sqrt().recip()));
                continue;
            }
            let (lower, first) =
                (Cholesky::new(isa, width, |i, j| covariance[i * width + j]), factors.len());
            for i in 0..width {
                let (row, mut inverse) = (lower.row(i), vec![0.0; width]);
                // The factorisation holds a pivot at 10⁻¹³ of its variance, where it would be less.
                (row[i] * row[i] > 2e-13 * covariance[i * width + i].max(1e-290))
                    .then_some(())
                    .ok_or_else(refusal)?;
                inverse[i] = row[i].recip();
                for (earlier, entry) in factors[first..].chunks_exact(width).zip(row) {
                    add_scaled(isa, &mut inverse, -entry / row[i], earlier);
                }
                factors.extend(inverse);
            }
        }
        let shape = &shapes(self.weights.len(), self.covariance_type, layout)[2];
        Ok(Arrays::default().with("factors", shape, factors))
    }
}
