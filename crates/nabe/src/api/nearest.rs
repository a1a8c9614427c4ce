//! Nearest-neighbour search with no labels.

use std::path::Path;

use super::{KnnParams, Rows, fitted};
use crate::{Distance, Model, Neighbors, Result};

/// Exact nearest-neighbour search over rows as they are given. Only the Gower and Mahalanobis
/// distances scale them.
///
/// The back end, such as a quantized tree or an inverted index, is chosen from the data and never
/// changes an answer. Rows are numbered from 0, and between equal distances the earlier comes
/// first. A missing value is imputed with its column's mean, unless the distance has a rule for it.
///
/// ```
/// use nabe::{Distance, NearestNeighbors};
///
/// let index = NearestNeighbors::new(&[[0.0, 0.0], [3.0, 4.0], [9.0, 9.0]], Distance::Euclidean)?;
/// let found = index.search(&[[3.0, 3.0]], 2)?;
/// assert_eq!(found.rows, [1, 0]);
/// assert_eq!(found.distances[0], 1.0);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Debug)]
pub struct NearestNeighbors(Model);

impl NearestNeighbors {
    /// Builds an index of `rows`, which must not be empty.
    pub fn new(rows: &(impl Rows + ?Sized), distance: Distance) -> Result<Self> {
        super::neighbors::searching(rows, "knn", &KnnParams::new(1).distance(distance)).map(Self)
    }

    /// Returns the number of indexed rows.
    pub fn rows(&self) -> usize {
        self.0.kept_count()
    }

    /// Finds each query's `k` nearest rows. Fails unless `k` is from 1 to [`rows`](Self::rows).
    pub fn search(&self, queries: &(impl Rows + ?Sized), k: usize) -> Result<Neighbors> {
        let queries = fitted::queries(&self.0, queries)?;
        if queries.rows() == 0 && (1..=self.rows()).contains(&k) {
            return Ok(Neighbors::none());
        }
        self.0.neighbors(&queries, k, &())
    }

    /// Finds the rows at a distance of `radius` or less from each query.
    pub fn search_radius(&self, queries: &(impl Rows + ?Sized), radius: f64) -> Result<Neighbors> {
        match fitted::queries(&self.0, queries)? {
            table if table.rows() == 0 => Ok(Neighbors::none()),
            table => self.0.neighbors_within(&table, radius, &()),
        }
    }

    /// Writes a model file, which `nabe neighbors` reads too.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.save(path)
    }

    /// Opens the file of any model that keeps its rows for neighbours. A model
    /// keeps its own scaling.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let model = Model::load(path)?;
        model.knn()?;
        Ok(Self(model))
    }

    /// Returns the underlying model, whose search takes a [`Progress`](crate::Progress).
    pub fn model(&self) -> &Model {
        &self.0
    }
}
