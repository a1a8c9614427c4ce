//! A graph's edges as 2-bit codes, from which a query estimates its distance to the far ends.
//!
//! With e the edge from v to n, |q − n|² = |q − v|² + (|e|² + 2 v·e) − 2 q·e. The middle term is
//! stored, so one rounding of the query serves every node. A panel has the lines of
//! [`two_bit`] codes, and then a line each for the terms, the scales and the far ends.

use super::round;
use super::stored::PANEL;
use super::tile::Tile;
use super::two_bit::{self, CENTRE, Line, MAX_WEIGHT};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch, prefetch};

/// The lines of a panel whose edges have `width` coordinates, a multiple of 16.
pub fn panel_lines(width: usize) -> usize {
    width / WIDEST + 3
}

/// The far ends of a panel's edges.
#[inline(always)]
pub fn ends(panel: &[Line]) -> &Line {
    &panel[panel.len() - 1]
}

/// A point in a byte for each coordinate. Its first line has a step of its own, since a point lies
/// much farther out along the first principal directions.
#[derive(Debug, Default)]
pub struct Point {
    weights: Vec<[u8; WIDEST]>,
    /// For the first line and the others, the step and the product with an edge at the middle level.
    factors: [(f32, f32); 2],
    weighted: Vec<f32>,
}

impl Point {
    /// Replaces the point. `deviations` are those that the edges are encoded with.
    pub fn set(&mut self, isa: Isa, point: &[f32], deviations: &[f32]) {
        let width = deviations.len();
        assert!(point.len() == width && width.is_multiple_of(WIDEST));
        assert!((1..=two_bit::MAX_WIDTH).contains(&width));
        self.weights.resize(width / WIDEST, [0; WIDEST]);
        self.weighted.clear();
        dispatch!(isa, V => {
            self.weighted.extend(point.iter().zip(deviations).map(|(value, unit)| value * unit));
            for (part, factors) in [0..WIDEST, WIDEST..width].into_iter().zip(&mut self.factors) {
                let bytes = &mut self.weights.as_flattened_mut()[part.clone()];
                let (step, sum) = round::<V>(&self.weighted[part], MAX_WEIGHT, bytes);
                *factors = (step, CENTRE * sum);
            }
        });
    }

    /// Fills a panel with up to [`PANEL`] edges from `origin`, which is this point before rounding.
    /// Each comes as its far end's number, its coordinates, and any amount to add to its estimates.
    pub fn encode<'a>(
        &self,
        isa: Isa,
        (origin, deviations): (&[f32], &[f32]),
        ends: impl Iterator<Item = (u32, &'a [f32], f32)>,
        panel: &mut [Line],
    ) {
        let (count, mut words) = (deviations.len() / WIDEST, [0; two_bit::MAX_WIDTH / WIDEST]);
        assert_eq!(panel.len(), panel_lines(deviations.len()));
        panel.fill([0; PANEL]);
        // A lane without an edge has the term NaN, which fails every test.
        panel[count] = [f32::NAN.to_bits(); PANEL];
        for (lane, (end, point, extra)) in ends.enumerate() {
            let rounded = two_bit::encode(isa, (point, origin), deviations, &mut words[..count]);
            // With the scale negated for now, the estimate below adds 2 v·e to the term.
            let factors =
                [(rounded.squared_norm + extra).to_bits(), (-2.0 * rounded.scale).to_bits(), end];
            for (line, &word) in panel.iter_mut().zip(words[..count].iter().chain(&factors)) {
                line[lane] = word;
            }
        }
        let mut terms = [0.0; PANEL];
        self.estimate(isa, (panel, panel), (0.0, 0.0), &mut terms);
        panel[count] = terms.map(|it| if it.is_nan() { f32::NAN } else { it }.to_bits());
        panel[count + 1] = panel[count + 1].map(|scale| (-f32::from_bits(scale)).to_bits());
    }

    /// Estimates the squared distances to a panel's far ends, where `base` is that to their origin.
    /// Gives a bit for each that is within `limit`. Meanwhile `upcoming` is brought into the cache.
    pub fn estimate(
        &self,
        isa: Isa,
        (panel, upcoming): (&[Line], &[Line]),
        (base, limit): (f32, f32),
        estimates: &mut [f32; PANEL],
    ) -> u32 {
        let (codes, factors) = panel.split_at(self.weights.len());
        let factors: &[[f32; PANEL]] = bytemuck::cast_slice(&factors[..2]);
        let [(first_step, first_middle), (step, middle)] = self.factors;
        dispatch!(isa, V => {
            let [first] = V::two_bit_dots(&codes[..1], [&self.weights[..1]], upcoming.as_ptr());
            let [rest] = V::two_bit_dots(&codes[1..], [&self.weights[1..]], upcoming[1..].as_ptr());
            let mut within = 0;
            prefetch(&upcoming[codes.len()..][..3]);
            for vector in 0..PANEL / V::COUNT {
                let lane = vector * V::COUNT;
                let products = (first[vector] - V::splat(first_middle)) * V::splat(first_step)
                    + (rest[vector] - V::splat(middle)) * V::splat(step);
                let values = V::splat(base)
                    + (V::load(&factors[0][lane..]) - products * V::load(&factors[1][lane..]));
                values.store(&mut estimates[lane..]);
                within |= values.at_most(V::splat(limit)) << lane;
            }
            within
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gives_the_same_estimates_of_short_edges_far_from_the_centre() {
        for width in [16, 80, 400] {
            // The points lie about 20 times as far from the centre as from each other.
            let offset = |at: usize| 20.0 * ((at % width) as f32).cos();
            let value = |at: usize| (at as f32 * 0.37).sin() * (at as f32).powi(2).cos();
            let points = Vec::from_iter((0..15 * width).map(|at| offset(at) + value(at)));
            let points = Vec::from_iter(points.chunks(width));
            let (origin, query, deviations) = (points[13], points[14], vec![1.0; width]);
            let square = |a: &[f32], b: &[f32]| -> f32 {
                a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
            };
            let run = |isa| {
                let (mut point, mut estimates) = (Point::default(), [0.0; PANEL]);
                let mut panel = vec![[7; PANEL]; panel_lines(width)];
                point.set(isa, origin, &deviations);
                let far_ends = (100..113).zip(&points).map(|(end, point)| (end, *point, 0.0));
                point.encode(isa, (origin, &deviations), far_ends, &mut panel);
                assert!(ends(&panel)[..13].iter().copied().eq(100..113));
                point.set(isa, query, &deviations);
                let base = square(query, origin);
                let within = point.estimate(isa, (&panel, &panel), (base, 1e9), &mut estimates);
                assert_eq!(within, (1 << 13) - 1);
                for (end, estimate) in points[..13].iter().zip(estimates) {
                    let deviation = 0.7 * (base * square(end, origin) / width as f32).sqrt();
                    assert!((estimate - square(query, end)).abs() < 4.0 * deviation);
                }
                (panel, estimates[..13].to_vec())
            };
            let all = Vec::from_iter(Isa::available().map(run));
            assert!(all.iter().all(|one| *one == all[0]));
        }
    }
}
