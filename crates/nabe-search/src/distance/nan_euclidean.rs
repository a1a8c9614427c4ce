//! Euclidean distance over the columns that both rows have, scaled up to all the columns.

use nabe_core::features::UNSEEN;
use nabe_core::table::MISSING;

use super::computer::{DistanceComputer, SAFE, difference};
use super::minkowski::scaled_norm;

impl DistanceComputer<'_> {
    pub(super) fn nan_euclidean(&self, query: usize, row: u32) -> f64 {
        let category = |((q, x), weight): ((u32, u32), &f64)| match q.max(x) {
            MISSING => f64::NAN,
            _ if q == x => 0.0,
            UNSEEN => *weight,
            _ => weight * std::f64::consts::SQRT_2,
        };
        let categories = self.codes(query, row).zip(&self.metric.category_weights).map(category);
        let sizes = self.numbers(query, row).map(difference).chain(categories);
        let counted = sizes.zip(&self.metric.column_weights).filter(|column| *column.1 > 0.0);
        let sizes = counted.map(|column| column.0);
        let (sum, shared, columns) = sizes.clone().fold((0.0, 0, 0), |(sum, shared, all), size| {
            if size.is_nan() {
                (sum, shared, all + 1)
            } else {
                (sum + size * size, shared + 1, all + 1)
            }
        });
        let stretch = f64::from(columns) / f64::from(shared);
        match shared {
            0 => f64::INFINITY,
            _ if SAFE.contains(&sum) => (sum * stretch).sqrt(),
            _ => scaled_norm(sizes.filter(|size| !size.is_nan()), 2.0) * stretch.sqrt(),
        }
    }
}
