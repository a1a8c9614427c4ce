//! The integer loops on Arm: widening multiplies, the dot product (`sdot`) and the int8 matrix
//! product (`usmmla`). Stable Rust has no intrinsics for the last two.
//!
//! The first two take signed bytes on both sides, so they flip the top bit of each row's bytes,
//! which subtracts the 128 that the biases would.

use std::arch::aarch64::*;
use std::arch::asm;
use std::hint::black_box;

use super::{Panel, Tile, Totals, VECTORS, plain_two_bit_dots};
use crate::lanes::neon::Vector;
use crate::lanes::{Lanes, prefetch_line};
use crate::quantized::two_bit::Line;

const ROWS: usize = 4 * VECTORS;
/// The number of rows in an `sdot` panel. With more rows, `sdot`'s sums and operands would outgrow
/// the registers.
const SDOT_ROWS: usize = 8;

/// Each query's sums with the rows of a panel.
type Sums<const Q: usize> = [[int32x4_t; VECTORS]; Q];

impl<const DOTPROD: bool, const I8MM: bool> Tile for Vector<DOTPROD, I8MM> {
    const QUERIES: usize = if DOTPROD { 6 } else { 4 };
    const DOTS: Panel = match (DOTPROD, I8MM) {
        (_, true) => Panel { rows: ROWS, group: 8 },
        (true, _) => Panel { rows: SDOT_ROWS, group: 4 },
        _ => Panel { rows: ROWS, group: 16 },
    };
    const DIFFERENCES: Panel = Panel { rows: ROWS, group: 16 };

    #[inline(always)]
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<Self, Q> {
        let queries = Queries::new(queries, stride, panel.len() / Self::DOTS.rows);
        // SAFETY: `dispatch!` picks this type only when the processor has its instructions, and
        // each query is as long as a row.
        Self::floats(unsafe {
            if I8MM {
                matrix_products(panel, queries, biases)
            } else if DOTPROD {
                dot_products(panel, queries)
            } else {
                widening_products(panel, queries)
            }
        })
    }

    #[inline(always)]
    fn two_bit_dots<const Q: usize>(
        lines: &[Line],
        queries: [&[[u8; 16]]; Q],
        next: *const Line,
    ) -> Totals<Self, Q> {
        if !DOTPROD {
            return plain_two_bit_dots(lines, queries, next);
        }
        // SAFETY: `dispatch!` picks this type only when the processor has its instructions, and
        // each load is from sixteen bytes.
        Self::floats(unsafe {
            let (mut sums, mask) = ([[vdupq_n_s32(0); VECTORS]; Q], vdupq_n_s8(3));
            for (at, line) in lines.iter().enumerate() {
                prefetch_line(next.wrapping_add(at));
                for vector in 0..VECTORS {
                    let bytes = vld1q_s8(line[4 * vector..][..4].as_ptr().cast());
                    let fields = [
                        bytes,
                        vshrq_n_s8::<2>(bytes),
                        vshrq_n_s8::<4>(bytes),
                        vshrq_n_s8::<6>(bytes),
                    ];
                    for q in 0..Q {
                        let (weights, sum) =
                            (vld1q_s8(queries[q][at].as_ptr().cast()), &mut sums[q][vector]);
                        *sum = sdot::<0>(*sum, vandq_s8(fields[0], mask), weights);
                        *sum = sdot::<1>(*sum, vandq_s8(fields[1], mask), weights);
                        *sum = sdot::<2>(*sum, vandq_s8(fields[2], mask), weights);
                        *sum = sdot::<3>(*sum, vandq_s8(fields[3], mask), weights);
                    }
                }
            }
            sums
        })
    }

    #[inline(always)]
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<Self, Q> {
        let queries = Queries::new(queries, stride, panel.len() / ROWS);
        // SAFETY: as above.
        Self::floats(unsafe { absolute_differences(panel, queries) })
    }

    #[inline(always)]
    fn spin(rounds: usize) -> usize {
        // Enough independent sums to hide the instructions' latency.
        const SUMS: usize = 16;
        // SAFETY: `dispatch!` picks this type only when the processor has its instructions.
        unsafe {
            let (mut sums, query) = black_box(([vdupq_n_s32(1); SUMS], vdupq_n_s8(3)));
            for _ in 0..rounds {
                for sum in &mut sums {
                    // Each product rests on the sum, so that none can be lifted out of the loop.
                    let rows = vreinterpretq_s8_s32(*sum);
                    *sum = if I8MM {
                        usmmla(*sum, vreinterpretq_u8_s8(rows), query)
                    } else if DOTPROD {
                        sdot::<0>(*sum, rows, query)
                    } else {
                        add_products(*sum, rows, query)
                    };
                }
            }
            black_box(sums);
        }
        rounds * SUMS * if I8MM { 32 } else { 16 }
    }
}

impl<const DOTPROD: bool, const I8MM: bool> Vector<DOTPROD, I8MM> {
    #[inline(always)]
    fn floats<const Q: usize>(sums: Sums<Q>) -> Totals<Self, Q> {
        let mut totals = [[Self::splat(0.0); VECTORS]; Q];
        for q in 0..Q {
            for vector in 0..VECTORS {
                // SAFETY: `dispatch!` picks this type only when the processor has NEON.
                totals[q][vector] = Self(unsafe { vcvtq_f32_s32(sums[q][vector]) });
            }
        }
        totals
    }
}

/// Queries whose lengths are checked once, so that the loops need not.
#[derive(Clone, Copy)]
struct Queries<'a, const Q: usize>([&'a [u8]; Q]);

impl<'a, const Q: usize> Queries<'a, Q> {
    #[inline(always)]
    fn new(bytes: &'a [u8], stride: usize, width: usize) -> Self {
        assert!(width <= stride && Q * stride <= bytes.len());
        Self(std::array::from_fn(|q| &bytes[q * stride..][..width]))
    }

    /// The address of a byte of query `q`.
    #[inline(always)]
    fn at<T>(self, q: usize, column: usize) -> *const T {
        self.0[q].as_ptr().wrapping_add(column).cast()
    }
}

/// Adds to each lane the dot product of its four bytes of `rows` and lane `LANE` of `query`.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot<const LANE: usize>(mut sums: int32x4_t, rows: int8x16_t, query: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
            inout(vreg) sums, in(vreg) rows, in(vreg) query, const LANE,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// Adds to lane `2r + q` the dot product of half `r` of `rows` and half `q` of `queries`.
#[inline]
#[target_feature(enable = "i8mm")]
fn usmmla(mut sums: int32x4_t, rows: uint8x16_t, queries: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "usmmla {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums, in(vreg) rows, in(vreg) queries,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// Spreads sixteen products over the lanes. Two fit 16 bits, since no query's byte is −128.
#[inline]
#[target_feature(enable = "neon")]
fn add_products(sums: int32x4_t, row: int8x16_t, query: int8x16_t) -> int32x4_t {
    vpadalq_s16(sums, vmlal_high_s8(vmull_s8(vget_low_s8(row), vget_low_s8(query)), row, query))
}

/// The first sixteen bytes, each less 128.
#[inline]
#[target_feature(enable = "neon")]
fn signed(bytes: &[u8]) -> int8x16_t {
    // SAFETY: the slice is as long as the vector.
    veorq_s8(unsafe { vld1q_s8(bytes[..16].as_ptr().cast()) }, vdupq_n_s8(i8::MIN))
}

/// The sum of each vector's lanes.
#[inline]
#[target_feature(enable = "neon")]
fn lane_sums([a, b, c, d]: [int32x4_t; 4]) -> int32x4_t {
    vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d))
}

/// A vector holds eight bytes of two rows, and meets the same of two queries.
///
/// # Safety
/// The processor must have I8MM, and the queries must be as long as the rows.
#[inline(always)]
unsafe fn matrix_products<const Q: usize>(
    panel: &[u8],
    queries: Queries<Q>,
    biases: [i32; Q],
) -> Sums<Q> {
    // An odd query out is paired with itself.
    let partner = |q: usize| (q + 1).min(Q - 1);
    // SAFETY: by the caller's promise; a line covers eight columns.
    unsafe {
        // Only the first half is used, since a length cannot be computed from `Q`.
        let mut pairs = [[vdupq_n_s32(0); ROWS / 2]; Q];
        for pair in 0..Q.div_ceil(2) {
            let both = vld1_s32([biases[2 * pair], biases[partner(2 * pair)]].as_ptr());
            pairs[pair] = [vcombine_s32(both, both); ROWS / 2];
        }
        for (at, line) in panel.as_chunks::<{ 8 * ROWS }>().0.iter().enumerate() {
            let mut both = [vdupq_n_s8(0); Q];
            for pair in 0..Q.div_ceil(2) {
                let first = vld1_s8(queries.at(2 * pair, 8 * at));
                both[pair] = vcombine_s8(first, vld1_s8(queries.at(partner(2 * pair), 8 * at)));
            }
            for vector in 0..ROWS / 2 {
                let rows = vld1q_u8(line[16 * vector..].as_ptr());
                for pair in 0..Q.div_ceil(2) {
                    pairs[pair][vector] = usmmla(pairs[pair][vector], rows, both[pair]);
                }
            }
        }
        let mut sums = [[vdupq_n_s32(0); VECTORS]; Q];
        for q in 0..Q {
            for vector in 0..VECTORS {
                let (a, b) = (pairs[q / 2][2 * vector], pairs[q / 2][2 * vector + 1]);
                sums[q][vector] = if q % 2 == 0 { vuzp1q_s32(a, b) } else { vuzp2q_s32(a, b) };
            }
        }
        sums
    }
}

/// A vector holds four bytes of four rows. One load of a query serves four lines.
///
/// # Safety
/// The processor must have DotProd, and the queries must be as long as the rows.
#[inline(always)]
unsafe fn dot_products<const Q: usize>(panel: &[u8], queries: Queries<Q>) -> Sums<Q> {
    let (fours, rest) = panel.as_chunks::<{ 4 * SDOT_ROWS }>().0.as_chunks::<4>();
    // SAFETY: by the caller's promise; a line covers four columns.
    unsafe {
        let (mut sums, mut bytes) = ([[vdupq_n_s32(0); VECTORS]; Q], [vdupq_n_s8(0); Q]);
        for (at, lines) in fours.iter().enumerate() {
            for q in 0..Q {
                bytes[q] = vld1q_s8(queries.at(q, 16 * at));
            }
            add_line::<Q, 0>(&mut sums, &lines[0], &bytes);
            add_line::<Q, 1>(&mut sums, &lines[1], &bytes);
            add_line::<Q, 2>(&mut sums, &lines[2], &bytes);
            add_line::<Q, 3>(&mut sums, &lines[3], &bytes);
        }
        for (at, line) in rest.iter().enumerate() {
            for q in 0..Q {
                let group = queries.at::<i32>(q, 16 * fours.len() + 4 * at).read_unaligned();
                bytes[q] = vreinterpretq_s8_s32(vdupq_n_s32(group));
            }
            add_line::<Q, 0>(&mut sums, line, &bytes);
        }
        sums
    }
}

/// # Safety
/// The processor must have DotProd.
#[inline(always)]
unsafe fn add_line<const Q: usize, const LANE: usize>(
    sums: &mut Sums<Q>,
    line: &[u8; 4 * SDOT_ROWS],
    queries: &[int8x16_t; Q],
) {
    for vector in 0..SDOT_ROWS / 4 {
        // SAFETY: by the caller's promise.
        unsafe {
            let rows = signed(&line[16 * vector..]);
            for q in 0..Q {
                sums[q][vector] = sdot::<LANE>(sums[q][vector], rows, queries[q]);
            }
        }
    }
}

/// A vector holds sixteen bytes of one row, so four rows at a time fill the registers.
///
/// # Safety
/// The processor must have NEON, and the queries must be as long as the rows.
#[inline(always)]
unsafe fn widening_products<const Q: usize>(panel: &[u8], queries: Queries<Q>) -> Sums<Q> {
    // SAFETY: by the caller's promise; a line covers sixteen columns.
    unsafe {
        let mut sums = [[vdupq_n_s32(0); VECTORS]; Q];
        for vector in 0..VECTORS {
            let mut parts = [[vdupq_n_s32(0); 4]; Q];
            for (at, line) in panel.as_chunks::<{ 16 * ROWS }>().0.iter().enumerate() {
                let mut rows = [vdupq_n_s8(0); 4];
                for row in 0..4 {
                    rows[row] = signed(&line[16 * (4 * vector + row)..]);
                }
                for q in 0..Q {
                    let query = vld1q_s8(queries.at(q, 16 * at));
                    for row in 0..4 {
                        parts[q][row] = add_products(parts[q][row], rows[row], query);
                    }
                }
            }
            for q in 0..Q {
                sums[q][vector] = lane_sums(parts[q]);
            }
        }
        sums
    }
}

/// Sums absolute differences, laid out as in [`widening_products`].
///
/// # Safety
/// The processor must have NEON, and the queries must be as long as the rows.
#[inline(always)]
unsafe fn absolute_differences<const Q: usize>(panel: &[u8], queries: Queries<Q>) -> Sums<Q> {
    // A line adds up to 2 × 255 to a lane of 16 bits.
    const RUN: usize = 128;
    // SAFETY: by the caller's promise; a line covers sixteen columns.
    unsafe {
        let mut sums = [[vdupq_n_s32(0); VECTORS]; Q];
        for (run, lines) in panel.as_chunks::<{ 16 * ROWS }>().0.chunks(RUN).enumerate() {
            for vector in 0..VECTORS {
                let mut parts = [[vdupq_n_u16(0); 4]; Q];
                for (at, line) in lines.iter().enumerate() {
                    let mut rows = [vdupq_n_u8(0); 4];
                    for row in 0..4 {
                        rows[row] = vld1q_u8(line[16 * (4 * vector + row)..][..16].as_ptr());
                    }
                    for q in 0..Q {
                        let query = vld1q_u8(queries.at(q, 16 * (run * RUN + at)));
                        for row in 0..4 {
                            parts[q][row] = vpadalq_u8(parts[q][row], vabdq_u8(rows[row], query));
                        }
                    }
                }
                for q in 0..Q {
                    let mut wide = [vdupq_n_s32(0); 4];
                    for row in 0..4 {
                        wide[row] = vreinterpretq_s32_u32(vpaddlq_u16(parts[q][row]));
                    }
                    sums[q][vector] = vaddq_s32(sums[q][vector], lane_sums(wide));
                }
            }
        }
        sums
    }
}
