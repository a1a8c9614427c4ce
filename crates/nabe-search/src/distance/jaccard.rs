//! Jaccard distance between the sets of non-zero columns. A category adds its value to the set,
//! a missing number adds nothing, and two empty sets are at distance 0.

use super::DistanceComputer;

impl DistanceComputer<'_> {
    pub(super) fn jaccard(&self, query: usize, row: u32) -> f64 {
        let (mut in_one, mut in_either) = (0.0, 0.0);
        self.coordinates(query, row).for_each(|(q, x, weight)| {
            let (in_query, in_row) = (q.abs() > 0.0, x.abs() > 0.0);
            in_one += f64::from(in_query != in_row) * weight;
            in_either += f64::from(in_query || in_row) * weight;
        });
        if in_either > 0.0 { in_one / in_either } else { 0.0 }
    }
}
