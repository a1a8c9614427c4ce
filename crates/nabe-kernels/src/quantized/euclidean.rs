//! Euclidean distance from dot products. Each point has its own step.
//!
//! A row of error e passes if d ≤ r + e, where r is the limit plus the query's error. For any c,
//! (r + e)² ≤ (1 + 1/c) r² + (1 + c) e², which parts the row's share from the query's. So a row's
//! size is (1 + c) e² − |x|², a query's is |q|², and the quick test is two multiplications.

use super::tile::{EncodedQuery, Panel, Tile, TileKernel, Totals};
use super::{CodeScale, LEAST_STEP, Quantizer, ROUNDER};
use crate::lanes::Lanes;

pub(super) struct Euclidean;

/// The instructions want one side unsigned, so a row's codes are stored this much higher.
pub(super) const ROW_SHIFT: f32 = 128.0;

/// The c above. The test is tightest where r / e is near it.
const YOUNG: f32 = 64.0;

/// Rounds to codes within `peak` of `shift`. Also gives their sum, before the shift.
#[inline(always)]
fn encode<V: Lanes>(
    offsets: &[f32],
    peak: f32,
    shift: f32,
    codes: &mut [u8],
) -> (CodeScale<f32>, f32) {
    let zero = V::splat(0.0);
    let mut largest = V::splat(LEAST_STEP * peak);
    for offsets in offsets.chunks_exact(V::COUNT) {
        largest = V::load(offsets).abs().max(largest);
    }
    let largest = largest.largest();
    let (step, inverse) = (largest * (1.0 / peak), V::splat(peak / largest));
    let rounder = V::splat(ROUNDER + shift);
    let (mut sum, mut squares, mut residue) = (zero, zero, zero);
    for (offsets, codes) in offsets.chunks_exact(V::COUNT).zip(codes.chunks_exact_mut(V::COUNT)) {
        let exact = V::load(offsets) * inverse;
        (exact + rounder).store_low_bytes(codes);
        let code = exact + rounder - rounder;
        sum = sum + code;
        squares = code.mul_add(code, squares);
        residue = (exact - code).mul_add(exact - code, residue);
    }
    // In f32, |q|² + |x|² − 2 q·x is off by under 10⁻⁶ (|q| + |x|)², and its root by under the
    // root of that. A lane's sum of squares is exact for 1,024 additions; later ones cost more.
    let inexact = (offsets.len() / V::COUNT).saturating_sub(1024) as f32;
    let squares = squares.sum();
    let arithmetic = (squares * (1e-6 + inexact * f32::EPSILON)).sqrt();
    let error = step * (1.005 * residue.sum().sqrt() + arithmetic);
    (CodeScale { step, size: step * step * squares, error }, sum.sum())
}

impl Quantizer for Euclidean {
    #[inline(always)]
    fn layout<V: Tile>() -> Panel {
        V::DOTS
    }

    #[inline(always)]
    fn encode_row<V: Lanes>(offsets: &[f32], _: f32, codes: &mut [u8]) -> CodeScale<f32> {
        let (scales, _) = encode::<V>(offsets, 127.0, ROW_SHIFT, codes);
        CodeScale { size: (1.0 + YOUNG) * scales.error * scales.error - scales.size, ..scales }
    }
}

impl TileKernel for Euclidean {
    #[inline(always)]
    fn encode_query<V: Tile>(offsets: &[f32], _: f32, codes: &mut [u8]) -> EncodedQuery {
        let (scales, sum) = encode::<V>(offsets, V::SIGNED_PEAK, 0.0, codes);
        EncodedQuery {
            scales: CodeScale { step: 2.0 * scales.step, ..scales },
            bias: (-ROW_SHIFT * sum) as i32,
        }
    }

    #[inline(always)]
    fn totals<V: Tile, const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q> {
        V::dots(panel, queries, stride, biases)
    }

    #[inline(always)]
    fn score<V: Lanes>(dot: V, query: CodeScale<V>, rows: CodeScale<V>) -> V {
        (dot * rows.step).mul_add(query.step, rows.size)
    }

    #[inline(always)]
    fn least_score(query: CodeScale<f32>, limit: f32) -> f32 {
        query.size - (1.0 + 1.0 / YOUNG) * (limit + query.error) * (limit + query.error)
    }

    #[inline(always)]
    fn bounds<V: Lanes>(dot: V, query: CodeScale<V>, rows: CodeScale<V>) -> (V, V) {
        let rest = (V::splat(1.0 + YOUNG) * rows.error).mul_add(rows.error, query.size);
        let distance = (rest - Self::score(dot, query, rows)).abs().sqrt();
        let error = query.error + rows.error;
        (distance - error, distance + error)
    }
}
