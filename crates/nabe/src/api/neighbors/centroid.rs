//! The nearest centroid classifier, with the shrinkage of Tibshirani et al. (2002).

use std::sync::Arc;

use super::{array, fit, labelled};
use crate::{Distance, Model, Result, Rows, Settings};

/// A nearest centroid classifier, with one centroid of numbers and categories per class. Missing
/// cells are left out.
///
/// ```
/// use nabe::Distance;
/// use nabe::neighbors::NearestCentroid;
///
/// let rows = [[0.0], [2.0], [8.0], [12.0]];
/// let model = NearestCentroid::new(&rows, &[0, 0, 1, 1], Distance::Euclidean)?;
/// assert_eq!(model.centroids, [[1.0], [10.0]]);
/// assert_eq!(model.predict(&[[6.0]])?, [1]);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NearestCentroid {
    /// Each class's means, or under Manhattan distance its medians.
    pub centroids: Vec<Vec<f64>>,
    /// Each column's standard deviation about the centroids.
    pub spreads: Vec<f64>,
    /// Each centroid minus the mean of all rows, in standard errors.
    pub deviations: Vec<Vec<f64>>,
    model: Arc<Model>,
}

impl NearestCentroid {
    /// Fits the centroids without shrinkage. `classes` numbers each row's class from 0. The
    /// distance is Euclidean or Manhattan.
    pub fn new(rows: &(impl Rows + ?Sized), classes: &[usize], distance: Distance) -> Result<Self> {
        Self::shrunk(rows, classes, distance, 0.0)
    }

    /// Fits the centroids and moves each toward the mean of all rows by `threshold` standard
    /// errors, so that a column in which the classes barely differ drops out.
    pub fn shrunk(
        rows: &(impl Rows + ?Sized),
        classes: &[usize],
        distance: Distance,
        threshold: f64,
    ) -> Result<Self> {
        let spec = format!("centroid:distance={distance},shrink={threshold},scale=none,floor=0");
        let model = fit(&labelled(rows.to_table()?, classes)?, &spec, &Settings::default())?;
        let spreads = array(&model, "spreads")?;
        let by_class = |name| {
            array(&model, name).map(|all| all.chunks(spreads.len().max(1)).map(Vec::from).collect())
        };
        let (centroids, deviations) = (by_class("centroids")?, by_class("deviations")?);
        Ok(Self { centroids, spreads, deviations, model: model.into() })
    }

    /// Returns the class of each row's nearest centroid.
    pub fn predict(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<usize>> {
        Ok(self.model.predict(&rows.to_table()?, &())?.classes)
    }

    /// Returns the underlying model.
    pub fn model(&self) -> &Model {
        &self.model
    }
}
