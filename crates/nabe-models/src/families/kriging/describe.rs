//! Kriging's neighbours and their weights, and each column's part in its metric.

use nabe_core::Result;
use nabe_core::features::{Layout, Points};
use nabe_search::Hit;

use super::solver::Solution;
use super::{Coordinate, Kriging};
use crate::data::Examples;
use crate::explanation::Difference;
use crate::families::knn::largest_differences;
use crate::inspection::{ColumnWeight, Inspection, Names};

impl Kriging {
    /// The rows whose residuals correct a single point, the nearest first, with their weights.
    pub fn neighbors(&self, point: &Points, rows: &Examples) -> Result<Vec<(Hit, f64)>> {
        let mut found = Vec::new();
        let list = |_, solution: Solution, found: &mut Vec<(Hit, f64)>| {
            for (&hit, weight) in solution.hits.iter().zip(solution.weights()) {
                let members = || self.solver.sites.rows_of(hit.row as usize);
                let total: f64 = members().map(|row| rows.weight(row)).sum();
                let share = |row| weight * rows.weight(row) / total;
                found.extend(members().map(|row| (Hit { row: row as u32, ..hit }, share(row))));
            }
        };
        let query = self.params.kernel.embed(point);
        self.solver.solve_each(&query, self.k, None, vec![&mut found], &list, &())?;
        Ok(found)
    }

    /// The columns in which a single point lies furthest from a training row.
    pub fn differences(
        &self,
        point: &Points,
        rows: &Examples,
        row: usize,
        names: &Names,
    ) -> Vec<Difference> {
        let squares = self.params.kernel.by_column(
            &rows.layout,
            &|coordinate| coordinate.at(point, 0) - coordinate.at(&rows.points, row),
            &|column| f64::from(point.codes_of(0)[column] != rows.points.codes_of(row)[column]),
        );
        largest_differences(squares, point, (&rows.points, row), names)
    }

    /// A column's weight is the distance that a typical difference in it makes, with a largest
    /// of 1.
    pub fn describe(&self, names: &Names, layout: &Layout, into: &mut Inspection) {
        let typical = |_: &Coordinate| std::f64::consts::SQRT_2;
        let squares = self.params.kernel.by_column(layout, &typical, &|_| 1.0);
        let largest = squares.iter().copied().fold(0.0, f64::max);
        let weight = |(column, square): (usize, &f64)| ColumnWeight {
            column: names.column(column).to_owned(),
            weight: (square / largest).sqrt(),
            mean: None,
            deviation: None,
        };
        into.weights =
            squares.iter().enumerate().map(weight).filter(|it| it.weight > 0.0).collect();
        into.search = Some(self.solver.index.backend_name());
        self.params.trend.describe(names, &layout.dates, into);
    }
}
