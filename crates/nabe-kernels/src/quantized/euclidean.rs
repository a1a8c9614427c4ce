//! Euclidean distance from dot products of 8-bit codes. The symbols are those of [`super`].
//!
//! Invariant: the true distance lies between these bounds, by the triangle inequality.
//!
//! ```text
//! ‖q̂ − x̂‖ − e_q − e_x  ≤  d  ≤  ‖q̂ − x̂‖ + e_q + e_x
//! ‖q̂ − x̂‖²  =  ‖q̂‖² + ‖x̂‖² − 2 q̂·x̂
//! ```
//!
//! A block subtracts its own origin in `f64`, and then narrows to `f32`. Each point gets its own
//! step s, and codes round(x / s), so q̂·x̂ is an exact integer times the two steps. Row codes are
//! stored unsigned, and a bias from the query cancels their zero point. The sum fits 32 bits, since
//! 255 × 127 × n < 2³¹.
//!
//! # Margins
//!
//! The stored error is 1.005 × (the measured error) + 10⁻³ ‖x̂‖.
//!
//! - The factor 1.005 covers the measurement, which is an `f32` sum of at most n / 4 squares in a
//!   lane. That is off by at most 8,192 u ≈ 5 × 10⁻⁴, and its root by half as much.
//! - The term √(10⁻⁶) ‖x̂‖ covers cancellation among the three terms of the squared distance.
//!   Together they take under 16 roundings, each at most u (‖q̂‖ + ‖x̂‖)², and 16 u < 10⁻⁶. Since
//!   `|√a − √b| ≤ √|a − b|`, the distance is off by at most 10⁻³ (‖q̂‖ + ‖x̂‖), and each point
//!   carries its own part. The few u ‖x‖ from narrowing and scaling fit in what is left.
//! - A lane's sum of squared codes is exact for 1,024 additions, since 1,024 × 127² < 2²⁴. Each
//!   later addition adds 2u to the 10⁻⁶.
//! - No step is below `MIN_STEP` = 10⁻¹⁷, whose square is still a normal `f32`.
//!
//! # The test inside the tile
//!
//! A row passes if `‖q̂ − x̂‖ ≤ R + e_x`, where `R = r + e_q`. For any c > 0, Young's inequality
//! gives the first line below, so every row that passes satisfies the second.
//!
//! ```text
//! (R + e_x)²  ≤  (1 + 1/c) R² + (1 + c) e_x²
//! 2 q̂·x̂ + [(1 + c) e_x² − ‖x̂‖²]  ≥  ‖q̂‖² − (1 + 1/c) R²
//! ```
//!
//! The bracket is stored as the row's term, and ‖q̂‖² is the query's. The right side is fixed for
//! the query, so the test takes two multiplications and no root. It is tight where `R / e_x = c`,
//! and c is 64.

use super::segments::{self, SEGMENT};
use super::tile::{EncodedQuery, Panel, Tile, TileKernel, Totals};
use super::{CodeFactors, MIN_STEP, Quantizer, ROUNDER};
use crate::lanes::Lanes;

pub(super) struct Euclidean;

/// The instructions want one side unsigned, so a row's codes are stored this much higher.
pub(super) const ZERO_POINT: f32 = 128.0;

/// The c of Young's inequality. The test is tightest where `R / e_x` is near it.
const YOUNG_WEIGHT: f32 = 64.0;

/// The step that gives `residual` codes of at most `max_code` in size.
#[inline(always)]
fn step<V: Lanes>(residual: &[f32], max_code: f32) -> f32 {
    let mut largest = V::splat(MIN_STEP * max_code);
    for values in residual.chunks_exact(V::COUNT) {
        largest = V::load(values).abs().max(largest);
    }
    largest.largest() * (1.0 / max_code)
}

/// Rounds a point, a piece at a time, and measures the error.
struct Encoder<V> {
    step: f32,
    inverse: V,
    rounder: V,
    squares: V,
    squared_errors: V,
}

impl<V: Lanes> Encoder<V> {
    #[inline(always)]
    fn new(step: f32, zero_point: f32) -> Self {
        let (inverse, rounder) = (V::splat(1.0 / step), V::splat(ROUNDER + zero_point));
        Self { step, inverse, rounder, squares: V::splat(0.0), squared_errors: V::splat(0.0) }
    }

    #[inline(always)]
    fn for_segments(residual: &[f32], zero_point: f32) -> Self {
        let (by_size, by_norm) =
            (step::<V>(residual, segments::MAX_CODE), segments::min_step::<V>(residual));
        Self::new(if by_norm > by_size { by_norm } else { by_size }, zero_point)
    }

    /// Writes the codes, and gives their sums by lane, without the zero point.
    #[inline(always)]
    fn write(&mut self, residual: &[f32], codes: &mut [u8]) -> V {
        let mut sums = V::splat(0.0);
        for (values, codes) in residual.chunks_exact(V::COUNT).zip(codes.chunks_exact_mut(V::COUNT))
        {
            let exact = V::load(values) * self.inverse;
            (exact + self.rounder).store_low_bytes(codes);
            let code = exact + self.rounder - self.rounder;
            sums = sums + code;
            self.squares = code.mul_add(code, self.squares);
            self.squared_errors = (exact - code).mul_add(exact - code, self.squared_errors);
        }
        sums
    }

    /// The factors of a point of `width` coordinates, with its squared norm as the term.
    #[inline(always)]
    fn finish(self, width: usize) -> CodeFactors<f32> {
        // In f32, |q|² + |x|² − 2 q·x is off by under 10⁻⁶ (|q| + |x|)², and its root by under the
        // root of that. A lane's sum of squares is exact for 1,024 additions; later ones cost more.
        let inexact = (width / V::COUNT).saturating_sub(1024) as f32;
        let (step, squares) = (self.step, self.squares.sum());
        let arithmetic = (squares * (1e-6 + inexact * f32::EPSILON)).sqrt();
        let error = step * (1.005 * self.squared_errors.sum().sqrt() + arithmetic);
        CodeFactors { step, term: step * step * squares, error }
    }

    #[inline(always)]
    fn finish_row(self, width: usize) -> CodeFactors<f32> {
        let row = self.finish(width);
        CodeFactors { term: (1.0 + YOUNG_WEIGHT) * row.error * row.error - row.term, ..row }
    }

    #[inline(always)]
    fn finish_query(self, width: usize, bias: i32) -> EncodedQuery {
        let query = self.finish(width);
        EncodedQuery { factors: CodeFactors { step: 2.0 * query.step, ..query }, bias }
    }
}

/// Encodes a row with all eight bits.
#[inline(always)]
pub(super) fn encode_full_row<V: Lanes>(residual: &[f32], codes: &mut [u8]) -> CodeFactors<f32> {
    let mut encoder = Encoder::<V>::new(step::<V>(residual, 127.0), ZERO_POINT);
    encoder.write(residual, codes);
    encoder.finish_row(residual.len())
}

impl Euclidean {
    /// The bias that cancels [`ZERO_POINT`] in the products of query codes with this sum.
    #[inline(always)]
    pub fn bias(sum: i32) -> i32 {
        -(ZERO_POINT as i32) * sum
    }
}

impl Quantizer for Euclidean {
    #[inline(always)]
    fn layout<V: Tile>() -> Panel {
        V::DOTS
    }

    #[inline(always)]
    fn encode_row<V: Tile>(residual: &[f32], _: f32, codes: &mut [u8]) -> CodeFactors<f32> {
        if !V::USES_SEGMENTS {
            return encode_full_row::<V>(residual, codes);
        }
        let mut encoder = Encoder::<V>::for_segments(residual, segments::MAX_CODE);
        encoder.write(residual, codes);
        encoder.finish_row(residual.len())
    }
}

impl TileKernel for Euclidean {
    #[inline(always)]
    fn query_bytes<V: Tile>(stride: usize) -> usize {
        stride + if V::USES_SEGMENTS { segments::bias_bytes(stride) } else { 0 }
    }

    #[inline(always)]
    fn encode_query<V: Tile>(residual: &[f32], _: f32, codes: &mut [u8]) -> EncodedQuery {
        if !V::USES_SEGMENTS {
            let mut encoder = Encoder::<V>::new(step::<V>(residual, V::SIGNED_PEAK), 0.0);
            let sum = encoder.write(residual, codes).sum();
            return encoder.finish_query(residual.len(), Self::bias(sum as i32));
        }
        let mut encoder = Encoder::<V>::for_segments(residual, 0.0);
        let (codes, biases) = codes.split_at_mut(residual.len());
        let pieces = residual.chunks(SEGMENT).zip(codes.chunks_mut(SEGMENT));
        // The first segment's biases come last, where the tile finds them from the stride alone.
        for ((values, codes), bias) in pieces.zip(biases.as_chunks_mut().0.iter_mut().rev()) {
            *bias = segments::biases(encoder.write(values, codes));
        }
        encoder.finish_query(residual.len(), 0)
    }

    #[inline(always)]
    fn totals<V: Tile, const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q> {
        V::segment_dots(panel, queries, stride, biases)
    }

    #[inline(always)]
    fn score<V: Lanes>(dot: V, query: CodeFactors<V>, rows: CodeFactors<V>) -> V {
        (dot * rows.step).mul_add(query.step, rows.term)
    }

    #[inline(always)]
    fn min_score(query: CodeFactors<f32>, limit: f32) -> f32 {
        query.term - (1.0 + 1.0 / YOUNG_WEIGHT) * (limit + query.error) * (limit + query.error)
    }

    #[inline(always)]
    fn bounds<V: Lanes>(dot: V, query: CodeFactors<V>, rows: CodeFactors<V>) -> (V, V) {
        let rest = (V::splat(1.0 + YOUNG_WEIGHT) * rows.error).mul_add(rows.error, query.term);
        let distance = (rest - Self::score(dot, query, rows)).abs().sqrt();
        let error = query.error + rows.error;
        (distance - error, distance + error)
    }
}
