//! Manhattan distance on a grid of 256 places a column, which a block's rows share. The symbols are
//! those of [`super`].
//!
//! A point outside the grid is clipped to it, and its size c is the 1-norm of what was cut off.
//!
//! Invariant: with D the distance between the grid points,
//!
//! ```text
//! D + |c_q − c_x| − e_q − e_x  ≤  d  ≤  D + c_q + c_x + e_q + e_x
//! ```
//!
//! Proof: in each column a difference is that of the clipped parts plus that of the parts cut off,
//! so the parts cut off add at least the difference of the two sizes, and at most their sum.
//!
//! Each error has two margins.
//!
//! - It gains 10⁻⁴ steps a column. A value of up to 255 steps takes three roundings, and
//!   3 × 255 u < 10⁻⁴.
//! - It gains 10⁻³ of c and of the measured error. They are `f32` sums, which are off by at most
//!   5 × 10⁻⁴, as in [`super::euclidean`].

use super::tile::{EncodedQuery, Panel, Tile, TileKernel, Totals};
use super::{CodeFactors, MIN_STEP, Quantizer, ROUNDER};
use crate::lanes::Lanes;

pub(super) struct Manhattan;

const LAST_CODE: f32 = 255.0;

/// The lowest corner and the step of a grid that holds most of `sample`, but not its outliers.
pub(super) fn grid(sample: &[f64], mut centre: Vec<f64>, width: usize) -> (Vec<f64>, f32) {
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); width];
    let mut reaches = Vec::new();
    for point in sample.chunks_exact(centre.len()) {
        let mut reach = 0.0_f64;
        for (((low, high), &value), centre) in ranges.iter_mut().zip(point).zip(&centre) {
            (*low, *high) = (low.min(value), high.max(value));
            reach = reach.max((value - centre).abs());
        }
        reaches.push(reach);
    }
    reaches.sort_unstable_by(f64::total_cmp);
    let widest = ranges.iter().fold(0.0, |widest, (low, high)| (high - low).max(widest));
    let side = (1.25 * widest).min(4.0 * reaches[reaches.len() / 2]);
    let step = (side as f32 / LAST_CODE).max(MIN_STEP);
    for (centre, (low, high)) in centre.iter_mut().zip(ranges) {
        // The least value is often the commonest, so it gets a place on the grid.
        let spare = ((side - (high - low)) / 2.0 / f64::from(step)).floor();
        *centre = match spare >= 0.0 {
            true => low - spare * f64::from(step),
            false => (*centre - side / 2.0).min(high - side).max(low),
        };
    }
    (centre, step)
}

impl Quantizer for Manhattan {
    #[inline(always)]
    fn layout<V: Tile>() -> Panel {
        V::DIFFERENCES
    }

    #[inline(always)]
    fn encode_row<V: Tile>(residual: &[f32], step: f32, codes: &mut [u8]) -> CodeFactors<f32> {
        let (zero, inverse, rounder) = (V::splat(0.0), V::splat(1.0 / step), V::splat(ROUNDER));
        let (mut cut, mut residue) = (zero, zero);
        for (residual, codes) in
            residual.chunks_exact(V::COUNT).zip(codes.chunks_exact_mut(V::COUNT))
        {
            let exact = V::load(residual) * inverse;
            let clipped = exact.max(zero).min(V::splat(LAST_CODE));
            (clipped + rounder).store_low_bytes(codes);
            cut = cut + (exact - clipped).abs();
            residue = residue + (clipped - (clipped + rounder - rounder)).abs();
        }
        // f32 is off by under 10⁻⁴ of a step in a column, and by under 10⁻³ of a sum.
        let (cut, residue) = (cut.sum(), residue.sum());
        let arithmetic = 1e-4 * residual.len() as f32 + 1e-3 * (cut + residue);
        CodeFactors { step, term: step * cut, error: step * (residue + arithmetic) }
    }
}

impl TileKernel for Manhattan {
    #[inline(always)]
    fn encode_query<V: Tile>(residual: &[f32], step: f32, codes: &mut [u8]) -> EncodedQuery {
        EncodedQuery { factors: Self::encode_row::<V>(residual, step, codes), bias: 0 }
    }

    #[inline(always)]
    fn totals<V: Tile, const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        _: [i32; Q],
    ) -> Totals<V, Q> {
        V::differences(panel, queries, stride)
    }

    #[inline(always)]
    fn score<V: Lanes>(steps: V, query: CodeFactors<V>, rows: CodeFactors<V>) -> V {
        rows.error - steps.mul_add(query.step, (query.term - rows.term).abs())
    }

    #[inline(always)]
    fn min_score(query: CodeFactors<f32>, limit: f32) -> f32 {
        -(limit + query.error)
    }

    #[inline(always)]
    fn bounds<V: Lanes>(steps: V, query: CodeFactors<V>, rows: CodeFactors<V>) -> (V, V) {
        let error = query.error + rows.error;
        let low = steps.mul_add(query.step, (query.term - rows.term).abs() - error);
        (low, steps.mul_add(query.step, query.term + rows.term + error))
    }
}
