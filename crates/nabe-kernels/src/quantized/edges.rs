//! A graph's edges as 2-bit codes, from which a query estimates its distance to the far ends.
//!
//! With e the edge from v to n, |q − n|² = |q − v|² + (|e|² + 2 v·e) − 2 q·e. The middle term is
//! stored, so one rounding of the query serves every node. A panel has the lines of
//! [`two_bit`] codes, and then a line each for the terms, the scales and the far ends.

use std::hint::select_unpredictable;

use super::round;
use super::stored::PANEL;
use super::tile::{Tile, VECTORS};
use super::two_bit::{self, CENTRE, Line};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch, prefetch_line};

const MAX_WEIGHT: f32 = 127.0;

/// The lines of a panel whose edges have `width` coordinates, a multiple of 16.
#[inline]
pub fn panel_lines(width: usize) -> usize {
    width / WIDEST + 3
}

/// The estimated squared distances to the far ends of some edges.
#[derive(Debug, Default)]
pub struct Estimates {
    /// The first `count` are within the limit. Each has the bits of its far end beside it.
    values: Vec<f32>,
    ends: Vec<f32>,
    count: usize,
    /// The least in each lane, whatever the limit.
    least: [f32; PANEL],
}

impl Estimates {
    /// A number that more than `n` estimates are within, for an `n` under [`PANEL`].
    pub fn bound_on_nth(&self, isa: Isa, n: usize) -> f32 {
        dispatch!(isa, V => {
            let mut bound = f32::INFINITY;
            for value in self.least {
                let mut within = 0;
                for lanes in self.least.chunks_exact(V::COUNT) {
                    within += V::load(lanes).at_most(V::splat(value)).count_ones() as usize;
                }
                bound = select_unpredictable((within > n) & (value < bound), value, bound);
            }
            bound
        })
    }

    /// The estimates that are within the limit, each with its far end.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (f32, u32)> + Clone {
        let pairs = self.values[..self.count].iter().zip(&self.ends[..self.count]);
        pairs.map(|(&value, end)| (value, end.to_bits()))
    }
}

/// A point in a byte for each coordinate. Its first line has a step of its own, since a point lies
/// much farther out along the first principal directions.
#[derive(Debug, Default)]
pub struct Point {
    weights: Vec<[u8; WIDEST]>,
    /// For the first line and the others, the step and the product with an edge at the middle level.
    factors: [(f32, f32); 2],
}

impl Point {
    /// Replaces the point. `deviations` are those that the edges are encoded with.
    pub fn set(&mut self, isa: Isa, point: &[f32], deviations: &[f32]) {
        let width = deviations.len();
        assert!(point.len() == width && width.is_multiple_of(WIDEST));
        assert!((1..=two_bit::MAX_WIDTH).contains(&width));
        self.weights.resize(width / WIDEST, [0; WIDEST]);
        dispatch!(isa, V => {
            for (part, factors) in [0..WIDEST, WIDEST..width].into_iter().zip(&mut self.factors) {
                let bytes = &mut self.weights.as_flattened_mut()[part.clone()];
                let (point, units) = (&point[part.clone()], &deviations[part]);
                let (step, sum) = round(
                    #[inline(always)]
                    |at| V::load(&point[at..]) * V::load(&units[at..]),
                    MAX_WEIGHT,
                    bytes,
                );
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
        let mut terms = [0.0_f32; PANEL];
        dispatch!(isa, V => {
            let rises = self.rises::<V>(panel, panel.as_ptr());
            (0..PANEL / V::COUNT).for_each(|at| rises[at].store(&mut terms[at * V::COUNT..]));
        });
        panel[count] = terms.map(|it| if it.is_nan() { f32::NAN } else { it }.to_bits());
        panel[count + 1] = panel[count + 1].map(|scale| (-f32::from_bits(scale)).to_bits());
    }

    /// Estimates the squared distances to some panels' far ends, where `base` is that to their origin,
    /// and keeps those within `limit`. Meanwhile as much from `upcoming` on is brought into the cache.
    #[inline]
    pub fn estimate(
        &self,
        isa: Isa,
        (mut panels, upcoming): (&[Line], &[Line]),
        (base, limit): (f32, f32),
        estimates: &mut Estimates,
    ) {
        let Estimates { values, ends, count, least } = estimates;
        // A panel has at least four lines.
        let (room, mut upcoming) = (panels.len() * PANEL / 4, upcoming.as_ptr());
        if values.len() < room {
            (*values, *ends) = (vec![0.0; room], vec![0.0; room]);
        }
        let (values, ends) = (&mut values[..room], &mut ends[..room]);
        *count = dispatch!(isa, V => {
            let (mut lanes, mut count) = ([V::splat(f32::INFINITY); VECTORS], 0);
            while let Some(panel) = panels.split_off(..panel_lines(self.weights.len() * WIDEST)) {
                let rises = self.rises::<V>(panel, upcoming);
                let far_ends: &[f32; PANEL] = bytemuck::cast_ref(&panel[panel.len() - 1]);
                for at in 0..PANEL / V::COUNT {
                    let estimates = V::splat(base) + rises[at];
                    let mask = estimates.at_most(V::splat(limit));
                    estimates.compress(mask, &mut values[count..]);
                    V::load(&far_ends[at * V::COUNT..]).compress(mask, &mut ends[count..]);
                    count += mask.count_ones() as usize;
                    lanes[at] = estimates.min(lanes[at]);
                }
                upcoming = upcoming.wrapping_add(panel.len());
            }
            (0..PANEL / V::COUNT).for_each(|at| lanes[at].store(&mut least[at * V::COUNT..]));
            count
        });
    }

    /// How much farther a panel's far ends are than their origin, in squared distance.
    #[inline(always)]
    fn rises<V: Tile>(&self, panel: &[Line], upcoming: *const Line) -> [V; VECTORS] {
        let (codes, factors) = panel.split_at(self.weights.len());
        let factors: &[[f32; PANEL]] = bytemuck::cast_slice(&factors[..2]);
        let [(first_step, first_middle), (step, middle)] = self.factors;
        let [first] = V::two_bit_dots(&codes[..1], [&self.weights[..1]], upcoming);
        let [mut rest] =
            V::two_bit_dots(&codes[1..], [&self.weights[1..]], upcoming.wrapping_add(1));
        (0..3).for_each(|at| prefetch_line(upcoming.wrapping_add(codes.len() + at)));
        for at in 0..PANEL / V::COUNT {
            let products = (first[at] - V::splat(first_middle)) * V::splat(first_step)
                + (rest[at] - V::splat(middle)) * V::splat(step);
            let lane = at * V::COUNT;
            rest[at] = V::load(&factors[0][lane..]) - products * V::load(&factors[1][lane..]);
        }
        rest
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
                let (mut point, mut estimates) = (Point::default(), Estimates::default());
                let mut panel = vec![[7; PANEL]; panel_lines(width)];
                point.set(isa, origin, &deviations);
                let far_ends = (100..113).zip(&points).map(|(end, point)| (end, *point, 0.0));
                point.encode(isa, (origin, &deviations), far_ends, &mut panel);
                point.set(isa, query, &deviations);
                let base = square(query, origin);
                point.estimate(isa, (&panel, &panel), (base, f32::INFINITY), &mut estimates);
                let (all, bound) =
                    (Vec::from_iter(estimates.iter()), estimates.bound_on_nth(isa, 4));
                assert!(all.iter().map(|it| it.1).eq(100..113));
                point.estimate(isa, (&panel, &panel), (base, bound), &mut estimates);
                assert!(
                    estimates.iter().len() == 5 && estimates.iter().all(|it| all.contains(&it))
                );
                for (end, &(estimate, _)) in points[..13].iter().zip(&all) {
                    let deviation = 0.7 * (base * square(end, origin) / width as f32).sqrt();
                    assert!((estimate - square(query, end)).abs() < 4.0 * deviation);
                }
                (panel, all)
            };
            let all = Vec::from_iter(Isa::available().map(run));
            assert!(all.iter().all(|one| *one == all[0]));
        }
    }
}
