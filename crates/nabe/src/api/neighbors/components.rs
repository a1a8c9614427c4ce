//! Neighbourhood components analysis (Goldberger et al. 2004).

use std::sync::Arc;

use nabe_core::table::Matrix;

use super::{array, fit, labelled};
use crate::{Model, Result, Rows, Settings};

/// A linear projection under which the nearest rows share a class. A missing number is replaced by
/// its column's mean.
///
/// ```
/// use nabe::neighbors::NeighborhoodComponents;
///
/// let rows = [[0.0, 0.0], [0.1, 2.0], [0.0, 4.0], [1.0, 1.0], [1.1, 3.0], [1.0, 5.0]];
/// let learned = NeighborhoodComponents::new(&rows, &[0, 0, 0, 1, 1, 1], 1)?;
/// assert!(learned.components[0].abs() > 5.0 * learned.components[1].abs());
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NeighborhoodComponents {
    /// The projection matrix in row-major order, with one row of the data's width per output
    /// dimension.
    pub components: Vec<f64>,
    model: Arc<Model>,
}

impl NeighborhoodComponents {
    /// Learns the projection, starting from the leading principal axes. `classes` numbers each
    /// row's class from 0.
    pub fn new(rows: &(impl Rows + ?Sized), classes: &[usize], dimensions: usize) -> Result<Self> {
        let spec = format!("nca:dimensions={dimensions}");
        let model = fit(&labelled(rows.to_table()?, classes)?, &spec, &Settings::default())?;
        Ok(Self { components: array(&model, "components")?, model: model.into() })
    }

    /// Projects the rows.
    pub fn transform(&self, rows: &(impl Rows + ?Sized)) -> Result<Matrix> {
        self.model.transform(&rows.to_table()?, &())
    }

    /// Returns the underlying model.
    pub fn model(&self) -> &Model {
        &self.model
    }
}
