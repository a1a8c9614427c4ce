//! The inner loop: a few queries against a panel of rows, with every sum in a register.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(not(target_arch = "x86_64"))]
mod portable;
#[cfg(target_arch = "x86_64")]
mod sse2;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;
#[cfg(target_arch = "x86_64")]
mod x86_packed;

use super::nibble_matrix::COLUMNS;
use super::two_bit::Line;
use super::{CodeFactors, Quantizer};
use crate::lanes::{Lanes, prefetch, prefetch_line};

/// The most vectors of rows in a panel.
pub(super) const VECTORS: usize = 4;

/// The packing of rows. A panel holds the first group of bytes of each of its rows, then the
/// second, and so on.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    /// A multiple of the lanes, of at most [`VECTORS`] vectors.
    pub rows: usize,
    /// The bytes in a group, a divisor of 16.
    pub group: usize,
}

/// Each query's sums with the rows of a panel.
pub(super) type Totals<V, const Q: usize> = [[V; VECTORS]; Q];

/// The integer loops of one instruction level. Queries lie `stride` bytes apart.
pub(super) trait Tile: Lanes {
    /// The number of queries in a tile: four or six.
    const QUERIES: usize;
    /// The largest size of a query's byte that [`Self::dots`] multiplies exactly.
    const SIGNED_PEAK: f32 = 127.0;
    const DOTS: Panel;
    const DIFFERENCES: Panel;

    /// Each query's bias, plus the products of its signed bytes and a row's unsigned ones.
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<Self, Q>;

    /// Whether Euclidean codes follow [`segments`](super::segments).
    const USES_SEGMENTS: bool = false;

    /// Computes [`Self::dots`] for codes that follow [`Self::USES_SEGMENTS`].
    #[inline(always)]
    fn segment_dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<Self, Q> {
        Self::dots(panel, queries, stride, biases)
    }

    /// Puts a line of 16-bit codes, none over 32,639, in the order that [`Self::row_dots`] reads.
    #[inline(always)]
    fn pack_query(_line: &mut [i16; 64]) {}

    /// The dot product of each row's unsigned bytes and a packed query, of a norm under 2¹⁵. `N` is
    /// at most 4. Meanwhile as many lines of the `next` rows are brought into the cache.
    #[inline(always)]
    fn row_dots<const N: usize>(
        rows: [&[[u8; 64]]; N],
        next: [&[[u8; 64]]; N],
        query: &[[i16; 64]],
    ) -> [i32; N] {
        next.into_iter().for_each(prefetch);
        let mut sums = [0; N];
        for (sum, row) in sums.iter_mut().zip(rows) {
            let pairs = row.as_flattened().iter().zip(query.as_flattened());
            *sum = pairs.map(|(&row, &query)| i32::from(row) * i32::from(query)).sum();
        }
        sums
    }

    /// The products of the first four `rows`, which lie `stride` unsigned bytes apart, with a query of
    /// signed ones. Those are at most 64 in size, and zeros fill its last line.
    #[inline(always)]
    fn consecutive_dots(rows: &[u8], stride: usize, query: &[[u8; 64]]) -> [i32; 4] {
        plain_consecutive_dots(rows, stride, query)
    }

    /// The products of a panel's 2-bit codes with each query's signed bytes, which are as many lines.
    /// So many lines are prefetched from `next` on.
    #[inline(always)]
    fn two_bit_dots<const Q: usize>(
        lines: &[Line],
        queries: [&[[u8; 16]]; Q],
        next: *const Line,
    ) -> Totals<Self, Q> {
        plain_two_bit_dots(lines, queries, next)
    }

    /// The products of a panel's 4-bit codes with a vector's signed bytes, which are as many lines.
    #[inline(always)]
    fn nibble_dots(lines: &[Line], vector: &[[u8; COLUMNS]]) -> Totals<Self, 1> {
        [plain_packed_dots(lines, vector)]
    }

    /// The dot product of each of `left` with each of `right`. All have one length, and norms
    /// under 2¹⁵.
    #[inline(always)]
    fn int16_dots(left: [&[[i16; 32]]; 3], right: [&[[i16; 32]]; 4]) -> [[i32; 4]; 3] {
        let mut sums = [[0; 4]; 3];
        for (sums, left) in sums.iter_mut().zip(left) {
            for (sum, right) in sums.iter_mut().zip(right) {
                let pairs = left.as_flattened().iter().zip(right.as_flattened());
                *sum = pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
            }
        }
        sums
    }

    /// The sums of the absolute differences of unsigned bytes.
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<Self, Q>;

    /// Multiplies as fast as the level can, and gives the number of products.
    fn spin(rounds: usize) -> usize;
}

/// A portable version of [`Tile::consecutive_dots`].
#[inline(always)]
fn plain_consecutive_dots(rows: &[u8], stride: usize, query: &[[u8; 64]]) -> [i32; 4] {
    let mut sums = [0; 4];
    for (sum, row) in sums.iter_mut().zip(rows.chunks_exact(stride)) {
        let pairs = row.iter().zip(query.as_flattened());
        *sum = pairs.map(|(&row, &query)| i32::from(i16::from(row) * i16::from(query as i8))).sum();
    }
    sums
}

/// A portable version of [`Tile::two_bit_dots`].
#[inline(always)]
fn plain_two_bit_dots<V: Lanes, const Q: usize>(
    lines: &[Line],
    queries: [&[[u8; 16]]; Q],
    next: *const Line,
) -> Totals<V, Q> {
    (0..lines.len()).for_each(|at| prefetch_line(next.wrapping_add(at)));
    let mut totals = [[V::splat(0.0); VECTORS]; Q];
    for q in 0..Q {
        totals[q] = plain_packed_dots(lines, queries[q]);
    }
    totals
}

/// The products of a panel with signed bytes, where each word holds `N` codes. A line is all in
/// 16 bits, which the compiler vectorises.
#[inline(always)]
fn plain_packed_dots<V: Lanes, const N: usize>(lines: &[Line], bytes: &[[u8; N]]) -> [V; VECTORS] {
    let (bits, mut sums) = (32 / N, [0; 16]);
    for (line, weights) in lines.iter().zip(bytes) {
        let halves = [0, 16].map(|shift| line.map(|word| (word >> shift) as u16));
        let mut line_sums = [0_i16; 16];
        for (at, &weight) in weights.iter().enumerate() {
            let (half, shift) = (&halves[at % 4 / 2], at % 2 * 8 + at / 4 * bits);
            for row in 0..16 {
                let code = half[row] >> shift & ((1 << bits) - 1);
                line_sums[row] += code as i16 * i16::from(weight as i8);
            }
        }
        (0..16).for_each(|row| sums[row] += i32::from(line_sums[row]));
    }
    let (sums, mut totals) = (sums.map(|sum| sum as f32), [V::splat(0.0); VECTORS]);
    for vector in 0..16 / V::COUNT {
        totals[vector] = V::load(&sums[vector * V::COUNT..]);
    }
    totals
}

/// A query as one block sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct EncodedQuery {
    pub factors: CodeFactors<f32>,
    /// The initial value of the query's sums.
    pub bias: i32,
}

/// A distance that integer instructions can sum.
pub(super) trait TileKernel: Quantizer {
    /// The room for a query's codes, given the stride of its coordinates.
    #[inline(always)]
    fn query_bytes<V: Tile>(stride: usize) -> usize {
        stride
    }

    fn encode_query<V: Tile>(residual: &[f32], step: f32, codes: &mut [u8]) -> EncodedQuery;

    /// The integer sums between `Q` queries and a panel.
    fn totals<V: Tile, const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q>;

    /// A quick test: a row within `limit` scores at least [`Self::min_score`].
    fn score<V: Lanes>(total: V, query: CodeFactors<V>, rows: CodeFactors<V>) -> V;

    fn min_score(query: CodeFactors<f32>, limit: f32) -> f32;

    /// The lower and upper bounds.
    fn bounds<V: Lanes>(total: V, query: CodeFactors<V>, rows: CodeFactors<V>) -> (V, V);
}
