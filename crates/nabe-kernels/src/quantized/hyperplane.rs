//! Hyperplane bounds, which skip panels for queries that all lie to one side of a block. The
//! symbols are those of [`super`].
//!
//! Invariant: a query skips a panel only if all of its rows are beyond the query's limit.
//!
//! Proof: for any unit vector w, d ≥ w·q − w·x. Here w points from the block toward the mean of the
//! queries' cluster. A query skips the panels whose largest `w·x̂ + e_x` is below w·q − r. The
//! direction is rounded to codes first and then normalised, so its rounding is no error.
//!
//! - The product w·x̂ needs no margin. It is an exact integer times two factors, which the
//!   10⁻³ ‖x̂‖ in `e_x` covers.
//! - The product w·q is lowered by `(n / lanes + 16) × 2u × Σ |w_i q_i|`, which is twice the error
//!   of a lane's sum and the operations around it.
//! - The limit r is multiplied by 1 + 10⁻⁶, which covers its subtraction.

use super::euclidean::Euclidean;
use super::scan::{CHUNK_PANELS, load};
use super::tile::{Tile, TileKernel};
use super::{QuantizedBlock, Quantizer, QueryBatch};
use crate::lanes::Lanes;

/// A block's panels and some queries, projected on one direction.
#[derive(Debug, Default)]
pub(super) struct Projections {
    direction: Vec<f32>,
    /// An upper bound on w·x in each panel.
    panels: Vec<f32>,
    /// The least that w·x can be for a row within each query's limit. The thresholds ascend.
    thresholds: Vec<f32>,
    /// The queries that reach some panel.
    pub queries: Vec<u32>,
    sort_keys: Vec<u64>,
}

impl Projections {
    /// Projects on the direction from the block's origin to `pivot`.
    #[inline(always)]
    pub fn set<V: Tile>(
        &mut self,
        block: &QuantizedBlock,
        pivot: &[f64],
        batch: &mut QueryBatch,
        queries: &[u32],
    ) {
        let QueryBatch { points, lists, residual, codes, .. } = batch;
        let stride = block.origin.len();
        let query_bytes = Euclidean::query_bytes::<V>(stride);
        codes.resize(codes.len().max(query_bytes), 0);
        block.residual::<V>(&pivot[..stride], residual);
        let bias = Euclidean::encode_query::<V>(residual, 0.0, &mut codes[..query_bytes]).bias;
        // The rounded direction serves as w, so that its rounding is no error.
        let signed = codes[..stride].iter().map(|&code| i32::from(code as i8));
        let squares: i32 = signed.clone().map(|code| code * code).sum();
        let inverse = (squares.max(1) as f32).sqrt().recip();
        self.direction.clear();
        self.direction.extend(signed.map(|code| code as f32 * inverse));

        let (panel, bytes) = (Euclidean::panel::<V>(), block.row_bytes::<V, Euclidean>());
        let factors = block.factors[..3 * block.rows.len()].chunks_exact(3 * panel);
        let mut farthest = V::splat(f32::NEG_INFINITY);
        self.panels.clear();
        for (rows, factors) in block.codes.chunks_exact(panel * bytes).zip(factors) {
            let [dots] = Euclidean::totals::<V, 1>(rows, codes, query_bytes, [bias]);
            let mut most = V::splat(f32::NEG_INFINITY);
            for vector in 0..panel / V::COUNT {
                let rows = load::<V, Euclidean>(factors, vector);
                most = (dots[vector] * rows.step).mul_add(V::splat(inverse), rows.error).max(most);
            }
            self.panels.push(most.largest());
            farthest = farthest.max(most);
        }
        self.panels.extend([f32::NAN; CHUNK_PANELS]);

        let farthest = farthest.largest();
        // Twice the relative error of a lane's sum and the few operations around it.
        let margin = (stride / V::COUNT + 16) as f32 * f32::EPSILON;
        self.sort_keys.resize(queries.len(), 0);
        let mut kept = 0;
        for &query in queries {
            let (mut dot, mut size) = (V::splat(0.0), V::splat(0.0));
            let point = points[query as usize * stride..][..stride].chunks_exact(V::COUNT);
            let others =
                block.origin.chunks_exact(V::COUNT).zip(self.direction.chunks_exact(V::COUNT));
            for (point, (origin, direction)) in point.zip(others) {
                let terms = V::difference(point, origin) * V::load(direction);
                (dot, size) = (dot + terms, size + terms.abs());
            }
            let projection = size.mul_add(V::splat(-margin), dot).sum();
            let threshold = projection - lists[query as usize].limit * (1.0 + 1e-6);
            self.sort_keys[kept] =
                u64::from(ordered(threshold.to_bits()) ^ SIGN) << 32 | u64::from(query);
            kept += usize::from(threshold <= farthest);
        }
        let keys = &mut self.sort_keys[..kept];
        keys.sort_unstable();
        self.queries.clear();
        self.queries.extend(keys.iter().map(|&key| key as u32));
        self.thresholds.clear();
        self.thresholds
            .extend(keys.iter().map(|key| f32::from_bits(ordered((key >> 32) as u32 ^ SIGN))));
    }

    /// A bit for each panel from `first` on that the queries from position `at` on may need.
    #[inline(always)]
    pub fn in_reach<V: Lanes>(&self, at: usize, first: usize) -> u32 {
        let (threshold, panels) =
            (V::splat(self.thresholds[at]), &self.panels[first..][..CHUNK_PANELS]);
        let mut bits = 0;
        for start in (0..CHUNK_PANELS).step_by(V::COUNT) {
            bits |= threshold.at_most(V::load(&panels[start..])) << start;
        }
        bits
    }
}

const SIGN: u32 = 1 << 31;

/// Turns a float's bits into a signed integer of the same order, and back.
#[inline(always)]
fn ordered(bits: u32) -> u32 {
    bits ^ ((bits as i32 >> 31) as u32 >> 1)
}
