//! Kernel density estimates over a model's rows.

use std::sync::Arc;

use nabe_core::table::Table;
use nabe_models::families::density::{Density, DensityEstimate};

use super::{Kernel, Smoothing, searching};
use crate::{Distance, KnnParams, Model, Progress, Result, Rows};

/// A kernel density estimate: the mean of a kernel placed on each row. Its logarithm stays accurate
/// far out in the tail.
///
/// A missing training number stands at its column's mean. Under a Minkowski distance, a query's
/// missing cell is left out of its density, and another value of a category has e^(−1/h²) times
/// the probability of the row's own, where h is the bandwidth. The estimate integrates to 1 under
/// Euclidean distance.
///
/// ```
/// use nabe::Distance;
/// use nabe::neighbors::{Kernel, KernelDensity, Smoothing};
///
/// let density = KernelDensity::new(&[[0.0], [0.5], [4.0], [9.0]], Distance::Euclidean)?;
/// let logs = density.log_densities(&[[0.2]], Smoothing::new(Kernel::Tophat, 1.0))?;
/// assert!((logs[0].exp() - 0.25).abs() < 1e-12);
/// # Ok::<(), nabe::Error>(())
/// ```
pub struct KernelDensity {
    model: Arc<Model>,
    density: Arc<Density>,
}

impl KernelDensity {
    /// Estimates the density of unscaled rows of equal weight.
    pub fn new(rows: &(impl Rows + ?Sized), distance: Distance) -> Result<Self> {
        Self::of(searching(rows, "knn", &KnnParams::new(1).distance(distance))?.into(), None, &())
    }

    /// Estimates the density of a model's stored rows under its distance, with optional row
    /// weights. A `kernel-density` model has its own weights.
    pub fn of(model: Arc<Model>, weights: Option<&[f64]>, progress: &dyn Progress) -> Result<Self> {
        let density = match model.estimator(&progress)?.downcast::<DensityEstimate>() {
            Some(estimate) => estimate.density.clone(),
            None => Density::of(model.knn()?, weights, &progress)?.into(),
        };
        Ok(Self { model, density })
    }

    /// Returns the bandwidth that maximises the likelihood of each row when it and its duplicates
    /// are left out.
    pub fn best_bandwidth(&self, kernel: Kernel, progress: &dyn Progress) -> Result<f64> {
        self.density.best_bandwidth(kernel, &progress)
    }

    /// Returns the logarithm of the density at each row.
    pub fn log_densities(
        &self,
        rows: &(impl Rows + ?Sized),
        smoothing: Smoothing,
    ) -> Result<Vec<f64>> {
        self.score_rows(&rows.to_table()?, smoothing, &())
    }

    /// Scores rows like [`Model::score_rows`], but under the given smoothing.
    pub fn score_rows(
        &self,
        table: &Table,
        smoothing: Smoothing,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>> {
        let (knn, points) = (self.model.knn()?, self.model.encode(table)?);
        self.model.intact(self.density.score(knn, &points, smoothing, &progress))
    }
}

impl std::fmt::Debug for KernelDensity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "KernelDensity({:?})", self.model)
    }
}
