//! Filling missing cells from the nearest rows.

use nabe_core::table::Table;

use super::searching;
use crate::{Distance, KnnParams, Model, Result, Rows};

/// Fills each missing number or category by the vote of the nearest rows that have it.
///
/// ```
/// use nabe::KnnParams;
/// use nabe::neighbors::Imputer;
/// use nabe::table::Cells;
///
/// let imputer = Imputer::new(&[[1.0, 10.0], [2.0, 20.0], [9.0, 90.0]], KnnParams::new(2))?;
/// let filled = imputer.fill(&[[1.2, f64::NAN]])?;
/// assert!(matches!(&filled.columns()[0].cells, Cells::Vectors(cells) if cells.get(0, 1) == 15.0));
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Debug)]
pub struct Imputer(Model);

impl Imputer {
    /// Creates an imputer with the k, weights and scaling of `params`. The distance is always
    /// [`Distance::NanEuclidean`].
    pub fn new(donors: &(impl Rows + ?Sized), params: KnnParams) -> Result<Self> {
        searching(donors, "imputer", &params.distance(Distance::NanEuclidean)).map(Self)
    }

    /// Fills the missing cells of these rows. See [`Model::impute`].
    pub fn fill(&self, rows: &(impl Rows + ?Sized)) -> Result<Table> {
        self.0.impute(&rows.to_table()?, &())
    }

    /// Returns the underlying model.
    pub fn model(&self) -> &Model {
        &self.0
    }
}
