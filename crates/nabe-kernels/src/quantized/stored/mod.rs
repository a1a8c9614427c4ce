//! 8-bit codes that can be saved: their layout and all their scores are the same, bit for bit, on
//! every processor.
//!
//! Codes keep to the limits of [`segments`](super::segments), so every level multiplies them exactly. Sums of floats
//! run over sixteen lanes in a fixed order, and nothing is fused. A row's codes lie together, so that
//! one can be read alone, and a scan repacks a chunk at a time for its tile.

mod queries;

pub use queries::{CodedQueries, Found};

use super::segments::{MAX_CODE, MAX_NORM, SEGMENT};
use super::{MIN_STEP, ROUNDER};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch};

/// The number of rows in a panel, whose factors lie side by side.
pub const PANEL: usize = 16;
/// A panel's factors are its rows' steps, then their squared norms, then their errors.
pub const FACTORS: usize = 3;
/// The code of a residual of 0.
pub const ZERO_POINT: u8 = MAX_CODE as u8;

/// The factors that a rounded point has beside its codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rounded {
    /// The distance between neighbouring codes.
    pub step: f32,
    /// The squared norm of the point before rounding.
    pub squared_norm: f32,
    /// The distance that rounding moved the point.
    pub error: f32,
}

/// Whole panels of rows. The padding's factors are NaN, which fails every test.
#[derive(Clone, Copy, Debug)]
pub struct Panels<'a> {
    /// A [`stride`](super::stride) for each row.
    pub codes: &'a [u8],
    /// The rows' factors, [`FACTORS`] for each.
    pub factors: &'a [f32],
}

impl Panels<'_> {
    /// The number of rows, with the padding.
    pub fn rows(&self) -> usize {
        self.factors.len() / FACTORS
    }

    /// One row's factors.
    #[inline]
    pub fn rounded(&self, row: usize) -> Rounded {
        let factors = &self.factors[row / PANEL * FACTORS * PANEL + row % PANEL..];
        Rounded { step: factors[0], squared_norm: factors[PANEL], error: factors[2 * PANEL] }
    }
}

/// Packs `points` less `origin`, which is as long as each of them, into whole panels.
pub fn pack(isa: Isa, points: &[f32], origin: &[f32], codes: &mut [u8], factors: &mut [f32]) {
    let stride = origin.len();
    let mut residual = vec![0.0; stride];
    factors.fill(f32::NAN);
    dispatch!(isa, V => for (row, point) in points.chunks_exact(stride).enumerate() {
        let mut rounding = Rounding::new::<V>(point, origin, &mut residual, MAX_CODE);
        rounding.write::<V>(&residual, MAX_CODE, &mut codes[row * stride..][..stride]);
        let Rounded { step, squared_norm, error } = rounding.finish();
        let home = &mut factors[row / PANEL * FACTORS * PANEL + row % PANEL..];
        (home[0], home[PANEL], home[2 * PANEL]) = (step, squared_norm, error);
    });
}

/// The squared distance from a point to a row, or else their product negated. The row is `origin`
/// plus `step` times its codes, of which it may have none.
pub fn score(
    isa: Isa,
    (point, is_inner_product): (&[f32], bool),
    origin: &[f32],
    (codes, step): (&[u8], f32),
) -> f32 {
    dispatch!(isa, V => match (is_inner_product, codes.is_empty()) {
        (true, true) => -sum_terms::<V, true, false>(point, origin, codes, step),
        (true, false) => -sum_terms::<V, true, true>(point, origin, codes, step),
        (false, true) => sum_terms::<V, false, false>(point, origin, codes, step),
        (false, false) => sum_terms::<V, false, true>(point, origin, codes, step),
    })
}

#[inline(always)]
fn sum_terms<V: Lanes, const PRODUCTS: bool, const CODED: bool>(
    point: &[f32],
    origin: &[f32],
    codes: &[u8],
    step: f32,
) -> f32 {
    let (origin, codes) = (origin.as_chunks::<WIDEST>().0, codes.as_chunks::<WIDEST>().0);
    let point = &point.as_chunks::<WIDEST>().0[..origin.len()];
    let codes = &codes[..if CODED { origin.len() } else { 0 }];
    let mut sums = [V::splat(0.0); WIDEST / 4];
    for at in 0..origin.len() {
        for vector in 0..WIDEST / V::COUNT {
            let lane = vector * V::COUNT;
            let (q, mut x) = (V::load(&point[at][lane..]), V::load(&origin[at][lane..]));
            if CODED {
                x = x
                    + (V::load_unsigned(&codes[at][lane..]) - V::splat(MAX_CODE)) * V::splat(step);
            }
            sums[vector] = sums[vector] + if PRODUCTS { q * x } else { (q - x) * (q - x) };
        }
    }
    V::total(sums)
}

struct Rounding {
    step: f32,
    squared_norm: f32,
    squared_errors: [f32; WIDEST],
}

impl Rounding {
    /// Writes the residual, and finds its step.
    #[inline(always)]
    fn new<V: Lanes>(point: &[f32], origin: &[f32], residual: &mut [f32], max_code: f32) -> Self {
        let (mut largest, mut squared_norm, mut most) = (V::splat(0.0), 0.0, 0.0);
        let pieces = point.chunks(SEGMENT).zip(origin.chunks(SEGMENT));
        for ((point, origin), residual) in pieces.zip(residual.chunks_mut(SEGMENT)) {
            let (mut squares, mut lanes) = ([V::splat(0.0); WIDEST / 4], [0.0; WIDEST]);
            let pairs = point.as_chunks::<WIDEST>().0.iter().zip(origin.as_chunks::<WIDEST>().0);
            for ((point, origin), residual) in pairs.zip(residual.as_chunks_mut::<WIDEST>().0) {
                for vector in 0..WIDEST / V::COUNT {
                    let at = vector * V::COUNT;
                    let value = V::load(&point[at..]) - V::load(&origin[at..]);
                    value.store(&mut residual[at..]);
                    (squares[vector], largest) =
                        (squares[vector] + value * value, value.abs().max(largest));
                }
            }
            for vector in 0..WIDEST / V::COUNT {
                squares[vector].store(&mut lanes[vector * V::COUNT..]);
            }
            for sum in by_accumulator(lanes) {
                squared_norm += sum;
                most = if sum > most { sum } else { most };
            }
        }
        let step = (largest.largest() / max_code).max(most.sqrt() / MAX_NORM).max(MIN_STEP);
        // Its upper 16 bits then say it all, and can be kept beside a 2-bit code.
        let step = f32::from_bits((step.to_bits() + 0xffff) & !0xffff);
        Self { step, squared_norm, squared_errors: [0.0; WIDEST] }
    }

    /// Writes the codes of some of the residual. Gives their sums by lane, without the zero point.
    #[inline(always)]
    fn write<V: Lanes>(&mut self, residual: &[f32], zero_point: f32, codes: &mut [u8]) -> V {
        let (inverse, rounder) = (V::splat(1.0 / self.step), V::splat(ROUNDER + zero_point));
        let (mut sums, mut errors) = (V::splat(0.0), [V::splat(0.0); WIDEST / 4]);
        for vector in 0..WIDEST / V::COUNT {
            errors[vector] = V::load(&self.squared_errors[vector * V::COUNT..]);
        }
        let pairs = residual.as_chunks::<WIDEST>().0.iter().zip(codes.as_chunks_mut::<WIDEST>().0);
        for (values, codes) in pairs {
            for vector in 0..WIDEST / V::COUNT {
                let exact = V::load(&values[vector * V::COUNT..]) * inverse;
                (exact + rounder).store_low_bytes(&mut codes[vector * V::COUNT..]);
                let code = exact + rounder - rounder;
                (sums, errors[vector]) =
                    (sums + code, errors[vector] + (exact - code) * (exact - code));
            }
        }
        for vector in 0..WIDEST / V::COUNT {
            errors[vector].store(&mut self.squared_errors[vector * V::COUNT..]);
        }
        sums
    }

    #[inline(always)]
    fn finish(self) -> Rounded {
        let [first, second] = by_accumulator(self.squared_errors);
        let error = 1.005 * self.step * (first + second).sqrt();
        Rounded { step: self.step, squared_norm: self.squared_norm, error }
    }
}

#[inline(always)]
fn by_accumulator(lanes: [f32; WIDEST]) -> [f32; 2] {
    let mut four = [0.0; 4];
    for at in 0..4 {
        four[at] = (lanes[at] + lanes[at + 8]) + (lanes[at + 4] + lanes[at + 12]);
    }
    [four[0] + four[1], four[2] + four[3]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gives_the_same_codes_and_scores_within_their_errors() {
        for (stride, rows, queries) in [(16, 5_usize, 1), (80, 100, 13), (400, 70, 7), (144, 32, 2)]
        {
            // Some points are flat, which tests the limit on a segment's norm.
            let value = |at: usize| match at / stride % 3 {
                0 => 1.0,
                _ => (at as f32 * 0.37).sin().powi(3) * (1 + at / stride) as f32,
            };
            let points = Vec::from_iter((0..(rows + queries) * stride).map(value));
            let (points, origin) = (points.split_at(rows * stride), vec![0.0; stride]);
            let padded = rows.next_multiple_of(PANEL);
            let run = |isa| {
                let (mut codes, mut factors) =
                    (vec![0; padded * stride], vec![0.0; FACTORS * padded]);
                pack(isa, points.0, &origin, &mut codes, &mut factors);
                let panels = Panels { codes: &codes, factors: &factors };
                let mut coded = CodedQueries::new(isa, stride, true);
                let rounded =
                    Vec::from_iter(points.1.chunks(stride).map(|q| coded.push(q, &origin, &[])));
                let (mut scores, mut count) = (vec![0.0; queries * padded], 0);
                coded.scores(panels, &mut scores);
                coded.scan(panels, &mut vec![f32::INFINITY; queries], &mut |query, row, score| {
                    let pairs =
                        points.1[query * stride..].iter().zip(&points.0[row * stride..][..stride]);
                    let (q, x) = (rounded[query], panels.rounded(row));
                    let norms = [q.squared_norm.sqrt(), x.squared_norm.sqrt() + x.error];
                    let most = norms[0] * x.error + q.error * norms[1] + 1e-5 * norms[0] * norms[1];
                    assert!((pairs.map(|(q, x)| q * x).sum::<f32>() + score).abs() <= most);
                    assert_eq!(score, scores[query * padded + row]);
                    let (point, own) = (&points.1[query * stride..], &codes[row * stride..]);
                    let alone = super::score(isa, (point, true), &origin, (own, x.step));
                    assert!((alone - score).abs() <= most);
                    count += 1;
                    f32::INFINITY
                });
                assert_eq!(count, rows * queries);
                let (mut alone, last) = (vec![0.0; padded], (queries - 1) * stride);
                coded.clear();
                coded.push(&points.1[last..], &origin, &[]);
                coded.scores(panels, &mut alone);
                assert_eq!(alone[..rows], scores[(queries - 1) * padded..][..rows]);
                let best = scores[crate::quantized::lists::least(isa, &scores).unwrap()];
                scores.retain(|score| !score.is_nan());
                assert!(scores.iter().all(|&score| score >= best));
                (codes, rounded, scores)
            };
            let all = Vec::from_iter(Isa::available().map(run));
            assert!(all.iter().all(|one| *one == all[0]));
        }
    }
}
