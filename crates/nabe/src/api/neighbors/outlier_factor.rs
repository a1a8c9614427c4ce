//! The local outlier factor, which compares the density around a row with that around its
//! neighbours.

use super::{array, searching};
use crate::{KnnParams, Model, Result, Rows};

/// Local outlier factors. About 1 is ordinary, and larger values are more anomalous. Duplicates
/// leave the factors finite, since a row with k duplicates measures its k-distance to the rows
/// beyond those.
///
/// ```
/// use nabe::KnnParams;
/// use nabe::neighbors::LocalOutlierFactor;
///
/// let outliers = LocalOutlierFactor::new(&[[0.0], [1.0], [2.0], [3.0], [30.0]], &KnnParams::new(2))?;
/// assert!(outliers.factors()[4] > 10.0 && outliers.score(&[[1.5]])?[0] <= 1.0);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Debug)]
pub struct LocalOutlierFactor {
    model: Model,
    factors: Vec<f64>,
}

impl LocalOutlierFactor {
    /// Fits the model with the k, distance and scaling of `params`.
    pub fn new(rows: &(impl Rows + ?Sized), params: &KnnParams) -> Result<Self> {
        let model = searching(rows, "outlier-factor", params)?;
        Ok(Self { factors: array(&model, "factors")?, model })
    }

    /// Returns each training row's outlier factor among the other training rows.
    pub fn factors(&self) -> &[f64] {
        &self.factors
    }

    /// Returns the outlier factors of new rows.
    pub fn score(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        self.model.score_rows(&rows.to_table()?, &())
    }

    /// Returns the underlying model.
    pub fn model(&self) -> &Model {
        &self.model
    }
}
