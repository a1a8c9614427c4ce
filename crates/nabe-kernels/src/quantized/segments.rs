//! Codes whose products add up in 16 bits, which halves the multiplications on AVX2.
//!
//! Invariant: the final value of every 16-bit accumulator fits, and so is exact, even if additions
//! wrap around on the way.
//!
//! AVX2 multiplies pairs of bytes into 16 bits (`vpmaddubsw`), and needs a second multiplication to
//! widen them. Here they are widened only once in a segment of [`SEGMENT`] = 64 consecutive
//! columns. Of every four columns, the first two feed one accumulator and the last two another, so
//! each takes 32 products. It starts from the query's bias modulo 2¹⁶.
//!
//! - Codes lie within ±90, and the zero point is 90. The instruction saturates a pair of products,
//!   and 2 × 180 × 90 = 32,400 fits.
//! - The step is large enough that the 32 numbers behind one accumulator have a norm of at most 178
//!   steps. Rounding adds at most √32 / 2 < 2.83. By Cauchy–Schwarz the dot product is at most
//!   180.83² < 32,767.
//!
//! The errors are measured as in [`super::euclidean`].

use crate::lanes::{Lanes, WIDEST};

/// The number of columns between widenings to 32 bits.
pub(super) const SEGMENT: usize = 64;
/// The largest code, and a row's zero point. Two products, 2 × 180 × 90, do not saturate.
pub(super) const MAX_CODE: f32 = 90.0;
/// Rounding 32 numbers adds at most √32 / 2 to this norm, which leaves it under 181.
pub(super) const MAX_NORM: f32 = 178.0;

/// The bytes that follow a query's `stride` codes: two 16-bit biases for each segment.
pub(super) fn bias_bytes(stride: usize) -> usize {
    4 * stride.div_ceil(SEGMENT)
}

/// The least step at which the codes of `residual` keep to the norm.
#[inline(always)]
pub(super) fn min_step<V: Lanes>(residual: &[f32]) -> f32 {
    let mut largest = 0.0;
    for segment in residual.chunks(SEGMENT) {
        let mut squares = V::splat(0.0);
        for values in segment.chunks_exact(V::COUNT) {
            squares = V::load(values).mul_add(V::load(values), squares);
        }
        for sum in by_accumulator(squares) {
            largest = if sum > largest { sum } else { largest };
        }
    }
    largest.sqrt() * (1.0 / MAX_NORM)
}

/// The starting values that cancel the rows' zero point, from the sums of a segment's query codes.
#[inline(always)]
pub(super) fn biases<V: Lanes>(sums: V) -> [u8; 4] {
    let [first, second] = by_accumulator(sums * V::splat(-MAX_CODE));
    let low_bits = |bias: f32| (bias + super::ROUNDER).to_bits() & 0xffff;
    (low_bits(first) | low_bits(second) << 16).to_le_bytes()
}

#[inline(always)]
fn by_accumulator<V: Lanes>(vector: V) -> [f32; 2] {
    let mut lanes = [0.0; WIDEST];
    vector.store(&mut lanes);
    let mut four = [lanes[0], lanes[1], lanes[2], lanes[3]];
    for at in 4..V::COUNT {
        four[at % 4] += lanes[at];
    }
    [four[0] + four[1], four[2] + four[3]]
}
