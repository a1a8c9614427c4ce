//! The great-circle distance, between rows that have been placed on the unit sphere.

use super::DistanceComputer;

impl DistanceComputer<'_> {
    pub(super) fn arcs(&mut self, query: usize, rows: &[u32], distances: &mut [f64]) {
        self.norms(2.0, query, rows, distances);
        for (distance, &row) in distances.iter_mut().zip(rows) {
            *distance = if *distance < 1.5 {
                arc(*distance)
            } else {
                // The chord says little near the far side, where the one to the antipode is exact.
                let squares = self.numbers(query, row).map(|(q, x, _)| (q + x) * (q + x));
                std::f64::consts::PI - arc(squares.sum::<f64>().sqrt())
            };
        }
    }
}

/// The angle that a chord of the unit sphere spans.
pub fn arc(chord: f64) -> f64 {
    2.0 * (chord / 2.0).min(1.0).asin()
}

/// The chord that spans an angle.
pub fn chord(arc: f64) -> f64 {
    2.0 * (arc.min(std::f64::consts::PI) / 2.0).sin()
}
