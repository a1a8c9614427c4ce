//! Gower's distance.

use nabe_core::table::MISSING;

use super::computer::{DistanceComputer, difference};

impl DistanceComputer<'_> {
    pub(super) fn gower(&self, query: usize, row: u32) -> f64 {
        let unequal =
            |(q, x): (u32, u32)| if q.max(x) == MISSING { f64::NAN } else { f64::from(q != x) };
        let terms =
            self.numbers(query, row).map(difference).chain(self.codes(query, row).map(unequal));
        let present = terms.zip(&self.metric.column_weights).filter(|(term, _)| !term.is_nan());
        let (sum, total) = present
            .fold((0.0, 0.0), |(sum, total), (term, weight)| (sum + term * weight, total + weight));
        if total > 0.0 { sum / total } else { 1.0 }
    }
}
