//! Scoring rows by how much sparser it is around them than around their neighbours.

use nabe_core::monitor::CancelOnly;

use super::{Reachability, searchable};
use crate::{KnnParams, Model, Progress, Result, Rows};

/// Local outlier factors. About 1 is ordinary, and more is stranger. Repeated rows leave them
/// finite, since a row with k copies measures its k-distance to the rows beyond those.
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
    reachability: Reachability,
    factors: Vec<f64>,
}

impl LocalOutlierFactor {
    /// Takes k, the distance and the scaling from `params`. There must be more rows than k.
    pub fn new(rows: &(impl Rows + ?Sized), params: &KnnParams) -> Result<Self> {
        let model = searchable(rows, params)?;
        let (reachability, factors) = Self::measure(&model, model.knn()?.k, &())?;
        Ok(Self { model, reachability, factors })
    }

    /// The densities and the factors of a model's training rows.
    #[doc(hidden)]
    pub fn measure(
        model: &Model,
        k: usize,
        progress: &dyn Progress,
    ) -> Result<(Reachability, Vec<f64>)> {
        let (reachability, lists) =
            model.knn()?.neighbor_index.reachability(k, &CancelOnly(&progress))?;
        let factors = reachability.factors(&lists);
        model.intact(Ok((reachability, factors)))
    }

    /// Each training row's factor among the others.
    pub fn factors(&self) -> &[f64] {
        &self.factors
    }

    /// The factors of new rows.
    pub fn score(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        let found = self.model.neighbors(&rows.to_table()?, self.reachability.k, &())?;
        Ok(self.reachability.factors(&(found.rows, found.distances)))
    }
}
