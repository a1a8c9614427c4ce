//! Hamming distance. A category is one column, and a missing cell equals only another.

use super::DistanceComputer;

impl DistanceComputer<'_> {
    pub(super) fn hamming(&self, query: usize, row: u32) -> f64 {
        let numbers =
            self.numbers(query, row).map(|(q, x, _)| q != x && !(q.is_nan() && x.is_nan()));
        let dense = numbers.chain(self.codes(query, row).map(|(q, x)| q != x));
        let (unequal, total) = dense
            .zip(&self.metric.column_weights)
            .fold((0.0, 0.0), |(sum, total), (differs, weight)| {
                (sum + f64::from(differs) * weight, total + weight)
            });
        let entries = self.entries(query, row).filter(|(q, x, _)| q != x).count();
        let total = total + self.rows.sparse.as_ref().map_or(0, |sparse| sparse.width()) as f64;
        if total > 0.0 { (unequal + entries as f64) / total } else { 0.0 }
    }
}
