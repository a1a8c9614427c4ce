//! Radius queries that count or vote without listing the training rows.

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::table::Table;
use nabe_search::{SearchResult, Selection};

use super::Model;
use crate::{Error, Progress, Result};

pub(super) fn check_radius(radius: f64) -> Result<()> {
    if radius >= 0.0 {
        Ok(())
    } else {
        Err(Error::Setting(format!("a radius is 0 or more, not {radius}")))
    }
}

impl Model {
    /// Counts the training rows at a distance of `radius` or less from each row.
    pub fn count_within(
        &self,
        table: &Table,
        radius: f64,
        progress: &dyn Progress,
    ) -> Result<Vec<usize>> {
        check_radius(radius)?;
        self.count_points_within(&self.query_points(Some(table))?, radius, &progress)
    }

    pub(super) fn count_points_within(
        &self,
        queries: &Points,
        radius: f64,
        progress: &dyn Monitor,
    ) -> Result<Vec<usize>> {
        let mut counts = vec![0; queries.rows()];
        let count = |_, found: SearchResult, count: &mut usize| *count = found.count();
        let (index, slots) = (&self.knn()?.neighbor_index.index, counts.iter_mut().collect());
        let selection = Selection::Within(radius);
        self.guarded(|| index.search(queries, selection, None, slots, &count, progress))?;
        Ok(counts)
    }

    /// Predicts like [`outputs`](Self::outputs), but all training rows within `radius` vote in
    /// place of the k nearest. A row that has none gets NaN.
    pub fn outputs_within(
        &self,
        table: &Table,
        radius: f64,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>> {
        check_radius(radius)?;
        self.check_predicts()?;
        self.guarded(|| self.knn()?.predict_within(&self.encode(table)?, radius, &progress))
    }
}
